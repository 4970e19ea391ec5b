"""A server of our own on loopback, and a browser, for tests and benchmarks."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from playwright.sync_api import Browser, sync_playwright


class Server(NamedTuple):
    url: str
    pid: int
    log: list[str]


@contextmanager
def serving(*options: object, **environment: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "mien", "serve", "--port=0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            if not (url := re.search(r"http://[^;]+", line := process.stderr.readline())):
                raise RuntimeError(line)
            log: list[str] = []
            threading.Thread(target=lambda: log.extend(process.stderr), daemon=True).start()
            yield Server(url[0], process.pid, log)
        finally:
            process.terminate()


def chromium_path() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def browsing(camera: Path) -> Iterator[Browser]:
    """Its webcam plays a file that `write_camera` made."""
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-quic", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium_path(), args=[*flags, f"--use-file-for-fake-video-capture={camera}"]
        )


def write_camera(path: Path, portrait: np.ndarray) -> Path:
    """640x480 at 30 frames a second, of a 512-pixel portrait that sways."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("rawvideo", 30, width=640, height=480, pix_fmt="yuv420p")
        for left in (64 + 30 * np.sin(np.linspace(0, 2 * np.pi, 60))).astype(int):
            picture = np.pad(portrait[:480], [(0, 0), (left, 128 - left), (0, 0)], "edge")
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
    return path
