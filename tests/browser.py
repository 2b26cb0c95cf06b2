"""A page in headless Chromium, used as its reader would use it."""

import base64
import io
import os
import shutil

import pytest

# Between the margins of A4, and a small phone, in CSS pixels.
A4_WIDTH, PHONE_WIDTH = 703, 375


class Browser:
    """``table`` is the place of a table among those on the page, or one of its headers."""

    def __init__(self):
        from selenium import webdriver

        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not (chromium and driver):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        # Its sandbox cannot start in a container, and it opens only the tests' own files.
        for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "hide-scrollbars"):
            options.add_argument(f"--{flag}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))
        self.run = self.driver.execute_script

    def open(self, path):
        self.emulate(1200)
        self.driver.get(path.resolve().as_uri())
        assert not self.driver.get_log("browser")
        return self

    def emulate(self, width, media="screen"):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})

    def find(self, selector, table=None):
        return (self.driver if table is None else self.table(table)).find_element("css selector", selector)

    def table(self, table=0):
        boxes = self.driver.find_elements("css selector", ".table")
        return boxes[table] if isinstance(table, int) else next(b for b in boxes if table in self._headers(b))

    def column(self, header, table=None):
        """Return the cells in view under a header."""
        box = self.table(header if table is None else table)
        script = """return [...arguments[0].querySelectorAll("tbody tr")]
            .filter((row) => row.checkVisibility()).map((row) => row.cells[arguments[1]].textContent.trim())"""
        return self.run(script, box, self._headers(box).index(header))

    def sort(self, header, table=None):
        box = self.table(header if table is None else table)
        box.find_elements("css selector", "th button")[self._headers(box).index(header)].click()

    def search(self, text, table=0):
        from selenium.webdriver import Keys

        self.find("input", table).send_keys(Keys.CONTROL + "a" + Keys.NULL, Keys.DELETE, text)

    def choose(self, label, value, table=0):
        menu = self.find(f'select[aria-label="{label}"]', table)
        script = "return [...arguments[0].options].find((option) => option.dataset.name === arguments[1])"
        self.run(script, menu, value).click()

    def cut_off_in_print(self):
        """Return the start of whatever passes the right margin of A4."""
        self.emulate(A4_WIDTH, "print")
        script = """return [...document.querySelectorAll("main, main *")]
            .filter((each) => each.getBoundingClientRect().right > arguments[0] + 1
                || each.scrollWidth > each.clientWidth + 1 && each.clientWidth)
            .map((each) => `${each.tagName}: ${each.textContent.slice(0, 40)}`)"""
        found = self.run(script, A4_WIDTH)
        self.emulate(1200)
        return found

    def pdf(self):
        self.emulate(1200, "")
        printed = self.driver.execute_cdp_cmd("Page.printToPDF", {"preferCSSPageSize": True})
        return base64.b64decode(printed["data"])

    def sheets(self):
        """Return the text of each printed sheet."""
        from pypdf import PdfReader

        return [sheet.extract_text() for sheet in PdfReader(io.BytesIO(self.pdf())).pages]

    def _headers(self, box):
        return self.run('return [...arguments[0].querySelectorAll("th")].map((th) => th.textContent)', box)
