"""ONNX operators in torch. Attributes are keyword-only parameters, under ONNX's own names.

An attribute that a function does not name, or a value outside its `Literal`, is refused as the file is read.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, reduce
from math import prod
from typing import Any, Literal, get_args, get_origin

import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.errors import ModelError
from bodyveil.estimators.graphs import onnx_layers
from bodyveil.estimators.graphs.onnx_layers import Sizes


def _pad(
    x: Tensor, pads: Tensor, value: Tensor | None = None, *, mode: Literal["constant"] = "constant"
) -> Tensor:
    last_axis_first = pads.reshape(2, -1).T.flip(0).flatten().tolist()
    return functional.pad(x, last_axis_first, value=0 if value is None else float(value))


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    product = alpha * (a.T if transA else a) @ (b.T if transB else b)
    return product if c is None else product + beta * c


def _reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    return x.reshape([size if size or allowzero else x.shape[i] for i, size in enumerate(shape.tolist())])


def _slice(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    for i, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        wanted = slice(int(starts[i]), int(ends[i]), 1 if steps is None else int(steps[i]))
        if wanted.step > 0:
            x = x[(slice(None),) * (axis % x.ndim) + (wanted,)]
        else:
            x = x.index_select(axis, torch.arange(*wanted.indices(x.shape[axis]), device=x.device))
    return x


def _split(
    part: int,
    parts: int,
    x: Tensor,
    sizes: Tensor | None = None,
    *,
    axis: int = 0,
    split: Sizes = (),
    num_outputs: int = 0,
) -> Tensor:
    lengths = split if sizes is None else sizes.tolist()
    return x.split(lengths or -(-x.shape[axis] // parts), axis)[part]


def _axes(given: Tensor | None, attribute: Sizes) -> list[int]:
    """Later opsets take as an input what earlier ones took as an attribute."""
    return list(attribute) if given is None else given.tolist()


def _unsqueeze(x: Tensor, given: Tensor | None = None, *, axes: Sizes = ()) -> Tensor:
    axes = _axes(given, axes)
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _squeeze(x: Tensor, given: Tensor | None = None, *, axes: Sizes = ()) -> Tensor:
    return x.squeeze(_axes(given, axes) or list(range(x.ndim)))


def _reduce(
    reduction: Callable[..., Tensor],
    x: Tensor,
    given: Tensor | None = None,
    *,
    axes: Sizes = (),
    keepdims: int = 1,
    noop_with_empty_axes: Literal[0] = 0,
) -> Tensor:
    return reduction(x, _axes(given, axes) or list(range(x.ndim)), bool(keepdims))


def _flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(prod(x.shape[:axis]), -1)


def _softmax_of_rows(x: Tensor, *, axis: int = 1) -> Tensor:
    """Before opset 13, every axis from `axis` on counts as one."""
    return _flatten(x, axis=axis).softmax(1).reshape(x.shape)


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return x if low is None and high is None else x.clamp(low, high)


def _cast(x: Tensor, *, to: Literal[1, 2, 6, 7, 9, 10, 11], saturate: int = 1) -> Tensor:
    """ONNX's numbers for float, uint8, int32, int64, bool, float16 and double. Every float stays float32."""
    return x.to({2: torch.uint8, 6: torch.int32, 7: torch.int64, 9: torch.bool}.get(to, torch.float32))


def _dropout(x: Tensor, *_: Tensor | None, ratio: float = 0.5, seed: int = 0) -> Tensor:
    """As at inference, where it drops nothing."""
    return x


def _filled(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    return (torch.zeros(1) if value is None else value).to(shape.device).reshape(()).expand(shape.tolist())


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": lambda x: x.abs(),
    "Add": lambda a, b: a + b,
    "AveragePool": onnx_layers.average_pool,
    "BatchNormalization": onnx_layers.batch_normalization,
    "Cast": _cast,
    "Ceil": lambda x: x.ceil(),
    "Clip": _clip,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "ConstantOfShape": _filled,
    "Conv": onnx_layers.conv,
    "ConvTranspose": onnx_layers.conv_transpose,
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Dropout": _dropout,
    "Equal": lambda a, b: a == b,
    "Erf": lambda x: x.erf(),
    "Exp": lambda x: x.exp(),
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": _flatten,
    "Floor": lambda x: x.floor(),
    "Gather": lambda x, indices, *, axis=0: x[(slice(None),) * (axis % x.ndim) + (indices.long(),)],
    "Gelu": lambda x, *, approximate="none": functional.gelu(x, approximate=approximate),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(list(range(2, x.ndim)), keepdim=True),
    "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": lambda x: functional.hardswish(x),
    "Identity": lambda x: x,
    "InstanceNormalization": onnx_layers.instance_normalization,
    "LayerNormalization": onnx_layers.layer_normalization,
    "LeakyRelu": lambda x, *, alpha=0.01: functional.leaky_relu(x, alpha),
    "Log": lambda x: x.log(),
    "MatMul": lambda a, b: a @ b,
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "MaxPool": onnx_layers.max_pool,
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Pad": _pad,
    "PRelu": lambda x, slope: torch.where(x < 0, slope * x, x),
    "Pow": lambda x, exponent: x**exponent,
    "Range": lambda *ends_and_step: torch.arange(
        *(x.item() for x in ends_and_step), device=ends_and_step[0].device
    ),
    "ReduceMax": partial(_reduce, torch.amax),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceSum": partial(_reduce, torch.sum),
    "Relu": lambda x: x.relu(),
    "Reshape": _reshape,
    "Resize": onnx_layers.resize,
    "Round": lambda x: x.round(),
    "Shape": lambda x, *, start=0, end=None: torch.tensor(
        x.shape[start:end], device="cpu" if x.is_meta else x.device
    ),
    "Sigmoid": lambda x: x.sigmoid(),
    "Slice": _slice,
    "Softmax": lambda x, *, axis=-1: x.softmax(axis),
    "Softplus": lambda x: functional.softplus(x),
    "Split": _split,
    "Sqrt": lambda x: x.sqrt(),
    "Squeeze": _squeeze,
    "Sub": lambda a, b: a - b,
    "Sum": lambda *parts: reduce(torch.add, parts),
    "Tanh": lambda x: x.tanh(),
    "Transpose": lambda x, *, perm=None: x.permute(perm or list(range(x.ndim))[::-1]),
    "Unsqueeze": _unsqueeze,
    "Where": lambda chosen, a, b: torch.where(chosen, a, b),
}


def translate(
    operator: str, attributes: Mapping[str, Any], outputs: int, opset: int
) -> list[Callable[..., Tensor]]:
    """One function of the operator's inputs for each of its outputs that can be computed."""
    if operator not in _OPERATORS:
        raise ModelError(f"its operator {operator} is not supported")
    run = _softmax_of_rows if operator == "Softmax" and opset < 13 else _OPERATORS[operator]
    parameters = inspect.signature(run).parameters
    for name, value in attributes.items():
        named = name in parameters and parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        kind = parameters[name].annotation if named else None
        if not named or (get_origin(kind) is Literal and value not in get_args(kind)):
            raise ModelError(f"its operator {operator} is not supported with {name} = {value}")
    if run is _split:
        return [partial(run, part, outputs, **attributes) for part in range(outputs)]
    return [partial(run, **attributes)]
