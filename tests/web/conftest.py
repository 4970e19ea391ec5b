import io
import zipfile

import httpx
import numpy as np
import pytest
from support import encoded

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
