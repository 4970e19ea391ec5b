"""A study's tables: trials, curves, and who lost how much data."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mien.datasets.times import MAY_BE_THOUSANDS
from mien.outputs.rows import Row
from mien.outputs.tables import Columns
from mien.summary.study.signals import ratio
from mien.summary.study.sittings import Sitting
from mien.summary.study.study import Study

type Table = tuple[Columns, Iterator[Row]]

POOR_SHARE = 0.5  # an event with less usable time counts as poor
_WHOSE: Columns = {"source": str, "track": int, "name": str}
_EVENT: Columns = {"event": int, "condition": str, "onset_s": float, "offset_s": float}
_FIGURES = ("mean", "peak", "peak_latency_s", "baseline", "change", "usable_share")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?(e[-+]?\d{1,2})?", re.ASCII)  # 007 is a name


def trials(study: Study) -> Table:
    carried = _carried(study)
    columns = _WHOSE | _EVENT | dict(carried.values()) | {"measure": str} | dict.fromkeys(_FIGURES, float)

    def rows() -> Iterator[Row]:
        for sitting in study.sittings:
            means, shares = ratio(sitting.sums, sitting.times), ratio(sitting.times, sitting.lengths[:, None])
            parts = [means, sitting.peaks, sitting.latencies, sitting.baselines, means - sitting.baselines]
            figures = _cells(np.dstack([*parts, np.nan_to_num(shares)]))
            for (number, event), own in zip(sitting.events, figures, strict=True):
                times = {"onset_s": event.onset_s, "offset_s": None if np.isnan(event.offset_s) else event.offset_s}
                shared = _whose(sitting) | {"event": number, "condition": event.condition} | times
                for name, cell in event.others.items():
                    column, kind = carried[name]
                    shared[column] = kind(cell if kind is str else cell.replace(",", ".")) if cell else None
                known = dict(zip(sitting.measures, own, strict=True))
                for measure in study.measures:
                    values = zip(_FIGURES, known[measure], strict=True) if measure in known else [("usable_share", 0.0)]
                    yield {**shared, "measure": measure, **dict(values)}

    return columns, rows()


def curves(study: Study) -> Table:
    columns = _WHOSE | {
        "condition": str,
        "measure": str,
        "time_s": float,
        "mean": float,
        "change": float,
        "events": int,
    }

    def rows() -> Iterator[Row]:
        times = _cells(study.edges)
        for sitting in study.sittings:
            for condition, curve in sitting.curves.items():
                figures = _cells(np.dstack([ratio(*curve[:2]).T, ratio(*curve[2:]).T, curve.counts.T]))
                for measure, bins in zip(sitting.measures, figures, strict=True):
                    shared = _whose(sitting) | {"condition": condition, "measure": measure}
                    for time_s, (mean, change, count) in zip(times, bins, strict=False):
                        yield {**shared, "time_s": time_s, "mean": mean, "change": change, "events": int(count)}

    return columns, rows()


def losses(study: Study) -> Table:
    counts = dict.fromkeys(("events", "poor_events", "without_baseline"), int)
    columns = _WHOSE | counts | {"usable_share": float, "reasons": str, "baseline_source": str}
    return columns, map(loss_of, study.sittings)


def loss_of(sitting: Sitting) -> Row:
    lengths, lost = sitting.lengths, sum(sitting.lost.values(), np.zeros(len(sitting.events)))
    shares = {reason: float(each.sum() / (lengths.sum() or 1)) for reason, each in sitting.lost.items()}
    reasons = sorted((reason for reason in shares if shares[reason] >= 5e-4), key=lambda reason: -shares[reason])
    return _whose(sitting) | {
        "events": len(lengths),
        "poor_events": int((lost > (1 - POOR_SHARE) * lengths + 1e-6).sum()),
        "without_baseline": int(np.isnan(sitting.baselines).all(axis=1).sum()),
        "usable_share": round(1 - sum(shares.values()), 4) + 0.0 if lengths.any() else None,
        "reasons": "; ".join(f"{reason} {shares[reason]:.1%}" for reason in reasons) or None,
        "baseline_source": sitting.baseline_source or None,
    }


def _whose(sitting: Sitting) -> Row:
    return {"source": sitting.source, "track": sitting.track, "name": sitting.name}


def _cells(values: np.ndarray) -> list[Any]:
    """Rounded, with None for NaN. Adding zero turns -0.0 into 0.0."""
    return np.where(np.isnan(values), np.array(None), values.round(4) + 0.0).tolist()


def _carried(study: Study) -> dict[str, tuple[str, type]]:
    """For each other column of the events files, its name and type in the trials."""
    cells = dict[str, list[str]]()
    for event in (event for sitting in study.sittings for _, event in sitting.events):
        for name, cell in event.others.items():
            cells.setdefault(name, []).append(cell)
    taken, carried = {*_WHOSE, *_EVENT, "measure", *_FIGURES}, {}
    for name, own in cells.items():
        column = name
        while column.casefold() in taken or (column != name and column in cells):
            column = f"event_{column}"
        carried[name] = column, _kind([cell for cell in own if cell])
    return carried


def _kind(cells: Sequence[str]) -> type:
    if not cells or not all(map(_NUMBER.fullmatch, cells)):
        return str
    if all(cell.lstrip("-").isdigit() for cell in cells):
        return int
    with_commas = [cell for cell in cells if "," in cell]
    return str if with_commas and all(map(MAY_BE_THOUSANDS.fullmatch, with_commas)) else float
