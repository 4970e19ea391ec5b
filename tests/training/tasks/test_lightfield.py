import json

import numpy as np
import onnx
import pytest
import torch
from support import call_mien, read_rows, succeed, write_patches

import mien
from mien.datasets.layouts import read_dataset
from mien.inference.model import load_model
from mien.inference.pipeline import Pipeline
from mien.modalities.lightfield.render import portrait_field
from mien.nets.lightfield import FieldNet, FieldShape, fuse_decisions
from mien.training.engine.optimiser import learning_rate
from mien.training.engine.run import Run
from mien.training.engine.task import Context
from mien.training.engine.weights import trained_weights
from mien.training.explain.explanation import explain
from mien.training.settings import load_recipe
from mien.training.studies import lightfield as study
from mien.training.tasks.lightfield.paper_samples import Stacks
from mien.training.tasks.registry import RECIPES, task_of
from mien.training.train import train

TINY = [
    "pretrained=false",
    "net.backbone=test_resnet",
    "net.width=32",
    "side=32",
    "rate=3e-3",
    "batch=8",
    "jitter=0.05",
]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Six people in two sessions, whose light fields have a bright patch `high` or `low`."""
    folder = tmp_path_factory.mktemp("fields")
    rows = ["path,expression,subject,session"]
    for number, photo in enumerate(read_dataset(write_patches(folder / "flat", people=6)).samples):
        np.save(folder / f"{number}.npy", portrait_field(photo.read(), np.array([4, 4, 44, 44]), number, grid=3).views)
        rows.append(f"{number}.npy,{photo.expression},{photo.tags['subject']},{photo.path.stem}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


def test_the_papers_model_7_has_its_shapes_and_every_weight_learns():
    task = task_of(RECIPES["lightfield-m7"], "abcd")
    net, seen = task.build(pretrained=False), []
    views = net.branches["views"]
    for layer in (views.backbone, views.gather.recurrent, views.gather.block, views.block):
        layer.register_forward_hook(
            lambda _, given, out: seen.append((out[0] if isinstance(out, tuple) else out).shape)
        )
    stacks = torch.randint(256, (2, 12, 100, 75, 3), dtype=torch.uint8)
    task.measure(net, (stacks, torch.eye(4)[:2], torch.zeros(2)))["loss"].backward()
    assert seen == [(20, 1280, 4, 3), (2, 10, 512), (20, 256), (2, 128)]
    assert [name for name, weight in net.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize(
    ("fusion", "combine"), [("mean", np.mean), ("sum", np.sum), ("max", np.max), ("product", np.prod)]
)
def test_each_fusion_is_its_definition(fusion, combine):
    logits = torch.randn(3, 5, 4, generator=torch.Generator().manual_seed(0))
    expected = combine(logits.softmax(dim=2).numpy(), axis=0)
    np.testing.assert_allclose(
        fuse_decisions(logits, fusion).exp(), expected / expected.sum(1, keepdims=True), rtol=1e-5
    )
    net = FieldNet(FieldShape("test_resnet", ("focus", "depth"), "feature", fusion, width=32), 4).eval()
    stacks = torch.randint(256, (2, 2, 32, 24, 3), dtype=torch.uint8)
    with torch.no_grad():
        features = [branch(stacks[:, [at]]).numpy() for at, branch in enumerate(net.branches.values())]
        torch.testing.assert_close(net(stacks), net.classifier(torch.tensor(combine(features, axis=0))))


def test_the_papers_rate_halves_as_torchs_plateau_schedule_does():
    accuracies, recipe = [0.5, 0.6, *[0.55] * 7, 0.7, *[0.7] * 45], RECIPES["lightfield-m1"]
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-4)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", 0.5, patience=4, min_lr=1e-6)
    for epoch, accuracy in enumerate(accuracies, 1):
        theirs.step(accuracy)
        ours = learning_rate(recipe, 0, 1, {"val_accuracy": accuracies[:epoch]})
        assert ours == pytest.approx(optimiser.param_groups[0]["lr"])
    assert ours == 1e-6


def test_pretraining_with_a_depth_model_starts_every_branch(manifest, tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 13]>
    depth (float[1, 3, 28, 28] pixel_values) => (float[1, 28, 28] depth) {
        depth = ReduceMean<axes = [1], keepdims = 0>(pixel_values)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "depth.onnx")
    settings = [
        *TINY,
        "epochs=2",
        "epoch_samples=96",
        'net.parts=["focus","depth"]',
        f"depth_model={tmp_path / 'depth.onnx'}",
    ]
    train(
        load_recipe("lightfield-pretrain", settings), [manifest.with_name("flat")], before := Run(tmp_path / "before")
    )
    assert max(before.history()["val_depth_accuracy"]) == 1
    frozen = load_recipe("lightfield-m7", [*TINY, "epochs=1", "rate=1e-12", "final_rate=0"])
    train(frozen, [manifest], after := Run(tmp_path / "after"), init=str(before.folder), crops=True)
    old, new = trained_weights(before.result), trained_weights(after.result)
    for branch, source in (("views", "focus"), ("focus", "focus"), ("depth", "depth")):
        torch.testing.assert_close(
            *(each[f"branches.{name}.backbone.conv1.0.weight"] for each, name in ((new, branch), (old, source))),
            atol=1e-3,
            rtol=0,  # fp16
        )


def test_the_study_keeps_people_apart_and_its_branches_fuse_export_and_explain(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "FUSIONS", [("decision", "sum"), ("feature", "concatenation")])
    settings = [f"--set={each}" for each in (*TINY, "epochs=1", "epoch_samples=8")]
    flat, out = manifest.with_name("flat"), tmp_path / "study"
    succeed(
        "study", "lightfield", "--data", manifest, "--out", out, "--crops", "--folds=2", "--pretrain", flat, *settings
    )
    for protocol, apart in (("sse", "session"), ("sie", "subject")):
        tested = []
        for split in (out / protocol).glob("*/split.csv"):
            sides = [[row for row in read_rows(split) if (row["split"] == "test") == side] for side in (True, False)]
            assert not {row[apart] for row in sides[0]} & {row[apart] for row in sides[1]}
            tested += [row["path"] for row in sides[0]]
        assert len(tested) == len(set(tested)) == 24
    cells = {(row["protocol"], row["model"]) for row in read_rows(out / "scores.csv")}
    assert {("SIE", "M7 frozen"), ("SSE", "M1 after flat"), ("SSE", "M5 feature concatenation")} <= cells
    assert "| flat |" in (out / "report.md").read_text(encoding="utf-8")

    for name in ("m1", "m3"):
        train(
            load_recipe(f"lightfield-{name}", [*TINY, "epochs=1", "epoch_samples=240"]),
            [manifest],
            Run(tmp_path / name),
            crops=True,
        )
    succeed("export", tmp_path / "m1", tmp_path / "m3", "--out", model := tmp_path / "m5.mien")
    found = json.loads(succeed("evaluate", model, "--data", manifest, "--crops", "--split=train", "--json").stdout)
    assert found["scores"][0]["value"] >= 90
    loaded = load_model(model)
    assert loaded.card.reader.parts == ("focus", "views")
    why = explain(Pipeline(loaded, crops=True), mien.read_light_field(manifest.with_name("0.npy")))
    assert [heat.title for heat in why.heats] == ["all-in-focus branch", "views branch"]
    assert sum(why.attention.values()) == pytest.approx(1)


def test_selected_stacks_are_those_that_their_recipe_would_cut(manifest):
    samples, classes = read_dataset(manifest, "lightfield", crops=True).samples[:4], ("high", "low")
    whole, some = (load_recipe(f"lightfield-{name}", TINY) for name in ("m7", "m5"))
    selected = Stacks(samples, classes, whole, Context()).selected([3, 0], some)
    cut = Stacks([samples[3], samples[0]], classes, some, Context())
    for at in (0, 1):
        torch.testing.assert_close(selected[at], cut[at])
        torch.testing.assert_close(*(each.draw(np.random.default_rng(at), at / 2) for each in (selected, cut)))


def test_a_study_that_is_cut_short_reports_whole_rows_and_goes_on_without_checkpoints(manifest, tmp_path, monkeypatch):
    settings = [f"--set={each}" for each in (*TINY, "epochs=1", "epoch_samples=8")]
    call = [
        "study",
        "lightfield",
        "--data",
        manifest,
        "--out",
        tmp_path,
        "--crops",
        "--protocol=sse",
        "--branches-only",
    ]
    trained, fit = [], study.fit

    def fit_until_stopped(task, *others):
        trained.append(task.recipe.net.parts[0])
        if len(trained) == 4:
            raise KeyboardInterrupt
        return fit(task, *others)

    monkeypatch.setattr(study, "fit", fit_until_stopped)
    assert call_mien(*call, *settings).returncode
    (first,) = read_rows(tmp_path / "scores.csv")
    for checkpoint in tmp_path.rglob("*.ckpt"):
        checkpoint.unlink()
    assert "other settings" in call_mien(*call, *settings, "--set=seed=1").stderr
    succeed(*call, *settings)
    assert trained == ["focus"] * 2 + ["depth"] * 3 + ["views"] * 2
    rows = read_rows(tmp_path / "scores.csv")
    assert (rows[0], [row["model"] for row in rows[2:5]]) == (first, ["M3", "M4 frozen", "M5 frozen"])
    saved = [json.loads(path.read_text())["probabilities"] for path in sorted(tmp_path.glob("sse/*/m1/answers.json"))]
    tested = [row for path in sorted(tmp_path.rglob("split.csv")) for row in read_rows(path) if row["split"] == "test"]
    right = np.array(["high", "low"])[np.vstack(saved).argmax(axis=1)] == [row["expression"] for row in tested]
    assert float(first["accuracy"]) == pytest.approx(100 * right.mean(), abs=0.05)


def test_finetuning_takes_light_fields_through_the_same_command(manifest, tmp_path):
    settings = [f"--set={each}" for each in ("epochs=1", "fewest_samples=160", "batch=8", "rate=1e-3")]
    succeed("train", "finetune", "--data", manifest, "--modality=lightfield", "--crops", "--out", tmp_path, *settings)
    card = load_model(tmp_path / "model.mien").card
    assert (card.modality, card.classes, card.scores[0].value) == ("lightfield", ("high", "low"), 100)
