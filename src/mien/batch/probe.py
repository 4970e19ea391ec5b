"""Trying a file in a process of its own, when an earlier run ended while reading it."""

import subprocess
import sys
from contextlib import suppress

from mien.errors import InputError
from mien.media.photo import lift_pillows_limit, read_photo

PATIENCE_S = 60
# -P keeps the user's working folder off the import path.
_COMMAND = [sys.executable, "-P", "-m", __name__]


def decoder_fault(path: str) -> str | None:
    """Why decoding this file would take the run down, or None if it would not."""
    try:
        probe = subprocess.run([*_COMMAND, path], stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S)
    except subprocess.TimeoutExpired:
        return f"its decoder hangs: no picture after {PATIENCE_S} s"
    return f"it crashes its decoder (exit status {probe.returncode})" if probe.returncode else None


if __name__ == "__main__":
    lift_pillows_limit()
    with suppress(InputError):
        read_photo(sys.argv[1])
