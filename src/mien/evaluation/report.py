"""An evaluation as one HTML file."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mien.datasets.samples import LabelledPhoto
from mien.evaluation.labelling import Sample, is_crop
from mien.evaluation.scoring import Evaluation
from mien.files import replacing
from mien.imaging.resample import fit_within
from mien.media.photo import read_photo
from mien.summary.pages import css_colours, write_page
from mien.summary.portraits import PORTRAIT_SIDE, data_uri, portrait


def write_report(path: Path, evaluation: Evaluation, found: dict[str, Any], note: str = "") -> None:
    """`found` is the evaluation's findings."""
    pictures = []
    for mistake in found["mistakes"]:
        sample = evaluation.answers[mistake["sample"]].sample
        pictures.append(picture_of_face(sample, None if is_crop(sample, evaluation.model) else mistake["box"]))
    score = {each.metric: each for each in found["scores"]}
    with replacing(path) as draft:
        colours = css_colours(found["classes"])
        write_page(draft, "evaluation/report.html", **found, score=score, pictures=pictures, colours=colours, note=note)


def picture_of_face(sample: Sample, box: Any) -> str:
    """Without a box, of the whole picture."""
    image = sample.preview() if isinstance(sample, LabelledPhoto) else read_photo(sample.pixels)
    if box is not None:
        return portrait(image, np.array(box))
    return data_uri(Image.fromarray(fit_within(image, PORTRAIT_SIDE, enlarge=True)))
