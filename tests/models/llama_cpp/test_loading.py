import gc
import json
import shutil
import signal
import subprocess
import sys
import weakref

import pytest

from schemadecode import Engine, InputError, ModelError, SettingsError, extract, generate_json
from schemadecode.engine import model_identity, runtime_of
from tests.samples import PARCEL
from tests.tiny_gguf import byte_level, random_tensors

BOOLEAN = {"type": "boolean"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::schemadecode.OverruledWarning")
def test_a_file_is_known_by_its_content_and_loads_in_silence(gguf_file, tmp_path, capfd):
    blob = shutil.copy(gguf_file, tmp_path / "sha256-0a1b")
    assert generate_json(blob, BOOLEAN, "hi") == generate_json(str(gguf_file), BOOLEAN, "hi")
    assert model_identity(blob) == model_identity(gguf_file) == model_identity(runtime_of(blob))
    assert capfd.readouterr() == ("", "")


def test_a_job_resumes_but_not_with_other_weights(gguf_file, write, tmp_path):
    rows, output, path = tmp_path / "in.jsonl", tmp_path / "out.jsonl", tmp_path / "m.gguf"
    rows.write_text("".join(json.dumps({"text": f"crate {number}"}) + "\n" for number in range(6)))
    shutil.copy(gguf_file, path)

    def run():
        return extract(
            rows, schema=PARCEL, model=path, output=output, max_tokens=40, penalty=1.3, progress=False
        )

    run()
    output.write_bytes(output.read_bytes()[:-20])
    summary = run()
    assert (summary.resumed, summary.rows, summary.errors) == (5, 6, 0)
    write().replace(path)
    with pytest.raises(InputError, match="model was"):
        run()


@pytest.mark.slow
def test_the_commands_take_a_quantised_file(write, cli):
    path = write(kind="Q8_0")
    code, printed, _ = cli("generate", "--model", path, "--schema", json.dumps(BOOLEAN), "hi")
    assert (code, type(json.loads(printed))) == (0, bool)
    code, printed, _ = cli("doctor", "--model", path)
    assert code == 0
    assert "in Q8_0" in printed
    assert "llama-cpp-python" in printed


def test_closing_frees_the_weights(gguf_file):
    with Engine(gguf_file) as engine:
        engine.generate(BOOLEAN)
        weights = weakref.ref(runtime_of(engine).model._weights)
    gc.collect()
    assert weights() is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "not a GGUF file"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: data[:10], "cut off"),
        (lambda data: data[:3000], "cut off"),
        (lambda data: data[:-100], "not within the file bounds"),
        (lambda data: data[:4] + b"\x63" + data[5:], "version 99"),
        (lambda data: data.replace(b"llama", b"alpac"), "unknown model architecture: 'alpac'"),
        (lambda data: data.replace(b"blk.1.ffn_up", b"blk.1.ffn_xx"), "blk.1.ffn_up"),
    ],
)
def test_a_broken_file_is_an_error(gguf_file, tmp_path, spoil, words):
    (tmp_path / "bad.gguf").write_bytes(spoil(gguf_file.read_bytes()))
    with pytest.raises(ModelError, match=rf"bad\.gguf.*{words}"):
        Engine(tmp_path / "bad.gguf")


def test_a_file_on_which_llama_cpp_aborts_is_an_error(write):
    with pytest.raises(ModelError, match="GGML_ASSERT"):
        Engine(write(settings={"expert_used_count": 2}))


def test_a_model_that_writes_no_text_is_refused(write, twin_tokenizer):
    with pytest.raises(ModelError, match="not a causal language model"):
        Engine(write(settings={"pooling_type": 1}))
    with pytest.raises(ModelError, match="not a causal language model"):
        Engine(write(name="both-ways.gguf", settings={"attention.causal": False}))
    size = len(byte_level(twin_tokenizer)["tokenizer.ggml.tokens"])
    metadata = {"tokenizer.ggml.model": "none", "llama.vocab_size": size}
    with pytest.raises(ModelError, match="no tokenizer"):
        Engine(write(metadata, "mute.gguf", tensors=random_tensors("llama", size)))


def test_a_missing_file_is_not_sought_on_the_hub():
    with pytest.raises(ModelError, match=r"cannot read the model 'absent\.gguf': No such file"):
        Engine("absent.gguf")


def test_an_old_or_missing_extra_is_named(gguf_file, monkeypatch):
    monkeypatch.setattr("llama_cpp.__version__", "0.3.9")
    with pytest.raises(ModelError, match=r"0\.3\.9 is too old"):
        Engine(gguf_file)
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(ModelError, match="the extra `gguf`"):
        Engine(gguf_file)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"dtype": "float16"}, "precision that it holds"),
        ({"revision": "main"}, "is a file"),
        ({"device": "tpu"}, "must be auto"),
    ],
)
def test_settings_that_do_not_apply_are_refused(gguf_file, settings, words):
    with pytest.raises(SettingsError, match=words):
        Engine(gguf_file, **settings)


def test_a_gpu_that_the_build_lacks_is_refused(gguf_file, monkeypatch):
    monkeypatch.setattr("llama_cpp.llama_supports_gpu_offload", lambda: False)
    with pytest.raises(SettingsError, match="finds no GPU"):
        Engine(gguf_file, device="cuda")


@pytest.mark.slow
def test_kernels_that_crash_in_the_trial_are_left_out(write, twin_tokenizer, monkeypatch, caplog):
    import llama_cpp

    run, load, repacked = subprocess.run, llama_cpp.llama_model_load_from_file, []
    crashed = subprocess.CompletedProcess([], -signal.SIGILL, "", "")
    monkeypatch.setattr(
        subprocess, "run", lambda words, **rest: run(words, **rest) if "plain" in words else crashed
    )
    monkeypatch.setattr(
        llama_cpp,
        "llama_model_load_from_file",
        lambda path, given: repacked.append(given.use_extra_bufts) or load(path, given),
    )
    assert Engine(write(byte_level(twin_tokenizer))).generate(bool).value in (True, False)
    assert not repacked[-1] and "using slower ones" in caplog.text
