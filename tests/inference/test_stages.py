"""The verifier, the finer pass and the mirrored look, against known geometry and plain loops."""

import numpy as np
import pytest
from msgspec.structs import replace as replace_field
from skimage import data
from support import ASTRONAUT_FACE

from benchmarks.clips import head_of
from benchmarks.distant import crowd, hits
from mien.imaging.boxes import centres, sizes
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


def test_a_few_small_faces_lead_to_the_smaller_ones_among_them(analyzer, astronaut, monkeypatch):
    monkeypatch.setattr(detector, "SPECK_SCALE", 0)  # which would find them too
    canvas, middles = np.full((1800, 2400, 3), 120, np.uint8), []
    for place in range(12):
        span = 260 if place in (0, 3, 8, 11) else 135  # faces of 52 and 27 pixels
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
