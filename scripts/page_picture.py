"""Remake the manual's picture of the page, from public-domain portraits. It needs Chromium.

usage: python -m scripts.page_picture [MODEL]
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.serving import chromium_path, serving
from scripts.demo_photos import write_demo_photos

PICTURE = Path(__file__).parents[1] / "docs" / "page.jpg"


def write_page_picture(model: str = "default") -> None:
    with tempfile.TemporaryDirectory() as folder, serving("--model", model) as server, sync_playwright() as playwright:
        write_demo_photos(Path(folder))
        browser = playwright.chromium.launch(executable_path=chromium_path())
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(server.url)
        page.set_input_files("#files", Path(folder, "group.jpg"))
        page.wait_for_selector("#notice:has-text('1 file read.')")
        page.screenshot(path=PICTURE, quality=85, full_page=True)


if __name__ == "__main__":
    write_page_picture(*sys.argv[1:])
