"""Recipes: everything that decides a training run, as typed data."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from mien.errors import ModelError, UsageError
from mien.imaging.face import FER_MARGIN
from mien.imaging.lightfield.stacks import Part
from mien.imaging.thermal import Filters
from mien.inference.card import Card, Training
from mien.media.frame import Modality
from mien.nets.dbmda.shape import NODES, Count, DetectorShape
from mien.nets.gan import GanShape
from mien.nets.lightfield import FieldShape
from mien.nets.reader import ReaderShape
from mien.nets.thermal import ThermalShape
from mien.nets.verifier import VerifierShape

Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Weight = Annotated[float, msgspec.Meta(ge=0)]


class Schedule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, tag_field="stage"):
    modality: Modality = "visible"
    epochs: Count
    epoch_samples: Count | None = None  # by default, as many as the data has
    fewest_samples: Annotated[int, msgspec.Meta(ge=0)] = 0  # in an epoch, however small the data
    val_share: Annotated[float, msgspec.Meta(gt=0, lt=0.5)] = 0.1  # held out of data that names no validation part
    val_samples: Count | None = None  # the most that each epoch validates on
    batch: Annotated[int, msgspec.Meta(ge=2)]
    optimiser: Literal["adam", "adam-l2", "muon"] = "muon"  # adam-l2 adds its decay to the gradient, as torch's Adam
    rate: Positive
    final_rate: Weight = 1e-5
    decay: Literal["cosine", "linear", "plateau"] = "linear"  # linear holds the rate for the first 30% of the steps
    plateau: Count = 5  # epochs without a gain, after which that decay halves the rate
    best: Literal["loss", "accuracy"] = "loss"  # what makes an epoch better
    warmup_steps: Annotated[int, msgspec.Meta(ge=0)] = 60
    momentum: Share = 0.9
    weight_decay: Weight = 0.05
    patience: Count | None = None  # keep the best epoch on validation data, and stop after so many worse ones
    precision: Literal["32-true", "bf16-mixed"] = "32-true"
    pretrained: bool = True
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    terms: str = "Those of the training data."  # for the model's card


class DetectorRecipe(Schedule, frozen=True, kw_only=True, tag="detector"):
    net: DetectorShape = DetectorShape()
    backbone_weights: str | None = None  # a YOLOX-s checkpoint for CSPDarknet, or a model for a MobileNet
    view: Literal["faces", "photos"] = "photos"  # mosaics of faces at chosen sizes, or whole photos
    side: Annotated[int, msgspec.Meta(ge=64, multiple_of=32)] = 320
    banded: bool = False  # each level serves its own face sizes; see detection_loss.py
    mine: bool = False  # the --init model labels bare boxes, and its false boxes are shown often; see mining.py
    # For the card of a detector that trains on faces; see inference/card.py.
    native_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] = 280
    size_penalty: Weight = 1.1
    class_weight: Weight = 1.0  # with 0, it learns no expressions
    landmark_weight: Weight = 2.0
    adjacency_weight: Weight = 0  # of the regulariser on AGCA's A2

    def __post_init__(self) -> None:
        if self.best == "accuracy":
            raise ValueError("a detector's best epoch goes by its loss")


class VerifierRecipe(Schedule, frozen=True, kw_only=True, tag="verifier"):
    """It learns from the false boxes of the --init model's detector."""

    net: VerifierShape = VerifierShape()
    side: Annotated[int, msgspec.Meta(ge=32, le=1024, multiple_of=32)] = 64
    margin: Annotated[float, msgspec.Meta(ge=1, le=8)] = 2.2
    native_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] = (
        200  # for the detector, which can then look less closely
    )

    def __post_init__(self) -> None:
        if self.best == "accuracy":
            raise ValueError("a verifier's best epoch goes by its loss")


class ReaderRecipe(Schedule, frozen=True, kw_only=True, tag="reader"):
    net: ReaderShape = ReaderShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 48
    margin: Positive = FER_MARGIN
    balance: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.25  # 0 draws classes as they occur, 1 equally often
    label_noise: Share = 0.4  # beside voted faces, the chance that a COCO face's single label is arbitrary
    visible_share: Share = 0.5  # beside thermal data, of the draws: FER+ faces that are made to look thermal
    filters: Filters | None = None
    sure_accuracy: Share = 0.95  # that validation answers must reach above the threshold of doubt
    mixup: Share = 0  # of the draws, blended with a second face
    teachers: tuple[str, ...] = ()  # models or runs, which join the labels and label bare boxes; see distillation.py


class FusionRecipe(ReaderRecipe, frozen=True, kw_only=True, tag="fusion"):
    """The reader behind attention over a light field's views. Voted faces are rendered as light fields."""

    side: Annotated[int, msgspec.Meta(ge=32, multiple_of=2)] = 48
    frozen: bool = True  # only the attention learns
    pixel_weight: Weight = 4.0  # of the distance between a rendered face's fused views and the face itself

    def __post_init__(self) -> None:
        if self.teachers or self.mixup:
            raise ValueError("fusion takes no teachers and no mixup")


class FieldRecipe(Schedule, frozen=True, kw_only=True, tag="field"):
    """One of the light-field paper's models."""

    net: FieldShape = FieldShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 100  # a crop's height; its width is three quarters of that
    margin: Positive = 1.3
    jitter: Annotated[float, msgspec.Meta(ge=0, le=0.3)] = 0.15  # the most zoom and shear; a hundredth of the degrees
    flat: bool = False  # pre-training, on plain photos
    depth_model: str | None = None  # an ONNX file that gives those a depth map

    def __post_init__(self) -> None:
        if self.flat and set(self.net.parts) - {"focus", *(["depth"] if self.depth_model else [])}:
            raise ValueError("plain photos have no views, and no depth without a depth_model")


class FrameRecipe(Schedule, frozen=True, kw_only=True, tag="frames"):
    """The thermal paper's classifier. It is exported as a reader whose crop is the whole frame."""

    net: ThermalShape = ThermalShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 224
    filters: Filters | None = "paper"
    jitter: Share = 0.1  # the most shift and zoom, as shares; and a hundred times that in degrees


class GanRecipe(Schedule, frozen=True, kw_only=True, tag="gan"):
    net: GanShape = GanShape()
    fid_net: str = "inception_v3.tv_in1k"  # any model of timm
    fid_side: Count = 299
    fid_samples: Annotated[int, msgspec.Meta(ge=2)] = 2000


Recipe = DetectorRecipe | VerifierRecipe | ReaderRecipe | FusionRecipe | FieldRecipe | FrameRecipe | GanRecipe
AnyRecipe = TypeVar("AnyRecipe", bound=Schedule)

_PAPER = DetectorRecipe(
    epochs=300, batch=100, optimiser="adam", rate=1e-3, decay="cosine", momentum=0.937, weight_decay=0
)
_NARROW = DetectorShape(
    backbone="mobilenetv4_conv_small.e2400_r224_in1k",
    depths=(2, 2, 4, 2),
    stem_width=16,
    light=True,
    widths=(64, 48, 64, 64),
    head_width=48,
    head_depth=1,
    fused=("x1",),
)
_SHIPPED = DetectorRecipe(
    net=_NARROW,
    view="faces",
    side=192,
    epochs=32,
    epoch_samples=8192,
    batch=32,
    rate=2e-3,
    class_weight=0.3,
    banded=True,
)
_THERMAL_PAPER = FrameRecipe(
    modality="thermal",
    epochs=50,
    patience=10,
    batch=16,
    optimiser="adam-l2",
    rate=1e-4,
    final_rate=1e-4,
    warmup_steps=0,
    weight_decay=1e-4,
)
_GAN = GanRecipe(
    modality="thermal",
    epochs=400,
    batch=64,
    optimiser="adam",
    rate=1.6e-4,
    final_rate=1.6e-4,
    warmup_steps=0,
    momentum=0.5,
    weight_decay=0,
)
_FIELD = FieldRecipe(
    modality="lightfield",
    epochs=1000,
    batch=16,
    optimiser="adam",
    rate=1e-4,
    final_rate=1e-6,
    decay="plateau",
    best="accuracy",
    patience=10,
    weight_decay=0,
)
FIELD_MODELS: dict[str, tuple[Part, ...]] = {
    "m1": ("focus",),
    "m2": ("depth",),
    "m3": ("views",),
    "m4": ("views", "depth"),
    "m5": ("views", "focus"),
    "m6": ("focus", "depth"),
    "m7": ("views", "focus", "depth"),
}
FINETUNE = "finetune"
RECIPES: dict[str, Recipe] = {
    "db-mda-n": _SHIPPED,
    "db-mda-n-mined": replace(_SHIPPED, mine=True, landmark_weight=3, epochs=34, rate=1.5e-3, seed=1),
    "thermal-detector": replace(
        _SHIPPED,
        modality="thermal",
        native_side=190,
        size_penalty=0,
        epochs=6,
        epoch_samples=4096,
        rate=1e-3,
        class_weight=0,
        landmark_weight=0,
    ),
    "db-mda-s": _PAPER,
    "yolox-s": replace(_PAPER, net=DetectorShape(fused=())),
    "db-mda-small": replace(
        _PAPER,
        net=replace(_NARROW, widths=(32, 32, 32, 32), head_width=32, fused=NODES),
        backbone_weights="default",
        side=96,
        epochs=2,
        batch=32,
        optimiser="muon",
        momentum=0.9,
        rate=4e-3,
        landmark_weight=0,
    ),
    "verifier": VerifierRecipe(epochs=24, epoch_samples=32768, val_samples=3000, batch=128, rate=1.5e-3),
    "reader": ReaderRecipe(epochs=40, epoch_samples=25600, batch=128, rate=2e-3),
    "reader-teacher": ReaderRecipe(
        net=ReaderShape(backbone="vit_small_patch14_dinov2.lvd142m"),
        epochs=14,
        epoch_samples=8192,
        val_samples=800,
        batch=64,
        optimiser="adam",
        rate=1e-4,
        final_rate=1e-6,
        warmup_steps=100,
        precision="bf16-mixed",
    ),
    "reader-taught": ReaderRecipe(
        epochs=56, epoch_samples=25600, batch=128, rate=2e-3, balance=0.33, mixup=0.35, seed=1
    ),
    "thermal-reader": ReaderRecipe(
        modality="thermal",
        epochs=6,
        epoch_samples=4096,
        batch=64,
        rate=5e-4,
        balance=1,
        label_noise=0,
        sure_accuracy=0.8,
        filters="detail",
        visible_share=0.15,
    ),
    "lightfield-fusion": FusionRecipe(
        modality="lightfield",
        epochs=3,
        epoch_samples=1536,
        val_samples=200,
        batch=8,
        optimiser="adam",
        rate=1e-2,
        weight_decay=0,
        balance=0,
    ),
    **{f"lightfield-{name}": replace(_FIELD, net=FieldShape(parts=parts)) for name, parts in FIELD_MODELS.items()},
    "lightfield-pretrain": replace(_FIELD, net=FieldShape(parts=("focus",)), flat=True),
    "lightfield-small": replace(
        _FIELD, net=FieldShape(backbone="mobilenetv3_small_100.lamb_in1k", width=128), side=64, rate=1e-3, epochs=30
    ),
    "thermal-paper": _THERMAL_PAPER,
    "thermal-small": FrameRecipe(
        modality="thermal",
        net=ThermalShape(backbone="efficientnet_b0.ra_in1k", head_width=16, dropout=0.1),
        side=96,
        jitter=0.03,
        epochs=8,
        batch=32,
        rate=1.5e-3,
    ),
    "thermal-gan": _GAN,
    "thermal-gan-small": replace(
        _GAN,
        net=GanShape(noise=64, label_planes=4, width=16),
        epochs=15,
        epoch_samples=3200,
        batch=32,
        rate=6e-4,
        final_rate=5e-5,
        fid_net="resnet18.a1_in1k",
        fid_side=64,
        fid_samples=500,
    ),
}


def stage_of(recipe: Recipe) -> str:
    return {DetectorRecipe: "detector", VerifierRecipe: "verifier", GanRecipe: "gan"}.get(type(recipe), "reader")


def data_modality(recipe: Recipe) -> Modality:
    return "visible" if isinstance(recipe, FieldRecipe) and recipe.flat else recipe.modality


def stored_recipe(training: Training) -> Recipe:
    try:
        return msgspec.convert(training.recipe, Recipe)
    except msgspec.ValidationError as error:
        raise ModelError(f"the card's recipe cannot be built: {error}") from error


def finetune_recipe(card: Card) -> Recipe:
    """The network and inputs of a model's reader, on a short and gentle schedule."""
    if not card.reader:
        raise ModelError(f"the model {card.name} has no reader to fine-tune")
    base = stored_recipe(card.reader.training)
    gentle = Schedule(epochs=8, fewest_samples=1536, val_share=0.2, batch=48, rate=2e-4, modality=base.modality)
    recipe = replace(base, **asdict(gentle))
    if isinstance(recipe, FusionRecipe):
        recipe = replace(recipe, frozen=False, epochs=4)
    return replace(recipe, balance=0.5, mixup=0, teachers=()) if isinstance(recipe, ReaderRecipe) else recipe


def needs_boxes(recipe: Recipe) -> bool:
    return isinstance(recipe, DetectorRecipe | VerifierRecipe | ReaderRecipe | FieldRecipe)


NAMES = (FINETUNE, *RECIPES)


def base_of(name: str) -> str:
    base = name if name in NAMES else _read_file(name).get("base")
    if base not in NAMES:
        raise UsageError(f'{name} must start with base = "NAME", one of {", ".join(NAMES)}')
    return str(base)


def load_recipe(name: str, settings: Sequence[str] = (), tuned: Card | None = None) -> Recipe:
    """A recipe by name, or a TOML file that names its `base`, changed by KEY=VALUE settings.

    `tuned` is the card of the model that `finetune` starts from.
    """
    base, changes = base_of(name), {} if name in NAMES else _read_file(name)
    changes.pop("base", None)
    if base == FINETUNE and not tuned:
        raise UsageError("finetune is a recipe for mien train only")
    try:
        return changed(finetune_recipe(tuned) if tuned and base == FINETUNE else RECIPES[base], settings, changes)
    except msgspec.ValidationError as error:
        raise UsageError(f"recipe {name}: {error}") from error


def changed(recipe: AnyRecipe, settings: Sequence[str], changes: dict[str, Any] | None = None) -> AnyRecipe:
    fields = _merged(msgspec.to_builtins(recipe), changes or {})
    for setting in settings:
        fields = _merged(fields, _parse_setting(setting))
    return msgspec.convert(fields, type(recipe))


def _read_file(name: str) -> dict[str, Any]:
    if not Path(name).is_file():
        raise UsageError(f"no recipe {name!r}; give a TOML file or one of {', '.join(NAMES)}")
    try:
        return tomllib.loads(Path(name).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{name} is not TOML in UTF-8: {error}") from error


def _parse_setting(setting: str) -> dict[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {setting!r}")
    try:
        value = None if text == "none" else tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # a word needs no quotes
    first, *inner = key.strip().split(".")
    for part in reversed(inner):
        value = {part: value}
    return {first: value}


def _merged(fields: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return fields | {
        key: _merged(fields[key], value) if isinstance(value, dict) and isinstance(fields.get(key), dict) else value
        for key, value in changes.items()
    }
