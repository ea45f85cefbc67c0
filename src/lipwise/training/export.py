"""Networks to ONNX graphs, in float and in static int8."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import onnx
import torch
from torch import nn

import lipwise.runtime  # noqa: F401  (turns telemetry off before onnxruntime loads)

# isort: split
from onnxruntime import quantization, set_default_logger_severity

from lipwise.nets.hypercomplex import expanded
from lipwise.nets.trunks.shuffle import Stage
from lipwise.storage import scratch, writing
from lipwise.training.rewrites import for_int8, streamlined

_INPUT = "input"
_AXES = ("clips", "time", "across")


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for us, not for users."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    set_default_logger_severity(3)  # errors
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def to_onnx(
    part: nn.Module, example: np.ndarray, *, batched: bool = False, free: Sequence[int] = (1,)
) -> bytes:
    """A graph for one clip (1, time, ...) of any length, with the norms folded into the weights.

    If `batched`, it takes any number of clips of one length. `free` are the axes of any length.

    The tracing exporter takes a fraction of the newer one's time, which matters under `--minutes`,
    and writes no source paths into the graph.
    """
    file = io.BytesIO()
    with _quiet():
        torch.onnx.export(
            _exportable(part).eval(),
            (torch.from_numpy(example),),
            file,  # type: ignore[arg-type]
            input_names=[_INPUT],
            dynamic_axes={_INPUT: {axis: _AXES[axis] for axis in (*[0] * batched, *free)}},
            opset_version=20,
            dynamo=False,
        )
    return streamlined(file.getvalue())


def _exportable(part: nn.Module) -> nn.Module:
    part = expanded(part.eval())
    if any(isinstance(layer, Stage) for layer in part.modules()):
        part = deepcopy(part)
        for stage in [layer for layer in part.modules() if isinstance(layer, Stage)]:
            stage.route()
    return part


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Sequence[np.ndarray]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({_INPUT: sample} for sample in self._samples), None)


def to_int8(graph: bytes, samples: Sequence[np.ndarray]) -> bytes:
    """Quantise weights by channel, and activations to the ranges that they take on `samples`."""
    model = for_int8(graph)
    with _quiet(), scratch() as folder, writing(folder.parent):
        target = folder / "int8.onnx"
        quantization.quantize_static(
            model,
            target,
            _Samples(samples),
            op_types_to_quantize=[
                "Conv",
                "Gemm",
                "MatMul",
                "Add",
                "Mul",
                "Relu",
                "Clip",
                "Sigmoid",
                "MaxPool",
                "GlobalAveragePool",
                "Concat",
                "Split",
                "Slice",
            ],
            nodes_to_exclude=_left_in_float(model),
            per_channel=True,
            # With 8-bit weights, processors without VNNI overflow and give other answers.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        if any(node.op_type == "LSTM" for node in model.graph.node):
            quantization.quantize_dynamic(target, target, ["LSTM"], True, True)
        return target.read_bytes()


def _left_in_float(model: onnx.ModelProto) -> list[str]:
    """The nodes that prepare the input, which needs its precision, and attention's products."""
    nodes = list(model.graph.node)
    first = next((k for k, node in enumerate(nodes) if node.op_type == "Conv"), len(nodes))
    stored = {tensor.name for tensor in model.graph.initializer}
    products = (n for n in nodes if n.op_type == "MatMul" and n.input[1] not in stored)
    return [node.name for node in (*nodes[:first], *products)]
