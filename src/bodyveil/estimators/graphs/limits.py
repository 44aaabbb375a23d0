"""What a model file may ask for. A few bytes can describe terabytes of tensors or days of work.

So a user's graph is first rehearsed on shapes alone, which allocates and computes nothing large. Sizes that
depend on the picture's values cannot be rehearsed, and are refused.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from bodyveil.errors import ModelError
from bodyveil.estimators.graphs.graph import Graph, Node

MOST_OPERATORS = 20_000
MOST_OPERANDS = 1024
"""Inputs, or outputs, of one operator."""
MOST_AXES = 8
MOST_WEIGHTS_A_BYTE = 32
"""Sparse or shared weights unpack to more values than the file has bytes."""
MOST_VALUES = 2**30
"""Of all the tensors of one pass together, since a gradient keeps them."""
MOST_MULTIPLICATIONS = 10**12

_LARGEST_KNOWN = 1024
"""Tensors up to this size are really computed, since they may hold the sizes of others."""
_LEAST_VALUES_A_STEP = 10_000
_aten = torch.ops.aten


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ModelError(f"it has {count:,} {what}, and the limit is {limit:,}")


def require_modest_operator(inputs: int, outputs: int) -> None:
    require_at_most(max(inputs, outputs), MOST_OPERANDS, "inputs or outputs on one operator")


def require_order(nodes: Sequence[Node], known: set[str], outputs: Sequence[str]) -> None:
    """Every tensor is made once, before its use, so the graph has no cycle."""
    for node in nodes:
        if missing := set(node.inputs) - known:
            raise ModelError(f"nothing before its use computes the tensor {min(missing)!r}")
        if node.output and node.output in known:
            raise ModelError(f"it computes the tensor {node.output!r} twice")
        known.add(node.output)
    if missing := set(outputs) - {node.output for node in nodes}:
        raise ModelError(f"no supported operator computes its output {min(missing)!r}")


def trial_run(graph: Graph, batch: Tensor, wanted: Sequence[str]) -> list[Tensor]:
    """Rehearses, then runs. A model that answers NaN would count as defeated by any photo."""
    rehearse(graph, batch.shape, wanted)
    with torch.no_grad():
        values = graph(batch, wanted)
    if not all(value.numel() and value.isfinite().all() for value in values):
        raise ModelError("it answers with an empty tensor, or with numbers that are not finite")
    return values


def rehearse(graph: Graph, shape: Sequence[int], wanted: Sequence[str]) -> None:
    """Raises `ModelError` if computing `wanted` from an input of `shape` would pass a limit."""
    values = {
        name: constant.cpu() if constant.numel() <= _LARGEST_KNOWN else constant.to("meta")
        for name, constant in graph.constants().items()
    }
    values[graph.source] = torch.empty(tuple(shape), device="meta")
    with torch.no_grad(), _Rehearsal():
        for node in graph.leading_to(wanted):
            values[node.output] = node.run(*(values[name] for name in node.inputs))
        for name in wanted:
            values[name].clone()  # a caller reads all of each, even of a view


class _Rehearsal(TorchDispatchMode):
    """Sees each of torch's own steps, so no operator needs a formula for its size."""

    def __init__(self) -> None:
        super().__init__()
        self._values = self._multiplications = 0

    def __torch_dispatch__(self, step: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        known = not any(tensor.is_meta for tensor in given)
        if step is _aten._local_scalar_dense.default or (
            step is _aten._to_copy.default and kwargs.get("device") == torch.device("cpu")
        ):
            if not known:
                raise ModelError("the size of one of its tensors depends on the picture")
            return step(*args, **kwargs)
        shapes, options = tree_map_only(Tensor, _shape_of, (args, kwargs))
        result = step(*shapes, **options | ({"device": "meta"} if "device" in kwargs else {}))
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        self._count(step, args, given, made)
        small = all(tensor.numel() <= _LARGEST_KNOWN for tensor in made)
        return step(*args, **kwargs) if known and small else result

    def _count(self, step: Any, args: Any, given: list[Tensor], made: list[Tensor]) -> None:
        require_at_most(max((tensor.ndim for tensor in made), default=0), MOST_AXES, "axes in one tensor")
        # An empty tensor counts by its other axes, which may yet be walked along.
        largest = max(prod(max(size, 1) for size in tensor.shape) for tensor in [*given, *made])
        kind = step.overloadpacket
        if kind is _aten.convolution:
            _require_convolution(*args)
            self._multiplications += (args[0] if args[6] else made[0]).numel() * prod(args[1].shape[1:])
        elif kind in (_aten.mm, _aten.bmm, _aten.addmm):
            self._multiplications += made[0].numel() * args[-1].shape[-2]
        elif kind in (_aten.avg_pool2d, _aten.max_pool2d_with_indices):
            largest = max(largest, made[0].numel() * max(args[1]) * min(args[1]))
        self._values += _LEAST_VALUES_A_STEP + (0 if step.is_view else largest)
        require_at_most(max(self._values, largest), MOST_VALUES, "or more values in one pass")
        require_at_most(self._multiplications, MOST_MULTIPLICATIONS, "or more multiplications in one pass")


def _shape_of(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _require_convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> None:
    """oneDNN, which runs it later, trusts all of this."""
    stride, padding, dilation, transposed, _, groups = geometry
    channels = weight.shape[1] * groups if transposed else weight.shape[0]
    if not (
        x.ndim == weight.ndim == 4
        and len(stride) == len(dilation) == 2
        and min(x.numel(), weight.numel(), groups, *stride, *dilation) > 0
        and min(padding) >= 0
        and max(*stride, *padding, *dilation) < 2**16
        and x.dtype == weight.dtype == torch.float32
        and x.shape[1] == (weight.shape[0] if transposed else weight.shape[1] * groups)
        and channels % groups == 0
        and (bias is None or (bias.shape == (channels,) and bias.dtype == x.dtype))
    ):
        raise ModelError("one of its convolutions has weights or steps that do not fit its input")
