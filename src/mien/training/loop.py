"""The one training loop, on Lightning."""

import csv
import logging
import math
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import RichProgressBar
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, Sampler

from mien.errors import MienError, UsageError
from mien.files import replacing
from mien.training.gan import GanTask
from mien.training.optimiser import build_optimiser, learning_rate
from mien.training.run import Plan, Run
from mien.training.tasks import Pool, Task
from mien.training.weights import read_checkpoint

GOLDEN_STEP = (5**0.5 - 1) / 2


class Draws(Dataset[Any]):
    """An endless stream of varied samples, in which sample n depends on the seed and n alone."""

    def __init__(self, pool: Pool, seed: int) -> None:
        self.pool, self.seed = pool, seed

    def __getitem__(self, number: int) -> Any:
        # Golden-ratio steps cover the pool as evenly as a shuffle, and need no state to resume.
        place = (np.random.default_rng(self.seed).random() + number * GOLDEN_STEP) % 1
        return self.pool.draw(np.random.default_rng([self.seed, number]), place)


class EpochNumbers(Sampler[int]):
    def __init__(self, length: int, epoch: int) -> None:
        self.length, self.epoch = length, epoch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.epoch * self.length, (self.epoch + 1) * self.length))


class Learner(lightning.LightningModule):
    def __init__(self, task: Task, net: Any, train_pool: Any, run: Run, steps: int) -> None:
        super().__init__()
        self.task, self.net, self.train_pool, self.run, self.steps = task, net, train_pool, run, steps

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return build_optimiser(self.net, self.task.recipe)

    def training_step(self, batch: Any) -> Tensor:
        torch.manual_seed(self.task.recipe.seed * 2**32 + self.global_step)  # the same dropout after a resume
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = learning_rate(self.task.recipe, self.global_step, self.steps)
        loss = self._measure(batch, "train")
        self._require_finite(loss)
        return loss

    def validation_step(self, batch: Any) -> None:
        self._measure(batch, "val")

    def on_train_epoch_end(self) -> None:
        for value in self.net.state_dict().values():
            self._require_finite(value)
        figures = {name: round(float(value), 4) for name, value in sorted(self.trainer.callback_metrics.items())}
        if isinstance(self.task, GanTask):
            review = self.task.review(self.net, self.train_pool, self.run, self.current_epoch + 1)
            figures |= {name: round(value, 2) for name, value in review.items()}
        patience = self.task.recipe.patience
        is_best = patience and figures["val_loss"] < min(self.run.history().get("val_loss", [math.inf]))
        for checkpoint in [self.run.best_checkpoint] * bool(is_best) + [self.run.checkpoint]:
            with replacing(checkpoint) as draft:
                self.trainer.save_checkpoint(draft, weights_only=False)
        with self.run.metrics_file.open("a", newline="") as log:
            header = [] if log.tell() else [["epoch", *figures]]
            csv.writer(log).writerows([*header, [self.current_epoch + 1, *figures.values()]])
        if isinstance(self.task, GanTask):
            self.task.draw_curves(self.run)
        self.trainer.should_stop |= _is_stale(self.run, patience)
        if not sys.stderr.isatty():  # where the bar does not show
            print(f"Epoch {self.current_epoch + 1}: validation loss {figures['val_loss']}", file=sys.stderr)

    def _measure(self, batch: Any, split: str) -> Tensor:
        figures = self.task.measure(self.net, batch)
        for name, value in figures.items():
            shown = name in ("loss", "accuracy")
            self.log(f"{split}_{name}", value, prog_bar=shown, on_step=False, on_epoch=True, batch_size=len(batch[0]))
        return figures["loss"]

    def _require_finite(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise MienError(f"training diverged at step {self.global_step}; any checkpoint is intact; try a lower rate")


def _is_stale(run: Run, patience: int | None) -> bool:
    return patience is not None and run.epochs_since_best() >= patience


def fit(task: Task, net: nn.Module, train: Pool, val: Pool, run: Run, plan: Plan, device: str, workers: int) -> None:
    """Train to the end of the recipe, from the run's checkpoint if it has one."""
    recipe = task.recipe
    if device not in ("cpu", "cuda") or (device == "cuda" and not torch.cuda.is_available()):
        raise UsageError(f"cannot train on {device!r}; use cpu, or cuda with a GPU and a CUDA build of torch")
    epoch_steps = -(-(recipe.epoch_samples or len(train)) // recipe.batch)
    resumed = run.checkpoint.exists()
    epochs_done = read_checkpoint(run.checkpoint)["global_step"] // epoch_steps if resumed else 0
    if epochs_done > recipe.epochs:
        raise UsageError(f"{run.folder} has trained for {epochs_done} epochs already, not {recipe.epochs}")
    run.begin(plan)
    if not resumed:
        for stale in (run.metrics_file, run.best_checkpoint):
            stale.unlink(missing_ok=True)
    if epochs_done == recipe.epochs or (resumed and _is_stale(run, recipe.patience)):
        return

    def loader(samples: Any, sampler: Sampler[int] | None) -> DataLoader[Any]:
        return DataLoader(
            samples,
            recipe.batch,
            sampler=sampler,
            collate_fn=task.collate,
            num_workers=workers,
            persistent_workers=workers > 0,
        )

    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    net = net.to(memory_format=torch.channels_last)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on a set-up that users do not control
        lightning.Trainer(
            accelerator=device,
            devices=1,
            precision=recipe.precision,
            max_epochs=recipe.epochs,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            callbacks=[RichProgressBar(refresh_rate=2, console_kwargs={"stderr": True})],
        ).fit(
            Learner(task, net, train, run, recipe.epochs * epoch_steps),
            loader(Draws(train, recipe.seed), EpochNumbers(epoch_steps * recipe.batch, epochs_done)),
            loader(val, None),
            ckpt_path=run.checkpoint if resumed else None,
            weights_only=True,
        )
