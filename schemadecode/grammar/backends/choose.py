"""Compiles a schema's graph for the backend that the options name."""

from __future__ import annotations

from collections.abc import Callable

from ...schema.graph.containers import Node
from ...settings.parts import GrammarOptions
from ...text.layout import Layout
from ...text.vocabulary import Vocabulary
from .engine import MaskEngine
from .fsm import FsmEngine
from .fsm_regex import RegexWriter
from .guidance import GuidanceEngine
from .lark import LarkWriter
from .writer import Writer


def choose_backend(
    root: Node, layout: Layout, vocabulary: Vocabulary, options: GrammarOptions
) -> tuple[Writer, Callable[[], MaskEngine]]:
    """What was written, and a source of engines that stand at the start of a text."""
    if options.backend == "fsm":
        regex = RegexWriter(root, layout, options.limits)
        return regex, FsmEngine.compile(regex, vocabulary).copy
    lark = LarkWriter(root, layout)
    return lark, GuidanceEngine.compile(lark.text, vocabulary).copy
