import numpy as np
import pytest
import torch
from support import save, write_ferplus

from mien import UsageError
from mien.datasets.samples import Sample
from mien.faces import EXPRESSIONS
from mien.nets.reader import ReaderNet, ReaderShape
from mien.training.engine.run import Run
from mien.training.engine.task import Context
from mien.training.settings import load_recipe
from mien.training.tasks.reader.samples import Crops
from mien.training.tasks.registry import RECIPES, load_stage
from mien.training.train import train


def test_teachers_join_votes_weigh_single_labels_and_label_bare_boxes(tmp_path, astronaut):
    boxes = [([178, 62, 270, 178], "happy"), ([300, 300, 360, 360], "face"), ([0, 0, 9, 9], "face")]
    photo, happy = Sample.boxed(save(tmp_path / "a.png", astronaut), boxes), np.eye(7)[3]
    samples = [photo, Sample.voted(np.zeros((48, 48), np.uint8), happy)]
    recipe = load_recipe("reader", ['teachers=["default"]', "label_noise=0.35"])
    assert len(Crops(samples, EXPRESSIONS, RECIPES["reader"], Context(is_training=True))) == 2
    answer = np.array([0.8, 0, 0, 0.2, 0, 0, 0])
    (pool := Crops(samples, EXPRESSIONS, recipe, Context(is_training=True))).learn_from(np.tile(answer, (3, 1)))
    by_bayes = np.array([0.8 * 0.05, 0, 0, 0.2 * 0.7, 0, 0, 0]) / 0.18
    np.testing.assert_allclose(pool.targets, [(happy + answer) / 2, (by_bayes + answer) / 2, answer], atol=1e-6)


def test_mixup_blends_targets_as_it_blends_pixels(monkeypatch):
    monkeypatch.setattr("mien.training.tasks.reader.samples._damaged", lambda crop, _: crop)
    faces = [Sample.voted(np.full((48, 48), 200 * index, np.uint8), np.eye(7)[index]) for index in (0, 1)]
    pool = Crops(faces, EXPRESSIONS, load_recipe("reader", ["mixup=0.9"]), Context(is_training=True))
    drawn = [pool.draw(np.random.default_rng(seed), seed / 20) for seed in range(20)]
    assert all(crop.numpy().mean() == pytest.approx(200 * target[1].item(), abs=0.6) for crop, target, _ in drawn)
    assert sum(0 < target[1] < 1 for _, target, _ in drawn) > 3


def test_a_taught_run_keeps_its_teachers_answers_and_terms(tmp_path):
    rows = [("Training" if seed < 8 else "PublicTest", seed, [10] + [0] * 9) for seed in range(10)]
    data, settings = (
        write_ferplus(tmp_path / "fer", rows),
        ['teachers=["default"]', "epochs=1", "epoch_samples=8", "batch=4"],
    )
    train(load_recipe("reader", [*settings, "pretrained=false"]), [data], run := Run(tmp_path / "run"))
    (answers,) = map(np.load, run.folder.glob("answers-*.npy"))
    pixels = np.array([np.random.default_rng(seed).integers(256, size=(48, 48)) for seed in range(8)], np.uint8)
    teacher = load_stage("default", ["reader"])
    logits = teacher.task.trained_net(teacher.weights).grey(torch.tensor(pixels)).detach()
    np.testing.assert_allclose(answers, logits.softmax(dim=1), atol=1e-3)
    assert run.plan().recipe["terms"].count("Non-commercial") == 1
    with pytest.raises(UsageError, match="same classes"):
        train(load_recipe("reader", [*settings, 'teachers=["thermal"]']), [data], Run(tmp_path / "other"))


def test_a_transformer_reads_crops_and_keeps_its_first_blocks_still():
    net = ReaderNet(ReaderShape(backbone="vit_tiny_patch16_224"), 7)
    net(torch.randint(256, (2, 48, 48), dtype=torch.uint8)).sum().backward()
    moved = [block.mlp.fc1.weight.grad is not None for block in net.backbone.net.blocks]
    assert moved == [False] * 3 + [True] * 9
