import numpy as np
import pytest
import torch
from msgspec.structs import replace
from PIL import Image
from torch import nn

from mien.datasets.samples import LabelledPhoto
from mien.errors import UsageError
from mien.inference.pipeline import Evidence
from mien.metrics.classification import confidence_threshold
from mien.training.calibration import Trial, fit_blend, last_reliable
from mien.training.catalogue import RECIPES
from mien.training.optimiser import build_optimiser, learning_rate, orthogonalise
from mien.training.scenes import Scenes
from mien.training.settings import load_recipe
from mien.training.tasks import noisy_cross_entropy, task_of


def test_a_recipe_file_and_settings_change_only_what_they_name(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "db-mda-n"\nepochs = 3\n[net]\nagca = false\n', "utf-8-sig")
    recipe = load_recipe(str(tmp_path / "mine.toml"), ["rate=1e-4", "net.merge=sum", "epoch_samples=none"])
    base = RECIPES["db-mda-n"]
    net = replace(base.net, agca=False, merge="sum")
    assert recipe == replace(base, epochs=3, rate=1e-4, epoch_samples=None, net=net)


@pytest.mark.parametrize(
    ("setting", "named"),
    [("epoch=3", "epoch"), ("net.agka=false", "agka"), ("batch=many", "batch"), ("side=100", "side"), ("x", "KEY=")],
)
def test_a_wrong_setting_is_named(setting, named):
    with pytest.raises(UsageError, match=named):
        load_recipe("db-mda-n", [setting])


def test_the_papers_rate_runs_a_cosine_from_1e3_to_1e5():
    rates = [learning_rate(RECIPES["db-mda-s"], step, 100_000) for step in (100, 50_000, 100_000)]
    assert rates == pytest.approx([1e-3, 5.05e-4, 1e-5], rel=1e-3)


def test_only_layer_weights_decay():
    net = task_of(RECIPES["db-mda-n"], "ab").build(pretrained=False)
    groups = build_optimiser(net, RECIPES["db-mda-n"]).param_groups
    decayed = {id(parameter) for group in groups if group["weight_decay"] for parameter in group["params"]}
    for name, parameter in net.named_parameters():
        assert (id(parameter) in decayed) == (name.endswith(".weight") and parameter.ndim > 1), name


def test_orthogonalising_nears_the_polar_factor():
    torch.manual_seed(0)
    matrix = torch.randn(48, 16)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - left @ right, 2) < 0.35


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_the_optimiser_solves_a_linear_problem(kind):
    torch.manual_seed(0)
    layer, truth, inputs = nn.Linear(16, 16), nn.Linear(16, 16).requires_grad_(False), torch.randn(64, 16)
    optimiser = build_optimiser(layer, replace(RECIPES["reader"], optimiser=kind))
    for step in range(150):
        for group in optimiser.param_groups:
            group["lr"] = 0.03 * (1 - step / 150)
        optimiser.zero_grad()
        loss = (layer(inputs) - truth(inputs)).square().mean()
        loss.backward()
        optimiser.step()
    assert loss < 0.005


def test_noisy_cross_entropy_is_the_usual_one_without_noise_and_bounded_with_it():
    logits, targets = torch.tensor([[9.0, -9.0]]), torch.tensor([[0.0, 1.0]])
    usual = nn.functional.cross_entropy(logits, targets)
    torch.testing.assert_close(noisy_cross_entropy(logits, targets, torch.zeros(1)), usual)
    torch.testing.assert_close(noisy_cross_entropy(logits, targets, torch.tensor([0.4])), -torch.tensor(0.2).log())


@pytest.mark.parametrize("view", ["faces", "photos"])
def test_labels_follow_the_pixels_through_every_change(tmp_path, view):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[70:130, 125:175] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    landmarks = np.array([[[138, 90], [162, 90], [150, 100], [140, 115], [160, 115]]], np.float32)
    boxes = np.array([[125, 70, 175, 130]], np.float32)
    photo = LabelledPhoto(tmp_path / "a.png", None, boxes, ("b",), landmarks, np.zeros((0, 4), np.float32))
    scenes, random, seen = Scenes([photo], "ab", replace(RECIPES["db-mda-n"], view=view)), np.random.default_rng(0), 0
    for _ in range(60):
        scene, truth = scenes.draw(random, 0.5)
        for box, label, marks in zip(truth.boxes, truth.classes, truth.landmarks, strict=True):
            x, y = ((box[:2] + box[2:]) / 2).int()
            assert scene[y, x].float().mean() > 90
            assert label == 1
            assert ((box[:2] < marks[2]) & (marks[2] < box[2:])).all()
            across, down = marks[1] - marks[0], marks[3] - marks[0]
            assert across[0] * down[1] - across[1] * down[0] > 0  # a mirror swaps the eyes' places in the list
            seen += 1
    assert seen > 40


def test_the_blend_recovers_known_weights_in_spite_of_noisy_labels():
    random = np.random.default_rng(0)
    first, second = random.normal(0, 3, (2, 8000, 7))
    labels = (0.3 * first + 1.4 * second + random.gumbel(size=first.shape)).argmax(axis=1)
    voted = np.arange(8000) < 4000
    labels = np.where(~voted & (random.random(8000) < 0.6), random.integers(7, size=8000), labels)
    blend = fit_blend(Trial(Evidence(first, second, *np.zeros((4, 8000))), labels, voted))
    assert (blend.detector, blend.reader) == pytest.approx((0.3, 1.4), abs=0.07)


def test_thresholds_fall_where_accuracy_does():
    random = np.random.default_rng(0)
    values = random.random(20_000)
    assert confidence_threshold(values, random.random(20_000) < values) == pytest.approx(0.9, abs=0.02)
    assert confidence_threshold(values, random.random(20_000) < 0.5) == 1
    assert last_reliable(values, random.random(20_000) < np.where(values < 0.6, 0.97, 0.7)) == pytest.approx(
        0.6, abs=0.02
    )
