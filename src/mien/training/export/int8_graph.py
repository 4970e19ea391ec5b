"""A graph's convolutions in 8-bit integers, which a CPU runs about twice as fast.

ONNX Runtime's own quantiser saves far less on these networks, since it leaves their first convolution on a slow path.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from mien.inference.runtime import Graph

VENDOR = "com.microsoft"  # the domain of ONNX Runtime's channels-last operators
TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
INPUT_LANES, OUTPUT_LANES = 4, 16  # its fast kernels need channels in multiples of these
FOLD = 8  # neighbouring pixels, which the first convolution takes as channels of one
# Without VNNI, x86 adds pairs of products in 16 bits, which weights of full range would overflow.
DENSE_LEVELS, DEPTHWISE_LEVELS = 63, 127
VALUES_SAMPLED = 200_000  # of each map


class Scale(NamedTuple):
    """A byte stands for `(byte - zero) * step`."""

    step: np.float32
    zero: np.uint8


class Packed(NamedTuple):
    """A (B, H, W, C) uint8 map of the graph."""

    name: str
    scale: Scale


def int8_graph(graph: bytes, examples: Sequence[np.ndarray]) -> bytes:
    """From each branch's first convolution on, as far as there are only convolutions, ReLUs, sums and enlargements.

    The examples are real inputs, whose widths are multiples of FOLD.
    """
    model = onnx.load_from_string(graph)
    _keep_needed(model.graph, _Rewriter(model, examples).rewritten())
    model.opset_import.append(helper.make_opsetid(VENDOR, 1))
    return model.SerializeToString()


def best_scale(values: np.ndarray) -> Scale:
    """That of the least squared error. It clips the rarest values to resolve the rest."""
    low, high = min(float(values.min()), 0), max(float(values.max()), 1e-3)
    zero = np.uint8(min(round(255 * low / (low - high)), 254))

    def error(step: float) -> float:
        return float(np.square(np.rint(values / step).clip(-int(zero), 255 - int(zero)) * step - values).sum())

    return Scale(np.float32(min((np.geomspace(0.2, 1, 16) * (high - low) / 255).tolist(), key=error)), zero)


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, examples: Sequence[np.ndarray]) -> None:
        self.graph = model.graph
        self.constants = {each.name: numpy_helper.to_array(each) for each in self.graph.initializer}
        self.entries = _entries(self.graph)
        self.results = self._results()
        self.scales, self.means = _measure(model, [*self.entries, *self.results.values()], examples)
        self.packed: dict[str, Packed] = {}
        self.nodes: list[onnx.NodeProto] = []

    def rewritten(self) -> list[onnx.NodeProto]:
        """Each packed map is unpacked under its old name too, in case a node needs that."""
        steps = {"Conv": self._convolve, "Add": self._sum, "Resize": self._enlarge}
        for node in self.graph.node:
            if result := self.results.get(node.output[0]):
                name, scale = self.packed[result] = steps[node.op_type](node, self.scales[result])
                self._add("DequantizeLinear", self._add("Transpose", name, perm=TO_FIRST), *scale, output=result)
            elif node.output[0] not in self.packed:
                self.nodes.append(node)
                if node.output[0] in self.entries:
                    self.packed[node.output[0]] = self._enter(node)
        return self.nodes

    def _results(self) -> dict[str, str]:
        """For the output of each node to rewrite, that of its ReLU if it has one: a scale from 0 clips as that does."""
        users = defaultdict(list)
        for node in self.graph.node:
            for name in node.input:
                users[name].append(node)
        results: dict[str, str] = {}
        for node in self.graph.node:
            maps, followers = (
                {name for name in node.input if name and name not in self.constants},
                users[node.output[0]],
            )
            is_wide = node.op_type == "Conv" and len(self.constants[node.input[1]]) % OUTPUT_LANES == 0
            fits = is_wide or (node.op_type, len(maps)) in (("Add", 2), ("Resize", 1))
            if fits and maps <= {*self.entries, *results.values()}:
                has_relu = node.op_type != "Resize" and [each.op_type for each in followers] == ["Relu"]
                results[node.output[0]] = (followers[0] if has_relu else node).output[0]
        return results

    def _enter(self, node: onnx.NodeProto) -> Packed:
        if node.op_type == "DequantizeLinear":  # of the picture, which came packed; see nets/layers.py
            step, zero = (self.constants[name].item() for name in node.input[1:])
            return Packed(self.graph.input[0].name, Scale(np.float32(step), np.uint8(zero)))
        scale = self.scales[entry := node.output[0]]
        return Packed(self._add("Transpose", self._add("QuantizeLinear", entry, *scale), perm=TO_LAST), scale)

    def _sum(self, node: onnx.NodeProto, scale: Scale) -> Packed:
        one, other = (self.packed[name] for name in node.input)
        return Packed(
            self._add("QLinearAdd", one.name, *one.scale, other.name, *other.scale, *scale, domain=VENDOR), scale
        )

    def _enlarge(self, node: onnx.NodeProto, _: Scale) -> Packed:
        source, factors = self.packed[node.input[0]], self.constants[node.input[2]][list(TO_LAST)]
        return Packed(self._add("Resize", source.name, "", factors, **_attributes(node)), source.scale)

    def _convolve(self, node: onnx.NodeProto, scale: Scale) -> Packed:
        (name, source), options, exact = self.packed[node.input[0]], _attributes(node), self.constants[node.input[1]]
        bias = self.constants[node.input[2]] if len(node.input) > 2 else np.zeros(len(exact))
        is_depthwise = options["group"] > 1
        steps = np.abs(exact).max(axis=(1, 2, 3)) / (DEPTHWISE_LEVELS if is_depthwise else DENSE_LEVELS)
        # A channel that has died has tiny weights, and in their steps its bias would overflow.
        steps = np.maximum(steps, np.abs(bias) / source.step / 2**23 + 1e-12).astype(np.float32)
        weights = np.rint(exact / steps[:, None, None, None]).astype(np.int8)
        # Inputs are mostly positive, so rounded weights shift an output's mean. The bias takes that back.
        errors, means = (weights * steps[:, None, None, None] - exact).sum(axis=(2, 3)), self.means[node.input[0]]
        bias = bias - (errors[:, 0] * means if is_depthwise else errors @ means)
        bias = np.rint(bias / steps / source.step).astype(np.int32)
        if is_folded := node.input[0] in self.entries and exact.shape[1] % INPUT_LANES:
            name = self._add("Reshape", name, np.array([0, 0, -1, FOLD * exact.shape[1]]))
            weights, options = _folded(weights, options)
            steps, bias = np.resize(steps, len(weights)), np.resize(bias, len(weights))
        inputs = (name, *source, weights, steps, np.int8(0), *scale, bias)
        name = self._add("QLinearConv", *inputs, domain=VENDOR, channels_last=1, **options)
        return Packed(self._add("Reshape", name, np.array([0, 0, -1, len(exact)])) if is_folded else name, scale)

    def _add(self, operator: str, *inputs: str | np.ndarray | np.generic, output: str = "", **attributes: Any) -> str:
        own = f"int8_{len(self.nodes)}"
        output = output or own
        names = [each if isinstance(each, str) else f"{own}_{place}" for place, each in enumerate(inputs)]
        self.graph.initializer.extend(
            numpy_helper.from_array(np.asarray(each), name)
            for each, name in zip(inputs, names, strict=True)
            if not isinstance(each, str)
        )
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _entries(graph: onnx.GraphProto) -> list[str]:
    """The inputs of the convolutions that no other comes before."""
    convolved: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or convolved.intersection(node.input):
            convolved.update(node.output)
    return [node.input[0] for node in graph.node if node.op_type == "Conv" and node.input[0] not in convolved]


def _folded(weights: np.ndarray, options: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
    """The same convolution, on rows that are cut into groups of FOLD pixels. It gives a group's outputs at once."""
    outputs, colours, height, width = weights.shape
    (down, across), (top, left, bottom, _) = options["strides"], options["pads"]
    starts = range(FOLD - left, 2 * FOLD - left, across)  # counted from the start of the group before
    groups = -(-(starts[-1] + width) // FOLD)
    wide = np.zeros((len(starts), outputs, colours, height, groups * FOLD), weights.dtype)
    for place, start in enumerate(starts):
        wide[place, ..., start : start + width] = weights
    wide = wide.reshape(-1, colours, height, groups, FOLD).transpose(0, 4, 1, 2, 3)
    return wide.reshape(len(wide), -1, height, groups), {"strides": [down, 1], "pads": [top, 1, bottom, groups - 2]}


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _measure(
    model: onnx.ModelProto, names: list[str], examples: Sequence[np.ndarray]
) -> tuple[dict[str, Scale], dict[str, np.ndarray]]:
    """For each of the named maps, its scale and the mean of each channel."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    graph, random = Graph(probe.SerializeToString(), 1, "cpu"), np.random.default_rng(0)
    values, means = defaultdict(list), defaultdict(list)
    for example in examples:
        for name, features in graph(example).items():
            values[name].append(random.choice(features.ravel(), VALUES_SAMPLED // len(examples)))
            means[name].append(features.mean(axis=(0, 2, 3)))
    scales = {name: best_scale(np.concatenate(values[name])) for name in names}
    return scales, {name: np.mean(means[name], axis=0) for name in names}


def _keep_needed(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    needed, kept = {each.name for each in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(node.input)
    weights = [each for each in graph.initializer if each.name in needed]
    del graph.node[:], graph.initializer[:]
    graph.node.extend(reversed(kept))
    graph.initializer.extend(weights)
