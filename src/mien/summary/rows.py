"""The rows of a summary and of a table of episodes."""

from collections.abc import Sequence

import numpy as np

from mien.outputs.rows import Row
from mien.outputs.tables import Columns
from mien.summary.blinks import blinks_of
from mien.summary.recording import Recording
from mien.summary.splitting import Split
from mien.summary.timeline import Timeline, people_and_glimpses

EPISODE_COLUMNS: Columns = {
    "source": str,
    "track": int,
    "name": str,
    "expression": str,
    **dict.fromkeys(["start_s", "end_s", "confidence", "share_uncertain"], float),
}

BLINK_COLUMNS: Columns = {"source": str, "track": int, "name": str, "start_s": float, "end_s": float}


def summary_columns(classes: Sequence[str]) -> Columns:
    return {
        "source": str,
        "track": int,
        "name": str,
        "merged": str,
        "split": str,
        "faces": int,
        **dict.fromkeys(["first_s", "last_s", "seen_s"], float),
        **{f"share_{name}": float for name in (*classes, "uncertain")},
        "glimpses": str,
        "smooth_s": float,
        "model": str,
        "message": str,
        "usable_faces": int,
        "usable_s": float,
        "blinks": int,
        "blinks_per_min": float,
    }


def summary_rows(
    recording: Recording, timelines: Sequence[Timeline], smooth_s: float, splits: Sequence[Split] = ()
) -> list[Row]:
    """One for each person in a video. A photo, or a source without a person, has one in all."""
    people, glimpses = people_and_glimpses(timelines)
    models = " ".join(sorted(recording.models))
    shared: Row = {"source": recording.source, "model": models, "message": recording.failure or None}
    shared["glimpses"] = " ".join(str(each.tracks[0]) for each in glimpses) or None

    def chosen(labels: np.ndarray, uncertain: np.ndarray) -> dict[str, np.ndarray]:
        by_class = {f"share_{name}": labels == index for index, name in enumerate(recording.classes)}
        return by_class | {"share_uncertain": uncertain}

    if glimpses and not people:
        return [shared | {"faces": 0}]
    if not people:
        usable = recording.usable
        masks = chosen(recording.probabilities.argmax(axis=1), recording.uncertain) if usable.any() else {}
        shares = {name: round(float(mask[usable].mean()), 4) for name, mask in masks.items()}
        return [shared | {"faces": len(recording.times), "usable_faces": int(usable.sum())} | shares]

    def measured(person: Timeline) -> Row:
        usable_share = person.share(person.usable)
        masks = chosen(person.labels, person.uncertain) if usable_share else {}
        row = {name: round(person.share(mask & person.usable) / usable_share, 4) for name, mask in masks.items()}
        if blinks := blinks_of(recording, person):
            row |= {"blinks": len(blinks.starts), "blinks_per_min": round(blinks.per_minute, 2)}
        return row

    return [
        {
            **shared,
            "track": person.tracks[0],
            "name": person.name or None,
            "merged": " ".join(map(str, person.tracks[1:])) or None,
            "split": " ".join(str(each) for each in splits if each.number in person.tracks) or None,
            "faces": len(person.faces),
            "first_s": round(float(person.starts[0]), 3),
            "last_s": round(float(person.ends[-1]), 3),
            "seen_s": round(person.seen_s, 3),
            "usable_faces": int(person.usable.sum()),
            "usable_s": round(float((person.ends - person.starts)[person.usable].sum()), 3),
            **measured(person),
            "smooth_s": smooth_s,
        }
        for person in people
    ]


def episode_rows(recording: Recording, timelines: Sequence[Timeline]) -> list[Row]:
    return [
        {
            "source": recording.source,
            "track": person.tracks[0],
            "name": person.title,
            "expression": recording.classes[episode.label],
            "start_s": round(episode.start_s, 3),
            "end_s": round(episode.end_s, 3),
            "confidence": round(episode.confidence, 4),
            "share_uncertain": round(episode.uncertain, 4),
        }
        for person in timelines
        for episode in person.episodes
    ]


def blink_rows(recording: Recording, timelines: Sequence[Timeline]) -> list[Row]:
    return [
        {"source": recording.source, "track": person.tracks[0], "name": person.title, "start_s": start, "end_s": end}
        for person in timelines
        if (blinks := blinks_of(recording, person))
        for start, end in zip(blinks.starts.round(3).tolist(), blinks.ends.round(3).tolist(), strict=True)
    ]
