"""mien summarize"""

import sys
from contextlib import ExitStack, closing
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import click

from mien.cli.messages import csv_stdout, progress, say
from mien.cli.options import PATH, means_folder, overwrite_option, report_option
from mien.cli.study_options import study_of, study_options
from mien.errors import UsageError
from mien.files import replacing
from mien.outputs.targets import check_targets
from mien.outputs.terminal import print_table
from mien.summary import SMOOTH_S
from mien.wording import counted

if TYPE_CHECKING:
    from mien.summary.study.study import Study
    from mien.summary.summarize import Summary


@click.command()
@click.argument("tables", nargs=-1, required=True, type=PATH, metavar="TABLE...")
@click.option(
    "--out", type=PATH, metavar="FILE", help="A row for each person in each source: .csv, .jsonl or .parquet."
)
@click.option(
    "--episodes", metavar="FILE|DIR/", help="A table of episodes, an ELAN .eaf, or a folder for one .eaf each."
)
@click.option("--blinks", type=PATH, metavar="FILE", help="A table of blinks.")
@click.option("--openface", type=PATH, metavar="DIR", help="A CSV for each source, in OpenFace 2's columns.")
@report_option
@click.option(
    "--smooth", type=float, default=SMOOTH_S, metavar="SECONDS", help=f"Time constant; {SMOOTH_S} by default."
)
@click.option("--merge", multiple=True, metavar="[SOURCE:]0,3", help="These tracks are one person. May repeat.")
@click.option("--name", multiple=True, metavar="[SOURCE:]0,3=NAME", help="The same, with a name. May repeat.")
@click.option("--split", multiple=True, metavar="[SOURCE:]0@TIME", help="From then on it is somebody else. May repeat.")
@click.option("--names", type=PATH, metavar="FILE.csv", help="Names in the columns source, track and name.")
@click.option(
    "--sources",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder in which the sources' paths start, if mien cannot find or check them.",
)
@study_options
@overwrite_option
def summarize(
    tables: tuple[Path, ...],
    out: Path | None,
    episodes: str | None,
    blinks: Path | None,
    openface: Path | None,
    report: Path | None,
    smooth: float,
    merge: tuple[str, ...],
    name: tuple[str, ...],
    split: tuple[str, ...],
    names: Path | None,
    sources: Path | None,
    overwrite: bool,
    **of_study: Any,
) -> None:
    """Sum up result tables, or a folder of them, by person and episode; or with --events, by trial.

    \b
    Example: mien summarize faces.csv --name 0,3=Anna --out people.csv --episodes interview.eaf
    Example: mien summarize tables/ --events events.tsv --trials trials.csv --report study.html
    """
    from mien.batch.naming import names_for_sources
    from mien.batch.provenance import Provenance
    from mien.outputs.rows import Row
    from mien.outputs.tables import write_csv, writer_for
    from mien.summary.finding import find_tables
    from mien.summary.naming import rules_from
    from mien.summary.openface import write_openface
    from mien.summary.rows import BLINK_COLUMNS, blink_rows, summary_columns
    from mien.summary.study.study import Study
    from mien.summary.summarize import Summary

    for_elan = episodes and (means_folder(episodes) or episodes.lower().endswith(".eaf"))
    episode_table = Path(episodes) if episodes and not for_elan else None
    for table in filter(None, (out, episode_table, blinks)):
        writer_for(table)
    plan, files = study_of(of_study, report)
    rules, splits = rules_from(merge, name, split, names)
    found = {given: find_tables(given, say) for given in tables}
    summary = Summary([table for each in found.values() for table in each], smooth, rules, splits)
    elan = _elan_files(episodes, list(summary.sources)) if episodes and for_elan else {}
    exports = names_for_sources(summary.sources, openface, ".csv") if openface else {}
    study = Study(of_study["events"], summary.sources, plan) if plan else None
    report = None if study else report  # it is the study's then
    inputs = [*summary.inputs, *filter(None, [names]), *(study.inputs if study else ())]
    targets = [*filter(None, (out, episode_table, blinks, report)), *elan.values(), *exports.values()]
    check_targets([*targets, *(files.targets(study) if study else ())], inputs, overwrite=overwrite)

    with ExitStack() as drafts, progress("Sources", len(summary.sources)) as advance:
        journals = drafts.enter_context(closing(Provenance()))
        unfinished = [place for given, each in found.items() for place in journals.unfinished(given, each)]
        settings = [journals.settings(table) for table in summary.counts] if report else [{}]
        shared_settings = settings[0] if settings.count(settings[0]) == len(settings) else {}
        summary.origin_of, summary.trusted, blinked = journals.origin, sources, list[Row]()
        summary.on_people += [*([study.add] if study else []), lambda *seen: advance()]
        if blinks:
            summary.on_people.append(lambda *seen: blinked.extend(blink_rows(*seen)))
        summary.write(drafts, episode_table, elan, report, shared_settings, unfinished=bool(unfinished))
        incomplete = summary.incompleteness(unfinished)
        if study:
            study.finish()
            check_targets([*targets, *files.targets(study)], inputs, overwrite=overwrite)  # now with its figures
            files.write(study, drafts, unfinished=bool(incomplete))
        for notice in write_openface(summary.counts, exports, drafts) if exports else ():
            say(notice)
        columns = summary_columns(list(summary.classes))
        for path, kinds, rows in ((out, columns, summary.rows), (blinks, BLINK_COLUMNS, blinked)):
            if path:
                writer_for(path)(drafts.enter_context(replacing(path)), kinds, rows)
    if not (out or study) and sys.stdout.isatty():
        _print_readable(summary)
    elif not (out or study):
        write_csv(csv_stdout(), columns, summary.rows)
    if list(elan.values()) == [Path(episodes or "")] and not summary.episodes and not Path(episodes or "").exists():
        say(f"{episodes} was not written: its source is no video, or failed.")
    if blinks and (unwatched := sum("track" in row and "blinks" not in row for row in summary.rows)):
        say(f"No blinks were counted in {counted(unwatched, 'track')}: that takes au43 at 15 frames a second or more.")
    for notice in (*summary.notices(), *(study.notices.lines() if study else ())):
        say(notice)
    say(_study_line(study) if study else _summary_line(summary))
    if incomplete:
        say(*incomplete)
        sys.exit(1)


def _summary_line(summary: Summary) -> str:
    tracks = sum("track" in row for row in summary.rows)
    found = f"{counted(tracks, 'track')} and {counted(summary.episodes, 'episode')}"
    return (
        f"{found} in {counted(len(summary.sources), 'source')}, smoothed with a time constant of {summary.smooth_s} s."
    )


def _study_line(study: Study) -> str:
    from mien.summary.study.tables import loss_of

    losses = list(map(loss_of, study.sittings))
    trials, poor, bare = (sum(each[name] for each in losses) for name in ("events", "poor_events", "without_baseline"))
    people = counted(len({sitting.name for sitting in study.sittings}), "person", "people")
    found = f"{counted(trials, 'trial')} of {people} in {counted(len(study.conditions), 'condition')}"
    return f"{found}; {poor:,} less than half usable, and {bare:,} without a baseline."


def _elan_files(episodes: str, sources: list[str]) -> dict[str, Path]:
    from mien.batch.naming import plan_names
    from mien.media.listing import Source

    if means_folder(episodes):
        named = [Source(source, Path(PureWindowsPath(source.replace(":", "-")).name), "video") for source in sources]
        return plan_names(named, Path(episodes), lambda each: ([each.name.stem, each.name.name], ".eaf"))
    if len(sources) != 1:
        raise UsageError(
            f"an .eaf file is for one video, not {len(sources)} sources; give --episodes a folder, as DIR/"
        )
    return {sources[0]: Path(episodes)}


def _print_readable(summary: Summary) -> None:
    shares = [*summary.classes, "uncertain"]
    lines = [
        [
            row["source"],
            row.get("name") or str(row.get("track", "-")),
            f"{row['seen_s']:.1f} s" if "seen_s" in row else counted(row["faces"], "face"),
            *(f"{row[key]:{len(name)}.0%}" if (key := f"share_{name}") in row else "" for name in shares),
            row["message"] or "",
        ]
        for row in summary.rows
    ]
    print_table([["source", "track", "seen", *shares, ""], *lines])
