"""What training, export and explanation need to know of a network. They know nothing else of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from torch import Tensor, nn
from torch.export import Dim
from torch.utils.data import default_collate

from mien.concurrency import Progress, untracked
from mien.datasets.samples import Sample, on_disk
from mien.errors import InputError, UsageError
from mien.evaluation.labelling import box_labeller, find_boxes
from mien.inference.card import StageCard, Training
from mien.inference.model import Model
from mien.modalities.base import Scene
from mien.training.engine.grad_cam import Heat, Question
from mien.training.engine.recipe import Recipe
from mien.training.engine.run import Run
from mien.training.engine.weights import unpack_into
from mien.wording import counted


class Pool(Protocol):
    """Items, as they are by index, or varied by `draw`, whose `place` runs from 0 to 1 over the pool."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Any: ...
    def draw(self, random: np.random.Generator, place: float) -> Any: ...


class TrainedStage(NamedTuple):
    """Of a model, or else of a run."""

    name: str
    task: Task
    weights: bytes
    model: Model | None = None


type StageLoader = Callable[[str, Sequence[str]], TrainedStage]  # of a model or run, the first of these stages


class Context(NamedTuple):
    """What samples are prepared with."""

    is_training: bool = False  # or else they validate or test
    folder: Path | None = None  # the run's; it exists by the time of `Task.pool`
    init: Model | None = None
    fingerprint: str = ""  # of the training data
    device: str = "cpu"
    track: Progress = untracked
    say: Callable[[str], object] = lambda note: None


class Task[R: Recipe](ABC):
    """A recipe for some classes. Training calls `load_sources`, `prepare`, `pool`, `build`, then `measure`."""

    recipe_type: ClassVar[type[Recipe]]
    named_recipes: ClassVar[Mapping[str, Recipe]]
    stage: ClassVar[str]  # of the model
    other_init_stages: ClassVar[tuple[str, ...]] = ()  # to start from, where --init lacks that stage
    reframes: ClassVar[bool] = True  # it learns from a detector's boxes, as it will be served, not from those given
    stands_alone: ClassVar[bool] = False  # it takes whole pictures: no boxes, and no other stage in its model
    collate: ClassVar[Any] = staticmethod(default_collate)

    def __init__(self, recipe: R, classes: Sequence[str]) -> None:
        self.recipe, self.classes = recipe, tuple(classes)
        self.frozen_nets: list[nn.Module] = []  # for `measure`: on the training device, and in no checkpoint

    @property
    def data_modality(self) -> str:
        return self.recipe.modality

    @property
    def learns_classes(self) -> bool:
        return True

    def load_sources(self, load: StageLoader, *, has_init: bool) -> Sequence[TrainedStage]:
        """What it learns from besides the data and --init. Their terms carry over."""
        return ()

    def prepare(self, samples: list[Sample], context: Context) -> list[Sample]:
        """By default, with boxes where the data has none."""
        if self.stands_alone:
            return samples
        labeller = box_labeller(self.recipe.modality, context.init)
        photos, boxed = on_disk(samples), find_boxes(samples, labeller, context.track, reframe=self.reframes)
        if faceless := {photo.name for photo in photos} - {photo.name for photo in boxed}:
            pictures = counted(len(photos), "picture")
            note = f"No face was found in {len(faceless):,} of {pictures}, such as {min(faceless)}"
            if len(faceless) > len(photos) / 2:
                raise InputError(f"{note}; if each picture is one face already, pass --crops")
            context.say(f"{note}; they are left out.")
        return boxed

    @abstractmethod
    def pool(self, samples: list[Sample], context: Context) -> Pool: ...

    @abstractmethod
    def build(self, *, pretrained: bool) -> nn.Module: ...

    def trained_net(self, weights: bytes) -> nn.Module:
        unpack_into(net := self.build(pretrained=False), weights)
        return net.eval()

    @abstractmethod
    def measure(self, net: Any, batch: Any) -> dict[str, Tensor]:
        """The batch's mean `loss`, and any other means to record."""

    def review(self, net: Any, train: Any, run: Run, epoch: int) -> dict[str, float]:
        """More figures to record after each epoch, in the leading process."""
        return {}

    def draw_curves(self, run: Run) -> None:  # noqa: B027 (most tasks draw none)
        """Once an epoch is recorded."""

    def for_finetuning(self) -> R:
        """The recipe, which has a short and gentle schedule by now, with what else fine-tuning changes."""
        return self.recipe

    def use_without_model(self, run: Run) -> str | None:
        """If it gives no model file, what to do with the run instead."""
        return None

    def joined(self, other: Task) -> Task:
        """The task whose network takes the weights of two runs of this stage."""
        raise UsageError("give at most one run for each stage")

    def public_recipe(self) -> R:
        """Cards travel, and paths are private."""
        return self.recipe

    def card(self, training: Training, samples: Sequence[Sample]) -> StageCard:
        raise NotImplementedError

    def adjust(self, stages: dict[str, Any]) -> None:  # noqa: B027 (most stages leave the others alone)
        """Change the cards of a model's other stages to suit this one."""

    def graph_input(self) -> tuple[list[tuple[int, ...]], dict[int, Dim]]:
        """Shapes of uint8 input, to trace with the first and to check all, and the axes that vary."""
        raise NotImplementedError

    def graph_outputs(self, net: Any, pixels: Tensor) -> dict[str, Tensor]:
        return {"logits": net(pixels)}

    def int8_outputs(self) -> tuple[str, ...]:
        """Those that an int8 graph must keep. Name none for smooth activations, which have no fast int8 form."""
        return ()

    def explain(self, net: Any, question: Question) -> list[Heat]:
        return []

    def view_offsets(self, scene: Scene) -> np.ndarray | None:
        """(V, 2) columns and rows from the centre, of the views that the network's first Softmax weighs."""
        return None
