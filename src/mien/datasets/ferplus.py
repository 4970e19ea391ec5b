"""FER+: the pixels of `fer2013.csv` with the votes of `fer2013new.csv`, row for row. Or FER2013 alone."""

from pathlib import Path

import numpy as np

from mien.datasets.problems import Problems, strict
from mien.datasets.samples import Sample, Split
from mien.datasets.sheet import numbers, read_sheet
from mien.errors import InputError
from mien.faces import EXPRESSIONS
from mien.wording import counted

PIXELS_FILE, VOTES_FILE = "fer2013.csv", "fer2013new.csv"
PIXELS_FILES = (PIXELS_FILE, "icml_face_data.csv")
SIDE = 48
_SPLITS: dict[str, Split] = {"training": "train", "publictest": "val", "privatetest": "test"}
_OTHER_VOTES = ("contempt", "unknown", "nf")
# Grey levels between 12x12 thumbnails, below which two faces are one picture saved twice.
_TWIN_DISTANCE = 1.5


def read_ferplus(pixels_file: Path, problems: Problems | None = None) -> dict[Split, list[Sample]]:
    """Training keeps faces with half of their votes on the seven classes.

    Validation and test keep faces on which a majority agrees and whose picture is not also in training.
    """
    splits, pixels, votes = read_rows(pixels_file, problems)
    training = splits == "train"
    keep = np.where(training, votes.sum(axis=1) >= 0.5 - 1e-6, votes.max(axis=1) > 0.5)
    keep[~training] &= ~_has_twin(pixels[~training], pixels[training])
    return {
        split: [Sample.voted(pixels[row], votes[row]) for row in np.flatnonzero(keep & (splits == split))]
        for split in _SPLITS.values()
    }


def read_rows(pixels_file: Path, problems: Problems | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every row's split, (48, 48) pixels and (7,) shares of votes."""
    pictures = list(read_sheet(pixels_file, ["usage", "pixels"]))
    has_votes = (votes_file := pixels_file.with_name(VOTES_FILE)).is_file()
    votes_file, columns = (votes_file, [*EXPRESSIONS, *_OTHER_VOTES]) if has_votes else (pixels_file, ["emotion"])
    ballots = list(read_sheet(votes_file, ["usage", *columns]))
    if len(pictures) != len(ballots):
        rows = counted(len(pictures), "row")
        raise InputError(f"{pixels_file} has {rows} and {votes_file} {len(ballots)}; they must pair up")
    splits, pixels, votes, mistakes = [], [], [], (problems or strict()).mistakes
    for (picture_line, (usage, text)), (line, (voted_usage, *cells)) in zip(pictures, ballots, strict=True):
        with mistakes:
            where = f"{votes_file}, line {line}"
            if usage.casefold() not in _SPLITS or usage.casefold() != voted_usage.casefold():
                raise InputError(
                    f"{where}: Usage is {voted_usage!r} here and {usage!r} in {PIXELS_FILE}; "
                    "both must be the same one of Training, PublicTest, PrivateTest"
                )
            ballot = (
                _counts(" ".join(cells), len(cells), f"{where}: votes") if has_votes else _one_vote(cells[0], where)
            )
            pixels.append(_counts(text, SIDE * SIDE, f"{pixels_file}, line {picture_line}: pixels").astype(np.uint8))
            splits.append(_SPLITS[usage.casefold()])
            votes.append(ballot[: len(EXPRESSIONS)] / max(ballot.sum(), 1))
    return np.array(splits, str), np.reshape(pixels, (-1, SIDE, SIDE)), np.reshape(votes, (-1, len(EXPRESSIONS)))


def _one_vote(label: str, where: str) -> np.ndarray:
    (number,) = numbers([label], 1, f"{where}: emotion")
    if number not in range(len(EXPRESSIONS)):
        raise InputError(f"{where}: emotion is {label}, not one of 0 to 6")
    return np.eye(len(EXPRESSIONS))[int(number)]


def _counts(text: str, length: int, where: str) -> np.ndarray:
    fault = InputError(f"{where} must be {length} whole numbers from 0 to 255, not {text[:40]!r}")
    try:
        values = np.fromstring(text, sep=" ")
    except ValueError as error:
        raise fault from error
    if len(values) != length or not np.array_equal(values, values.round().clip(0, 255)):
        raise fault
    return values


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
