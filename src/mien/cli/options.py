"""Options that several commands share."""

import os
import re
from pathlib import Path

import click

from mien.errors import UsageError
from mien.modalities import AUTO, NAMES
from mien.outputs.targets import refuse_to_replace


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

DATA_HELP = "Class folders, a CSV manifest, ELAN files, COCO, YOLO, Pascal VOC, or a data set as it is published."

data_option = click.option("--data", type=PATH, required=True, help=DATA_HELP)
device_option = click.option(
    "--device", default="cpu", metavar="NAME", help="cpu, the default, cuda, or another in the docs."
)
json_option = click.option("--json", "prints_json", is_flag=True, help="Print JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace earlier results.")
settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change the recipe. May repeat."
)
workers_option = click.option(
    "--workers", type=click.IntRange(min=0), default=0, metavar="N", help="Processes that prepare samples."
)
modality_option = click.option(
    "--modality",
    type=click.Choice([AUTO, *NAMES]),
    default=AUTO,
    help="auto knows thermal cameras' own files, and folders with a parameters.cfg.",
)
model_option = click.option("--model", default="default", metavar="NAME|FILE", help="A shipped model or a .mien file.")
crops_option = click.option("--crops", is_flag=True, help="Each picture is one face already.")
grid_option = click.option("--grid", metavar="ROWSxCOLUMNS", help="The rows and columns of a light field's views.")
swap_option = click.option("--swap-near-far", is_flag=True, help="The light field's views run backwards both ways.")
depth_option = click.option("--depth", type=PATH, metavar="FILE", help="Your own depth map of the light field.")
report_option = click.option(
    "--report", type=PATH, callback=_html, metavar="FILE.html", help="Also write a report as a web page."
)


def check_model_name(path: Path, overwrite: bool, *inputs: Path) -> None:
    if path.suffix != ".mien":
        raise UsageError(f"a model file's name ends with .mien, unlike {path}")
    refuse_to_replace(path, overwrite, *inputs)


def means_folder(given: str) -> bool:
    return given.endswith(("/", os.sep)) or Path(given).is_dir()
