"""Light fields: the accuracy, time and memory of depth, and what fusing views gives on rendered faces."""

import statistics
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import mien
from benchmarks.contenders import PROGRAM, run
from benchmarks.fields import depth_errors, objects
from benchmarks.speed import median_ms, peak_megabytes
from mien.concurrency import map_in_order, usable_cores
from mien.datasets.ferplus import read_ferplus
from mien.imaging import degrade
from mien.imaging.face import whole_box
from mien.modalities.lightfield.render import in_front, lift_face, plane_of, render_field

HAZARDS = ("clean", "heavy noise", "thin occluder")
GRID = 7


def depth(data: Path, work: Path) -> dict[str, float]:
    cotton = data / "lightfield" / "cotton"
    truth = np.asarray(Image.open(cotton / "gt_disp_lowres.pfm"))
    errors = {
        f"cotton {name}": value for name, value in depth_errors(mien.read_light_field(cotton).disparity, truth).items()
    }
    usual, large = _written(work, (512, 512), 9), _written(work, (625, 434), 15)

    def command(folder: Path) -> list:
        return [PROGRAM, "lightfield", "depth", folder, "--out", work / "depth.pfm", "--overwrite"]

    decoding = median_ms(lambda: [Image.open(view).load() for view in usual.iterdir()])
    return errors | {
        "depth of 9x9x512x512, times decoding": median_ms(lambda: run(command(usual))) / decoding,
        "depth of 9x9x512x512, MB": peak_megabytes(command(usual)),
        "depth of 15x15x625x434, MB": peak_megabytes(command(large)),
    }


def fusion(data: Path, split: str = "test", step: int = 1, model: str = "lightfield") -> dict[str, dict[str, float]]:
    """Accuracy on FER+ faces that are rendered as light fields, and so synthetic."""
    faces = read_ferplus(data / "fer2013" / "fer2013.csv")[split][::step]
    plain, fused = mien.Analyzer(crops=True, threads=1), mien.Analyzer(model, crops=True, threads=1)

    def right(case: tuple[int, str]) -> list[bool]:
        field = face_field(faces[case[0]].read(), *case)
        return [each.expressions == [faces[case[0]].label] for each in (plain(field.centre), fused(field))]

    results = {}
    for hazard in HAZARDS:
        cases = [(number, hazard) for number in range(len(faces))]
        hits = zip(*map_in_order(right, cases, usable_cores()), strict=True)
        names = ("centre view", "fusion")
        results[hazard] = {name: 100 * statistics.mean(own) for name, own in zip(names, hits, strict=True)}
    return results


def face_field(crop: np.ndarray, seed: int, hazard: str) -> mien.LightField:
    """The hazards are shot noise with stuck pixels, and a mesh of wavy wire."""
    random, side = np.random.default_rng([seed, 7]), len(crop)
    surfaces = lift_face(crop, whole_box(crop), random)
    focus = plane_of(surfaces[-1])

    def dim_light(views: np.ndarray) -> np.ndarray:
        photons = random.poisson(views[..., :1] / 255 * 16) * (255 / 16)
        stuck = np.where(random.random(photons.shape) < 0.02, 255 * random.integers(2, size=photons.shape), photons)
        return stuck.clip(0, 255).astype(np.uint8).repeat(3, axis=-1)

    if hazard == "thin occluder":
        ys, xs = np.indices((4 * side, 4 * side)) / 4
        shift, period = random.uniform(0, 50, 4), random.uniform(11, 15)
        wires = [
            (a + shift[at] + 2.5 * np.sin(b / 5 + shift[at + 2])) % period < 1.6
            for at, (a, b) in enumerate(((xs, ys), (ys, xs)))
        ]
        cover = cv2.resize(np.logical_or(*wires).astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
        shine = random.uniform(40, 215) + 40 * np.sin((xs + ys)[::4, ::4] / 2)
        surfaces = in_front(surfaces, np.dstack([shine] * 3), cover, random.uniform(0.8, 1.6))
    noise = dim_light if hazard == "heavy noise" else lambda views: degrade.add_noise(views, 1, random)
    return render_field(surfaces, (GRID, GRID), focus=focus, noise=noise)


def _written(work: Path, size: tuple[int, int], grid: int) -> Path:
    if not (folder := work / f"field-{grid}").exists():
        (draft := work / "field-draft").mkdir(exist_ok=True)
        views = objects(1, size, grid)[0].views
        for row, column in np.ndindex(grid, grid):
            Image.fromarray(views[row, column]).save(draft / f"view_{row:02}_{column:02}.png", compress_level=3)
        draft.rename(folder)
    return folder
