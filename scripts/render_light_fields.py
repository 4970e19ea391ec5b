"""Render a synthetic stand-in for LFFD: four expressions of each person in two sessions, as light fields of one face.

Usage: render_light_fields.py PORTRAITS HEAD_MODEL.npz OUT

PORTRAITS has a neutral and a happy photo of each subject, as the London set does. A head is fitted to each photo. The
happy shots show the real smile; the angry and surprised ones are the neutral head, posed with facial actions.
"""

import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import mien
from mien.concurrency import map_in_order, usable_cores
from mien.datasets.layouts import read_dataset
from mien.files import replacing
from mien.imaging import degrade
from mien.imaging.boxes import sizes
from mien.media.photo import read_photo
from mien.modalities.lightfield.render import Surface, plane_of, render_field
from mien.outputs.rows import Row
from mien.outputs.tables import writer_for
from mien.training.studies.head import Fit, HeadModel, Skin

SIZE, GRID = (96, 128), (5, 5)  # the paper's ten views are every third of fifteen
FRAME = 23  # cm that a view is high
PARALLAX = 0.05  # pixels of disparity for each cm of depth
POSES = {
    "angry": {
        "browDown": 1.6,
        "eyeSquint": 1,
        "noseSneer": 0.15,
        "mouthPress": 0.7,
        "mouthFrown": 0.7,
        "mouthShrugLower": 0.4,
    },
    "happy": {},
    "neutral": {},
    "surprise": {"browInnerUp": 1, "browOuterUp": 1, "eyeWide": 1, "jawOpen": 0.45},
}


def shots(
    head: HeadModel, photos: dict[str, np.ndarray], fits: dict[str, Fit], seed: int
) -> Iterator[tuple[int, str, np.ndarray]]:
    """The session, expression and views of each of one person's shots."""
    random = np.random.default_rng(seed)
    # Each person has their own way to make each expression, and some barely make it.
    habits = {
        name: head.strengths({action: full * random.uniform(0.3, 1.2) for action, full in pose.items()})
        * random.uniform(0.5, 1.1)
        for name, pose in POSES.items()
    }
    for session in (1, 2):
        stance, lamp = random.normal(0, [0.04, 0.05, 0.03]), np.array([*random.normal(0, 0.25, 2), 1])
        tint, distance = random.uniform(0.8, 1.05) * random.normal(1, 0.03, 3), random.uniform(-0.3, 0.3)
        for name, habit in habits.items():
            source = name if name in photos else "neutral"
            fit, actions = fits[source], habit * random.uniform(0.7, 1.2) + random.exponential(0.02, len(habit))
            turn = cv2.Rodrigues(stance + random.normal(0, 0.025, 3))[0] * SIZE[1] / FRAME / fit.scale
            middle = fit.vertices[head.landmarks].mean(axis=0) - [0, 1.5 * fit.scale, 0]
            posed = (head.acting(fit, actions) - middle) @ turn.T * random.normal(1, 0.025)
            posed[:, :2] += random.normal(np.divide(SIZE, 2), 1.5)
            skin = head.draw(photos[source], fit, posed, SIZE, lamp / np.linalg.norm(lamp))
            yield session, name, _views(skin._replace(colours=skin.colours * tint), distance, random)


def _views(skin: Skin, distance: float, random: np.random.Generator) -> np.ndarray:
    colours = skin.colours.clip(0, 255).astype(np.uint8)
    face = Surface(colours, degrade.blur(skin.cover, 0.6), distance + skin.height * PARALLAX * FRAME / SIZE[1])
    behind = Surface(colours, np.ones_like(skin.cover), np.full_like(skin.cover, face.disparity.min()))
    return render_field(
        [behind, face], GRID, focus=plane_of(face), noise=lambda views: degrade.add_noise(views, 2, random)
    ).views


def main(portraits: Path, head_model: Path, out: Path) -> None:
    head, analyzer = HeadModel.load(head_model), mien.Analyzer(threads=1)
    people: dict[str, dict[str, Path]] = {}
    for sample in read_dataset(portraits).samples:
        people.setdefault(sample.tags["subject"], {})[sample.label] = sample.path
    out.mkdir(parents=True, exist_ok=True)

    def write(subject: str) -> list[Row]:
        photos, fits, rows = {name: read_photo(path) for name, path in people[subject].items()}, dict[str, Fit](), []
        for name in ("neutral", "happy"):
            faces = analyzer(photos[name])
            fits[name] = head.fit(faces.points[sizes(faces.boxes).argmax()], fits["neutral"].identity if fits else None)
        for session, name, views in shots(head, photos, fits, zlib.crc32(subject.encode())):
            np.save(out / (path := f"{subject}_{session}_{name}.npy"), views)
            rows.append({"path": path, "expression": name, "subject": subject, "session": str(session)})
        return rows

    rows = [row for own in map_in_order(write, people, min(usable_cores(), 3)) for row in own]
    with replacing(manifest := out / "labels.csv") as draft:
        writer_for(manifest)(draft, dict.fromkeys(rows[0], str), rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
