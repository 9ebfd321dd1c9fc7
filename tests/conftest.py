import gc
import os
import shutil
from pathlib import Path

import pytest

from schemadecode import Engine, compile_schema
from schemadecode.cli import main
from schemadecode.evaluation.masks import accepts as accepts_tokens
from schemadecode.settings.defaults import DEFAULT_MODEL
from tests.tiny import Scripted, Undecided, make_model, make_tokenizer

ROOT = Path(__file__).resolve().parent.parent


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that torch and transformers have defined


def pytest_unconfigure():
    gc.unfreeze()  # or Triton reports leaks below the summary


@pytest.fixture(scope="session")
def tokenizer():
    return make_tokenizer()


@pytest.fixture(scope="session")
def model(tokenizer):
    return make_model(tokenizer)


@pytest.fixture(scope="session")
def engine(model, tokenizer):
    return Engine((model, tokenizer))


@pytest.fixture(scope="session")
def wanting(tokenizer):
    """An engine whose model wants to write the given text."""
    return lambda text, **settings: Engine((Scripted(tokenizer, text, **settings), tokenizer))


@pytest.fixture(scope="session")
def undecided(tokenizer):
    """An engine whose model wavers between the given texts, by their weights."""
    return lambda mind: Engine((Undecided(tokenizer, mind), tokenizer))


@pytest.fixture
def cli(capsys):
    """Runs a command, and gives its exit code, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def model_folder(model, tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def real_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def accepts(tokenizer):
    def check(schema, text, **options):
        tokens = tokenizer.encode(text, split_special_tokens=True)
        return accepts_tokens(compile_schema(schema, tokenizer, **options), tokens)

    return check


@pytest.fixture(scope="session")
def outside_data():
    folder = Path(os.environ.get("SCHEMADECODE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the benchmark data is not here; see docs/contributing.md")
    return folder


@pytest.fixture(scope="session")
def benchmarks(outside_data, tmp_path_factory):
    """The folder that holds checkouts named jsonschemabench and JSON-Schema-Test-Suite."""
    if (outside_data / "jsonschemabench").is_dir():
        return outside_data
    folder = tmp_path_factory.mktemp("benchmarks")
    for archive in outside_data.glob("*.tar.xz"):
        shutil.unpack_archive(archive, folder)
    return folder
