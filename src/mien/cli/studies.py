"""mien study db-mda|lightfield|thermal"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from mien.cli.messages import say
from mien.cli.options import PATH, crops_option, data_option, device_option, settings_option, workers_option
from mien.errors import UsageError, needs_extra
from mien.outputs.terminal import print_table


@click.group()
def study() -> None:
    """Rerun a paper's experiments. Each writes DIR/report.md and DIR/scores.csv, and the same command resumes."""


def _study(name: str, small: str, paper: str) -> Callable[[Callable[..., None]], click.Command]:
    out = click.option("--out", type=PATH, default=f"studies/{name}", metavar="DIR", help=f"By default studies/{name}.")
    recipe = click.option("--recipe", default=small, metavar="RECIPE|FILE", help=f"{small}, or the paper's {paper}.")
    return lambda function: study.command(name)(
        data_option(out(recipe(settings_option(device_option(workers_option(function))))))
    )


@_study("db-mda", "db-mda-small", "db-mda-s")
@click.option("--test", type=PATH, metavar="PATH", help="Data to test on; by default --data's test or validation part.")
@click.option("--seeds", type=click.IntRange(min=1), default=3, metavar="N", help="Runs of each row; 3 by default.")
def db_mda(data: Path, recipe: str, settings: Sequence[str], test: Path | None, seeds: int, **common: Any) -> None:
    """The six rows of the DB-MDA paper's ablation, and the network without fusion blocks.

    Example: mien study db-mda --data RAF-DB/basic --recipe db-mda-s --set backbone_weights=yolox_s.pth --device cuda
    """
    with needs_extra("train"):
        from mien.training.studies.dbmda import DetectorStudy
        from mien.training.tasks.detector.recipes import DetectorRecipe
    plan = DetectorStudy(recipe=_recipe(recipe, settings, DetectorRecipe), seeds=seeds, **_common(**common))
    _show(plan.run(data, test), plan.folder, 6)


@_study("lightfield", "lightfield-small", "lightfield-m7")
@click.option(
    "--protocol",
    "protocols",
    type=click.Choice(["SSE", "SIE"], case_sensitive=False),
    multiple=True,
    help="By default both.",
)
@click.option("--folds", type=click.IntRange(min=2), default=10, metavar="N", help="The folds of SIE; 10 by default.")
@click.option(
    "--pretrain", type=PATH, multiple=True, help="Plain photos to pre-train on. May repeat; the last is used."
)
@click.option("--depth-model", type=PATH, metavar="FILE.onnx", help="Gives those photos depth maps.")
@click.option("--branches-only", is_flag=True, help="Train only models 1 to 3, and fuse their answers for the others.")
@crops_option
def lightfield(
    data: Path,
    recipe: str,
    settings: Sequence[str],
    protocols: Sequence[str],
    folds: int,
    pretrain: Sequence[Path],
    depth_model: Path | None,
    branches_only: bool,
    crops: bool,
    **common: Any,
) -> None:
    """Models 1 to 7 under SSE and SIE, the ways to fuse, and what pre-training gives.

    Example: mien study lightfield --data lffd.csv --recipe lightfield-m7 --pretrain CK+48 --pretrain AffectNet
    """
    if depth_model and not pretrain:
        raise UsageError("--depth-model goes with --pretrain")
    with needs_extra("train"):
        from mien.training.studies.lightfield import PROTOCOLS, FieldStudy
        from mien.training.tasks.lightfield.recipes import FieldRecipe
    plan = FieldStudy(
        recipe=_recipe(recipe, settings, FieldRecipe),
        pretraining=pretrain,
        depth_model=str(depth_model) if depth_model else None,
        folds=folds,
        branches_only=branches_only,
        **_common(**common),
    )
    _show(plan.run(data, [name.upper() for name in protocols] or PROTOCOLS, crops=crops), plan.folder, 6)


@_study("thermal", "thermal-small", "thermal-paper")
@click.option(
    "--gan", default="thermal-gan-small", metavar="RECIPE|FILE", help="thermal-gan-small, or the paper's thermal-gan."
)
@click.option(
    "--protocol", "protocols", multiple=True, help="random, COLUMN or COLUMN=VALUE. May repeat; by default three."
)
@click.option("--search", is_flag=True, help="First tune the paper's settings, one at a time, on validation data.")
def thermal(
    data: Path, recipe: str, settings: Sequence[str], gan: str, protocols: Sequence[str], search: bool, **common: Any
) -> None:
    """The thermal paper's ablation, from a manifest with the columns path, expression, recording and day.

    Example: mien study thermal --data cftd/ --protocol day=2024-03-03
    """
    with needs_extra("train"):
        from mien.training.studies.thermal import PROTOCOLS, ThermalStudy
        from mien.training.studies.thermal_report import write_report
        from mien.training.tasks.gan.recipes import GanRecipe
        from mien.training.tasks.thermal.recipes import FrameRecipe
    plan = ThermalStudy(
        recipe=_recipe(recipe, settings, FrameRecipe),
        gan=_recipe(gan, (), GanRecipe),
        search=search,
        **_common(**common),
    )
    _show(write_report(plan, plan.run(data, protocols or PROTOCOLS)), plan.folder, 7)


def _recipe[Kind](name: str, settings: Sequence[str], kind: type[Kind]) -> Kind:
    from mien.training.settings import load_recipe
    from mien.training.tasks.registry import RECIPES

    if not isinstance(recipe := load_recipe(name, settings), kind):
        fitting = [each for each in RECIPES if isinstance(RECIPES[each], kind)]
        raise UsageError(f"{name} does not fit here; base it on one of {', '.join(fitting)}")
    return recipe


def _common(out: Path, device: str, workers: int) -> dict[str, Any]:
    from mien.training.engine.processes import Hardware

    return {"folder": out, "hardware": Hardware(device, workers), "announce": lambda run: say(f"Run {run}"), "say": say}


def _show(scores: Sequence[dict[str, Any]], folder: Path, columns: int) -> None:
    print_table([list(scores[0])[:columns], *([str(value) for value in row.values()][:columns] for row in scores)])
    say(f"Wrote {folder / 'report.md'}.")
