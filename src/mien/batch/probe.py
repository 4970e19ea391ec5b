"""Trying a file in a process of its own, when an earlier run ended while reading it."""

import itertools
import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import msgspec

from mien.errors import InputError
from mien.media.frame import Playback, Position, Sampling
from mien.media.photo import lift_pillows_limit
from mien.modalities import all_modalities, modality_named

PATIENCE_S = 60
FRAMES = 200  # more than a run can be ahead of its journal
# -P keeps the user's working folder off the import path.
_COMMAND = [sys.executable, "-P", "-m", __name__]

# Of a video: its modality, what is wanted, and the last frame taken.
type Stretch = tuple[str, Sampling, tuple[int, float] | None]


def decoder_fault(path: str, stretch: Stretch | None = None) -> str | None:
    """Why decoding this photo, or this stretch of a video, would take the run down; None if it would not."""
    command, nothing = [*_COMMAND, path, msgspec.json.encode(stretch).decode()], subprocess.DEVNULL
    with (
        tempfile.TemporaryFile() as pulse,
        subprocess.Popen(command, stdin=nothing, stdout=pulse, stderr=nothing) as probe,
    ):
        beats = -1
        while probe.returncode is None:
            if beats == (beats := os.fstat(pulse.fileno()).st_size):
                probe.kill()
                return f"its decoder hangs: no picture after {PATIENCE_S} s"
            with suppress(subprocess.TimeoutExpired):
                probe.wait(PATIENCE_S)
    return f"it crashes its decoder (exit status {probe.returncode})" if probe.returncode else None


def _decode(path: str, stretch: Stretch | None) -> None:
    if not stretch:
        lift_pillows_limit()
        for modality in all_modalities():
            with suppress(InputError):
                modality.decode(path)
        return
    name, sampling, after = stretch
    playback = Playback(after and Position(*after), pulse=lambda: os.write(1, b"."))
    frames = modality_named(name).frames(path, sampling, playback=playback)
    for _ in itertools.islice(frames, FRAMES):
        pass


if __name__ == "__main__":
    with suppress(InputError):
        _decode(sys.argv[1], msgspec.json.decode(sys.argv[2], type=Stretch | None))
