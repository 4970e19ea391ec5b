"""Times as people and their programs write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from mien.errors import InputError, UsageError

_CLOCK = re.compile(r"(-?)(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d*)?)\s*(?:([ap])\.?m\.?)?", re.I)
MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_LARGEST = 1e13  # Unix time in milliseconds is less
_SPELLINGS = {
    1.0: "s sec secs second seconds ss.msec hh:mm:ss.ms",
    1e-3: "ms msec msecs millis millisecond milliseconds",
    60.0: "min mins minute minutes",
}
UNITS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}  # their length in seconds


def seconds_of(text: str, where: str, unit_s: float = 1) -> float:
    """From a number of units, from `1:30.5` or `14:02:30`, or from an ISO date and time. `where` starts a message."""
    text = text.strip()
    if clock := _CLOCK.fullmatch(text):
        sign, hours, minutes, rest, half = clock.groups()
        if half and not hours:  # as in 2:30 pm
            hours, minutes, rest = minutes, rest, "0"
        hour = int(hours or 0) % 12 + 12 * (half.lower() == "p") if half else int(hours or 0)
        return (-1 if sign else 1) * (
            3600 * hour + 60 * float(minutes.replace(",", ".")) + float(rest.replace(",", "."))
        )
    if MAY_BE_THOUSANDS.fullmatch(text):
        raise InputError(f"{where}: the comma in {text} may be a decimal point or not; write it with a point, or none")
    with suppress(ValueError, OverflowError):
        if ":" not in text and abs(number := float(text.replace(",", "."))) < _LARGEST:
            return number * unit_s
        moment = datetime.fromisoformat(text if ":" in text else "")
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise InputError(f"{where}: {text[:60]!r} is not a time, as 90.5, 1:30.5, 14:02:30 and 2027-01-31 14:02:30 are")


def unit_of(name: str) -> float:
    """Its length in seconds, from a user's word: `s`, `ms`, `min`, or a frame rate such as `25fps`."""
    name = name.strip().lower()
    if (rate := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(?:fps|hz)", name)) and float(rate[1]):
        return 1 / float(rate[1])
    if name not in UNITS:
        raise UsageError(f"{name!r} is no unit of time; choose s, ms, min, or for frame numbers a rate such as 25fps")
    return UNITS[name]
