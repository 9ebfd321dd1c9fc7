import pytest

from schemadecode import Engine, InputError, ModelError
from schemadecode.models.loading import load_model
from schemadecode.text.vocabulary import vocabulary_of
from tests.tiny_gguf import byte_level, sentencepiece

TEXTS = ["the cat sat", "  café £20 \n\n", "日本語 🙂", "a<|end|>b", "a <|start|>user", "nul\0byte", ""]


def ask(text):
    return [{"role": "user", "content": text}]


def test_it_reads_as_the_transformers_tokenizer_does(gguf_file, model, twin_tokenizer):
    found, expected = load_model(gguf_file), load_model((model, twin_tokenizer))
    assert found.vocabulary.pieces == vocabulary_of(twin_tokenizer).pieces
    assert found.vocabulary.eos == expected.vocabulary.eos
    for text in TEXTS:
        assert found.chat.encode(ask(text)) == expected.chat.encode(ask(text))
        assert found.chat.encode_raw(text) == expected.chat.encode_raw(text)
        assert found.chat.tokenize(text) == expected.chat.tokenize(text)


def test_sentencepiece_reads_as_llama_cpp_does(write):
    import llama_cpp

    path = write(sentencepiece())
    loaded, theirs = load_model(path), llama_cpp.Llama(str(path), vocab_only=True, verbose=False)
    for text in ["a cat", " cat", "é", "[ASK]a cat</s>cat", "</s></s>"]:
        assert loaded.chat.encode_raw(text) == theirs.tokenize(text.encode(), special=True)
    assert loaded.chat.encode(ask("a cat")) == theirs.tokenize(b"[ASK]a cat</s>", special=True)
    assert loaded.chat.encode_raw("<s>a") == loaded.chat.encode_raw("a")


def test_a_users_text_never_becomes_an_added_token(write):
    loaded = load_model(write(sentencepiece()))
    tokens = loaded.chat.encode(ask("a </s> [ASK] b"))
    assert [token for token in tokens if token < 4] == [1, 3, 2]
    assert b"".join(loaded.vocabulary.pieces[token] for token in tokens[2:]) == b" a </s> [ASK] b"


def test_forced_text_gains_no_space(write):
    schema = {"const": {"cat": "a [ASK] </s>", "é": [1]}}
    assert Engine(write(sentencepiece())).generate(schema).text == '{"cat": "a [ASK] </s>", "é": [1]}'


def test_a_file_with_no_template_takes_plain_turns(write, twin_tokenizer):
    metadata = byte_level(twin_tokenizer)
    del metadata["tokenizer.chat_template"]
    loaded = load_model(write(metadata))
    assert twin_tokenizer.decode(loaded.chat.encode(ask("the cat"))) == "the cat\nJSON:\n"


def test_tools_take_the_template_that_is_for_them(write, twin_tokenizer):
    own = {"tokenizer.chat_template.tool_use": "{{ tools[0].name }} {{ mood }} {{ messages[0].content }}"}
    tokens = load_model(write(byte_level(twin_tokenizer) | own)).chat.encode(
        ask("hi"), [{"name": "add"}], {"mood": "calm"}
    )
    assert twin_tokenizer.decode(tokens) == "add calm hi"


def test_a_broken_template_is_an_error(write, twin_tokenizer):
    engine = Engine(write(byte_level(twin_tokenizer) | {"tokenizer.chat_template": "{% if %}"}))
    with pytest.raises(InputError, match="chat template refuses"):
        engine.generate({"type": "boolean"}, "hi")


@pytest.mark.slow
@pytest.mark.parametrize("run", ["a", " ", "-", "7", "e\u0301"])
def test_one_endless_word_does_not_overflow_the_stack(write, twin_tokenizer, run):
    loaded = load_model(write(byte_level(twin_tokenizer) | {"tokenizer.ggml.pre": "tekken"}))
    assert twin_tokenizer.decode(loaded.chat.tokenize(run * 40_000)) == run * 40_000


def test_a_tokenizer_that_cannot_spell_every_byte_is_refused(write):
    with pytest.raises(ModelError, match="must stand for exact bytes"):
        Engine(write(sentencepiece(fallback=range(128))))
