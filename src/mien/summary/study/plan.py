"""What a user says about a study, besides its files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mien.datasets.times import seconds_of, unit_of
from mien.errors import InputError, UsageError
from mien.summary.study import BASELINE_S

type Span = tuple[float, float]  # in seconds from an event's onset

ROLES = ("onset", "offset", "duration", "condition", "source", "participant", "video_start")
SHORTEST_BIN_S = 0.002


@dataclass(frozen=True)
class Plan:
    baseline: Span | str = BASELINE_S  # or a condition
    neutral: str = ""  # a word in the paths of the recordings that are the baseline instead
    window: Span | None = None  # in place of each event's own length
    bin_s: float | None = None
    measures: Sequence[str] = ()  # none means all
    unit_s: float | None = None
    video_starts: Mapping[str, float] = field(default_factory=dict)  # by video or participant; "" is for all others
    tier: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # by role


def plan_of(
    *,
    baseline: Span | str | None = None,
    neutral: str | None = None,
    window: Span | str | None = None,
    bin_s: float | None = None,
    measures: Sequence[str] = (),
    unit: str | None = None,
    video_start: float | str | Mapping[str, float | str] | None = None,
    tier: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Plan:
    """From the options of the command, or of `mien.summarize`."""
    if neutral and baseline:
        raise UsageError("--neutral and --baseline both say what the baseline is; give one")
    if unknown := [role for role in columns or {} if role not in ROLES]:
        raise UsageError(f"--column cannot name a column for {unknown[0]!r}, only for {', '.join(ROLES)}")
    if bin_s is not None and not SHORTEST_BIN_S <= bin_s < math.inf:
        raise UsageError(f"--bin must be at least {SHORTEST_BIN_S} seconds, not {bin_s}")
    starts = video_start if isinstance(video_start, Mapping) else {} if video_start is None else {"": video_start}
    try:
        video_starts = {str(key): seconds_of(str(time), "--video-start") for key, time in starts.items()}
    except InputError as error:
        raise UsageError(str(error)) from error
    is_condition = isinstance(baseline, str) and ":" not in baseline
    return Plan(
        baseline=str(baseline) if baseline and is_condition else _span(baseline or BASELINE_S, "--baseline"),
        neutral=neutral or "",
        window=_span(window, "--window") if window else None,
        bin_s=bin_s,
        measures=tuple(name.strip().lower() for name in ([measures] if isinstance(measures, str) else measures)),
        unit_s=unit_of(unit) if unit else None,
        video_starts=video_starts,
        tier=tier,
        columns=columns or {},
    )


def _span(given: Span | str, option: str) -> Span:
    try:
        start, end = map(float, given.split(":") if isinstance(given, str) else given)
    except TypeError, ValueError:
        start = end = math.nan
    if not -1e9 < start < end < 1e9:
        raise UsageError(f"{option} takes FROM:TO in seconds from the onset, such as -2:0 or 0.5:4, not {given!r}")
    return start, end
