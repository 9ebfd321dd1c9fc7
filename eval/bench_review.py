"""A move and an edit in a large review page, over those in a small one. It needs chromium and chromedriver.

`rows` sets 10,000 rows against 100. With a job's output, `cells` sets its first row's longest list against
the first 20 items of that.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from selenium import webdriver

from schemadecode.batch.output.job_file import input_paths, job_file, read_job
from schemadecode.batch.review.page import render
from schemadecode.batch.review.saved import write_review
from schemadecode.batch.review.views import row_view

# The browser's busy time takes in layout and paint, so each key gets its own frame.
PRESS = """
const [keys, done] = arguments;
(async () => {
  for (const key of keys) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await new Promise((next) => requestAnimationFrame(() => setTimeout(next)));
  }
})().then(done);
"""


def milliseconds(browser: Any, page: Path, first: list[str], keys: list[str]) -> float:
    def busy() -> float:
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    browser.get(page.as_uri())
    browser.execute_cdp_cmd("Performance.enable", {})
    browser.execute_async_script(PRESS, first + keys)
    times = []
    for _ in range(5):
        start = busy()
        browser.execute_async_script(PRESS, keys)
        times.append((busy() - start) / len(keys))
    return 1000 * median(times)


def of_rows(count: int, folder: Path) -> Path:
    row = {"status": "complete", "spans": {"/name": [0, 3]}}
    rows = (row | {"id": at, "row": at, "value": {"name": "Lid", "size": at}} for at in range(count))
    views = [row_view(each, "Lid is a crate. " * 20) for each in rows]
    (page := folder / f"{count}.html").write_text(render("job", views, count, job=str(count)), "utf-8")
    return page


def of_cells(output: Path, count: int | None, folder: Path) -> Path:
    row = json.loads(output.read_bytes().splitlines()[0])
    name = max(row["value"], key=lambda key: len(json.dumps(row["value"][key])))
    row["value"] = {name: row["value"][name][:count]}
    if count:
        end = max(span[1] for at, span in row["spans"].items() if at.startswith(f"/{name}/{count - 1}/"))
        row["text"] = row["text"][:end]
    (own := folder / f"list-{count}.jsonl").write_text(json.dumps(row) + "\n")
    shutil.copy(job_file(output), job_file(own))
    write_review(own, page := own.with_suffix(".html"), input_paths(output, read_job(output))[0], {}, None)
    return page


def ratios(scale: float, output: Path | None) -> dict[str, Any]:
    if not shutil.which("chromedriver"):
        return {"skipped": "there is no chromedriver"}
    options, found = webdriver.ChromeOptions(), {}
    options.binary_location = shutil.which("chromium") or ""
    flags = ["headless", "no-sandbox", "disable-background-networking", "window-size=1280,860"]
    for flag in [*flags, "host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser, tempfile.TemporaryDirectory() as folder:
        pages = [of_rows(count, Path(folder)) for count in (100, int(scale * 10_000))]
        cases = {"rows, move": (pages, [], list("jk" * 4)), "rows, edit": (pages, [], list(".na" * 3))}
        if output:
            pages = [of_cells(output, count, Path(folder)) for count in (20, None)]
            around = [f"Arrow{way}" for way in ("Down", "Right", "Up", "Left") for _ in range(3)]
            down = ["ArrowDown"] * 19 + ["ArrowUp"] * 19
            cases |= {
                "cells, around": (pages, list("...."), around),
                "cells, down": (pages, list("...."), down),
            }
        for name, (own, first, keys) in cases.items():
            small, large = zip(
                *([milliseconds(browser, each, first, keys) for each in own] for _ in range(3)), strict=True
            )
            found[name] = {"ratio": round(median(large) / median(small), 2), "ms": round(median(large), 1)}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path, nargs="?", help="of a job over one document")
    parser.add_argument("--scale", type=float, default=1.0, help="of the sizes")
    given = parser.parse_args()
    print(json.dumps(ratios(given.scale, given.output)))


if __name__ == "__main__":
    main()
