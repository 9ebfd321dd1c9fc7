"""Compiles a schema's graph for the backend that the options name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...schema.graph.containers import Node
from ...settings import Limits, Options
from ...text.layout import Layout
from ...text.vocabulary import Vocabulary
from .engine import MaskEngine
from .fsm import FsmEngine
from .fsm_race import Race
from .fsm_regex import RegexWriter
from .guidance import GuidanceEngine
from .lark import LarkWriter
from .writer import Writer

_UNASKED_FSM_SECONDS = 3


def choose_backend(
    root: Node, layout: Layout, vocabulary: Vocabulary, options: Options
) -> tuple[Writer, Callable[[], MaskEngine]]:
    """What was written, and a source of engines that stand at the start of a text."""
    if options.backend == "fsm":
        regex = RegexWriter(root, layout, options.limits)
        return regex, FsmEngine.compile(regex, vocabulary).copy
    lark = LarkWriter(root, layout)
    guidance = GuidanceEngine.compile(lark.text, vocabulary)
    if options.backend == "llguidance" or lark.is_loose:
        return lark, guidance.copy
    return lark, Race(guidance, partial(_exact_fsm, root, layout, vocabulary, options.limits)).new_engine


def _exact_fsm(root: Node, layout: Layout, vocabulary: Vocabulary, limits: Limits) -> MaskEngine | None:
    brief = replace(limits, fsm_seconds=min(limits.fsm_seconds, _UNASKED_FSM_SECONDS))
    regex = RegexWriter(root, layout, brief)
    return None if regex.is_loose else FsmEngine.compile(regex, vocabulary)
