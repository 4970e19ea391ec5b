"""mien train, mien export"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import click

from mien.cli.messages import say, track
from mien.cli.models import print_scores
from mien.cli.options import (
    DATA_HELP,
    PATH,
    check_model_name,
    crops_option,
    device_option,
    modality_option,
    overwrite_option,
    settings_option,
    workers_option,
)
from mien.errors import UsageError, needs_extra
from mien.modalities import AUTO, modality_named


@click.command()
@click.argument("recipe", metavar="RECIPE|FILE")
@click.option("--data", type=PATH, required=True, multiple=True, help=f"{DATA_HELP} May repeat.")
@click.option("--out", type=PATH, required=True, metavar="RUN", help="The run's folder.")
@click.option("--init", metavar="NAME|FILE|RUN", help="A model or a run to start from.")
@settings_option
@modality_option
@crops_option
@device_option
@click.option(
    "--devices", type=click.IntRange(min=1), default=1, metavar="N", help="GPUs or CPU processes on each machine."
)
@click.option("--machines", type=click.IntRange(min=1), default=1, metavar="N", help="Each runs this same command.")
@workers_option
def train(
    recipe: str,
    data: Sequence[Path],
    out: Path,
    init: str | None,
    settings: Sequence[str],
    modality: str,
    crops: bool,
    device: str,
    devices: int,
    machines: int,
    workers: int,
) -> None:
    """Train a model, and write RUN/model.mien and RUN/report.html. The same command resumes a stopped run.

    RECIPE is finetune, which starts from a shipped model and takes any classes, or another from docs/training.md. FILE
    is TOML that changes one.

    Example: mien train finetune --data my-faces/ --out runs/mine
    """
    with needs_extra("train"):
        from mien.training import train as training
        from mien.training.engine.processes import Hardware
        from mien.training.engine.run import Run
        from mien.training.settings import FINETUNE, base_of, load_recipe
        from mien.training.tasks.registry import task_of
    from mien.datasets.layouts import read_with_problems
    from mien.inference.model import DEFAULT_NAMES, load_model, model_name

    say("Reading the data.")
    if tunes := base_of(recipe) == FINETUNE:
        is_known = modality != AUTO or init not in (None, *DEFAULT_NAMES)
        of_data = modality if is_known else read_with_problems(data[0], AUTO, crops=crops)[0].modality
        init = str(model_name(init or "default", of_data))
    chosen = load_recipe(recipe, settings, load_model(str(init)).card if tunes else None)
    if modality not in (AUTO, chosen.modality):
        raise UsageError(f"this recipe trains a model for {chosen.modality} input, not {modality}")
    run, hardware = Run(out), Hardware(device, workers, devices, machines)
    if not training.train(chosen, data, run, init=init, crops=crops, hardware=hardware, track=track, say=say):
        return
    if advice := task_of(chosen).use_without_model(run):
        say(advice)
    else:
        _export([out], test=tunes, overwrite=True)


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH, metavar="RUN...")
@click.option("--out", type=PATH, metavar="FILE", help="By default model.mien in the first run.")
@click.option("--base", metavar="NAME|FILE|none", help="Gives the other stages; by default --init's, or default.")
@click.option("--test", is_flag=True, help="Also score the data's test split, and lead the card with it.")
@overwrite_option
def export(runs: Sequence[Path], out: Path | None, base: str | None, test: bool, overwrite: bool) -> None:
    """Turn a run's checkpoint, or one for each stage, into one calibrated model file.

    Example: mien export runs/detector runs/reader --out mine.mien
    """
    _export(runs, out, base, test=test, overwrite=overwrite)


def _export(
    runs: Sequence[Path], out: Path | None = None, base: str | None = None, *, test: bool, overwrite: bool
) -> None:
    with needs_extra("train"):
        from mien.training.engine.run import Run
        from mien.training.export import model as exporting
        from mien.training.tasks.registry import stored_task
    from mien.evaluation.diagnostics import diagnose
    from mien.evaluation.report import write_report
    from mien.inference.model import load_model

    folders = [Run(path) for path in runs]
    check_model_name(target := out or folders[0].model_file, overwrite)
    init, tasks = folders[0].plan().init, [stored_task(folder.plan()) for folder in folders]
    if {task.stage for task in tasks} >= set(exporting.ANSWERING):
        base = base or "none"
    elif not base:
        base = init if init and not Path(init).is_dir() else modality_named(tasks[0].recipe.modality).finder
    name = out.stem if out else runs[0].resolve().name
    say("Exporting, calibrating and scoring.")
    kept = None if base == "none" else load_model(base)
    model, evaluations = exporting.export(folders, name, kept, track, test=test, say=say)
    model.save(target)
    print_scores(model.card.scores)
    if model.card.note:
        say(model.card.note)
    say(f"Wrote {target}: {' + '.join(model.card.stages)}, {model.label}.")
    if not out and evaluations:
        first = dataclasses.replace(evaluations[0], model=model)
        write_report(folders[0].report_file, first, diagnose(first), first.note)
        say(f"Wrote {folders[0].report_file}.")
