"""Which blocks of the KV cache hold which tokens. The tensors themselves are the runner's.

Blocks form a tree by the tokens before them, so sequences with one prefix share it. A block that no sequence
holds is idle: it can still be matched, until it is the least recently used and its place is needed.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import attrgetter

from ..text.prefixes import common_length

_BY_TOKENS = attrgetter("tokens")


@dataclass(eq=False, slots=True)
class Block:
    id: int
    tokens: list[int] = field(default_factory=list)  # those computed so far
    holders: int = 0
    children: list[Block] = field(default_factory=list)  # sorted by their tokens
    parent: Block | None = None  # set while it can be matched


@dataclass(eq=False, slots=True)
class BlockTable:
    """One sequence's blocks, of which the first `filled` tokens are computed."""

    root: Block
    blocks: list[Block] = field(default_factory=list)
    filled: int = 0
    borrowed: int | None = None  # a block that began with the same tokens, which the next pass must copy
    is_held: bool = False


class KVCache:
    def __init__(
        self, tokens: int, block_size: int, most_idle: int | None = None, shares: bool = True
    ) -> None:
        """`most_idle` blocks are kept before the cache would rather evict than grow; None keeps all."""
        self.capacity, self.block_size = -(-tokens // block_size), block_size
        self.held = 0  # blocks
        self._most_idle = self.capacity if most_idle is None else most_idle
        self._shares = shares
        self._roots: dict[bool, Block] = {}
        self._idle: dict[Block, None] = {}  # oldest first, and a child before its parent
        self._free: list[int] = []
        self._made = 0

    def match(self, tokens: list[int], is_long: bool = False) -> BlockTable:
        """The longest cached prefix, short of the last token, whose logits are needed. Nothing changes."""
        table = BlockTable(self._roots.setdefault(is_long, Block(-1)))
        parent, size = table.root, self.block_size
        while wanted := tokens[table.filled : min(table.filled + size, len(tokens) - 1)]:
            at = bisect_left(parent.children, wanted, key=_BY_TOKENS)
            if len(wanted) == size and at < len(parent.children) and parent.children[at].tokens == wanted:
                parent, table.filled = parent.children[at], table.filled + size
                table.blocks.append(parent)
                continue
            neighbours = parent.children[max(at - 1, 0) : at + 1]
            lengths = [common_length(each.tokens, wanted) for each in neighbours]
            if length := max(lengths, default=0):
                table.filled, table.borrowed = table.filled + length, neighbours[lengths.index(length)].id
            break
        return table

    def reserve(self, table: BlockTable, length: int) -> bool:
        """Holds blocks for `length` tokens. If there is no room, nothing changes and the answer is False."""
        matched = [] if table.is_held else table.blocks
        missing = -(-length // self.block_size) - len(table.blocks)
        if table.is_held and missing <= 0:
            return True
        if self.held + missing + sum(not block.holders for block in matched) > self.capacity:
            return False
        for block in matched:
            self._hold(block)
        table.is_held = True
        for _ in range(missing):
            table.blocks.append(Block(self._spare_id()))
            self._hold(table.blocks[-1])
        return True

    def commit(self, table: BlockTable, tokens: list[int], stop: int) -> None:
        """A pass has computed the tokens up to `stop`, so others may now match them."""
        size = self.block_size
        for index in range(table.filled // size, -(-stop // size)) if self._shares else ():
            block = table.blocks[index]
            _detach(block)
            block.tokens = tokens[index * size : min((index + 1) * size, stop)]
            block.parent = table.blocks[index - 1] if index else table.root
            insort(block.parent.children, block, key=_BY_TOKENS)
        table.filled, table.borrowed = stop, None

    def release(self, table: BlockTable) -> None:
        for block in reversed(table.blocks):
            block.holders -= 1
            if block.holders:
                continue
            self.held -= 1
            if block.parent:
                self._idle[block] = None
            else:
                self._free.append(block.id)

    def _hold(self, block: Block) -> None:
        self._idle.pop(block, None)
        self.held += not block.holders
        block.holders += 1

    def _spare_id(self) -> int:
        if self._free:
            return self._free.pop()
        if self._made < self.capacity and len(self._idle) <= self._most_idle:
            self._made += 1
            return self._made - 1
        oldest = next(iter(self._idle))
        del self._idle[oldest]
        _detach(oldest)
        return oldest.id


def _detach(block: Block) -> None:
    if block.parent:
        siblings = block.parent.children
        del siblings[siblings.index(block, bisect_left(siblings, block.tokens, key=_BY_TOKENS))]
        block.parent = None
