"""GBNF as Lark. llguidance parses it, and we write the tree out, since its own writer changes the meaning.

Its lexer never backs up, so with rules as terminals it would never end `word "s"`. A grammar with no
recursion is therefore one terminal, and in any other each character is one.
"""

from __future__ import annotations

import re

from llguidance import gbnf_to_lark as tree

from ...errors import GrammarError

_RULE = re.compile(r"^[ \t]*[\w-]+[ \t]*::=", re.MULTILINE)
_PIECE = re.compile(r'#.*|"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|(<[^<>\s]+>)')
_IN_PIECE = re.compile(r"\\u([0-9a-fA-F]{4})|\\U([0-9a-fA-F]{8})|\\.|[\t&~]")
_CHARACTER = re.compile(r"\\x..|\\.|.", re.DOTALL)


def is_gbnf(text: str) -> bool:
    return bool(_RULE.search(text))


def as_lark(gbnf: str, name: str) -> tuple[str, str]:
    """With each rule on one line. The second has its literals whole, and is only for reading."""
    try:
        rules = tree.GrammarParser().parse(_PIECE.sub(_plainer, gbnf))
        tree.resolve(rules)
        whole = "\n".join(f"{rule.name}: {_written(rule.alternatives, True)}" for rule in rules.values())
        if rules["start"].alternatives.is_terminal():
            lines = zip(whole.split("\n"), rules.values(), strict=True)
            regular = (line for line, rule in lines if rule.rule_is_terminal)
            root = _written(rules["start"].alternatives, True)
            return "\n".join([*regular, f"ROOT: {root}", "start: ROOT"]), whole
        split = (f"{rule.name.lower()}: {_written(rule.alternatives, False)}" for rule in rules.values())
        return "\n".join(split), whole
    except RecursionError:
        raise GrammarError(f"{name} nests too deeply") from None
    except Exception as error:  # the parser raises the base class
        raise GrammarError(f"{name} is not valid GBNF: {str(error)[:300]}") from error


def _written(node: tree.ASTNode, is_terminal: bool) -> str:
    if isinstance(node, tree.RuleRefNode):
        return str(node) if is_terminal else str(node).lower()
    if isinstance(node, tree.LiteralNode) and not is_terminal:
        return " ".join(f'"{each}"' for each in _CHARACTER.findall(node.value)) or '""'
    if isinstance(node, tree.RepetitionNode):
        most = "" if node.max_times is None else node.max_times
        return f"({_written(node.node, is_terminal)}){{{node.min_times},{most}}}"
    if isinstance(node, tree.AlternativeNode):
        return f"({' | '.join(_written(each, is_terminal) for each in node.alternatives)})"
    if isinstance(node, tree.SequenceNode) and node.nodes:
        return " ".join(_written(each, is_terminal) for each in node.nodes)
    return "/(?s:.)/" if str(node) == "/./" else str(node)


def _plainer(piece: re.Match[str]) -> str:
    """The parser drops the leading zeros of a code point, and copies escapes that Lark lacks."""
    if piece[1]:
        line = piece.string.count("\n", 0, piece.start()) + 1
        raise ValueError(f"line {line}: {piece[1][:100]} is a special token, and a text can hold none")

    def spelled(found: re.Match[str]) -> str:
        digits = found[1] or found[2]
        if not digits and found[0] not in ("\\[", "\\]") and len(found[0]) > 1:
            return found[0]
        code = int(digits, 16) if digits else ord(found[0][-1])
        return f"\\x{code:02x}" if code < 0x80 else chr(code)

    return "" if piece[0].startswith("#") else _IN_PIECE.sub(spelled, piece[0])
