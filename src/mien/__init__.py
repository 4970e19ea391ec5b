"""Find faces and read their expressions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mien.errors import InputError, MienError, ModelError, UsageError

if TYPE_CHECKING:
    from mien.batch.summarizing import summarize
    from mien.faces import Faces
    from mien.inference.analyzer import Analyzer, analyze
    from mien.media.frame import Frame
    from mien.modalities.lightfield.field import LightField
    from mien.modalities.lightfield.formats.read import read_light_field
    from mien.outputs.convert import to_pandas, to_supervision

__all__ = [
    "Analyzer",
    "Faces",
    "Frame",
    "InputError",
    "LightField",
    "MienError",
    "ModelError",
    "UsageError",
    "analyze",
    "read_light_field",
    "summarize",
    "to_pandas",
    "to_supervision",
]

# Imported on first use, so that the command can load a model while it imports the rest.
_HOMES = {
    "Analyzer": "inference.analyzer",
    "analyze": "inference.analyzer",
    "Faces": "faces",
    "Frame": "media.frame",
    "LightField": "modalities.lightfield.field",
    "read_light_field": "modalities.lightfield.formats.read",
    "summarize": "batch.summarizing",
    "to_pandas": "outputs.convert",
    "to_supervision": "outputs.convert",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mien' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"mien.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
