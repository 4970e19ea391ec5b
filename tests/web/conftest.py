import io
import zipfile

import cv2
import httpx
import numpy as np
import pytest
from support import encoded
from web import browser

from benchmarks.clips import write_video
from benchmarks.serving import serving


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """The server's temporary folder."""
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def server(scratch):
    with serving("--max-upload=8", "--max-queue=4", "--jobs=1", TMPDIR=str(scratch), TEMP=str(scratch)) as running:
        yield running
        assert running.log == []


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as opened:
        yield opened


@pytest.fixture(scope="session")
def measuring_server():
    with serving("--max-upload=20", "--jobs=1") as running:
        yield running
        assert running.log == []


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    if not browser.is_at_hand():
        pytest.skip("needs Chromium and chromedriver on the PATH")
    with browser.launch(downloads := tmp_path_factory.mktemp("downloads")) as driver:
        (opened := browser.Page(driver, downloads)).resize(browser.DESKTOP)
        yield opened


@pytest.fixture
def page(window, measuring_server):
    """Fails if the page errs or reaches for another site."""
    window.open(measuring_server.url)
    window.shows("#drop")
    yield window
    assert window.js("window.faults ?? []") == []


@pytest.fixture(scope="session")
def zipped_field(portrait_views):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for row, column in np.ndindex(5, 5):
            archive.writestr(f"../../scene/view_{row}_{column}.png", encoded(portrait_views[0][row, column], "PNG"))
        archive.writestr("__MACOSX/._view_0_0.png", "junk")
    return file.getvalue()


@pytest.fixture(scope="session")
def long_video(tmp_path_factory, astronaut):
    """Forty seconds, whose face moves so that each frame takes work."""
    frames = (np.ascontiguousarray(astronaut[::4, ::4][:, number % 2 * 24 :][:, :96]) for number in range(1200))
    return write_video(tmp_path_factory.mktemp("long") / "long.mkv", frames)


@pytest.fixture(scope="session")
def warm_face(astronaut):
    """A portrait's brightness as degrees, in a room at 21."""
    grey = cv2.resize(
        cv2.cvtColor(astronaut[10:330, 104:344], cv2.COLOR_RGB2GRAY), (120, 160), interpolation=cv2.INTER_AREA
    )
    grey[:100] *= cv2.ellipse(np.zeros_like(grey), (60, 55), (26, 40), 0, 0, 360, 1, -1)[:100]
    return 21 + cv2.GaussianBlur(grey, (0, 0), 0.8) / 15.5
