"""A video file to its frames, each with its number and its presentation time."""

import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress

import av
import numpy as np

from mien.errors import InputError
from mien.media.container import Viewer, open_video, origin_s, seconds
from mien.media.frame import SKIPPED_STEP_S, Frame, Position, Sampling, SkippedFrame
from mien.media.packets import Packets
from mien.media.stack import is_stack, read_stack, stack_spread, stack_stills

# Each packet of these is one frame, unless it is interlaced, so frames can be counted without decoding them.
_COUNTABLE_CODECS = {"h264", "hevc", "av1", "libdav1d", "vp9", "mjpeg", "prores", "dnxhd", "ffv1"}
_UNKNOWN_OR_PROGRESSIVE = (0, 1)  # FFmpeg's field orders
_MOST_HELD_BYTES = 64 * 2**20
_SKIPPED_PIXELS = 12e6  # of all the frames that come with a wanted one
_NEAR_S = 5  # decoding this far is as quick as a seek


def read_video(
    path: str,
    sampling: Sampling,
    after: Position | None = None,
    *,
    threads: int = 1,
    on_packet: Callable[[], object] = lambda: None,
    deep: bool = False,
) -> Generator[Frame]:
    """The wanted frames, or those that follow the one taken at `after`. Raises InputError on reaching damage.

    With `deep`, the image of a grey frame of more than 8 bits is its (H, W) values, for the caller to convert.
    """
    if is_stack(path):
        for picture in read_stack(path, sampling, after, deep=deep):
            on_packet()
            yield picture
        return
    with open_video(path) as (container, stream):
        reader = _Reader(
            Packets(path, container, stream, on_packet), after.time_s if after else sampling.start, threads
        )
        view = Viewer(stream, deep=deep)
        length = (sampling.end or (container.duration or 0) / av.time_base) - sampling.start
        shift, skipped = 0, list[SkippedFrame]()
        try:
            for index, time_s, frame in reader.frames():
                if sampling.is_over(time_s):
                    break
                if after and time_s <= after.time_s:
                    shift = after.frame - index  # so that numbers run on from that frame, whatever was counted
                elif sampling.wants(time_s, after.time_s if after else None):
                    after = Position(index + shift, time_s)
                    done = min(1, (time_s - sampling.start) / length) if length > 0 else 0
                    yield Frame(path, view(frame), *after, done, tuple(skipped))
                    skipped = []
                elif after and sampling.fps:
                    step_s = max(SKIPPED_STEP_S, frame.width * frame.height / _SKIPPED_PIXELS / sampling.fps)
                    if time_s - (skipped[-1] if skipped else after).time_s >= step_s:
                        skipped.append(SkippedFrame(time_s, view.later(frame)))
        except (_DamageError, av.FFmpegError, OSError) as damage:
            if threads > 1:  # they lose the good frames that were under way beside the bad one
                yield from read_video(path, sampling, after, on_packet=on_packet, deep=deep)
                return
            if not (after and sampling.is_over((reader.time_s or 0) + reader.packets.step_s)):
                cause = getattr(damage, "strerror", None) or damage
                raise InputError(f"damaged or cut short after {reader.time_s or 0:.3f} s: {cause}", path) from damage
    if not after:
        raise sampling.nothing_read(path, reader.time_s)


def read_stills(path: str, times: Iterable[float], rate: float | None = None) -> Iterator[tuple[float, np.ndarray]]:
    """The frame at each of a few presentation times, in their order. Those that cannot be reached are left out."""
    if is_stack(path):
        yield from stack_stills(path, times, rate)
        return
    times = sorted(set(times))
    images = frames_at(path, times, max(times, default=0), 0.1)
    yield from ((time_s, image) for time_s, image in zip(times, images, strict=True) if image is not None)


def frames_at(path: str, times: Iterable[float], last_s: float, slack_s: float) -> Generator[np.ndarray | None]:
    """For each of some rising times, the next frame, if that comes within `slack_s`. `last_s` is the latest known."""
    with open_video(path) as (container, stream):
        view, origin = Viewer(stream), origin_s(container, stream)
        reader = _Reader(Packets(path, container, stream, lambda: None), 0, 1)
        frames: Iterator[tuple[float, av.VideoFrame]] = ((time_s, frame) for _, time_s, frame in reader.frames())
        # A time beyond the stated length shows that the clock starts again, and then a timestamp names no one frame.
        seekable = reader.packets.kind not in ("gif", "avi") and last_s < (container.duration or 0) / av.time_base
        now = 0.0
        for wanted in times:
            image = None
            with suppress(av.FFmpegError, _DamageError):
                if seekable and wanted - now > _NEAR_S:
                    # A transport stream has no index, and lands between key frames.
                    early = _NEAR_S if reader.packets.kind.startswith("mpeg") else 0
                    container.seek(round((origin + wanted - early) * av.time_base))
                    frames = ((each.time - origin, each) for each in container.decode(stream) if each.time is not None)
                for now, frame in frames:
                    if now > wanted - 1e-4:
                        image = view(frame) if now < wanted + slack_s else None
                        break
            yield image


def read_spread(path: str, count: int) -> Iterator[np.ndarray]:
    """The deep images of about `count` frames from all over a video, up to any damage."""
    with suppress(InputError, av.FFmpegError, OSError):
        if is_stack(path):
            yield from stack_spread(path, count)
            return
        yield from (frame.image for frame in itertools.islice(read_video(path, Sampling(), deep=True), 1))
        with open_video(path) as (container, stream):
            view = Viewer(stream, deep=True)
            for step in range(1, count if container.duration else 0):
                container.seek((container.start_time or 0) + (container.duration or 0) * step // count)
                yield from map(view, itertools.islice(container.decode(stream), 1))


class _DamageError(Exception):
    pass


class _Reader:
    """Decodes from shortly before `from_s`, and numbers and times the frames as if it had decoded them all."""

    def __init__(self, packets: Packets, from_s: float, threads: int) -> None:
        self.packets, self.stream, self.from_s = packets, packets.stream, from_s
        self.stream.codec_context.thread_type, self.stream.codec_context.thread_count = "FRAME", threads
        self.origin = origin_s(packets.container, self.stream)
        self.time_s: float | None = None  # of the latest frame

    def frames(self) -> Iterator[tuple[int, float, av.VideoFrame]]:
        """Times rise strictly."""
        packets, is_avi = iter(self.packets), self.packets.kind == "avi"  # AVI stores only the order of decoding
        skipped, held = self._skip(packets)
        index, offset = None, self.origin
        stamps = [packet.pts or 0 for packet in held[:-1] if not packet.is_discard]  # the last may be of a new clock
        for frame in self._decode(itertools.chain(_drained(held), packets)):
            stamp = frame.dts if is_avi else frame.best_effort_timestamp
            if index is None:
                index = skipped + sum(earlier < (stamp or 0) for earlier in stamps) if skipped else 0
                if is_avi and stamp is not None:
                    offset = seconds(stamp, self.stream)  # the decoder's delay
            time_s = -math.inf if stamp is None else round(seconds(stamp, self.stream) - offset, 6)
            if time_s == self.time_s:
                time_s = round(time_s + 1e-6, 6)
            elif time_s < (self.time_s or 0):
                # The stream has no clock, or it starts again, as in joined recordings.
                time_s = 0 if self.time_s is None else round(self.time_s + self.packets.step_s, 6)
                if stamp is not None and self.packets.kind.startswith("mpeg"):
                    offset = seconds(stamp, self.stream) - time_s
            self.time_s = time_s
            yield index, time_s, frame
            index += 1
        if shortfall := self.packets.shortfall():
            raise _DamageError(shortfall)

    def _skip(self, packets: Iterator[av.Packet]) -> tuple[int, list[av.Packet]]:
        """Count frames up to the last key frame but one before `from_s`, on which the next may still lean.

        Returns the count, and the packets that were read beyond it. A real seek would lose the count.
        """
        codec, skipped, earlier, group = self.stream.codec_context, 0, list[av.Packet](), list[av.Packet]()
        countable = codec.name in _COUNTABLE_CODECS and codec.field_order in _UNKNOWN_OR_PROGRESSIVE
        if not (self.from_s and countable and self.packets.kind != "avi"):
            return 0, []
        size, keys = 0, list[int]()  # the timestamps of the first key frame and the latest
        for packet in packets:
            stamp = packet.pts
            if (
                stamp is None
                or not ((not packet.is_keyframe or stamp > keys[-1]) if keys else packet.is_keyframe)
                or size > _MOST_HELD_BYTES
                or seconds(stamp, self.stream) - self.origin > self.from_s
            ):
                return skipped, [*earlier, *group, packet]
            if packet.is_keyframe:
                keys[1:] = [stamp]
                # What comes before the first key frame leans on frames that were cut off, and never shows.
                skipped += sum(not passed.is_discard and (passed.pts or 0) >= keys[0] for passed in earlier)
                earlier, group = group, []
                size = sum(kept.size for kept in earlier)
            group.append(packet)
            size += packet.size
        return skipped, [*earlier, *group]

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """Damage counts from the first key frame and from `from_s`; in a broadcast, from the first whole frame."""
        codec, first_key, counts = self.stream.codec_context, None, False
        is_broadcast = self.packets.kind.startswith("mpeg")
        minds_all_holes = not self.from_s or self.packets.kind == "gif"  # its times are sums of all earlier delays
        for packet in itertools.chain(packets, [None]):
            self.packets.on_packet()
            if packet is not None:
                at_s = seconds(packet.pts or 0, self.stream) - self.origin
                if first_key is None and (packet.is_keyframe or self.packets.kind == "mov"):
                    first_key = at_s
                counts = first_key is not None and at_s >= max(first_key, self.from_s) and not is_broadcast
            running = self.time_s is not None and self.time_s >= self.from_s
            if packet is not None and (
                (packet.is_corrupt and (counts or running))
                or (self.packets.follows_hole(packet) and (running or minds_all_holes or at_s >= self.from_s))
            ):
                raise _DamageError("part of its data is missing")
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                if counts or running:
                    raise
                continue
            for frame in frames:
                if frame.is_corrupt and (running or not self.from_s):
                    raise _DamageError("a frame does not decode")
                yield frame


def _drained(packets: list[av.Packet]) -> Iterator[av.Packet]:
    packets.reverse()
    while packets:
        yield packets.pop()
