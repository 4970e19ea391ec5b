"""The frames of an animated picture, or a stack of pages, as those of a video."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mien.errors import InputError
from mien.media.frame import Frame, Position, Sampling
from mien.media.photo import check_size, open_image, read_deep, read_photo, reading
from mien.media.pictures import pictures_in

_ANIMATED = ("WEBP", "PNG", "AVIF")
_UNSTATED_MS = 100  # for which browsers show a frame that claims no time at all


def is_stack(path: str) -> bool:
    """A GIF is left to FFmpeg, which can go on behind a hole."""
    try:
        with reading(path), Path(path).open("rb") as file, open_image(file) as image:
            return image.format != "GIF"
    except InputError:
        return False


def read_stack(path: str, sampling: Sampling, after: Position | None = None, *, deep: bool = False) -> Generator[Frame]:
    """As `read_video`."""
    time_s = None
    with reading(path), Path(path).open("rb") as file, open_image(file) as image:
        if image.format not in _ANIMATED and not sampling.rate:
            raise InputError(
                "it holds several pictures, and no times for them; "
                "give --rate, the number in each second, to read them as frames, or save each as a file"
            )
        count = _count(image)
        try:
            with reading(path):
                for index, time_s in enumerate(_times(image, sampling.rate or 1)):
                    if sampling.is_over(time_s):
                        break
                    if not (after and index <= after.frame) and sampling.wants(time_s, after and after.time_s):
                        after = Position(index, time_s)
                        yield Frame(
                            path,
                            read_deep(image) if deep else read_photo(image),
                            *after,
                            (index + 1) / count if count else 0,
                        )
        except InputError as damage:
            raise InputError(f"damaged or cut short after {time_s or 0:.3f} s: {damage.reason}") from damage
    if not after:
        raise sampling.nothing_read(path, time_s)


def stack_spread(path: str, count: int) -> Iterator[np.ndarray]:
    """As `read_spread`."""
    with reading(path), Path(path).open("rb") as file, open_image(file) as image:
        step = max(1, _count(image) // count)
        yield from map(read_deep, itertools.islice(pictures_in(image), 0, step * 2 * count, step))


def stack_stills(path: str, times: Iterable[float], rate: float | None) -> Iterator[tuple[float, np.ndarray]]:
    """As `read_stills`."""
    wanted = sorted(set(times), reverse=True)
    for frame in read_stack(path, Sampling(start=min(wanted, default=0), rate=rate)):
        assert frame.time_s is not None
        while wanted and wanted[-1] < frame.time_s + 1e-4:
            if (time_s := wanted.pop()) > frame.time_s - 1e-4:
                yield time_s, frame.image
        if not wanted:
            return


def _count(image: Image.Image) -> int:
    try:
        return getattr(image, "n_frames", 0)
    except Exception:  # the pages before the damage are still read
        return 0


def _times(image: Image.Image, rate: float) -> Iterator[float]:
    """Moves the image to each frame, and gives its time."""
    if image.format not in _ANIMATED:
        yield from (round(index / rate, 6) for index, _ in enumerate(pictures_in(image)))
        return
    check_size(*image.size)
    elapsed_ms = 0.0
    for frame in pictures_in(image):
        frame.load()  # only then is its length known
        yield round(elapsed_ms / 1000, 6)
        elapsed_ms += frame.info.get("duration") or _UNSTATED_MS
