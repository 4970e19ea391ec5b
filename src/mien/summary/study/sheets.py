"""Each kind of events file as one kind of sheet: named columns, some of which have a role."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mien.datasets.elan import choose_tier, read_eaf
from mien.datasets.times import UNITS
from mien.errors import InputError, UsageError
from mien.summary.study.plan import Plan
from mien.summary.study.psychopy import WHOLE_TRIALS, read_log

type Rows = list[tuple[int, list[str]]]  # each with its line's number

SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx", ".log", ".eaf")
TIMES = ("onset", "offset", "duration", "video_start")
_MOST_ROWS_ABOVE = 100  # the header
_MISSING = ("n/a", "NA", "N/A", "nan", "NaN", "None", "<NA>", "NaT")  # of BIDS, R, PsychoPy and pandas
# For each role, what people call its column, the best first. A unit or the word `time` may follow.
_NAMES = {
    "onset": ("onset", "start", "begin", "stimulus onset", "stim onset", "timestamp", "time"),
    "offset": ("offset", "end", "stop", "stimulus offset", "stim offset"),
    "duration": ("duration", "stimulus duration", "stim duration"),
    "video_start": ("video start", "recording start"),
    "condition": ("trial type", "condition", "annotation", "label", "expression", "event type", "event", "stimulus"),
    "source": ("source", "recording"),
    "participant": ("participant", "participant id", "subject", "subject id", "sub", "subj", "pid"),
    "tier": ("tier",),
    "video": ("video", "video file", "file", "filename", "file name"),  # of the participant, or else the stimulus
}
_FRAMES = ("frame", "frames", "pal", "ntsc")
_ELAN_TIME = re.compile(r"\d+:\d\d:\d\d\.\d+|\d+\.\d+|\d+")


class NoEventsError(InputError):
    """The file is of another kind, which in a folder is no fault."""


@dataclass
class Sheet:
    path: Path
    names: list[str]
    rows: Rows
    roles: dict[str, int] = field(default_factory=dict)  # the places of their columns
    in_seconds: bool = False  # by the rules of its format
    media: str = ""  # the file that it says it is about
    is_one_session: bool = False  # as PsychoPy's files are, whose times hold for one participant
    default_condition: str = ""
    untimed: int = 0  # entries that were left out for lack of a time
    place: str = "line"

    def where(self, line: int) -> str:
        return f"{self.path}, {self.place} {line}"

    def unit_word(self, role: str) -> str:
        """What the column's name says of its unit."""
        return _split_name(self.names[self.roles[role]])[1]


def read_sheet(path: Path, plan: Plan) -> Sheet:
    if (suffix := path.suffix.lower()) == ".eaf":
        return _with_roles(_eaf_sheet(path, plan), plan)
    if suffix == ".xlsx":
        return sheet_of(path, [_workbook_rows(path, plan)], plan, "row")
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx or as CSV")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if suffix == ".log":
            return _with_roles(_log_sheet(path, text, plan), plan)
        return _elan_export(path, text, plan) or sheet_of(path, (_text_rows(text, each) for each in "\t,;|"), plan)
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8: {error}") from error


def sheet_of(path: Path, readings: Iterable[Iterator[tuple[int, list[str]]]], plan: Plan, place: str = "line") -> Sheet:
    """From the first of a file's readings that has a header. A title above it may look like one, but is narrower."""
    for rows in readings:
        top = list(itertools.islice(rows, _MOST_ROWS_ABOVE))
        headers = [at for at, (_, cells) in enumerate(top) if _is_header(cells, plan)]
        if headers:
            at = max(headers, key=lambda each: sum(map(bool, top[each][1])))
            sheet = Sheet(path, top[at][1], [], place=place)
            for line, cells in (*top[at + 1 :], *rows):
                if any(cells[len(sheet.names) :]):
                    raise InputError(f"{sheet.where(line)}: it has more cells than the header")
                if any(cells) and cells != sheet.names:
                    cells += [""] * (len(sheet.names) - len(cells))
                    sheet.rows.append((line, ["" if cell in _MISSING else cell for cell in cells]))
            return _with_roles(sheet, plan)
    wanted = plan.columns.get("onset") or "onset or start. Name another with --column onset=NAME"
    raise NoEventsError(f"{path} has no column {wanted}")


def _is_header(cells: Sequence[str], plan: Plan) -> bool:
    if named := plan.columns.get("onset"):
        return named.casefold() in map(str.casefold, cells)
    cells = [cell for cell in cells if not re.search(r"[\t,;|]", cell)]
    return any(_split_name(cell)[0] in _NAMES["onset"] or cell.endswith(".started") for cell in cells)


def _split_name(name: str) -> tuple[str, str]:
    """`Onset time (ms)` is `onset` and `ms`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().replace("ss.msec", "s").replace("hh:mm:ss.ms", "s")
    words = re.findall(r"[^\W_]+", name)
    unit = words.pop() if len(words) > 1 and (words[-1] in UNITS or words[-1] in _FRAMES) else ""
    while len(words) > 1 and words[-1] in ("in", "time"):
        words.pop()
    return " ".join(words), unit


def _with_roles(sheet: Sheet, plan: Plan) -> Sheet:
    roles, names, folded = sheet.roles, sheet.names, [name.casefold() for name in sheet.names]
    for role, name in plan.columns.items():
        if name and name.casefold() not in folded:
            raise UsageError(f"{sheet.path} has no column {name!r}, only {', '.join(filter(None, names))}")
        if name:
            roles[role] = names.index(name) if name in names else folded.index(name.casefold())
    is_bids = sheet.path.name.endswith("events.tsv") and {"onset", "duration"} <= set(names)
    stimuli = [name.removesuffix(".started") for name in names if name.endswith(".started")]
    if stimuli and "onset" not in roles and not is_bids:  # PsychoPy's table of trials
        roles["onset"] = names.index(f"{choose_tier(stimuli, plan.tier, sheet.path, 'stimulus')}.started")
    if "onset" in roles and (stimulus := names[roles["onset"]]).endswith(".started"):
        sheet.in_seconds = sheet.is_one_session = True
        sheet.default_condition = stimulus.removesuffix(".started")
        if (stopped := f"{sheet.default_condition}.stopped") in names and "duration" not in roles:
            roles.setdefault("offset", names.index(stopped))
    sheet.in_seconds |= is_bids
    meanings = [_split_name(name)[0] for name in names]
    has_end = "offset" in roles or "duration" in roles
    for role, usual in _NAMES.items():
        free = [at for name in usual for at, each in enumerate(meanings) if each == name and at not in roles.values()]
        if free and role not in plan.columns and not (has_end and role in ("offset", "duration")):
            roles.setdefault(role, free[0])
    if "tier" in roles:
        tier = choose_tier(dict.fromkeys(cells[roles["tier"]] for _, cells in sheet.rows), plan.tier, sheet.path)
        sheet.rows = [row for row in sheet.rows if row[1][roles["tier"]] == tier]
    elif names[roles["onset"]].startswith("Begin Time - "):  # ELAN's export with a column for each tier
        tiers = [name for name in names if name and not re.match(r"(Begin Time|End Time|Duration) - |File", name)]
        roles["condition"] = names.index(choose_tier(tiers, plan.columns.get("condition") or plan.tier, sheet.path))
        sheet.rows = [row for row in sheet.rows if row[1][roles["condition"]]]
    elif plan.tier and not sheet.default_condition:
        raise UsageError(f"{sheet.path} has no tiers or stimuli from which to choose {plan.tier!r}")
    return sheet


def _text_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return ((rows.line_num, [cell.strip() for cell in row]) for row in rows)


def _workbook_rows(path: Path, plan: Plan) -> Iterator[tuple[int, list[str]]]:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            pages = [list(page.values) for page in openpyxl.load_workbook(file, data_only=True).worksheets]
        except Exception as error:  # openpyxl has no error type of its own
            raise InputError(f"{path} is not an Excel workbook: {error}") from error
    pages = [page for page in pages if any(_is_header(row, plan) for _, row in cell_rows(page[:_MOST_ROWS_ABOVE]))]
    if len(pages) > 1:
        raise InputError(f"{path} has events on {len(pages)} sheets; put them on one, or save each as a file")
    return cell_rows(pages[0] if pages else [])


def cell_rows(rows: Iterable[Sequence[object]]) -> Iterator[tuple[int, list[str]]]:
    """Of a workbook or a DataFrame, as text."""
    return enumerate((["" if cell is None else str(cell).strip() for cell in row] for row in rows), 1)


def _eaf_sheet(path: Path, plan: Plan) -> Sheet:
    eaf = read_eaf(path)
    tier = choose_tier(eaf.tiers, plan.tier, path)
    rows = list(cell_rows(eaf.tiers[tier]))
    return Sheet(
        path,
        ["start_s", "end_s", "annotation"],
        rows,
        media=next(iter(eaf.media), ""),
        default_condition=tier,
        untimed=eaf.unaligned.get(tier, 0),
        place="annotation",
    )


def _elan_export(path: Path, text: str, plan: Plan) -> Sheet | None:
    """It has no header. A line holds the tier, perhaps a participant, times in one form or more, and the annotation."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.startswith(("#", '"#')):  # the media files may be named at the top
            continue
        tier, *cells = (cell.strip() for cell in line.split("\t"))
        clocks = [cell for cell in cells[:-1] if ":" in cell and _ELAN_TIME.fullmatch(cell)]
        times = clocks or [cell for cell in cells[:-1] if "." in cell and _ELAN_TIME.fullmatch(cell)]
        if len(times) < 2 or _ELAN_TIME.fullmatch(tier):
            return None
        rows.append((number, [tier, *times[:2], cells[-1]]))
    return _with_roles(Sheet(path, ["tier", "start_s", "end_s", "annotation"], rows), plan) if rows else None


def _log_sheet(path: Path, text: str, plan: Plan) -> Sheet:
    if not (showings := read_log(text)):
        raise NoEventsError(f"{path} has no line of a PsychoPy log that starts a trial or shows a stimulus")
    stimuli = [name for name in showings if name != WHOLE_TRIALS]
    chosen = stimuli[0] if len(stimuli) == 1 and not plan.tier else choose_tier(showings, plan.tier, path, "stimulus")
    names = list(dict.fromkeys(name for each in showings[chosen] for name in each.variables))
    rows = [
        (each.line, [each.start, each.end, *(each.variables.get(name, "") for name in names)])
        for each in showings[chosen]
    ]
    roles = {"onset": 0, "offset": 1}
    return Sheet(path, ["start_s", "end_s", *names], rows, roles, is_one_session=True, default_condition=chosen)
