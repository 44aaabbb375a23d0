"""Finds out what a graph's nodes do by running them on stand-ins, so no file reader need know of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from torch import Tensor
from torch.nn import functional

from bodyveil.estimators.graphs import operations
from bodyveil.estimators.graphs.compiled import layers
from bodyveil.estimators.graphs.compiled.layers import Layer
from bodyveil.estimators.graphs.graph import Node

_CHANNELS_FIRST = (0, 3, 1, 2)


class _LeftToTorch(Exception):
    pass


def traced(
    nodes: Sequence[Node], constants: Mapping[str, Tensor], source: str, first: Layer
) -> dict[str, Layer]:
    """The layer for each node that can be exported, and follows only from others that can."""
    known: dict[str, Any] = {**constants, source: _StandIn(first)}
    for node in nodes:
        if all(name in known for name in node.inputs):
            try:
                result = node.run(*(known[name] for name in node.inputs))
            except _LeftToTorch:
                continue
            if isinstance(result, _StandIn) and result.axes == _CHANNELS_FIRST:
                known[node.output] = result
    return {name: one.layer for name, one in known.items() if isinstance(one, _StandIn)}


@dataclass(frozen=True)
class _StandIn:
    """Takes a tensor's place through torch's `__torch_function__` protocol."""

    layer: Layer
    axes: tuple[int, ...] = _CHANNELS_FIRST
    """Which of the layer's axes each of its own is."""
    ndim = 4

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layer.value.shape[axis] for axis in self.axes)

    def permute(self, *order: int) -> "_StandIn":
        _need(len(order) == 4)
        return _StandIn(self.layer, tuple(self.axes[axis] for axis in order))

    def __add__(self, other: object) -> "_StandIn":
        if not isinstance(other, _StandIn) or (other.axes, other.shape) != (self.axes, self.shape):
            raise _LeftToTorch
        return _StandIn(layers.total(self.layer, other.layer), self.axes)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else _LeftToTorch

    def _left_to_torch(self, *_: object) -> Any:
        raise _LeftToTorch

    __sub__ = __mul__ = __truediv__ = __matmul__ = __getitem__ = _left_to_torch

    @classmethod
    def __torch_function__(
        cls, function: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> "_StandIn":
        x, *rest = args
        _need(function in _EXPORTS and isinstance(x, _StandIn))
        _need(x.axes == _CHANNELS_FIRST or function is functional.relu6)
        _need(not any(isinstance(one, _StandIn) for one in rest))
        return _StandIn(_EXPORTS[function](x, *rest, **kwargs or {}), x.axes)


def _need(condition: object) -> None:
    if not condition:
        raise _LeftToTorch


def _convolve(
    x: _StandIn,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: operations.Padding | None = None,
    activation: str = "none",
) -> Layer:
    kernel, step = weight.shape[2:], stride[0]
    left, right, top, bottom = padding = padding or operations.same_padding(cast(Tensor, x), kernel, stride)
    _need(tuple(stride) in ((1, 1), (2, 2)) and max(dilation) == 1 and activation in ("none", "relu6"))
    _need(weight.shape[1] == x.shape[1] or weight.shape[:2] == (x.shape[1], 1))
    for side, extent, before, after in zip(x.shape[2:], kernel, (top, left), (bottom, right), strict=True):
        _need(min(before, after) >= 0 and max(before, after) < extent)
        _need(step == 1 or 2 * ((side + before + after - extent) // 2 + 1) == side)
    y = layers.convolution(x.layer, weight.numpy(), None if bias is None else bias.numpy(), step, padding)
    return layers.relu6(y) if activation == "relu6" else y


def _resize(
    x: _StandIn, sizes: Sequence[int], scales: Sequence[float] = (), *, mode: str, grid: str, rounding: str
) -> Layer:
    twice = [*x.shape[:2], *(2 * side for side in x.shape[2:])]
    _need((mode, grid, list(sizes)) == ("linear", "half_pixel", twice) and list(scales) in ([], [1, 1, 2, 2]))
    return layers.doubled(x.layer)


def _max_pool(
    x: _StandIn, *, kernel: Sequence[int], stride: Sequence[int], padding: operations.Padding | None = None
) -> Layer:
    _need({*kernel, *stride} == {2} and not any(padding or ()) and not any(side % 2 for side in x.shape[2:]))
    return layers.max_pool(x.layer)


def _depth_to_space(x: _StandIn, *, block: int) -> Layer:
    _need(block == 2)
    return layers.depth_to_space(x.layer)


def _pad(x: _StandIn, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Layer:
    _need(len(pad) == 6 and not any(pad[:5]) and pad[5] > 0 and mode == "constant" and not value)
    return layers.more_channels(x.layer, pad[5])


_EXPORTS: dict[Callable, Callable[..., Layer]] = {
    operations.convolve: _convolve,
    operations.resize: _resize,
    operations.max_pool: _max_pool,
    operations.depth_to_space: _depth_to_space,
    operations.soft_relu6: lambda x, ramp: layers.soft_relu6(x.layer, ramp),
    functional.pad: _pad,
    functional.relu6: lambda x, inplace=False: layers.relu6(x.layer),
}
