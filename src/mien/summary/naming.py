"""A user's word on which tracks are one person, and what to call them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mien.datasets.sheet import read_records
from mien.datasets.times import seconds_of
from mien.errors import InputError, UsageError
from mien.summary.splitting import Split, read_split

_NUMBERS = r"\s*\d+(?:\s*,\s*\d+)*\s*"
_RULE = re.compile(rf"(?:(?P<source>.+?):)??(?P<tracks>{_NUMBERS})(?:=(?P<name>.*))?", re.ASCII)


class Rule(NamedTuple):
    source: str  # as the user wrote it; "" for the only one
    tracks: tuple[int, ...]
    name: str


def rules_from(
    merges: Sequence[str], names: Sequence[str], splits: Sequence[str], sheet: Path | None
) -> tuple[list[Rule], list[Split]]:
    """From the options --merge, --name, --split and --names."""
    rules = [*(parse_rule(text, named=False) for text in merges), *(parse_rule(text, named=True) for text in names)]
    listed_rules, listed_splits = read_rules(sheet) if sheet else ([], [])
    return rules + listed_rules, [*listed_splits, *map(_parse_split, splits)]


def _parse_split(text: str) -> Split:
    track, _, time = text.rpartition("@")
    with suppress(InputError, ValueError):
        rule = parse_rule(track, named=False)
        (number,) = rule.tracks
        return Split(rule.source, number, seconds_of(time, "--split"))
    raise UsageError(f"cannot read {text!r}; write it as 0@12.5 or clip.mp4:0@1:30")


def parse_rule(text: str, *, named: bool) -> Rule:
    """From `[SOURCE:]TRACK[,TRACK...][=NAME]`."""
    match = _RULE.fullmatch(text)
    if not match or named != bool(name := (match["name"] or "").strip()):
        forms = "0,3=Anna or clip.mp4:0,3=Anna" if named else "0,3 or clip.mp4:0,3"
        raise UsageError(f"cannot read {text!r}; write it as {forms}")
    return Rule(match["source"] or "", tuple(map(int, match["tracks"].split(","))), name)


def read_rules(path: Path) -> tuple[list[Rule], list[Split]]:
    """From a sheet with the columns source, track and name, and perhaps merged and split, such as a summary."""
    rules, splits = [], []
    for line, record in read_records(path, ("source", "track", "name")):
        for text in record.get("split", "").split():
            if not (split := read_split(record["source"].strip(), text)):
                raise InputError(f"{path}, line {line}: {text!r} is not a split, as 3=0@12.5 is")
            splits.append(split)
        name, merged = record["name"].strip(), record.get("merged", "").split()
        if name or merged:
            tracks = [record["track"].strip(), *merged]
            if wrong := [track for track in tracks if not re.fullmatch(r"\d+([.,]0+)?", track, re.ASCII)]:
                raise InputError(f"{path}, line {line}: {wrong[0]!r} is not a track's number")
            rules.append(Rule(record["source"].strip(), tuple(int(re.split("[.,]", each)[0]) for each in tracks), name))
    return rules, splits


def by_source[Kind: (Rule, Split)](rules: Iterable[Kind], sources: Collection[str]) -> dict[str, list[Kind]]:
    """A rule may give a source by the end of its path, if only one ends so."""
    grouped: dict[str, list[Kind]] = {}
    for rule in rules:
        wanted = PureWindowsPath(rule.source).parts
        exact = [rule.source] if rule.source in sources else []
        fits = exact or [
            each for each in sources if not wanted or PureWindowsPath(each).parts[-len(wanted) :] == wanted
        ]
        if len(fits) != 1:
            cause = f"several sources, as {fits[0]} and {fits[1]}" if fits else "no source in the table"
            raise UsageError(f"{rule.source or 'a track without SOURCE:'} fits {cause}")
        grouped.setdefault(fits[0], []).append(rule)
    return grouped


def group_tracks(source: str, tracks: Collection[int], rules: Sequence[Rule]) -> list[tuple[list[int], str]]:
    """The tracks of each person, with the name if there is one. Tracks that share a rule or a name are one person."""
    person = {track: {track} for track in tracks}
    for rule in rules:
        if unknown := [track for track in rule.tracks if track not in person]:
            raise UsageError(f"{source} has no track {unknown[0]}")
    for rule in rules:
        namesakes = [track for other in rules if rule.name and other.name == rule.name for track in other.tracks]
        joined = set().union(*(person[track] for track in (*rule.tracks, *namesakes)))
        person |= dict.fromkeys(joined, joined)
    groups = []
    for track, group in sorted(person.items()):
        if track == min(group):
            names = sorted({rule.name for rule in rules if rule.name and group & set(rule.tracks)})
            if len(names) > 1:
                raise UsageError(f"track {track} of {source} is called both {names[0]} and {names[1]}")
            groups.append((sorted(group), "".join(names)))
    return groups
