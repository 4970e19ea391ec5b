"""One look at each picture of a data set, to leave out those that cannot be read and to find copies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mien.concurrency import Progress, untracked
from mien.datasets.copies import Thumbnail, thumbnail_of, twins, united
from mien.datasets.problems import Problems, first_few
from mien.datasets.samples import Sample, on_disk
from mien.errors import InputError
from mien.modalities.inputs import map_samples
from mien.wording import counted


@dataclass(frozen=True)
class Screening:
    """Nothing is left out without a word to `say`."""

    track: Progress = untracked
    say: Callable[[str], object] = lambda note: None
    skipped: list[str] = field(default_factory=list)  # each with its place and cause
    # For each picture that was looked at: why it cannot be read, or its thumbnail, or None if that was not needed.
    _seen: dict[tuple[Path, object], str | Thumbnail | None] = field(default_factory=dict)

    def accept(self, problems: Problems, kept: int) -> None:
        """Raises if the labels of so many pictures were read with mistakes."""
        if (count := len(problems.mistakes)) > 1:
            raise InputError(f"the labels have {count:,} mistakes: {' | '.join(first_few(problems.mistakes))}")
        if problems.mistakes:
            raise InputError(problems.mistakes[0])
        for note in problems.notes:
            self.say(note)
        self._skip(problems.skipped, kept, "entry of the labels", "entries of the labels")

    def readable(self, samples: Sequence[Sample]) -> list[Sample]:
        self._look_at([each for each in on_disk(samples) if _key(each) not in self._seen], _fault)
        kept = [each for each in samples if not self.fault_of(each)]
        self._skip(list(dict.fromkeys(filter(None, map(self.fault_of, samples)))), len(kept), "picture")
        return kept

    def fault_of(self, sample: Sample) -> str:
        """Why a picture that was looked at cannot be read, if so."""
        return "" if sample.in_memory or not isinstance(seen := self._seen[_key(sample)], str) else seen

    def was_read(self, sample: Sample) -> bool:
        return sample.in_memory or (_key(sample) in self._seen and not self.fault_of(sample))

    def thumbnails(self, samples: Sequence[Sample]) -> dict[int, Thumbnail]:
        """By index, of those that can be read."""
        self._look_at([each for each in on_disk(samples) if not self._seen.get(_key(each))], _look)
        looks = (_look(each) if each.in_memory else self._seen[_key(each)] for each in samples)
        return {number: look for number, look in enumerate(looks) if isinstance(look, Thumbnail)}

    def linked_groups(self, samples: Sequence[Sample]) -> dict[str, str]:
        """For each group that has a video or a copied picture of another, the one name that they share."""
        thumbnails = self.thumbnails(photos := on_disk(samples))
        seen = [photos[number] for number in thumbnails]
        pairs = ((seen[one], seen[other]) for one, other in twins(list(thumbnails.values())))
        # One file may be listed for each of several subjects in it, and is no copy then.
        links = [(one.group, other.group) for one, other in pairs if one.path != other.path]
        videos = {each.path: each.group for each in photos if each.time_s is not None}
        return united([*links, *{(videos[each.path], each.group) for each in photos if each.path in videos}])

    def _look_at(self, photos: Sequence[Sample], look: Callable[[Sample], str | Thumbnail | None]) -> None:
        if photos:
            self._seen.update(zip(map(_key, photos), map_samples(look, photos, "Checking", self.track), strict=True))

    def _skip(self, faults: Sequence[str], kept: int, *nouns: str) -> None:
        share = f"{len(faults):,} of {counted(len(faults) + kept, *nouns)}"
        if len(faults) > kept:
            raise InputError(f"{share} cannot be used, which is too many to skip: {' | '.join(first_few(faults))}")
        if faults:
            self.skipped.extend(faults)
            self.say(f"Skipped {share}:")
            for line in first_few(faults):
                self.say(f"  {line}")


def _key(sample: Sample) -> tuple[Path, object]:
    return sample.path, (sample.size, sample.time_s)  # one of another size than its labels state counts as unreadable


def _look(sample: Sample) -> Thumbnail | str:
    return image if isinstance(image := _preview(sample), str) else thumbnail_of(image)


def _fault(sample: Sample) -> str | None:
    return image if isinstance(image := _preview(sample), str) else None


def _preview(sample: Sample) -> np.ndarray | str:
    try:
        return sample.preview()
    except InputError as error:
        return f"{sample.name}: {error.reason.removeprefix(f'{sample.path}: ')}"
