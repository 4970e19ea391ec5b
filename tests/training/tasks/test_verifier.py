import numpy as np
import pytest
from msgspec.structs import replace
from support import ASTRONAUT_FACE, call_mien, save, succeed, write_coco

from mien import UsageError
from mien.concurrency import untracked
from mien.datasets.samples import Sample
from mien.imaging.boxes import ious
from mien.inference.model import load_model
from mien.training.tasks.registry import RECIPES, task_of
from mien.training.tasks.verifier import samples as candidates
from mien.training.tasks.verifier.mining import HARD_VIEWS, MOST_COPIES, mine_hard_decoys


def test_a_candidates_targets_lie_on_what_its_crop_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "_varied", lambda crop, *_: crop)
    rows, columns = np.mgrid[:200, :300] + 0.5
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[np.hypot((columns - 100) / 20, (rows - 90) / 26) < 1, 0] = 255
    pixels[80:86, 107:113, 1] = 255
    points = np.array([[[90, 83], [110, 83], [100, 92], [92, 104], [108, 104]]], np.float32)
    face, decoy = np.array([[80, 64, 120, 116]], np.float32), np.array([[220, 80, 250, 110]], np.float32)
    photo = Sample(save(tmp_path / "a.png", pixels), None, face, ("face",), points, decoys=decoy)
    pool, faces = candidates.Candidates([photo], recipe := RECIPES["verifier"]), 0
    for seed in range(60):
        crop, is_face, box, landmarks, _ = pool.draw(np.random.default_rng(seed), 0.5)
        oval, eye = (
            (np.argwhere(crop[..., plane].numpy() > 127)[:, ::-1] + 0.5 - 32) * recipe.margin / 64 for plane in (0, 1)
        )
        if not is_face:
            assert box.isnan().all() and landmarks.isnan().all()
        elif box.abs().max() < 1:
            faces += 1
            np.testing.assert_allclose(box, [*oval.min(axis=0), *oval.max(axis=0)], atol=0.06)
            assert np.abs(landmarks[:2].numpy() - eye.mean(axis=0)).max(axis=1).min() < 0.04
            across, down = (landmarks[1] - landmarks[0]).tolist(), (landmarks[2] - landmarks[0]).tolist()
            assert across[0] * down[1] > across[1] * down[0]  # mirrored or not, the picture's left eye comes first
    assert 15 < faces < 40


def test_a_verifier_trains_on_a_models_boxes_and_leaves_its_answers_alone(tmp_path):
    data, short = write_coco(tmp_path / "bars"), ["--set=epochs=1", "--set=epoch_samples=16", "--set=batch=8"]
    assert "--init" in call_mien("train", "verifier", "--data", data, "--out", tmp_path / "no", *short).stderr
    succeed("train", "verifier", "--init", "default", "--data", data, "--out", tmp_path / "run", *short)
    made, base = load_model(tmp_path / "run" / "model.mien"), load_model("default")
    assert made.card.verifier.training.data == ("bars/train",) and not made.card.verifier.landmarks
    assert made.graphs["verifier"] != base.graphs["verifier"] and made.graphs["reader"] == base.graphs["reader"]
    assert made.graphs.get("verifier.int8") != base.graphs["verifier.int8"] and "reader.int8" in made.graphs
    assert made.card.calibration == base.card.calibration
    assert made.card.verifier.sure_score == 1  # or the detector would overrule what it was trained to reject


@pytest.mark.parametrize("has_landmarks", [True, False])
def test_sure_boxes_go_unverified_only_if_the_detector_gives_landmarks(has_landmarks):
    shipped, task = load_model("default").card, task_of(RECIPES["verifier-last"])
    stages = {
        "detector": replace(shipped.detector, landmarks=has_landmarks),
        "verifier": task.card(shipped.verifier.training, []),
    }
    task.adjust(stages)
    assert stages["verifier"].sure_score == (shipped.verifier.sure_score if has_landmarks else 1)


def test_hard_decoys_stand_in_the_photos_own_pixels_as_often_as_they_fool_the_verifier(tmp_path, astronaut):
    bare = Sample(save(tmp_path / "a.png", astronaut))
    boxed = Sample.boxed(bare.path, [(ASTRONAUT_FACE, "face")])
    unlabelled, labelled = mine_hard_decoys([bare, boxed], load_model("default"), untracked)
    on_face = [(ious(each.decoys, boxed.boxes) > 0.6).sum() for each in (unlabelled, labelled)]
    assert on_face == [MOST_COPIES * len(HARD_VIEWS), 0]
    with pytest.raises(UsageError, match="has none"):
        mine_hard_decoys([bare], load_model("default").with_card(verifier=None), untracked)
