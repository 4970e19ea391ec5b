"""Which files a run will write, and whether it may."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mien.batch.claims import Claims
from mien.batch.journal import Journal
from mien.batch.naming import annotated_name, plan_names
from mien.errors import InputError, UsageError
from mien.files import identity_of, require_writable
from mien.media.kinds import is_own_output
from mien.media.listing import Source
from mien.outputs.tables import writer_for
from mien.wording import counted


@dataclass(frozen=True)
class Outputs:
    """What the user asked for."""

    table: Path | None = None
    each_suffix: str | None = None  # with it, `table` is a folder that gets a table for each input
    annotate: Path | None = None
    report: Path | None = None
    resume: bool = False
    overwrite: bool = False
    points: bool = False
    main_face: bool = False

    def __post_init__(self) -> None:
        if self.table and not (self.table.suffix or self.each_suffix):
            raise UsageError(f"--out takes a table, as {self.table}.csv, or a folder for many, as {self.table}/")
        if self.table:
            writer_for(self.table / f"any{self.each_suffix}" if self.each_suffix else self.table)


@dataclass(frozen=True)
class Targets:
    tables: dict[Path, list[str]] = field(default_factory=dict)  # each with its inputs
    annotated: dict[str, Path] = field(default_factory=dict)  # by input
    replaced: list[Path] = field(default_factory=list)  # those of all that exist
    renamed: dict[str, Path] = field(default_factory=dict)  # copies whose usual name another run's input has


def plan_targets(
    outputs: Outputs, sources: Sequence[Source], others: Iterable[str], resumed: Journal | None, claims: Claims | None
) -> Targets:
    """Raises unless each file is new, was written by the run that is resumed, or may be overwritten.

    `others` are the files that the run reads besides its sources.
    """
    for output in filter(None, (outputs.table, outputs.annotate, outputs.report)):
        require_writable(output)
    earlier = resumed.outputs() if resumed else {}
    tables = {outputs.table: [source.path for source in sources]} if outputs.table else {}
    if outputs.table and (suffix := outputs.each_suffix):
        names = plan_names(sources, outputs.table, lambda each: ([each.name.stem, each.name.name], suffix), earlier)
        tables = {table: [path] for path, table in names.items()}
    annotated = usual = plan_names(sources, outputs.annotate, annotated_name, earlier) if outputs.annotate else {}
    if outputs.annotate and claims and claims.owners:
        annotated = plan_names(sources, outputs.annotate, annotated_name, earlier, claims)
        busy = [path for path in annotated.values() if path.absolute() in claims.busy and not path.exists()]
        if busy and not (resumed or outputs.overwrite):
            raise UsageError(f"another mien is drawing {busy[0]}; if that was killed, pass --overwrite")

    documents = [path for path in (*tables, outputs.report) if path and path.exists()]
    copies = [path for path in annotated.values() if path.exists()]
    inputs = set(map(identity_of, [*(each.path for each in sources), *others])) if documents or copies else set()
    for path in documents:
        if path.is_dir() or identity_of(path) in inputs:
            raise UsageError(f"{path} is a folder or an input; choose another name")
        if resumed and not resumed.owns(path):
            raise UsageError(f"cannot resume: {path} was changed after mien wrote it, or is another's; move it away")
        if not (resumed or outputs.overwrite):
            lacking = ", with no journal to resume from" if outputs.resume else ""
            raise UsageError(f"{path} exists{lacking}; pass --overwrite to replace it, or choose another name")
    for path in copies:
        if path.absolute() in earlier and not path.stat().st_size:
            continue  # a power cut took even its mark
        if identity_of(path) in inputs or not path.is_file() or not is_own_output(path):
            raise UsageError(f"{path} is in the way of an annotated copy; choose another --annotate folder")
        if not (outputs.overwrite or path.absolute() in earlier):
            raise UsageError(f"{path} exists; pass --overwrite to replace it, or choose another folder")
    renamed = {path: target for path, target in annotated.items() if target != usual[path]}
    return Targets(tables, annotated, documents + copies, renamed)


def leftovers(folder: Path, tables: Collection[Path]) -> Iterator[str]:
    """A notice of earlier runs' tables, such as that of a participant who has since been excluded."""
    from mien.summary.finding import find_tables

    with suppress(InputError, UsageError, OSError):  # there are none, or summarizing will name the fault
        own = set(map(identity_of, tables))
        if others := [each for each in find_tables(folder, lambda _: None) if identity_of(each) not in own]:
            found = counted(len(others), "table")
            yield f"{folder} also holds {found} of other inputs, such as {others[0]}; summarize reads them all."
