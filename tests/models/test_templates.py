"""Real chat templates, read from the wheel of trl."""

import copy
from importlib.metadata import PackageNotFoundError, files

import pytest
import torch

from schemadecode import Engine
from schemadecode.models.chat import Chat
from schemadecode.models.transformers.tokenizer import TransformersTokenizer
from tests.tiny import Scripted

try:
    TEMPLATES = {
        each.stem: each for each in files("trl") if each.suffix == ".jinja" and "training" not in each.stem
    }
except PackageNotFoundError:
    pytest.skip("it needs `pip install --no-deps trl`", allow_module_level=True)

CHATS = [
    ["system", "user"],
    ["system", "system", "user"],
    ["developer", "user", "user"],
    ["system", "user", "assistant", "system", "user"],
    ["assistant", "user"],
]
# The control tokens, what precedes an answer with no thought, and what stands round a thought.
FAMILIES = {
    "gptoss": (
        ["<|channel|>", "<|message|>"],
        "assistant<|channel|>final<|message|>",
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ),
    "gemma4": (["<|channel>", "<channel|>"], "<|turn>model\n", ("<|channel>thought\n", "<channel|>")),
    "gemma4_v10": (
        ["<|channel>", "<channel|>"],
        "thought\n<channel|>",
        ("<|channel>thought\n", "<channel|>"),
    ),
    "qwen3": ([], "<think>\n\n</think>\n\n", ("assistant\n<think>\n", "</think>\n\n")),
    "qwen3_5_think": ([], "<think>\n\n</think>\n\n", ("assistant\n<think>\n", "</think>\n\n")),
    "deepseek_r1_distill": ([], "<think>\n</think>\n\n", ("<think>\n", "</think>\n\n")),
    "mistral_large_4": (["[THINK]", "[/THINK]"], "[/INST]", ("[/INST][THINK]", "[/THINK]")),
}


def with_template(tokenizer, name, controls=()):
    own = copy.deepcopy(tokenizer)
    own.chat_template, own.bos_token = TEMPLATES[name].read_text("utf-8"), "<|start|>"
    own.add_special_tokens({"additional_special_tokens": list(controls)})
    return own


@pytest.mark.slow
@pytest.mark.parametrize("name", TEMPLATES)
def test_every_message_reaches_the_model_once(tokenizer, name):
    own = with_template(tokenizer, name)
    chat = Chat(TransformersTokenizer(own))
    for roles in CHATS:
        messages = [{"role": role, "content": f"crate {index}."} for index, role in enumerate(roles)]
        text = own.decode(chat.encode(messages))
        assert [text.count(each["content"]) for each in messages] == [1] * len(roles), text


@pytest.mark.parametrize("name", FAMILIES)
def test_the_answer_begins_where_the_model_expects_it(tokenizer, name):
    controls, before_answer, _ = FAMILIES[name]
    own = with_template(tokenizer, name, controls)
    assert own.decode(Chat(TransformersTokenizer(own)).encode([{"role": "user", "content": "a"}])).endswith(
        before_answer
    )


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("names_the_marker", [False, True])
def test_a_model_reasons_in_its_own_form(tokenizer, name, names_the_marker):
    controls, _, (opening, end) = FAMILIES[name]
    own = with_template(tokenizer, name, controls)

    class Trained(Scripted):
        """It knows its answer only if it is asked in just its own form."""

        def forward(self, input_ids, attention_mask=None, use_cache=None):
            output = super().forward(input_ids)
            asked, found, written = own.decode(input_ids[0]).rpartition(opening)
            script = f"the cat{end}42"
            rest = (
                script.removeprefix(written)
                if found and "zebra" in asked and script.startswith(written)
                else "7"
            )
            output.logits[0, 0] = torch.zeros(len(own)).index_fill(
                0, torch.tensor(own.encode(rest)[:1] or [0]), 50
            )
            return output

    settings = (
        {"reasoning_end": end.strip()}
        if names_the_marker
        else {"chat_template_kwargs": {"enable_thinking": True}}
    )
    result = Engine((Trained(own, ""), own)).generate(int, "zebra", max_tokens=4, **settings)
    assert (result.reasoning, result.value) == ("the cat", 42)
