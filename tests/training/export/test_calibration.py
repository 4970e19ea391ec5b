from pathlib import Path

import numpy as np
import pytest

from mien.datasets.samples import Sample
from mien.evaluation.answers import Answered
from mien.faces import Faces
from mien.inference.pipeline import Evidence
from mien.metrics import intervals
from mien.metrics.classification import confidence_threshold
from mien.training.export.calibration import Trial, fit_blend, last_reliable, lowest_precise_score


def test_the_blend_recovers_known_weights_in_spite_of_noisy_labels():
    random = np.random.default_rng(0)
    first, second = random.normal(0, 3, (2, 8000, 7))
    labels = (0.3 * first + 1.4 * second + random.gumbel(size=first.shape)).argmax(axis=1)
    voted = np.arange(8000) < 4000
    labels = np.where(~voted & (random.random(8000) < 0.6), random.integers(7, size=8000), labels)
    blend = fit_blend(Trial(Evidence(first, second, *np.zeros((3, 8000))), labels, voted))
    assert (blend.detector, blend.reader) == pytest.approx((0.3, 1.4), abs=0.07)


def test_min_score_leaves_a_margin_that_shrinks_with_more_photos(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 50)

    def answers(count):
        """Each has ten faces at 0.95, and a false box that scores evenly from 0 to 1."""
        boxes = np.arange(11)[:, None] * 50.0 + [0, 0, 30, 30]
        photo = Sample.boxed(Path(), [(box, "face") for box in boxes[:10]])
        given = {"classes": ("a",), "boxes": boxes, "probabilities": np.ones((11, 1))}
        scores = (np.array([*[0.95] * 10, false]) for false in np.linspace(0, 1, count))
        return [Answered(photo, Faces.of(**given, scores=each), unit) for unit, each in enumerate(scores)]

    # The precision is 10 / (11 - threshold), which is 94% at 0.362.
    assert 0.362 < lowest_precise_score(answers(40), 94) < lowest_precise_score(answers(12), 94)


def test_thresholds_fall_where_accuracy_does():
    random = np.random.default_rng(0)
    values = random.random(20_000)
    assert confidence_threshold(values, random.random(20_000) < values) == pytest.approx(0.9, abs=0.02)
    assert confidence_threshold(values, random.random(20_000) < 0.5) == 1
    assert last_reliable(values, random.random(20_000) < np.where(values < 0.6, 0.97, 0.7)) == pytest.approx(
        0.6, abs=0.02
    )
