"""An evaluation as one HTML file."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mien.datasets.samples import Sample
from mien.evaluation.diagnostics import mistakes_among
from mien.evaluation.labelling import is_crop
from mien.evaluation.scoring import Evaluation
from mien.files import replacing
from mien.imaging.resample import fit_within
from mien.summary.pages import css_colours, write_page
from mien.summary.portraits import PORTRAIT_SIDE, data_uri, portrait

MOST_WRONG, MOST_UNDETECTED = 8, 4  # of a class, with a picture


def write_report(path: Path, evaluation: Evaluation, diagnostics: dict[str, Any], note: str = "") -> None:
    score = {each.metric: each for each in diagnostics["scores"]}
    colours, weakest = css_colours(diagnostics["classes"]), _weakest_first(evaluation, diagnostics["confusion"])
    with replacing(path) as draft:
        write_page(
            draft, "evaluation/report.html", **diagnostics, score=score, weakest=weakest, colours=colours, note=note
        )


def picture_of_face(sample: Sample, box: Any) -> str:
    """Without a box, of the whole picture."""
    image = sample.preview()
    if box is not None:
        return portrait(image, np.array(box))
    return data_uri(Image.fromarray(fit_within(image, PORTRAIT_SIDE, enlarge=True)))


def _weakest_first(evaluation: Evaluation, confusion: dict[str, Any]) -> list[dict[str, Any]]:
    """Each class that has faces, with its wrong answers and pictures of some."""
    cases, classes = evaluation.cases, []

    def pictured(chosen: np.ndarray, most: int) -> Iterator[dict[str, Any]]:
        for mistake in mistakes_among(evaluation, chosen, most):
            sample = evaluation.answers[mistake["sample"]].sample
            box = None if is_crop(sample, evaluation.model) else mistake["box"]
            yield mistake | {"picture": picture_of_face(sample, box)}

    for label in np.unique(cases.labels):
        own, answers = cases.labels == label, Counter(dict(enumerate(confusion["counts"][label])))
        del answers[label]
        wrong = own & ~cases.right
        classes.append(
            {
                "name": confusion["columns"][label],
                "faces": int(own.sum()),
                "wrong": int(wrong.sum()),
                "answers": [(confusion["columns"][answer], count) for answer, count in (+answers).most_common()],
                "shown": [*pictured(wrong & cases.found, MOST_WRONG), *pictured(wrong & ~cases.found, MOST_UNDETECTED)],
            }
        )
    return sorted(classes, key=lambda each: -each["wrong"] / each["faces"])
