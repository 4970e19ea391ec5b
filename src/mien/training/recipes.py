"""Recipes: everything that decides a training run, as typed data."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from mien.errors import UsageError
from mien.imaging.face import FER_MARGIN
from mien.nets.dbmda.shape import Count, DetectorShape
from mien.nets.reader import ReaderShape

Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Weight = Annotated[float, msgspec.Meta(ge=0)]


class Schedule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, tag_field="stage"):
    epochs: Count
    epoch_samples: Count | None = None  # by default, as many as the data has
    batch: Annotated[int, msgspec.Meta(ge=2)]
    optimiser: Literal["adam", "muon"] = "muon"
    rate: Positive
    final_rate: Weight = 1e-5
    decay: Literal["cosine", "linear"] = "linear"  # linear holds the rate for the first 30% of the steps
    warmup_steps: Annotated[int, msgspec.Meta(ge=0)] = 60
    momentum: Share = 0.9
    weight_decay: Weight = 0.05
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
    class_weight: Weight = 1.0
    landmark_weight: Weight = 2.0


class ReaderRecipe(Schedule, frozen=True, kw_only=True, tag="reader"):
    net: ReaderShape = ReaderShape()
    side: Annotated[int, msgspec.Meta(ge=32)] = 48
    margin: Positive = FER_MARGIN
    balance: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.25  # 0 draws classes as they occur, 1 equally often
    label_noise: Share = 0.4  # beside voted faces, the chance that a COCO face's single label is arbitrary


Recipe = DetectorRecipe | ReaderRecipe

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
RECIPES: dict[str, Recipe] = {
    "db-mda-n": _SHIPPED,
    "db-mda-n-mined": replace(_SHIPPED, mine=True, landmark_weight=3, epochs=34, rate=1.5e-3, seed=1),
    "db-mda-s": _PAPER,
    "yolox-s": replace(_PAPER, net=DetectorShape(fused=())),
    "reader": ReaderRecipe(epochs=40, epoch_samples=25600, batch=128, rate=2e-3),
}


def stage_of(recipe: Recipe) -> str:
    return str(recipe.__struct_config__.tag)


def load_recipe(name: str, settings: Sequence[str] = ()) -> Recipe:
    """A recipe by name, or a TOML file that names its `base`, changed by KEY=VALUE settings."""
    changes = {} if name in RECIPES else _read_file(name)
    base = changes.pop("base", name)
    if not isinstance(base, str) or base not in RECIPES:
        raise UsageError(f'{name} must start with base = "NAME", one of {", ".join(RECIPES)}')
    fields = _merged(msgspec.to_builtins(RECIPES[base]), changes)
    for setting in settings:
        fields = _merged(fields, _parse_setting(setting))
    try:
        return msgspec.convert(fields, type(RECIPES[base]))
    except msgspec.ValidationError as error:
        raise UsageError(f"recipe {name}: {error}") from error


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
