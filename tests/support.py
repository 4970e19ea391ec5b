"""What several tests share."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from mien.faces import Faces

SHARED = Path(__file__).parents[2] / "shared"
STORED = Path(__file__).parent / "stored"
MIEN = [sys.executable, "-m", "mien"]
ASTRONAUT_FACE = np.array([178, 62, 270, 178])  # roughly, in skimage's astronaut
VOTE_COLUMNS = "neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,unknown,NF"


def run_mien(*arguments, cwd=None):
    result = subprocess.run([*MIEN, *map(str, arguments)], capture_output=True, encoding="utf-8", cwd=cwd)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def read_rows(table):
    text = table.read_bytes().decode() if isinstance(table, Path) else table
    return list(csv.DictReader(io.StringIO(text, newline="")))


def encoded(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def made_up_faces(boxes, classes=("happy", "sad"), doubts=None):
    count = len(boxes)
    return Faces(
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
