"""Write COCO files of FER+ faces, one to a picture, so that a detector can be scored on people's votes.

usage: ferplus_pictures.py FER2013 OUT
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from mien.datasets.layouts import read_dataset
from mien.faces import EXPRESSIONS
from mien.imaging.face import FER_MARGIN
from mien.imaging.resample import view_matrix, warp
from mien.training.tasks.detector.pasting import HALF_BOX

SIDE, FACE_SIZES = 48, (36, 44)
TRAINING_FACES = 12_000
BALANCE = 0.85  # at 0 classes stand as often as they come, and at 1 equally often


def write_pictures(fer2013: Path, out: Path) -> None:
    """Validation and test faces stand once each. In training, rare classes stand more often than they come."""
    random = np.random.default_rng(0)
    for split, faces in read_dataset(fer2013).parts().items():
        labels = np.array([EXPRESSIONS.index(face.label) for face in faces])
        order = np.arange(len(faces))
        if split == "train":
            shares = np.cumsum(np.bincount(labels)[labels] ** -BALANCE)
            order = shares.searchsorted(np.linspace(0, shares[-1], TRAINING_FACES, endpoint=False))
        (out / split).mkdir(parents=True, exist_ok=True)
        images, annotations = [], []
        for number, index in enumerate(order):
            picture, box = set_in_picture(faces[index].pixels, random)
            annotations.append({"image_id": number, "category_id": int(labels[index]), "bbox": box.round(1).tolist()})
            # Not compressed, so that the files, and a study's fingerprint of them, are alike on every machine.
            Image.fromarray(picture).save(out / split / (name := f"{split}-{number}.bmp"))
            images.append({"id": number, "file_name": name})
        categories = [{"id": index, "name": name} for index, name in enumerate(EXPRESSIONS)]
        coco = {"images": images, "annotations": annotations, "categories": categories}
        (out / f"{split}.json").write_text(json.dumps(coco))


def set_in_picture(crop: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At a random size and place, with its box as COCO writes one."""
    size = random.uniform(*FACE_SIZES)
    half = size * HALF_BOX
    shift = random.uniform(-1, 1, 2) * (SIDE / 2 - half)
    matrix = view_matrix(np.full(2, len(crop) / 2), size * FER_MARGIN / len(crop), 0, SIDE, SIDE)
    matrix[:, 2] += shift
    return warp(crop, matrix, SIDE, SIDE, extend_edges=True), np.concatenate([SIDE / 2 + shift - half, 2 * half])


if __name__ == "__main__":
    write_pictures(Path(sys.argv[1]), Path(sys.argv[2]))
