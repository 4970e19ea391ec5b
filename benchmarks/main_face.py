"""Whether --main-face keeps the participant, and nobody else, in scenes that are composed from portraits."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import mien
from benchmarks.clips import Actor, Scene, head_of, render, walk, write_video
from mien.imaging.boxes import ious

FPS, STAGE, SEAT = 8, (480, 240), (150, 130)
PARTICIPANT = (0, 1)  # among a scene's actors: neutral, and smiling


def scenes(neutral: np.ndarray, smiling: np.ndarray, stranger: np.ndarray) -> dict[str, Scene]:
    """For heads of about 56 pixels."""

    def seated(*spans: tuple[float, float], sway: float = 3) -> Callable[[float], tuple[float, float] | None]:
        return lambda at: (
            (SEAT[0] + sway * np.sin(2 * at), SEAT[1]) if any(start <= at < end for start, end in spans) else None
        )

    def scene(plain: Callable, smile: Callable, other: Actor, seconds: float = 4) -> Scene:
        return Scene([Actor(neutral, plain), Actor(smiling, smile), other], seconds)

    large = cv2.resize(stranger, None, fx=1.6, fy=1.6)
    poster = Actor(large, walk((0, 360, 110), (99, 360, 110)))
    return {
        "a larger poster": scene(seated((1, 3)), seated((3, 4)), poster),
        "a larger bystander": scene(
            seated((0, 2)), seated((2, 4)), Actor(large, walk((0.5, 520, 120), (3.5, -40, 120)))
        ),
        "a bystander, and a participant who never moves": scene(
            seated((0, 4), sway=0), seated(), Actor(stranger, walk((0, 440, 60), (2, 260, 60)))
        ),
        "away for over a minute": scene(seated((0, 2)), seated((63, 65)), poster, 65),
        "a stranger in the seat meanwhile": scene(
            seated((0, 2)), seated((4, 6)), Actor(stranger, seated((2.4, 3.6))), 6
        ),
    }


def kept_shares(scene: Scene, clip: Path, analyzer: mien.Analyzer) -> tuple[float, float]:
    """The share of the participant's frames that keep that face, and the share of all frames that keep another."""
    # Long absences are filmed sparsely.
    shots = [
        (index / FPS, image, truth)
        for index, (image, truth) in enumerate(render(scene, STAGE, FPS))
        if not 6 * FPS < index < (scene.seconds - 2) * FPS or not index % (10 * FPS)
    ]
    times, images, truths = zip(*shots, strict=True)
    kept, wrong = [], []
    for truth, (_, faces) in zip(
        truths, analyzer.stream(write_video(clip, images, times), main_face=True), strict=True
    ):
        own = [truth[number] for number in PARTICIPANT if number in truth]
        is_own = bool(own and (ious(own[0][0][None], faces.boxes) > 0.3).any())
        kept += [is_own] if own and own[0][1] > 0.9 else []
        wrong.append(bool(len(faces)) and not is_own)
    return float(np.mean(kept)), float(np.mean(wrong))


def main_face(model: str, london: Path, work: Path, people: int = 24) -> dict[str, dict[str, float]]:
    """With the last people of the London set, since the first half set the limit on resemblance."""
    names = sorted(path.name for path in (london / "neutral").iterdir())[-people:]
    plain, smiling = ([head_of(london / kind / name, 56) for name in names] for kind in ("neutral", "happy"))
    analyzer, shares = mien.Analyzer(model, threads=1), defaultdict(list)
    for number in range(people):
        for name, scene in scenes(plain[number], smiling[number], plain[number - 1]).items():
            shares[name].append(kept_shares(scene, work / "main-face.mp4", analyzer))
    return {
        name: {
            "clips": people,
            "participant's frames kept, %": 100 * float(np.mean([kept for kept, _ in own])),
            "clips with another face kept": sum(wrong > 0 for _, wrong in own),
        }
        for name, own in shares.items()
    }
