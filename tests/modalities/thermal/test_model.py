import shutil

import cv2
import numpy as np
import pytest
from support import flir_jpeg, read_rows, run_mien

import mien
from benchmarks.clips import write_video
from mien.datasets.layouts import read_dataset
from mien.evaluation.scoring import evaluate
from mien.faces import BOX
from mien.imaging.face import within_oval
from mien.inference.model import load_model
from mien.modalities.thermal.formats import read_thermal


@pytest.fixture(scope="module")
def thermal():
    return mien.Analyzer(modality="thermal")


@pytest.fixture(scope="module")
def scene(real_data):
    return read_thermal(real_data / "thermal" / "cftd" / "angry" / "1059.jpg")[0][..., 0]


def test_one_scene_gives_one_answer_whatever_its_palette_or_scale(thermal, scene):
    palettes = (cv2.COLORMAP_JET, cv2.COLORMAP_INFERNO, cv2.COLORMAP_HOT, cv2.COLORMAP_RAINBOW)
    coloured = [cv2.applyColorMap(grey, palette)[..., ::-1] for palette in palettes for grey in (scene, ~scene)]
    expected = thermal(scene)
    assert len(expected) == 1
    for form in (*coloured, ~scene, scene.astype(np.uint16) * 5 + 7000, 21 + scene / 17):
        faces = thermal(form)
        np.testing.assert_allclose(faces.boxes, expected.boxes, atol=1)
        np.testing.assert_allclose(faces.probabilities, expected.probabilities, atol=0.04)


def test_a_cameras_file_is_known_by_path_and_by_bytes(real_data, thermal):
    file = real_data / "thermal" / "uni-t" / "1059.bmp"
    for photo in (file, file.read_bytes()):
        np.testing.assert_array_equal(mien.analyze(photo).probabilities, thermal(file).probabilities)
    assert len(mien.analyze(file, modality="visible").classes) == 7
    assert all(len(mien.analyze(path)) == 0 for path in (real_data / "thermal" / "flir").iterdir())


def test_a_mixed_folder_gives_one_table_with_temperatures_and_a_report(photos, scene, tmp_path):
    (photos / "flir.jpg").write_bytes(flir_jpeg(21 + scene / 17))
    np.save(photos / "frame.npy", 21 + scene / 17)
    result = run_mien("predict", photos, "--out", tmp_path / "faces.csv", "--annotate", tmp_path / "out")
    assert "1 other file skipped" in result.stderr
    rows = {row["source"].rpartition("/")[2]: row for row in read_rows(tmp_path / "faces.csv")}
    warm, plain = rows["flir.jpg"], rows["a.jpg"]
    assert (warm["model"][:8], warm["p_fear"], plain["model"][:8], plain["max_celsius"]) == (
        "thermal@",
        "",
        "default@",
        "",
    )
    assert 32 < float(warm["mean_celsius"]) < float(warm["max_celsius"]) <= 36.01
    assert run_mien("summarize", tmp_path / "faces.csv", "--report", tmp_path / "r.html").returncode == 0
    (frames := tmp_path / "frames").mkdir()
    shutil.copy(photos / "frame.npy", frames)
    (row,) = read_rows(run_mien("predict", frames, "--modality", "thermal").stdout)
    assert "p_fear" not in row
    for each, zoom in ((row, 1), (warm, 2)):  # the JPEG shows the sensor's picture at twice its size
        box = np.array([float(each[edge]) for edge in BOX]) / zoom
        assert float(each["mean_celsius"]) == pytest.approx(within_oval(21 + scene / 17, box).mean(), abs=0.1)


def test_a_false_colour_video_is_tracked(thermal, scene, tmp_path):
    frames = (
        cv2.applyColorMap(np.pad(~scene, [(0, 0), (step, 20 - step)], "edge"), cv2.COLORMAP_JET)[..., ::-1]
        for step in range(20)
    )
    steps = list(thermal.stream(write_video(tmp_path / "a.mp4", map(np.ascontiguousarray, frames))))
    assert [faces.tracks.tolist() for _, faces in steps] == [[0]] * 20
    assert steps[-1][1].boxes[0, 0] - steps[0][1].boxes[0, 0] == pytest.approx(19, abs=4)


@pytest.mark.parametrize(
    "options", [{"model": "thermal", "modality": "visible"}, {"modality": "x-ray"}, {"units": "kelvin"}]
)
def test_settings_that_do_not_fit_are_refused(options):
    with pytest.raises(mien.UsageError, match=r"modality|thermal"):
        mien.Analyzer(**options)


def test_faces_are_found_on_an_unseen_person(real_data):
    test = read_dataset(real_data / "thermal" / "chips" / "test.json", "thermal").samples
    scores = {score.metric: score.value for score in evaluate(load_model("thermal"), test, "chips", "test").scores()}
    assert min(scores["found"], scores["precision"]) >= 90


def test_the_card_leads_with_the_held_out_day_and_promises_only_what_held():
    card = load_model("thermal").card
    held_out = {score.metric: score for score in card.scores if score.split == "test"}
    assert card.scores[0] == held_out["accuracy"]
    assert f"{held_out['accuracy'].value}%" in card.note
    if card.calibration.photos.min_confidence == 1:
        assert "Every answer is marked uncertain" in card.note
    else:
        assert held_out["accuracy when not uncertain"].value >= 70
        assert held_out["not uncertain"].value >= 15
