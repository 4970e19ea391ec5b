"""What a run takes over from the journal that it finds, and what is left for it to do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mien.batch.journal import Journal
from mien.batch.settings import Settings, changed_settings
from mien.batch.targets import Outputs, Targets
from mien.batch.work import WorkItem
from mien.errors import UsageError
from mien.faces import COLUMNS
from mien.media.fingerprint import stamp_of
from mien.media.kinds import is_whole_jpeg
from mien.media.listing import Source
from mien.modalities import all_modalities


def goes_on(journal: Journal, outputs: Outputs, paths: Sequence[str]) -> bool:
    """Whether a run of these inputs resumes the journal's. Raises if it can neither do that nor replace it."""
    table = outputs.table
    if outputs.resume and journal.settings:
        if not outputs.each_suffix and (gone := journal.analysed().difference(paths)):
            raise UsageError(f"cannot resume {table}: it has rows of {min(gone)}, which is not among these inputs")
        return True
    if journal.holds_unfinished_work and not outputs.overwrite:
        raise UsageError(f"{table} has an unfinished run; pass --resume to go on, or --overwrite to start again")
    return False


def restart(journal: Journal, settings: Settings, outputs: Outputs, targets: Targets, paths: Sequence[str]) -> None:
    """The other tables in a folder stay, and so does what is known of their inputs."""
    earlier = journal.settings
    if not (outputs.each_suffix and earlier):
        journal.restart(settings)
    elif changed_settings(earlier, settings):
        journal.outdate()
        journal.restart(settings, paths)
    else:
        journal.restart(earlier | settings, paths)
    for document in (*targets.tables, outputs.report):
        if document and document.exists():
            journal.own(document)
    for path, annotated in targets.annotated.items():
        if annotated.exists():
            journal.name_output(annotated, path)


def fields_out_of_reach(journal: Journal, paths: Sequence[str]) -> set[str]:
    """An input that is out of reach cannot tell its modality, but its rows must keep their columns."""
    names = {name for path in paths if not stamp_of(path) for row in journal.rows(path) for name in row}
    measured = (each for each in COLUMNS if each.shown == "if measured" and names.intersection(each.names(None)))
    fields = {each.field for each in measured}
    return {field for each in all_modalities() if fields.intersection(each.measures) for field in each.measures}


def begin_rest(journal: Journal, source: Source, annotated: Path | None, named: Mapping[Path, str]) -> WorkItem | None:
    """What is left to do of an input, which the journal then counts as begun. A failure may have passed.

    `named` has the files that the journal's run wrote, each with its input.
    """
    path, entry = source.path, journal.entry(source.path)
    drawn = not annotated or (is_whole_jpeg(annotated) and named.get(annotated.absolute()) == path)
    if entry and source.kind == "camera" and entry.tracker:
        is_done = True  # what it saw is past
    elif entry and entry.tracker and not entry.reachable:
        is_done = entry.closing_rows is not None  # damaged or not, what there is cannot be made again
    else:
        is_done = bool(entry and entry.closing_rows is not None and not entry.failure)
        is_done &= drawn or source.kind != "photo" or not (entry and entry.reachable)
    if is_done:
        return None
    # Tracks that two releases made would not be of one kind.
    tracker = entry.tracker if entry and not (entry.is_old and entry.reachable) else None
    journal.begin_input(path, afresh=not tracker)
    if annotated:
        journal.name_output(annotated, path)
        annotated.unlink(missing_ok=True)  # an earlier one, which we are allowed to replace
    suspect = bool(entry and (entry.closing_rows is None or entry.harms_decoder))
    return WorkItem(source, annotated, tracker, suspect)
