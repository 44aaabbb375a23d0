"""A `Graph` whose convolutions run in LiteRT, gradients too. Whatever is not exported stays in torch."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from bodyveil.estimators.graphs.compiled.layers import Layer, carried_back
from bodyveil.estimators.graphs.compiled.program import Program, Value
from bodyveil.estimators.graphs.compiled.rough import roughen
from bodyveil.estimators.graphs.compiled.tracing import traced
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.tensors import from_array, to_array


class CompiledGraph(Graph):
    """For trusted files with a fixed input size. On a GPU, or with trained weights, it is a plain graph."""

    def __init__(self, graph: Graph, rough: bool = False) -> None:
        """If `rough`, a pass that needs a gradient runs partly in 8 bits, so its values are a little off."""
        super().__init__(graph.nodes, graph.constants(), graph.source, graph.outputs, graph.input_shape)
        self._as_read = [(weight, weight._version) for weight in self._buffers.values() if weight is not None]
        self.rough = rough
        self._trunks: dict[tuple, _Trunk] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_trunks": {}}

    def continued(self, known: dict[str, Tensor], wanted: tuple[str, ...]) -> list[Tensor]:
        batch = known.get(self.source)
        if batch is None or not self._applies_to(batch):
            return super().continued(known, wanted)
        key = wanted, torch.get_num_threads()
        trunk = self._trunks.get(key) or self._trunks.setdefault(key, _Trunk(self, *key))
        results = zip(*map(trunk, batch.split(1)), strict=True)
        joined = [parts[0] if len(parts) == 1 else torch.cat(parts) for parts in results]
        return super().continued(known | dict(zip(trunk.ends, joined, strict=True)), wanted)

    def _applies_to(self, batch: Tensor) -> bool:
        pairs = zip(self._buffers.values(), self._as_read, strict=True)
        untouched = all(
            now is then and then._version == version and not then.requires_grad
            for now, (then, version) in pairs
        )
        fits = batch.is_cpu and batch.dtype == torch.float32 and batch.shape[1:] == self.input_shape[1:]
        return untouched and fits and len(batch) > 0


class _Trunk:
    """The part that is exported. Each program is made when it is first needed."""

    def __init__(self, graph: CompiledGraph, wanted: tuple[str, ...], threads: int) -> None:
        self._graph, self._wanted, self._threads = graph, wanted, threads
        self.ends = list(self._traced()[1])
        """The names of the tensors that it hands on."""

    def _traced(self) -> tuple[Value, dict[str, Layer]]:
        graph, nodes = self._graph, self._graph.leading_to(self._wanted)
        _, channels, height, width = (size or 1 for size in graph.input_shape)
        image = Value((1, height, width, channels))
        layers = traced(nodes, graph.constants(), graph.source, Layer(image))
        used = [*self._wanted, *(name for node in nodes if node.output not in layers for name in node.inputs)]
        return image, {name: layers[name] for name in used if name in layers and name != graph.source}

    def __call__(self, image: Tensor) -> tuple[Tensor, ...]:
        if not self.ends:
            return ()
        if image.requires_grad and torch.is_grad_enabled():
            return _Differentiable.apply(image, self)
        return tuple(map(from_array, self._forward([to_array(image)])))

    @cached_property
    def _forward(self) -> Program:
        image, ends = self._traced()
        return Program([image], [layer.value for layer in ends.values()], self._threads)

    @cached_property
    def both_ways(self) -> tuple[Program, Program]:
        """A forward pass that also gives its notes, and a backward one that takes gradients and notes."""
        image, named = self._traced()
        ends = list(named.values())
        gradients = [Value(layer.value.shape) for layer in ends]
        gradient, notes = carried_back(zip(ends, gradients, strict=True))
        results = [*(layer.value for layer in ends), *notes.values()]
        if self._graph.rough:
            roughen([*results, gradient])
        return Program([image], results, self._threads), Program(
            [*gradients, *notes], [gradient], self._threads
        )


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, trunk: _Trunk) -> tuple[Tensor, ...]:
        forward, ctx.backward_program = trunk.both_ways
        results = forward([to_array(image)])
        ctx.notes = results[len(trunk.ends) :]
        return tuple(map(from_array, results[: len(trunk.ends)]))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return from_array(*ctx.backward_program([*map(to_array, gradients), *ctx.notes])), None
