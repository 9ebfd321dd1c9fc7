from typing import Literal

import pytest
from pydantic import BaseModel, Field

from schemadecode.schema.loading import load
from schemadecode.settings.parts import Limits


class Line(BaseModel):
    sku: str = Field(description="As printed,\nin capitals")
    count: int = Field(1, ge=1)


class Order(BaseModel):
    """One order."""

    state: Literal["open", "paid"]
    note: str | None = None
    lines: list[Line]


class Tree(BaseModel):
    children: list["Tree"]


def test_a_record_is_shown_as_a_list_of_its_fields():
    assert load(Order, Limits()).outline.splitlines() == [
        "Answer with JSON: an object with these keys. One order.",
        '- state: "open" or "paid"',
        "- note: string or null",
        "- lines: a list, each an object with these keys",
        "  - sku: string. As printed, in capitals",
        "  - count (optional): integer (default 1, minimum 1)",
    ]


@pytest.mark.parametrize("schema", [Tree, Line | Order, {"type": "integer"}, True])
def test_what_an_outline_would_not_do_justice_stays_json(schema):
    source = load(schema, Limits())
    assert source.outline.endswith(f"schema:\n{source.shown}")
