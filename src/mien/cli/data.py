"""mien data check"""

import sys
from dataclasses import replace
from pathlib import Path

import click

from mien.cli.messages import say, track
from mien.cli.options import PATH, modality_option, overwrite_option, refuse_to_replace
from mien.outputs.terminal import print_table, printable
from mien.wording import counted


@click.group()
def data() -> None:
    """Tools for labelled data."""


@data.command()
@click.argument("path", type=PATH)
@click.option("--report", type=PATH, metavar="FILE.html", help="A page with a contact sheet, and every fault.")
@modality_option
@overwrite_option
def check(path: Path, report: Path | None, modality: str, overwrite: bool) -> None:
    """Count a data set's faces, and name what would spoil training. Exits with 1 if anything does.

    Example: mien data check my-faces/ --report check.html
    """
    from mien.datasets.layouts import read_with_problems
    from mien.datasets.screening import Screening
    from mien.datasets.sources import data_name
    from mien.evaluation import check as checking

    if report:
        refuse_to_replace(report, overwrite, path)
    dataset, problems = read_with_problems(path, modality)
    checked = checking.check(replace(dataset, screening=Screening(track)), problems)
    held_out = "; mien holds out the validation part" if checked.is_split_by_mien else ""
    print(f"{counted(len(checked.entries), 'picture')}, read as {checked.layout}{held_out}.\n")
    rows = [[label, *(f"{counts[label]:,}" for counts in checked.counts.values())] for label in checked.labels]
    rows += [["(subjects)", *(f"{checked.groups[split]:,}" for split in checked.counts)]] * bool(checked.groups)
    print_table([["faces", *checked.counts], *rows])
    print("", *map(printable, checked.notes), "", sep="\n")
    for kind, faults in checked.faults.items():
        print(f"{kind}: {f'{len(faults):,}' if faults else 'none'}")
        for fault in faults:
            print(f"  {printable(fault.text)}")
    if report:
        checking.write_sheet(report, checked, data_name(path))
    say(f"Wrote {report}." if report else "For a contact sheet, add --report check.html.")
    sys.exit(any(checked.faults.values()))
