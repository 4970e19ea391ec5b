"""The progress bar of mien predict."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeRemainingColumn

from mien.batch.job import DRAWING, Watcher
from mien.media.listing import Source
from mien.wording import counted

_BYTES_LIKE_A_PHOTO = 30_000  # of video, in the work that they take


@contextmanager
def job_progress(sources: Sequence[Source]) -> Iterator[Watcher]:
    """A video weighs by its size, which needs no decoder to tell."""
    weights = {source.path: _weight(source) for source in sources}
    unit = "photo" if all(source.kind == "photo" for source in sources) else "frame"
    parts = (
        "{task.description}",
        BarColumn(),
        TaskProgressColumn(),
        "{task.fields[rate]}",
        TimeRemainingColumn(),
        "left",
    )
    tasks: dict[str, tuple[TaskID, float]] = {}
    shares, frames = defaultdict[tuple[str, str], float](float), defaultdict[str, int](int)
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:

        def watch(stage: str, source: Source, done: float, new_frames: int) -> None:
            if stage not in tasks:
                total = sum(weights[each.path] for each in sources if stage != DRAWING or each.kind == "video")
                tasks[stage] = bar.add_task(stage, total=total, rate=""), time.monotonic()
            task, started = tasks[stage]
            frames[stage] += new_frames
            elapsed = time.monotonic() - started
            rate = counted(frames[stage], unit) + (f", {frames[stage] / elapsed:.0f}/s" if elapsed > 1 else "")
            bar.update(task, advance=weights[source.path] * (done - shares[stage, source.path]), rate=rate)
            shares[stage, source.path] = done

        yield watch


def _weight(source: Source) -> float:
    with suppress(OSError):
        if source.kind == "video":
            return max(1, Path(source.path).stat().st_size / _BYTES_LIKE_A_PHOTO)
    return 1
