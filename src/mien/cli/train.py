"""mien train, mien export"""

from collections.abc import Sequence
from pathlib import Path

import click

from mien.cli.messages import say, track
from mien.cli.models import print_scores
from mien.cli.options import PATH, device_option, overwrite_option
from mien.errors import UsageError, needs_extra


@click.command()
@click.argument("recipe", metavar="RECIPE|FILE")
@click.option("--data", type=PATH, required=True, multiple=True, help="A COCO .json file or FER+'s folder. May repeat.")
@click.option("--out", type=PATH, required=True, metavar="RUN", help="The run's folder.")
@click.option("--init", metavar="NAME|FILE", help="A model to start from.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change the recipe. May repeat.")
@device_option
@click.option("--workers", type=click.IntRange(min=0), default=0, metavar="N", help="Processes that prepare samples.")
def train(
    recipe: str, data: Sequence[Path], out: Path, init: str | None, settings: Sequence[str], device: str, workers: int
) -> None:
    """Train a detector or a reader, and write RUN/model.mien. The same command resumes a stopped run.

    RECIPE is db-mda-n, db-mda-n-mined, db-mda-s, yolox-s or reader; FILE is TOML that changes one.

    Example: mien train reader --data fer2013/ --out runs/reader --set epochs=5
    """
    with needs_extra("train"):
        from mien.training import recipes, run
        from mien.training import train as training
    folder = run.Run(out)
    say("Reading the data.")
    training.train(
        recipes.load_recipe(recipe, settings), data, folder, init=init, device=device, workers=workers, track=track
    )
    _export([out], overwrite=True)


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH, metavar="RUN...")
@click.option("--out", type=PATH, metavar="FILE", help="By default model.mien in the first run.")
@click.option("--base", metavar="NAME|FILE|none", help="Gives the other stage; by default --init's, or default.")
@overwrite_option
def export(runs: Sequence[Path], out: Path | None, base: str | None, overwrite: bool) -> None:
    """Turn a run's last checkpoint, or a detector's and a reader's, into one calibrated model file."""
    _export(runs, out, base, overwrite=overwrite)


def _export(runs: Sequence[Path], out: Path | None = None, base: str | None = None, *, overwrite: bool) -> None:
    with needs_extra("train"):
        from mien.training import export as exporting
        from mien.training import run
    from mien.inference.model import load_model

    folders = [run.Run(path) for path in runs]
    target = out or folders[0].model_file
    if target.suffix != ".mien":
        raise UsageError(f"a model file's name ends with .mien, unlike {target}")
    if target.exists() and not overwrite:
        raise UsageError(f"{target} exists; pass --overwrite to replace it, or choose another --out")
    base = base or ("none" if len(runs) > 1 else folders[0].plan().init or "default")
    name = out.stem if out else runs[0].resolve().name
    say("Exporting, calibrating and scoring on the validation data.")
    model = exporting.export(folders, name, None if base == "none" else load_model(base), track)
    model.save(target)
    print_scores(model.card.scores)
    say(f"Wrote {target}: {' + '.join(model.card.stages)}, {model.label}.")
