"""How often the faces of each of FairFace's groups are found when they are small, dim or turned."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.distant import hits
from mien.datasets.measured import MARGIN
from mien.imaging import degrade
from mien.imaging.resample import resize
from mien.inference.model import load_model
from mien.inference.pipeline import Pipeline
from mien.media.photo import read_photo

WIDTH, HEIGHT = 320, 240
# The face's size in pixels, the share of the light, and quarter turns.
CONDITIONS = {
    "48 px": (48, 1, 0),
    "20 px": (20, 1, 0),
    "14 px": (14, 1, 0),
    "48 px, dim": (48, 0.15, 0),
    "20 px, dim": (20, 0.15, 0),
    "48 px, on its side": (48, 1, 1),
    "48 px, upside down": (48, 1, 2),
}
NOISE = 3  # grey levels, in dim light


def by_group(model: str, data: Path, split: str = "test", step: int = 1) -> dict[str, dict[str, float]]:
    """In percent. Each crop lies on a photo without people that no model trained on."""
    pipeline, random = Pipeline(load_model(model)), np.random.default_rng(0)
    backdrops = [resize(read_photo(each), WIDTH, HEIGHT) for each in sorted((data / "no-people-split/test").iterdir())]
    with (data / "faces" / "groups.csv").open(encoding="utf-8", newline="") as lines:
        rows = [row for row in csv.DictReader(lines) if row["path"].startswith(f"fairface/{split}/")][::step]
    outcomes = defaultdict(list)
    for row in rows:
        crop, backdrop = read_photo(data / "faces" / row["path"]), backdrops[random.integers(len(backdrops))]
        found = [_is_found(pipeline, crop, backdrop, *condition, random) for condition in CONDITIONS.values()]
        for group in ("all", *(f"{name}: {row[name]}" for name in ("race", "gender"))):
            outcomes[group].append(found)
    return {
        group: {"faces": len(found), **dict(zip(CONDITIONS, (100 * np.mean(found, axis=0)).tolist(), strict=True))}
        for group, found in sorted(outcomes.items())
    }


def _is_found(
    pipeline: Pipeline,
    crop: np.ndarray,
    backdrop: np.ndarray,
    size: int,
    light: float,
    turns: int,
    random: np.random.Generator,
) -> bool:
    photo, side = backdrop.copy(), round(size * MARGIN)
    left, top = corner = random.integers((WIDTH - side, HEIGHT - side))
    photo[top : top + side, left : left + side] = np.rot90(resize(crop, side, side), turns)
    photo = degrade.darken(photo, light, NOISE, random) if light < 1 else photo
    return bool(hits(pipeline.find(photo).boxes, corner[None] + side / 2))
