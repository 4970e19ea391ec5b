"""Speed beside MediaPipe's Face Landmarker, which also gives points, pose and actions. Decoding is included."""

import statistics
from collections.abc import Callable
from pathlib import Path

import mien
from benchmarks.contenders import Mien, Peer, read_lines, run
from benchmarks.speed import REPEATS, folder_ms, median_ms
from benchmarks.video import frame_ms, loop_of


def against_mediapipe(
    ours: Mien, peer_named: Callable[[str], Peer], london: Path, work: Path
) -> dict[str, dict[str, float]]:
    """Milliseconds for each portrait or frame of 720p."""

    def theirs(name: str, inputs: Path) -> float:
        def once() -> float:
            run(peer_named(name).command(inputs, out := work / "landmarks.jsonl"))
            return statistics.mean(each["ms"] for each in read_lines(out))

        return statistics.median(once() for _ in range(REPEATS))

    folder, analyze = london / "happy", mien.Analyzer(ours.model)
    portraits, portrait_ms = sorted(folder.iterdir()), theirs("mediapipe-one", folder)
    analyze(portraits[0])
    one, four = (loop_of(london, 720, work, people) for people in (1, 4))
    times = {
        "one portrait": (median_ms(lambda: [analyze(path) for path in portraits]) / len(portraits), portrait_ms),
        "a folder of portraits": (folder_ms(ours, folder, work, "--points"), portrait_ms),
        "a video of one face": (frame_ms(ours, one, work, "--points"), theirs("mediapipe-one", one)),
        "a video of four faces": (frame_ms(ours, four, work, "--points"), theirs("mediapipe", four)),
    }
    return {
        name: {"mien": own, "MediaPipe": other, "times as fast": other / own} for name, (own, other) in times.items()
    }
