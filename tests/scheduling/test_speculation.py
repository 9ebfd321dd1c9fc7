import pytest

from schemadecode.decoding.decoders.text_decoder import TextDecoder
from schemadecode.engine import runtime_of
from schemadecode.requests.request import parse_request
from schemadecode.scheduling.sequence import Sequence
from schemadecode.scheduling.speculation import Drafter
from schemadecode.settings.model import Settings
from tests.samples import PARCEL


class Counting:
    def __init__(self, runner, passes, draft_tokens):
        self.traits, self.release = runner.traits._replace(draft_tokens=draft_tokens), runner.release
        self._runner, self._passes = runner, passes

    def forward(self, feeds):
        self._passes.append(feeds)
        return self._runner.forward(feeds)


def run(engine, draft_tokens, prompts, batch_size, **settings):
    passes = []
    runtime = runtime_of(engine).wrapped(lambda runner: Counting(runner, passes, draft_tokens))
    prepared = runtime.prepare(parse_request(PARCEL, {"max_tokens": 60} | settings))
    work = ((None, runtime.sequence(prepared, prompt)) for prompt in prompts)
    return [sequence.result() for _, sequence in runtime.run(work, batch_size)], passes


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"penalty": 1.3, "grounded": True}, {"temperature": 0.7, "seed": 5}]
)
def test_drafts_save_passes_and_change_no_result(engine, settings):
    prompts = ["The crate arrived late.", "the cat sat on the mat"] * 3
    plain, plain_passes = run(engine, 0, prompts, 1, **settings)
    drafted, passes = run(engine, 24, prompts, 1, **settings)
    assert drafted == plain
    most = 0.95 if settings.get("grounded") else 0.8  # no draft foresees where the search goes back
    assert len(passes) < most * len(plain_passes)


@pytest.mark.slow
def test_a_large_batch_has_no_drafts(engine):
    _, passes = run(engine, 24, ["The crate arrived late."] * 64, 32)
    large = [feeds for feeds in passes if len(feeds) >= 24]
    assert large and all(len(feed.logits) <= 2 for feeds in large for feed in feeds)


def test_the_rest_of_a_long_copy_is_drafted_up_to_where_it_may_end(engine):
    runtime = runtime_of(engine)
    passage = runtime.model.chat.tokenize(
        "the crate arrived late and the cat sat on the mat by the lid of the box " * 2
    )
    end = runtime.model.chat.tokenize('"')
    drafter = Drafter(runtime.vocabulary, 1000)

    def rest(written):
        sequence = Sequence(
            [*end, *passage[:15], *end, *end], TextDecoder(runtime.vocabulary, Settings(), [], 99), None, None
        )
        sequence.decoder.stream = written
        draft = drafter.rest_of_copy(sequence, 24)
        return draft and draft.tokens

    assert (rest(passage[:12]), rest(passage[:3]), rest(passage[:12][::-1])) == (passage[12:15], None, None)
