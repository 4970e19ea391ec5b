"""The annotations in ELAN's files."""

from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from mien.errors import InputError, UsageError


class Annotation(NamedTuple):
    start_s: float  # on the video's own clock
    end_s: float
    text: str


class Eaf(NamedTuple):
    media: list[str]  # the linked files' paths, the main one first; relative to the .eaf where it says so
    tiers: dict[str, list[Annotation]]  # those that have annotations, each in the order of time
    unaligned: dict[str, int]  # for a tier, how many annotations have no times of their own and were left out
    participants: dict[str, str]  # whom each tier is of, or ""


def read_eaf(path: Path) -> Eaf:
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError("it has no ANNOTATION_DOCUMENT")
        links = root.findall("HEADER/MEDIA_DESCRIPTOR")
        # ELAN counts from this place in the main file.
        origin = int(links[0].get("TIME_ORIGIN", 0)) if links else 0
        slots = {
            slot.get("TIME_SLOT_ID"): (int(value) + origin) / 1000
            for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
            if (value := slot.get("TIME_VALUE"))
        }
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise InputError(f"{path} is not an ELAN file: {error}") from error
    by_name = {each.get("ANNOTATION_ID"): each for each in root.iterfind("TIER/ANNOTATION/*")}
    tiers, unaligned = dict[str, list[Annotation]](), dict[str, int]()
    for tier in root.iterfind("TIER"):
        name = tier.get("TIER_ID", "")
        for annotation in tier.iterfind("ANNOTATION/*"):
            timed, seen = annotation, set()
            # One on a dependent tier has the times of the one that it refers to.
            while (parent := timed.get("ANNOTATION_REF")) and parent in by_name and parent not in seen:
                timed = by_name[parent]
                seen.add(parent)
            start, end = (slots.get(timed.get(f"TIME_SLOT_REF{side}", "")) for side in (1, 2))
            if start is None or end is None or end < start:
                unaligned[name] = unaligned.get(name, 0) + 1
            else:
                text = annotation.findtext("ANNOTATION_VALUE", "").strip()
                tiers.setdefault(name, []).append(Annotation(start, end, text))
    media = [_path_in(each.get("RELATIVE_MEDIA_URL") or each.get("MEDIA_URL", "")) for each in links]
    participants = {tier.get("TIER_ID", ""): tier.get("PARTICIPANT", "").strip() for tier in root.iterfind("TIER")}
    return Eaf(media, {name: sorted(each) for name, each in tiers.items()}, unaligned, participants)


def choose_tier(names: Collection[str], wanted: str | None, where: object, kind: str = "tier", way: str = "") -> str:
    """The one that is wanted, in any letter case, or else the only one. `kind` names the option, unless `way` does."""
    fits = [name for name in names if wanted is None or name.casefold() == wanted.casefold()]
    if len(fits := [wanted] if wanted and wanted in names else fits) == 1:
        return fits[0]
    if not names:
        raise InputError(f"{where} has no {kind} with times")
    fault = f"has no {kind} {wanted!r}" if wanted else f"has more than one {kind}"
    raise UsageError(f"{where} {fault}; choose with {way or f'--{kind}'} from {', '.join(names)}")


def _path_in(url: str) -> str:
    path = unquote(url).removeprefix("file:").removeprefix("//")
    return path[1:] if path.startswith("/") and PureWindowsPath(path[1:]).drive.endswith(":") else path
