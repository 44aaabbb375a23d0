"""The TFLite operators that XNNPACK runs, as functions of `Value`s. LiteRT's own kernels are far slower."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bodyveil.estimators.graphs.compiled.program import Value
from bodyveil.estimators.graphs.operations import Padding

_ARITHMETIC = {"ADD": schema.AddOptionsT, "SUB": schema.SubOptionsT, "MUL": schema.MulOptionsT}


def elementwise(operator: str, *operands: Value | float) -> Value:
    shape = next(one.shape for one in operands if isinstance(one, Value))
    inputs = [one if isinstance(one, Value) else np.array([one], np.float32) for one in operands]
    return Value(shape, operator, inputs, _ARITHMETIC[operator]() if operator in _ARITHMETIC else None)


def relu6(x: Value) -> Value:
    """Within the operator that makes `x`, where that can be."""
    if getattr(x.options, "fusedActivationFunction", None) != schema.ActivationFunctionType.NONE:
        return elementwise("RELU6", x)
    options = copy(x.options)
    options.fusedActivationFunction = schema.ActivationFunctionType.RELU6
    return replace(x, options=options)


def convolve(
    x: Value,
    weight: np.ndarray,
    bias: np.ndarray | None = None,
    stride: int = 1,
    padding: Padding = (0, 0, 0, 0),
) -> Value:
    """`weight` is laid out as torch does it, and is depthwise if it takes one channel of several."""
    channels, taken, rows, columns = weight.shape
    left, right, top, bottom = padding
    height = (x.shape[1] + top + bottom - rows) // stride + 1
    width = (x.shape[2] + left + right - columns) // stride + 1
    spare = (width - 1) * stride + columns - x.shape[2], (height - 1) * stride + rows - x.shape[1]
    same = (height, width) == tuple(-(-side // stride) for side in x.shape[1:3])
    same = same and (left, top) == tuple(max(one, 0) // 2 for one in spare)
    source = x if same else pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)])
    window = schema.Padding.SAME if same else schema.Padding.VALID, stride, stride
    if taken < x.shape[3]:
        operator, weight = "DEPTHWISE_CONV_2D", weight.transpose(1, 2, 3, 0)
        options = schema.DepthwiseConv2DOptionsT(*window, depthMultiplier=1)
    else:
        operator, weight = "CONV_2D", weight.transpose(0, 2, 3, 1)
        options = schema.Conv2DOptionsT(*window)
    bias = np.zeros(channels, np.float32) if bias is None else bias
    return Value((1, height, width, channels), operator, [source, weight, bias], options)


def pad(x: Value, around: Sequence[tuple[int, int]]) -> Value:
    if not np.any(around):
        return x
    shape = tuple(side + sum(pair) for side, pair in zip(x.shape, around, strict=True))
    return Value(shape, "PAD", [x, np.array(around, np.int32)])


def part(x: Value, axis: int, start: int, length: int) -> Value:
    starts, shape = [0] * len(x.shape), list(x.shape)
    starts[axis], shape[axis] = start, length
    return Value(tuple(shape), "SLICE", [x, np.array(starts, np.int32), np.array(shape, np.int32)])


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    shape = list(parts[0].shape)
    shape[axis] = sum(one.shape[axis] for one in parts)
    return Value(tuple(shape), "CONCATENATION", parts, schema.ConcatenationOptionsT(axis))


def reshape(x: Value, *shape: int) -> Value:
    return Value(shape, "RESHAPE", [x, np.array(shape, np.int32)])


def depth_to_space(x: Value) -> Value:
    _, height, width, channels = x.shape
    return Value(
        (1, 2 * height, 2 * width, channels // 4), "DEPTH_TO_SPACE", [x], schema.DepthToSpaceOptionsT(2)
    )


def space_to_depth(x: Value) -> Value:
    _, height, width, channels = x.shape
    return Value(
        (1, height // 2, width // 2, 4 * channels), "SPACE_TO_DEPTH", [x], schema.SpaceToDepthOptionsT(2)
    )


def doubled(x: Value) -> Value:
    """Bilinear, with pixel centres at halves."""
    _, height, width, channels = x.shape
    size = np.array([2 * height, 2 * width], np.int32)
    options = schema.ResizeBilinearOptionsT(halfPixelCenters=True)
    return Value((1, 2 * height, 2 * width, channels), "RESIZE_BILINEAR", [x, size], options)


def max_pool(x: Value) -> Value:
    _, height, width, channels = x.shape
    options = schema.Pool2DOptionsT(schema.Padding.VALID, 2, 2, 2, 2)
    return Value((1, height // 2, width // 2, channels), "MAX_POOL_2D", [x], options)
