"""mien predict"""

import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mien.cli.messages import csv_stdout, say
from mien.cli.options import (
    PATH,
    TIME,
    crops_option,
    depth_option,
    device_option,
    grid_option,
    means_folder,
    modality_option,
    model_option,
    overwrite_option,
    report_option,
    swap_option,
)
from mien.errors import UsageError
from mien.wording import counted

if TYPE_CHECKING:
    from mien.batch.job import Job


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "--out", metavar="FILE|DIR/", help="The table: .csv, .jsonl or .parquet. A folder gets one for each input."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="The format of the tables in --out DIR/; csv by default.",
)
@click.option("--annotate", type=PATH, metavar="DIR", help="A folder for annotated pictures and videos.")
@report_option
@model_option
@modality_option
@click.option("--units", metavar="NAME", help="The units of thermal values, such as celsius, kelvin or centikelvin.")
@grid_option
@swap_option
@depth_option
@click.option("--all-in-focus", type=PATH, metavar="FILE", help="Your own all-in-focus image of the light field.")
@crops_option
@click.option("--points", is_flag=True, help="Add the 68 points of each face to the table.")
@click.option("--main-face", is_flag=True, help="Keep one person of each video, and the largest face of a photo.")
@click.option("--min-score", type=float, metavar="P", help="A lower one finds more faces, and more false ones.")
@click.option("--min-face", type=float, metavar="PIXELS", help="The smallest face to look for.")
@click.option("--fps", type=float, metavar="N", help="Frames to read in each second of video; by default all.")
@click.option("--rate", type=float, metavar="HZ", help="Frames a second of a stack, an array or a folder of frames.")
@click.option("--start", type=TIME, default="0", help="Where to start in each video, as 90 or 1:30.")
@click.option("--end", type=TIME, help="Where to stop.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Inputs at once; by default one for each core.")
@device_option
@click.option("--ray", metavar="ADDRESS", help="Spread the files over a Ray cluster: auto, or its HOST:PORT.")
@click.option("--resume", is_flag=True, help="Complete an earlier run into --out.")
@overwrite_option
def predict(
    inputs: tuple[str, ...],
    out: str | None,
    form: str | None,
    annotate: Path | None,
    report: Path | None,
    model: str,
    modality: str,
    units: str | None,
    grid: str | None,
    swap_near_far: bool,
    depth: Path | None,
    all_in_focus: Path | None,
    crops: bool,
    points: bool,
    main_face: bool,
    min_score: float | None,
    min_face: float | None,
    fps: float | None,
    rate: float | None,
    start: float,
    end: float | None,
    jobs: int | None,
    device: str,
    ray: str | None,
    resume: bool,
    overwrite: bool,
) -> None:
    """Find the faces in photos, videos, folders of them or camera:N, and read their expressions.

    Example: mien predict some/folder --out faces.csv --annotate out/ --report report.html
    """
    if resume and (overwrite or not out):
        raise UsageError("--resume needs --out, and cannot go with --overwrite")
    if ray and (not out or depth or all_in_focus or any(each.startswith("camera:") for each in inputs)):
        raise UsageError("--ray needs --out, and cannot go with a camera, --depth or --all-in-focus")
    each_suffix = f".{form or 'csv'}" if out and means_folder(out) else None
    if form and not each_suffix:
        raise UsageError("--format goes with --out DIR/; a single table's suffix gives its format")
    started = time.perf_counter()
    from mien.inference.model import load_model, model_name
    from mien.inference.runtime import threads_for_one_photo

    loaded = load_model(model_name(model, modality), runs_on=device)
    threads = threads_for_one_photo(jobs) if len(inputs) == 1 and Path(inputs[0]).is_file() else 1
    # They load on another core, while the rest is imported.
    graphs = loaded.start_loading(threads, device, crops=crops).values()
    import cv2

    from mien.batch.job import Job
    from mien.batch.targets import Outputs
    from mien.inference.runner import Runner
    from mien.media.frame import Sampling
    from mien.media.listing import nothing_found
    from mien.media.photo import lift_pillows_limit
    from mien.modalities.base import DecodeOptions

    lift_pillows_limit()
    cv2.setNumThreads(1)  # each photo has one core
    runner = Runner(
        loaded,
        threads=jobs,
        device=device,
        min_score=min_score,
        min_face=min_face,
        crops=crops,
        modality=modality,
        options=DecodeOptions(units, grid, depth, all_in_focus, swap_near_far),
    )
    outputs = Outputs(Path(out) if out else None, each_suffix, annotate, report, resume, overwrite, points, main_face)
    job = Job(runner, inputs, outputs, Sampling(fps, start, end, rate), on_cluster=bool(ray))
    if not job.sources:
        raise nothing_found(inputs, len(job.listing.skipped))
    job.on_notice = say
    for guess in job.guesses:
        say(guess)
    if points and not loaded.card.measures_points:
        say(f"The model {loaded.card.name} measures no points, so their columns are empty; the default model does.")
    elif points and not out and sys.stdout.isatty():
        say("A terminal's table has no room for the points; give --out, or a pipe.")
    for graph in graphs:
        graph.wait()  # so that a bad model fails before any output is touched

    try:
        with ExitStack() as stack:
            if ray:
                from mien.batch.cluster import connected

                stack.enter_context(connected(ray))
            _run(job)
    except KeyboardInterrupt:
        job.stop()
        stopped = True
    else:
        stopped = job.was_cut_short
    say(_summary(job, time.perf_counter() - started))
    if stopped:
        say("Stopped." + (" Go on with --resume." if out else ""))
    sys.exit(130 if stopped else 1 if job.tally["error"] else 0)


def _run(job: Job) -> None:
    from mien.outputs.tables import write_csv
    from mien.outputs.terminal import write_readable

    def stop(*_: object) -> None:
        if job.stopping:  # a second Ctrl-C does not wait
            raise KeyboardInterrupt
        job.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    kinds = {source.kind for source in job.sources}
    if "camera" in kinds:
        say("Reading the camera; Ctrl-C ends the run.")
    if not job.outputs.table and sys.stdout.isatty():
        paths = [source.path for source in job.sources]
        card = job.runner.model.card
        actions = card.action_names if card.measures_points else ()
        write_readable(
            sys.stdout, paths, job.classes, job.rows(names_unread=False), timed=kinds != {"photo"}, actions=actions
        )
        return
    job.on_error = lambda row: say(f"{row['source']}: {row['message']}")
    with ExitStack() as stack:
        if sys.stderr.isatty() and (len(job.sources) > 1 or kinds != {"photo"}):
            from mien.cli.progress import job_progress  # Rich takes a while to import

            job.on_progress = stack.enter_context(job_progress(job.sources))
        if job.outputs.table:
            job.write()
        else:
            write_csv(csv_stdout(), job.columns, job.rows())


def _summary(job: Job, seconds: float) -> str:
    tally = job.tally
    read = [counted(tally["photo"], "photo")] if tally["photo"] or not tally["frames"] else []
    read += [counted(tally["frames"], "frame")] if tally["frames"] else []
    notes = {
        f"{tally['uncertain']:,} uncertain": tally["uncertain"],
        f"{counted(tally['others'], 'other face')} left out": tally["others"],
        f"{tally['no_face']:,} without a face": tally["no_face"],
        f"{tally['error']:,} failed": tally["error"],
        f"{counted(len(job.listing.skipped), 'other file')} skipped": job.listing.skipped,
    }
    first = f"{counted(tally['ok'], 'face')} in {' and '.join(read)}, {seconds:.1f} s"
    return "; ".join([first, *(note for note, count in notes.items() if count)]) + "."
