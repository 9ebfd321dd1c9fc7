"""How the cost of reading a PDF, and of correcting a row, grows with the job.

    python eval/bench_review.py pdf     a PDF of 500 pages, over one of 50
    python eval/bench_review.py page    an edit and a move in a page of 10,000 rows, over one of 100

`page` needs chromium and chromedriver.
"""

import argparse
import io
import json
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from reportlab.pdfgen.canvas import Canvas
from selenium import webdriver

from schemadecode.batch.documents.converter import Converter
from schemadecode.batch.review.page import render
from schemadecode.batch.review.views import row_view

# Each key is followed by a layout, as it would be on a screen.
TIMED = """
const times = [];
for (let turn = 0; turn < 9; turn++) {
  const start = performance.now();
  for (const key of arguments[0].repeat(8)) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    document.body.offsetHeight;
  }
  times.push((performance.now() - start) / 8);
}
return times.sort((first, second) => first - second)[4];
"""


def pdf(scale: float) -> dict[str, Any]:
    def seconds(pages: int, turn: int) -> float:
        canvas = Canvas(file := io.BytesIO())
        for page in range(pages):
            for line in range(45):
                canvas.drawString(
                    50, 780 - 16 * line, f"Crate {turn}-{page}-{line} came in late, and cost 1,234.50 in all."
                )
            canvas.showPage()
        canvas.save()
        started = time.perf_counter()
        converter.convert("pdf", file.getvalue())
        return time.perf_counter() - started

    converter = Converter()
    seconds(1, 0)
    small, large = (min(seconds(int(scale * pages), turn) for turn in range(3)) for pages in (50, 500))
    return {"seconds": [round(small, 3), round(large, 3)], "ratio": round(large / small, 1)}


def page(scale: float) -> dict[str, Any]:
    if not shutil.which("chromedriver"):
        return {"skipped": "there is no chromedriver"}
    options, found = webdriver.ChromeOptions(), []
    options.binary_location = shutil.which("chromium") or ""
    for flag in (
        "headless",
        "no-sandbox",
        "disable-background-networking",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser, tempfile.TemporaryDirectory() as folder:
        for count in (100, int(scale * 10_000)):
            rows = (
                {"id": at, "row": at, "status": "complete", "value": {"name": "Lid", "size": at}}
                for at in range(count)
            )
            views = [row_view(row | {"spans": {"/name": [0, 3]}}, "Lid is a crate. " * 20) for row in rows]
            (path := Path(folder, f"{count}.html")).write_text(
                render("job", views, count, str(count)), "utf-8"
            )
            browser.get(path.as_uri())
            found.append([browser.execute_script(TIMED, keys) for keys in ("jk", ".na")])
    return {
        name: round(large / small, 2) for name, small, large in zip(("move", "edit"), *found, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {"pdf": pdf, "page": page}
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--scale", type=float, default=1.0, help="of the sizes")
    given = parser.parse_args()
    for name in given.parts:
        print(json.dumps({"part": name} | parts[name](given.scale)))


if __name__ == "__main__":
    main()
