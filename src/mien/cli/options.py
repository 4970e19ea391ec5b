"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

device_option = click.option("--device", default="cpu", metavar="NAME", help="cpu, the default, or cuda.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace earlier results.")
