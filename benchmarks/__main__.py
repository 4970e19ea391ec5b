"""Run mien beside its peers, print the tables, and exit with 1 if a target is missed."""

import argparse
import operator
import statistics
import sys
from pathlib import Path

from benchmarks import video
from benchmarks.accuracy import measure_accuracy, write_ferplus_crops
from benchmarks.contenders import Mien, Peer, without_reader
from benchmarks.speed import install_sizes, measure_speed, memory_growth

PEERS = ["face-api", "human-fast", "fer"]
PARTS = ["accuracy", "speed", "video", "tracking", "long-video"]
AT_LEAST, AT_MOST = ("at least", operator.ge), ("at most", operator.le)
TARGETS = {
    "FER+ accuracy": (AT_LEAST, 89),
    "ExpW right": (AT_LEAST, 38),
    "WIDER found": (AT_LEAST, 78),
    "WIDER precision": (AT_LEAST, 90),
    "WIDER iou": (AT_LEAST, 73),
    "London accuracy": (AT_LEAST, 78),
    "no-people boxes": (AT_MOST, 4),
    "photo, times the fastest peer": (AT_LEAST, 3),
    "in a folder, times the fastest peer": (AT_LEAST, 4),
    "start to result, times the fastest peer": (AT_LEAST, 2),
    "peak memory, 3,000 photos over 600": (AT_MOST, 1.1),
    "frame of 720p, times the fastest peer": (AT_LEAST, 6),
    "IDF1": (AT_LEAST, 0.95),
    "peak memory at 1080p, MB": (AT_MOST, 500),
    "peak memory, 60 minutes over 6": (AT_MOST, 1.1),
    "wheel, MB": (AT_MOST, 80),
    "base install, MB": (AT_MOST, 650),
}


def print_table(rows: dict[str, dict], digits: int = 1) -> None:
    def cell(value: object) -> str:
        return "" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    columns = list(next(iter(rows.values())))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(cell(row[column]) for column in columns)] for name, row in rows.items()]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the unpacked data sets")
    parser.add_argument("--shared", type=Path, required=True, help="the folder with score, peers/ and data/")
    parser.add_argument("--peers", type=Path, required=True, help="where the peers are installed")
    parser.add_argument("--peer", action="append", help=f"a peer to run; by default {', '.join(PEERS)}")
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--long-height", type=int, default=180, help="of the 60-minute video; 1080 takes much longer")
    options = parser.parse_args()
    data, shared, work = options.data, options.shared, options.data / "benchmark"
    work.mkdir(exist_ok=True)
    ours = Mien("mien", options.model)
    peers = [Peer(name, shared / "peers" / "run", options.peers) for name in options.peer or PEERS]
    contenders, measured = [ours, without_reader(options.model, work / "alone.mien"), *peers], {}

    parts = options.only or PARTS

    def against_peers(times: dict[str, dict[str, float]]) -> dict[str, float]:
        print_table(times)
        return {
            column.replace(", ms", ", times the fastest peer"): min(times[peer.name][column] for peer in peers) / value
            for column, value in times[ours.name].items()
        }

    if "accuracy" in parts:
        write_ferplus_crops(data, shared, work / "ferplus")
        accuracy = {each.name: measure_accuracy(each, data, shared, work) for each in contenders}
        print_table(accuracy)
        measured |= accuracy[ours.name]
    if "speed" in parts:
        measured |= against_peers({each.name: measure_speed(each, data / "photos", work) for each in contenders})
        measured["peak memory, 3,000 photos over 600"] = memory_growth(ours, data / "photos", work)
        measured["wheel, MB"], measured["base install, MB"] = install_sizes()
    if "video" in parts:
        measured |= against_peers(video.frame_times(ours, peers, data / "london", work))
    if "tracking" in parts:
        print_table(scores := video.tracking(ours, data / "london", work), digits=3)
        measured["IDF1"] = statistics.mean(play["mean IDF1"] for play in scores.values())
    if "long-video" in parts:
        measured |= video.memory(ours, data / "london", work, options.long_height)

    verdicts = {}
    for name, value in measured.items():
        (wording, meets), target = TARGETS[name]
        verdicts[name] = {
            "target": f"{wording} {target}",
            "mien": value,
            "met": "yes" if meets(value, target) else "NO",
        }
    print_table(verdicts, digits=2)
    return any(verdict["met"] == "NO" for verdict in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
