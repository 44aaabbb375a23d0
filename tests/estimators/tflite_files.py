"""Small TFLite files, one for each operator."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from bodyveil.estimators.graphs.tflite_operators import ELEMENTWISE

RANDOM = np.random.default_rng(0)
SHAPE = (1, 7, 6, 4)
SAME, VALID, RELU6 = 0, 1, 3


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def record(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


class File:
    def __init__(self):
        self.tensors, self.operators, self.codes, self.buffers = [], [], [], [record("Buffer")]

    def tensor(self, shape, kind="float32", data=None, scale=None, zero=0):
        self.buffers.append(record("Buffer", data=None if data is None else data.ravel().view(np.uint8)))
        tensor = record(
            "Tensor", shape=list(shape), buffer=len(self.buffers) - 1, name=f"t{len(self.tensors)}"
        )
        tensor.type = getattr(schema.TensorType, kind.upper())
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = record(
                "QuantizationParameters", scale=scales, zeroPoint=[zero] * len(scales)
            )
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, array, **quantisation):
        return self.tensor(array.shape, array.dtype.name, array, **quantisation)

    def operator(self, name, inputs, outputs, options=None, **fields):
        code = getattr(schema.BuiltinOperator, name)
        self.codes.append(record("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        inputs = [self.constant(one) if isinstance(one, np.ndarray) else one for one in inputs]
        operator = record("Operator", opcodeIndex=len(self.codes) - 1, inputs=inputs, outputs=outputs)
        if options:
            operator.builtinOptions = record(f"{options}Options", **fields)
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
        self.operators.append(operator)
        return outputs[0]

    def bytes(self, outputs):
        graph = record(
            "SubGraph", tensors=self.tensors, operators=self.operators, inputs=[0], outputs=outputs
        )
        model = record("Model", version=3, subgraphs=[graph], operatorCodes=self.codes, buffers=self.buffers)
        return packed(model)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def case(name, inputs=(0,), shape=SHAPE, options=None, count=1, **fields):
    file = File()
    file.tensor(SHAPE)
    outputs = [file.tensor(shape) for _ in range(count)]
    file.operator(name, inputs, outputs, options, **fields)
    return pytest.param(file.bytes(outputs), id=name)


def window(stride, padding=SAME, **more):
    return {"strideH": stride, "strideW": stride, "padding": padding, **more}


CASES = [
    *(case(name) for name in ELEMENTWISE.keys() - {"QUANTIZE"}),
    *(
        case(name, (0, floats(6, 1) + 4), options=name.title(), fusedActivationFunction=RELU6)
        for name in ("ADD", "SUB", "MUL", "DIV")
    ),
    *(case(name, (0, floats(4))) for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
    *(case(name, (0, ints(1, 2)), (1, 4), "Reducer") for name in ("MEAN", "SUM")),
    *(
        case(name, (0,), (1, 4, 3, 4), "Pool2D", **window(2, filterHeight=3, filterWidth=3))
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")
    ),
    *(
        case(name, (0, ints(12, 9)), (1, 12, 9, 4), options, **grid)
        for name, options in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        for grid in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    ),
    case("BATCH_MATMUL", (0, floats(3, 4)), (1, 7, 6, 3), "BatchMatMul", adjY=True),
    case("CONCATENATION", (0, floats(1, 7, 2, 4)), (1, 7, 8, 4), "Concatenation", axis=2),
    case("CONV_2D", (0, floats(5, 3, 3, 4), floats(5)), (1, 4, 3, 5), "Conv2D", **window(2)),
    case(
        "DEPTHWISE_CONV_2D",
        (0, floats(1, 3, 3, 8), floats(8)),
        (1, 5, 4, 8),
        "DepthwiseConv2D",
        **window(1, VALID, depthMultiplier=2),
    ),
    case("DEPTH_TO_SPACE", (0,), (1, 14, 12, 1), "DepthToSpace", blockSize=2),
    case("FULLY_CONNECTED", (0, floats(3, 168), floats(3)), (1, 3), "FullyConnected"),
    case("LEAKY_RELU", options="LeakyRelu", alpha=0.2),
    case("PACK", (0, 0), (1, 7, 2, 6, 4), "Pack", axis=2, valuesCount=2),
    case("PAD", (0, ints([0, 0], [1, 2], [0, 1], [0, 3])), (1, 10, 7, 7)),
    case("PRELU", (0, floats(1, 1, 4))),
    case("RESHAPE", (0, ints(1, 42, 4)), (1, 42, 4)),
    case("SLICE", (0, ints(0, 1, 2, 0), ints(1, -1, 2, 3)), (1, 6, 2, 3)),
    case("SOFTMAX", options="Softmax", beta=1.0),
    case("SQUEEZE", (0,), SHAPE[1:], "Squeeze", squeezeDims=[0]),
    case(
        "STRIDED_SLICE",
        (0, ints(0, 1, 2, 1), ints(1, 0, 3, 3), ints(1, 2, 1, 1)),
        (1, 3, 2),
        "StridedSlice",
        endMask=2,
        shrinkAxisMask=4,
    ),
    case("TRANSPOSE", (0, ints(0, 3, 1, 2)), (1, 4, 7, 6)),
    case(
        "TRANSPOSE_CONV",
        (ints(1, 14, 12, 2), floats(2, 4, 3, 4), 0, floats(2)),
        (1, 14, 12, 2),
        "TransposeConv",
        **window(2),
    ),
    case("UNPACK", (0,), SHAPE[:3], "Unpack", count=4, axis=3, num=4),
]
CASES.sort(key=lambda one: one.id)


def quantised(step):
    file, scales = File(), np.linspace(0.002, 0.004, 5)
    source = file.tensor(SHAPE, "uint8", scale=0.01, zero=100)
    signed = file.operator("QUANTIZE", [source], [file.tensor(SHAPE, "int8", scale=0.01, zero=-28)])
    weight = file.constant(RANDOM.integers(-127, 127, (5, 3, 3, 4), np.int8), scale=scales)
    bias = file.constant(RANDOM.integers(-9000, 9000, 5, np.int32), scale=0.01 * scales)
    result = file.tensor((1, 7, 6, 5), "int8", scale=step, zero=-128)
    file.operator("CONV_2D", [signed, weight, bias], [result], "Conv2D", **window(1))
    return file.bytes([file.operator("DEQUANTIZE", [result], [file.tensor((1, 7, 6, 5))])])


def sparse(shape=(2, 1, 1, 4)):
    """A convolution whose weight holds one value in each of its first two rows."""
    file = File()
    source = file.tensor(SHAPE)
    weight = file.tensor(shape, data=np.float32([2, 3]))
    segments, indices = (record("Int32Vector", values=values) for values in ([0, 1, 2], [1, 3]))
    kinds = dict.fromkeys(("arraySegmentsType", "arrayIndicesType"), schema.SparseIndexVector.Int32Vector)
    axes = [record("DimensionMetadata", denseSize=size) for size in shape[:3]]
    axes.append(record("DimensionMetadata", format=1, arraySegments=segments, arrayIndices=indices, **kinds))
    file.tensors[weight].sparsity = record(
        "SparsityParameters", traversalOrder=[0, 1, 2, 3], dimMetadata=axes
    )
    dense = file.operator("DENSIFY", [weight], [file.tensor(shape)])
    result = file.tensor((1, 7, 6, 2))
    return file.bytes([file.operator("CONV_2D", [source, dense, floats(2)], [result], "Conv2D", **window(1))])
