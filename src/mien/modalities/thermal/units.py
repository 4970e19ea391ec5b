"""From a thermal file's values to degrees Celsius."""

import math
from contextlib import suppress

import numpy as np

from mien.errors import InputError, UsageError

# The scale and offset to degrees Celsius.
UNITS = {
    "celsius": (1, 0),
    "fahrenheit": (5 / 9, -160 / 9),
    "kelvin": (1, -273.15),
    "decikelvin": (0.1, -273.15),
    "centikelvin": (0.01, -273.15),
}
NO_DEGREES = "no degrees"  # in place of units, where a file says that its values are no temperatures
_EARTHLY = (-80, 150)  # degrees Celsius of a scene's median


def conversion(units: str) -> tuple[float, float]:
    """Of a name, or of `SCALE,OFFSET`."""
    if units in UNITS:
        return UNITS[units]
    with suppress(ValueError):
        scale, offset = map(float, units.split(","))
        if 0 < scale < math.inf and math.isfinite(offset):
            return scale, offset
    raise UsageError(f"units are one of {', '.join(UNITS)}, or a scale and an offset, as 0.04,-273.15; not {units!r}")


def to_celsius(values: np.ndarray, units: str) -> np.ndarray:
    scale, offset = conversion(units)
    return values.astype(np.float32) * scale + offset


def check_units(values: np.ndarray, units: str) -> None:
    """A slip in `--units` must not fill a table with wrong temperatures."""
    middle = np.median(values)
    if not _EARTHLY[0] < (celsius := to_celsius(middle, units)) < _EARTHLY[1]:
        raise InputError(f"its values lie around {middle:g}, which as {units} would be {celsius:.0f} °C; check --units")


def evident_units(values: np.ndarray) -> str | None:
    """Only where little else fits: fractions, in the range of a room with people. Integers may be raw counts."""
    if values.dtype.kind != "f" or (values == np.rint(values)).all():
        return None
    for name in ("celsius", "kelvin"):
        middle, high = to_celsius(np.percentile(values, [50, 99]), name)
        if -30 < middle < 42 and 15 < high < 60:
            return name
    return None
