import numpy as np
import pytest
import torch
from msgspec.structs import replace

from mien.nets.dbmda.darknet import Darknet
from mien.nets.dbmda.net import DetectorNet
from mien.nets.dbmda.shape import NODES
from mien.nets.reader import ReaderNet, ReaderShape
from mien.training.engine.optimiser import build_optimiser
from mien.training.tasks.detector.labels import Labels
from mien.training.tasks.detector.loss import Truth
from mien.training.tasks.registry import RECIPES, task_of

NARROW = RECIPES["db-mda-n"]
SWITCHES = {
    "vss_se": "state_space",
    "batch_attention": "query_key",
    "agca": "adjacency",
    "neighbourhood": "offset_bias",
}
DETECTORS = {
    **{name: RECIPES[name] for name in ("db-mda-n", "db-mda-s", "yolox-s")},
    **{f"no {switch}": replace(NARROW, net=replace(NARROW.net, **{switch: False})) for switch in SWITCHES},
    "no block": replace(NARROW, net=replace(NARROW.net, **dict.fromkeys(SWITCHES, False))),
    "sum, larger scan": replace(NARROW, net=replace(NARROW.net, merge="sum", scan_states=16, scan_expansion=2)),
}


def noise(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def assert_all_learn(net, recipe):
    held = [parameter for group in build_optimiser(net, recipe).param_groups for parameter in group["params"]]
    assert sorted(map(id, held)) == sorted(map(id, net.parameters()))
    assert [name for name, value in net.named_parameters() if value.grad is None or not value.grad.any()] == []


@pytest.mark.parametrize("name", DETECTORS)
def test_every_detector_parameter_gets_a_gradient_and_is_in_the_optimiser(name):
    torch.manual_seed(0)
    task = task_of(DETECTORS[name], "abc")
    net = task.build(pretrained=False)
    boxes = np.array([[4.0, 4, 19, 22], [72, 2, 124, 62], [10, 14, 112, 126]])  # one for each level
    labels = Labels(boxes, np.eye(3), boxes[:, None, :2].repeat(5, 1), np.zeros((0, 4)))
    task.measure(net, (noise(6, 128, 128, 3), Truth.of([labels] * 6)))["loss"].backward()
    assert_all_learn(net, task.recipe)


def test_every_reader_parameter_gets_a_gradient_and_is_in_the_optimiser():
    torch.manual_seed(0)
    task = task_of(RECIPES["reader"], "abc")
    net = task.build(pretrained=False)
    task.measure(net, (noise(3, 48, 48), torch.eye(3), torch.zeros(3)))["loss"].backward()
    assert_all_learn(net, task.recipe)


@pytest.mark.parametrize("switch", SWITCHES)
def test_a_switch_removes_its_block_and_no_other(switch):
    names = " ".join(DetectorNet(DETECTORS[f"no {switch}"].net, 7).state_dict())
    assert [other for other, part in SWITCHES.items() if part not in names] == [switch]


@pytest.mark.parametrize("name", ["db-mda-n", "db-mda-s"])
@torch.no_grad()
def test_a_detectors_result_does_not_depend_on_its_batch(name):
    torch.manual_seed(0)
    net, images = DetectorNet(DETECTORS[name].net, 7), noise(3, 64, 96, 3)
    torch.optim.swa_utils.update_bn(
        [noise(12, 128, 128, 3)], net
    )  # or a new network's outputs hardly depend on its input
    together, alone = net.eval()(images), net(images[1:2])
    assert not torch.allclose(together.classes[0], together.classes[1], atol=1e-3)
    among_others = net(torch.cat([noise(1, 64, 96, 3), images[1:2], noise(1, 64, 96, 3)]))
    for batched, other, single in zip(together[:4], among_others[:4], alone[:4], strict=True):
        torch.testing.assert_close(batched[1], other[1], atol=1e-6, rtol=1e-6)
        # Another batch size picks other kernels, whose rounding differs in proportion to the outputs' range.
        torch.testing.assert_close(batched[1], single[0], atol=1e-4 * float(single.abs().max()), rtol=0)


@torch.no_grad()
def test_the_readers_result_does_not_depend_on_its_batch():
    torch.manual_seed(0)
    net, crops = ReaderNet(ReaderShape(), 7), noise(8, 48, 48)
    torch.optim.swa_utils.update_bn([crops], net)
    torch.testing.assert_close(net.eval()(crops)[1:2], net(crops[1:2]), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_db_mda_s_has_the_papers_shapes():
    net = DetectorNet(RECIPES["db-mda-s"].net, 7).eval()
    maps = net.backbone(torch.zeros(1, 3, 320, 320))
    assert [tuple(level.shape[1:]) for level in maps] == [(128, 40, 40), (256, 20, 20), (512, 10, 10)]
    assert [getattr(net, node).join.norm.num_features for node in NODES] == [256, 128, 256, 256]
    assert net(noise(1, 320, 320, 3)).classes.shape == (1, 2100, 7)


def test_darknet_takes_weights_under_yoloxs_names():
    source, target = Darknet(), Darknet()
    weights = {"head.stems.0.conv.weight": torch.zeros(1)}
    for name, value in source.state_dict().items():
        block, layer, field = name.rsplit(".", 2)
        block = "stem.conv" if block == "stem" else block
        weights[f"backbone.backbone.{block}.{['conv', 'bn'][int(layer)]}.{field}"] = value
    assert weights["backbone.backbone.stem.conv.conv.weight"].shape == (32, 12, 3, 3)
    assert weights["backbone.backbone.dark3.1.m.2.conv2.bn.weight"].shape == (64,)
    target.load_yolox(weights)
    torch.testing.assert_close(target.state_dict(), source.state_dict())
