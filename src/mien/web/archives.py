"""The inputs in a zip, found as `mien predict` finds those in a folder."""

import re
from pathlib import Path
from typing import NamedTuple

from mien.errors import InputError
from mien.inference.runner import Runner
from mien.media.listing import Source
from mien.modalities import AUTO, modality_named
from mien.modalities.base import NO_OPTIONS
from mien.modalities.lightfield.formats.folder import numbered_pictures
from mien.web.uploads import unzip

FIELDS = modality_named("lightfield")
_VIEW = re.compile(r"_?(view|input_cam)", re.IGNORECASE)


class Item(NamedTuple):
    member: str  # its name in the zip
    source: Source
    is_field: bool = False  # though neither it nor the settings say so


def items_in(path: Path, runner: Runner, rate: float | None, only: str | None) -> tuple[list[Item], list[str]]:
    """Also the names of the files that are left out. `only` is the one file or folder that is wanted."""
    names, items, skipped = unzip(path), list[Item](), list[Path]()
    for place, name in names.items():
        if not (name == only if only else place.is_dir()):
            continue
        listing = runner.list_inputs([str(place)], rate)
        sources, others = listing.sources, [Path(each) for each in listing.skipped]
        if runner.modality == AUTO and place.is_dir():
            if not rate and _holds_views(place):
                items.append(Item(name, _source(place), is_field=True))
                views = numbered_pictures(place)
                sources = [each for each in sources if Path(each.path) not in (place, *views)]
            packed = [each for each in others if each.suffix.lower() in FIELDS.suffixes]
            items += [Item(names[each], _source(each), is_field=True) for each in packed]
            others = [each for each in others if each not in packed]
        items += [Item(names[Path(each.path)], each) for each in sources]
        skipped += others
    if not items:
        raise InputError(f"the zip holds nothing named {only}" if only else "the zip holds no photos or videos")
    return sorted(items), [names[each] for each in skipped]


def _holds_views(folder: Path) -> bool:
    """Cameras number their photos too, so unless the names say it, the pictures must prove to be views."""
    if not FIELDS.is_one_input(folder, NO_OPTIONS):
        return False
    if FIELDS.recognises(folder) or _VIEW.match(min(numbered_pictures(folder)).name):
        return True
    try:
        FIELDS.decode(folder)
    except InputError:
        return False
    return True


def _source(path: Path) -> Source:
    return Source(str(path), path, "photo")
