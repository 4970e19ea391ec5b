import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import ASTRONAUT_FACE, made_up_faces

import mien
from mien.imaging.boxes import ious
from mien.imaging.degrade import blur
from mien.inference.detections import Detections, merge_cells
from mien.inference.detector import pyramid
from mien.inference.model import load_model


def assert_same(first, second):
    for name in ("boxes", "scores", "probabilities", "landmarks", "doubts"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_the_astronaut_smiles(astronaut):
    faces = mien.analyze(astronaut)
    assert faces.expressions == ["happy"]
    assert ious(faces.boxes, ASTRONAUT_FACE[None]) > 0.7
    assert not faces.uncertain[0]
    assert faces.classes == ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
    assert faces.probabilities.sum() == pytest.approx(1)


def test_same_picture_same_answer(analyzer, photos):
    path = photos / "b.png"
    expected = analyzer(path)
    assert len(expected) == 2
    assert expected.boxes[0, 0] < expected.boxes[1, 0]
    pixels = np.asarray(Image.open(path))
    forms = [str(path), path.read_bytes(), Image.open(path), pixels, np.asfortranarray(pixels)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(analyzer, forms * 2))
    answers += [faces for _, faces in analyzer.stream(forms)]
    answers += [mien.Analyzer(threads=threads)(path) for threads in (1, 3)]
    for faces in answers:
        assert_same(faces, expected)


def test_a_face_that_fills_24_megapixels_is_found_once(analyzer, astronaut):
    faces = analyzer(cv2.resize(astronaut[45:195, 174:274], (4000, 6000), interpolation=cv2.INTER_CUBIC))
    assert faces.expressions == ["happy"]
    assert ious(faces.boxes, (ASTRONAUT_FACE[None] - [174, 45, 174, 45]) * 40) > 0.6


def test_each_face_of_a_24_megapixel_group_is_found(analyzer, astronaut):
    faces = analyzer(np.tile(astronaut[:400, 24:424], (10, 15, 1)))
    corners = np.array([[400 * column - 24, 400 * row] * 2 for row in range(10) for column in range(15)])
    matches = ious(faces.boxes, ASTRONAUT_FACE + corners) > 0.5
    assert (matches.sum(axis=0) == 1).all()
    assert faces[matches.any(axis=1)].expressions == ["happy"] * 150
    assert 150 / len(faces) >= 0.9  # the target for precision


@pytest.mark.parametrize("zoom", np.geomspace(0.25, 9, 14))
def test_no_size_falls_between_the_passes(analyzer, astronaut, zoom):
    matrix = np.array([[zoom, 0, 600 - 224 * zoom], [0, zoom, 600 - 120 * zoom]])
    faces = analyzer(cv2.warpAffine(astronaut, matrix, (1200, 1200), flags=cv2.INTER_CUBIC))
    overlaps = ious(faces.boxes, (ASTRONAUT_FACE[None] - [224, 120, 224, 120]) * zoom + 600)
    assert (overlaps > 0.2).sum() == (overlaps > 0.6).sum() == 1


def test_min_face_looks_closer_and_drops_smaller_faces(astronaut):
    scene = np.full((2400, 3600, 3), 90, np.uint8)
    scene[:102, :102] = cv2.resize(astronaut, (102, 102), interpolation=cv2.INTER_AREA)
    scene[1000:1200, 1000:1300] = astronaut[:200, 60:360]
    assert [len(mien.Analyzer(min_face=size)(scene)) for size in (16, 60, 200)] == [2, 1, 0]


@pytest.mark.parametrize("size", [48, 80, 100_000])
def test_a_large_min_face_searches_a_smaller_picture(analyzer, astronaut, size):
    card, portrait = load_model("default").card.detector, astronaut[:256, 96:352]
    usual, coarse = (next(pyramid(card, portrait, each)) for each in (None, size))
    assert len(coarse) == max(1, round(256 * 32 / size)) < len(usual)
    overlaps = ious(mien.Analyzer(min_face=size)(portrait).boxes, analyzer(portrait).boxes)
    assert (overlaps > 0.8).tolist() == [[True]] * (size < 256)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30_000), (3000, 2), (480, 640)])
@pytest.mark.parametrize("shade", [0, 255, None])
def test_no_face_is_made_up(analyzer, shape, shade):
    pixels = np.random.default_rng(0).integers(256, size=shape) if shade is None else np.full(shape, shade)
    faces = analyzer(pixels.astype(np.uint8))
    assert (len(faces), faces.probabilities.shape, faces.expressions) == (0, (0, 7), [])


def test_roll_follows_the_head(analyzer, astronaut):
    rolls = [analyzer(Image.fromarray(astronaut).rotate(-turn, center=(224, 120))).roll[0] for turn in (-20, 0, 20)]
    assert np.diff(rolls) == pytest.approx([20, 20], abs=4)


def test_small_and_blurred_faces_are_uncertain(astronaut):
    assert mien.analyze(blur(astronaut, 12)[60:180, 166:282], crops=True).uncertain[0]
    side = int(load_model("default").card.calibration.min_size - 0.01)  # just under the calibrated limit
    assert "small face" in mien.analyze(cv2.resize(astronaut[65:175, 170:280], (side, side)), crops=True).doubts[0]


def test_heavy_blur_is_named_as_the_reason(astronaut):
    assert "blurred" in mien.analyze(blur(astronaut, 12)[60:180, 166:282], crops=True).doubts[0]


def test_a_crop_is_read_whole(astronaut):
    faces = mien.analyze(astronaut[60:180, 166:282], crops=True)
    assert (faces.expressions, faces.boxes.tolist()) == (["happy"], [[0, 0, 116, 120]])


def test_a_stream_raises_at_a_bad_file_or_reports_it_and_goes_on(analyzer, photos):
    (photos / "b0.jpg").touch()
    with pytest.raises(mien.InputError, match=r"b0\.jpg: empty"):
        list(analyzer.stream(photos))
    errors = []
    seen = [(Path(frame.source).name, len(faces)) for frame, faces in analyzer.stream(photos, on_error=errors.append)]
    assert seen == [("a.jpg", 1), ("b.png", 2), ("c.jpg", 0)]
    assert [error.source for error in errors] == [str(photos / "b0.jpg")]


@pytest.mark.parametrize("setting", [{"threads": 0}, {"min_score": 2}, {"min_face": -1}, {"device": "abacus"}])
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(mien.UsageError, match=next(iter(setting))):
        mien.Analyzer(**setting)


def test_analysis_needs_neither_torch_nor_the_network(photos):
    program = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
import mien, mien.cli.app
assert len(mien.analyze(sys.argv[1])) == 1 and "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program, photos / "a.jpg"]).returncode == 0


def test_onnx_runtime_keeps_no_telemetry(photos, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    program = "import sys, mien; mien.analyze(sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, photos / "a.jpg"], env={"HOME": str(home)}, check=True)
    assert list(home.iterdir()) == []


def test_faces_index_across_all_fields_and_check_their_shapes():
    faces = made_up_faces([[0, 0, 1, 1], [2, 2, 3, 3]], doubts=["", "blurred"])
    assert faces[faces.uncertain].boxes.tolist() == faces[-1].boxes.tolist() == [[2, 2, 3, 3]]
    assert [repr(face) for face in faces] == ["Faces(happy 75%)", "Faces(happy? 75%)"]
    with pytest.raises(ValueError, match="scores"):
        replace(faces, scores=np.zeros(3))


def test_cells_of_one_face_merge_and_its_parts_are_dropped():
    boxes = np.array([[0, 0, 100, 100], [10, 0, 110, 100], [20, 20, 40, 40], [200, 0, 220, 20], [300, 0, 320, 20.0]])
    cells = Detections(
        boxes, np.array([0.9, 0.9, 0.7, 0.8, 0.3]), np.zeros((5, 5, 2)), np.zeros((5, 7)), np.zeros(5, bool)
    )
    np.testing.assert_allclose(merge_cells(cells, 0.5).boxes, [[5, 0, 105, 100], [200, 0, 220, 20]])


def test_a_stream_may_be_fed_from_one_buffer(analyzer, astronaut):
    def refill():
        buffer = np.empty_like(astronaut)
        for content in (astronaut, astronaut, 0):
            buffer[:] = content
            yield buffer

    assert [len(faces) for _, faces in analyzer.stream(refill())] == [1, 1, 0]


def test_it_shows_only_what_is_documented(analyzer):
    assert [name for name in dir(analyzer) if name[0] != "_"] == ["action_names", "analyze", "classes", "stream"]


def test_a_stream_refuses_folders_without_media_as_the_command_does(analyzer, tmp_path, astronaut):
    (tmp_path / "notes.txt").write_text("no picture")
    for inputs in (tmp_path, [str(tmp_path)]):
        with pytest.raises(mien.UsageError, match=r"no photos or videos in .*; 1 file skipped"):
            list(analyzer.stream(inputs, on_error=print))
    assert [len(list(analyzer.stream(inputs))) for inputs in ([tmp_path, astronaut], [])] == [1, 0]
