"""A recipe from its name or its TOML file, changed by --set."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from mien.errors import ModelError, UsageError
from mien.inference.card import Card
from mien.training.engine.recipe import Recipe
from mien.training.tasks.registry import RECIPES, stored_task, task_of

FINETUNE = "finetune"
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


def finetune_recipe(card: Card) -> Recipe:
    """The network and inputs of a model's reader, on a short and gentle schedule."""
    if not card.reader:
        raise ModelError(f"the model {card.name} has no reader to fine-tune")
    base = stored_task(card.reader.training).recipe
    gentle = Recipe(epochs=8, fewest_samples=1536, val_share=0.2, batch=48, rate=2e-4, modality=card.modality)
    return task_of(replace(base, **asdict(gentle))).for_finetuning()


def changed[R: Recipe](recipe: R, settings: Sequence[str], changes: dict[str, Any] | None = None) -> R:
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
