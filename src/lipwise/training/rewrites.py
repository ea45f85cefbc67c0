"""Changes to an exported graph that suit onnxruntime's fast kernels."""

from collections.abc import Callable, Mapping

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper
from onnx.helper import get_attribute_value, make_node

_LANES = 4  # the fast int8 convolution takes its input channels in fours


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self.stored = {tensor.name: tensor for tensor in graph.initializer}
        self.ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in graph.value_info}

    def value(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self.stored[name])

    def store(self, name: str, array: np.ndarray) -> str:
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        self.stored[name] = self._graph.initializer[-1]
        return name

    def rewrite(
        self, rules: Mapping[str, Callable[["_Graph", NodeProto], list[NodeProto]]]
    ) -> None:
        graph, nodes = self._graph, list[NodeProto]()
        for node in graph.node:
            nodes += rules[node.op_type](self, node) if node.op_type in rules else [node]
        for node in nodes:
            node.name = node.name or node.output[0]
        used = {name for node in nodes for name in node.input}
        tensors = [tensor for tensor in graph.initializer if tensor.name in used]
        graph.CopyFrom(
            onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors)
        )


def streamlined(graph: bytes) -> bytes:
    model = onnx.load_from_string(graph)
    _Graph(model.graph).rewrite({"Identity": _unshared, "PRelu": _without_prelu})
    return model.SerializeToString()


def for_int8(graph: bytes) -> onnx.ModelProto:
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph))
    rules = {"Conv": _in_fours, "BatchNormalization": _norm_as_conv, "Gelu": _quick_gelu}
    _Graph(model.graph).rewrite(rules)
    return model


def _unshared(graph: _Graph, node: NodeProto) -> list[NodeProto]:
    """The exporter stores equal biases once, and a layer that borrows one would stay in float."""
    if node.input[0] not in graph.stored:
        return [node]
    graph.store(node.output[0], graph.value(node.input[0]))
    return []


def _without_prelu(graph: _Graph, node: NodeProto) -> list[NodeProto]:
    """slope * x + (1 - slope) * relu(x), by convolutions of one tap: PRelu itself is slow."""
    (x, name), (y,) = node.input, node.output
    if name not in graph.stored or (slopes := graph.value(name)).ndim != 3:
        return [node]
    low, high = (
        graph.store(f"{y}/{k}", each[:, None]) for k, each in enumerate((slopes, 1 - slopes))
    )
    return [
        make_node("Conv", [x, low], [f"{y}/all"], group=len(slopes)),
        make_node("Relu", [x], [f"{y}/positive"]),
        make_node("Conv", [f"{y}/positive", high], [f"{y}/rest"], group=len(slopes)),
        make_node("Add", [f"{y}/all", f"{y}/rest"], [y]),
    ]


def _norm_as_conv(graph: _Graph, node: NodeProto) -> list[NodeProto]:
    """One that follows no convolution, and so was not folded, has no int8 form of its own."""
    (x, *names), y = node.input, node.output[0]
    if graph.ranks.get(x) != 4 or not all(name in graph.stored for name in names):
        return [node]
    gain, bias, mean, variance = map(graph.value, names)
    epsilon = next((each.f for each in node.attribute if each.name == "epsilon"), 1e-5)
    gain = gain / np.sqrt(variance + epsilon)
    weight = graph.store(f"{y}/gain", gain[:, None, None, None])
    shift = graph.store(f"{y}/shift", bias - gain * mean)
    return [make_node("Conv", [x, weight, shift], [y], group=len(gain))]


def _quick_gelu(graph: _Graph, node: NodeProto) -> list[NodeProto]:
    """x * sigmoid(1.702 x), which has an int8 form and differs by 0.02 at most."""
    (x,), (y,) = node.input, node.output
    return [
        make_node("Mul", [x, graph.store(f"{y}/slope", np.array(1.702, "f4"))], [f"{y}/steep"]),
        make_node("Sigmoid", [f"{y}/steep"], [f"{y}/gate"]),
        make_node("Mul", [x, f"{y}/gate"], [y]),
    ]


def _in_fours(graph: _Graph, node: NodeProto) -> list[NodeProto]:
    """A stem has few channels and a stride of 2. Each 2x2 of its pixels becomes four channels."""
    about = {each.name: get_attribute_value(each) for each in node.attribute}
    if node.input[1] not in graph.stored or about.get("strides") != [2, 2] or about["group"] > 1:
        return [node]
    weight = graph.value(node.input[1])
    outputs, inputs, side, _ = weight.shape
    if inputs % _LANES == 0 or not node.name.startswith("/stem/"):
        return [node]
    before = side // 2 % 2  # makes the padding even
    edges = (before, 1 - before)
    half = (side + 1) // 2
    folded = np.pad(weight, ((0, 0), (0, 0), edges, edges)).reshape(
        outputs, inputs, half, 2, half, 2
    )
    folded = folded.transpose(0, 3, 5, 1, 2, 4).reshape(outputs, -1, half, half)
    first = (side // 2 + before) // 2
    squares = f"{node.name}/squares"
    return [
        make_node("SpaceToDepth", node.input[:1], [squares], blocksize=2),
        make_node(
            "Conv",
            [squares, graph.store(f"{node.name}/folded", folded), *node.input[2:]],
            node.output,
            pads=[first, first, half - 1 - first, half - 1 - first],
        ),
    ]
