"""Messages and progress, all on standard error."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from mien.outputs.terminal import printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def csv_stdout() -> TextIO:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="", line_buffering=True)
    return sys.stdout


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. Only a terminal gets a bar."""
    if not (total > 1 and sys.stderr.isatty()):
        yield lambda: None
        return
    # Rich takes a while to import, and a script's run does not need it.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    parts = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)


def track[Item](items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance()
