"""The light-field paper's experiments: models 1 to 7, the ways to fuse, and what pre-training gives."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from mien.concurrency import untracked
from mien.datasets.samples import UNLABELLED, Sample, Split, classes_of
from mien.datasets.sources import data_name, fingerprint
from mien.datasets.splits import VAL_SHARE, Splits, folds, hold_out, write_split
from mien.errors import InputError, UsageError
from mien.evaluation.labelling import box_labeller, find_boxes
from mien.files import writing
from mien.nets.lightfield import fuse_decisions
from mien.outputs.rows import Row
from mien.training.engine.loop import check_hardware, fit
from mien.training.engine.run import Plan, Run
from mien.training.engine.task import Context
from mien.training.engine.weights import unpack_into
from mien.training.studies.lightfield_report import FUSIONS, Outcome, report, score
from mien.training.studies.study import Study, folder_name
from mien.training.tasks.lightfield.paper_samples import Stacks
from mien.training.tasks.lightfield.recipes import FIELD_MODELS, FieldRecipe
from mien.training.tasks.registry import load_stage, task_of

PROTOCOLS = ("SSE", "SIE")


class Fold(NamedTuple):
    protocol: str
    folder: Path
    parts: Splits
    fingerprints: dict[Split, str]


class Cell(NamedTuple):
    """One run. Models that come to the same network and start share it."""

    fold: Fold
    recipe: FieldRecipe
    pretraining: str | None
    names: list[str]

    @property
    def run(self) -> Run:
        return Run(self.fold.folder / folder_name(self.names[0]))

    @property
    def answers_file(self) -> Path:
        return self.run.folder / "answers.json"

    @property
    def question(self) -> dict[str, Any]:
        """All that its answers depend on."""
        return {"recipe": self.recipe.stored(), "pretraining": self.pretraining, "data": self.fold.fingerprints}

    def answers(self) -> np.ndarray | None:
        """On the test part, if it has ended. They outlast the run's checkpoint, which is large."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            saved = msgspec.json.decode(self.answers_file.read_bytes(), type=_Answers)
            if saved.question == self.question:
                return np.array(saved.probabilities)
            if not self.run.checkpoint.exists():  # with one, the run goes on or says what differs
                raise UsageError(f"{self.answers_file} is of other settings or data; choose another --out")
        return None


class _Answers(msgspec.Struct):
    question: dict[str, Any]
    probabilities: list[list[float]]


@dataclass(frozen=True, kw_only=True)
class FieldStudy(Study):
    """Several processes may share a folder; each takes the next run that is free."""

    recipe: FieldRecipe
    pretraining: Sequence[Path] = ()  # data sets of plain photos; every model begins with the last
    depth_model: str | None = None
    folds: int = 10
    branches_only: bool = False

    def run(self, data: Path, protocols: Sequence[str], *, crops: bool = False) -> list[Row]:
        check_hardware(self.hardware)
        photos = self._faces(data, protocols, crops)
        all_folds = [
            Fold(
                protocol,
                self.folder / protocol.lower() / f"fold-{number}",
                parts,
                {split: fingerprint(own) for split, own in parts.items()},
            )
            for protocol in protocols
            for number, parts in enumerate(self._splits(photos, protocol), 1)
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        pretrained = {data_name(path): self._pretrain(path, number) for number, path in enumerate(self.pretraining, 1)}
        cells, classes = self._cells(all_folds, list(pretrained)), classes_of(photos)
        number_of = {id(photo): number for number, photo in enumerate(photos)}

        @cache
        def stacks() -> Stacks:
            self.announce("depth and crops")
            whole = replace(self.recipe, net=replace(self.recipe.net, parts=FIELD_MODELS["m7"]))
            return Stacks(photos, classes, whole, Context(folder=self.folder))

        for cell in self._claimed(cells):
            pools = {
                split: stacks().selected([number_of[id(photo)] for photo in own], cell.recipe)
                for split, own in cell.fold.parts.items()
            }
            self._answer(cell, pools, classes, pretrained.get(cell.pretraining or ""), crops)
            self._report(cells, classes, pretrained)
        return self._report(cells, classes, pretrained)

    def _faces(self, data: Path, protocols: Sequence[str], crops: bool) -> list[Sample]:
        photos = self.photos_of(data, self.recipe.modality, crops=crops)
        for column in ("subject", *(["session"] if "SSE" in protocols else [])):
            if not photos or not all(photo.tags.get(column) for photo in photos):
                raise InputError(f"the study needs a manifest with a {column} in each row, unlike {data}")
        if bare := [photo.path for photo in photos if photo.label == UNLABELLED]:
            raise InputError(f"the study needs an expression for each light field, and {bare[0]} has none")
        self.announce("boxes")
        labeller = box_labeller(self.recipe.modality)
        boxed = [_main_face(each) for each in find_boxes(photos, labeller, untracked, reframe=True)]
        if len(boxed) < len(photos):
            missed = min({photo.path for photo in photos} - {photo.path for photo in boxed})
            raise InputError(f"no face was found in {missed}; give its box in the manifest, or pass --crops")
        return boxed

    def _splits(self, photos: Sequence[Sample], protocol: str) -> list[Splits]:
        """SSE tests on each session in turn, and SIE on each fold of people. Other people validate."""
        keys = [photo.tags["session" if protocol == "SSE" else "subject"].casefold() for photo in photos]
        count = len(set(keys)) if protocol == "SSE" else min(self.folds, len(set(keys)))
        fold_of, splits = folds(keys, count), list[Splits]()
        for fold in range(count):
            test, rest = (
                [each for each, key in zip(photos, keys, strict=True) if (fold_of[key] == fold) == side]
                for side in (True, False)
            )
            train, val = hold_out(rest, VAL_SHARE, lambda photo: photo.group)
            if not val or {photo.label for photo in photos} - {photo.label for photo in train}:
                raise InputError(
                    f"{protocol} needs more sessions or subjects, or a fold has a class with none to train on"
                )
            splits.append({"train": train, "val": val, "test": test})
        return splits

    def _pretrain(self, data: Path, number: int) -> Run:
        parts: Any = ("focus", "depth") if self.depth_model else ("focus",)
        recipe = replace(
            self.recipe, net=replace(self.recipe.net, parts=parts), flat=True, depth_model=self.depth_model
        )
        with filelock.FileLock(self.folder / ".pretraining"):
            return self.train(recipe, [data], self.folder / "pretraining" / folder_name(f"{number} {data_name(data)}"))

    def _cells(self, all_folds: Sequence[Fold], pretrained: Sequence[str]) -> list[Cell]:
        """Each model in all its folds before the next, so that a study which is cut short has whole rows."""
        last, cells = pretrained[-1] if pretrained else None, dict[object, Cell]()

        def add(name: str, protocols: Sequence[str], start: str | None, **changes: Any) -> None:
            recipe = replace(self.recipe, net=replace(self.recipe.net, **changes))
            for fold in (each for each in all_folds if each.protocol in protocols):
                cells.setdefault((fold.folder, recipe.net, start), Cell(fold, recipe, start, [])).names.append(name)

        for name, parts in FIELD_MODELS.items():
            if len(parts) == 1 or not self.branches_only:
                add(name.upper(), PROTOCOLS, last, parts=parts)
        for level, fusion in () if self.branches_only else FUSIONS:
            same = "mean" if (level, fusion) == ("decision", "sum") else fusion  # once the answers sum to 1
            add(f"M5 {level} {fusion}", ["SSE"], last, parts=FIELD_MODELS["m5"], level=level, fusion=same)
        for start in (None, *pretrained) if pretrained else ():
            add(f"M1 after {start or 'none'}", ["SSE"], start, parts=FIELD_MODELS["m1"])
        return list(cells.values())

    def _claimed(self, cells: Sequence[Cell]) -> Iterator[Cell]:
        """Those that have not ended, each under a lock. Those that another process holds are waited for at the end."""
        for waits in (False, True):
            for cell in cells:
                cell.run.folder.mkdir(parents=True, exist_ok=True)
                with suppress(filelock.Timeout), filelock.FileLock(cell.run.folder / ".claim", blocking=waits):
                    if cell.answers() is None:
                        yield cell

    def _answer(
        self, cell: Cell, pools: Mapping[Split, Stacks], classes: tuple[str, ...], start: Run | None, crops: bool
    ) -> None:
        """An ordinary run on the fold's manifest, but from stacks that are cut already."""
        run, recipe, task = cell.run, cell.recipe, task_of(cell.recipe, classes)
        self.announce(run.folder.relative_to(self.folder).as_posix())
        manifest, init = cell.fold.folder / "split.csv", str(start.folder.absolute()) if start else None
        plan = Plan(
            recipe=recipe.stored(),
            classes=classes,
            data=(str(manifest.absolute()),),
            crops=crops,
            fingerprint=cell.fold.fingerprints["train"],
            samples=len(pools["train"]),
            init=init,
            version=version("mien"),
        )
        run.require_own()
        run.require_same(plan, FieldRecipe)
        write_split(manifest, cell.fold.parts)
        torch.manual_seed(recipe.seed)
        net = task.build(pretrained=recipe.pretrained and not init and not run.checkpoint.exists())
        if init:
            stage = load_stage(init, [task.stage])
            unpack_into(net, stage.weights, stored_classes=stage.task.classes, classes=classes)
        fit(task, net, pools["train"], pools["val"], run, plan, self.hardware)
        answers = _Answers(cell.question, self.answers_on(run, pools["test"]).tolist())
        with writing(cell.answers_file) as file:
            file.write(msgspec.json.encode(answers))

    def _report(self, cells: Sequence[Cell], classes: tuple[str, ...], pretrained: Mapping[str, Run]) -> list[Row]:
        """Of the models that have ended in all their folds."""
        outcomes = {}
        for protocol in dict.fromkeys(cell.fold.protocol for cell in cells):
            own, by_fold = [cell for cell in cells if cell.fold.protocol == protocol], dict[str, list[Any]]()
            for cell in own:
                for name in cell.names:
                    by_fold.setdefault(name, []).append(cell.answers())
            shares = {name: np.vstack(each) for name, each in by_fold.items() if all(one is not None for one in each)}
            alone = {parts[0]: shares.get(name.upper()) for name, parts in FIELD_MODELS.items() if len(parts) == 1}
            for name, parts in FIELD_MODELS.items():
                if len(parts) > 1 and all(alone[part] is not None for part in parts):
                    logits = torch.tensor(np.array([alone[part] for part in parts])).clamp(min=1e-30).log()
                    shares[f"{name.upper()} frozen"] = fuse_decisions(logits, self.recipe.net.fusion).numpy()
            tests = {cell.fold.folder: cell.fold.parts["test"] for cell in own}
            answers = {name: np.array(classes)[each.argmax(axis=1)] for name, each in shares.items()}
            outcomes[protocol] = Outcome(classes, list(tests.values()), answers)
        scores = [score(protocol, name, outcome) for protocol, outcome in outcomes.items() for name in outcome.answers]
        if scores:
            self.write(report(self.recipe, outcomes, scores, pretrained), scores)
        return scores


def _main_face(photo: Sample) -> Sample:
    labelled = [face for face, label in enumerate(photo.labels) if label != UNLABELLED]
    if len(labelled) > 1:
        raise InputError(f"the study takes one labelled face in each light field, and {photo.path} has more")
    faces = [(photo.boxes[face], photo.labels[face]) for face in labelled]
    return Sample.boxed(photo.path, faces, tags=photo.tags) if faces else photo
