"""Networks to ONNX graphs, in float and in static int8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

import lipwise.runtime  # noqa: F401  (turns telemetry off before onnxruntime loads)

# isort: split
from onnxruntime import quantization

from lipwise.nets.hypercomplex import expanded

_INPUT = "input"


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for us, not for users."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def to_onnx(part: nn.Module, example: np.ndarray) -> bytes:
    """A graph for one clip (1, time, ...) of any length, with the norms folded into the weights.

    The tracing exporter takes a fraction of the newer one's time, which matters under `--minutes`,
    and writes no source paths into the graph.
    """
    file = io.BytesIO()
    with _quiet():
        torch.onnx.export(
            expanded(part.eval()),
            (torch.from_numpy(example),),
            file,  # type: ignore[arg-type]
            input_names=[_INPUT],
            dynamic_axes={_INPUT: {1: "time"}},
            opset_version=18,
            dynamo=False,
        )
    return file.getvalue()


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Sequence[np.ndarray]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({_INPUT: sample} for sample in self._samples), None)


def to_int8(graph: bytes, samples: Sequence[np.ndarray]) -> bytes:
    """Quantise weights by channel, and activations to the ranges that they take on `samples`."""
    model = onnx.load_from_string(graph)
    with _quiet(), tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "int8.onnx"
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
            ],
            nodes_to_exclude=_before_weights(model),
            per_channel=True,
            # With 8-bit weights, processors without VNNI overflow and give other answers.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return target.read_bytes()


def _before_weights(model: onnx.ModelProto) -> list[str]:
    """The nodes that prepare the input, which is cheap and needs its precision."""
    nodes = list(model.graph.node)
    first = next((k for k, node in enumerate(nodes) if node.op_type == "Conv"), len(nodes))
    return [node.name for node in nodes[:first]]
