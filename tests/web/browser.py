"""The page in a real browser. MIEN_BROWSER=firefox chooses Firefox, and MIEN_SHOTS=DIR keeps screenshots.

Selenium drives it, because Playwright needs a newer Firefox than Debian's.
"""

import base64
import os
import shutil
import time
from pathlib import Path

import numpy as np
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from support import read_rows

from benchmarks.serving import chromium_path

IS_FIREFOX = os.environ.get("MIEN_BROWSER") == "firefox"
DESKTOP, PHONE = (1200, 900), (390, 844)
_WATCH_FOR_FAULTS = """
    window.faults = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(kind, (event) => faults.push(String(event.message ?? event.reason ?? event.blockedURI)));
"""
_CHOOSE_FOLDER = """
    const files = Object.entries(arguments[1]).map(([path, hex]) => {
        const type = /jpg|png/.test(path.slice(-3)) ? "image/*" : "";
        const file = new File([Uint8Array.fromHex(hex)], path.split("/").at(-1), { type });
        return Object.defineProperty(file, "webkitRelativePath", { value: path });
    });
    Object.defineProperty(arguments[0], "files", { value: files }).onchange();
"""


def is_at_hand():
    """Firefox was asked for, so that its absence must fail."""
    return IS_FIREFOX or bool(chromium_path() and shutil.which("chromedriver"))


def launch(downloads):
    """With no camera. Drivers are named, or Selenium would try to download them."""
    if IS_FIREFOX:
        driver = shutil.which("geckodriver")
        assert driver, "needs geckodriver on the PATH"
        options = webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = shutil.which("firefox-esr") or shutil.which("firefox"), True
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = chromium_path(), True
    flags = [
        "headless",
        "hide-scrollbars",
        "disable-gpu",
        "disable-quic",
        "disable-background-networking",
        "disable-component-update",
    ]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    settings = {"profile.default_content_setting_values.automatic_downloads": 1}
    options.add_experimental_option("prefs", settings | {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def eventually(check, describe=lambda: None, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.1)
    return result


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.tab = driver, downloads, driver.current_window_handle

    def open(self, url):
        self.js("void (window.onbeforeunload = null)")
        self.driver.get(url)
        self.driver.execute_script(_WATCH_FOR_FAULTS)

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return (async () => ({expression}))()", *arguments)

    def each(self, selector, expression):
        """Its value for each visible element, which is `it`."""
        visible = "[...document.querySelectorAll(arguments[0])].filter((it) => it.checkVisibility())"
        return self.js(f"{visible}.map((it) => ({expression}))", selector)

    def texts(self, selector):
        return self.each(selector, "it.innerText")

    def places(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")

    def shows(self, selector, text=""):
        """Waits until it does."""
        eventually(
            lambda: any(text in each for each in self.texts(selector)),
            lambda: (text, self.texts(selector), self.texts("main"), self.js("window.faults")),
        )

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, text):
        """The first button, link or heading of a fold that has this text."""
        matches = f"it.innerText === {text!r} && (it.scrollIntoView({{ block: 'center' }}), it)"
        found = lambda: list(filter(None, self.each("button, a, summary", matches)))  # noqa: E731
        eventually(found, lambda: (text, self.texts("main")))[0].click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def tap(self, selector, across=0.5, down=0.5):
        self.js("arguments[0].scrollIntoView({ block: 'center' })", target := self.find(selector))
        offset = (round((across - 0.5) * target.size["width"]), round((down - 0.5) * target.size["height"]))
        webdriver.ActionChains(self.driver, 0).move_to_element_with_offset(target, *offset).click().perform()

    def set(self, **settings):
        for name, value in settings.items():
            control = self.find(f"[name={name}]")
            self.js("arguments[0].closest('details').open = true", control)
            if control.tag_name == "select":
                options = Select(control).options
                next(option for option in options if option.get_property("value") == value).click()
            else:
                control.clear()
                control.send_keys(value)

    def add(self, *paths):
        """As the file chooser would."""
        self.js("document.getElementById('notice').textContent = ''")
        if (folder := paths[0]).is_dir() and IS_FIREFOX:  # its driver cannot choose a folder
            files = [each for each in folder.rglob("*") if each.is_file()]
            named = {each.relative_to(folder.parent).as_posix(): each.read_bytes().hex() for each in files}
            self.driver.execute_script(_CHOOSE_FOLDER, self.find("#folder"), named)
        else:
            self.find("#folder" if folder.is_dir() else "#files").send_keys("\n".join(map(str, paths)))

    def read(self, *paths):
        """Gives what the page then says."""
        self.add(*paths)
        return self.outcome()

    def outcome(self):
        self.shows("#notice", " read")
        return self.texts("#notice")[0]

    def saved(self, name):
        """The text of a download."""
        file = self.downloads / name
        eventually(lambda: list(self.downloads.iterdir()) == [file] and file.stat().st_size)
        text = file.read_bytes().decode()
        file.unlink()
        return text

    def table(self):
        self.click("Download the table")
        return read_rows(self.saved("faces.csv"))

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.driver.browsing_context.set_viewport(context=self.tab, viewport=viewport)
        self.js("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")

    def look(self, name):
        """Nothing may stick out of a phone's screen."""
        for size in (PHONE, DESKTOP):
            self.resize(size)
            assert self.js("document.documentElement.scrollWidth <= innerWidth")
            if folder := os.environ.get("MIEN_SHOTS"):
                shot = self.driver.browsing_context.capture_screenshot(context=self.tab, origin="document")
                Path(folder, f"{name}-{size[0]}.png").write_bytes(base64.b64decode(shot))

    def pixels(self, selector, *places):
        """The RGBA of a picture, video or canvas, at shares of its width and height."""
        script = """{
            const context = new OffscreenCanvas(1000, 100).getContext("2d", { willReadFrequently: true });
            context.drawImage(arguments[0], 0, 0, 1000, 100);
            return arguments[1].map(([x, y]) => [...context.getImageData(1000 * x, 100 * y, 1, 1).data]);
        }"""
        return np.array(self.driver.execute_script(script, self.find(selector), places))
