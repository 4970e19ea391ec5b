"""FER+: the pixels of `fer2013.csv` with the votes of `fer2013new.csv`, row for row."""

from pathlib import Path

import numpy as np

from mien.datasets.samples import Split, VotedFace
from mien.datasets.sheet import read_sheet
from mien.errors import InputError
from mien.faces import EXPRESSIONS

PIXELS_FILE, VOTES_FILE = "fer2013.csv", "fer2013new.csv"
SIDE = 48
_SPLITS: dict[str, Split] = {"training": "train", "publictest": "val", "privatetest": "test"}
_OTHER_VOTES = ("contempt", "unknown", "nf")
# Grey levels between 12x12 thumbnails, below which two faces are one picture saved twice.
_TWIN_DISTANCE = 1.5


def read_ferplus(folder: Path) -> dict[Split, list[VotedFace]]:
    """Training keeps faces with half of their votes on the seven classes.

    Validation and test keep faces on which a majority agrees and whose picture is not also in training.
    """
    splits, pixels, votes = read_rows(folder)
    training = splits == "train"
    keep = np.where(training, votes.sum(axis=1) >= 0.5 - 1e-6, votes.max(axis=1) > 0.5)
    keep[~training] &= ~_has_twin(pixels[~training], pixels[training])
    return {
        split: [VotedFace(pixels[row], votes[row]) for row in np.flatnonzero(keep & (splits == split))]
        for split in _SPLITS.values()
    }


def read_rows(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every row's split, (48, 48) pixels and (7,) shares of votes."""
    pixels_file, votes_file = folder / PIXELS_FILE, folder / VOTES_FILE
    pictures = list(read_sheet(pixels_file, ["usage", "pixels"]))
    ballots = list(read_sheet(votes_file, ["usage", *EXPRESSIONS, *_OTHER_VOTES]))
    if len(pictures) != len(ballots):
        raise InputError(f"{pixels_file} has {len(pictures)} rows and {votes_file} {len(ballots)}; they must pair up")
    splits, pixels, votes = [], [], []
    for (picture_line, (usage, text)), (line, (voted_usage, *counts)) in zip(pictures, ballots, strict=True):
        if usage.casefold() not in _SPLITS or usage.casefold() != voted_usage.casefold():
            raise InputError(
                f"{votes_file}, line {line}: Usage is {voted_usage!r} here and {usage!r} in {PIXELS_FILE}; "
                "both must be the same one of Training, PublicTest, PrivateTest"
            )
        splits.append(_SPLITS[usage.casefold()])
        pixels.append(_counts(text, SIDE * SIDE, f"{pixels_file}, line {picture_line}: pixels").astype(np.uint8))
        ballot = _counts(" ".join(counts), len(counts), f"{votes_file}, line {line}: votes")
        votes.append(ballot[: len(EXPRESSIONS)] / max(ballot.sum(), 1))
    return np.array(splits), np.reshape(pixels, (-1, SIDE, SIDE)), np.reshape(votes, (-1, len(EXPRESSIONS)))


def _counts(text: str, length: int, where: str) -> np.ndarray:
    fault = InputError(f"{where} must be {length} whole numbers from 0 to 255, not {text[:40]!r}")
    try:
        numbers = np.fromstring(text, sep=" ")
    except ValueError as error:
        raise fault from error
    if len(numbers) != length or not np.array_equal(numbers, numbers.round().clip(0, 255)):
        raise fault
    return numbers


def _has_twin(faces: np.ndarray, others: np.ndarray) -> np.ndarray:
    if not len(faces) or not len(others):
        return np.zeros(len(faces), bool)
    ours, theirs = (
        pixels.reshape(-1, 12, 4, 12, 4).mean(axis=(2, 4), dtype=np.float32).reshape(-1, 144) - 128
        for pixels in (faces, others)
    )
    lengths = (theirs**2).sum(axis=1)
    nearest = [(lengths - 2 * part @ theirs.T).min(axis=1) for part in np.array_split(ours, len(ours) // 500 + 1)]
    return np.concatenate(nearest) + (ours**2).sum(axis=1) < 144 * _TWIN_DISTANCE**2
