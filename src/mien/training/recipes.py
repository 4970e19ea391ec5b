"""Recipes: everything that decides a training run, as typed data."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from mien.errors import UsageError
from mien.imaging.face import FER_MARGIN
from mien.imaging.thermal import Filters
from mien.media.frame import Modality
from mien.nets.dbmda.shape import Count, DetectorShape
from mien.nets.gan import GanShape
from mien.nets.reader import ReaderShape
from mien.nets.thermal import ThermalShape

Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Weight = Annotated[float, msgspec.Meta(ge=0)]


class Schedule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, tag_field="stage"):
    modality: Modality = "visible"
    epochs: Count
    epoch_samples: Count | None = None  # by default, as many as the data has
    batch: Annotated[int, msgspec.Meta(ge=2)]
    optimiser: Literal["adam", "adam-l2", "muon"] = "muon"  # adam-l2 adds its decay to the gradient, as torch's Adam
    rate: Positive
    final_rate: Weight = 1e-5
    decay: Literal["cosine", "linear"] = "linear"  # linear holds the rate for the first 30% of the steps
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
    backbone_weights: str | None = None  # a YOLOX-s checkpoint, for CSPDarknet
    view: Literal["faces", "photos"] = "photos"  # mosaics of faces at chosen sizes, or whole photos
    side: Annotated[int, msgspec.Meta(ge=64, multiple_of=32)] = 320
    banded: bool = False  # each level serves its own face sizes; see detection_loss.py
    mine: bool = False  # the --init model labels bare boxes, and its false boxes are shown often; see mining.py
    # For the card of a detector that trains on faces; see inference/card.py.
    native_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] = 280
    size_penalty: Weight = 1.1
    class_weight: Weight = 1.0  # with 0, it learns no expressions
    landmark_weight: Weight = 2.0


class ReaderRecipe(Schedule, frozen=True, kw_only=True, tag="reader"):
    net: ReaderShape = ReaderShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 48
    margin: Positive = FER_MARGIN
    balance: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.25  # 0 draws classes as they occur, 1 equally often
    label_noise: Share = 0.4  # beside voted faces, the chance that a COCO face's single label is arbitrary
    visible_share: Share = 0.5  # beside thermal data, of the draws: FER+ faces that are made to look thermal
    filters: Filters | None = None
    sure_accuracy: Share = 0.95  # that validation answers must reach above the threshold of doubt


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


Recipe = DetectorRecipe | ReaderRecipe | FrameRecipe | GanRecipe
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
    "reader": ReaderRecipe(epochs=40, epoch_samples=25600, batch=128, rate=2e-3),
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
    return "reader" if isinstance(recipe, FrameRecipe) else str(recipe.__struct_config__.tag)


def needs_boxes(recipe: Recipe) -> bool:
    return isinstance(recipe, DetectorRecipe | ReaderRecipe)


def load_recipe(name: str, settings: Sequence[str] = ()) -> Recipe:
    """A recipe by name, or a TOML file that names its `base`, changed by KEY=VALUE settings."""
    changes = {} if name in RECIPES else _read_file(name)
    base = changes.pop("base", name)
    if not isinstance(base, str) or base not in RECIPES:
        raise UsageError(f'{name} must start with base = "NAME", one of {", ".join(RECIPES)}')
    try:
        return changed(RECIPES[base], settings, changes)
    except msgspec.ValidationError as error:
        raise UsageError(f"recipe {name}: {error}") from error


def changed(recipe: AnyRecipe, settings: Sequence[str], changes: dict[str, Any] | None = None) -> AnyRecipe:
    fields = _merged(msgspec.to_builtins(recipe), changes or {})
    for setting in settings:
        fields = _merged(fields, _parse_setting(setting))
    return msgspec.convert(fields, type(recipe))


def _read_file(name: str) -> dict[str, Any]:
    if not Path(name).is_file():
        raise UsageError(f"no recipe {name!r}; give a TOML file or one of {', '.join(RECIPES)}")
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
