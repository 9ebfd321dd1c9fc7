"""An edit and a move in a review page of 10,000 rows, over one of 100. It needs chromium and chromedriver."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from selenium import webdriver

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
    parser.add_argument("--scale", type=float, default=1.0, help="of the sizes")
    print(json.dumps(page(parser.parse_args().scale)))


if __name__ == "__main__":
    main()
