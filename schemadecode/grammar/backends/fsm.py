"""Masks by table look-up. A state's mask is worked out the first time that a text reaches it."""

from __future__ import annotations

import ctypes
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...text.vocabulary import Vocabulary
from .fsm_regex import RegexWriter
from .fsm_rules import build_rules
from .fsm_states import Automaton, Place, State

_MOST_MASK_BYTES = 16 << 20  # in each of a schema's two caches


class _Tokens:
    """A vocabulary in the order of its bytes, in which a prefix is a range."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.pieces = [vocabulary.pieces[token] for token in vocabulary.by_bytes]
        self.ids = np.array(vocabulary.by_bytes)
        self.bytes = np.frombuffer(b"".join(self.pieces), np.uint8)
        lengths = np.array(list(map(len, self.pieces)))
        self.ends = lengths.cumsum()
        self.starts = self.ends - lengths
        self.first_bytes = self.bytes[self.starts]


_tokens_of = lru_cache(4)(_Tokens)


class _Inside(NamedTuple):
    """What a place in a string allows, whatever stands round the string."""

    mask: np.ndarray  # the tokens that go no further than its closing quote
    leaving: list[int]  # those that go further, by their order in `_Tokens`


class _Masks:
    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self._automaton, self._vocabulary, self._tokens = automaton, vocabulary, _tokens_of(vocabulary)
        most = _MOST_MASK_BYTES // (4 * vocabulary.words)
        self.of, self._inside = lru_cache(most)(self._mask), lru_cache(most)(self._walk_string)

    def _mask(self, state: State) -> bytes:
        tokens, rules = self._tokens, self._automaton.rules
        strings = [self._inside((rule, at)) for rule, at in state.places if rules[rule].is_in_string(at)]
        doubtful: Sequence[int] = range(len(tokens.pieces))
        if strings:
            doubtful = sorted({index for each in strings for index in each.leaving})
        pieces = [tokens.pieces[index] for index in doubtful] if strings else tokens.pieces
        allowed = tokens.ids[[doubtful[index] for index in self._allowed(state, pieces)]].tolist()
        if self._automaton.is_accepting(state):
            allowed += self._vocabulary.eos
        mask = self._vocabulary.packed(allowed)
        for each in strings:
            mask |= each.mask
        return mask.tobytes()

    def _allowed(self, start: State, pieces: list[bytes]) -> list[int]:
        """Walks sorted pieces as a trie. That is quick where few are allowed, as it is outside strings."""
        found, waiting = [], [(start, b"", 0, len(pieces))]
        while waiting:
            state, prefix, low, high = waiting.pop()
            while low < high and pieces[low] == prefix:
                found.append(low)
                low += 1
            following = self._automaton.following(state) if low < high else {}
            while low < high:
                byte = pieces[low][len(prefix)]
                end = high if byte == 255 else bisect_left(pieces, prefix + bytes([byte + 1]), low, high)
                if byte in following:
                    waiting.append((following[byte], prefix + bytes([byte]), low, end))
                low = end
        return found

    def _walk_string(self, place: Place) -> _Inside:
        """Takes all tokens through the string's automaton together, a byte at a time."""
        tokens, rule = self._tokens, self._automaton.rules[place[0]]
        states = rule.steps[place[1]].take(tokens.first_bytes)
        alive = np.flatnonzero(states)
        states, at = states[alive], tokens.starts[alive] + 1
        inside, leaving = [alive[:0]], [alive[:0]]
        while len(alive):
            is_whole, is_closed = at == tokens.ends.take(alive), rule.is_final.take(states)
            inside.append(alive[is_whole])
            leaving.append(alive[is_closed & ~is_whole])
            states = rule.steps.take(256 * states + tokens.bytes.take(at, mode="clip"))
            going = np.flatnonzero((states != 0) & ~is_whole)
            alive, states, at = alive.take(going), states.take(going), at.take(going) + 1
        mask = self._vocabulary.packed(tokens.ids[np.concatenate(inside)])
        return _Inside(mask, np.concatenate(leaving).tolist())


class FsmEngine:
    __slots__ = ("_automaton", "_masks", "_pieces", "_state")

    def __init__(self, automaton: Automaton, masks: _Masks, pieces: list[bytes], state: State) -> None:
        self._automaton, self._masks, self._pieces, self._state = automaton, masks, pieces, state

    @classmethod
    def compile(cls, writer: RegexWriter, vocabulary: Vocabulary) -> FsmEngine:
        automaton = Automaton(build_rules(writer))
        return cls(automaton, _Masks(automaton, vocabulary), vocabulary.pieces, automaton.start)

    def copy(self) -> FsmEngine:
        return FsmEngine(self._automaton, self._masks, self._pieces, self._state)

    def fill(self, address: int, size: int) -> None:
        ctypes.memmove(address, self._masks.of(self._state), size)

    def consume(self, token: int) -> bool:
        piece = self._pieces[token]
        following = self._automaton.after(self._state, piece) if piece else None
        if following is not None:
            self._state = following
        return following is not None

    def forced(self) -> bytes:
        return self._automaton.forced(self._state)

    def is_accepting(self) -> bool:
        return self._automaton.is_accepting(self._state)
