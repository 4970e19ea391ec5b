"""Events, with their times in seconds."""

import math
import os
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mien.datasets.times import MAY_BE_THOUSANDS, UNITS, seconds_of
from mien.errors import InputError, UsageError
from mien.files import identity_of
from mien.summary.finding import files_in
from mien.summary.study.notices import Notices
from mien.summary.study.plan import Plan
from mien.summary.study.sheets import SUFFIXES, TIMES, NoEventsError, Sheet, cell_rows, read_sheet, sheet_of

ASK_FOR_UNIT = "Say what they count with --unit s, --unit ms, or for frame numbers a rate such as --unit 25fps"
UNNAMED = "event"  # the condition where the file gives none
_OF_OUR_TABLES = {"usable_share", "share_uncertain", "p_neutral"}  # columns of results, which have times too
# Where no unit is stated, events this long, or whole onsets this late, may well be in milliseconds.
_SUSPECT_LENGTH, _SUSPECT_ONSET = 100, 1000


class Event(NamedTuple):
    onset_s: float
    offset_s: float  # NaN if it is not given
    condition: str
    others: dict[str, str]  # the cells that are carried through
    where: str  # for a message
    source: str | None  # what its row says of its video; None where the file has no such column
    video: str | None
    participant: str | None
    video_start_s: float | None

    def __str__(self) -> str:
        return f"{self.condition} ({self.where})"


class EventsFile(NamedTuple):
    path: Path
    media: str
    events: list[Event]
    is_unit_assumed: bool
    is_one_session: bool


def read_events(given: Sequence[Any], plan: Plan, notices: Notices) -> list[EventsFile]:
    """Each of `given` is a file, a folder or a DataFrame."""
    sheets = []
    for each in given:
        if not isinstance(each, str | os.PathLike):
            rows = cell_rows([each.columns, *each.itertuples(index=False)])
            sheets.append(sheet_of(Path("DataFrame"), [((line - 1, cells) for line, cells in rows)], plan, "row"))
        elif (path := Path(each)).is_dir():
            sheets += _sheets_in(path, plan, notices)
        elif path.exists():
            sheets.append(read_sheet(path, plan))
        else:
            raise UsageError(f"{path}: no such file or folder")
    distinct = {identity_of(sheet.path) if sheet.path.is_file() else id(sheet): sheet for sheet in sheets}
    files = [_events_in(sheet, plan, notices) for sheet in distinct.values()]
    if not any(file.events for file in files):
        raise InputError(f"there are no events in {', '.join(str(file.path) for file in files)}")
    return files


def _sheets_in(folder: Path, plan: Plan, notices: Notices) -> list[Sheet]:
    sheets, paths = [], sorted(path for path in files_in(folder) if path.suffix.lower() in SUFFIXES)
    for path in paths:
        if path.suffix == ".log" and path.with_suffix(".csv") in paths:
            notices.add("PsychoPy logs that were skipped for the .csv beside them", str(path))
            continue
        try:
            sheet = read_sheet(path, plan)
        except NoEventsError:
            sheet = None
        if sheet and not _OF_OUR_TABLES & set(sheet.names):
            sheets.append(sheet)
        else:
            notices.add("Files that were skipped, as they hold no events", str(path))
    if not sheets:
        raise UsageError(f"no file in {folder} has a column onset or start. Name another with --column onset=NAME")
    return sheets


def _events_in(sheet: Sheet, plan: Plan, notices: Notices) -> EventsFile:
    roles = sheet.roles
    rows = [(line, cells) for line, cells in sheet.rows if cells[roles["onset"]]]
    if untimed := sheet.untimed + len(sheet.rows) - len(rows):
        lines = [line for line, cells in sheet.rows if not cells[roles["onset"]]]
        notices.add("Entries without an onset, which were left out", f"{untimed} in {_places(sheet, lines)}")
    unnamed = sheet.default_condition or UNNAMED
    if "condition" not in roles:
        notices.add("Files without a condition; name its column with --column condition=NAME", str(sheet.path))
    elif lines := [line for line, cells in rows if not cells[roles["condition"]]]:
        heading = f"Events whose condition is empty, NA or None, and which are called {unnamed}"
        notices.add(heading, f"{len(lines)} in {_places(sheet, lines)}")
    times, is_unit_assumed = _times(sheet, plan)
    used = {roles.get(role) for role in (*TIMES, "condition", "source")} - {
        roles.get("offset") if "duration" in roles else None
    }
    carried = {at: name for at, name in enumerate(_distinct(sheet.names)) if at not in used}
    carried = {at: name for at, name in carried.items() if sheet.names[at] or any(cells[at] for _, cells in rows)}
    starts, events = dict[tuple[str | None, ...], float](), []
    for (line, cells), time in zip(sheet.rows, times, strict=True):
        whose = tuple(cells[roles[role]] if role in roles else None for role in ("source", "video", "participant"))
        if "video_start" in time:  # it may be given once for all the rows that follow
            starts[whose] = time["video_start"]
        if "onset" not in time:
            continue
        offset_s = time["onset"] + time["duration"] if "duration" in time else time.get("offset", math.nan)
        if offset_s < time["onset"]:
            raise InputError(f"{sheet.where(line)}: the event ends before it starts")
        if "video_start" in roles and whose not in starts:
            raise InputError(f"{sheet.where(line)}: {sheet.names[roles['video_start']]} is empty")
        condition = (cells[roles["condition"]] if "condition" in roles else "") or unnamed
        condition = unicodedata.normalize("NFC", condition)
        others = {name: cells[at] for at, name in carried.items()}
        source, video, participant = whose
        where, start_s = sheet.where(line), starts.get(whose)
        events.append(Event(time["onset"], offset_s, condition, others, where, source, video, participant, start_s))
    return EventsFile(sheet.path, sheet.media, events, is_unit_assumed, sheet.is_one_session)


def _places(sheet: Sheet, lines: Sequence[int]) -> str:
    shown = f" ({sheet.place} {', '.join(map(str, lines[:5]))}{', …' * (len(lines) > 5)})"
    return f"{sheet.path}{shown * bool(lines)}"


def _times(sheet: Sheet, plan: Plan) -> tuple[list[dict[str, float]], bool]:
    """Each row's times by their role, and whether plain numbers were taken for seconds without anybody saying so."""
    texts = {role: [cells[sheet.roles[role]] for _, cells in sheet.rows] for role in TIMES if role in sheet.roles}
    every = [text for column in texts.values() for text in column]
    if any(re.fullmatch(r"-?\d+,\d+", text) and not MAY_BE_THOUSANDS.fullmatch(text) for text in every):
        texts = {role: [text.replace(",", ".") for text in column] for role, column in texts.items()}
    times, assumed = [dict[str, float]() for _ in sheet.rows], set()
    for role, column in texts.items():
        word = sheet.unit_word(role) or sheet.unit_word("onset")
        is_plain = any(text and ":" not in text for text in column)
        if word and word not in UNITS and not plan.unit_s and is_plain:
            raise UsageError(f"the times in {sheet.path} are frame numbers; give their rate, such as --unit 25fps")
        if is_plain and not (word or plan.unit_s or sheet.in_seconds):
            assumed.add(role)
        unit_s = UNITS.get(sheet.unit_word(role)) or plan.unit_s or UNITS.get(word, 1)
        for time, text, (line, _) in zip(times, column, sheet.rows, strict=True):
            if text:
                time[role] = seconds_of(text, sheet.where(line), unit_s)
    onsets = [each["onset"] for each in times if "onset" in each]
    lengths = [each.get("duration", each.get("offset", 0) - each["onset"]) for each in times if "onset" in each]
    if lengths := [each for each in lengths if each > 0]:
        is_suspect = assumed & {"duration", "offset"} and statistics.median(lengths) >= _SUSPECT_LENGTH
    else:
        is_suspect = "onset" in assumed and all(each.is_integer() for each in onsets) and max(onsets) >= _SUSPECT_ONSET
    if is_suspect:
        raise UsageError(f"cannot tell whether the times in {sheet.path} are seconds. {ASK_FOR_UNIT}")
    return times, bool(assumed)


def _distinct(names: Sequence[str]) -> list[str]:
    seen, distinct = Counter[str](), []
    for name in (each or "unnamed" for each in names):
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return distinct
