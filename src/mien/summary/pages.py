"""Self-contained HTML pages, in which all text stays text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from mien.outputs.annotation import colours_of
from mien.outputs.terminal import printable
from mien.wording import counted, noun_for


def write_page(path: Path, template: str, **values: Any) -> None:
    page_of(template).stream(values).dump(str(path), encoding="utf-8")


def page_of(template: str) -> jinja2.Template:
    """`template` is a path within the package."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader("mien", "."), autoescape=True, trim_blocks=True)
    pages.undefined = jinja2.StrictUndefined
    pages.filters |= {"clock": clock, "printable": printable, "percent": _percent, "thousands": "{:,}".format}
    pages.filters |= {"counted": counted, "noun_for": noun_for, "duration": _duration}
    return pages.get_template(template)


def css_colours(classes: Sequence[str]) -> dict[str, str]:
    return {name: f"#{bytes(colour).hex()}" for name, colour in colours_of(classes).items()}


def clock(seconds: float, tenths: bool = False) -> str:
    minutes, rest = divmod(round(seconds, 1 if tenths else 0), 60)
    start = "{}:{:02}".format(*divmod(int(minutes), 60)) if minutes >= 60 else int(minutes)
    return f"{start}:{rest:04.1f}" if tenths else f"{start}:{rest:02.0f}"


def _duration(seconds: float) -> str:
    if seconds >= 59.95:
        return "{} min {} s".format(*divmod(round(seconds), 60))
    return "<0.1 s" if seconds < 0.05 else f"{seconds:.1f} s"


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
