"""How time and memory grow with pixels, files and faces."""

import math
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import mien
from benchmarks.contenders import Mien
from benchmarks.speed import COPIES, copies_of, median_ms, peak_megabytes
from mien.imaging.degrade import add_noise

SIZES = {"12 MP": (4000, 3000), "24 MP": (6000, 4000)}


def large_photos(ours: Mien, london: Path, work: Path) -> dict[str, float]:
    """Through the API, over Pillow's decoding to an array."""
    analyzer, results = mien.Analyzer(ours.model), {}
    for name, size in SIZES.items():
        for faces in (1, 12):
            photo = sheet_of(london, faces, size, work)
            assert len(analyzer(photo)) == faces
            decoding = median_ms(lambda photo=photo: np.asarray(Image.open(photo)))
            results[f"{name} with {faces} in it, times decoding"] = (
                median_ms(lambda photo=photo: analyzer(photo)) / decoding
            )
    return results


def many_files(ours: Mien, photos: Path, work: Path) -> dict[str, float]:
    def cost(copies: int) -> tuple[float, float]:
        command, start = ours.command(copies_of(photos, work, copies), work / "many.csv"), time.perf_counter()
        return peak_megabytes(command), time.perf_counter() - start

    memory, seconds = np.divide(cost(10 * COPIES), cost(COPIES)).tolist()
    return {"time, 10,000 photos over 1,000": seconds, "peak memory, 10,000 photos over 1,000": memory}


def many_faces(ours: Mien, london: Path, work: Path) -> dict[str, float]:
    """In one photo of the same size, with faces of the same size."""
    analyzer, costs = mien.Analyzer(ours.model), []
    for faces in (10, 100):
        photo = sheet_of(london, faces, (1600, 1600), work, across=10)
        assert len(analyzer(photo)) == faces
        costs.append(
            (median_ms(lambda photo=photo: analyzer(photo)), peak_megabytes(ours.command(photo, work / "many.csv")))
        )
    milliseconds, memory = np.divide(*costs[::-1]).tolist()
    return {"time, 100 faces over 10": milliseconds, "peak memory, 100 faces over 10": memory}


def sheet_of(london: Path, faces: int, size: tuple[int, int], work: Path, across: int = 0) -> Path:
    """Portraits side by side, with a sensor's grain, in a JPEG of a camera's quality."""
    if not (file := work / f"sheet-{faces}-{size[0]}.jpg").exists():
        across = across or math.ceil(math.sqrt(faces))
        sheet, side = (
            np.full((size[1], size[0], 3), 170, np.uint8),
            min(size[0] // across, size[1] // math.ceil(faces / across)),
        )
        for place, portrait in enumerate(sorted((london / "happy").iterdir())[:faces]):
            top, left = side * (place // across), side * (place % across)
            sheet[top : top + side, left : left + side] = cv2.resize(
                np.asarray(Image.open(portrait).convert("RGB")), (side, side), interpolation=cv2.INTER_AREA
            )
        Image.fromarray(add_noise(sheet, 3, np.random.default_rng(0))).save(file, quality=92)
    return file
