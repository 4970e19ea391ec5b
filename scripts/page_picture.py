"""Remake the manual's picture of the page, from public-domain portraits. It needs Chromium.

usage: python -m scripts.page_picture [MODEL]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage import data

from benchmarks.serving import chromium_path, serving

PICTURE = Path(__file__).parents[1] / "docs" / "page.jpg"


def write_page_picture(model: str = "default") -> None:
    with tempfile.TemporaryDirectory() as folder, serving("--model", model) as server, sync_playwright() as playwright:
        hopper = Image.open(cbook.get_sample_data("grace_hopper.jpg")).resize((230, 360), box=(87, 0, 432, 540))
        pair = np.hstack([data.astronaut()[:360, 110:340], hopper])
        Image.fromarray(pair).save(photo := Path(folder, "two.png"))
        browser = playwright.chromium.launch(executable_path=chromium_path())
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(server.url)
        page.set_input_files("#files", photo)
        page.wait_for_selector("#notice:has-text('1 file read.')")
        page.screenshot(path=PICTURE, quality=85, full_page=True)


if __name__ == "__main__":
    write_page_picture(*sys.argv[1:])
