"""Operations that every model format needs, on batch x channels x height x width tensors."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import wrap_torch_function

from bodyveil.estimators.graphs import frozen
from bodyveil.estimators.tensors import with_gradient_of

Padding = tuple[int, int, int, int]
"""Left, right, top, bottom."""

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": functional.relu,
    "relu6": functional.relu6,
    "silu": functional.silu,
    "tanh": torch.tanh,
}

# `compiled.tracing` sees a call to such a function whole, instead of the torch functions inside it.
_traceable = wrap_torch_function(lambda x, *_, **__: (x,))


def same_padding(
    x: Tensor, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int] = (1, 1)
) -> Padding:
    """TensorFlow's SAME: the output is the input divided by the stride, and an odd pixel goes last."""
    rows, columns = (
        max((-(-size // step) - 1) * step + (extent - 1) * gap + 1 - size, 0)
        for size, extent, step, gap in zip(x.shape[2:], kernel, stride, dilation, strict=True)
    )
    return columns // 2, columns - columns // 2, rows // 2, rows - rows // 2


@_traceable
def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: Padding | None = None,
    activation: str = "none",
) -> Tensor:
    """Without `padding`, SAME. The groups follow from the weight's shape."""
    left, right, top, bottom = padding or same_padding(x, weight.shape[2:], stride, dilation)
    if (left, top) != (right, bottom):
        x, left, top = functional.pad(x, (left, right, top, bottom)), 0, 0
    groups = x.shape[1] // weight.shape[1]
    if frozen.applies(x, weight, bias):
        fused, after = (activation, "none") if frozen.fuses(activation, x) else ("none", activation)
        return ACTIVATIONS[after](
            frozen.convolve(x, weight, bias, ([top, left], list(stride), list(dilation), groups), fused)
        )
    return ACTIVATIONS[activation](functional.conv2d(x, weight, bias, stride, (top, left), dilation, groups))


def convolve_transposed(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Sequence[int],
    same: bool,
    size: Sequence[int],
) -> Tensor:
    """TensorFlow's, to an output of `size`. The weight's first axis is the output's channels."""
    full = functional.conv_transpose2d(x, weight.transpose(0, 1), None, list(stride))
    rows, columns = (have - want for have, want in zip(full.shape[2:], size, strict=True))
    top, left = (max(spare, 0) // 2 if same else 0 for spare in (rows, columns))
    y = functional.pad(full, (-left, left - columns, -top, top - rows)) if rows or columns else full
    return y if bias is None else y + bias[:, None, None]


def average_pool(
    x: Tensor, *, kernel: Sequence[int], stride: Sequence[int], padding: Padding | None = None
) -> Tensor:
    """Without `padding`, SAME. The padding does not count towards the mean."""
    padding = padding or same_padding(x, kernel, stride)
    if not any(padding):
        if tuple(kernel) == x.shape[2:]:
            return x.mean((2, 3), keepdim=True)
        return functional.avg_pool2d(x, list(kernel), list(stride))
    total, share = (
        functional.avg_pool2d(functional.pad(part, padding), list(kernel), list(stride))
        for part in (x, torch.ones_like(x[:1, :1]))
    )
    return total / share


@_traceable
def resize(
    x: Tensor, sizes: Sequence[int], scales: Sequence[float] = (), *, mode: str, grid: str, rounding: str
) -> Tensor:
    """`mode`, `grid` and `rounding` take ONNX's words. `scales` are needed only if `sizes` were rounded."""
    exact = [new / old for new, old in zip(sizes, x.shape, strict=True)]
    scales = list(scales or exact)
    if x.ndim == 4 and scales == exact and exact[:2] == [1, 1] and min(sizes[2:]) > 1:
        if mode == "linear" and grid != "asymmetric":
            return functional.interpolate(
                x, sizes[2:], mode="bilinear", align_corners=grid == "align_corners"
            )
        if (mode, grid, rounding) == ("nearest", "asymmetric", "floor") and all(map(float.is_integer, exact)):
            return functional.interpolate(x, sizes[2:])
    # One axis at a time, since torch's own resizing knows only some of these conventions.
    for axis, (old, new, scale) in enumerate(zip(x.shape, sizes, scales, strict=True)):
        if scale == 1:
            continue
        at = torch.arange(new, device=x.device, dtype=torch.float32)
        if grid == "align_corners":
            at = at * (old - 1) / max(new - 1, 1)
        else:
            at = at / scale if grid == "asymmetric" else (at + 0.5) / scale - 0.5
        at = at.clamp(0, 0 if new == 1 and grid == "pytorch_half_pixel" else old - 1)
        if mode == "nearest":
            at = (at - 0.5).ceil() if rounding == "round_prefer_floor" else at + 0.5 * (rounding != "floor")
            x = x.index_select(axis, at.long())
        else:
            share = at.frac().reshape(-1, *[1] * (x.ndim - axis - 1))
            x = x.index_select(axis, at.long()).lerp(x.index_select(axis, at.ceil().long()), share)
    return x


@_traceable
def max_pool(
    x: Tensor, *, kernel: Sequence[int], stride: Sequence[int], padding: Padding | None = None
) -> Tensor:
    """Without `padding`, SAME."""
    padding = padding or same_padding(x, kernel, stride)
    padded = functional.pad(x, padding, value=-torch.inf) if any(padding) else x
    return functional.max_pool2d(padded, list(kernel), list(stride))


@_traceable
def soft_relu6(x: Tensor, ramp: float) -> Tensor:
    """ReLU6, but its gradient rises and falls over a width of `ramp` around the two kinks."""
    gate = ((3 - (x.detach() - 3).abs()) / ramp + 0.5).clamp(0, 1)
    return with_gradient_of(x.clamp(0, 6), gate * x)


@_traceable
def depth_to_space(x: Tensor, *, block: int) -> Tensor:
    """TensorFlow's order (ONNX's DCR), which is not that of torch's `pixel_shuffle`."""
    batch, _, height, width = x.shape
    blocks = x.permute(0, 2, 3, 1).reshape(batch, height, width, block, block, -1).transpose(2, 3)
    return blocks.reshape(batch, height * block, width * block, -1).permute(0, 3, 1, 2)
