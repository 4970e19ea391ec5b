"""Dividing labelled pictures into training, validation and test parts."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from mien.datasets.manifest import write_manifest
from mien.datasets.samples import LabelledPhoto, Split
from mien.errors import InputError

Parts = dict[Split, list[LabelledPhoto]]
VAL_SHARE, TEST_SHARE = 0.1, 0.1


def split_by_groups(photos: Sequence[LabelledPhoto]) -> Parts:
    """As the `split` column says, or else with a validation part that shares no subject or recording with the rest."""
    if "split" not in photos[0].tags:
        train, val = hold_out(photos, VAL_SHARE, lambda photo: photo.group)
        return {"train": train, "val": val, "test": []}
    parts: Parts = {"train": [], "val": [], "test": []}
    for photo in photos:
        parts[photo.tags["split"]].append(photo)  # type: ignore[index]
    return parts


def split_by_protocol(photos: Sequence[LabelledPhoto], protocol: str) -> Parts:
    """`random`, `COLUMN` to keep each of its values on one side, or `COLUMN=VALUE` to test on that value."""
    column, equals, value = protocol.partition("=")
    if protocol != "random" and column not in photos[0].tags:
        raise InputError(f"the protocol {protocol} needs a column {column}")
    if equals:
        rest, test = ([photo for photo in photos if (photo.tags[column] == value) == side] for side in (False, True))
        if not (rest and test):
            raise InputError(f"the protocol {protocol} leaves nothing to {'test' if rest else 'train'} on")
        train, val = hold_out(rest, VAL_SHARE, lambda photo: photo.group)
    else:
        key: Callable[[LabelledPhoto], str] = (
            (lambda photo: photo.path.name) if protocol == "random" else lambda photo: photo.tags[column]
        )
        rest, test = hold_out(photos, TEST_SHARE, key)
        train, val = hold_out(rest, VAL_SHARE / (1 - TEST_SHARE), key)
    return {"train": train, "val": val, "test": test}


def hold_out(
    photos: Sequence[LabelledPhoto], share: float, group_of: Callable[[LabelledPhoto], str]
) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """Whole groups, until each class has about its share. No class loses over half, so a rare one may have none."""
    groups = defaultdict[str, Counter[str | None]](Counter)
    for photo in photos:
        groups[group_of(photo)][photo.expression] += 1
    totals, taken, chosen = Counter(photo.expression for photo in photos), Counter[str | None](), set()
    # The order is arbitrary but fixed. A group of more than twice the share is a last resort.
    order = sorted(groups, key=lambda name: (zlib.crc32(name.encode(errors="replace")), name))
    for most in (2 * share, 0.5):
        for name in order:
            counts = groups[name]
            wanted = any(taken[label] < (share * totals[label] if most < 0.5 else 1) for label in counts)
            if (
                name not in chosen
                and wanted
                and all(taken[label] + counts[label] <= most * totals[label] for label in counts)
            ):
                chosen.add(name)
                taken += counts
    held = [group_of(photo) in chosen for photo in photos]
    return tuple(
        [photo for photo, is_held in zip(photos, held, strict=True) if is_held == side] for side in (False, True)
    )  # type: ignore[return-value]


def write_split(path: Path, parts: Parts) -> None:
    """A manifest with a `split` column."""
    write_manifest(
        path,
        (
            {"path": str(photo.path.absolute()), "expression": photo.expression or "", **photo.tags, "split": split}
            for split, photos in parts.items()
            for photo in photos
        ),
    )
