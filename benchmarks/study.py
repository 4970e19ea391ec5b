"""A study whose truth is known, from London's portraits; and a large one, for time and memory. Tests use the first."""

import csv
import shutil
import subprocess
import time
import warnings
from pathlib import Path

import numpy as np
import pandas
import statsmodels.formula.api as smf

from benchmarks.clips import write_video
from benchmarks.contenders import PROGRAM, Mien
from benchmarks.recordings import grainy, lean_of, moved
from benchmarks.speed import peak_megabytes
from mien.faces import EXPRESSIONS, Faces
from mien.imaging.measures import ACTIONS
from mien.imaging.resample import resize
from mien.media.photo import read_photo
from mien.outputs.rows import columns
from mien.outputs.tables import writer_for

LEAST_CHANGE = 1  # in log-odds, for a smile to count as shown
SIDE = 256


def write_study(folder: Path, london: Path, people: int, fps: int) -> dict[str, float]:
    """Each video has two trials of a second, each after a second's rest. Returns how late each person smiles."""
    (folder / "recordings").mkdir(parents=True, exist_ok=True)
    random, latencies, events = np.random.default_rng(0), {}, [("participant", "onset", "duration", "trial_type")]
    for number, photo in enumerate(sorted((london / "neutral").iterdir())[:people]):
        faces = [resize(read_photo(london / kind / photo.name), SIDE, SIDE) for kind in ("neutral", "happy")]
        name, (joke, control) = f"p{photo.stem}", (1, 3) if number % 2 else (3, 1)
        late = int(random.integers(1, fps // 2))
        latencies[name] = late / fps
        frames = (
            moved(faces[joke * fps + late <= frame < (joke + 1) * fps], lean_of(SIDE, 3 * np.sin(number + frame / fps)))
            for frame in range(4 * fps)
        )
        write_video(folder / "recordings" / f"{name}.mp4", grainy(frames, 2), fps=fps)
        events += [(name, joke, 1, "joke"), (name, control, 1, "control")]
    with (folder / "events.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(events)
    return latencies


def commands(folder: Path, model: str, fps: int) -> list[list[str]]:
    outputs = ("--trials", folder / "trials.csv", "--curves", folder / "curves.csv", "--report", folder / "study.html")
    return [
        [*map(str, words), "--overwrite"]
        for words in (
            ("predict", folder / "recordings", "--main-face", "--model", model, "--out", f"{folder}/tables/"),
            ("summarize", folder / "tables", "--events", folder / "events.tsv", "--bin", 1 / fps, *outputs),
        )
    ]


def findings(folder: Path, latencies: dict[str, float], fps: int, shuffles: int) -> dict[str, float]:
    trials = pandas.read_csv(folder / "trials.csv").query("measure == 'happy'")
    changes = trials.pivot(index="name", columns="condition", values="change")
    curves = pandas.read_csv(folder / "curves.csv").query("measure == 'happy' and condition == 'joke'")
    # A smile sets in with the first bin that is half as high as the highest.
    onsets = curves[curves.change >= curves.groupby("name").change.transform("max") / 2].groupby("name").time_s.min()
    errors = ((onsets - pandas.Series(latencies)) * fps).round().abs()

    def p_value(conditions: np.ndarray | pandas.Series) -> float:
        with warnings.catch_warnings(action="ignore"):  # people differ so little in the control that it warns
            model = smf.mixedlm(
                "change ~ condition", trials.assign(condition=conditions), groups="name", missing="drop"
            )
            return model.fit(method="powell").pvalues["condition[T.joke]"]

    random = np.random.default_rng(0)
    shuffled = [p_value(random.permutation(trials.condition)) for _ in range(shuffles)]
    return {
        "study, smiles in change": int((changes.joke - changes.control.clip(0) >= LEAST_CHANGE).sum()),
        "study, smiles in the control": int((changes.control >= LEAST_CHANGE).sum()),
        "study, onsets within a frame": int((errors <= 1).sum()),
        "study, p of the effect": p_value(trials.condition),
        "study, median p when shuffled": float(np.median(shuffled)),
        "study, % of shuffles with p under 0.05": 100 * float(np.mean(np.less(shuffled, 0.05))),
    }


def london_study(ours: Mien, london: Path, work: Path, fps: int = 15) -> dict[str, float]:
    latencies = write_study(folder := work / "study", london, 102, fps)
    for words in commands(folder, ours.model, fps):
        subprocess.run([PROGRAM, *words], check=True)
    return findings(folder, latencies, fps, shuffles=40)


def write_hours(folder: Path, count: int) -> None:
    """Tables of an hour at 30 frames a second, with every measure, blinks and gaps, and an event every ten seconds."""
    random, times = np.random.default_rng(0), np.arange(108_000) / 30

    def drift(size: int) -> np.ndarray:
        slow = np.sin(times[:, None] * random.uniform(0.1, 1, size) + random.uniform(0, 6, size))
        return slow + random.normal(0, 0.03, slow.shape)

    odds = np.exp(2 * drift(7) + [0, 0, 0, 2, 0, 0, 4])
    chances, actions = odds / odds.sum(axis=1, keepdims=True), 0.2 + 0.1 * drift(len(ACTIONS))
    actions[times % 4 < 0.15, ACTIONS.index("au43")] = 0.8
    numbers = {
        f"p_{name}": [float(f"{p:.6g}") for p in each] for name, each in zip(EXPRESSIONS, chances.T, strict=True)
    }
    numbers |= dict(zip(ACTIONS, actions.T.round(3).tolist(), strict=True))
    numbers |= dict(zip(("gaze_x", "gaze_y"), (drift(2).T / 3).round(3).tolist(), strict=True))
    numbers |= dict(zip(("yaw", "pitch", "roll"), (10 * drift(3).T).round(1).tolist(), strict=True))
    numbers |= dict(
        zip(("x1", "y1", "x2", "y2"), np.add(drift(4), [500, 200, 700, 480]).T.round(1).tolist(), strict=True)
    )

    def row(frame: int) -> dict[str, object]:
        shared = {
            "source": "recordings/p000.mp4",
            "frame": frame,
            "time_s": round(frame / 30, 6),
            "model": "m@1234abcd",
        }
        if frame % 3000 < 60:
            return shared | {"status": "no_face"}
        usable, face = frame % 1000 > 50, {name: each[frame] for name, each in numbers.items()}
        face |= {
            "status": "ok",
            "face": 0,
            "track": 0,
            "score": 0.9876,
            "expression": "neutral",
            "confidence": 0.876543,
        }
        return shared | face | {"usable": usable, "uncertain": not usable, "message": None if usable else "turned away"}

    (folder / "tables").mkdir(parents=True, exist_ok=True)
    kinds, first = columns([Faces.of(EXPRESSIONS, np.empty((0, 4)), action_names=ACTIONS)]), folder / "tables/p000.csv"
    writer_for(first)(first, kinds, map(row, range(len(times))))
    for number in range(1, count):
        first.with_stem(f"p{number:03}").write_bytes(first.read_bytes().replace(b"p000", b"p%03d" % number))
    events = "".join(f"{10 * each + 2}\t4\t{'abc'[each % 3]}\t{each}.jpg\n" for each in range(360))
    (folder / "events.tsv").write_text(f"onset\tduration\ttrial_type\tpicture\n{events}")


def hundred_hours(work: Path) -> dict[str, float]:
    write_hours(folder := work / "hours", 100)
    began = time.perf_counter()
    peak = peak_megabytes([PROGRAM, *commands(folder, "", 10)[1]])
    seconds = time.perf_counter() - began
    shutil.rmtree(folder / "tables")  # 3 GB
    return {"a hundred one-hour tables, s": seconds, "a hundred one-hour tables, MB": peak}
