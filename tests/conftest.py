import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import settings
from matplotlib import cbook
from PIL import Image
from skimage import data
from support import ASTRONAUT_FACE, SHARED

import mien
from benchmarks.clips import Actor, Scene, head_of, render, walk, write_video
from mien.inference.runner import Runner
from mien.modalities.lightfield.render import lift_face, render_field

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def astronaut():
    return data.astronaut()


@pytest.fixture(scope="session")
def hopper():
    return np.asarray(Image.open(cbook.get_sample_data("grace_hopper.jpg")))


@pytest.fixture(scope="session")
def analyzer():
    return mien.Analyzer()


@pytest.fixture(scope="session")
def runner():
    return Runner()


@pytest.fixture(scope="session")
def heads(astronaut, hopper):
    return [head_of(portrait, 56) for portrait in (astronaut, hopper)]


@pytest.fixture(scope="session")
def talk(tmp_path_factory, heads):
    """Two seconds of two people who sway."""
    paths = [walk((0, x, 90), (1, x + 20, 80), (2, x, 90)) for x in (70, 220)]
    images = (image for image, _ in render(Scene(list(map(Actor, heads, paths, strict=False)), 2), (320, 180)))
    return write_video(tmp_path_factory.mktemp("clips") / "talk.mp4", images, muxing={"movflags": "faststart"})


@pytest.fixture(scope="session")
def portrait_views(astronaut):
    """A light field of the astronaut, and her head's surface."""
    photo = np.ascontiguousarray(astronaut[20:240, 120:330])
    surfaces = lift_face(photo, ASTRONAUT_FACE - [120, 20, 120, 20], np.random.default_rng(1))
    return render_field(surfaces, (5, 5)).views, surfaces[-1]


@pytest.fixture
def photos(tmp_path, astronaut, hopper):
    """A folder with one face, two faces, and none."""
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    Image.fromarray(astronaut).save(folder / "a.jpg")
    Image.fromarray(np.hstack([hopper[:512], astronaut])).save(folder / "b.png", compress_level=1)
    Image.fromarray(data.rocket()).save(folder / "more" / "c.jpg")
    return folder


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    if not (SHARED / "data" / "unpack").exists():
        pytest.skip("needs the research data sets in ../shared/data")
    folder = tmp_path_factory.mktemp("data")
    names = ["fer2013", "expw", "wider", "london", "no-people", "video", "thermal", "thermal-cameras", "lightfield"]
    subprocess.run([sys.executable, SHARED / "data" / "unpack", folder, *names, "head-model"], check=True)
    return folder
