"""How well and how fast documents are read.

    python eval/bench_readers.py cells TABLES    expected cells in their row and column
    python eval/bench_readers.py scans TABLES    the same, from three pages at 200 dpi, turned by a degree
    python eval/bench_readers.py speed TABLES    pages a second, beside pdfplumber, and ten times the pages

TABLES holds NAME.pdf and NAME.expected.json for drivers, vehicles and mileage.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import pypdfium2

from schemadecode.documents.document import Document
from schemadecode.documents.formats.reading import read

NAMES = ("drivers", "vehicles", "mileage")
Row = dict[str, Any]


def plain(cell: Any) -> str:
    """A cell, or an expected value, in one spelling."""
    text = "" if cell is None else str(cell)
    for convert in (
        lambda: datetime.strptime(text, "%m/%d/%Y").date(),
        lambda: f"{float(text.replace(',', '')):.12g}",
    ):
        try:
            return str(convert()) if "E" not in text else text
        except ValueError:
            continue
    return text


def right_cells(document: Document, records: list[Row]) -> tuple[int, int]:
    """A table's rows are matched to records in order, and each field has one column in it."""
    fields = [
        name for name in records[0] if name != "unit" or "total_miles" not in records[0]
    ]  # that is a heading
    wanted = [[plain(record[name]) for name in fields] for record in records]
    right = done = 0
    for table in document.tables:
        rows = [list(map(plain, row)) for row in document.cells(table)]
        ahead = wanted[done : done + len(rows) + 5]
        pairs = [
            (row, record)
            for row in rows
            for record in ahead
            if 2 * len(set(row) & set(record) - {""}) > len(set(record) - {""})
        ]
        if len(pairs) < 3:
            continue
        votes = [
            Counter(at for row, record in pairs for at, cell in enumerate(row) if cell == record[field] != "")
            for field in range(len(fields))
        ]
        columns = [each.most_common(1)[0][0] if each else 0 for each in votes]
        found = [tuple(row[at] for at in columns) for row in rows]
        last = 0
        for kind, start, end, first, stop in SequenceMatcher(
            None, found, list(map(tuple, ahead)), autojunk=False
        ).get_opcodes():
            for record_at in range(first, stop) if kind in ("equal", "replace") else ():
                near = [found[start + record_at - first]] if kind == "equal" else found[start:end]
                count = max(sum(map(str.__eq__, row, ahead[record_at])) for row in near)
                if 2 * count > len(fields):
                    right, last = right + count, record_at + 1
        done += last
    return right, done * len(fields)


def records_of(folder: Path, name: str) -> list[Row]:
    return json.loads((folder / f"{name}.expected.json").read_text("utf-8"))[name]


def cells(given: argparse.Namespace, name: str) -> Iterator[Row]:
    records = records_of(given.tables, name)
    right, _ = right_cells(read(f"{name}.pdf", (given.tables / f"{name}.pdf").read_bytes()), records)
    count = len(records) * (len(records[0]) - (name == "mileage"))
    yield {"cells": count, "right": round(right / count, 4)}


def pages_of(path: Path, indices: list[int] | None = None, times: int = 1) -> bytes:
    part = pypdfium2.PdfDocument.new()
    for _ in range(times):  # each copy has its own fonts, so the file grows as its pages do
        part.import_pages(pypdfium2.PdfDocument(path), indices)
    part.save(file := io.BytesIO())
    return file.getvalue()


def scans(given: argparse.Namespace, name: str) -> Iterator[Row]:
    data, records = pages_of(given.tables / f"{name}.pdf", [0, 1, 2]), records_of(given.tables, name)
    _, count = right_cells(read("three.pdf", data), records)
    first, *rest = (
        page.render(scale=200 / 72).to_pil().rotate(1, 3, expand=True, fillcolor="white")
        for page in pypdfium2.PdfDocument(data)
    )
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
    started = time.process_time()
    right, _ = right_cells(read("three.tif", file.getvalue()), records)
    yield {
        "cells": count,
        "right": round(right / count, 4),
        "seconds a page": round((time.process_time() - started) / 3, 1),
    }


_ALONE = """
import pathlib, re, sys, time
from schemadecode.documents.formats.reading import read
import schemadecode.documents.formats.pdf.file
data, started = pathlib.Path(sys.argv[1]).read_bytes(), time.process_time()
if sys.argv[2] == "ours":
    read("a.pdf", data)
else:
    import pdfplumber
    for page in pdfplumber.open(sys.argv[1]).pages:
        page.extract_words(), page.extract_tables(), page.close()
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(time.process_time() - started, peak)
"""


def speed(given: argparse.Namespace, name: str) -> Iterator[Row]:
    path = given.tables / f"{name}.pdf"
    count = len(pypdfium2.PdfDocument(path))

    def alone(file: Path, reader: str) -> list[float]:
        runs = [
            subprocess.check_output([sys.executable, "-c", _ALONE, file, reader]) for _ in range(given.turns)
        ]
        return min([float(each) for each in run.split()] for run in runs)

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "long.pdf").write_bytes(pages_of(path, times=10))
        ours, theirs, long = (
            alone(path, "ours"),
            alone(path, "pdfplumber"),
            alone(Path(scratch, "long.pdf"), "ours"),
        )
    yield {
        "pages a second": round(count / ours[0], 1),
        "times pdfplumber": round(theirs[0] / ours[0], 1),
        "ten times the pages": {"time": round(long[0] / ours[0], 1), "memory": round(long[1] / ours[1], 2)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (cells, scans, speed)}
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--sets", nargs="+", default=NAMES)
    parser.add_argument("--turns", type=int, default=3, help="of which the fastest counts")
    given = parser.parse_args()
    for part in given.parts:
        for name in given.sets:
            for figures in parts[part](given, name):
                print(json.dumps({"part": part, "set": name} | figures), flush=True)


if __name__ == "__main__":
    main()
