"""The options of `mien summarize` that make a study."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from mien.cli.options import PATH
from mien.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from mien.summary.study.plan import Plan
    from mien.summary.study.writing import StudyFiles


def _pairs(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    pairs = [text.rpartition("=")[::2] for text in texts]
    if option.name == "columns" and not all(role for role, _ in pairs):
        raise click.BadParameter("write it as ROLE=NAME, such as condition=emotion")
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("it is given twice for the same thing")
    return dict(pairs)


_OPTIONS = [
    click.option("--events", type=PATH, multiple=True, metavar="FILE|DIR", help="Stimulus times. May repeat."),
    click.option("--trials", type=PATH, metavar="FILE", help="A row for each person, event and measure."),
    click.option("--curves", type=PATH, metavar="FILE", help="A row for each person, condition, measure and bin."),
    click.option("--losses", type=PATH, metavar="FILE", help="Who lost how much data, and why."),
    click.option("--figures", type=PATH, metavar="DIR", help="A study's figures as SVG files."),
    click.option("--baseline", metavar="FROM:TO|CONDITION", help="Seconds from each onset; -1:0 by default."),
    click.option("--neutral", metavar="WORD", help="Recordings with this word in their path are the baseline."),
    click.option("--window", metavar="FROM:TO", help="Measure these seconds from each onset, not the event's own."),
    click.option("--bin", "bin_s", type=float, metavar="SECONDS", help="The length of a curve's bins."),
    click.option("--measure", "measures", multiple=True, metavar="NAME", help="Only this measure. May repeat."),
    click.option("--unit", metavar="s|ms|min|25fps", help="What the events' times count."),
    click.option(
        "--video-start",
        multiple=True,
        callback=_pairs,
        metavar="[VIDEO=]TIME",
        help="What the events' clock showed when the video began. May repeat.",
    ),
    click.option("--tier", "--stimulus", metavar="NAME", help="The ELAN tier or PsychoPy stimulus with the events."),
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=_pairs,
        metavar="ROLE=NAME",
        help="The events' column for the onset, condition, participant and so on. May repeat.",
    ),
]


def study_options[Command: Callable[..., Any]](command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def study_of(options: dict[str, Any], report: Path | None) -> tuple[Plan | None, StudyFiles]:
    """From these options' values. There is no plan without --events."""
    from mien.summary.study.plan import plan_of
    from mien.summary.study.writing import StudyFiles

    if not options["events"]:
        given = [each for each in click.get_current_context().command.params if options.get(each.name or "")]
        if given:
            raise UsageError(f"{given[0].opts[0]} needs --events")
        return None, StudyFiles()
    files = StudyFiles(*((options | {"report": report})[name] for name in StudyFiles._fields))
    if not any(files):
        raise UsageError("say what to make of the events: --trials, --curves, --losses, --figures or --report")
    return plan_of(**{name: each for name, each in options.items() if name not in ("events", *files._fields)}), files
