"""Every keyword reaches every front door."""

import inspect
import os
import subprocess
import sys
from dataclasses import fields

import pytest
import typer.main

import schemadecode
from schemadecode import Engine, extract, generate_json
from schemadecode.cli import app
from schemadecode.requests.request import _ONLY_FOR_JSON
from schemadecode.schema.grammars.load import KINDS
from schemadecode.server.requests.shapes import ChatRequest
from schemadecode.settings.keywords import JobKeywords, Keywords, ModelKeywords, TextKeywords
from schemadecode.settings.model import Settings
from schemadecode.settings.penalty import Penalty
from tests.conftest import ROOT

# They decide how much of the server's time and memory a schema may take.
NOT_OVER_HTTP = {"backend", "limits"}


def named(function):
    return {
        name
        for name, each in inspect.signature(function).parameters.items()
        if each.kind is each.KEYWORD_ONLY
    }


def test_the_types_list_what_the_calls_take():
    assert set(Keywords.__annotations__) == set(Settings.model_fields)
    assert named(generate_json) == {"images"}
    assert named(extract) | set(JobKeywords.__annotations__) >= set(Settings.model_fields)
    assert set(TextKeywords.__annotations__) ^ set(Settings.model_fields) == {*KINDS, *_ONLY_FOR_JSON}
    assert set(ModelKeywords.__annotations__) == named(Engine)


def test_the_server_takes_each():
    assert set(Settings.model_fields) - set(ChatRequest.model_fields) == NOT_OVER_HTTP


@pytest.mark.parametrize("path", [["generate"], ["extract"], ["eval", "extraction"], ["eval", "explain"]])
def test_each_has_a_flag(path):
    command = typer.main.get_command(app)
    for name in path:
        command = command.commands[name]
    assert set(Settings.model_fields) - {each.name for each in command.params} == set()


def test_each_term_of_the_penalty_can_be_given_as_a_mapping(engine):
    terms = {each.name: getattr(Penalty(1.3), each.name) for each in fields(Penalty)}
    given, made = (engine.generate(list[str], "Hi", max_tokens=20, penalty=each) for each in (terms, 1.3))
    assert given == made


def test_every_public_name_loads():
    assert all(getattr(schemadecode, name) for name in schemadecode.__all__)


@pytest.mark.slow
def test_mypy_finds_a_misspelt_keyword():
    pytest.importorskip("mypy")
    program = """
from schemadecode import Engine, extract, generate_json
generate_json("m", int, grounded=True, penalty=1.3)
generate_json("m", int, gronded=True)
Engine("m").generate(int, on_budget="never")
extract("rows.csv", schema=int, temprature=1)
"""
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file=",
        "--follow-imports=silent",
        "--no-site-packages",
    ]
    run = subprocess.run(
        [*command, f"--cache-dir={os.devnull}", "-c", program], capture_output=True, text=True, cwd=ROOT
    )
    faults = [line.split(":")[1] for line in run.stdout.splitlines() if ": error:" in line]
    assert faults == ["4", "5", "6"], run.stdout + run.stderr
