"""The constants of a TFLite file, dense, sparse or quantised, as arrays."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import tflite
from torch import Tensor

from bodyveil.errors import ModelError
from bodyveil.estimators.graphs import limits

_TYPES: dict[int, Any] = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
    tflite.TensorType.INT64: np.int64,
    tflite.TensorType.INT16: np.int16,
    tflite.TensorType.INT8: np.int8,
    tflite.TensorType.UINT8: np.uint8,
    tflite.TensorType.BOOL: np.bool_,
}
_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


@dataclass(frozen=True)
class Grid:
    """The values that a quantised tensor can hold."""

    step: float
    lowest: float
    highest: float

    def rounded(self, x: Tensor) -> Tensor:
        """Gradients pass as if only the limits were there. Those often stand for a ReLU."""
        x = x.clamp(self.lowest, self.highest)
        return x + ((x.detach() / self.step).round_().mul_(self.step) - x.detach())

    def of_levels(self, levels: Tensor) -> Tensor:
        return self.lowest + levels * ((self.highest - self.lowest) / 255)


def grid_of(tensor: tflite.Tensor) -> Grid | None:
    stored = _quantisation(tensor)
    if stored is None:
        return None
    step, zero = stored.Scale(0), stored.ZeroPoint(0)
    levels = np.iinfo(_TYPES[tensor.Type()])
    return Grid(step, (levels.min - zero) * step, (levels.max - zero) * step)


def _quantisation(tensor: tflite.Tensor) -> tflite.QuantizationParameters | None:
    stored, whole = tensor.Quantization(), np.issubdtype(_TYPES.get(tensor.Type(), float), np.integer)
    return (
        stored
        if whole and stored is not None and stored.ScaleLength() and stored.ScaleAsNumpy().any()
        else None
    )


def read_tensors(model: tflite.Model, file_bytes: int) -> list[tflite.Tensor]:
    """The first graph's, once it is clear that their constants unpack to a size that suits the file."""
    network = model.Subgraphs(0)
    limits.require_at_most(network.TensorsLength(), 4 * limits.MOST_OPERATORS, "tensors")
    tensors = [network.Tensors(i) for i in range(network.TensorsLength())]
    weights = sum(
        prod(max(size, 1) for size in shape_of(tensor))
        for tensor in tensors
        if model.Buffers(tensor.Buffer()).DataLength()
    )
    what = f"weights in {file_bytes:,} bytes"
    limits.require_at_most(weights, limits.MOST_WEIGHTS_A_BYTE * file_bytes, what)
    return tensors


def shape_of(tensor: tflite.Tensor) -> list[int]:
    limits.require_at_most(tensor.ShapeLength(), limits.MOST_AXES, "axes in one tensor")
    return tensor.ShapeAsNumpy().tolist() if tensor.ShapeLength() else []


def read_constant(model: tflite.Model, tensor: tflite.Tensor) -> np.ndarray | None:
    """None for a tensor that is computed when the model runs."""
    buffer = model.Buffers(tensor.Buffer())
    if not buffer.DataLength():
        return None
    if tensor.Type() not in _TYPES:
        kind = next(
            (name for name, code in vars(tflite.TensorType).items() if code == tensor.Type()), "unknown"
        )
        raise ModelError(f"it holds weights of type {kind}, which cannot be read")
    values = buffer.DataAsNumpy().view(_TYPES[tensor.Type()])
    shape, sparsity = shape_of(tensor), tensor.Sparsity()
    if min(shape, default=0) < 0:
        raise ValueError("a constant has a negative size")
    values = values.reshape(shape) if sparsity is None else _densify(values, shape, sparsity)
    if (stored := _quantisation(tensor)) is None:
        return values
    # Some converters leave a depthwise bias with its weight's axis, which the bias lacks.
    quantised = min(stored.QuantizedDimension(), len(shape) - 1)
    along = [size if axis == quantised and stored.ScaleLength() > 1 else 1 for axis, size in enumerate(shape)]
    zero = stored.ZeroPointAsNumpy()
    return np.asarray(
        (values - zero.reshape(along if len(zero) > 1 else ())) * stored.ScaleAsNumpy().reshape(along)
    )


def _densify(values: np.ndarray, shape: list[int], sparsity: tflite.SparsityParameters) -> np.ndarray:
    """Each stored axis is dense, or lists the indices present under each parent, as rows do in CSR."""
    if sparsity.BlockMapLength():
        raise ModelError("it holds block-sparse weights, which cannot be read")
    order = sparsity.TraversalOrderAsNumpy()
    if sorted(order) != list(range(len(shape))):
        raise ValueError("a sparse constant does not list each axis once")
    positions = np.zeros(1, np.int64)
    for level, axis in enumerate(order):
        stored = sparsity.DimMetadata(level)
        if stored.Format() == tflite.DimensionType.DENSE:
            positions = (positions[:, None] * shape[axis] + np.arange(shape[axis])).ravel()
        else:
            counts = np.diff(_indices(stored.ArraySegmentsType(), stored.ArraySegments()))
            present = _indices(stored.ArrayIndicesType(), stored.ArrayIndices())
            if counts.sum() != len(present) or not 0 <= counts.min() <= counts.max() <= shape[axis]:
                raise ValueError("a sparse constant's indices do not add up")
            positions = np.repeat(positions, counts) * shape[axis] + present
    dense = np.zeros([shape[axis] for axis in order], values.dtype)
    dense.ravel()[positions] = values
    return dense.transpose(np.argsort(order))


def _indices(kind: int, table: Any) -> np.ndarray:
    vector = _INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return vector.ValuesAsNumpy().astype(np.int64)
