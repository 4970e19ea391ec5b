"""Options that several commands share."""

import os
import re
from pathlib import Path

import click


class _Time(click.ParamType):
    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", value):
            self.fail(f"{value!r} is neither seconds, as 90.5, nor a time, as 1:30 or 1:02:30")
        return sum(float(part) * 60**place for place, part in enumerate(reversed(value.split(":"))))


def _html(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("a report's name ends with .html")
    return path


PATH, TIME = click.Path(path_type=Path), _Time()

device_option = click.option("--device", default="cpu", metavar="NAME", help="cpu, the default, or cuda.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace earlier results.")
settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change the recipe. May repeat."
)
workers_option = click.option(
    "--workers", type=click.IntRange(min=0), default=0, metavar="N", help="Processes that prepare samples."
)
report_option = click.option("--report", type=PATH, callback=_html, metavar="FILE.html", help="A page to read.")


def means_folder(given: str) -> bool:
    return given.endswith(("/", os.sep)) or Path(given).is_dir()
