import json
import random

import pytest

from schemadecode import fit
from schemadecode.fitting import course, training
from tests.samples import record

PET = record(name={"type": "string"}, age={"type": ["integer", "null"]})
NAMES = ["cat", "hat", "mat", "dog", "lid", "box", "tin", "mop"]


def pets(count, seed=0):
    draws = random.Random(seed)
    values = [
        {"name": draws.choice(NAMES), "age": index + 1 if index % 3 else None} for index in range(count)
    ]
    texts = (f"the {each['name']} is {each['age'] or 'x' * (at + 1)}" for at, each in enumerate(values))
    return [{"text": text, "expected": each} for text, each in zip(texts, values, strict=True)]


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def fit_quickly(*arguments, steps=60, **settings):
    """Fits a tiny model in a few steps. Its random weights need a far higher rate."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(course, "_LEAST_STEPS", steps)
        patch.setattr(course, "_SEEN", dict.fromkeys((True, False), 0))
        patch.setattr(course, "_LEAST_EPOCHS", 0)
        patch.setattr(training, "_RATE", 1e-2)
        return fit(*arguments, **{"schema": PET, "progress": False, "max_tokens": 60} | settings)


@pytest.fixture(scope="session")
def quickly():
    return fit_quickly


@pytest.fixture(scope="session")
def trained(quickly, model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted") / "pets"
    quickly(pets(100), model=model_folder, output=folder, steps=150)
    return folder
