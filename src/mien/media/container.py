"""Opening a video file with PyAV, and turning its frames into what a viewer would show."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from mien.errors import InputError
from mien.media.photo import read_photo

_BT709, _CONVERTIBLE = 1, {0, 1, 2, 4, 5, 6, 7, 9}  # FFmpeg's numbers of colour spaces
MAX_FRAME_PIXELS = 140_000_000  # above 16K
# FFmpeg also knows playlists, which would make it open other files or the network, and text and photos.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,gif,asf,flv,ogg,mxf,dv,nut,rm,ivf,yuv4mpegpipe,h264,hevc,m4v"


@contextmanager
def open_video(path: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its main video stream."""
    try:
        # A file object, so that no name is ever taken for a URL.
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(str(error.strerror), path) from error
    with file:
        if not file.peek(1):
            raise InputError("empty file", path)
        try:
            options = {"format_whitelist": _CONTAINERS, "max_pixels": str(MAX_FRAME_PIXELS)}
            options["fflags"] = "+genpts+sortdts"  # read an AVI by its index, or times would shift after a hole
            container = av.open(file, "r", options=options)
        except (av.FFmpegError, OSError) as error:
            raise InputError("not a video that mien reads, or its recording was never finished", path) from error
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.disposition & av.stream.Disposition.attached_pic:
                raise InputError("it holds no video", path)
            if stream.codec_context is None:
                raise InputError("its codec is not one that mien reads", path)
            yield container, stream


def origin_s(container: InputContainer, stream: av.VideoStream) -> float:
    """The timestamp at which a player's clock shows zero. Sound may start before zero, with its encoder's delay."""
    start = max(container.start_time or 0, 0) / av.time_base
    return start if stream.start_time is None else min(start, seconds(stream.start_time, stream))


def seconds(ticks: int, stream: av.stream.Stream) -> float:
    assert stream.time_base
    return ticks * stream.time_base.numerator / stream.time_base.denominator


class Viewer:
    """Makes a stream's frames RGB, progressive, square in their pixels, and upright.

    With `deep`, a grey frame of more than 8 bits keeps its (H, W) values.
    """

    def __init__(self, stream: av.VideoStream, *, deep: bool = False) -> None:
        self._stream, self._reformatter, self._deep = stream, VideoReformatter(), deep
        self._first_size = (stream.codec_context.width, stream.codec_context.height)
        self._matrix: tuple[int, ...] | None = None

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        return self._view(frame, self._aspect(frame), self._reformatter)

    def later(self, frame: av.VideoFrame) -> Callable[[], np.ndarray]:
        """The same work, for any thread to do, also once the file is closed."""
        return partial(self._view, frame, self._aspect(frame), VideoReformatter())

    def _aspect(self, frame: av.VideoFrame) -> float:
        # The container's word outranks the codec's, but holds only for the size that it was given for.
        teller = self._stream if (frame.width, frame.height) == self._first_size else self._stream.codec_context
        return float(teller.sample_aspect_ratio or 1)

    def _view(self, frame: av.VideoFrame, aspect: float, reformatter: VideoReformatter) -> np.ndarray:
        if self._deep and frame.format.name.startswith(("gray1", "grayf32")):
            image: np.ndarray = frame.to_ndarray()
        elif frame.format.name.startswith("gray16"):  # a thermal camera's counts fill a narrow part of the range
            image = read_photo(frame.to_ndarray())
        else:
            if frame.colorspace not in _CONVERTIBLE:
                frame.colorspace = _BT709  # colours are then off, but brightness, which the reader takes, is right
            image = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        width = max(1, round(frame.width * aspect)) if 0.2 < aspect < 5 else frame.width
        if frame.interlaced_frame or width != frame.width:
            # The two fields show different moments, which would comb a moving face.
            image = cv2.resize(image[::2] if frame.interlaced_frame else image, (width, frame.height))
        if self._matrix is None:
            matrix = frame.side_data.get("DISPLAYMATRIX")
            self._matrix = struct.unpack("9i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        # FFmpeg's matrix shows the pixel (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = self._matrix[:5]
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            image = cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        return np.ascontiguousarray(image)
