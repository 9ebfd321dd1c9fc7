"""Lets the model leave the source in a string that only prefers it, if what it writes is worth that."""

from __future__ import annotations

import regex

from ...grammar.matcher.position import Phase
from ...grammar.quotes.masks import leaves_source
from ...sampling.row import Pick
from ..rules.respelling import FoldedSource
from ..rules.spelling import Moment, as_copied
from ..steps.vetoes import judge
from ..tuning import FAR, MOST_STEPS, SENTENCE
from .turns import Asking, Branch, Turn, stepped

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\S*\p{L}\S*")


def wants_to_compose(turn: Turn) -> bool:
    """Whether the model's wish leaves the source, and not just for want of an escape."""
    cursor, top = turn.cursor, turn.wish.unmasked_top
    is_closed = cursor.position.phase is Phase.STRING and not turn.evidence.position  # by this turn's pick
    if top is None or is_closed or not turn.evidence.is_own:
        return False
    piece, moment = cursor.vocabulary.pieces[top], Moment(cursor.position, cursor.text, cursor.copy)
    is_open = leaves_source(cursor.position, piece) and not as_copied(moment, piece)
    return is_open and not judge(cursor, Pick(top)).refusal


def composed(branch: Branch) -> Asking[Branch | None]:
    """A sentence stays, and so does a phrase that is far likelier than any quote and than nothing."""
    before, wish = branch.evidence, branch.turn.wish
    pick = Pick(wish.unmasked_top or 0, raw=wish.wanted, allowed=wish.wanted, wanted=wish.wanted)
    turn, source = Turn(branch.turn.cursor.afresh(), pick), branch.turn.cursor.task.assessor.source
    for step in range(MOST_STEPS + 1):
        turn = turn.closed() or (yield from stepped(turn))
        branch = branch._replace(turn=turn, is_kept=True)
        written = branch.value.text if branch.value else turn.cursor.text[branch.evidence.start :]
        text, is_last = written.decode(errors="ignore").strip('"'), branch.value or step == MOST_STEPS
        lead = min(before.gap + before.head, -wish.allowed) + branch.evidence.body - before.body
        wins = len(_WORD.findall(text)) >= SENTENCE or (is_last and lead > FAR)
        if wins and not FoldedSource(source).has_words(text):
            return branch
        if is_last:
            break
    return None
