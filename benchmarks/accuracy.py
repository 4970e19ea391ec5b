"""Accuracy on the test sets, scored alike for every contender."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.contenders import Contender, Peer, run
from mien.datasets.ferplus import read_rows
from mien.faces import EXPRESSIONS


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
        """The share of photos whose largest face has the expression that their folder names."""
        right = [
            bool(faces) and max(faces, key=lambda face: face[0][2] - face[0][0])[1] == Path(source).parent.name
            for source, faces in contender.answers(table).items()
        ]
        return 100 * float(np.mean(right))

    wider, nobody = score("wider"), contender.answers(results("no-people", data / "no-people-split" / "test"))
    return {
        "FER+ accuracy": by_folder(results("ferplus", work / "ferplus", "--crops")) if contender.reads_crops else None,
        "ExpW right": score("expw")["right"],
        "WIDER found": wider["found"],
        "WIDER precision": wider["precision"],
        "WIDER iou": wider["iou"],
        "London accuracy": by_folder(results("london", data / "london")),
        "no-people boxes": sum(map(len, nobody.values())),
    }
