"""Each kind of layer, with the transpose that carries a gradient back through it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from bodyveil.estimators.graphs.compiled import operators as op
from bodyveil.estimators.graphs.compiled.program import Value, in_order
from bodyveil.estimators.graphs.operations import Padding


@dataclass(eq=False)
class Layer:
    value: Value
    sources: Sequence["Layer"] = ()
    back: Callable[[Value], Sequence[Value]] = lambda gradient: ()
    """From this layer's gradient to those of its sources."""
    notes: Mapping[Value, Value] = field(default_factory=dict)
    """The inputs that `back` needs, each with the result of the forward pass whose bytes it reads."""


def convolution(
    x: Layer, weight: np.ndarray, bias: np.ndarray | None, stride: int, padding: Padding
) -> Layer:
    """With a stride of 1, or of 2 if that exactly halves the image."""
    rows, columns = weight.shape[2:]
    if rows == columns == stride == 1 and not any(padding) and x.value.operator == "RESIZE_BILINEAR":
        # The two commute, and the small image has a quarter of the pixels.
        return doubled(convolution(x.sources[0], weight, bias, stride, padding))
    depthwise = weight.shape[1] < x.value.shape[3]
    turned = (weight if depthwise else weight.transpose(1, 0, 2, 3))[..., ::-1, ::-1]
    left, _, top, _ = padding

    def back(gradient: Value) -> list[Value]:
        if stride == 2 and not depthwise:
            return [_by_phases(gradient, turned, rows - 1 - top, columns - 1 - left)]
        spread = _with_zeros_between(gradient) if stride == 2 else gradient
        right, below = (x.value.shape[axis] - spread.shape[axis] for axis in (2, 1))
        around = columns - 1 - left, right + left, rows - 1 - top, below + top
        return [op.convolve(spread, turned, padding=around)]

    return Layer(op.convolve(x.value, weight, bias, stride, padding), [x], back)


def _with_zeros_between(x: Value) -> Value:
    _, height, width, channels = x.shape
    padded = op.pad(op.reshape(x, height, 1, width, channels), [(0, 0), (0, 1), (0, 0), (0, channels)])
    return op.reshape(padded, 1, 2 * height, 2 * width, channels)


def _by_phases(x: Value, weight: np.ndarray, top: int, left: int) -> Value:
    """Convolves `_with_zeros_between(x)` at a quarter of the cost: a pixel meets only every second tap."""
    rows, columns = weight.shape[2:]
    # Padded to an odd number of taps before the middle, and to an even number in all.
    above, before = 1 - top % 2, 1 - left % 2
    taps = np.pad(weight, [(0, 0), (0, 0), (above, (above + rows) % 2), (before, (before + columns) % 2)])
    phases = np.concatenate([taps[..., 1 - i :: 2, 1 - j :: 2] for i in (0, 1) for j in (0, 1)])
    top, left = top // 2, left // 2
    around = left, phases.shape[3] - 1 - left, top, phases.shape[2] - 1 - top
    return op.depth_to_space(op.convolve(x, phases, padding=around))


def relu6(x: Layer) -> Layer:
    y = op.relu6(x.value)
    # A gradient stops where y is 0 or 6, and only there does (y - 3) ** 2 / 18 round up: from -1 to 0.
    squares = op.elementwise("SQUARED_DIFFERENCE", y, 3)
    written = Value(y.shape, "QUANTIZE", [squares], dtype="int8", grid=([17.999998], -1))
    return _gated(y, x, written)  # read without its sign, that -1 is 255


def soft_relu6(x: Layer, ramp: float) -> Layer:
    inside = op.elementwise("MINIMUM", x.value, op.elementwise("SUB", 6, x.value))
    written = Value(x.value.shape, "QUANTIZE", [inside], dtype="uint8", grid=([ramp / 255], 128))
    return _gated(op.elementwise("RELU6", x.value), x, written)


def _gated(y: Value, x: Layer, written: Value) -> Layer:
    """The share of the gradient that passes is noted in a byte, since memory traffic is most of its cost."""
    read = Value(y.shape, dtype="uint8", grid=([1 / 255], 0))
    gate = Value(y.shape, "DEQUANTIZE", [read])
    return Layer(y, [x], lambda gradient: [op.elementwise("MUL", gradient, gate)], {read: written})


def max_pool(x: Layer) -> Layer:
    """Of 2 x 2 blocks. Where several pixels are the largest, the first gets the gradient, as in torch."""
    y, channels = op.max_pool(x.value), x.value.shape[3]
    read = Value(x.value.shape)

    def back(gradient: Value) -> list[Value]:
        blocks, largest, shares = op.space_to_depth(read), op.max_pool(read), []
        for corner in range(4):
            gap = op.elementwise("SUB", largest, op.part(blocks, 3, corner * channels, channels))
            loses = op.elementwise("MINIMUM", op.elementwise("MUL", gap, 2.0**100), 1)
            passed_on = op.elementwise("MUL", gradient, loses)
            shares.append(op.elementwise("SUB", gradient, passed_on))
            gradient = passed_on
        return [op.depth_to_space(op.concatenate(shares, 3))]

    return Layer(y, [x], back, {read: x.value})


def more_channels(x: Layer, count: int) -> Layer:
    """Zeros, after its own."""
    y = op.pad(x.value, [(0, 0), (0, 0), (0, 0), (0, count)])
    return Layer(y, [x], lambda gradient: [op.part(gradient, 3, 0, x.value.shape[3])])


def total(first: Layer, second: Layer) -> Layer:
    return Layer(
        op.elementwise("ADD", first.value, second.value), [first, second], lambda gradient: [gradient] * 2
    )


def depth_to_space(x: Layer) -> Layer:
    return Layer(op.depth_to_space(x.value), [x], lambda gradient: [op.space_to_depth(gradient)])


def doubled(x: Layer) -> Layer:
    def back(gradient: Value) -> list[Value]:
        for axis in (1, 2):
            first, last = (op.part(gradient, axis, at, 1) for at in (0, gradient.shape[axis] - 1))
            gradient = op.concatenate([first, gradient, last], axis)
        tent = np.outer([1, 3, 3, 1], [1, 3, 3, 1]).astype(np.float32) / 16
        return [op.convolve(gradient, np.tile(tent, (gradient.shape[3], 1, 1, 1)), stride=2)]

    return Layer(op.doubled(x.value), [x], back)


def carried_back(gradients: Iterable[tuple[Layer, Value]]) -> tuple[Value, dict[Value, Value]]:
    """The gradient of the one input that these layers come from, and the notes that it needs."""
    arriving: dict[Layer, list[Value]] = {}
    for layer, gradient in gradients:
        arriving.setdefault(layer, []).append(gradient)
    notes: dict[Value, Value] = {}
    for layer in reversed(in_order(list(arriving), lambda layer: layer.sources)):
        gradient = reduce(partial(op.elementwise, "ADD"), arriving.pop(layer))
        notes |= layer.notes
        for source, share in zip(layer.sources, layer.back(gradient), strict=True):
            arriving.setdefault(source, []).append(share)
    return gradient, notes
