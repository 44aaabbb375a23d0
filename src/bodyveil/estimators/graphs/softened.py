"""The same network with a smoother gradient, for a search whose input is cropped anew at every step.

A ReLU near its kink opens in one crop and shuts in the next. Letting part of the gradient through it is
like averaging over those crops, and saves about a third of a search's steps.
"""

from dataclasses import replace
from functools import partial

from torch import Tensor

from bodyveil.estimators.graphs.graph import Graph, Node
from bodyveil.estimators.graphs.operations import soft_relu6

_RAMP = 1.2
_LARGEST_SIDE = 28
"""Softening the larger maps too only makes the change coarser."""


def softened(graph: Graph) -> Graph:
    return Graph(
        list(map(_softened, graph.nodes)), graph.constants(), graph.source, graph.outputs, graph.input_shape
    )


def _softened(node: Node) -> Node:
    convolve = node.run
    if not isinstance(convolve, partial) or convolve.keywords.get("activation") != "relu6":
        return node

    def run(x: Tensor, *weights: Tensor) -> Tensor:
        if x.shape[2] > _LARGEST_SIDE * convolve.keywords["stride"][0]:
            return convolve(x, *weights)
        return soft_relu6(convolve(x, *weights, activation="none"), _RAMP)

    return replace(node, run=run)
