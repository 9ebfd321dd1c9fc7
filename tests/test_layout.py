import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import schemadecode

PACKAGE = Path(schemadecode.__file__).parent
# From the bottom. A module may import from its own part and from those before it.
PARTS = [
    *("errors", "frozen", "settings", "storage", "devices"),
    *(
        "text",
        "documents",
        "readings",
        "schema",
        "calibration",
        "requests",
        "grammar",
        "sampling",
        "decoding",
        "models",
        "integrations",
    ),
    *("scheduling", "engine", "batch", "evaluation", "fitting", "server", "cli", "__main__", "__init__"),
]


def imported_parts(path):
    package = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level > len(package):
            yield from [node.module.split(".")[0]] if node.module else [each.name for each in node.names]


@pytest.mark.slow
def test_imports_point_one_way():
    pairs = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), used)
        for path in PACKAGE.rglob("*.py")
        for used in imported_parts(path)
    }
    assert ("engine", "scheduling") in pairs
    assert [pair for pair in pairs if PARTS.index(pair[0]) < PARTS.index(pair[1])] == []


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            target = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            candidates = [target, *(target / each.name for each in node.names)]
            yield from (each.with_suffix(".py") for each in candidates if each.with_suffix(".py").exists())


@pytest.mark.slow
def test_no_module_imports_itself_by_way_of_others():
    graph = {path: set(imported_modules(path)) for path in PACKAGE.rglob("*.py")}
    assert PACKAGE / "schema" / "python" / "pydantic_types.py" in graph[PACKAGE / "schema" / "loading.py"]
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle


def test_no_folder_is_crowded():
    counts = Counter(path.parent for path in PACKAGE.rglob("*.py") if not path.name.startswith("__"))
    assert {folder.name: count for folder, count in counts.items() if count > 15} == {}


def test_the_architecture_page_names_only_what_exists():
    page = (PACKAGE.parent / "docs" / "architecture.md").read_text("utf-8")
    named = re.findall(r"`(\w+(?:/\w+)+)`", page)
    assert len(named) > 20
    assert [
        name for name in named if not (PACKAGE / name).is_dir() and not (PACKAGE / f"{name}.py").exists()
    ] == []


def python(code):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=PACKAGE.parent)
    assert run.returncode == 0, run.stderr[-2000:]
    return run.stdout.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--help"], ["check", "event"], ["export", "event"]])
def test_commands_that_need_no_model_load_no_torch(arguments):
    loaded = "print(sorted({'torch', 'transformers', 'numba'} & set(sys.modules)))"
    code = f"import sys, schemadecode.cli\ntry: schemadecode.cli.main({arguments})\nfinally: {loaded}"
    assert python(code) == "[]"


_SETTINGS_BEFORE_AND_AFTER = """
import csv, logging, os, random, sys, warnings
import numpy, torch, tqdm, transformers
transformers.LogitsProcessor

def settings():
    return [
        dict(os.environ), sys.getrecursionlimit(), logging.root.level, list(logging.root.handlers),
        csv.field_size_limit(), random.getstate(), numpy.geterr(), torch.get_rng_state().tolist(),
        torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype(), list(warnings.filters),
    ]

before = settings()
from schemadecode import *
from schemadecode.evaluation import *
changed = [index for index, pair in enumerate(zip(before, settings())) if pair[0] != pair[1]]
print(changed, sorted({"ray", "outlines", "matplotlib", "pytest"} & set(sys.modules)))
"""


@pytest.mark.slow
def test_importing_changes_no_global_setting_and_loads_nothing_optional():
    assert python(_SETTINGS_BEFORE_AND_AFTER) == "[] []"


def test_the_decoder_stays_small():
    texts = {path: path.read_text("utf-8") for path in (PACKAGE / "decoding").rglob("*.py")}
    assert [path.name for path, text in texts.items() if text.count("\n") > 300] == []
    assert len(ast.parse(texts[PACKAGE / "decoding" / "tuning.py"]).body[1:]) <= 30
    nodes = [node for text in texts.values() for node in ast.walk(ast.parse(text))]
    counts = {node.name: len(attributes(node)) for node in nodes if isinstance(node, ast.ClassDef)}
    assert 10 < max(counts.values()) <= 15, counts


def attributes(definition):
    declared = {node.target.id for node in definition.body if isinstance(node, ast.AnnAssign)}
    stores = [node for node in ast.walk(definition) if isinstance(getattr(node, "ctx", None), ast.Store)]
    return declared | {node.attr for node in stores if isinstance(node, ast.Attribute)}
