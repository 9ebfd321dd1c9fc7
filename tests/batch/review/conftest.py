import os
import shutil
from types import SimpleNamespace

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select


@pytest.fixture(scope="package")
def browser():
    program, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if not program or not driver:
        pytest.skip("the review page's tests need chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "window-size=1280,720"]
    flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
    for flag in [*flags, "host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root with one
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def page(browser, cli, folder):
    def open(*arguments):
        code, _, err = cli("review", *arguments, "-o", "p.html")
        assert code == 0, err
        browser.get("about:blank")
        browser.get((folder / "p.html").as_uri())
        browser.execute_script("localStorage.clear()")
        browser.refresh()

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return browser.execute_script(script, selector)

    def choose(**filters):
        for name in ("field", "status", "flag", "verdict"):
            Select(browser.find_element("id", name)).select_by_value(filters.get(name, ""))
        return texts(".item strong")

    def press(*keys):
        webdriver.ActionChains(browser).send_keys(*keys).perform()

    yield SimpleNamespace(open=open, texts=texts, choose=choose, press=press)
    assert browser.get_log("browser") == []  # no error in the script, and nothing that the policy refused
