"""The report of a run, from its journal."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from mien.batch.journal import DECODER_FAULT, Journal
from mien.batch.settings import Settings
from mien.files import replacing
from mien.media.listing import Source
from mien.outputs.rows import Row
from mien.summary import SMOOTH_S
from mien.summary.portraits import CameraPortraits
from mien.summary.recording import recording_of
from mien.summary.report import Report
from mien.summary.sources import Found, find_source
from mien.summary.timeline import timelines_of


def write_report(
    target: Path,
    journal: Journal,
    settings: Settings,
    classes: tuple[str, ...],
    results: Iterable[tuple[Source, Iterable[Row]]],
    portraits: Mapping[str, CameraPortraits],
    *,
    unfinished: bool,
    skipped: Mapping[str, str],
) -> None:
    page = Report(settings, SMOOTH_S)
    for (path, _, kind), rows in results:
        recording = recording_of(path, classes, rows)
        find = partial(find_source, path, journal.origin(path), [Path()])
        if kind == "camera" or DECODER_FAULT in recording.failure:
            find = partial(Found, None, "it cannot be read again")
        page.add(recording, timelines_of(recording), find, portraits.get(path))
    with replacing(target) as draft:
        page.write(draft, unfinished=unfinished, skipped=skipped)
        journal.own(draft)
