"""Each way of running a model on a card, held to the CPU's answers or to the model's own logits."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from schemadecode import Engine
from schemadecode.engine import runtime_of
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.paths import RUNNERS, path_for, trial
from schemadecode.models.transformers.runners import graphs, packed
from schemadecode.sampling import dispatch
from schemadecode.scheduling import scheduler
from tests.models.transformers.test_batching import PROMPTS, SETTINGS, tokens
from tests.models.transformers.test_families import FAMILIES, TEXT
from tests.samples import PARCEL
from tests.tiny import make_model

OTHERS = {name: own for name, (own, outer) in FAMILIES.items() if not outer}
OTHERS["granitemoehybrid"] = {"layer_types": ["attention"] * 2, "num_local_experts": 0, "mamba_n_heads": 4}
OTHERS["granitemoehybrid"] |= {"shared_intermediate_size": 32, "position_embedding_type": "rope"}
OTHERS["mixtral"] = {"num_local_experts": 4}
DYNAMIC = {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}
WIDE = {"hidden_size": 256, "head_dim": 64, "initializer_range": 0.05}
# Whether experts wait for the device depends on the card, the precision and the version of torch.
PATHS = {
    ("captured",): ["llama", "mistral", "qwen3", "gpt2", "gemma2", "gemma4_text", "granitemoehybrid"],
    ("captured", "triton"): ["gpt_oss", "mixtral"],
    ("triton",): ["lfm2", "qwen3_5_text"],
    ("padded",): ["bloom", "mamba"],
}


def model_of(family, tokenizer):
    if family not in OTHERS:
        return make_model(tokenizer, family)
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **TEXT | OTHERS[family])
    torch.manual_seed(0)
    own = "eager" if family == "gemma2" else None  # torch's attention would drop its soft cap
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=own).eval()


def answers(engine, **settings):
    return [result.tokens for result in engine.generate_many(PARCEL, PROMPTS, **SETTINGS | settings)]


@pytest.mark.parametrize(("family", "names"), [(each, names) for names in PATHS for each in PATHS[names]])
def test_float32_gives_the_cpus_tokens_and_bfloat16_runs(tokenizer, family, names):
    model = model_of(family, tokenizer)
    expected = answers(Engine((model, tokenizer), kernel="torch"))
    for dtype in ("float32", "bfloat16"):
        engine = Engine((model, tokenizer), device="cuda", dtype=dtype)
        path = runtime_of(engine).model.paths()["Attention"]
        assert (path.name in names, runtime_of(engine).kernel.name) == (True, "triton"), path
        found = answers(engine, batch_size=4)
        assert found == expected if dtype == "float32" else len(found) == len(expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@torch.inference_mode()
def test_replayed_passes_have_the_models_own_logits(tokenizer, dtype):
    exact = make_model(tokenizer, **WIDE).cuda()
    runner = RUNNERS["captured"](copy.deepcopy(exact).to(dtype), 4096)
    tolerance = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 8e-2}[dtype]
    for turn in range(3):  # the first records
        prefix = [5 + (7 + turn) * index % 300 for index in range(150 + turn)]
        rows = [prefix + [20 + row] * (2 + row % 3) for row in range(5 + turn)]
        start = len(prefix)
        passes = [
            [Feed(0, prefix, 0, start, [2, 0, 1], (start - 1,))],
            [Feed(at, row, start, start + 1, [2, 0, 3 + at], (start,), 1) for at, row in enumerate(rows)],
            [
                Feed(at, row, start + 1, len(row), [2, 0, 3 + at], (len(row) - 1,))
                for at, row in enumerate(rows)
            ],
        ]
        for feeds in passes:
            own = [exact(torch.tensor([feed.tokens[: feed.stop]]).cuda()).logits[0, -1] for feed in feeds]
            torch.testing.assert_close(
                runner.forward(feeds).float(), torch.stack(own), atol=tolerance, rtol=0
            )


def test_a_full_cache_a_growing_one_and_oversized_inputs_change_no_token(model, tokenizer, monkeypatch):
    model, settings = copy.deepcopy(model).cuda(), {"show_schema": False, "temperature": 1, "seed": 0}
    expected = tokens(model, tokenizer, **settings)
    assert tokens(model, tokenizer, cache_tokens=256, **settings) == expected
    monkeypatch.setattr(packed, "spare_memory", lambda _: 0)
    assert tokens(model, tokenizer, **settings) == expected
    monkeypatch.setattr(graphs, "_INPUT_BYTES", 2000)
    assert tokens(model, tokenizer, **settings) == expected


@pytest.mark.parametrize("cache_tokens", [None, 10**6])
def test_the_cache_is_allocated_once_and_freed_with_its_engine(model, tokenizer, cache_tokens):
    engine = Engine((model, tokenizer), device="cuda", cache_tokens=cache_tokens)
    engine.generate(bool)
    pool = runtime_of(engine).loop.scheduler._runner.pool
    assert pool.spare * pool.block_size == (cache_tokens or 2**17)
    addresses, size = [each.data_ptr() for each in pool.layers], sum(each.nbytes for each in pool.layers)
    list(engine.generate_many(bool, [f"{row} " + "q" * 1100 for row in range(64)]))
    assert [each.data_ptr() for each in pool.layers] == addresses
    del pool
    gc.collect()
    before = torch.cuda.memory_allocated()
    engine.close()
    assert before - torch.cuda.memory_allocated() >= size


@pytest.mark.parametrize("grounded", [False, True])
def test_halves_give_the_cpus_answers_though_the_card_is_late(model, tokenizer, monkeypatch, grounded):
    prompts, settings = (
        [f"{prompt}, {row}" for prompt in PROMPTS for row in range(10)],
        {"grounded": grounded},
    )
    expected = Engine((model, tokenizer), kernel="torch").generate_many(
        PARCEL, prompts, **SETTINGS | settings
    )
    expected, engine = [each.tokens for each in expected], Engine((model, tokenizer), device="cuda")
    forward, ahead, overlaps = packed.PackedRunner.forward, scheduler.ahead_of_later_work, []

    def late(self, feeds):
        torch.cuda._sleep(10**7)  # cycles; a pick that did not wait would read stale logits
        return forward(self, feeds)

    monkeypatch.setattr(packed.PackedRunner, "forward", late)
    monkeypatch.setattr(scheduler, "ahead_of_later_work", lambda device: overlaps.append(1) or ahead(device))
    monkeypatch.setattr(scheduler.Scheduler, "_choose", lambda self, *given: self._kernel(*given))
    assert [each.tokens for each in engine.generate_many(PARCEL, prompts, **SETTINGS | settings)] == expected
    assert len(overlaps) > 10


def test_engines_on_several_threads_record_and_replay_at_once(model, tokenizer):
    expected = answers(Engine((model, tokenizer), device="cuda"))
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda _: answers(Engine((model, tokenizer), device="cuda")), range(8))
    assert list(found) == [expected] * 8


def test_a_model_that_left_the_card_and_came_back_gets_new_graphs(model, tokenizer):
    model = copy.deepcopy(model).cuda()
    engine = Engine((model, tokenizer))
    expected, old = answers(engine), [each.data for each in model.parameters()]
    model.cpu().cuda()
    for weights in old:
        weights.fill_(torch.nan)
    assert answers(engine) == expected


def test_a_model_that_waits_for_the_device_is_not_recorded(tokenizer, caplog):
    assert path_for(make_model(tokenizer, **DYNAMIC).cuda()).name == "triton"
    assert "wait for the device" in caplog.text
    assert torch.rand(3, device="cuda").isfinite().all()  # a failed recording would break the generator


def test_a_batch_that_is_out_of_memory_shrinks(model, tokenizer, monkeypatch, caplog):
    model = copy.deepcopy(model).cuda()
    expected, logits = tokens(model, tokenizer), packed.PackedRunner._logits

    def greedy(self, *arguments):
        if torch.cuda.is_current_stream_capturing() and "Out of memory" not in caplog.text:
            torch.empty(2**42, dtype=torch.uint8, device="cuda")
        return logits(self, *arguments)

    monkeypatch.setattr(packed.PackedRunner, "_logits", greedy)
    assert tokens(model, tokenizer, show_schema=False) and "Out of memory" in caplog.text
    assert tokens(model, tokenizer) == expected


@torch.inference_mode()
def test_padded_batches_keep_clear_of_cudnn(tokenizer):
    runner = RUNNERS["padded"](make_model(tokenizer, **WIDE).to("cuda", torch.bfloat16), 0)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as seen:
        trial(runner, 21)
    kinds = {event.name for event in seen.events() if "_scaled_dot_product" in event.name}
    assert kinds and not any("cudnn" in name for name in kinds)


def test_requests_compile_no_other_kernels_than_those_checked(model_folder):
    from schemadecode.models.transformers.attention.paged_kernel import paged
    from schemadecode.sampling.gpu import scan, settle

    def variants():
        return [len(kernel.device_caches[0][0]) for kernel in (paged, scan, settle)]

    for kernel in (paged, scan, settle):
        kernel.device_caches.clear()
    dispatch._best_kernel.cache_clear()
    engine = Engine(model_folder)
    assert variants() == [1, 1, 1]
    engine.generate(PARCEL, max_tokens=44, temperature=1.0, top_p=0.9)
    engine.generate(bool)
    answers(engine)
    assert variants() == [1, 1, 1]


@pytest.mark.parametrize("width", [49_152, 151_936])
def test_the_step_passes_its_check_at_real_widths(width):
    assert dispatch.choose_kernel(torch.device("cuda", 0), "auto", width, "bfloat16").name == "triton"
