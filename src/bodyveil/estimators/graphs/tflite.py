"""Reads a TFLite file into a `Graph`. Four-dimensional tensors become channels-first.

A quantised model is run in floats, rounded where it rounds. One with an integer input takes levels, 0 to 255.
"""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tflite
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.errors import ModelError, refusing
from bodyveil.estimators.graphs import limits, operations
from bodyveil.estimators.graphs.graph import CONVOLUTION, Graph, Node, Unsupported
from bodyveil.estimators.graphs.tflite_operators import ELEMENTWISE, WITH_OPTIONS, activation_in
from bodyveil.estimators.graphs.tflite_tensors import grid_of, read_constant, read_tensors, shape_of

_OPTIONS = {code: name for name, code in vars(tflite.BuiltinOptions).items() if name.endswith("Options")}
_LONGEST_NAME = 256
_COMMON_NAMES = {"CONV_2D": CONVOLUTION, "DEPTHWISE_CONV_2D": CONVOLUTION, "ARG_MAX": "ArgMax", "ADD": "Add"}


def read_tflite(path: Path, whole: bool = True) -> Graph:
    """Unless `whole`, an unsupported operator is refused only when a tensor that needs it is asked for."""
    with refusing(ModelError, f"Cannot read {path.name}"):
        data = path.read_bytes()
    return parse_tflite(data, path.name, whole)


def parse_tflite(data: bytes, name: str, whole: bool = True) -> Graph:
    with refusing(ModelError, f"Cannot read {name}"):
        if data[4:8] != b"TFL3":
            raise ModelError("it is not a TFLite file")
        try:
            graph = _Translation(tflite.Model.GetRootAs(data), len(data)).graph()
        except struct.error as error:
            raise ModelError("it is damaged or cut off") from error
        graph.require(graph.outputs if whole else ())
    return graph


def _channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2) if x.ndim == 4 else x


def _in_file_layout(run: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *xs: _channels_first(run(*(x.permute(0, 2, 3, 1) if x.ndim == 4 else x for x in xs)))


def _then(first: Callable[..., Tensor], second: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda *tensors: second(first(*tensors))


class _Translation:
    """A method named `_op_` and an operator's name in lower case translates it."""

    def __init__(self, model: tflite.Model, file_bytes: int) -> None:
        self.model, self.network = model, model.Subgraphs(0)
        limits.require_at_most(self.network.OperatorsLength(), limits.MOST_OPERATORS, "operators")
        limits.require_modest_operator(self.network.InputsLength(), self.network.OutputsLength())
        self.tensors = read_tensors(model, file_bytes)
        self.names = [(tensor.Name() or b"")[:_LONGEST_NAME].decode("latin-1") for tensor in self.tensors]
        if len(set(self.names)) < len(self.names):
            self.names = [f"{name}:{i}" for i, name in enumerate(self.names)]
        stored = enumerate(read_constant(model, tensor) for tensor in self.tensors)
        self.arrays = {i: array for i, array in stored if array is not None}
        self.spare_weights = limits.MOST_WEIGHTS_A_BYTE * file_bytes
        self.paddings: dict[int, tuple[int, operations.Padding]] = {}
        self.constants: dict[str, Tensor] = {}
        self.nodes: list[Node] = []

    def graph(self) -> Graph:
        if self.network.InputsLength() != 1:
            raise ModelError(f"it has {self.network.InputsLength()} inputs, and must have one")
        entry = self.network.Inputs(0)
        source, shape = self.names[entry], [size if size > 0 else None for size in self.shape(entry)]
        if grid := grid_of(self.tensors[entry]):
            self.nodes.append(Node(grid.of_levels, (f"{source} in levels",), source))
            source = f"{source} in levels"
        for i in range(self.network.OperatorsLength()):
            self.translate(self.network.Operators(i))
        outputs = [self.names[i] for i in self.network.OutputsAsNumpy()]
        shape = [shape[axis] for axis in (0, 3, 1, 2)] if len(shape) == 4 else shape
        limits.require_order(self.nodes, {source, *self.constants}, outputs)
        graph = Graph(self.nodes, self.constants, source, outputs, shape)
        graph.takes_levels = self.tensors[entry].Type() not in (
            tflite.TensorType.FLOAT32,
            tflite.TensorType.FLOAT16,
        )
        return graph

    def translate(self, operator: tflite.Operator) -> None:
        limits.require_modest_operator(operator.InputsLength(), operator.OutputsLength())
        self.operator, self.output = operator, operator.Outputs(0)
        self.inputs = [i for i in operator.InputsAsNumpy().tolist() if i >= 0]
        code = self.model.OperatorCodes(operator.OpcodeIndex())
        self.kind = (code.CustomCode() or b"").decode() or tflite.opcode2name(code.BuiltinCode())
        self.options: Any = None
        if (table := operator.BuiltinOptions()) and operator.BuiltinOptionsType() in _OPTIONS:
            self.options = getattr(tflite, _OPTIONS[operator.BuiltinOptionsType()])()
            self.options.Init(table.Bytes, table.Pos)
        try:
            if self.kind in ELEMENTWISE:
                self.emit(ELEMENTWISE[self.kind], self.inputs)
            elif self.kind in WITH_OPTIONS:
                self.emit(
                    self.activated(_in_file_layout(partial(WITH_OPTIONS[self.kind], self.options))),
                    self.inputs,
                )
            elif method := getattr(self, f"_op_{self.kind.lower()}", None):
                method()
            else:
                raise ModelError("")
        except ModelError as detail:
            refusal = Unsupported(f"its operator {self.kind} is not supported {detail}".strip())
            inputs = tuple(self.names[i] for i in self.inputs if i not in self.arrays)
            kind = _COMMON_NAMES.get(self.kind, self.kind)
            self.nodes += [Node(refusal, inputs, self.names[i], kind) for i in operator.OutputsAsNumpy()]

    def shape(self, tensor: int) -> list[int]:
        return shape_of(self.tensors[tensor])

    def emit(self, run: Callable[..., Tensor], inputs: Sequence[int]) -> None:
        for i in inputs:
            if i in self.arrays and self.names[i] not in self.constants:
                self.constants[self.names[i]] = self.constant(self.arrays[i])
        if grid := grid_of(self.tensors[self.output]):
            run = _then(run, grid.rounded)
        names, kind = tuple(self.names[i] for i in inputs), _COMMON_NAMES.get(self.kind, self.kind)
        self.nodes.append(Node(run, names, self.names[self.output], kind))

    def constant(self, array: np.ndarray) -> Tensor:
        self.spare_weights -= array.size
        if self.spare_weights < 0:  # not a ModelError, which would only mark one operator as unsupported
            raise ValueError(f"its weights are copied past the limit of {limits.MOST_WEIGHTS_A_BYTE} a byte")
        kind = np.float32 if array.dtype.kind == "f" else np.int64
        return _channels_first(torch.from_numpy(array.astype(kind, order="C")))

    def activated(self, run: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return _then(run, operations.ACTIVATIONS[activation_in(self.options)])

    def fixed(self, position: int) -> np.ndarray:
        if self.inputs[position] not in self.arrays:
            raise ModelError("with sizes or weights that are computed as it runs")
        return self.arrays[self.inputs[position]]

    def window(self) -> dict[str, Any]:
        padding = (0, 0, 0, 0) if self.options.Padding() == tflite.Padding.VALID else None
        return {"stride": (self.options.StrideH(), self.options.StrideW()), "padding": padding}

    def emit_pool(self, pool: Callable[..., Tensor]) -> None:
        kernel = self.options.FilterHeight(), self.options.FilterWidth()
        self.emit(self.activated(partial(pool, kernel=kernel, **self.window())), self.inputs)

    def emit_resize(self, mode: str, rounding: str = "floor") -> None:
        grid = "half_pixel" if self.options.HalfPixelCenters() else "asymmetric"
        grid = "align_corners" if self.options.AlignCorners() else grid
        sizes = [*self.shape(self.output)[1:3]]
        resize = partial(operations.resize, mode=mode, grid=grid, rounding=rounding)
        self.emit(lambda x: resize(x, [*x.shape[:2], *sizes]), self.inputs[:1])

    def emit_transposed(self, tensors: Sequence[int], same: bool, stride: tuple[int, int]) -> None:
        run = partial(
            operations.convolve_transposed, stride=stride, same=same, size=self.shape(self.output)[1:3]
        )
        self.emit(self.activated(run), tensors)

    def _op_dequantize(self) -> None:
        if self.inputs[0] in self.arrays:
            self.arrays[self.output] = self.arrays[self.inputs[0]]
        else:
            self.emit(lambda x: x, self.inputs)

    _op_densify = _op_dequantize

    def _op_cast(self) -> None:
        if self.tensors[self.output].Type() != tflite.TensorType.FLOAT32:
            raise ModelError("except to float32")
        self.emit(Tensor.float, self.inputs)

    def _op_conv_2d(self) -> None:
        source, window = self.inputs[0], self.window()
        if window["padding"]:
            # Leaving the padding to the convolution saves a copy of its input.
            source, window["padding"] = self.paddings.get(source, (source, window["padding"]))
        dilation = self.options.DilationHFactor(), self.options.DilationWFactor()
        convolve = partial(
            operations.convolve, dilation=dilation, activation=activation_in(self.options), **window
        )
        self.emit(convolve, [source, *self.inputs[1:]])

    def _op_depthwise_conv_2d(self) -> None:
        self.constants[self.names[self.inputs[1]]] = self.constant(self.fixed(1).transpose(3, 1, 2, 0))
        self._op_conv_2d()

    def _op_transpose_conv(self) -> None:
        _, weight, source, *bias = self.inputs
        window = self.window()
        self.emit_transposed([source, weight, *bias], not window["padding"], window["stride"])

    def _op_convolution2dtransposebias(self) -> None:
        """MediaPipe's own operator. Its options are a C structure, in which padding 1 is SAME."""
        padding, across, down = struct.unpack_from("<3i", self.operator.CustomOptionsAsNumpy().tobytes())
        self.emit_transposed(self.inputs, padding == 1, (down, across))

    def _op_pad(self) -> None:
        if self.fixed(1).shape != (4, 2) or self.fixed(1)[0].any():
            raise ModelError("except around images")
        _, rows, columns, channels = self.fixed(1).tolist()
        if not any(channels):
            self.paddings[self.output] = self.inputs[0], (*columns, *rows)
        self.emit(partial(functional.pad, pad=(*columns, *rows, *channels)), self.inputs[:1])

    def _op_prelu(self) -> None:
        self.emit(lambda x, slope: functional.prelu(x, slope.flatten()), self.inputs)

    def _op_max_pool_2d(self) -> None:
        self.emit_pool(operations.max_pool)

    def _op_average_pool_2d(self) -> None:
        self.emit_pool(operations.average_pool)

    def _op_resize_bilinear(self) -> None:
        self.emit_resize("linear")

    def _op_resize_nearest_neighbor(self) -> None:
        nearest = self.options.AlignCorners() or self.options.HalfPixelCenters()
        self.emit_resize("nearest", "round_prefer_ceil" if nearest else "floor")

    def _op_depth_to_space(self) -> None:
        self.emit(partial(operations.depth_to_space, block=self.options.BlockSize()), self.inputs)

    def _op_reshape(self) -> None:
        shape = self.shape(self.output)
        self.emit(_in_file_layout(lambda x: x.reshape([-1, *shape[1:]] if shape else [])), self.inputs[:1])

    _op_squeeze = _op_expand_dims = _op_reshape

    def _op_unpack(self) -> None:
        for part in range(self.operator.OutputsLength()):
            self.output = self.operator.Outputs(part)
            self.emit(
                _in_file_layout(partial(torch.select, dim=self.options.Axis(), index=part)), self.inputs
            )
