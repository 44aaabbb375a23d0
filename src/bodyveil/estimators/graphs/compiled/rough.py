"""Trades the last digits for speed, where a result only steers a search."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bodyveil.estimators.graphs.compiled.program import Value, values_for

_LEAST_REUSE = 30
"""Products for each number read or written. Below this, rounding the input costs more than it saves."""


def roughen(outputs: Sequence[Value]) -> None:
    """Turns the large 1 x 1 convolutions behind these into 8-bit products, scaled anew for each pixel."""
    for value in values_for(outputs):
        if value.operator != "CONV_2D":
            continue
        x, weight, bias = value.inputs
        assert isinstance(weight, np.ndarray)
        made, rows, columns, taken = weight.shape
        if (rows, columns, x.shape[:3]) != (1, 1, value.shape[:3]) or made * taken < _LEAST_REUSE * (
            made + taken
        ):
            continue
        steps = np.abs(weight).max((1, 2, 3)) / 127 + 1e-20
        levels = (weight[:, 0, 0] / steps[:, None]).round().astype(np.int8)
        value.operator = "FULLY_CONNECTED"
        value.inputs = [x, Value(levels.shape, dtype="int8", grid=(steps.tolist(), 0), data=levels), bias]
        activation = value.options.fusedActivationFunction
        value.options = schema.FullyConnectedOptionsT(
            activation, keepNumDims=True, asymmetricQuantizeInputs=True
        )
