import math

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from PIL import Image
from torch.nn import functional
from torchvision.ops import box_iou

from mien.datasets.samples import Sample
from mien.nets.dbmda.head import Cells, cell_grid, decode
from mien.training.engine.optimiser import build_optimiser
from mien.training.tasks.detector.labels import Labels
from mien.training.tasks.detector.loss import Truth, assign, detection_losses
from mien.training.tasks.detector.samples import Scenes
from mien.training.tasks.registry import RECIPES, load_stage, task_of

GRID = torch.cat([cell_grid(torch.zeros(1, 1, 64 // stride, 64 // stride), stride) for stride in (8, 16, 32)], dim=1)


def random_case(seed, faces=4):
    torch.manual_seed(seed)
    raw = torch.randn(1, 18, GRID.shape[1]) * 0.5
    raw[:, 2:4] += 0.7
    corners = torch.rand(faces, 2) * 30
    boxes = torch.cat([corners, corners + 12 + torch.rand(faces, 2) * 22], dim=1)
    answers = torch.randn(faces, 3).mul(3).softmax(dim=1) * (torch.rand(faces, 1) < 0.75)
    labels = Labels(boxes.numpy(), answers.numpy(), torch.rand(faces, 5, 2).numpy(), np.zeros((0, 4)))
    return decode(raw, GRID), Truth.of([labels])


def assigned(cells, truth, banded=False):
    chosen, wins, _ = assign(cells, truth, banded=banded)
    return sorted((int(chosen[face, rank]), face) for face, rank in wins.nonzero().tolist())


def plain_simota(cells, truth):
    overlaps, claims = box_iou(truth.boxes, cells.boxes[0]), {}
    near = [
        [at for at, (x, y, stride) in enumerate(cells.grid) if max(abs(x - cx), abs(y - cy)) < 1.5 * stride]
        for cx, cy in (truth.boxes[:, :2] + truth.boxes[:, 2:]) / 2
    ]
    for face, answer in enumerate(truth.answers):
        costs = []
        for at in near[face]:
            objectness = cells.objectness[0, at].sigmoid()
            joint = (cells.classes[0, at].sigmoid() * objectness).sqrt()
            cost = functional.binary_cross_entropy(joint, answer, reduction="sum")
            cost = cost if answer.any() else -objectness.sqrt().log()
            costs.append((float(cost) - 3 * math.log(overlaps[face, at] + 1e-8), at))
        best = sorted((overlaps[face, at] for at in set().union(*near)), reverse=True)[:10]
        for cost, at in sorted(costs)[: max(1, int(sum(best)))]:
            claims[at] = min(claims.get(at, (math.inf,)), (cost, face))
    return {at: face for at, (_, face) in claims.items()}


@pytest.mark.parametrize("seed", range(8))
def test_assignment_equals_a_plain_loop(seed):
    cells, truth = random_case(seed)
    assert assigned(cells, truth) == sorted(plain_simota(cells, truth).items())


def test_a_face_that_is_labelled_twice_takes_each_cell_once():
    cells, truth = random_case(0, faces=1)
    twice = Truth(*(torch.cat([part, part]) for part in truth))
    assert assigned(cells, twice) == assigned(cells, truth)


@pytest.mark.parametrize("banded", [False, True])
def test_a_batchs_loss_is_that_of_its_pictures_one_by_one(banded):
    cases = [random_case(seed, faces) for seed, faces in enumerate((3, 0, 5))]
    cases[2] = cases[2][0], Truth.of([Labels(*(part.numpy() for part in cases[2][1][:3]), np.array([[0, 0, 20, 20]]))])
    cells = Cells(*(torch.cat(parts) for parts in zip(*(each[:4] for each, _ in cases), strict=True)), GRID.T)
    truth = Truth.of([Labels(*(part.numpy() for part in each[:4])) for _, each in cases])
    counts = [len(assigned(*case, banded)) for case in cases]
    alone = [detection_losses(*case, banded=banded) for case in cases]
    for name, loss in detection_losses(cells, truth, banded=banded).items():
        total = sum(own[name] * max(count, 1) for own, count in zip(alone, counts, strict=True))
        assert float(loss) == pytest.approx(float(total) / sum(counts), rel=1e-4)


@pytest.mark.parametrize(("size", "strides"), [(9, {8}), (30, {8}), (60, {16}), (120, {32})])
def test_banded_a_face_goes_to_the_level_of_its_size(size, strides):
    cells, truth = random_case(0, faces=1)
    truth = truth._replace(boxes=30 + torch.tensor([[-0.5, -0.5, 0.5, 0.5]]) * size)
    assert {int(cells.grid[at, 2]) for at, _ in assigned(cells, truth, banded=True)} == strides


def test_losses_equal_their_formulas():
    cells, truth = random_case(1)
    pairs, expected = plain_simota(cells, truth), dict.fromkeys(["box", "objectness", "class"], 0)
    for at, chance in enumerate(cells.objectness[0].sigmoid()):
        expected["objectness"] -= math.log(chance if at in pairs else 1 - chance)
    for at, face in pairs.items():
        overlap = box_iou(truth.boxes, cells.boxes[0])[face, at]
        expected["box"] += 5 * (1 - overlap**2)
        if truth.answers[face].any():
            target = truth.answers[face] * overlap
            expected["class"] += functional.binary_cross_entropy(
                cells.classes[0, at].sigmoid(), target, reduction="sum"
            )
    losses = detection_losses(cells, truth)
    assert {name: float(losses[name]) for name in expected} == pytest.approx(
        {name: float(total) / len(pairs) for name, total in expected.items()}, rel=1e-4
    )


def test_what_is_not_labelled_costs_nothing():
    cells, truth = random_case(0)
    bare = truth._replace(answers=torch.zeros(4, 3), landmarks=torch.full((4, 5, 2), torch.nan))
    losses = detection_losses(cells, bare)
    assert losses["class"] == losses["landmarks"] == 0 < losses["box"]


def test_an_empty_picture_is_background_except_where_ignored():
    cells, truth = random_case(0, faces=0)
    assert detection_losses(cells, truth)["objectness"] > 10
    ignoring = truth._replace(ignored=torch.tensor([[0.0, 0, 64, 64]]), ignored_pictures=torch.tensor([0]))
    assert sum(detection_losses(cells, ignoring).values()) == 0


@pytest.mark.parametrize("view", ["faces", "photos"])
def test_labels_follow_the_pixels_through_every_change(tmp_path, view):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[70:130, 125:175] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    landmarks = np.array([[[138, 90], [162, 90], [150, 100], [140, 115], [160, 115]]], np.float32)
    boxes = np.array([[125, 70, 175, 130]], np.float32)
    photo = Sample(tmp_path / "a.png", None, boxes, ("b",), landmarks, np.zeros((0, 4), np.float32))
    scenes, random, seen = Scenes([photo], "ab", replace(RECIPES["db-mda-n"], view=view)), np.random.default_rng(0), 0
    for _ in range(60):
        scene, truth = scenes.draw(random, 0.5)
        for box, answer, marks in zip(truth.boxes, truth.answers, truth.landmarks, strict=True):
            x, y = ((box[:2] + box[2:]) / 2).astype(int)
            assert scene[y, x].mean() > 90
            assert answer.tolist() == [0, 1]
            assert ((box[:2] < marks[2]) & (marks[2] < box[2:])).all()
            across, down = marks[1] - marks[0], marks[3] - marks[0]
            assert across[0] * down[1] - across[1] * down[0] > 0  # a mirror swaps the eyes' places in the list
            seen += 1
    assert seen > 40


def test_a_frozen_grey_backbone_keeps_the_shipped_readers_weights_and_gives_its_features():
    task = task_of(RECIPES["db-mda-frozen"], "ab")
    net, stage = task.build(pretrained=True).eval(), load_stage("default", ["reader"])
    reader = stage.task.trained_net(stage.weights).grey
    crops = torch.randint(256, (2, 48, 48), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    pictures = crops.repeat_interleave(2, 1).repeat_interleave(2, 2)[..., None].expand(-1, -1, -1, 3)
    optimiser, seen = build_optimiser(net, task.recipe), []
    net(pictures).classes.sum().backward()
    optimiser.step()
    net.backbone.register_forward_hook(lambda module, inputs, maps: seen.append(maps[-1].mean(dim=(2, 3))))
    net(pictures)
    torch.testing.assert_close(seen[0], reader.features(crops.float()), atol=1e-4, rtol=1e-3)
