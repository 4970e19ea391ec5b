"""mien summarize"""

import math
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import click

from mien.cli.messages import csv_stdout, progress, say
from mien.cli.options import PATH, TIME, means_folder, overwrite_option, refuse_to_replace, report_option
from mien.errors import UsageError
from mien.files import identity_of, replacing
from mien.outputs.terminal import print_table
from mien.summary import SMOOTH_S
from mien.wording import counted

if TYPE_CHECKING:
    from mien.summary.splitting import Split
    from mien.summary.summarize import Summary


@click.command()
@click.argument("tables", nargs=-1, required=True, type=PATH, metavar="TABLE...")
@click.option("--out", type=PATH, metavar="FILE", help="A row for each source and track: .csv, .jsonl or .parquet.")
@click.option(
    "--episodes", metavar="FILE|DIR/", help="A table of episodes, an ELAN .eaf, or a folder for one .eaf each."
)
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
@overwrite_option
def summarize(
    tables: tuple[Path, ...],
    out: Path | None,
    episodes: str | None,
    openface: Path | None,
    report: Path | None,
    smooth: float,
    merge: tuple[str, ...],
    name: tuple[str, ...],
    split: tuple[str, ...],
    names: Path | None,
    sources: Path | None,
    overwrite: bool,
) -> None:
    """Sum up result tables, or a folder of them, by person, and cut them into episodes.

    Example: mien summarize faces.csv --name 0,3=Anna --out people.csv --episodes interview.eaf
    """
    from mien.batch.naming import names_for_sources
    from mien.batch.provenance import Provenance
    from mien.outputs.tables import write_csv, writer_for
    from mien.summary.finding import find_tables
    from mien.summary.naming import parse_rule, read_rules
    from mien.summary.openface import write_openface
    from mien.summary.rows import summary_columns
    from mien.summary.summarize import Summary

    if not 0 <= smooth < math.inf:
        raise UsageError(f"--smooth must be 0 or more, not {smooth}")
    for_elan = episodes and (means_folder(episodes) or episodes.lower().endswith(".eaf"))
    episode_table = Path(episodes) if episodes and not for_elan else None
    for table in filter(None, (out, episode_table)):
        writer_for(table)
    rules = [*(parse_rule(text, named=False) for text in merge), *(parse_rule(text, named=True) for text in name)]
    named, splits = read_rules(names) if names else ([], [])
    splits += map(_split, split)
    found = {given: find_tables(given, say) for given in tables}
    summary = Summary([table for each in found.values() for table in each], smooth, rules + named, splits)
    elan = _elan_files(episodes, list(summary.sources)) if episodes and for_elan else {}
    exports = names_for_sources(summary.sources, openface, ".csv") if openface else {}
    inputs = [*summary.counts, *filter(None, [names]), *map(Path, summary.sources)]
    _check_targets(
        [*filter(None, (out, episode_table, report)), *elan.values(), *exports.values()], inputs, overwrite=overwrite
    )

    with ExitStack() as drafts, progress("Sources", len(summary.sources)) as advance:
        journals = drafts.enter_context(closing(Provenance()))
        unfinished = [place for given, each in found.items() for place in journals.unfinished(given, each)]
        settings = [journals.settings(table) for table in summary.counts] if report else [{}]
        shared_settings = settings[0] if settings.count(settings[0]) == len(settings) else {}
        summary.on_source, summary.origin_of, summary.trusted = advance, journals.origin, sources
        summary.write(drafts, episode_table, elan, report, shared_settings, unfinished=bool(unfinished))
        for notice in write_openface(summary.counts, exports, drafts) if exports else ():
            say(notice)
        columns = summary_columns(list(summary.classes))
        if out:
            writer_for(out)(drafts.enter_context(replacing(out)), columns, summary.rows)
    if not out and sys.stdout.isatty():
        _print_readable(summary)
    elif not out:
        write_csv(csv_stdout(), columns, summary.rows)
    if list(elan.values()) == [Path(episodes or "")] and not summary.episodes and not Path(episodes or "").exists():
        say(f"{episodes} was not written: its source is no video, or failed.")
    for notice in summary.notices():
        say(notice)
    tracks = sum("track" in row for row in summary.rows)
    found_text = f"{counted(tracks, 'track')} and {counted(summary.episodes, 'episode')}"
    say(f"{found_text} in {counted(len(summary.sources), 'source')}, smoothed with a time constant of {smooth} s.")
    if unfinished := list(dict.fromkeys([*unfinished, *summary.stopped])):
        places = ", ".join(map(str, unfinished))
        say(
            f"This is incomplete: the run that wrote {places} did not finish. Complete it with `mien predict --resume`."
        )
        sys.exit(1)


def _split(text: str) -> Split:
    from mien.summary.naming import parse_rule
    from mien.summary.splitting import Split

    track, _, time = text.rpartition("@")
    with suppress(UsageError, click.BadParameter, ValueError):
        rule = parse_rule(track, named=False)
        (number,) = rule.tracks
        return Split(rule.source, number, TIME.convert(time, None, None))
    raise UsageError(f"cannot read {text!r}; write it as 0@12.5 or clip.mp4:0@1:30")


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


def _check_targets(targets: list[Path], inputs: list[Path], *, overwrite: bool) -> None:
    # Only a file that exists can be an input.
    taken = set(map(identity_of, inputs)) if any(target.exists() for target in targets) else set()
    for target in targets:
        if identity_of(target) in taken:
            raise UsageError(f"{target} is an input or another output; choose another name")
        refuse_to_replace(target, overwrite)
        taken.add(identity_of(target))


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
