"""Write pictures without a face that look thermal, and their COCO file, for the thermal verifier to learn from.

usage: thermal_negatives.py OUT THERMAL.json PHOTOS.json...

Most are faceless parts of the photos, which hold more kinds of things than any thermal data does. The others are drawn
warm shapes, and negatives of the thermal frames: mien also searches a frame's negative, where a head is cold.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from mien.datasets.coco import write_faceless
from mien.datasets.layouts import read_dataset
from mien.datasets.samples import Sample
from mien.imaging import degrade
from mien.imaging.boxes import intersections
from mien.imaging.resample import fit_within
from mien.modalities.thermal.simulation import warm_things

PARTS, SHAPES, NEGATIVES = 600, 60, 100


def faceless_parts(photos: Sequence[Sample], random: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        photo = photos[random.integers(len(photos))]
        image, faces = photo.read(), np.concatenate([photo.boxes, photo.crowds])
        extent = np.array(image.shape[1::-1])
        for sides in extent * random.uniform(0.3, 0.8, (10, 2)):
            left, top, right, bottom = box = np.r_[low := (extent - sides) * random.random(2), low + sides].astype(int)
            if not intersections(faces, box[None]).any():
                yield like_heat(image[top:bottom, left:right], random)
                break


def like_heat(photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Small and soft, and mostly dark with a few bright things."""
    grey = fit_within(photo[..., random.integers(3)].copy(), int(random.integers(120, 320)), enlarge=True)
    grey = degrade.blur(~grey if random.random() < 0.5 else grey, random.uniform(0.4, 1.3))
    return degrade.relight(grey, random.uniform(0.8, 2.5), 1, 0)


def write_negatives(out: Path, thermal: Path, visible: Sequence[Path]) -> None:
    random, frames = np.random.default_rng(0), read_dataset(thermal, "thermal").parts()["train"]
    parts = faceless_parts([photo for path in visible for photo in read_dataset(path).parts()["train"]], random)
    pictures = [next(parts) for _ in range(PARTS)]
    pictures += [warm_things(cv2.cvtColor(each, cv2.COLOR_GRAY2RGB), random) for each in pictures[:SHAPES]]
    pictures += [~frames[index].read() for index in random.permutation(len(frames))[:NEGATIVES]]
    (out / "train").mkdir(parents=True, exist_ok=True)
    names = [f"{number:04}.png" for number in range(len(pictures))]
    for name, picture in zip(names, pictures, strict=True):
        cv2.imwrite(str(out / "train" / name), picture)
    write_faceless(out / "train.json", names)


if __name__ == "__main__":
    write_negatives(Path(sys.argv[1]), Path(sys.argv[2]), [Path(path) for path in sys.argv[3:]])
