"""mien train, mien export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli.messages import say, track
from mien.cli.models import print_scores
from mien.cli.predict import Device
from mien.errors import UsageError, needs_extra
from mien.inference.model import load_model


def train(
    recipe: Annotated[
        str, Argument(help="db-mda-n, db-mda-s, yolox-s, reader, or a TOML file.", metavar="RECIPE|FILE")
    ],
    data: Annotated[list[Path], Option(help="A COCO .json file, or the folder of FER+. May repeat.", metavar="PATH")],
    out: Annotated[Path, Option(help="The run's folder.", metavar="RUN")],
    init: Annotated[str | None, Option(help="A model to start from.", metavar="NAME|FILE")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", help="Change the recipe. May repeat.", metavar="KEY=VALUE")
    ] = None,
    device: Device = "cpu",
    workers: Annotated[int, Option(min=0, help="Processes that prepare samples.", metavar="N")] = 0,
) -> None:
    """Train a detector or a reader, and write RUN/model.mien. The same command resumes a stopped run.

    Example: mien train reader --data fer2013/ --out runs/reader --set epochs=5
    """
    with needs_extra("train"):
        from mien.training import recipes, run
        from mien.training import train as training
    folder = run.Run(out)
    training.train(recipes.load_recipe(recipe, settings or []), data, folder, init=init, device=device, workers=workers)
    export([out], overwrite=True)


def export(
    runs: Annotated[list[Path], Argument(help="One run, or a detector's and a reader's.", metavar="RUN...")],
    out: Annotated[Path | None, Option(help="By default model.mien in the first run.", metavar="FILE")] = None,
    base: Annotated[
        str | None,
        Option(help="The model that gives the other stage, or none. By default --init, or default.", metavar="MODEL"),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing file.")] = False,
) -> None:
    """Turn the last checkpoints of runs into one calibrated model file."""
    with needs_extra("train"):
        from mien.training import export as exporting
        from mien.training import run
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
