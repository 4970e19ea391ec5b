"""A video's packets, with the damage that demuxers pass over in silence made plain."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import av
from av.container import InputContainer

from mien.media.container import seconds

_MISSING_END_S = 0.25  # containers round their length, and may not say how long the last frame shows
_MOST_FRAMING_BYTES = 256  # between two packets of Matroska
_NEW_CLOCK_S = 10
_LOOK_AHEAD = 3


class Packets:
    def __init__(
        self, path: str, container: InputContainer, stream: av.VideoStream, on_packet: Callable[[], object]
    ) -> None:
        self.path, self.container, self.stream, self.on_packet = Path(path), container, stream, on_packet
        self.kind = container.format.name.split(",")[0]
        self.step_s = 1 / float(stream.guessed_rate or 25)
        self._count, self._ends = 0, dict[int, float]()  # the latest timestamp that each stream has reached

    def __iter__(self) -> Iterator[av.Packet]:
        """Those of the video stream. One is marked corrupt if data is missing in it or just before it."""
        if self.kind != "mpegts":
            yield from self._demux()
            return
        # Where two transport streams are joined, a whole packet is marked. A new clock tells that from a loss.
        waiting, last_s = deque[av.Packet](), None
        for packet in self._demux():
            waiting.append(packet)
            if packet.dts is not None:
                now_s = seconds(packet.dts, self.stream)
                if packet.is_keyframe and last_s is not None and not 0 < now_s - last_s < _NEW_CLOCK_S:
                    for near in waiting:
                        near.is_corrupt = False
                last_s = now_s
            if len(waiting) > _LOOK_AHEAD:
                yield waiting.popleft()
        yield from waiting

    def shortfall(self) -> str | None:
        """After the last packet: what shows that the file goes on. Demuxers take a cut between packets for the end."""
        own_end, stated, reached = self._ends.get(self.stream.index, 0), 0.0, 0.0
        if self.kind == "gif":
            return None if b"\0;" in self._bytes(-64, 64) else "its closing mark is missing"
        if self.kind == "avi":
            # Its count includes dropped frames, which have no packet, so the length in bytes must differ too.
            if int.from_bytes(self._bytes(4, 4), "little") + 8 != self.path.stat().st_size:
                stated, reached = seconds(self.stream.frames, self.stream), own_end
        elif self.kind == "mov":
            # Only a fragmented file, which states no count, has its length from the clock's zero.
            start = max(self.stream.start_time or 0, 0) if self._count < self.stream.frames else 0
            stated, reached = seconds(self.stream.duration or 0, self.stream), own_end - seconds(start, self.stream)
        elif self.kind in ("matroska", "flv"):
            stated, reached = (self.container.duration or 0) / av.time_base, max(self._ends.values(), default=0)
        return f"it should last {stated:.3f} s" if reached < stated - _MISSING_END_S - self.step_s else None

    def _demux(self) -> Iterator[av.Packet]:
        next_byte, leapt = None, False
        for packet in self.container.demux():
            self.on_packet()
            if self.kind == "matroska" and packet.pos is not None:
                leapt |= next_byte is not None and packet.pos > next_byte + _MOST_FRAMING_BYTES
                next_byte = max(next_byte or 0, packet.pos) + packet.size
            earlier_end = self._ends.get(packet.stream_index)
            if packet.stream and (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = seconds(stamp + (packet.duration or 0), packet.stream)
                self._ends[packet.stream_index] = max(end, end if earlier_end is None else earlier_end)
            if packet.size and packet.stream_index == self.stream.index:
                # Bytes that were passed over may be padding, but not if frames are missing too.
                if leapt and stamp is not None and earlier_end is not None:
                    packet.is_corrupt |= seconds(stamp, self.stream) > earlier_end + self.step_s / 2
                self._count, leapt = self._count + 1, False
                yield packet

    def _bytes(self, start: int, count: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start if start >= 0 else max(0, file.seek(0, os.SEEK_END) + start))
            return file.read(count)
