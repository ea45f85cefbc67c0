"""Graphs that hold a hypercomplex layer's small factors, not its weight.

The product has no input, so onnxruntime works it out once, at load, and then runs a dense layer.
"""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node
from torch import nn

from lipwise.modelfile import ModelFile
from lipwise.nets.hypercomplex import kronecker_layers
from lipwise.training.checkpoint import Weights

_ROWS = 8  # by which a weight is recognised
_ALIKE = 0.9


def compact(graph: bytes, part: nn.Module, prefix: str) -> bytes:
    """Replace the weights of `part`'s hypercomplex layers, float or int8, by how to make them.

    Folding in a norm and quantising both only scale a weight's rows. So each is found by the
    direction of its rows, and is the Kronecker sum times a scale for each.
    """
    if not (layers := dict(kronecker_layers(part))):
        return graph
    model = onnx.load_from_string(graph)
    stored = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    nodes = []
    for name, layer in layers.items():
        weight, factor, rule = (x.detach().numpy() for x in (layer.weight, layer.F, layer.rule))
        if not (found := _find(weight, stored)):
            continue
        target, turned = found
        values = stored.pop(target)
        rows, own = (x.reshape(len(weight), -1) for x in (values.T if turned else values, weight))
        scales = np.vecdot(rows, own) / (np.vecdot(own, own) + 1e-30)
        keys = f"{prefix}.{name}.{'rule' if layer.fill else 'A'}", f"{prefix}.{name}.F"
        stored |= dict(zip(keys, (rule, factor), strict=True))
        n, blocks = len(rule), [*rule.shape[1:], *factor.shape[1:3], -1]
        steps: list[tuple[str, list[object], dict[str, object]]] = [
            ("Reshape", [[n, -1]], {}),
            ("Transpose", [], {}),
            ("MatMul", [f"{target}/factor"], {}),
            ("Reshape", [blocks], {}),
            ("Transpose", [], {"perm": [0, 2, 1, 3, 4]}),
            ("Reshape", [[len(weight), -1]], {}),
            ("Mul", [scales[:, None].astype(np.float32)], {}),
            ("Transpose", [], {}) if turned else ("Reshape", [list(values.shape)], {}),
        ]
        if values.dtype == np.int8:
            steps += [("Round", [], {}), ("Clip", [np.float32(-127), np.float32(127)], {})]
            steps += [("Cast", [], {"to": TensorProto.INT8})]
        nodes.append(make_node("Flatten", [keys[1]], [f"{target}/factor"]))
        source = keys[0]
        for index, (operation, operands, attributes) in enumerate(steps, 1):
            result = target if index == len(steps) else f"{target}/{index}"
            names = [x if isinstance(x, str) else f"{result}:{k}" for k, x in enumerate(operands)]
            stored |= {k: np.asarray(x) for k, x in zip(names, operands, strict=True) if k is not x}
            nodes.append(make_node(operation, [source, *names], [result], **attributes))  # type: ignore[arg-type]
            source = result
    nodes += model.graph.node
    tensors = [numpy_helper.from_array(array, name) for name, array in stored.items()]
    made = model.graph
    made.CopyFrom(onnx.helper.make_graph(nodes, made.name, made.input, made.output, tensors))
    return model.SerializeToString()


def _find(weight: np.ndarray, stored: Weights) -> tuple[str, bool] | None:
    """The name of the weight's stored form, and whether it is transposed."""

    def directions(values: np.ndarray) -> np.ndarray:
        rows = values[:: -(-len(values) // _ROWS)].reshape(-1, values[0].size).astype(np.float32)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)

    own = directions(weight)
    likeness = {
        (name, turned): np.abs(np.vecdot(own, directions(values))).mean()
        for name, array in stored.items()
        for turned, values in ((False, array), (True, array.T))
        if values.shape == weight.shape and not (turned and array.ndim > 2)
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] > _ALIKE else None


def factors_in(content: ModelFile) -> Weights:
    """Those that the graphs hold, which the file's weights therefore leave out."""
    if not content.description["architecture"].get("hypercomplex"):
        return {}
    tensors = (
        t for g in content.graphs.values() for t in onnx.load_from_string(g).graph.initializer
    )
    inside = (t for t in tensors if not t.external_data)
    return {t.name: numpy_helper.to_array(t) for t in inside if t.name.endswith((".A", ".F"))}
