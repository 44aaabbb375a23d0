"""Small ONNX models, one for each operator."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)
SHAPE = (1, 4, 7, 6)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def model_of(nodes, constants, outputs, opset=18):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def one_operator(operator, *constants, outputs=1, opset=18, **attributes):
    """A constant of None is an input that is left out."""
    names = ["" if array is None else f"c{i}" for i, array in enumerate(constants)]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(operator, ["x", *names], results, **attributes)
    return model_of(
        [node], {name: array for name, array in zip(names, constants, strict=True) if name}, results, opset
    )


def of_constants(operator, *constants, **attributes):
    stored = {f"c{i}": array for i, array in enumerate(constants)}
    return model_of([helper.make_node(operator, list(stored), ["y"], **attributes)], stored, ["y"])


TWICE = np.float32([1, 1, 2, 2])
CASES = [
    *(one_operator(name) for name in ("Relu", "Sigmoid", "Tanh", "Identity", "HardSwish", "HardSigmoid")),
    *(
        one_operator(name)
        for name in ("GlobalAveragePool", "Shape", "Softmax", "Transpose", "Flatten", "Squeeze")
    ),
    *(one_operator(name, floats(4, 1, 1) + 4) for name in ("Add", "Sub", "Mul", "Div", "PRelu")),
    *(one_operator("Cast", to=kind) for kind in (onnx.TensorProto.INT64, onnx.TensorProto.BOOL)),
    *(one_operator(name) for name in ("Erf", "Exp", "Floor", "Neg", "Abs", "Ceil", "Round", "Softplus")),
    one_operator("Dropout", np.float32(0.3)),
    one_operator("GlobalMaxPool"),
    one_operator("Sum", floats(6), floats(7, 1)),
    of_constants("Log", abs(floats(3))),
    of_constants("Cast", np.float32([0, 3.7, 255]), to=onnx.TensorProto.UINT8),
    *(one_operator(name, floats(6)) for name in ("Max", "Min", "LayerNormalization")),
    *(one_operator(name, ints(1, 3)) for name in ("ReduceMax", "ReduceSum")),
    *(
        one_operator("AveragePool", kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=counted)
        for counted in (0, 1)
    ),
    one_operator("ConvTranspose", floats(4, 2, 4, 3), floats(2), strides=[2, 2], pads=[1, 0, 1, 1]),
    one_operator("Gelu", opset=20),
    one_operator("InstanceNormalization", floats(4), floats(4)),
    one_operator("Equal", np.float32(0)),
    one_operator("Expand", ints(2, 1, 1, 1)),
    one_operator("Pow", np.float32(2)),
    of_constants("ConstantOfShape", ints(2, 3), value=numpy_helper.from_array(np.float32([4]))),
    of_constants("Range", np.int64(1), np.int64(9), np.int64(3)),
    of_constants("Range", np.float32(0), np.float32(3), np.float32(1)),
    of_constants("Sqrt", abs(floats(3))),
    of_constants("Where", floats(3) > 0, floats(3), floats(2, 1)),
    one_operator("Resize", None, TWICE, mode="linear"),
    one_operator("Resize", None, None, ints(1, 4, 14, 4), nearest_mode="round_prefer_ceil"),
    one_operator("Resize", None, np.float32([1, 1, 1.5, 0.7]), mode="linear"),
    one_operator("LeakyRelu", alpha=0.3),
    one_operator("BatchNormalization", floats(4), floats(4), floats(4), abs(floats(4)) + 1, epsilon=0.1),
    one_operator("Clip", None, np.float32(0.5)),
    one_operator("Clip", np.float32(0), np.float32(0.5)),
    one_operator("Concat", floats(1, 2, 7, 6), axis=1),
    one_operator("Conv", floats(6, 2, 3, 3), floats(6), group=2, strides=[2, 2], auto_pad="SAME_UPPER"),
    one_operator("Conv", floats(2, 4, 3, 2), auto_pad="VALID"),
    one_operator("Gather", ints(2, -1), axis=2),
    one_operator("MatMul", floats(6, 3)),
    one_operator("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    one_operator("MaxPool", kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2]),
    one_operator("MaxPool", kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER"),
    one_operator("Pad", ints(0, 0, 1, 2, 0, 1, 3, 0), np.float32(2)),
    one_operator("ReduceMean", ints(2, 3), keepdims=0),
    one_operator("ReduceMean", axes=[1], opset=13),
    one_operator("Reshape", ints(0, -1, 6)),
    one_operator("Resize", None, TWICE, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    one_operator("Resize", None, None, ints(1, 4, 5, 9), mode="linear"),
    one_operator("Resize", None, TWICE, mode="linear", coordinate_transformation_mode="align_corners"),
    one_operator("Resize", None, TWICE, mode="linear", coordinate_transformation_mode="asymmetric"),
    one_operator("Resize", None, None, ints(1, 4, 3, 12)),
    one_operator("Slice", ints(1, -1), ints(2**62, -(2**62)), ints(2, 1), ints(2, -1)),
    one_operator("Softmax", axis=1),
    one_operator("Split", ints(1, 3), outputs=2, axis=1),
    one_operator("Split", outputs=2, num_outputs=2, axis=2),
    one_operator("Transpose", perm=[0, 2, 3, 1]),
    one_operator("Unsqueeze", ints(0, -1)),
]
