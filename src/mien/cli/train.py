"""mien train, mien export"""

from collections.abc import Sequence
from pathlib import Path

import click

from mien.cli.messages import say, track
from mien.cli.models import print_scores
from mien.cli.options import PATH, device_option, overwrite_option, settings_option, workers_option
from mien.errors import UsageError, needs_extra


@click.command()
@click.argument("recipe", metavar="RECIPE|FILE")
@click.option(
    "--data", type=PATH, required=True, multiple=True, help="COCO .json, manifest .csv or FER+'s folder. May repeat."
)
@click.option("--out", type=PATH, required=True, metavar="RUN", help="The run's folder.")
@click.option("--init", metavar="NAME|FILE", help="A model to start from.")
@settings_option
@device_option
@workers_option
def train(
    recipe: str, data: Sequence[Path], out: Path, init: str | None, settings: Sequence[str], device: str, workers: int
) -> None:
    """Train a detector or a reader, and write RUN/model.mien. The same command resumes a stopped run.

    RECIPE is db-mda-n, db-mda-n-mined, db-mda-s, yolox-s, reader, or thermal-detector, -reader, -paper, -small, -gan
    or -gan-small; FILE is TOML that changes one.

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
    if isinstance(folder.plan().recipe, recipes.GanRecipe):
        say(f"See {out / 'curves.png'} and {out / 'samples'}; draw from it with mien thermal generate.")
    else:
        _export([out], overwrite=True)


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH, metavar="RUN...")
@click.option("--out", type=PATH, metavar="FILE", help="By default model.mien in the first run.")
@click.option("--base", metavar="NAME|FILE|none", help="Gives the other stage; by default --init's, or default.")
@click.option("--test", is_flag=True, help="Also score each manifest's test split, and lead the card with it.")
@overwrite_option
def export(runs: Sequence[Path], out: Path | None, base: str | None, test: bool, overwrite: bool) -> None:
    """Turn a run's last checkpoint, or a detector's and a reader's, into one calibrated model file."""
    _export(runs, out, base, test=test, overwrite=overwrite)


def _export(
    runs: Sequence[Path], out: Path | None = None, base: str | None = None, *, test: bool = False, overwrite: bool
) -> None:
    with needs_extra("train"):
        from mien.training import export as exporting
        from mien.training import run
    from mien.inference.model import load_model, model_name

    folders = [run.Run(path) for path in runs]
    target = out or folders[0].model_file
    if target.suffix != ".mien":
        raise UsageError(f"a model file's name ends with .mien, unlike {target}")
    if target.exists() and not overwrite:
        raise UsageError(f"{target} exists; pass --overwrite to replace it, or choose another --out")
    plan = folders[0].plan()
    base = base or ("none" if len(runs) > 1 else plan.init or str(model_name("default", plan.recipe.modality)))
    name = out.stem if out else runs[0].resolve().name
    say("Exporting, calibrating and scoring on the validation data.")
    model = exporting.export(folders, name, None if base == "none" else load_model(base), track, test=test)
    model.save(target)
    print_scores(model.card.scores)
    if model.card.note:
        say(model.card.note)
    say(f"Wrote {target}: {' + '.join(model.card.stages)}, {model.label}.")
