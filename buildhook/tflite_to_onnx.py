"""Translate the dozen TensorFlow Lite operators that Google's face networks use into ONNX.

Feature maps are (1, height, width, channels) in the source and (1, channels, height, width) here,
which is the layout for which onnxruntime has its fast convolutions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tflite
from onnx import helper, numpy_helper

_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}
_CHANNELS_FIRST = [0, 3, 1, 2]


def _view(kind: Any, table: Any) -> Any:
    """Read a flatbuffer union as the given type."""
    view = kind()
    view.Init(table.Bytes, table.Pos)
    return view


def _densify(values: np.ndarray, tensor: Any) -> np.ndarray:
    """Expand weights stored in compressed rows along their last axis."""
    sparsity, shape = tensor.Sparsity(), tensor.ShapeAsNumpy()
    last = sparsity.DimMetadata(sparsity.DimMetadataLength() - 1)
    starts = _view(_INDEX_VECTORS[last.ArraySegmentsType()], last.ArraySegments()).ValuesAsNumpy()
    columns = _view(_INDEX_VECTORS[last.ArrayIndicesType()], last.ArrayIndices()).ValuesAsNumpy()
    dense = np.zeros((len(starts) - 1, shape[-1]), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts.astype(int))), columns] = values
    return dense


class _Translator:
    def __init__(self, flatbuffer: bytes) -> None:
        self.model = tflite.Model.GetRootAsModel(flatbuffer, 0)
        self.graph = self.model.Subgraphs(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.names = {int(self.graph.Inputs(0)): "image"}
        self.aliases: dict[int, int] = {}  # an unpacked constant -> the tensor that stores it

    def shape(self, tensor: int) -> list[int]:
        return [int(size) for size in self.graph.Tensors(tensor).ShapeAsNumpy()]

    def array(self, index: int) -> np.ndarray:
        while index in self.aliases:
            index = self.aliases[index]
        tensor = self.graph.Tensors(index)
        values = self.model.Buffers(tensor.Buffer()).DataAsNumpy().view(_DTYPES[tensor.Type()])
        if tensor.Sparsity():
            values = _densify(values, tensor)
        return values.reshape(self.shape(index)).astype(np.float32)

    def add(self, op: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if isinstance(value, np.ndarray):
                self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
            names.append(value if isinstance(value, str) else self.weights[-1].name)
        output = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def window(self, options: Any, tensor: int, kernel: tuple[int, ...]) -> dict[str, Any]:
        """Strides and explicit padding; TensorFlow's "same" puts the odd pixel at the end."""
        strides = [options.StrideH(), options.StrideW()]
        totals = [0, 0]
        if options.Padding() == tflite.Padding.SAME:
            sizes = zip(self.shape(tensor)[1:3], kernel, strides, strict=True)
            totals = [max((-(-size // s) - 1) * s + k - size, 0) for size, k, s in sizes]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}

    def activate(self, name: str, options: Any) -> str:
        kinds = {tflite.ActivationFunctionType.NONE: "", tflite.ActivationFunctionType.RELU: "Relu"}
        op = kinds[options.FusedActivationFunction()]
        return self.add(op, name) if op else name

    def convolve(self, inputs: list[int], options: Any, weight: np.ndarray, group: int) -> str:
        window = self.window(options, inputs[0], weight.shape[2:])
        source, bias = self.names[inputs[0]], self.array(inputs[2])
        return self.activate(self.add("Conv", source, weight, bias, group=group, **window), options)

    def conv_2d(self, inputs: list[int], table: Any) -> str:
        weight = self.array(inputs[1]).transpose(_CHANNELS_FIRST)
        return self.convolve(inputs, _view(tflite.Conv2DOptions, table), weight, 1)

    def depthwise_conv_2d(self, inputs: list[int], table: Any) -> str:
        weight = self.array(inputs[1]).transpose(3, 0, 1, 2)
        options = _view(tflite.DepthwiseConv2DOptions, table)
        return self.convolve(inputs, options, weight, len(weight))

    def prelu(self, inputs: list[int], table: Any) -> str:
        """slope * x + (1 - slope) * relu(x), with the products written as convolutions.

        onnxruntime's own PRelu would leave and re-enter the blocked layout round every layer.
        """
        source, slope = self.names[inputs[0]], self.array(inputs[1]).reshape(-1, 1, 1, 1)
        rising = self.add("Conv", self.add("Relu", source), 1 - slope, group=len(slope))
        return self.add("Add", self.add("Conv", source, slope, group=len(slope)), rising)

    def max_pool_2d(self, inputs: list[int], table: Any) -> str:
        options = _view(tflite.Pool2DOptions, table)
        window = self.window(options, inputs[0], (options.FilterHeight(), options.FilterWidth()))
        return self.add("MaxPool", self.names[inputs[0]], **window)

    def sum(self, inputs: list[int], table: Any) -> str:
        total = self.add("Add", *(self.names[tensor] for tensor in inputs))
        return self.activate(total, _view(tflite.AddOptions, table))

    def relu(self, inputs: list[int], table: Any) -> str:
        return self.add("Relu", self.names[inputs[0]])

    def pad(self, inputs: list[int], table: Any) -> str:
        pads = self.array(inputs[1])[_CHANNELS_FIRST].T.ravel().astype(np.int64)
        return self.add("Pad", self.names[inputs[0]], pads)

    def resize_bilinear(self, inputs: list[int], table: Any) -> str:
        centred = _view(tflite.ResizeBilinearOptions, table).HalfPixelCenters()
        scales = np.array([1, 1, *self.array(inputs[1]) / self.shape(inputs[0])[1:3]], np.float32)
        mode = "half_pixel" if centred else "asymmetric"
        source = self.names[inputs[0]]
        return self.add(
            "Resize", source, "", scales, mode="linear", coordinate_transformation_mode=mode
        )

    def depth_to_space(self, inputs: list[int], table: Any) -> str:
        size = _view(tflite.DepthToSpaceOptions, table).BlockSize()
        return self.add("DepthToSpace", self.names[inputs[0]], blocksize=size, mode="DCR")

    def reshape(self, inputs: list[int], table: Any) -> str:
        channels_last = self.add("Transpose", self.names[inputs[0]], perm=[0, 2, 3, 1])
        return self.add("Reshape", channels_last, np.array(self.shape(inputs[-1]), np.int64))

    def concatenation(self, inputs: list[int], table: Any) -> str:
        axis = _view(tflite.ConcatenationOptions, table).Axis()
        return self.add("Concat", *(self.names[tensor] for tensor in inputs), axis=axis)

    def translate(self) -> onnx.ModelProto:
        for index in range(self.graph.OperatorsLength()):
            operator = self.graph.Operators(index)
            code = self.model.OperatorCodes(operator.OpcodeIndex()).DeprecatedBuiltinCode()
            kind = tflite.opcode2name(code).lower()
            inputs, output = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
            if kind in ("dequantize", "densify"):
                self.aliases[output] = inputs[0]
                continue
            if kind == "reshape":
                inputs = [inputs[0], output]
            rule: Callable[[list[int], Any], str] = getattr(self, "sum" if kind == "add" else kind)
            self.names[output] = rule(inputs, operator.BuiltinOptions())
        shape = [self.shape(self.graph.Inputs(0))[axis] for axis in _CHANNELS_FIRST]
        outputs = [self.names[tensor] for tensor in self.graph.OutputsAsNumpy().tolist()]
        graph = helper.make_graph(
            self.nodes,
            "face",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self.weights,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def convert(flatbuffer: bytes) -> bytes:
    """Return the ONNX form of a `.tflite` file, with one input, `image`, and the same outputs."""
    return bytes(_Translator(flatbuffer).translate().SerializeToString())
