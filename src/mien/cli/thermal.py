"""mien thermal generate, mien study thermal"""

from collections.abc import Sequence
from pathlib import Path

import click

from mien.cli.messages import say
from mien.cli.options import PATH, device_option, overwrite_option, settings_option, workers_option
from mien.errors import UsageError, needs_extra
from mien.outputs.terminal import print_table


@click.group()
def thermal() -> None:
    """Tools for thermal images."""


@thermal.command()
@click.argument("run", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="A folder for the pictures and their labels.csv.")
@click.option(
    "--count", type=click.IntRange(1, 1_000_000), metavar="N", help="By default a quarter of the training set."
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, metavar="N")
@overwrite_option
def generate(run: Path, out: Path, count: int | None, seed: int, overwrite: bool) -> None:
    """Draw synthetic thermal faces from a run of the recipe thermal-gan.

    Example: mien thermal generate runs/gan --out generated/ --count 500
    """
    with needs_extra("train"):
        from mien.training import gan
        from mien.training import run as runs
    say(f"Wrote {gan.generate(runs.Run(run), out, count, seed, overwrite=overwrite)} and its pictures.")


@click.command("thermal")
@click.option(
    "--data", type=PATH, required=True, help="A manifest with the columns path, expression, recording and day."
)
@click.option("--out", type=PATH, default="studies/thermal", metavar="DIR", help="By default studies/thermal.")
@click.option(
    "--recipe", default="thermal-small", metavar="RECIPE|FILE", help="thermal-small, or thermal-paper for B5."
)
@click.option(
    "--gan", default="thermal-gan-small", metavar="RECIPE|FILE", help="thermal-gan-small, or the paper's thermal-gan."
)
@click.option(
    "--protocol", "protocols", multiple=True, help="random, COLUMN or COLUMN=VALUE. May repeat; by default three."
)
@click.option("--search", is_flag=True, help="First tune the paper's settings, one at a time, on validation data.")
@settings_option
@device_option
@workers_option
def study(
    data: Path,
    out: Path,
    recipe: str,
    gan: str,
    protocols: Sequence[str],
    search: bool,
    settings: Sequence[str],
    device: str,
    workers: int,
) -> None:
    """Run the thermal paper's ablation, and write DIR/report.md. The same command resumes.

    Example: mien study thermal --data cftd/ --protocol day=2024-03-03
    """
    with needs_extra("train"):
        from mien.training import recipes, thermal_report, thermal_study
    classifier, generator = recipes.load_recipe(recipe, settings), recipes.load_recipe(gan)
    if not (isinstance(classifier, recipes.FrameRecipe) and isinstance(generator, recipes.GanRecipe)):
        raise UsageError("--recipe must be based on thermal-small or thermal-paper, and --gan on a thermal-gan")
    plan = thermal_study.ThermalStudy(
        out, classifier, generator, search, device, workers, lambda run: say(f"Run {run}")
    )
    scores = thermal_report.write_report(plan, plan.run(data, protocols or thermal_study.PROTOCOLS))
    print_table([list(scores[0]), *([str(value) for value in row.values()] for row in scores)])
    say(f"Wrote {out / 'report.md'}.")
