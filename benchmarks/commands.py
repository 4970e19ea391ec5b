"""The other commands and calls, each on a small and a large input. One run each, start-up included."""

import csv
import shutil
from pathlib import Path

import mien
from benchmarks.contenders import PROGRAM, run
from benchmarks.scale import SIZES, sheet_of
from benchmarks.speed import COPIES, copies_of, seconds_of
from benchmarks.video import LOOP_S, loop_of, repeated


def commands(data: Path, work: Path) -> dict[str, dict[str, str]]:
    photo, folder = min((data / "photos").iterdir()), copies_of(data / "photos", work, COPIES)
    clip, london, out = loop_of(data / "london", 720, work), data / "london" / "labels.csv", work / "commands"
    shutil.rmtree(out, ignore_errors=True)
    run([PROGRAM, "predict", clip, "--out", table := out / "clip.csv"])
    photos, videos = {"1 photo": photo, "1,020 photos": folder}, {"6 s of 720p": clip, "60 s": repeated(clip, 10)}
    page, anew = ["--report", out / "page.html"], "--overwrite"
    rows = {
        "`predict --annotate`": (["predict", "--annotate", out / "drawn", anew], photos),
        "`predict --report`": (["predict", *page, anew], photos),
        "`predict` on video": (["predict"], videos),
        "`predict --annotate` on video": (["predict", "--annotate", out / "drawn", anew], videos),
        "`summarize --episodes`": (
            ["summarize", "--episodes", out / "episodes.eaf", anew],
            {"360 rows": table, "216,000 rows": _longer(table, 600)},
        ),
        "`evaluate --report`": (
            ["evaluate", "default", *page, anew, "--data"],
            {"204 portraits": london, "FER+, 36,000 rows": data / "fer2013"},
        ),
        "`data check`": (["data", "check"], {"204 portraits": london, "4,200 photos": data / "expw" / "train.json"}),
        "`explain`": (
            ["explain", "--out", out / "why.png", anew],
            {"1 photo": photo, "24 MP": sheet_of(data / "london", 12, SIZES["24 MP"], work)},
        ),
    }
    times = {
        name: {
            size: seconds_of(lambda given=[PROGRAM, *command, path]: run(given, may_fail="check" in given))
            for size, path in inputs.items()
        }
        for name, (command, inputs) in rows.items()
    }
    analyzer = mien.Analyzer()
    times["`to_pandas` of `stream`"] = {
        size: seconds_of(lambda path=path: mien.to_pandas(analyzer.stream(path))) for size, path in photos.items()
    }
    return {
        name: {
            kind: f"{seconds:.2f} s for {size}"
            for kind, (size, seconds) in zip(("small", "large"), own.items(), strict=True)
        }
        for name, own in times.items()
    }


def _longer(table: Path, times: int) -> Path:
    with table.open(newline="") as lines, (longer := table.with_stem("longer")).open("w", newline="") as file:
        rows = list(csv.DictReader(lines))
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        for turn in range(times):
            later = ((int(row["frame"]) + turn * 30 * LOOP_S, float(row["time_s"]) + turn * LOOP_S) for row in rows)
            writer.writerows(row | {"frame": frame, "time_s": at} for row, (frame, at) in zip(rows, later, strict=True))
    return longer
