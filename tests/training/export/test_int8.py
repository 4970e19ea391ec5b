from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from mien import Analyzer
from mien.concurrency import untracked
from mien.datasets.ferplus import read_ferplus
from mien.imaging.resample import resize
from mien.inference.model import INT8, load_model
from mien.training.export import int8_graph as rewriting
from mien.training.export import int8_stages
from mien.training.export.int8_graph import FOLD, best_scale, int8_graph


@pytest.mark.parametrize(("colours", "kernel", "stride"), [(1, 3, 1), (3, 3, 2), (3, 5, 2), (2, 1, 1)])
def test_a_folded_convolution_gives_what_the_plain_one_does(colours, kernel, stride):
    random = np.random.default_rng(kernel)
    weights, picture = random.normal(size=(16, colours, kernel, kernel)), random.normal(size=(2, 10, 3 * FOLD, colours))
    plain = torch.conv2d(torch.tensor(picture).permute(0, 3, 1, 2), torch.tensor(weights), None, stride, kernel // 2)
    wide, options = rewriting._folded(weights, {"strides": [stride] * 2, "pads": [kernel // 2] * 4})
    top, left, bottom, right = options["pads"]
    groups = nn.functional.pad(
        torch.tensor(picture.reshape(2, 10, 3, -1)).permute(0, 3, 1, 2), (left, right, top, bottom)
    )
    folded = torch.conv2d(groups, torch.tensor(wide), None, options["strides"]).permute(0, 2, 3, 1)
    np.testing.assert_allclose(folded.flatten(), plain.permute(0, 2, 3, 1).flatten(), atol=1e-9)


def test_a_scale_holds_zero_exactly_and_gives_up_only_rare_values():
    step, zero = best_scale(np.linspace(-1, 3, 5000))
    assert (step, zero) == (pytest.approx(4 / 255), 64)
    step, zero = best_scale(np.append(np.linspace(0, 1, 1_000_000), 1.3))
    assert zero == 0 and 1 <= 255 * step < 1.2


@pytest.fixture(scope="module")
def model():
    return load_model("default")


def views(picture, side):
    return [resize(picture[top : top + 200, 124:324], side, side)[None].copy() for top in range(0, 300, 10)]


@pytest.mark.parametrize(
    ("stage", "side", "output"), [("detector", 96, "scores"), ("verifier", 64, "logits"), ("reader", 112, "logits")]
)
def test_int8_graphs_answer_as_the_exact_ones_do(model, astronaut, stage, side, output):
    examples, exact = views(astronaut, side), model.graphs[stage]
    for graph in (model.graphs[stage + INT8], int8_graph(exact, examples[::2])):
        assert 0 < int8_stages.relative_error(exact, graph, examples[1::2], output) < 0.2
        assert len(graph) < 0.6 * len(exact)


@pytest.mark.parametrize("stage", ["detector", "verifier", "reader"])
def test_no_pair_of_products_overflows_16_bits_on_a_cpu_without_vnni(model, stage):
    graph = onnx.load_from_string(model.graphs[stage + INT8]).graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    kernels = [constants[node.input[3]] for node in graph.node if node.op_type == "QLinearConv"]
    assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in kernels if each.shape[1] > 1) < 2**15


@pytest.mark.parametrize("size", [(160, 448), (416, 128), (544, 96)])
def test_the_detector_gives_the_same_bits_on_any_number_of_threads(model, astronaut, size):
    first, *others = (model.graph("detector", threads, "cpu")(resize(astronaut, *size)[None]) for threads in (1, 2, 3))
    assert all(np.array_equal(first[name], other[name]) for other in others for name in first)


def test_only_the_cpu_runs_the_int8_graphs(model, monkeypatch):
    monkeypatch.setattr("mien.inference.model.Graph", lambda graph, threads, device: graph)
    assert replace(model).graph("reader", 1, "cpu") == model.graphs["reader" + INT8]
    assert replace(model).graph("reader", 1, "cuda") == model.graphs["reader"]


def test_a_model_without_them_runs_and_has_another_label(model, astronaut, tmp_path):
    replace(model, graphs={stage: model.graphs[stage] for stage in model.card.stages}).save(tmp_path / "exact.mien")
    exact, rounded = Analyzer(tmp_path / "exact.mien"), Analyzer(model)
    assert load_model(tmp_path / "exact.mien").label != model.label
    np.testing.assert_allclose(exact(astronaut).boxes, rounded(astronaut).boxes, atol=2)
    np.testing.assert_allclose(exact(astronaut).probabilities, rounded(astronaut).probabilities, atol=0.05)


def test_a_stage_keeps_to_its_exact_graph_if_int8_is_untested_or_too_far_off(model, real_data, monkeypatch):
    bare = replace(model, graphs={stage: model.graphs[stage] for stage in model.card.stages})
    faces = read_ferplus(real_data / "fer2013" / "fer2013.csv")["val"][:60]

    def added(faces):
        return int8_stages.with_int8(bare, ["reader"], faces, untracked).graphs.keys() - bare.graphs.keys()

    assert added(faces) == {"reader" + INT8}
    assert not added(faces[:4])
    monkeypatch.setattr(rewriting, "DENSE_LEVELS", 2)
    assert not added(faces)


def test_both_branches_of_a_face_reader_run_in_int8(astronaut):
    exact, examples = load_model("default").graphs["reader"], views(astronaut, 112)
    graph = int8_graph(exact, examples[::2])
    assert "Conv" not in {node.op_type for node in onnx.load_from_string(graph).graph.node}
    assert all(
        0 < int8_stages.relative_error(exact, graph, examples[1::2], name) < 0.2 for name in ("logits", "points")
    )


def test_the_new_constants_take_no_name_that_the_graph_has():
    """PyTorch numbers its maps as relu, relu_1 and relu_2."""
    random, make = np.random.default_rng(0), onnx.helper
    nodes, source = [make.make_node("Neg", ["x"], ["entry"])], "entry"
    for number, name in enumerate(("relu", "relu_1", "relu_2")):
        options = {"group": 1, "strides": [1, 1], "pads": [0] * 4}
        nodes += [make.make_node("Conv", [source, "weights"], [f"conv{number}"], **options)]
        nodes += [make.make_node("Relu", [f"conv{number}"], [source := name])]
    nodes.append(make.make_node("Sum", ["relu", "relu_1", "relu_2"], ["y"]))
    x, y = ([make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 16, FOLD, FOLD])] for name in "xy")
    weights = onnx.numpy_helper.from_array(np.float32(random.normal(0, 0.3, (16, 16, 1, 1))), "weights")
    exact = make.make_model(
        make.make_graph(nodes, "g", x, y, [weights]), opset_imports=[make.make_opsetid("", 18)], ir_version=10
    )
    exact, examples = exact.SerializeToString(), list(np.float32(random.normal(size=(4, 1, 16, FOLD, FOLD))))
    graph = int8_graph(exact, examples)
    onnx.checker.check_model(graph)
    assert 0 < int8_stages.relative_error(exact, graph, examples, "y") < 0.2
