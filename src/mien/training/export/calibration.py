"""Setting a model's thresholds, blend and limits of trust from validation data."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace

from mien.concurrency import Progress
from mien.datasets.samples import Sample, in_memory, on_disk
from mien.evaluation.answers import Answered, answer_all
from mien.evaluation.labelling import labelled_faces
from mien.evaluation.scoring import threshold_metrics
from mien.imaging import degrade
from mien.imaging.boxes import centres, sizes
from mien.imaging.face import FER_MARGIN, cut_face
from mien.imaging.resample import resize, view_matrix, warp
from mien.inference.card import Blend, Calibration
from mien.inference.pipeline import Evidence, Pipeline
from mien.media.photo import read_photo
from mien.metrics.classification import FEWEST_FACES, SURE_ACCURACY, confidence_threshold
from mien.metrics.intervals import with_interval
from mien.modalities.inputs import map_samples
from mien.training.engine.losses import noisy_cross_entropy

PRECISION, VERIFIED_PRECISION = 90, 94  # percent of the boxes, promised without a verifier and with one
EDGE_SLACK = 0.07  # by which confident answers right at a limit of size, sharpness or yaw may fall below that
FEWEST_FOR_A_LIMIT = 100
PROFILE_YAW = 45  # on the scale of a face reader's labels, from which the far eye is mostly hidden
PORTRAIT_SIDE, PORTRAIT_FACE = 112, 64


class Portrait(NamedTuple):
    """One labelled face in the middle of a small RGB picture."""

    image: np.ndarray
    crop: np.ndarray  # the face as a user of --crops would give it
    label: int
    voted: bool


class Trial(NamedTuple):
    evidence: Evidence
    labels: np.ndarray
    voted: np.ndarray

    @property
    def trusted(self) -> np.ndarray:
        """Where some labels are a majority's vote, only those say what is right."""
        return self.voted if self.voted.any() else ~self.voted


def choose_min_score(pipeline: Pipeline, photos: Sequence[Sample], track: Progress) -> float:
    wanted = VERIFIED_PRECISION if pipeline.card.verifier else PRECISION
    return lowest_precise_score(answer_all(pipeline, photos, track), wanted)


def lowest_precise_score(answers: Sequence[Answered], wanted: float) -> float:
    """The lowest at which the whole 95% interval of the precision reaches `wanted`, so that new photos should too.

    If there is none, or it finds under half of the faces, the score with the best precision times recall.
    """
    products, everything = {}, np.ones(len(answers))
    for threshold in np.arange(20, 91) / 100:
        metrics = threshold_metrics(answers, threshold)
        precision, found = (np.nan_to_num(metrics[name].measure(everything)) for name in ("precision", "found"))
        if (
            100 * precision >= wanted
            and found >= 0.5
            and with_interval(metrics["precision"], len(answers))[1] >= wanted
        ):
            return float(threshold)
        products[float(threshold)] = precision * found
    return max(products, key=products.__getitem__)


def calibrate(pipeline: Pipeline, val: Sequence[Sample], inherited: Calibration, track: Progress) -> Calibration:
    """What `val` has no evidence on stays as in `inherited`."""
    card, result = pipeline.card, inherited
    sure = card.reader.training.recipe.get("sure_accuracy", SURE_ACCURACY) if card.reader else SURE_ACCURACY
    if not pipeline.model.modality.is_flat:
        return _calibrate_as_given(pipeline, val, inherited, sure, track)
    portraits = portraits_of(val, card.classes)
    if card.reader and (trial := _try(pipeline, portraits, lambda face, _: face.crop, "Crops", track, crops=True)):
        result = replace(result, crops=fit_blend(trial, sure))
    crops = not card.detector
    if not (
        clean := _try(pipeline, portraits, lambda face, _: face.crop if crops else face.image, "Faces", track, crops)
    ):
        return result
    blend = fit_blend(clean, sure)
    trusted = [face for face in portraits if face.voted] or portraits

    def shrunk(face: Portrait, place: float) -> np.ndarray:
        image, size = (face.crop, len(face.crop)) if crops else (face.image, PORTRAIT_FACE)
        side = round(len(image) * 8 * 5**place / size)  # faces of 8 to 40 pixels
        return resize(image, side, side)

    def blurred(face: Portrait, place: float) -> np.ndarray:
        image, size = (face.crop, len(face.crop)) if crops else (face.image, PORTRAIT_FACE)
        return degrade.blur(image, size * (0.005 + 0.07 * place))

    def limit(trial: Trial | None, badness: Callable[[Evidence], np.ndarray], otherwise: float) -> float:
        if trial is None:
            return otherwise
        probabilities, values = trial.evidence.probabilities(blend), badness(trial.evidence)
        counted = trial.trusted & (probabilities.max(axis=1) > blend.min_confidence) & np.isfinite(values)
        if counted.sum() < FEWEST_FOR_A_LIMIT:
            return otherwise
        return last_reliable(values[counted], (probabilities.argmax(axis=1) == trial.labels)[counted], sure)

    small = _try(pipeline, trusted, shrunk, "Small", track, crops)
    min_size = -limit(small, lambda evidence: -evidence.size, -result.min_size)
    result = replace(result, photos=result.photos if crops else blend, min_size=min_size)
    if card.measures_points:  # it judges blur itself, and its yaw tells a profile
        return replace(result, min_sharpness=0, max_yaw=PROFILE_YAW)
    blurry = _try(pipeline, trusted, blurred, "Blurred", track, crops)
    return replace(
        result,
        min_sharpness=-limit(blurry, lambda evidence: -evidence.sharpness, -result.min_sharpness),
        max_yaw=limit(clean, lambda evidence: np.abs(evidence.yaw), result.max_yaw),
    )


def _calibrate_as_given(
    pipeline: Pipeline, val: Sequence[Sample], inherited: Calibration, sure: float, track: Progress
) -> Calibration:
    """The reader alone, on the labelled faces as they are. Light fields are too large to shrink and blur."""

    def observe(sample: Sample) -> list[tuple[Evidence, int]]:
        seen, scene, found, labels = labelled_faces(pipeline, sample)
        known = [
            (face, pipeline.card.classes.index(name))
            for face, name in enumerate(labels)
            if name in pipeline.card.classes
        ]
        return [(seen.observe(scene, found.select(np.array([face]))), label) for face, label in known]

    if not (pairs := [pair for own in map_samples(observe, val, "Fields", track) for pair in own]):
        return inherited
    evidence, labels = _joined([each for each, _ in pairs]), np.array([label for _, label in pairs])
    blend = fit_blend(
        Trial(evidence._replace(detector=0 * evidence.detector), labels, np.ones(len(labels), bool)), sure
    )
    return replace(inherited, photos=blend, crops=blend)


def _joined(parts: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def last_reliable(badness: np.ndarray, right: np.ndarray, sure: float = SURE_ACCURACY) -> float:
    """The badness beyond which answers fall over EDGE_SLACK short of `sure`, or beyond which few were seen."""
    order = badness.argsort(kind="stable")[: max(1, len(badness) - FEWEST_FACES // 2)]
    return round(float(badness[order][(right[order] - (sure - EDGE_SLACK)).cumsum().argmax()]), 3)


def fit_blend(trial: Trial, sure: float = SURE_ACCURACY) -> Blend:
    """Maximum likelihood. Beside voted labels, single labels are taken to be arbitrary at a rate that is fitted too."""
    opinions = torch.from_numpy(np.stack([trial.evidence.detector, trial.evidence.reader], axis=2))
    targets = torch.eye(opinions.shape[1], dtype=torch.float64)[trial.labels]
    raw = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([raw], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        noise = raw[2].sigmoid() * torch.from_numpy(~trial.trusted)
        # A weak prior, so that a few faces that are all right do not make the model certain.
        value = noisy_cross_entropy(opinions @ raw[:2].exp(), targets, noise) + raw.square().sum() / (4 * len(targets))
        value.backward()
        return value

    optimiser.step(loss)
    detector, reader = (raw[:2].exp() * opinions.any(dim=0).any(dim=0)).tolist()
    blend = Blend(detector=round(detector, 4), reader=round(reader, 4))
    probabilities = trial.evidence.probabilities(blend)[trial.trusted]
    right = probabilities.argmax(axis=1) == trial.labels[trial.trusted]
    return replace(blend, min_confidence=confidence_threshold(probabilities.max(axis=1), right, sure))


def _try(
    pipeline: Pipeline,
    portraits: Sequence[Portrait],
    picture: Callable[[Portrait, float], np.ndarray],
    title: str,
    track: Progress,
    crops: bool,
) -> Trial | None:
    """Run the pipeline on a picture of each portrait, given a number from 0 to 1 for the strength of any damage."""
    pipeline = dataclasses.replace(pipeline, crops=crops)
    places = np.random.default_rng(0).random(len(portraits))

    def observe(index: int) -> Evidence | None:
        image = picture(portraits[index], places[index])
        found = pipeline.find(image)
        middle = np.array(image.shape[1::-1]) / 2
        central = np.flatnonzero(((found.boxes[:, :2] < middle) & (middle < found.boxes[:, 2:])).all(axis=1))
        return pipeline.observe(image, found.select(central[:1])) if len(central) else None

    seen = [
        pair
        for pair in zip(map_samples(observe, range(len(portraits)), title, track), portraits, strict=True)
        if pair[0]
    ]
    if not seen:
        return None
    evidence = _joined([evidence for evidence, _ in seen if evidence])
    return Trial(evidence, np.array([face.label for _, face in seen]), np.array([face.voted for _, face in seen]))


def portraits_of(val: Sequence[Sample], classes: Sequence[str]) -> list[Portrait]:
    def framed(image: np.ndarray, centre: np.ndarray, size: float) -> np.ndarray:
        matrix = view_matrix(centre, PORTRAIT_FACE / size, 0, PORTRAIT_SIDE, PORTRAIT_SIDE)
        return warp(image, matrix, PORTRAIT_SIDE, PORTRAIT_SIDE, extend_edges=True)

    def of_crop(crop: np.ndarray, label: str, voted: bool) -> Portrait:
        image = framed(crop, np.array(crop.shape[1::-1]) / 2, len(crop) / FER_MARGIN)
        return Portrait(image, crop, classes.index(label), voted)

    portraits = [of_crop(face.read(), face.label, True) for face in in_memory(val) if face.label in classes]
    for photo in on_disk(val):
        if photo.expression in classes and not len(photo.boxes):  # a crop, or a frame for a model that takes it whole
            portraits.append(of_crop(photo.read(), photo.label, False))
        labelled = [(box, label) for box, label in zip(photo.boxes, photo.labels, strict=True) if label in classes]
        whole = photo.read() if labelled else np.empty(0)
        for box, label in labelled:
            crop = read_photo(cut_face(whole, box, 0, PORTRAIT_FACE, FER_MARGIN))
            portraits.append(
                Portrait(framed(whole, centres(box), float(sizes(box))), crop, classes.index(label), False)
            )
    return portraits
