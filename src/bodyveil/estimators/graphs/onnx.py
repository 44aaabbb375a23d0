"""Reads a self-contained ONNX file into a `Graph`. An integer input is given as floats, for the gradient."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import numpy_helper
from onnx.external_data_helper import uses_external_data
from torch import Tensor

from bodyveil.errors import ModelError, refusing
from bodyveil.estimators.graphs import limits
from bodyveil.estimators.graphs.graph import Graph, Node, Unsupported
from bodyveil.estimators.graphs.onnx_operators import translate

OLDEST_OPSET = 11
"""Before it, many operators took as attributes what they now take as inputs."""

_STANDARD_DOMAINS = ("", "ai.onnx")
_LARGEST_FILE_BYTES = 2**31
_INPUT_TYPES = (
    onnx.TensorProto.FLOAT,
    onnx.TensorProto.FLOAT16,
    onnx.TensorProto.UINT8,
    onnx.TensorProto.INT32,
)
_WEIGHT_TYPES = (
    *_INPUT_TYPES,
    *(getattr(onnx.TensorProto, name) for name in ("DOUBLE", "INT8", "INT16", "INT64", "BOOL")),
)


def read_onnx(path: Path, whole: bool = True) -> Graph:
    """Unless `whole`, an unsupported operator is refused only when a tensor that needs it is asked for."""
    with refusing(ModelError, f"Cannot read {path.name}"):
        graph = _graph_of(_parsed(path))
        graph.require(graph.outputs if whole else ())
    return graph


def _parsed(path: Path) -> onnx.ModelProto:
    if path.stat().st_size >= _LARGEST_FILE_BYTES:
        raise ModelError("it is larger than the 2 GiB that an ONNX file can hold")
    try:
        # From bytes, so that onnx never follows a path that the file names.
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        raise ModelError("it is not an ONNX file, or it is cut off") from None
    opsets = [opset.version for opset in model.opset_import if opset.domain in _STANDARD_DOMAINS]
    if not opsets or not model.graph.node:
        raise ModelError("it is not an ONNX file")
    if opsets[0] < OLDEST_OPSET:
        raise ModelError(f"it uses opset {opsets[0]}; export it with opset {OLDEST_OPSET} or later")
    limits.require_at_most(len(model.graph.node), limits.MOST_OPERATORS, "operators")
    for operator in model.graph.node:
        limits.require_modest_operator(len(operator.input), len(operator.output))
    return model


def _graph_of(model: onnx.ModelProto) -> Graph:
    opset = next(opset.version for opset in model.opset_import if opset.domain in _STANDARD_DOMAINS)
    constants = {stored.name: _tensor(stored) for stored in model.graph.initializer}
    sources = [source for source in model.graph.input if source.name not in constants]
    if len(sources) != 1 or sources[0].type.tensor_type.elem_type not in _INPUT_TYPES:
        raise ModelError("it must have exactly one input, of float32, float16, uint8 or int32")

    _fuse_activations(model.graph, constants)
    nodes: list[Node] = []
    for operator in model.graph.node:
        attributes = {attribute.name: _value(attribute) for attribute in operator.attribute}
        if operator.op_type == "Constant":
            (value,) = attributes.values()
            constants[operator.output[0]] = torch.as_tensor(value)
            continue
        kind = (
            operator.op_type
            if operator.domain in _STANDARD_DOMAINS
            else f"{operator.domain}.{operator.op_type}"
        )
        try:
            runs = [
                _with_gaps(run, operator.input)
                for run in translate(kind, attributes, len(operator.output), opset)
            ]
        except ModelError as error:
            runs = [Unsupported(str(error))] * len(operator.output)
        given = tuple(name for name in operator.input if name)
        nodes += [Node(run, given, output, kind) for run, output in zip(runs, operator.output, strict=False)]

    outputs = [output.name for output in model.graph.output]
    limits.require_order(nodes, {sources[0].name, *constants}, outputs)
    shape = [size.dim_value if size.dim_value > 0 else None for size in sources[0].type.tensor_type.shape.dim]
    graph = Graph(nodes, constants, sources[0].name, outputs, shape)
    graph.takes_levels = sources[0].type.tensor_type.elem_type in (
        onnx.TensorProto.UINT8,
        onnx.TensorProto.INT32,
    )
    return graph


def _fuse_activations(graph: onnx.GraphProto, constants: dict[str, Tensor]) -> None:
    """An activation that alone reads a Conv becomes that Conv with it built in, which is faster."""
    readers = Counter(name for operator in graph.node for name in operator.input)
    makers = {name: operator for operator in graph.node for name in operator.output}
    for operator in graph.node:
        source = makers.get(operator.input[0]) if operator.input else None
        if (
            source is None
            or source.op_type != "Conv"
            or (source.attribute[-1:] and source.attribute[-1].name == "activation")
        ):
            continue
        others = operator.input[1:]
        activation = {"Relu": "relu"}.get(operator.op_type)
        if operator.op_type == "Clip" and [
            constants[name].item() for name in others if name in constants
        ] == [0, 6]:
            activation = "relu6"
        gate = makers.get(others[0]) if operator.op_type == "Mul" else None
        if gate and gate.op_type == "Sigmoid" and gate.input[0] == operator.input[0]:
            activation = "silu"
        if activation and readers[operator.input[0]] == 1 + (activation == "silu"):
            output = operator.output[0]
            operator.CopyFrom(source)
            operator.output[0] = output
            operator.attribute.append(onnx.helper.make_attribute("activation", activation))


def _tensor(stored: onnx.TensorProto) -> Tensor:
    if uses_external_data(stored):
        raise ModelError("it keeps its weights in other files; save it as one file, without external data")
    if stored.data_type not in _WEIGHT_TYPES:
        kind = onnx.TensorProto.DataType.Name(stored.data_type)
        raise ModelError(f"it holds weights of type {kind}, which cannot be read")
    tensor = torch.tensor(numpy_helper.to_array(stored))
    return tensor.float() if tensor.is_floating_point() else tensor


def _value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _tensor(value)
    return value.decode() if isinstance(value, bytes) else value


def _with_gaps(run: Callable[..., Tensor], inputs: Sequence[str]) -> Callable[..., Tensor]:
    """An optional input that is left out has an empty name. The operation gets None there."""
    present = [bool(name) for name in inputs]
    if all(present):
        return run

    def run_with_gaps(*tensors: Tensor) -> Tensor:
        given = iter(tensors)
        return run(*(next(given) if is_present else None for is_present in present))

    return run_with_gaps
