"""Moves a cursor on: by a token that was picked, and by those that the grammar then forces."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import BudgetError, concerning
from ...grammar.compiled import Compiled
from ...grammar.matcher.position import Phase, Position
from ...readings.source import Readings
from ...sampling.penalty import History
from ...sampling.row import Pick
from ...settings.model import Settings
from ...text.regex import EMPTY
from ..copies import SourceCopy
from ..evidence.ledger import Ledger
from ..evidence.policy import Policy
from ..evidence.records import Step
from ..evidence.values import Assessor
from ..repetition.members import Repetition
from ..repetition.runaway import is_stale, loop_error
from ..roles import is_text
from ..rules.budget import NO_LIMIT, Budget, TokenLimit
from ..rules.overruling import Reason, is_worth_checking
from ..rules.spelling import ForcedText, Moment, hear_forced
from ..tuning import MOST_STEPS
from .cursor import Cursor, Task
from .vetoes import Verdict, judge

_MARKS = b'"{}[]:,_- \n\t'


def first_cursor(
    compiled: Compiled,
    settings: Settings,
    counted: Sequence[int] = (),
    limit: TokenLimit = NO_LIMIT,
    assessor: Assessor | None = None,
    goes_back: bool = False,
    abridges: bool = False,
) -> Cursor:
    """`counted` holds the prompt's tokens that the penalty counts. Raises if no document fits."""
    assessor, policy = assessor or Assessor(Readings("")), Policy.of(compiled, settings)
    source, follows_items = assessor.spelled, not assessor.lessons.repeats_items
    cursor = Cursor(
        Task(compiled, settings, policy, assessor, abridges),
        compiled.start(),
        compiled.guide(),
        Budget.of(compiled, settings, limit),
        History(settings.penalty, counted, compiled.vocabulary.pieces),
        SourceCopy(source) if source.text else None,
        Repetition(source, follows_items, goes_back) if settings.guards_loops else None,
        Ledger(assessor, policy.weighs_values) if policy.keeps_values else None,
        [],
    )
    return _run_ahead(cursor)


def extended(cursor: Cursor, pick: Pick, verdict: Verdict, counted: float = 0.0) -> Cursor:
    """`counted` is the part of the token's log-probability that the evidence has already."""
    step = _step(cursor, pick.token, verdict.position)._replace(pick=pick, is_forced=False, counted=counted)
    if not step.piece:
        return _read(cursor._replace(unread=(*cursor.unread, step), is_over=True))
    return _run_ahead(_take(cursor, step, verdict))


def dictated(cursor: Cursor, text: bytes) -> Cursor | None:
    """With the rest of a number or a string that was chosen for the model. None if it cannot stand."""
    for token in cursor.vocabulary.lexer.tokenize_bytes(text.removesuffix(b'"')):
        verdict = judge(cursor, Pick(token), is_forced=True)
        if not verdict.is_possible or not cursor.budget.left:
            return None
        cursor = _take(cursor, _step(cursor, token, verdict.position), verdict)
    is_string = text.endswith(b'"')
    ending = ForcedText(b'"' * is_string, ends_number=not is_string, meant=0.0)
    return _run_ahead(cursor._replace(unread=(), forced=ending))


def checked(cursor: Cursor, index: int, pick: Pick) -> Cursor:
    """With what the model thinks of the forced token at an index of the stream."""
    at = next(at for at, step in enumerate(cursor.unread) if step.at == index)
    step, notes = cursor.unread[at]._replace(pick=pick, needs_check=False), cursor.notes
    if pick.unmasked_top is not None:
        top = cursor.vocabulary.pieces[pick.unmasked_top]
        note = hear_forced(step.before, step.piece, top, pick, cursor.guide)
        notes += (note,) if note else ()
    return _read(cursor._replace(unread=(*cursor.unread[:at], step, *cursor.unread[at + 1 :]), notes=notes))


def _step(cursor: Cursor, token: int, following: Position) -> Step:
    before = Moment(cursor.position, cursor.text, cursor.copy)
    return Step(before, following, token, cursor.vocabulary.pieces[token], len(cursor.stream))


def _read(cursor: Cursor) -> Cursor:
    if cursor.unchecked:
        return cursor
    ledger = cursor.ledger
    for step in cursor.unread:
        ledger = ledger and ledger.after(step, cursor.vocabulary)
    return cursor._replace(ledger=ledger, unread=())


def _take(cursor: Cursor, step: Step, verdict: Verdict) -> Cursor:
    position, following, token, piece = cursor.position, verdict.position, step.token, step.piece
    stream = [*cursor.stream, token]
    history, settings = cursor.history, cursor.task.settings
    if history.matters and (
        settings.penalty.exempt == "none" or is_text(position, following, token, cursor.vocabulary)
    ):
        history = history.plus(token)
    cursor = cursor._replace(
        position=following,
        guide=cursor.guide.after(piece, following, stream),
        budget=verdict.budget,
        history=history,
        copy=cursor.copy and cursor.copy.after_token(position, piece, following),
        repetition=verdict.repetition,
        stream=stream,
        text=cursor.text + piece,
        unread=(*cursor.unread, step),
        forced=cursor.forced and cursor.forced.after(piece),
    )
    return cursor if len(cursor.stream) % MOST_STEPS else _watched(cursor)


def _watched(cursor: Cursor) -> Cursor:
    """A document that has long said nothing new is wound down by the guard, or else is an error."""
    task, repetition = cursor.task, cursor.repetition
    if not (repetition or task.settings.watches_loops):
        return cursor
    has_run_away = is_stale(cursor.stream, cursor.vocabulary, task.assessor.readings, task.compiled)
    if has_run_away and not repetition:
        raise loop_error(cursor.text)
    return cursor._replace(repetition=repetition and repetition._replace(is_stale=has_run_away))


def _run_ahead(cursor: Cursor) -> Cursor:
    """Takes the tokens that the grammar forces, then sees whether the document is over."""
    tokens, start = cursor.guide.forced(), len(cursor.stream)
    while rest := tokens[len(cursor.stream) - start :]:
        if past := _past_key(cursor, rest):
            cursor = _abridged(past, len(cursor.stream))
            continue
        token = rest[0]
        verdict = judge(cursor, Pick(token), is_forced=True)
        step = _step(cursor, token, verdict.position)
        if verdict.refusal or not cursor.budget.left or not step.piece:
            break
        is_meant = cursor.forced and cursor.forced.meant is not None
        may_be_cut = bool(cursor.copy and cursor.copy.may_be_cut)
        is_doubted = may_be_cut or is_worth_checking(cursor.position, verdict.position, cursor.text)
        cursor = _take(cursor, step._replace(needs_check=is_doubted and not is_meant), verdict)
        cursor = _abridged(cursor, step.at)
    position, budget = cursor.position, cursor.budget
    could_go_on = any(state is not EMPTY for _, state in position.live)
    if position.is_complete and (not could_go_on or (budget.closes and not budget.left)):
        end = _step(cursor, cursor.vocabulary.eos[0], position)._replace(piece=b"")
        cursor = cursor._replace(unread=(*cursor.unread, end), is_over=True)
        return _read(cursor.noting(Reason.BUDGET, "") if could_go_on else cursor)
    if not budget.left:
        written = cursor.text.decode(errors="replace")
        with concerning("max_tokens" if cursor.task.settings.max_tokens else "context"):
            raise BudgetError(f"{budget.limit} ran out before the document ended", written)
    return _read(cursor)


def _abridged(cursor: Cursor, start: int) -> Cursor:
    """For the forced tokens from an index on. Those of a value stay, and so do a key's words."""
    if not cursor.task.abridges or cursor.position.phase in (Phase.STRING, Phase.BARE):
        return cursor
    pieces, places = cursor.vocabulary.pieces, range(start, len(cursor.stream))
    marks = [index for index in places if not pieces[cursor.stream[index]].translate(None, _MARKS)]
    return cursor._replace(unseen=(*cursor.unseen, *marks))


def _past_key(cursor: Cursor, tokens: list[int]) -> Cursor | None:
    """Takes a forced key and its colon in one step, if only the budget has a say. Most tokens are these."""
    position, copy, at = cursor.position, cursor.copy, len(cursor.stream)
    if position.phase is not Phase.KEY_START and position.phase is not Phase.KEY:
        return None
    if cursor.forced or (copy and copy.may_be_cut) or is_worth_checking(position, position, cursor.text):
        return None
    count, text, following = position.remembered(("key", *tokens), _forced_key, tokens, cursor)
    is_counted = cursor.history.matters and cursor.task.settings.penalty.exempt == "none"
    if not following or is_counted or at % MOST_STEPS + count >= MOST_STEPS or count > cursor.budget.left:
        return None
    if not (budget := cursor.budget.after(position, text, following, count)):
        return None
    stream = cursor.stream + tokens[:count]
    guide = cursor.guide.after(text, following, stream)
    return cursor._replace(
        position=following, guide=guide, budget=budget, stream=stream, text=cursor.text + text
    )


def _forced_key(position: Position, tokens: list[int], cursor: Cursor) -> tuple[int, bytes, Position | None]:
    """How many of the tokens spell the rest of a declared key, their text, and where that leads."""
    pieces = [cursor.vocabulary.pieces[token] for token in tokens]
    count = next((at + 1 for at, piece in enumerate(pieces) if b":" in piece), 0)
    text = b"".join(pieces[:count])
    is_key = text.endswith(b'":') and not position.frame.is_open
    following = cursor.guide.peek(position, text) if is_key else None
    return count, text, following if following and following.phase is Phase.VALUE else None
