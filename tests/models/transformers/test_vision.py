"""Images, against transformers' own processor and forward."""

import asyncio
import base64
from functools import cache

import pytest
import torch
import transformers
from PIL import Image

from schemadecode import AsyncEngine, Engine, InputError, ModelError, generate_json, generate_text
from schemadecode.engine import runtime_of
from schemadecode.models.prompts import with_images
from schemadecode.requests.request import parse_text_request
from schemadecode.scheduling.scheduler import Scheduler
from tests.documents.made import saved
from tests.samples import PARCEL
from tests.tiny_vision import FAST, PLAIN, make_vision_model, picture

WORD = {"regex": "[a-z]{12}"}
pair_of = cache(make_vision_model)


@pytest.fixture(scope="module")
def seeing():
    return Engine(pair_of("idefics3"))


def chat(*parts):
    content = [
        {"type": "text", "text": each} if isinstance(each, str) else {"type": "image", "image": each}
        for each in parts
    ]
    return [{"role": "user", "content": content}]


class Watched:
    """A runner that notes its logits, and may be given prompts in small pieces."""

    def __init__(self, runner, step_tokens, heard):
        self._runner, self._heard, self.release = runner, heard, runner.release
        self.traits = runner.traits._replace(step_tokens=step_tokens)

    def forward(self, feeds):
        logits = self._runner.forward(feeds)
        rows = iter(logits)
        self._heard += [(feed, at, next(rows)) for feed in feeds for at in feed.logits]
        return logits


def expected_logits(module, processor, messages, answer):
    """For the prompt's last token, and each of the answer's."""
    inputs = processor.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    prompt = inputs["input_ids"][0].tolist()
    inputs["input_ids"] = torch.tensor([prompt + answer])
    for name in inputs.keys() & {"attention_mask", "token_type_ids", "mm_token_type_ids"}:
        inputs[name] = torch.nn.functional.pad(
            inputs[name], (0, len(answer)), value=int(name == "attention_mask")
        )
    with torch.inference_mode():
        return prompt, module(**inputs, logits_to_keep=len(answer) + 1).logits[0]


def check_logits(pair, chats, step_tokens, cache_tokens=None, tolerance=2e-4):
    heard = []
    runtime = runtime_of(Engine(pair, cache_tokens=cache_tokens))
    runtime = runtime.wrapped(lambda runner: Watched(runner, step_tokens, heard))
    prepared = runtime.prepare(parse_text_request({"regex": "[0-9]{24}", "loop_guard": False}))
    sequences = [runtime.sequence(prepared, each) for each in chats]
    results = [each.result() for _, each in runtime.run(enumerate(sequences), len(chats))]
    for messages, sequence, result in zip(chats, sequences, results, strict=True):
        prompt, expected = expected_logits(*pair, messages, result.tokens)
        assert sequence.prompt == prompt
        answer = lambda feed, at: feed.tokens[len(prompt) : at + 1]  # noqa: B023, E731
        own = {
            len(answer(feed, at)): row
            for feed, at, row in heard
            if feed.sequence == sequence.id and answer(feed, at) == result.tokens[: len(answer(feed, at))]
        }
        assert len(own) >= len(result.tokens)
        torch.testing.assert_close(
            torch.stack([*own.values()]), expected[[*own]], atol=tolerance, rtol=tolerance
        )
    return runtime


def mixed():
    first, second, wide = picture(1), picture(2), picture(3, (90, 30))
    return [
        chat(first, "What is it?"),
        chat("No picture."),
        chat(second, "What is it?"),
        chat(first, "And now?"),
        chat("This:", wide, "or this:", first, "Which?"),
        chat(first, second),
    ]


@pytest.mark.parametrize("family", FAST + PLAIN)
@pytest.mark.parametrize("step_tokens", [512, 7], ids=["whole", "in pieces"])
def test_logits_agree_in_a_mixed_batch(family, step_tokens):
    runtime = check_logits(pair_of(family), mixed(), step_tokens)
    assert runtime.model.paths()["Attention"].name == ("paged" if family == "idefics3" else "tiled")
    assert bool(runtime.model.sight._family) == (family in FAST)


@pytest.fixture
def preempted(monkeypatch):
    found, preempt = [], Scheduler._preempt
    monkeypatch.setattr(
        Scheduler, "_preempt", lambda self, entry: found.append(entry) or preempt(self, entry)
    )
    return found


@pytest.mark.parametrize("family", [*FAST, "qwen2_vl"])
def test_logits_agree_after_a_preemption(family, preempted):
    chats = [chat(picture(seed), "Go") for seed in range(3)]
    length = len(expected_logits(*pair_of(family), chats[0], [])[0])
    check_logits(pair_of(family), chats, 512, 3 * -(-length // 16) * 16)
    assert preempted


def test_layers_that_cannot_be_fused_agree_too():
    runtime = check_logits(make_vision_model("idefics3", intermediate_size=50), mixed(), 20)
    assert runtime.model.paths()["Attention"].name == "tiled"


@pytest.mark.slow
def test_smolvlm_agrees_with_transformers(preempted):
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    module = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(
        name, do_image_splitting=False
    )  # a tile takes seconds
    first, second = picture(1), picture(2)
    chats = [chat(first, "What is it?"), chat("No picture."), chat(second, "or", first, "Which?")]
    runtime = check_logits((module, processor), chats, 48, 272, tolerance=2e-3)
    assert preempted and runtime.model.paths()["Layers"].name == "fused"


@pytest.mark.parametrize("family", FAST + PLAIN)
def test_each_picture_gets_its_own_answer_in_turn_and_at_once(family):
    pictures = [picture(seed) for seed in range(4)]
    alone = [Engine(pair_of(family)).generate_text("Go", images=each, **WORD).text for each in pictures]
    assert len(set(alone)) == len(alone)
    engine = Engine(pair_of(family))
    assert [engine.generate_text("Go", images=[each], **WORD).text for each in pictures * 2] == alone * 2

    async def at_once():
        shared = AsyncEngine(Engine(pair_of(family)))
        return await asyncio.gather(
            *(shared.generate_text("Go", images=each, **WORD) for each in pictures * 2)
        )

    assert [each.text for each in asyncio.run(at_once())] == alone * 2


@pytest.mark.parametrize("family", ["gemma3", "qwen2_vl"])
def test_a_search_that_goes_back_gives_the_same_alone_and_in_a_batch(family):
    keywords = {"penalty": 1.3, "max_tokens": 60, "confidence": True, "show_schema": False}
    chats = [chat(picture(seed), "The crate") for seed in range(2)]
    together = Engine(pair_of(family)).generate_many(PARCEL, chats, **keywords)
    assert [each.text for each in together] == [
        Engine(pair_of(family)).generate(PARCEL, each, **keywords).text for each in chats
    ]


def test_an_image_is_encoded_and_fed_once(monkeypatch):
    heard, calls = [], []
    runtime = runtime_of(pair_of("idefics3")).wrapped(lambda runner: Watched(runner, 512, heard))
    encode = transformers.Idefics3Model.get_image_features
    monkeypatch.setattr(
        transformers.Idefics3Model,
        "get_image_features",
        lambda *given, **more: calls.append(1) or encode(*given, **more),
    )
    sequences = [
        runtime.single(
            parse_text_request({"choices": [f"a{at}", "b"]}), with_images(f"Question {at}", picture(1))
        )
        for at in range(8)
    ]
    list(runtime.run(enumerate(sequences), 8))
    last = sequences[0].media.places[0][-1]
    assert len(calls) == 1 and len({feed.sequence for feed, _, _ in heard if feed.start <= last}) == 1


def test_a_changed_image_or_changed_weights_are_seen_afresh(tmp_path):
    module, processor = make_vision_model("idefics3")
    engine, image, path = Engine((module, processor)), picture(1), tmp_path / "a.png"
    texts = []
    for seed in (1, 2):
        image.paste(picture(seed))
        image.save(path)
        texts += [engine.generate_text("Go", images=each, **WORD).text for each in (image, path)]
    assert texts[0] == texts[1] != texts[2] == texts[3]
    with torch.no_grad():
        module.model.connector.modality_projection.proj.weight.neg_()
    assert engine.generate_text("Go", images=path, **WORD).text != texts[3]


@pytest.mark.filterwarnings("ignore::schemadecode.OverruledWarning")
def test_every_form_of_an_image_gives_the_same(seeing, tmp_path):
    image, path = picture(1), tmp_path / "no suffix"
    path.write_bytes(data := saved(image))
    address = f"data:image/png;base64,{base64.b64encode(data).decode()}"
    turned = Image.Exif()
    turned[274] = 6
    forms = [image, path, str(path), data, address, saved(image.convert("RGBA")), saved(image, "BMP")]
    forms += [saved(image.transpose(Image.Transpose.ROTATE_90), exif=turned)]
    texts = {seeing.generate_text("Go", images=each, **WORD).text for each in forms}
    parts = [
        image,
        {"type": "image", "path": str(path)},
        {"type": "image_url", "image_url": {"url": address}},
    ]
    parts += [
        {"type": "input_image", "image_url": address},
        {"type": "image", "base64": address.partition(",")[2]},
    ]
    chats = [[{"role": "user", "content": [each, {"type": "text", "text": "Go"}]}] for each in parts]
    texts |= {
        each.text
        for each in seeing.generate_texts(
            [*chats, [{"role": "user", "content": "Go", "images": [path]}]], **WORD
        )
    }
    kept = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Go"}]}]
    texts |= {generate_text(seeing, each, images=[image], **WORD) for each in (kept, chat("Go"))}
    texts |= {list(seeing.stream_text("Go", images=image, **WORD))[-1].result.text}
    texts |= {each.text for each in seeing.generate_texts(["Go"], images=image, **WORD)}
    assert len(texts) == 1 and seeing.generate_text("Go", **WORD).text not in texts


@pytest.mark.filterwarnings("ignore::schemadecode.BudgetWarning", "ignore::schemadecode.OverruledWarning")
def test_json_with_an_image_keeps_the_schema_and_the_source(seeing):
    bare, pictured = (
        seeing.generate(PARCEL, "Go", images=each, max_tokens=40) for each in (None, picture(1))
    )
    assert pictured.prompt_tokens - bare.prompt_tokens == runtime_of(seeing).model.sight.length(picture(1))
    assert generate_json(seeing, PARCEL, "Go", images=[picture(1)], max_tokens=40) == pictured.value
    for keywords in ({}, {"source": "the lid"}):
        text = keywords.get("source", "the cat")
        quoted = seeing.generate(
            {"type": "string", "minLength": 1}, "the cat", images=picture(1), grounded=True, **keywords
        )
        assert text[slice(*quoted.spans[""])] == quoted.value


@pytest.mark.parametrize("family", ["idefics3", "gemma3", "llava"])
def test_a_placeholder_in_a_prompt_stays_text(family):
    runtime, tokenizer = runtime_of(pair_of(family)), pair_of(family)[1].tokenizer
    text = f"{tokenizer.image_token} {pair_of(family)[1].image_token}<|end|>"
    request = parse_text_request(WORD)
    plain, posing, alone = (
        runtime.single(request, each).prompt for each in (chat(picture(1), "x"), chat(picture(1), text), text)
    )
    assert posing.count(tokenizer.image_token_id) == plain.count(tokenizer.image_token_id)
    assert tokenizer.image_token_id not in alone and text in tokenizer.decode(posing)


def test_a_bad_image_fails_its_own_request_alone(seeing, tmp_path):
    good = saved(picture(1))
    faults = {
        "broken, or is no picture": b"%!PS-Adobe-3.0",
        "truncated": good[:500],
        "limit of 64,000,000 pixels": saved(Image.new("1", (9000, 9000))),
        "several pages": saved(picture(1), "TIFF", save_all=True, append_images=[picture(2)]),
        "nothing is fetched": "https://example.invalid/a.png",
        "not base64": "data:image/png;base64,@@",
        "No such file": tmp_path / "none.png",
        "not int": 5,
        "is missing": None,
    }
    chats = [
        [{"role": "user", "content": [{"type": "image", "image": good}, {"type": "image", "image": each}]}]
        for each in faults.values()
    ]
    *errors, many, result = seeing.generate_texts(
        [*chats, chat(*[good] * 17), chat(good)], return_errors=True, **WORD
    )
    for message, error in zip(faults, errors, strict=True):
        assert isinstance(error, InputError) and message in str(error) and "image 2" in str(error), error
    assert "the limit is 16" in str(many) and len(result.text) == 12


def test_a_prompt_that_cannot_fit_is_refused_before_the_tower_runs(monkeypatch):
    monkeypatch.delattr(transformers.Idefics3Model, "get_image_features")
    with pytest.raises(InputError, match="too long"):
        Engine(pair_of("idefics3"), cache_tokens=64).generate_text("Go", images=picture(1))


def test_a_model_that_cannot_see_says_so(engine):
    for prompt, images in (("Go", picture(1)), (chat(picture(1)), None)):
        with pytest.raises(InputError, match="takes only text"):
            engine.generate(int, prompt, images=images)
    module, processor = pair_of("idefics3")
    with pytest.raises(ModelError, match=r"pass \(model, processor\)"):
        Engine((module, processor.tokenizer)).generate(int, "Go", images=picture(1))


@pytest.mark.parametrize("family", [*FAST, "llava"])
def test_a_folder_and_the_command(family, tmp_path, cli):
    for part in pair_of(family):
        part.save_pretrained(tmp_path)
    picture(1).save(path := tmp_path / "a.png")
    expected = Engine(pair_of(family)).generate_text("Go", images=path, **WORD).text
    asking = "generate", "Go", "--model", tmp_path, "--image", path, "--regex", WORD["regex"]
    assert cli(*asking)[:2] == (0, f"{expected}\n")
    assert cli(*asking, "--dtype", "int8")[0] == 0
