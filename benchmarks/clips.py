"""Composed video clips with known paths, and the score of a tracker on them. Tests use them too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

import mien
from mien.imaging.boxes import centres, ious, sizes
from mien.imaging.resample import view_matrix, warp

FPS = 30
HEAD = 1.9  # the side of a cut-out head, in face sizes
PLAINLY_VISIBLE = 0.75  # share of a face; with less in view, neither finding nor missing it counts


class Actor(NamedTuple):
    head: np.ndarray
    path: Callable[[float], tuple[float, float] | None]  # from time to its centre, or None while off stage


class Scene(NamedTuple):
    actors: Sequence[Actor]  # from back to front
    seconds: float
    screen: Callable[[float], Sequence[int] | None] = lambda time_s: None  # a box that hides what is behind it
    backdrop: Callable[[float], int] = lambda time_s: 150


def head_of(photo: object, face_size: int) -> np.ndarray:
    """An RGBA oval around the surest face."""
    ((frame, faces),) = mien.Analyzer(threads=1).stream([photo])
    box, side = faces.boxes[faces.scores.argmax()], round(HEAD * face_size)
    pixels = warp(
        frame.image, view_matrix(centres(box), face_size / sizes(box), 0, side, side), side, side, extend_edges=True
    )
    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    return np.dstack([pixels, (np.hypot(across / 0.72, down) < 1).astype(np.uint8)])


def walk(*stops: tuple[float, float, float]) -> Callable[[float], tuple[float, float] | None]:
    """Through places given as time, x and y; off stage before the first and from the last."""
    times, xs, ys = zip(*stops, strict=True)
    return lambda at: (np.interp(at, times, xs), np.interp(at, times, ys)) if times[0] <= at < times[-1] else None


def render(scene: Scene, size: tuple[int, int] = (640, 360), fps: float = FPS) -> Iterator[tuple[np.ndarray, dict]]:
    """Each frame, with the box and the visible share of each actor's face."""
    width, height = size
    texture = cv2.resize(np.random.default_rng(0).integers(40, size=(9, 16, 3), dtype=np.uint8), size)
    for time_s in np.arange(round(scene.seconds * fps)) / fps:
        image, owner, boxes = texture + np.uint8(scene.backdrop(time_s)), np.full((height, width), -1, np.int8), {}
        for number, (head, path) in enumerate(scene.actors):
            if centre := path(time_s):
                left, top = np.rint(np.subtract(centre, len(head) / 2)).astype(int)
                part = head[max(0, -top) : max(0, height - top), max(0, -left) : max(0, width - left)]
                place = np.s_[max(0, top) : max(0, top) + part.shape[0], max(0, left) : max(0, left) + part.shape[1]]
                np.copyto(image[place], part[..., :3], where=part[..., 3:] > 0)
                owner[place][part[..., 3] > 0] = number
                boxes[number] = np.tile(centre, 2) + np.array([-0.44, -0.57, 0.44, 0.57]) * len(head) / HEAD
        if screen := scene.screen(time_s):
            left, top, right, bottom = screen
            image[top:bottom, left:right], owner[top:bottom, left:right] = (70, 90, 120), -1
        truth = {}
        for number, box in boxes.items():
            left, top, right, bottom = box.clip(0).astype(int)
            truth[number] = box, (owner[top:bottom, left:right] == number).sum() / sizes(box) ** 2
        yield image, truth


def write_video(
    path: Path,
    images: Iterable[np.ndarray],
    times: Iterable[float] | None = None,
    *,
    codec: str = "libx264",
    pixels: str = "yuv420p",
    options: dict[str, str] | None = None,
    muxing: dict[str, str] | None = None,
    prepare: Callable[[av.VideoStream], object] = lambda stream: None,
    beep_s: float | None = None,
    fps: int = FPS,
) -> Path:
    """With `beep_s` there is sound: silence, and a tone from that time on."""
    with av.open(str(path), "w", container_options=muxing or {}) as file:
        usual = {"preset": "veryfast", "g": "15", "threads": "1"} if codec == "libx264" else {}
        video = file.add_stream(codec, fps, options=usual | (options or {}))
        tick = video.codec_context.time_base = Fraction(1, 1000 if times else fps)
        audio = None if beep_s is None else file.add_stream("libopus" if path.suffix == ".webm" else "aac", 48_000)
        moments, samples = iter(times or ()), 0
        for index, image in enumerate(images):
            if not index:
                codec = video.codec_context
                codec.height, codec.width, codec.pix_fmt = *image.shape[:2], pixels
                prepare(video)
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round(next(moments, index / fps) / tick), tick
            file.mux(video.encode(frame))
            while audio and samples < 48_000 * (frame.pts * tick + 1 / fps):
                at = (samples + np.arange(960)) / 48_000
                block = av.AudioFrame.from_ndarray(np.float32([np.sin(2765 * at) * (at >= beep_s) / 2]), "flt", "mono")
                block.sample_rate, block.pts, samples = 48_000, samples, samples + 960
                file.mux(audio.encode(block))
        for stream in filter(None, (video, audio)):
            file.mux(stream.encode(None))
    return path


def plays(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> dict[str, Scene]:
    """For heads of about 70 pixels on a stage of 640x360."""

    def pair(one: list, other: list, seconds: float, **rest: object) -> Scene:
        return Scene([Actor(first, walk(*one)), Actor(second, walk(*other))], seconds, **rest)

    still = [(0, 480, 180), (9, 480, 180)]
    return {
        "crossing": pair([(0, 100, 170), (3, 540, 190)], [(0, 540, 180), (3, 100, 180)], 3),
        "meeting and turning back": pair(
            [(0, 100, 180), (1.5, 305, 180), (3, 100, 180)], [(0, 540, 180), (1.5, 335, 180), (3, 540, 180)], 3
        ),
        "behind a pillar": pair(
            [(0, 80, 90), (3.5, 560, 90)], [(0, 560, 280), (3.5, 80, 280)], 3.5, screen=lambda at: (230, 0, 400, 360)
        ),
        "hidden for a second": pair(
            [(0, 150, 180), (3, 230, 180)], still, 3, screen=lambda at: (60, 60, 330, 300) if 1 <= at < 2 else None
        ),
        "leaving, and another enters": Scene(
            [
                Actor(first, walk((0, 200, 180), (1.2, -70, 180))),
                Actor(third, walk((1.5, -70, 180), (3, 240, 180))),
                Actor(second, walk(*still)),
            ],
            3,
        ),
        "a cut": pair(
            [(0, 320, 180), (1, 320, 180)], [(1, 320, 180), (2, 320, 180)], 2, backdrop=lambda at: 150 if at < 1 else 40
        ),
        "a cut within one set": pair([(0, 320, 180), (1, 320, 180)], [(1, 320, 180), (2, 320, 180)], 2),
    }


def idf1(scene: Scene, clip: Path, analyzer: mien.Analyzer) -> float:
    """Film the scene, track it, and let py-motmetrics judge."""
    import motmetrics

    images, truths = zip(*render(scene), strict=True)
    tally = motmetrics.MOTAccumulator(auto_id=True)
    for truth, (_, faces) in zip(truths, analyzer.stream(write_video(clip, images)), strict=True):
        numbers = np.array(list(truth), int)
        overlaps = ious(np.reshape([box for box, _ in truth.values()], (-1, 4)), faces.boxes)
        plain = np.array([share >= PLAINLY_VISIBLE for _, share in truth.values()], bool)
        counted = (overlaps[plain] >= 0.5).any(axis=0) | ~(overlaps[~plain] > 0.2).any(axis=0)
        overlaps = overlaps[plain][:, counted]
        tally.update(numbers[plain], faces.tracks[counted], np.where(overlaps >= 0.5, 1 - overlaps, np.nan))
    return float(motmetrics.metrics.create().compute(tally, metrics=["idf1"]).idf1.iloc[0])
