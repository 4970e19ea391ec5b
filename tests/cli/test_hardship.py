"""The command in a process with little memory and time, on hostile files and a hostile system."""

import errno
import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import MIEN, encoded, read_rows, save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")

MOST_DATA, MOST_CPU_S = 2**30, 30
# As root, it also gives up the right to ignore permissions.
LAUNCHER = """
import ctypes, os, resource, sys
for name, value in zip(("DATA", "CPU", "FSIZE"), map(int, sys.argv[1:4])):
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (value, value))
for capability in (1, 2):
    ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)
os.execv(sys.argv[4], sys.argv[4:])
"""


def capped(*arguments, most_bytes=2**30, stdout=subprocess.PIPE):
    command = [sys.executable, "-S", "-c", LAUNCHER, MOST_DATA, MOST_CPU_S, most_bytes, *MIEN, *arguments, "--jobs", 2]
    result = subprocess.run(list(map(str, command)), stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120)
    assert result.returncode in (0, 1), result.stderr
    assert "Traceback" not in result.stderr and "unexpected" not in result.stderr, result.stderr
    return result


def png_claiming(side, rows):
    """Of black RGB pixels, which pack a thousand to one."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    packer, row = zlib.compressobj(1), bytes(1 + 3 * side)
    pixels = b"".join(packer.compress(row) for _ in range(rows)) + packer.flush()
    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def test_bombs_specks_strips_and_loops_each_get_their_own_answer(tmp_path, astronaut):
    (tmp_path / "bomb.png").write_bytes(png_claiming(60_000, 10))
    (tmp_path / "bomb within the limit.png").write_bytes(png_claiming(16_000, 16_000))
    jpeg = bytearray(encoded(astronaut, "JPEG"))
    struct.pack_into(">2H", jpeg, jpeg.index(b"\xff\xc0") + 5, 65_000, 65_000)
    (tmp_path / "bomb.jpg").write_bytes(jpeg)
    frames = [Image.new("P", (8, 8), shade) for shade in (0, 9)]
    frames[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], palette=bytes(range(255)))
    (tmp_path / "bomb.gif").write_bytes(gif.getvalue()[:6] + struct.pack("<2H", 60_000, 60_000) + gif.getvalue()[10:])
    save(tmp_path / "pixel.png", np.zeros((1, 1), np.uint8))
    save(tmp_path / "thread.png", np.zeros((1, 30_000), np.uint8))
    save(tmp_path / "upright thread.png", np.zeros((30_000, 1), np.uint8))
    strip = np.full((256, 30_000, 3), 128, np.uint8)
    strip[:, 29_000:29_512] = astronaut[:256]
    save(tmp_path / "strip.jpg", strip)
    (tmp_path / "back").symlink_to(tmp_path)
    (tmp_path / "self.jpg").symlink_to("self.jpg")

    rows = read_rows(capped("predict", tmp_path).stdout)
    row_of = {Path(row["source"]).name: row for row in rows}
    assert len(rows) == len(row_of) == 9
    assert {row_of[name]["status"] for name in ("pixel.png", "thread.png", "upright thread.png")} == {"no_face"}
    assert 29_160 < float(row_of["strip.jpg"]["x1"]) < 29_200
    assert all("megapixels" in row_of[f"bomb.{kind}"]["message"] for kind in ("png", "jpg"))
    assert row_of["bomb.gif"]["status"] == "error"
    assert "memory" in row_of["bomb within the limit.png"]["message"]
    assert row_of["self.jpg"]["message"] == os.strerror(errno.ELOOP)


@pytest.mark.parametrize("most_bytes", [0, 40_000])
def test_a_disk_that_fills_is_named_and_the_run_resumes_to_the_same_table(photos, tmp_path, most_bytes):
    outputs = ["--out", tmp_path / "faces.csv", "--annotate", tmp_path / "drawn"]
    stopped = capped("predict", photos, *outputs, most_bytes=most_bytes)
    assert stopped.returncode == 1
    assert "disk" in stopped.stderr or os.strerror(errno.EFBIG) in stopped.stderr
    assert not list(tmp_path.rglob(".mien-*"))
    assert capped("predict", photos, *outputs, "--resume").returncode == 0
    assert read_rows(tmp_path / "faces.csv") == read_rows(capped("predict", photos).stdout)


def test_a_full_device_is_named_and_a_closed_pipe_ends_quietly(photos):
    with Path("/dev/full").open("w") as full:
        result = capped("predict", photos, stdout=full)
    assert result.returncode == 1 and os.strerror(errno.ENOSPC) in result.stderr
    reading, writing = os.pipe()
    os.close(reading)
    assert "rror" not in capped("predict", photos, stdout=writing).stderr
    os.close(writing)


@pytest.mark.parametrize("option", [("--out", "faces.csv"), ("--annotate", "drawn"), ("--report", "page.html")])
def test_a_read_only_folder_is_refused_by_name_before_any_work(photos, tmp_path, option):
    (locked := tmp_path / "locked").mkdir(0o555)
    result = capped("predict", photos, option[0], locked / option[1])
    assert result.returncode == 1 and str(locked) in result.stderr and ".mien-" not in result.stderr
    assert "a.jpg" not in result.stdout
