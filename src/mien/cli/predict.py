"""mien predict"""

import io
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mien.cli.messages import counted, progress, say
from mien.cli.options import PATH, device_option, overwrite_option
from mien.errors import UsageError

if TYPE_CHECKING:
    from mien.batch.job import Job
    from mien.outputs.rows import Row


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--out", type=PATH, metavar="FILE", help="The table: .csv, .jsonl or .parquet.")
@click.option("--annotate", type=PATH, metavar="DIR", help="A folder for annotated pictures.")
@click.option("--model", default="default", metavar="NAME|FILE", help="A shipped model or a .mien file.")
@click.option("--modality", type=click.Choice(["auto", "visible"]), expose_value=False, help="The kind of input.")
@click.option("--crops", is_flag=True, help="Each picture is one face already.")
@click.option("--min-score", type=float, metavar="P", help="Lower finds more faces, and more that are none.")
@click.option("--min-face", type=float, metavar="PIXELS", help="The smallest face to look for.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Photos at once; by default one for each core.")
@device_option
@click.option("--resume", is_flag=True, help="Complete an earlier run into --out.")
@overwrite_option
def predict(
    inputs: tuple[str, ...],
    out: Path | None,
    annotate: Path | None,
    model: str,
    crops: bool,
    min_score: float | None,
    min_face: float | None,
    jobs: int | None,
    device: str,
    resume: bool,
    overwrite: bool,
) -> None:
    """Find the faces in photos, or in folders of them, and read their expressions.

    Example: mien predict some/folder --out faces.csv --annotate out/
    """
    if resume and (overwrite or not out):
        raise UsageError("--resume needs --out, and cannot go with --overwrite")
    started = time.perf_counter()
    from mien.inference.model import load_model
    from mien.inference.runtime import threads_for_one_photo

    loaded = load_model(model, trainable=False)
    threads = threads_for_one_photo(jobs) if len(inputs) == 1 and Path(inputs[0]).is_file() else 1
    graphs = loaded.start_loading(threads, device, crops=crops)  # on another core, while the rest is imported
    import cv2

    from mien.batch.job import Job
    from mien.inference.analyzer import Analyzer
    from mien.media.photo import lift_pillows_limit

    lift_pillows_limit()
    cv2.setNumThreads(1)  # each photo has one core
    analyzer = Analyzer(loaded, threads=jobs, device=device, min_score=min_score, min_face=min_face, crops=crops)
    job = Job(analyzer, inputs, annotate=annotate, resume=resume, overwrite=overwrite)
    if not job.paths:
        raise UsageError(f"no photos in {', '.join(inputs)}; {counted(job.listing.skipped, 'file')} skipped")
    for graph in graphs:
        graph.wait()  # so that a bad model fails before any output is touched
    readable = not out and sys.stdout.isatty()

    with progress("Photos", len(job.paths), wanted=not readable) as advance:

        def on_photo(rows: list["Row"]) -> None:
            if rows[0]["status"] == "error" and not readable:
                say(f"{rows[0]['source']}: {rows[0]['message']}")
            advance()

        job.on_photo = on_photo
        try:
            _run(job, out, readable)
        except KeyboardInterrupt:
            say(f"Stopped after {counted(job.tally['photos'], 'photo')}." + (" Go on with --resume." if out else ""))
            sys.exit(130)
    say(_summary(job, time.perf_counter() - started))
    sys.exit(1 if job.tally["error"] else 0)


def _run(job: "Job", out: Path | None, readable: bool) -> None:
    from mien.outputs.tables import write_csv
    from mien.outputs.terminal import write_readable

    if out:
        job.write(out)
    elif readable:
        write_readable(sys.stdout, job.paths, job.analyzer.classes, job.rows())
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="", line_buffering=True)
        write_csv(sys.stdout, job.columns, job.rows())


def _summary(job: "Job", seconds: float) -> str:
    tally = job.tally
    notes = {
        f"{tally['uncertain']:,} uncertain": tally["uncertain"],
        f"{counted(tally['no_face'], 'photo')} without a face": tally["no_face"],
        f"{tally['error']:,} failed": tally["error"],
        f"{counted(job.listing.skipped, 'other file')} skipped": job.listing.skipped,
    }
    first = f"{counted(tally['ok'], 'face')} in {counted(tally['photos'], 'photo')}, {seconds:.1f} s"
    return "; ".join([first, *(note for note, count in notes.items() if count)]) + "."
