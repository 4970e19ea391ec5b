"""Accuracy on the test sets, scored alike for every contender."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.contenders import Contender, Peer, run
from mien.datasets.ferplus import read_rows
from mien.faces import EXPRESSIONS
from mien.metrics.classification import calibration_error

FEWEST = 40  # faces of a class that counts in the mean recall
TRUST = ("calibration error", "not uncertain", "right when not uncertain")


def write_ferplus_crops(data: Path, shared: Path, out: Path) -> None:
    """PrivateTest faces with a majority, less the listed twins of training faces, in a folder for each class."""
    splits, pixels, votes = read_rows(data / "fer2013" / "fer2013.csv")
    keep = (splits == "test") & (votes.max(axis=1) > 0.5)
    keep[np.loadtxt(shared / "data" / "fer2013-duplicates.txt", int)] = False
    for row in np.flatnonzero(keep):
        folder = out / EXPRESSIONS[votes[row].argmax()]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[row]).save(folder / f"{row}.png")


def measure_accuracy(contender: Contender, data: Path, shared: Path, work: Path) -> dict[str, float | None]:
    def results(name: str, photos: Path, *options: str) -> Path:
        out = work / f"{contender.name}-{name}{contender.suffix}"
        # Peers are pinned and slow, so their answers are kept.
        if not (isinstance(contender, Peer) and out.exists()):
            draft = out.with_stem(f"{out.stem}-draft")
            run([*contender.command(photos, draft), *options])
            draft.replace(out)
        return out

    def score(name: str) -> dict[str, float]:
        table = results(name, data / name / "test")
        return json.loads(subprocess.check_output([sys.executable, shared / "score", data / name / "test.json", table]))

    def by_folder(table: Path) -> float:
        return 100 * float(np.concatenate(list(_by_class(contender, table).values())).mean())

    def on_ferplus() -> dict[str, float | None]:
        """Peers give no calibrated answers, and mark none."""
        table = results("ferplus", work / "ferplus", "--crops") if contender.reads_crops else None
        rights = _by_class(contender, table) if table else {}
        scores = {
            "FER+ accuracy": table and by_folder(table),
            "FER+ mean recall": table
            and 100 * np.mean([np.mean(each) for each in rights.values() if len(each) >= FEWEST]),
        }
        return scores | (_trust(table) if table and not isinstance(contender, Peer) else dict.fromkeys(TRUST))

    wider, nobody = score("wider"), contender.answers(results("no-people", data / "no-people-split" / "test"))
    return {
        **on_ferplus(),
        "ExpW right": score("expw")["right"],
        "WIDER found": wider["found"],
        "WIDER precision": wider["precision"],
        "WIDER iou": wider["iou"],
        "London accuracy": by_folder(results("london", data / "london")),
        "no-people boxes": sum(map(len, nobody.values())),
    }


def _by_class(contender: Contender, table: Path) -> dict[str, list[bool]]:
    """For each photo, whether its largest face has the expression that its folder names."""
    right: dict[str, list[bool]] = {}
    for source, faces in contender.answers(table).items():
        label = Path(source).parent.name
        right.setdefault(label, []).append(
            bool(faces) and max(faces, key=lambda face: face[0][2] - face[0][0])[1] == label
        )
    return right


def _trust(table: Path) -> dict[str, float]:
    with table.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    right = np.array([row["expression"] == Path(row["source"]).parent.name for row in rows])
    sure, confidences = (
        np.array([row["uncertain"] == "false" for row in rows]),
        [float(row["confidence"]) for row in rows],
    )
    error = calibration_error(right, np.array(confidences), np.arange(len(rows))).measure(np.ones(len(rows)))
    return {
        name: 100 * float(value) for name, value in zip(TRUST, (error, sure.mean(), right[sure].mean()), strict=True)
    }
