"""A network as a list of torch operations. The file readers only translate into it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from bodyveil.errors import ModelError

CONVOLUTION = "Conv"


@dataclass(frozen=True)
class Unsupported:
    """Stands for an operator that cannot be run. That is no fault until something needs its result."""

    reason: str

    def __call__(self, *_: Tensor) -> Tensor:
        raise ModelError(self.reason)


@dataclass(frozen=True)
class Node:
    run: Callable[..., Tensor]
    inputs: tuple[str, ...]
    output: str
    operator: str = ""
    """ONNX's name for it, where that matters to a caller."""


class Graph(nn.Module):
    """Runs only the nodes that the wanted tensors depend on. Any tensor can be asked for by name."""

    def __init__(
        self,
        nodes: Sequence[Node],
        constants: dict[str, Tensor],
        source: str,
        outputs: Sequence[str],
        input_shape: Sequence[int | None] = (),
    ) -> None:
        super().__init__()
        self.nodes, self.source, self.outputs = tuple(nodes), source, tuple(outputs)
        self.input_shape = tuple(input_shape)
        """None where the file leaves a size open."""
        self.takes_levels = False
        """The file's input is of integers, so it is given from 0 to 255."""
        used = {name for node in nodes for name in node.inputs}
        self._buffer_names = {name: f"constant_{i}" for i, name in enumerate(constants) if name in used}
        for name, buffer_name in self._buffer_names.items():
            self.register_buffer(buffer_name, constants[name])
        self._plans: dict[tuple, list[tuple[Node, set[str]]]] = {}

    def forward(self, batch: Tensor, wanted: Sequence[str] | None = None) -> list[Tensor]:
        wanted = self.outputs if wanted is None else tuple(wanted)
        batch = batch.contiguous(memory_format=torch.channels_last) if batch.ndim == 4 else batch
        return self.continued({self.source: batch}, wanted)

    def continued(self, known: dict[str, Tensor], wanted: tuple[str, ...]) -> list[Tensor]:
        """The wanted tensors, from some that are known already."""
        values = self.constants() | known
        for node, spent in self._plan(wanted, frozenset(known)):
            values[node.output] = node.run(*(values[name] for name in node.inputs))
            for name in spent:
                del values[name]
        return [values[name] for name in wanted]

    def constants(self) -> dict[str, Tensor]:
        buffers = cast(dict[str, Tensor], self._buffers)
        return {name: buffers[buffer_name] for name, buffer_name in self._buffer_names.items()}

    def leading_to(self, wanted: Sequence[str]) -> list[Node]:
        return [node for node, _ in self._plan(tuple(wanted))]

    def require(self, wanted: Sequence[str]) -> None:
        """Raises `ModelError`, with a clause that names the operator, if these cannot be computed."""
        for node in self.leading_to(wanted):
            if isinstance(node.run, Unsupported):
                node.run()

    def _plan(
        self, wanted: tuple[str, ...], known: frozenset[str] = frozenset()
    ) -> list[tuple[Node, set[str]]]:
        """The nodes to run, each with the tensors that nothing needs after it."""
        if (wanted, known) not in self._plans:
            needed, plan = set(wanted), []
            for node in reversed(self.nodes):
                if node.output in needed and node.output not in known:
                    plan.append((node, set(node.inputs) - needed))
                    needed.update(node.inputs)
            self._plans[wanted, known] = plan[::-1]
        return self._plans[wanted, known]
