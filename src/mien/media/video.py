"""A video file to its frames, each with its number and its presentation time."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from mien.errors import InputError
from mien.media.container import Viewer, open_video, origin_s, seconds
from mien.media.frame import Frame, Sampling

# Each packet of these is one frame, unless it is interlaced, so frames can be counted without decoding them.
_COUNTABLE_CODECS = {"h264", "hevc", "av1", "libdav1d", "vp9", "mjpeg", "prores", "dnxhd", "ffv1"}
_UNKNOWN_OR_PROGRESSIVE = (0, 1)  # FFmpeg's field orders
_MOST_HELD_BYTES = 64 * 2**20
_MISSING_END_S = 0.25  # containers round their length, and may not say how long the last frame shows
_NEAR_S = 5  # decoding this far is as quick as a seek


class Position(NamedTuple):
    frame: int
    time_s: float


def read_video(
    path: str,
    sampling: Sampling,
    after: Position | None = None,
    *,
    threads: int = 1,
    on_packet: Callable[[], object] = lambda: None,
) -> Generator[Frame, None, None]:
    """The wanted frames, or those that follow the one taken at `after`. Raises InputError on reaching damage."""
    try:
        with open_video(path) as (container, stream):
            reader = _Reader(container, stream, after.time_s if after else sampling.start, threads, on_packet)
            view, length = Viewer(stream), (sampling.end or reader.length_s) - sampling.start
            for index, time_s, frame in reader.frames():
                if sampling.is_over(time_s):
                    break
                if (not after or index > after.frame) and sampling.wants(time_s, after.time_s if after else None):
                    done = min(1, (time_s - sampling.start) / length) if length > 0 else 0
                    yield Frame(path, view(frame), index, time_s, done)
                    after = Position(index, time_s)
    except _DamageError as damage:
        if threads == 1:
            raise InputError(str(damage), path) from damage
        # Threads lose the good frames that were under way beside the bad one.
        yield from read_video(path, sampling, after, on_packet=on_packet)
        return
    if not after:
        last = f"its last frame is at {reader.time_s:.3f} s" if reader.time_s is not None else "it has none"
        cause = "none lies between start and end" if sampling.is_over(reader.time_s or 0) else last
        raise InputError(f"no frame to read: {cause}", path)


def read_stills(path: str, times: Iterable[float]) -> Iterator[tuple[float, np.ndarray]]:
    """The frame at each of a few presentation times, in their order. Those that cannot be reached are left out."""
    with open_video(path) as (container, stream):
        view, origin, frames, now = Viewer(stream), origin_s(container, stream), container.decode(stream), 0.0
        for wanted in sorted(set(times)):
            with suppress(av.FFmpegError):
                if wanted - now > _NEAR_S and container.format.name != "gif":
                    # A transport stream has no index, and lands between key frames.
                    early = _NEAR_S if container.format.name.startswith("mpeg") else 0
                    container.seek(round((origin + wanted - early) * av.time_base))
                    frames = container.decode(stream)
                for frame in frames:
                    if frame.time is not None and (now := frame.time - origin) > wanted - 1e-4:
                        if now < wanted + 0.1:
                            yield wanted, view(frame)
                        break


class _DamageError(Exception):
    pass


class _Reader:
    """Decodes from shortly before `from_s`, and numbers and times the frames as if it had decoded them all."""

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        from_s: float,
        threads: int,
        on_packet: Callable[[], object],
    ) -> None:
        self.container, self.stream, self.from_s, self.on_packet = container, stream, from_s, on_packet
        stream.codec_context.thread_type, stream.codec_context.thread_count = "FRAME", threads
        self.origin = origin_s(container, stream)
        self.length_s = (container.duration or 0) / av.time_base
        self.step_s = 1 / float(stream.guessed_rate or 25)
        self.time_s: float | None = None  # of the latest frame
        self._ends: dict[int, float] = {}  # the latest timestamp that each stream has reached

    def frames(self) -> Iterator[tuple[int, float, av.VideoFrame]]:
        try:
            packets = self._packets()
            is_avi = self.container.format.name == "avi"  # it stores only the order of decoding
            skipped, held = self._skip(packets)
            index, offset, stamps = None, self.origin, [packet.pts for packet in held if not packet.is_discard]
            for frame in self._decode(itertools.chain(_drained(held), packets)):
                stamp = frame.dts if is_avi else frame.best_effort_timestamp
                if is_avi and index is None and stamp is not None:
                    offset = seconds(stamp, self.stream)  # the decoder's delay
                if index is None:
                    index = skipped + sum(earlier < stamp for earlier in stamps) if skipped else 0  # type: ignore[operator]
                time_s = -math.inf if stamp is None else round(seconds(stamp, self.stream) - offset, 6)
                if time_s < (self.time_s or 0):
                    # The stream has no clock, or it starts again, as in joined recordings.
                    time_s = 0 if self.time_s is None else round(self.time_s + self.step_s, 6)
                    if stamp is not None and self.container.format.name.startswith("mpeg"):
                        offset = seconds(stamp, self.stream) - time_s
                self.time_s = time_s
                yield index, time_s, frame
                index += 1
        except (av.FFmpegError, OSError) as error:
            raise self._damage(str(error.strerror)) from error
        self._require_whole()

    def _packets(self) -> Iterator[av.Packet]:
        for packet in self.container.demux(self.stream, *self.container.streams.audio):
            self.on_packet()
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = seconds(stamp + (packet.duration or 0), packet.stream)
                self._ends[packet.stream_index] = max(end, self._ends.get(packet.stream_index, end))
            if packet.size and packet.stream_index == self.stream.index:
                yield packet

    def _skip(self, packets: Iterator[av.Packet]) -> tuple[int, list[av.Packet]]:
        """Count frames up to the last key frame but one before `from_s`, on which the next may still lean.

        Returns the count, and the packets that were read beyond it. A real seek would lose the count.
        """
        codec, skipped, earlier, group = self.stream.codec_context, 0, list[av.Packet](), list[av.Packet]()
        countable = codec.name in _COUNTABLE_CODECS and codec.field_order in _UNKNOWN_OR_PROGRESSIVE
        if not (self.from_s and countable and self.container.format.name != "avi"):
            return 0, []
        size, key_stamp = 0, None
        for packet in packets:
            orderly = packet.pts is not None and (
                packet.is_keyframe if key_stamp is None else not packet.is_keyframe or packet.pts > key_stamp
            )
            if (
                not orderly
                or size > _MOST_HELD_BYTES
                or seconds(packet.pts or 0, self.stream) - self.origin > self.from_s
            ):
                return skipped, [*earlier, *group, packet]
            if packet.is_keyframe:
                skipped += sum(not passed.is_discard for passed in earlier)
                earlier, group, key_stamp = group, [], packet.pts
                size = sum(kept.size for kept in earlier)
            group.append(packet)
            size += packet.size
        return skipped, [*earlier, *group]

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """Damage counts once frames are wanted; a broadcast, for one, starts in the middle of things."""
        codec = self.stream.codec_context
        joinable = self.container.format.name == "mpegts"  # where two are joined, a whole packet is flagged
        for packet in itertools.chain(packets, [None]):
            self.on_packet()
            counts = self.time_s is not None and self.time_s >= self.from_s
            try:
                if counts and packet is not None and packet.is_corrupt and not joinable:
                    raise self._damage("part of its data is missing")
                frames = codec.decode(packet)
            except av.FFmpegError:
                if counts:
                    raise
                continue
            for frame in frames:
                if frame.is_corrupt and self.time_s is not None and self.time_s >= self.from_s:
                    raise self._damage("a frame does not decode")
                yield frame

    def _require_whole(self) -> None:
        """Demuxers take a cut between two packets for the end, so compare with the length that the file states."""
        kind, reached = self.container.format.name, max(self._ends.values(), default=0)
        if kind == "avi":
            stated, reached = seconds(self.stream.frames, self.stream), self._ends.get(self.stream.index, 0)
        elif "mov" in kind:
            stated, reached = seconds(self.stream.duration or 0, self.stream), self._ends.get(self.stream.index, 0)
        else:
            stated = self.length_s if "matroska" in kind and not self.container.streams.subtitles else 0
        if reached < stated - _MISSING_END_S - self.step_s:
            raise _DamageError(f"cut short: it ends at {self.time_s or 0:.3f} s of {stated:.3f} s")

    def _damage(self, cause: str) -> _DamageError:
        return _DamageError(f"damaged or cut short after {self.time_s or 0:.3f} s: {cause}")


def _drained(packets: list[av.Packet]) -> Iterator[av.Packet]:
    packets.reverse()
    while packets:
        yield packets.pop()
