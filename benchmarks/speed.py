"""Time, memory and size. Run on an idle machine, and compare only within one run."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import mien
from benchmarks.contenders import Contender, Mien, Peer, read_lines, run

REPEATS = 3
COPIES = 17


def measure_speed(contender: Contender, photos: Path, work: Path) -> dict[str, float]:
    paths, out = sorted(photos.iterdir()), work / f"timing{contender.suffix}"
    # pip compiles what it installs, but uv and an editable install leave that to the first run that may write.
    run(contender.command(paths[0], out), PYTHONDONTWRITEBYTECODE="")
    start_up = 1000 * seconds_of(lambda: run(contender.command(paths[0], out)))
    if isinstance(contender, Peer):
        one = in_folder = peer_ms(contender, photos, work)  # peers take a folder one photo at a time
    else:
        one, in_folder = photo_ms(contender, photos), folder_ms(contender, photos, work)
    return {"photo, ms": one, "in a folder, ms": in_folder, "start to result, ms": start_up}


def peer_ms(peer: Peer, inputs: Path, work: Path) -> float:
    """For each photo or frame, by the peer's own clock, which leaves out start-up."""
    run(peer.command(inputs, out := work / "timing.jsonl"))
    return statistics.mean(each["ms"] for each in read_lines(out))


def photo_ms(ours: Mien, photos: Path, min_face: float | None = None) -> float:
    """For each photo through Python, one at a time."""
    analyze = mien.analyze if ours.model == "default" and not min_face else mien.Analyzer(ours.model, min_face=min_face)
    paths = sorted(photos.iterdir())
    analyze(paths[0])
    return 1000 * seconds_of(lambda: [analyze(path) for path in paths]) / len(paths)


def folder_ms(ours: Mien, photos: Path, work: Path, *options: str, **environment: str) -> float:
    """For each photo of a folder through the command, start-up aside."""

    def predict(inputs: Path) -> None:
        run([*ours.command(inputs, work / "timing.csv"), *options], **environment)

    paths, copies = sorted(photos.iterdir()), copies_of(photos, work, COPIES)
    start_up = median_ms(lambda: predict(paths[0]))
    return (1000 * seconds_of(lambda: predict(copies)) - start_up) / (COPIES * len(paths) - 1)


def peak_megabytes(command: list) -> float:
    """Through a small process of its own, since Linux counts a parent's memory into the peak of its child."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print(resource.getrusage(-1)[2])"
    )
    return int(run([sys.executable, "-S", "-c", launcher, *command])) * 1024 / 1e6


def install_sizes() -> tuple[float, float]:
    """Megabytes of the wheel, and of a new environment with only it installed."""
    with tempfile.TemporaryDirectory() as scratch:
        environment, pip = Path(scratch, "venv"), Path(scratch, "venv", "bin", "pip")
        run([sys.executable, "-m", "venv", environment])
        run([pip, "wheel", "--no-deps", "--wheel-dir", scratch, Path(__file__).parents[1]])
        wheel = next(Path(scratch).glob("*.whl"))
        run([pip, "install", wheel])
        return wheel.stat().st_size / 1e6, sum(path.lstat().st_size for path in environment.rglob("*")) / 1e6


def copies_of(photos: Path, work: Path, count: int) -> Path:
    for copy in range(count):
        if not (folder := work / f"{photos.name}-x{count}" / str(copy)).exists():
            shutil.copytree(photos, folder, copy_function=os.link)
    return folder.parent


def median_ms(action: Callable[[], object]) -> float:
    return 1000 * statistics.median(seconds_of(action) for _ in range(REPEATS))


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
