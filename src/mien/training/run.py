"""The folder of a training run."""

import csv
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mien.errors import ModelError, UsageError
from mien.files import replacing
from mien.training.recipes import Recipe

FORMAT = 1


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """What a run was started with."""

    format: int = FORMAT
    recipe: Recipe
    classes: tuple[str, ...]
    data: tuple[str, ...]  # absolute paths
    fingerprint: str
    samples: int
    init: str | None  # the model that it started from


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def plan_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "last.ckpt"

    @property
    def best_checkpoint(self) -> Path:
        return self.folder / "best.ckpt"

    @property
    def result(self) -> Path:
        """The checkpoint to use: the best, if the recipe keeps one."""
        return self.best_checkpoint if self.best_checkpoint.exists() else self.checkpoint

    @property
    def metrics_file(self) -> Path:
        return self.folder / "metrics.csv"

    def history(self) -> dict[str, list[float]]:
        """Each metric for each epoch so far."""
        if not self.metrics_file.exists():
            return {}
        with self.metrics_file.open(newline="") as lines:
            return {name: list(map(float, values)) for name, *values in zip(*csv.reader(lines), strict=True)}

    def epochs_since_best(self) -> int:
        losses = self.history().get("val_loss", [0])
        return len(losses) - 1 - losses.index(min(losses))

    @property
    def model_file(self) -> Path:
        return self.folder / "model.mien"

    def plan(self) -> Plan:
        try:
            plan = msgspec.json.decode(self.plan_file.read_bytes(), type=Plan)
        except (OSError, msgspec.DecodeError) as error:
            raise ModelError(f"{self.folder} is not a training run: {error}") from error
        if plan.format > FORMAT:
            raise ModelError(f"{self.folder} was made by a later mien; upgrade to open it")
        return plan

    def begin(self, plan: Plan) -> None:
        """Record the plan. A run that has a checkpoint may change only its length and where its data lies."""
        if self.checkpoint.exists():
            earlier = self.plan()
            moved = replace(earlier, data=plan.data, recipe=replace(earlier.recipe, epochs=plan.recipe.epochs))
            if changed := [name for name in plan.__struct_fields__ if getattr(moved, name) != getattr(plan, name)]:
                raise UsageError(
                    f"{self.folder} holds a run that differs in {', '.join(changed)}; choose another --out"
                )
        elif self.model_file.exists():
            raise UsageError(f"{self.model_file} exists, with no checkpoint to resume; choose another --out")
        with replacing(self.plan_file) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(plan)))
