"""All that decides a run's rows, and whether a run may go on from another's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mien.batch.journal import Journal
from mien.errors import UsageError
from mien.inference.model import Model
from mien.inference.runner import Runner
from mien.media.fingerprint import fingerprint_of
from mien.media.frame import Sampling
from mien.modalities.base import FILE_OPTIONS

type Settings = dict[str, Any]

_UNRECORDED = ("modality", "device")  # by journals before format 3


def settings_of(
    runner: Runner, sampling: Sampling, used: Mapping[str, Model], *, points: bool, main_face: bool = False
) -> Settings:
    """`used` has the model of each modality among the inputs."""
    options = runner.options
    settings: Settings = {
        "model": runner.model.label,
        "device": runner.device.partition(":")[0],  # one GPU answers as the next does
        "crops": runner.crops,
        "points": points,
        "main_face": main_face or None,
        "min_score": runner.min_score,
        "min_face": runner.min_face,
        "fps": sampling.fps,
        "start": sampling.start or None,
        "end": sampling.end,
        "rate": sampling.rate,
        "units": options.units,
    }
    if runner.model.is_default:  # any other reads one modality, so its label says which
        settings["modality"] = runner.modality
    settings |= {f"{name}_model": each.label for name, each in used.items() if each is not runner.model}
    settings |= {key: value for each in used.values() for key, value in each.modality.settings(options).items()}
    files = {name: getattr(options, name) for name in FILE_OPTIONS if settings.get(name)}
    return settings | {f"{name}_hash": fingerprint_of(path)[:8] for name, path in files.items()}


def changed_settings(earlier: Settings, settings: Settings) -> list[str]:
    """One that `earlier` lacks was not given then, unless it could not be recorded or no input needed it."""
    unknown = (*_UNRECORDED, "_model", "_hash")
    earlier = {name: value for name, value in settings.items() if name.endswith(unknown)} | {"points": False} | earlier
    return [name for name, value in settings.items() if earlier.get(name) != value]


def resumed_settings(table: Path, journal: Journal, settings: Settings, models: Mapping[str, Model]) -> Settings:
    """Those of both runs together. Raises if rows would be lost, or would not be of one kind.

    `models` has the model of each input.
    """
    earlier = journal.settings or {}
    if changed := changed_settings(earlier, settings):
        changes = "; ".join(f"{name} ({_text(earlier.get(name))}, now {_text(settings[name])})" for name in changed)
        upgraded = ", and after an upgrade give --model that model's file" if changed[0] == "model" else ""
        raise UsageError(
            f"cannot resume {table}: it was begun with different {changes}. "
            f"To go on, give the options that it had{upgraded}; to start again, choose another --out"
        )
    for path, model in models.items():
        entry, first = journal.entry(path), next(journal.rows(path), None)
        if entry and entry.reachable and first and first["status"] != "error" and first["model"] != model.label:
            raise UsageError(
                f"cannot resume {table}: {path} was read by {first['model']}, and would now be read by {model.label}. "
                "Give the --modality that read it, or choose another --out"
            )
    return earlier | settings


def _text(value: object) -> str:
    return "not given" if value is None or value is False else "given" if value is True else str(value)
