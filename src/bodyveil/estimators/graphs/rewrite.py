"""Writes a graph's changed weights back into a copy of its file, for the owner's own runtime."""

from collections.abc import Mapping

import numpy as np
import tflite
from torch import Tensor

from bodyveil.errors import ModelError

_FLOATS = {tflite.TensorType.FLOAT32: np.float32, tflite.TensorType.FLOAT16: np.float16}


def onnx_with(contents: bytes, weights: Mapping[str, Tensor]) -> bytes:
    import onnx  # slow to import

    model = onnx.load_model_from_string(contents)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    stored |= {node.output[0]: node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"}
    for name, weight in weights.items():
        if name not in stored or tuple(stored[name].dims) != weight.shape:
            raise ModelError(f"its weight {name} is not stored as a plain tensor")
        kind = onnx.helper.tensor_dtype_to_np_dtype(stored[name].data_type)
        array = weight.detach().cpu().numpy().astype(kind)
        stored[name].CopyFrom(onnx.numpy_helper.from_array(array, stored[name].name))
    return model.SerializeToString()


def tflite_with(contents: bytes, weights: Mapping[str, Tensor]) -> bytes:
    """The buffers are overwritten where they lie, so the weights must be dense floats."""
    changed = bytearray(contents)
    model = tflite.Model.GetRootAs(changed)
    network = model.Subgraphs(0)
    tensors = [network.Tensors(i) for i in range(network.TensorsLength())]
    index_of = {(tensor.Name() or b"").decode(): i for i, tensor in enumerate(tensors)}
    sources, depthwise = {}, set()
    for operator in map(network.Operators, range(network.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        if code == tflite.BuiltinOperator.DEQUANTIZE:
            sources[operator.Outputs(0)] = operator.Inputs(0)
        elif code == tflite.BuiltinOperator.DEPTHWISE_CONV_2D:
            depthwise.add(operator.Inputs(1))
    buffers = [tensor.Buffer() for tensor in tensors]
    for name, weight in weights.items():
        if name not in index_of:
            raise ModelError("several of its tensors share a name")
        index, array = index_of[name], weight.detach().cpu().numpy()
        tensor = tensors[sources.get(index, index)]
        buffer = model.Buffers(tensor.Buffer())
        if tensor.Type() not in _FLOATS or tensor.Sparsity() or not buffer.DataLength():
            raise ModelError("its weights are quantised or sparse")
        if buffers.count(tensor.Buffer()) > 1:
            raise ModelError("several of its weights share their storage")
        if array.ndim == 4:
            array = array.transpose((1, 2, 3, 0) if index in depthwise else (0, 2, 3, 1))
        buffer.DataAsNumpy().view(_FLOATS[tensor.Type()])[:] = array.ravel()
    return bytes(changed)
