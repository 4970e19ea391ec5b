"""Checks that an output replaces no input, and no earlier result unasked."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mien.errors import UsageError
from mien.files import identity_of, require_writable


def refuse_to_replace(path: Path, overwrite: bool, *inputs: Path | None) -> None:
    if path.exists() and (path.is_dir() or identity_of(path) in map(identity_of, filter(None, inputs))):
        raise UsageError(f"{path} is a folder or an input; choose another name")
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists; pass --overwrite to replace it, or choose another name")
    require_writable(path)


def check_targets(targets: Sequence[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    # Only a file that exists can be an input.
    taken = set(map(identity_of, inputs)) if any(target.exists() for target in targets) else set()
    for target in targets:
        if identity_of(target) in taken:
            raise UsageError(f"{target} is an input or another output; choose another name")
        refuse_to_replace(target, overwrite)
        taken.add(identity_of(target))
