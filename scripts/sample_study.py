"""Write a made-up study from two public-domain portraits: recordings/ and events.tsv.

Its participants hear jokes and facts. After a joke, a smile is drawn by pulling at the corners of the mouth.

usage: sample_study.py DIR
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage import data

SIDE, REST_S, TRIAL_S = 224, 1, 3


def portraits() -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Each with the corners of its mouth, and the pull at which it rests."""
    hopper = np.asarray(Image.open(cbook.get_sample_data("grace_hopper.jpg")))[20:420, 64:464]
    return [
        (cv2.resize(hopper, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.array([[96, 144], [131, 143]]), 0),
        (np.ascontiguousarray(data.astronaut()[10:234, 112:336]), np.array([[91, 131], [132, 133]]), -0.7),
    ]


def smiling(portrait: np.ndarray, corners: np.ndarray, pull: float) -> np.ndarray:
    places = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)
    width, taken = np.ptp(corners[:, 0]), places.copy()
    for corner, outwards in zip(corners, (-1, 1), strict=True):
        nearness = np.exp(-((places - corner) ** 2).sum(axis=2, keepdims=True) / (0.22 * width**2))
        taken -= pull * width * nearness * [0.15 * outwards, -0.2]
    return cv2.remap(portrait, taken, None, cv2.INTER_CUBIC)


def recording(number: int, conditions: list[str], fps: int) -> Iterator[np.ndarray]:
    portrait, corners, at_rest = portraits()[number % 2]
    random, period_s = np.random.default_rng(number), REST_S + TRIAL_S
    for condition in conditions:
        late_s, strength = (
            random.uniform(0.2, 0.8),
            random.uniform(*((0.7, 1.2) if condition == "joke" else (-0.1, 0.2))),
        )
        for time_s in np.arange(period_s * fps) / fps:
            pull = np.interp(time_s - REST_S - late_s, [0, 0.6, 1.3, 2.1], [0, strength, 0.8 * strength, 0])
            lean = cv2.getRotationMatrix2D((SIDE / 2, SIDE), 3 * np.sin(number + 2 * np.pi * time_s / period_s), 1)
            frame = cv2.warpAffine(
                smiling(portrait, corners, at_rest + pull), lean, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT
            )
            yield np.ascontiguousarray(frame[:, :: -1 if number // 2 % 2 else 1])


def write_study(folder: Path, people: int = 8, trials: int = 4, fps: int = 15) -> None:
    (folder / "recordings").mkdir(parents=True, exist_ok=True)
    lines = ["participant\tonset\tduration\ttrial_type"]
    for number in range(people):
        name, conditions = f"p{number + 1:02}", [("joke", "fact")[(number + trial) % 2] for trial in range(trials)]
        lines += [
            f"{name}\t{(REST_S + TRIAL_S) * at + REST_S}\t{TRIAL_S}\t{each}" for at, each in enumerate(conditions)
        ]
        with av.open(str(folder / "recordings" / f"{name}.mp4"), "w") as file:
            stream = file.add_stream("libx264", fps, width=SIDE, height=SIDE, options={"preset": "veryfast"})
            for frame in recording(number, conditions, fps):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            file.mux(stream.encode())
    (folder / "events.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write_study(Path(sys.argv[1]))
