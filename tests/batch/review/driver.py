"""A review page in a real browser, driven by the mouse and the keyboard alone. Scripts only look."""

import json
import os
import shutil
import time

from selenium import webdriver
from selenium.webdriver.common.keys import Keys

# Where some words of the document begin and end on the screen.
WORDS = """
const pane = document.getElementById("document"), range = new Range();
const texts = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
let start = pane.textContent.indexOf(arguments[0]), end = start + arguments[0].length;
for (let node; (node = texts.nextNode()); start -= node.length, end -= node.length) {
  if (start >= 0 && start < node.length) range.setStart(node, start);
  if (end > 0 && end <= node.length) range.setEnd(node, end);
}
const frame = pane.parentElement.getBoundingClientRect(), { top, bottom } = range.getBoundingClientRect();
if (top < frame.top || bottom > frame.bottom) pane.parentElement.scrollTop += top - frame.top - 20;
const [first, last] = [0, -1].map((at) => [...range.getClientRects()].filter((each) => each.width).at(at));
return [[first.left + 1, first.top + first.height / 2], [last.right - 1, last.top + last.height / 2]];
"""
# Its middle, and whether a click there would reach it.
PLACE = """
const { left, top, width, height } = arguments[0].getClientRects()[0];
const point = [left + width / 2, top + height / 2], hit = document.elementFromPoint(...point);
const image = arguments[0].closest("#picture");
return [point, (image ?? arguments[0]).contains(hit)];
"""


def started():
    """None if there is no browser."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not shutil.which("chromedriver"):
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "window-size=1280,860"]
    flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
    for flag in [*flags, "host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root with one
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder, self._saves = browser, folder, 0

    def visit(self, path):
        self.browser.get("about:blank")
        self.browser.get(path.as_uri())
        self.browser.execute_script("localStorage.clear()")
        self.browser.get("about:blank")
        self.browser.get(path.as_uri())

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def value(self, pointer):
        return self.text(f".node[data-pointer='{pointer}'] .value, .cell[data-pointer='{pointer}']")

    def chosen(self):
        script = "return [...document.querySelectorAll('#record .active')].at(-1)?.dataset.pointer"
        return self.browser.execute_script(script)

    def find(self, target):
        """By a selector, a value's pointer, or a button's words."""
        if target[:1].isupper() or target[:1].isdigit():
            return self.browser.find_element("xpath", f"//button[starts-with(., '{target}')]")
        own = f"[data-pointer='{target}']" if target.startswith("/") else target
        return self.browser.find_element("css selector", own)

    def is_in_view(self, target):
        return self.browser.execute_script(PLACE, self.find(target))[1]

    def place(self, target):
        element = self.find(target)
        if not self.browser.execute_script(PLACE, element)[1]:
            self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
            element = self.find(target)
        return self.browser.execute_script(PLACE, element)[0]

    def _mouse(self, kind, point, **more):
        event = {"type": f"mouse{kind}", "x": point[0], "y": point[1], "button": "left", **more}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def click(self, target, times=1):
        point = self.place(target) if isinstance(target, str) else target
        for count in range(1, times + 1):
            self._mouse("Pressed", point, clickCount=count, buttons=1)
            self._mouse("Released", point, clickCount=count)

    def drag(self, start, end):
        self._mouse("Pressed", start, clickCount=1, buttons=1)
        self._mouse("Moved", [(a + b) / 2 for a, b in zip(start, end, strict=True)], buttons=1)
        self._mouse("Moved", end, buttons=1)
        self._mouse("Released", end, clickCount=1)

    def words(self, text):
        return self.browser.execute_script(WORDS, text)

    def select(self, text):
        if self.browser.execute_script("return !getSelection().isCollapsed"):
            self.click("#heading strong")  # or the drag would move the words that are selected
        self.drag(*self.words(text))

    def on_image(self, x, y):
        """From fractions of the page."""
        script = "return document.getElementById('picture').getBoundingClientRect().toJSON()"
        frame = self.browser.execute_script(script)
        return frame["left"] + x * frame["width"], frame["top"] + y * frame["height"]

    def press(self, *keys):
        webdriver.ActionChains(self.browser, 0).send_keys(*keys).perform()

    def write(self, pointer, text, then=Keys.ENTER):
        self.click(pointer, 2)
        self.press(text or Keys.BACKSPACE, then)

    def choose(self, **filters):
        """Each menu that is not named is cleared. Gives the rows in the list."""
        for name in ("field", "status", "flag", "verdict", "doubt", "order"):
            if self.find(f"#{name}").get_property("value") != filters.get(name, ""):
                self.find(f"#{name} option[value='{filters.get(name, '')}']").click()
                self.press(Keys.ESCAPE)
        return self.texts(".item strong")

    def wait(self, is_done):
        for _ in range(400):
            if found := is_done():
                return found
            time.sleep(0.02)
        raise AssertionError(self.texts("#message, #progress, .refusal"))

    def save(self, by_mouse=False):
        """Gives the file."""
        self._saves += 1
        (folder := self.folder / f"downloads-{self._saves}").mkdir()
        allowed = {"behavior": "allow", "downloadPath": str(folder)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", allowed)
        self.click("#save") if by_mouse else self.press("w")
        return self.wait(lambda: next((each for each in folder.glob("*.jsonl") if each.stat().st_size), None))

    def saved(self, by_mouse=False):
        return {row["id"]: row["expected"] for row in lines_of(self.save(by_mouse))}

    def load(self, path):
        self.find("#file").send_keys(str(path))
        self.wait(lambda: not self.find("#file").get_property("value"))


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
