from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from support import ASTRONAUT_FACE, save

import mien
from mien.concurrency import untracked
from mien.datasets.samples import UNMEASURED, Sample
from mien.errors import ModelError
from mien.faces import EXPRESSIONS
from mien.imaging.boxes import centres, sizes
from mien.inference.model import load_model
from mien.training.engine.task import Context
from mien.training.engine.weights import pack, unpack_into
from mien.training.tasks.detector import samples as scenes
from mien.training.tasks.detector.labels import Labels
from mien.training.tasks.detector.mining import mine
from mien.training.tasks.detector.pasting import Crops
from mien.training.tasks.registry import RECIPES, task_of
from mien.training.tasks.verifier import samples as candidates

LANDMARKS = np.array([[[48, 52], [80, 52], [64, 68], [52, 84], [76, 84]]], np.float32)
ANSWER = np.array([0, 0, 0, 0.6, 0, 0, 0.4])


def measured(path, level=255, **measures):
    """A red disc of 80 pixels on black, with one green eye."""
    rows, columns = np.mgrid[:128, :128] + 0.5
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[np.hypot(columns - 64, rows - 64) < 40] = (level, 0, 0)
    pixels[46:58, 42:54, 1] = level
    face = Sample.boxed(save(path, pixels), [((24, 24, 104, 104), "face")], is_partial=True)
    face.landmarks[:] = LANDMARKS
    return Sample(**vars(face) | {"measures": UNMEASURED._replace(**{"expression": ANSWER} | measures)})


def dark_photo(path):
    return Sample.boxed(save(path, np.zeros((300, 300, 3), np.uint8)), [((10, 10, 40, 50), "face")])


def places(mask):
    return np.argwhere(mask)[:, ::-1] + 0.5


def test_a_pasted_faces_labels_lie_on_it_at_any_angle(tmp_path, monkeypatch):
    monkeypatch.setattr(scenes, "photometric_jitter", lambda pixels, _: pixels)
    monkeypatch.setattr(scenes, "lean", lambda random, _: random.uniform(-180, 180))
    recipe = replace(RECIPES["db-mda"], hardship=0, pasted=0.99)
    pool, seen = scenes.Scenes([dark_photo(tmp_path / "a.png"), measured(tmp_path / "b.png")], EXPRESSIONS, recipe), 0
    for seed in range(60):
        scene, labels = pool.draw(np.random.default_rng(seed), 0.5)
        if labels.answers.any(axis=1).tolist() == [True] and (labels.boxes % 160).all():
            disc, eye = places(scene[..., 0] > 127), places(scene[..., 1] > 127)
            np.testing.assert_allclose(centres(labels.boxes[0]), disc.mean(axis=0), atol=2)
            assert sizes(labels.boxes[0]) == pytest.approx(np.sqrt(4 * len(disc) / np.pi), rel=0.06)
            assert np.abs(labels.landmarks[0, :2] - eye.mean(axis=0)).max(axis=1).min() < 1.5
            np.testing.assert_allclose(labels.answers[0], ANSWER)
            seen += 1
    assert seen >= 5


def test_the_verifier_learns_a_pasted_faces_landmarks_but_not_its_box(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "_varied", lambda crop, *_: crop)
    recipe = replace(RECIPES["verifier-pasted"], hardship=0, pasted=0.99)
    pool = candidates.Candidates([dark_photo(tmp_path / "a.png"), measured(tmp_path / "b.png")], recipe)
    drawn = [pool.draw(np.random.default_rng(seed), 0.5) for seed in range(30)]
    pasted = [each for each in drawn if each.crop[..., 1].max() > 127]
    assert len(pasted) > 5
    for crop, is_face, box, landmarks, _ in pasted:
        eye = (places(crop[..., 1].numpy() > 127).mean(axis=0) - 32) * recipe.margin / 64
        assert is_face == 1 and box.isnan().all()
        assert np.abs(landmarks[:2].numpy() - eye).max(axis=1).min() < 0.05


def test_dark_faces_and_votes_are_drawn_in_their_shares(tmp_path):
    bright = measured(tmp_path / "a.png")
    save(bright.path, np.full((128, 128, 3), 200, np.uint8))
    voted = Sample.voted(np.full((48, 48), 7, np.uint8), np.eye(7)[0])
    crops = Crops([bright, measured(tmp_path / "b.png", level=50), voted], EXPRESSIONS, voted_share=0.2)
    random = np.random.default_rng(0)
    corners = [crops.draw(random, 0).image[0, 0, 0] for _ in range(2000)]
    assert [corners.count(level) / 2000 for level in (200, 0, 7)] == pytest.approx([0.2, 0.6, 0.2], abs=0.03)


def test_peoples_word_on_a_smile_moves_a_models_answer_and_a_covered_face_has_none(tmp_path):
    def happiness(smile, covered=0):
        crops = Crops([measured(tmp_path / "a.png", smile=np.array(smile))], ("neutral", "happy"), 0)
        return crops.draw(np.random.default_rng(0), covered).labels.answers[0, 1]

    assert 0 == happiness(1, covered=1) < happiness(0) < happiness(np.nan) == pytest.approx(0.6)
    assert happiness(1) > 0.7


@pytest.mark.parametrize("name", ["detector", "verifier-pasted"])
def test_no_face_of_a_validation_photo_is_pasted(tmp_path, name, monkeypatch):
    task, training = task_of(RECIPES[name], EXPRESSIONS), Context(is_training=True)
    monkeypatch.setattr(task, "mined", lambda photos, context: photos)
    faces = [measured(tmp_path / f"{each}.png") for each in ("seen-0", "held-out-0", "held-out-12", "held-1")]
    train = task.prepare([dark_photo(tmp_path / "seen.png"), *faces], training)
    task.prepare([dark_photo(tmp_path / "held-out.png")], Context())
    assert [each.path.stem for each in task.pool(train, training).crops.samples] == ["seen-0", "held-1"]


def test_a_model_teaches_its_probabilities_on_a_bare_box_and_leaves_other_classes_alone(tmp_path, astronaut):
    path = save(tmp_path / "a.png", astronaut)
    photos = [Sample.boxed(path, [(ASTRONAUT_FACE, label), ((0, 400, 60, 470), "face")]) for label in ("face", "bored")]
    bare, own = (
        Labels.of(each, (*EXPRESSIONS, "bored")).answers for each in mine(photos, load_model("default"), untracked)
    )
    np.testing.assert_allclose(bare[0, :7], mien.analyze(Path(path)).probabilities[0], atol=0.02)
    assert not bare[1].any() and own[0].tolist() == [0] * 7 + [1]


@pytest.mark.parametrize(("earlier", "later"), [("db-mda-n", "detector"), ("detector", "db-mda-n")])
def test_a_detector_starts_from_one_with_other_fusion_blocks(earlier, later):
    source, net = (task_of(RECIPES[name], "ab").build(pretrained=False) for name in (earlier, later))
    unpack_into(net, pack(source.state_dict()))
    for part in ("backbone", "x3", "heads"):
        torch.testing.assert_close(*(getattr(each, part).state_dict() for each in (net, source)), atol=2e-3, rtol=1e-3)


def test_many_photos_without_a_face_do_not_crowd_out_the_others(tmp_path):
    empty = Sample.boxed(save(tmp_path / "b.png", np.zeros((50, 50, 3), np.uint8)), [])
    pool = scenes.Scenes([*[dark_photo(tmp_path / "a.png")] * 10, *[empty] * 90], EXPRESSIONS, RECIPES["db-mda-n"])
    assert pool.cumulative_shares[9] == pytest.approx(0.85)


def test_only_a_recipe_with_a_new_neck_starts_from_another():
    recipe = RECIPES["detector"]
    source = task_of(replace(recipe, net=replace(recipe.net, head_width=16)), "ab").build(pretrained=False)
    unpack_into(task_of(recipe, "ab").build(pretrained=False), weights := pack(source.state_dict()))
    with pytest.raises(ModelError, match="another network"):
        unpack_into(task_of(replace(recipe, new_neck=False), "ab").build(pretrained=False), weights)
