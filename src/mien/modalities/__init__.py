"""The registry of modalities. It imports each on first use, so that a command starts without them."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mien.modalities.base import Modality

AUTO, DEFAULT = "auto", "visible"  # AUTO goes by what each input says of itself
_CLASSES = {
    DEFAULT: "visible:Visible",
    "thermal": "thermal.modality:Thermal",
    "lightfield": "lightfield.modality:LightFields",
}
NAMES = tuple(_CLASSES)
BORROWERS = ("lightfield",)  # their shipped model is the default's own stages, and so has no file

if TYPE_CHECKING:
    ModalityName = str
else:
    ModalityName = Literal[NAMES]  # for msgspec and pydantic to check


@cache
def modality_named(name: ModalityName) -> Modality:
    return resolve_name(f"{__name__}.{_CLASSES[name]}")(name)


def all_modalities() -> list[Modality]:
    """The default comes last, since it takes any picture."""
    return [modality_named(name) for name in reversed(NAMES)]


def shipped_model(name: str) -> str:
    return name if name in NAMES and name != DEFAULT else "default"
