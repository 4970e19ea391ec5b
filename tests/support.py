"""What several tests share."""

import csv
import io
import itertools
import json
import os
import struct
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from mien.cli.app import run
from mien.faces import Faces

SHARED = Path(__file__).parents[2] / "shared"
STORED = Path(__file__).parent / "stored"
MIEN = [sys.executable, "-m", "mien"]
ASTRONAUT_FACE = np.array([178, 62, 270, 178])  # roughly, in skimage's astronaut
VOTE_COLUMNS = "neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,unknown,NF"
TO_JOURNAL_FORMAT_2 = "".join(f"ALTER TABLE inputs DROP {name};" for name in ("fingerprint", "place", "outdated"))
TO_JOURNAL_FORMAT_2 += "PRAGMA user_version = 2"


def run_mien(*arguments, cwd=None):
    result = subprocess.run([*MIEN, *map(str, arguments)], capture_output=True, encoding="utf-8", cwd=cwd)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def call_mien(*arguments):
    """In this process, which has imported torch already."""
    out, err = io.StringIO(), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("sys.argv", ["mien", *map(str, arguments)]),
        mock.patch.dict(os.environ, MIEN_DEBUG="1"),
        mock.patch.object(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS),
    ):
        status = run()
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def succeed(*arguments):
    result = call_mien(*arguments)
    assert result.returncode == 0, result.stderr
    return result


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_views(folder, views, name="view_{row:02}_{column:02}.png"):
    for row, column in np.ndindex(views.shape[:2]):
        save(folder / name.format(row=row, column=column, number=row * views.shape[1] + column), views[row, column])
    return folder


def write_patches(folder, people=10, each=2):
    """Class folders of 48-pixel crops, with a bright patch that lies `high` or `low`, and a folder for each person."""
    random = np.random.default_rng(0)
    for person, take, (name, top) in itertools.product(range(people), range(each), (("high", 6), ("low", 28))):
        pixels = random.integers(90, size=(48, 48), dtype=np.uint8)
        pixels[top + take :][:12, 12:36] += 150
        save(folder / name / f"person {person}" / f"{take}.png", pixels)
    return folder


def read_rows(table):
    text = table.read_bytes().decode() if isinstance(table, Path) else table
    return list(csv.DictReader(io.StringIO(text, newline="")))


def encoded(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def made_up_faces(boxes, classes=("happy", "sad"), doubts=None):
    count = len(boxes)
    return Faces.of(
        classes=classes,
        boxes=np.array(boxes, float).reshape(-1, 4),
        scores=np.full(count, 0.9),
        probabilities=np.tile([0.75, 0.25], (count, 1)),
        landmarks=np.full((count, 5, 2), np.nan),
        yaw=np.full(count, np.nan),
        roll=np.full(count, -0.01),
        doubts=np.array(doubts or [""] * count, str),
        tracks=np.full(count, -1),
    )


def write_coco(folder, count=20):
    """Photos of one upright bar each: bright ones are `light` and dark ones `dark`."""
    random = np.random.default_rng(0)
    (folder / "train").mkdir(parents=True)
    images, annotations = [], []
    for index in range(count):
        x, y = (int(at) for at in random.integers(8, 50, 2))
        pixels = random.integers(100, 130, (96, 96, 3), np.uint8)
        pixels[y : y + 40, x : x + 30] = 250 if index % 2 else 5
        Image.fromarray(pixels).save(folder / "train" / f"{index}.png")
        images.append({"id": index, "file_name": f"{index}.png", "width": 96, "height": 96})
        annotations.append({"image_id": index, "category_id": index % 2, "bbox": [x, y, 30, 40]})
    categories = [{"id": 0, "name": "dark"}, {"id": 1, "name": "light"}]
    path = folder / "train.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def write_ferplus(folder, rows):
    """Each row is its usage, a seed for its pixels, and its ten counts of votes."""
    folder.mkdir(parents=True, exist_ok=True)
    pixels, votes = ["emotion,pixels,Usage"], [f"Usage,Image name,{VOTE_COLUMNS}"]
    for usage, seed, counts in rows:
        pixels.append(f"0,{' '.join(map(str, np.random.default_rng(seed).integers(256, size=2304)))},{usage}")
        votes.append(f"{usage},face.png,{','.join(map(str, counts))}")
    (folder / "fer2013.csv").write_text("\n".join(pixels) + "\n")
    (folder / "fer2013new.csv").write_text("\n".join(votes) + "\n")
    return folder


def numbered(count=90, size=(64, 128)):
    """Frames that show their number in binary, as stripes."""
    for number in range(count):
        stripes = np.uint8([40 + 170 * (number >> bit & 1) for bit in range(8)]).repeat(size[1] // 8)
        yield np.tile(stripes[None, :, None], (size[0], 1, 3))


def number_in(image):
    return sum(int(part.mean() > 125) << bit for bit, part in enumerate(np.array_split(image, 8, axis=1)))


def camera_jpeg(maker, counts, shown):
    """A radiometric JPEG of DJI, InfiRay or HIKMICRO, which shows an RGB picture and holds the sensor's counts."""
    (exif := Image.Exif())[271] = maker
    jpeg, (height, width) = encoded(shown, "JPEG", exif=exif, quality=95), counts.shape
    raw = np.rint(counts).astype("<u2").tobytes()
    if maker == "HIKMICRO":
        return jpeg + struct.pack("<9x4s8x2I24x", b"HDRI", width, height) + raw + bytes(9)
    segments = []
    if maker == "InfiRay":
        plane = struct.pack("<Q3HBx", len(raw), 0, width, 2 * height, 8)
        segments, raw = [(2, b"\0\2\0\1IJPEG".ljust(32, b"\0") + 2 * plane + bytes(16))], bytes(len(raw)) + raw
    segments += [(3, raw[start : start + 9000]) for start in range(0, len(raw), 9000)]
    written = b"".join(struct.pack(">2BH", 0xFF, 0xE0 + kind, len(each) + 2) + each for kind, each in segments)
    return jpeg[:2] + written + jpeg[2:]


def flir_jpeg(celsius, order="<", storage="array", turn=1, clock_s=0):
    """A radiometric JPEG of twice the size, of a body with emissivity 0.9 in surroundings of 10 degrees."""
    r1, r2, b, f, offset = 17000.0, 0.05, 1430.0, 1.0, -300

    def signal(degrees):
        return r1 / (r2 * (np.exp(b / (degrees + 273.15)) - f)) - offset

    counts, (height, width) = np.rint(0.9 * signal(celsius) + 0.1 * signal(10)).astype(np.uint16), celsius.shape
    if storage == "array":
        pixels = counts.astype(f"{order}u2").tobytes()
    else:
        pixels = encoded(counts if storage == "png" else counts.byteswap(), "PNG")
    info = bytearray(struct.pack(f"{order}H", 2).ljust(0x320, b"\0"))
    struct.pack_into(f"{order}6f4xf", info, 0x20, 0.9, 0, 283.15, 293.15, 293.15, 1, 0.5)
    struct.pack_into(f"{order}3f12x5f", info, 0x58, r1, b, f, 0.006569, 0.01262, -0.002276, -0.00667, 1.9)
    struct.pack_into(f"{order}if", info, 0x308, offset, r2)
    info += struct.pack(f"{order}100x2I", *divmod(round(clock_s * 1000), 1000))
    raw = struct.pack(f"{order}3H26x", 2, width, height) + pixels
    records = ((0x20, 128, len(info)), (1, 128 + len(info), len(raw)))
    directory = b"".join(struct.pack(f"{order}H10x2I12x", *record) for record in records)
    content = struct.pack(f"{order}20s3I32x", b"FFF", 100, 64, 2) + directory + info + raw
    parts = [content[start : start + 4000] for start in range(0, len(content), 4000)]
    segments = [b"FLIR\0\1" + bytes([index, len(parts) - 1]) + part for index, part in enumerate(parts)]
    (exif := Image.Exif())[274] = turn
    jpeg = encoded(np.zeros((2 * height, 2 * width, 3), np.uint8), "JPEG", exif=exif)
    return jpeg[:2] + b"".join(b"\xff\xe1" + struct.pack(">H", len(each) + 2) + each for each in segments) + jpeg[2:]


def lay_out(root, texts, pictures, change=str):
    """Label files with these texts, and black pictures of 100x200 pixels."""
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(change(text).encode())
    for name in pictures:
        save(root / name, np.zeros((200, 100), np.uint8))
    return root


def measured_arrays(paths):
    """Of an archive of measured faces, with seeded values."""
    sided = "browDown browOuterUp eyeBlink eyeLookDown eyeLookIn eyeLookOut eyeLookUp eyeSquint eyeWide mouthDimple"
    sided += " mouthFrown mouthLowerDown mouthPress mouthSmile mouthStretch mouthUpperUp"
    names = [name + side for name in sided.split() for side in ("Left", "Right")]
    names += ["browInnerUp", "jawOpen", "mouthPucker", "mouthRollLower", "mouthRollUpper", "mouthShrugLower"]
    random, count = np.random.default_rng(0), len(paths)
    return {
        "path": np.array(paths),
        "human": np.array([""] * count, "U9"),
        "action_names": np.array(names),
        "points": random.uniform(24, 104, (count, 70, 2)).astype(np.float16),
        "pose": random.uniform(-40, 40, (count, 3)).astype(np.float16),
        "covered": np.zeros((count, 2), np.float16),
        "actions": random.random((count, len(names))).astype(np.float16),
        "classes": np.array(["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]),
        "expression": random.dirichlet(np.ones(7), count).astype(np.float16),
    }
