"""Checking a data set before training on it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.datasets.copies import Thumbnail, twins
from mien.datasets.layouts import Dataset
from mien.datasets.problems import Problems
from mien.datasets.samples import UNLABELLED, Sample
from mien.evaluation.odd_classes import odd_classes
from mien.evaluation.report import picture_of_face
from mien.files import replacing
from mien.imaging.boxes import centres, ious
from mien.summary.pages import write_page

SHEET_FACES = 16  # of each class
PICTURED_FAULTS = 12  # of each kind
SAME_FACE_IOU = 0.7
_MEASURES = ("points", "pose", "actions", "smile")


class NamedSample(NamedTuple):
    sample: Sample
    split: str
    name: str


class Fault(NamedTuple):
    text: str
    entries: tuple[NamedSample, ...] = ()  # to show


@dataclass
class DataCheck:
    layout: str
    entries: list[NamedSample]
    readable: list[NamedSample]
    counts: dict[str, Counter[str]]  # of faces, by split and label
    groups: dict[str, int]  # subjects or recordings in each split
    is_split_by_mien: bool
    faults: dict[str, list[Fault]]  # by kind
    notes: list[str]

    @property
    def labels(self) -> list[str]:
        return sorted({label for counts in self.counts.values() for label in counts})


def check(data: Dataset, problems: Problems) -> DataCheck:
    """`problems` are those that reading the labels found."""
    parts = {split: samples for split, samples in data.parts().items() if samples}
    entries = [
        NamedSample(sample, split, f"{split} face {number}" if sample.in_memory else sample.name)
        for split, samples in parts.items()
        for number, sample in enumerate(samples)
    ]
    counts: dict[str, Counter[str]] = {split: Counter[str]() for split in parts}
    splits_of, example_of = defaultdict[str, set[str]](set), dict[str, str]()
    for sample, split, name in entries:
        for label, _ in _faces(sample):
            counts[split][label] += 1
            example_of.setdefault(label, name)
        if sample.has_group:
            splits_of[sample.group].add(split)

    thumbnails = data.screening.thumbnails([entry.sample for entry in entries])
    readable, seen = [entries[number] for number in thumbnails], list(thumbnails.values())
    unreadable = dict.fromkeys(filter(None, (data.screening.fault_of(entry.sample) for entry in entries)))
    conflicts, crossing, within = _copies(readable, seen)
    is_split_by_mien = "val" not in data.named_splits and not data.beside
    faults = {
        "Mistakes in the labels": [*map(Fault, problems.mistakes), *_boxes_outside(readable, seen)],
        "Skipped entries": list(map(Fault, problems.skipped)),
        "Unreadable files": list(map(Fault, unreadable)),
        "Odd classes": [Fault(f"{name} {why}; see {example_of[name]}") for name, why in odd_classes(counts)],
        "Conflicting labels": [*(fault for entry in readable for fault in _conflicts_within(entry)), *conflicts],
        "Copies across splits": crossing,
        "Copies within a split": within,
    }
    if splits_of:
        faults["Subjects across splits"] = [
            Fault(f"{name} is in {' and '.join(sorted(own))}") for name, own in splits_of.items() if len(own) > 1
        ]
    groups = Counter(split for splits in splits_of.values() for split in splits)
    notes = [*problems.notes, *_notes(entries, groups)]
    return DataCheck(data.layout, entries, readable, counts, groups, is_split_by_mien, faults, notes)


def write_sheet(path: Path, checked: DataCheck, name: str) -> None:
    faces = defaultdict(list)
    for entry in checked.readable:
        for label, box in _faces(entry.sample):
            faces[label].append((entry, box))
    sheet = {
        label: (len(own), [(entry, picture_of_face(entry.sample, box)) for entry, box in _spread(own)])
        for label, own in sorted(faces.items())
    }
    shown = (
        entry for faults in checked.faults.values() for fault in faults[:PICTURED_FAULTS] for entry in fault.entries
    )
    pictures = {entry.name: picture_of_face(entry.sample, None) for entry in shown}
    with replacing(path) as draft:
        values = {"checked": checked, "name": name, "sheet": sheet, "pictures": pictures, "pictured": PICTURED_FAULTS}
        write_page(draft, "evaluation/check.html", **values)


def _spread[Face](faces: Sequence[Face]) -> list[Face]:
    return [faces[at] for at in np.linspace(0, len(faces) - 1, min(len(faces), SHEET_FACES)).round().astype(int)]


def _faces(sample: Sample) -> list[tuple[str, np.ndarray | None]]:
    if not sample.expression:
        return list(zip(sample.labels, sample.boxes, strict=True))
    return [(sample.label, None)]


def _notes(entries: Sequence[NamedSample], groups: Mapping[str, int]) -> list[str]:
    notes = []
    if columns := {name for entry in entries for name in entry.sample.tags}:
        notes.append(f"Beside paths, labels and boxes, it gives: {', '.join(sorted(columns))}.")
    if measured := [each.sample.measures for each in entries if each.sample.measures]:
        known = {name: sum(np.isfinite(getattr(each, name)).all() for each in measured) for name in _MEASURES}
        notes.append(f"Faces with labels of {', '.join(f'{name}: {count:,}' for name, count in known.items())}.")
    if entries and not groups:
        notes.append("It names no subjects, so a person may be on both sides of a split.")
    return notes


def _copies(entries: Sequence[NamedSample], thumbnails: Sequence[Thumbnail]) -> list[list[Fault]]:
    """Those with other labels, in another split, and in the same one. A picture is named once for each of these."""
    conflicts, crossing, within = (dict[int, Fault]() for _ in range(3))
    for one, other in twins(thumbnails):
        first, second = pair = entries[one], entries[other]
        if first.name == second.name and first.sample.is_partial:  # one picture of several subjects
            continue
        if first.sample.time_s is not None and first.sample.path == second.sample.path:  # a still spell in a video
            continue
        labels = [" ".join(sorted(label for label, _ in _faces(each.sample))) for each in pair]
        is_open = all(labels) and UNLABELLED in (first.sample.label, second.sample.label)  # one has faces, and no class
        if labels[0] != labels[1] and not is_open:
            text = f"{first.name} is {labels[0] or 'empty'}, and its copy {second.name} is {labels[1] or 'empty'}"
            conflicts.setdefault(other, Fault(text, pair))
        text = f"{first.name} ({first.split}) and {second.name} ({second.split})"
        (within if first.split == second.split else crossing).setdefault(other, Fault(text, pair))
    return [list(each.values()) for each in (conflicts, crossing, within)]


def _boxes_outside(entries: Sequence[NamedSample], thumbnails: Sequence[Thumbnail]) -> list[Fault]:
    return [
        Fault(f"{entry.name}: a box lies outside its {size[0]}x{size[1]} pixels")
        for entry, (_, _, size) in zip(entries, thumbnails, strict=True)
        if (((middles := centres(entry.sample.boxes)) < 0) | (middles > size)).any()
    ]


def _conflicts_within(entry: NamedSample) -> list[Fault]:
    if len(set((photo := entry.sample).labels)) < 2:
        return []
    overlaps = ious(photo.boxes, photo.boxes)
    return [
        Fault(f"{entry.name} has one face as both {photo.labels[one]} and {photo.labels[other]}", (entry,))
        for one, other in itertools.combinations(range(len(overlaps)), 2)
        if overlaps[one, other] > SAME_FACE_IOU and photo.labels[one] != photo.labels[other]
    ]
