"""mien predict"""

import io
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import cv2
import typer
from typer import Argument, Option

from mien.batch.job import Job
from mien.cli.messages import counted, progress, say
from mien.errors import UsageError
from mien.inference.analyzer import Analyzer
from mien.outputs.rows import Row
from mien.outputs.tables import write_csv
from mien.outputs.terminal import write_readable

Device = Annotated[str, Option(help="cpu or cuda.", metavar="NAME")]


class Modality(StrEnum):
    AUTO = "auto"
    VISIBLE = "visible"


def predict(
    inputs: Annotated[list[str], Argument(help="Photos, and folders to search.", metavar="INPUT...")],
    out: Annotated[Path | None, Option(help="The table: .csv, .jsonl or .parquet.", metavar="FILE")] = None,
    annotate: Annotated[Path | None, Option(help="A folder for annotated pictures.", metavar="DIR")] = None,
    model: Annotated[str, Option(help="A shipped model or a .mien file.", metavar="NAME|FILE")] = "default",
    modality: Annotated[Modality, Option(help="The kind of input.")] = Modality.AUTO,
    crops: Annotated[bool, Option("--crops", help="Each picture is one face already.")] = False,
    min_score: Annotated[float | None, Option(help="Lower finds more faces, and more that are none.")] = None,
    min_face: Annotated[float | None, Option(help="The smallest face to look for.", metavar="PIXELS")] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Photos at once; by default one for each core.", metavar="N")
    ] = None,
    device: Device = "cpu",
    resume: Annotated[bool, Option("--resume", help="Complete an earlier run into --out.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results.")] = False,
) -> None:
    """Find the faces in photos and read their expressions.

    Example: mien predict some/folder --out faces.csv --annotate out/
    """
    if resume and (overwrite or not out):
        raise UsageError("--resume needs --out, and cannot go with --overwrite")
    started = time.perf_counter()
    cv2.setNumThreads(1)  # each photo has one core
    analyzer = Analyzer(model, threads=jobs, device=device, min_score=min_score, min_face=min_face, crops=crops)
    job = Job(analyzer, inputs, annotate=annotate, resume=resume, overwrite=overwrite)
    if not job.paths:
        raise UsageError(f"no photos in {', '.join(inputs)}; {counted(job.listing.skipped, 'file')} skipped")
    readable = not out and sys.stdout.isatty()

    with progress("Photos", len(job.paths), wanted=not readable) as advance:

        def on_photo(rows: list[Row]) -> None:
            if rows[0]["status"] == "error" and not readable:
                say(f"{rows[0]['source']}: {rows[0]['message']}")
            advance()

        job.on_photo = on_photo
        try:
            _run(job, out, readable)
        except KeyboardInterrupt:
            say(f"Stopped after {counted(job.tally['photos'], 'photo')}." + (" Go on with --resume." if out else ""))
            raise typer.Exit(130) from None
    say(_summary(job, time.perf_counter() - started))
    raise typer.Exit(1 if job.tally["error"] else 0)


def _run(job: Job, out: Path | None, readable: bool) -> None:
    if out:
        job.write(out)
    elif readable:
        write_readable(sys.stdout, job.paths, job.analyzer.classes, job.rows())
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="", line_buffering=True)
        write_csv(sys.stdout, job.columns, job.rows())


def _summary(job: Job, seconds: float) -> str:
    tally = job.tally
    notes = {
        f"{tally['uncertain']:,} uncertain": tally["uncertain"],
        f"{counted(tally['no_face'], 'photo')} without a face": tally["no_face"],
        f"{tally['error']:,} failed": tally["error"],
        f"{counted(job.listing.skipped, 'other file')} skipped": job.listing.skipped,
    }
    first = f"{counted(tally['ok'], 'face')} in {counted(tally['photos'], 'photo')}, {seconds:.1f} s"
    return "; ".join([first, *(note for note, count in notes.items() if count)]) + "."
