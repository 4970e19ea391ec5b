"""The verifier, the finer pass and the mirrored look, against known geometry and plain loops."""

import numpy as np
import pytest
from msgspec.structs import replace as replace_field
from scipy.special import expit
from skimage import data
from support import ASTRONAUT_FACE

from benchmarks.clips import head_of
from benchmarks.distant import crowd, hits
from mien.imaging.boxes import centres, ious, sizes
from mien.imaging.resample import resize
from mien.inference import detector
from mien.inference.card import Blend, VerifierCard
from mien.inference.detections import Detections
from mien.inference.model import load_model
from mien.inference.pipeline import Pipeline
from mien.inference.verifier import Verifier


class WhiteFinder:
    """In place of a verifier's graph: the box of a crop's white pixels, with every landmark at its first corner."""

    def in_batches(self, crops):
        boxes = []
        for crop in crops:
            rows, columns = np.nonzero(crop[..., 0] > 127)
            boxes.append((np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / 64 - 0.5) * 2)
        boxes = np.array(boxes)
        return {"landmarks": boxes[:, None, :2].repeat(5, axis=1), "boxes": boxes, "logits": np.zeros(len(boxes))}


def test_the_verifiers_places_come_back_in_the_photos_pixels():
    image, truths = np.zeros((200, 300, 3), np.uint8), np.array([[40, 30, 64, 60], [200, 100, 260, 170]])
    for left, top, right, bottom in truths:
        image[top:bottom, left:right] = 255
    loose = Detections(truths + np.array([5.0, -4, 3, 2]), np.array([0.5, 0.9]), np.full((2, 5, 2), np.nan), None, None)
    card = VerifierCard(training=None, landmarks=True, side=64, margin=2)
    found = Verifier(WhiteFinder(), card).review(image, loose)
    np.testing.assert_allclose(found.boxes, truths, atol=1.5)
    np.testing.assert_allclose(found.landmarks[:, 3], truths[:, :2], atol=1.5)
    assert found.scores[0] == pytest.approx(0.5) and 0.5 < found.scores[1] < 0.9


class LeftLight:
    """In place of a verifier's graph: its logit is 1 where a crop's left is the brighter side, and -1 otherwise."""

    def in_batches(self, crops):
        logits = np.array([np.sign(crop[:, :32].mean() - crop[:, 32:].mean()) for crop in crops])
        return {"landmarks": np.zeros((len(logits), 5, 2)), "boxes": np.zeros((len(logits), 4)), "logits": logits}


def test_only_doubtful_boxes_are_verified_in_mirror_image_too():
    image, firsts = np.zeros((100, 100, 3), np.uint8), np.array([-6.0, -1, 0, 4])
    image[:, :50] = 255
    found = Detections(np.tile([30.0, 30, 70, 70], (4, 1)), expit(firsts), np.full((4, 5, 2), np.nan), None, None)
    card = VerifierCard(training=None, landmarks=True, side=64, margin=2, mirror_below=0.7)
    scores = Verifier(LeftLight(), card).review(image, found).scores
    np.testing.assert_allclose(scores, expit((firsts + np.array([1, 0, 0, 1])) / 2))


def calls_of(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or method(*given))
    return calls


def trusting(sure_score, **options):
    model = load_model("default")
    return Pipeline(model.with_card(verifier=replace_field(model.card.verifier, sure_score=sure_score)), **options)


def test_a_sure_portrait_takes_one_pass_and_no_verifier(astronaut, monkeypatch):
    portrait = resize(astronaut[:240, 104:344], 384, 384)
    passes, reviews = calls_of(monkeypatch, detector.Detector, "_cells"), calls_of(monkeypatch, Verifier, "review")
    verified, trusted = (trusting(score).find(portrait) for score in (1, 0.9))
    fine, coarse, *others = (len(given[1]) for given in passes)
    assert coarse < fine and others == [fine]
    assert [(given[2].scores > 0.9).sum() for given in reviews] == [1, 0]
    assert ious(verified.boxes, trusted.boxes).item() > 0.8


def test_a_small_face_is_verified_however_sure_the_detector_is(astronaut, monkeypatch):
    reviews = calls_of(monkeypatch, Verifier, "review")
    trusting(0.5).find(np.pad(resize(astronaut, 200, 200), ((0, 200), (0, 200), (0, 0))))
    assert reviews[0][2].scores.max() > 0.5


def test_a_high_min_score_does_not_lose_a_face_that_the_verifier_would_vouch_for(astronaut):
    alone, verified = (trusting(score).find(astronaut).scores.item() for score in (0.5, 1))
    assert alone < verified
    strict = trusting(0.5, min_score=(alone + verified) / 2)
    for faint_score in (None, 0.4):  # a video's tracker asks for faint faces too
        assert strict.find(astronaut, faint_score).scores.item() > strict.min_score


def test_a_few_small_faces_lead_to_the_smaller_ones_among_them(analyzer, astronaut, monkeypatch):
    monkeypatch.setattr(detector, "SPECK_SCALE", 0)  # which would find them too
    canvas, middles = np.full((1800, 2400, 3), 120, np.uint8), []
    for place in range(12):
        span = 260 if place in (0, 3, 8, 11) else 125  # faces of 52 and 25 pixels
        left, top = 600 + place % 4 * 270, 700 + place // 4 * 270
        canvas[top : top + span, left : left + span] = resize(astronaut, span, span)
        middles.append(np.array([left, top]) + centres(ASTRONAUT_FACE) * span / 512)
    faces = analyzer(canvas)
    assert np.abs(centres(faces.boxes)[:, None] - middles).max(axis=2).min(axis=1).max() < 6
    monkeypatch.setattr(detector, "FEWEST_HINTS", 99)
    assert len(analyzer(canvas)) + 3 < len(faces)


def test_forty_faces_of_32_pixels_are_found_in_12_megapixels(analyzer, astronaut, hopper):
    heads = [head_of(portrait, 32) for portrait in (astronaut, hopper)]
    photo, middles = crowd(resize(data.rocket(), 4000, 3000), heads * 20)
    boxes = analyzer(photo).boxes
    assert len(boxes) == hits(boxes, middles) >= 38


@pytest.mark.parametrize("name", ["rocket", "coffee", "hubble_deep_field"])
def test_a_large_photo_without_faces_earns_no_finer_pass(analyzer, monkeypatch, name):
    monkeypatch.setattr(detector.Detector, "_finer", lambda *given: pytest.fail("a finer pass"))
    assert not len(analyzer(resize(getattr(data, name)(), 4000, 3000)))


@pytest.mark.parametrize("limit", [0, 0.6, 1])
def test_only_unsure_answers_are_averaged_with_the_mirrored_ones(astronaut, limit):
    model = load_model("default")
    model = model.with_card(reader=replace_field(model.card.reader, mirror_below=limit))
    boxes = np.array([[178.0, top, 270, top + 116] for top in range(0, 380, 10)])
    found = Detections(boxes, np.ones(len(boxes)), np.full((len(boxes), 5, 2), np.nan), None, np.zeros(1, bool))
    graph, mirrored, (crops, outputs, *_) = (
        model.graph("reader", 1, "cpu"),
        0,
        Pipeline(model).second_look(astronaut, found),
    )
    for crop, given in zip(crops, outputs, strict=True):
        named = graph(np.array([crop, crop[:, ::-1]]))
        own, other = np.hstack([named["logits"], named["features"]])
        is_unsure = np.exp(own[:7]).max() / np.exp(own[:7]).sum() < limit
        np.testing.assert_allclose(given, (own + other) / 2 if is_unsure else own, atol=1e-3)
        mirrored += is_unsure
    assert 0 < mirrored < len(crops) if limit == 0.6 else mirrored == limit * len(crops)


def test_a_models_label_is_the_same_once_it_is_saved(tmp_path):
    model = load_model("default")
    model = model.with_card(calibration=replace_field(model.card.calibration, photos=Blend(reader=1)))
    model.save(tmp_path / "saved.mien")
    assert load_model(tmp_path / "saved.mien").label == model.label


@pytest.mark.parametrize("face", [200, 300, 420, 560])
def test_a_large_face_is_not_missed_beside_a_small_one_that_is_found_at_once(analyzer, astronaut, hopper, face):
    canvas, span = np.full((600, 900, 3), 120, np.uint8), round(face / 103 * 200)
    large = resize(astronaut[20:220, 124:324], span, span)[max(0, span - 600) // 2 :, max(0, span - 700) // 2 :][
        :600, :700
    ]
    canvas[: len(large), : large.shape[1]], canvas[:200, 700:] = large, resize(hopper[:500, :500], 200, 200)
    assert sizes(analyzer(canvas).boxes) == pytest.approx([face, 90], rel=0.2)
