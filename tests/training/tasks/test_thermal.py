import csv

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image
from sklearn import metrics
from support import read_rows

import mien
from mien.datasets.manifest import read_manifest
from mien.datasets.splits import split_by_groups, split_by_protocol
from mien.inference.model import load_model
from mien.metrics.classification import confusion, precision_recall_f1, roc
from mien.metrics.frechet import frechet_distance
from mien.nets.anchors import Anchors
from mien.nets.thermal import Cbam
from mien.training.engine.optimiser import build_optimiser
from mien.training.engine.run import Run
from mien.training.engine.weights import pack, read_checkpoint, trained_weights
from mien.training.export.graph import onnx_graph
from mien.training.export.model import export
from mien.training.settings import load_recipe
from mien.training.studies import thermal as thermal_study
from mien.training.studies.thermal_report import write_report
from mien.training.tasks.gan.task import generate, varied
from mien.training.tasks.registry import task_of
from mien.training.tasks.thermal.task import FrameTask
from mien.training.train import train

CLASSES = ("happy", "sad")
TINY = ["pretrained=false", "net.backbone=test_efficientnet", "net.head_width=8", "side=32", "batch=8"]
TINY_GAN = ["pretrained=false", "net.width=4", "epochs=1", "epoch_samples=16", "batch=8", "fid_net=test_resnet"]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Twenty recordings on four days, with a warm patch that lies high for `happy` and low for `sad`."""
    folder, random = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    rows = [["Path", "Expression", "Recording", "Day"]]
    for number in range(60):
        recording, frame = number // 3, random.integers(40, size=(40, 30), dtype=np.uint8)
        frame[4 + 18 * (recording % 2) :][:14, 8:22] += 200
        Image.fromarray(frame).save(folder / f"{number}.png")
        rows.append([f"{number}.png", ("Happiness", "sad")[recording % 2], recording, f"day {recording // 5}"])
    with (folder / "labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return folder / "labels.csv"


@pytest.mark.parametrize("protocol", [None, "random", "recording", "day=day 3"])
def test_splits_are_whole_and_keep_their_groups_apart(manifest, protocol):
    photos = read_manifest(manifest)
    parts = split_by_protocol(photos, protocol) if protocol else split_by_groups(photos)
    assert sorted(photo.path for part in parts.values() for photo in part) == sorted(photo.path for photo in photos)
    recordings = [{photo.tags["recording"] for photo in part} for part in parts.values()]
    assert (sum(map(len, recordings)) == 20) == (protocol != "random")
    assert {photo.expression for photo in parts["val"]} == set(CLASSES)
    if protocol == "day=day 3":
        assert [photo.tags["day"] for photo in parts["test"]] == ["day 3"] * 15


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("none.png,sad,test", "no file"),
        ("0.png,sad,test", "line 2 already"),
        ("1.png,,val", "empty"),
        ("1.png,sad,spare", "not train"),
    ],
)
def test_a_bad_manifest_row_is_named(manifest, row, cause):
    (bad := manifest.with_name("bad.csv")).write_text(f"path,expression,split\n0.png,happy,train\n{row}\n")
    with pytest.raises(mien.InputError, match=f"line 3: .*{cause}"):
        read_manifest(bad)


def test_cbam_is_its_definition():
    block, features = Cbam(32).eval(), torch.randn(2, 32, 5, 6)
    for weight in block.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    for image, result in zip(features, block(features), strict=True):
        flat = image.flatten(1)
        image = image * torch.sigmoid(block.channels(flat.mean(1)) + block.channels(flat.max(1).values))[:, None, None]
        planes = torch.stack([image.max(0).values, image.mean(0)])
        torch.testing.assert_close(result, image * torch.sigmoid(block.places(planes[None])[0]))


@pytest.mark.parametrize("name", ["thermal-paper", "thermal-paper-b0", "thermal-small"])
def test_the_head_sees_every_cell_of_its_map_from_the_first_step(name):
    def cells_seen(*settings):
        torch.manual_seed(0)
        net = task_of(load_recipe(name, [*TINY, *settings]), CLASSES).build(pretrained=False)
        features = torch.randn(8, net.head[1][0].in_channels, 7, 7, requires_grad=True)
        net.eval().head(features).sum().backward()
        return int(features.grad.abs().sum(dim=(0, 1)).count_nonzero())

    assert (cells_seen(), cells_seen("net.pooled_shortcuts=false")) == (49, 1)


def test_the_papers_classifier_has_its_shapes_and_steps_and_exports():
    recipe = load_recipe("thermal-paper")
    task = task_of(recipe, list("abcde"))
    net, seen = task.build(pretrained=False), []
    blocks = [block for block in net.modules() if isinstance(block, Cbam)]
    hooks = [block.register_forward_hook(lambda _, given, out: seen.append(tuple(out.shape[1:]))) for block in blocks]
    optimiser, before = build_optimiser(net, recipe), [weight.detach().clone() for weight in net.parameters()]
    for block in blocks:  # their gates start shut to gradients
        torch.nn.init.ones_(block.places[1].weight)
        torch.nn.init.normal_(block.channels[2].weight, std=0.1)
    task.measure(net, (torch.randint(256, (2, 224, 224), dtype=torch.uint8), torch.eye(5)[:2], torch.zeros(2)))[
        "loss"
    ].backward()
    optimiser.step()
    assert seen == [(40, 56, 56), (128, 14, 14), (304, 7, 7), (512, 7, 7)]  # the paper's Table 3
    moved = [not torch.equal(old, new) for old, new in zip(before, net.parameters(), strict=True) if old.ndim > 1]
    assert all(moved)
    for hook in hooks:
        hook.remove()
    assert len(onnx_graph(task, net)) > 1.9 * len(pack(net.state_dict()))  # it has checked itself against torch


def test_the_gans_pictures_are_moved_whole_and_pass_gradients():
    pictures = torch.zeros(16, 1, 64, 64)
    pictures[..., 30:34, 20:26] = 1
    moved = varied(pictures.requires_grad_())
    places = [(picture[0] > 0.4).nonzero() for picture in moved]
    assert all((own - own[0] == places[0] - places[0][0]).all() and len(own) == 24 for own in places)
    assert len({tuple(own[0].tolist()) for own in places}) > 8
    moved.sum().backward()
    assert pictures.grad[..., 30:34, 20:26].all()


@pytest.mark.parametrize("recipe", ["thermal-gan", "thermal-gan-steady"])
def test_each_player_of_the_gan_learns_only_from_its_own_loss(recipe):
    task = task_of(load_recipe(recipe, ["net.width=8"]), CLASSES)
    net = task.build(pretrained=False)
    losses = task.measure(net, (torch.randint(256, (2, 64, 64), dtype=torch.uint8), torch.eye(2)))
    for player, other in (("generator", "discriminator"), ("discriminator", "generator")):
        net.zero_grad()
        losses[player].backward(retain_graph=True)
        assert all(weight.grad.any() for weight in getattr(net, player).parameters())
        assert all(weight.grad is None for weight in getattr(net, other).parameters())


@given(st.integers(0, 999))
def test_an_anchored_gans_noise_lies_between_an_anchor_and_a_near_one_of_its_class(seed):
    random, anchors = torch.Generator().manual_seed(seed), Anchors(10, 6)
    anchors.codes.data = codes = torch.randn(10, 6, generator=random)
    anchors.labels = torch.tensor([0, 1, 0, 2, 0, 1, 0, 0, 0, 0])  # one class has a single picture, and one has two
    labels = torch.arange(12) % 3
    for label, noise in zip(labels, anchors.between(labels, random), strict=True):
        own, gaps = list(codes[anchors.labels == label]), []
        for start in own:
            for end in sorted(own, key=lambda each: (each - start).norm())[1:3] or [start]:
                share = ((noise - start).norm() / (end - start).norm()).nan_to_num().clamp(0.1, 0.3)
                gaps.append((start + share * (end - start) - noise).norm())
        assert min(gaps) < 1e-4


def test_an_anchored_gan_soon_draws_each_class_and_can_start_another(manifest, tmp_path):
    settings = [*TINY_GAN, "net.width=8", "epoch_samples=960", "fid_side=32"]
    recipe, run = load_recipe("thermal-gan-anchored", settings), Run(tmp_path / "run")
    train(recipe, [manifest], run)
    for row in read_rows(generate(run, tmp_path / "made", 20)):
        picture = np.array(Image.open(tmp_path / "made" / row["path"]))
        high, low = picture[10:26, 20:44].mean(), picture[38:54, 20:44].mean()
        assert (high - low if row["expression"] == "happy" else low - high) > 80

    (fewer := manifest.with_name("fewer.csv")).write_bytes(b"".join(manifest.read_bytes().splitlines(True)[:43]))
    train(replace(recipe, epoch_samples=16), [fewer], other := Run(tmp_path / "other"), init=str(run.folder))
    assert len(trained_weights(other.checkpoint)["anchors.codes"]) == other.plan().samples < run.plan().samples


@given(st.integers(0, 999))
def test_the_metrics_agree_with_other_libraries(seed):
    random = np.random.default_rng(seed)
    labels, answers, scores = np.arange(40) % 3, random.integers(2, size=40), random.random(40).round(1)
    counts = confusion(labels, answers, 3)
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(labels, answers))
    expected = metrics.precision_recall_fscore_support(labels, answers, zero_division=0)[:3]
    np.testing.assert_allclose(precision_recall_f1(counts).T, expected)
    assert roc(labels == 1, scores)[2] == pytest.approx(metrics.roc_auc_score(labels == 1, scores))
    first, second = random.normal(size=(2, 30, 4)) @ random.normal(size=(2, 4, 4))
    one, other = np.cov(first.T), np.cov(second.T)
    spread = np.trace(one + other - 2 * scipy.linalg.sqrtm(one @ other).real)
    assert frechet_distance(first, second) == pytest.approx(
        np.square(first.mean(0) - second.mean(0)).sum() + spread, rel=1e-5
    )


def test_patience_stops_a_run_and_keeps_its_best_epoch(manifest, tmp_path, monkeypatch):
    losses, measure = iter([3.0, 1.0, 2.0, 1.5, 0.1]), FrameTask.measure

    def scripted(self, net, batch):
        return measure(self, net, batch) | ({} if net.training else {"loss": torch.tensor(next(losses))})

    monkeypatch.setattr(FrameTask, "measure", scripted)
    for _ in range(2):
        train(load_recipe("thermal-paper", [*TINY, "epoch_samples=8", "patience=2"]), [manifest], run := Run(tmp_path))
        assert run.history()["val_loss"] == [3, 1, 2, 1.5]
    assert read_checkpoint(run.result)["global_step"] == 2


def test_the_study_keeps_test_frames_from_the_gan_and_a_cell_exports_honestly(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(thermal_study, "SEARCH", {"rate": (1e-9, 5e-3)})
    costs = {"baseline": thermal_study.Cost(1, 2, 3)}
    monkeypatch.setattr(thermal_study.ThermalStudy, "costs", lambda *_: costs)  # two exports take long
    recipe = load_recipe(
        "thermal-small", [*TINY, "epochs=1", "epoch_samples=640", "batch=16", "rate=5e-3", "net.dropout=0"]
    )
    study = thermal_study.ThermalStudy(
        folder=tmp_path, recipe=recipe, gan=load_recipe("thermal-gan-small", TINY_GAN), search=True
    )
    (outcome,) = study.run(manifest.parent, ["day=day 3"])
    scores = {row["step"]: row["accuracy"] for row in write_report(study, [outcome])}
    assert scores["baseline"] > 90 > scores["date only"]
    real = len(outcome.parts["train"])
    assert [run.plan().samples for run in (outcome.gan, *outcome.runs.values())] == [real] * 3 + [real + 10] * 2
    assert outcome.runs["+CBAM"].plan().recipe["rate"] == 5e-3
    report = (tmp_path / "report.md").read_text()
    assert [(tmp_path / line.split("(")[1][:-1]).exists() for line in report.splitlines() if line[:2] == "!["] == [
        True
    ] * 5

    made = read_rows(generate(outcome.gan, tmp_path / "made", 6))
    assert [row["expression"] for row in made] == [*CLASSES] * 3
    with pytest.raises(mien.UsageError, match="--overwrite"):
        generate(outcome.gan, tmp_path / "made", 6)

    model, _ = export([outcome.runs["+CBAM"]], "cell", load_model("default"), test=True)
    assert (model.card.modality, model.card.detector, model.card.scores[0].split) == ("thermal", None, "test")
    assert model.card.scores[0].value == scores["with CBAM"]
    assert "Every answer is marked uncertain" in model.card.note  # six validation frames prove nothing
