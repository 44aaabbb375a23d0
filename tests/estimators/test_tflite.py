"""Small TFLite files, written here and run by both our reader and Google's LiteRT."""

import flatbuffers
import numpy as np
import pytest
import torch

from bodyveil.errors import ModelError
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.graphs.tflite import parse_tflite
from bodyveil.estimators.graphs.tflite_operators import ELEMENTWISE, WITH_OPTIONS

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("ai_edge_litert.interpreter")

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
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def by_litert(data, x):
    run = litert.Interpreter(model_content=data, num_threads=1)
    run.allocate_tensors()
    run.set_tensor(0, x)
    run.invoke()
    return [run.get_tensor(output["index"]) for output in run.get_output_details()]


def by_us(data, x):
    outputs = parse_tflite(data, "test")(torch.tensor(x).float().permute(0, 3, 1, 2))
    return [(y.permute(0, 2, 3, 1) if y.ndim == 4 else y).numpy() for y in outputs]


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


@pytest.mark.parametrize("data", CASES)
def test_an_operator_agrees_with_litert(data, request):
    x = abs(floats(*SHAPE)) if "SQRT" in request.node.name else floats(*SHAPE)
    for ours, theirs in zip(by_us(data, x), by_litert(data, x), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-4, strict=True)


def test_no_operator_in_the_tables_is_left_untested():
    assert {one.id for one in CASES} | {"QUANTIZE"} >= ELEMENTWISE.keys() | WITH_OPTIONS.keys()


def test_a_quantised_network_agrees_to_one_step_and_has_a_gradient():
    file, scales, step = File(), np.linspace(0.002, 0.004, 5), 0.02
    source = file.tensor(SHAPE, "uint8", scale=0.01, zero=100)
    signed = file.operator("QUANTIZE", [source], [file.tensor(SHAPE, "int8", scale=0.01, zero=-28)])
    weight = file.constant(RANDOM.integers(-127, 127, (5, 3, 3, 4), np.int8), scale=scales)
    bias = file.constant(RANDOM.integers(-9000, 9000, 5, np.int32), scale=0.01 * scales)
    result = file.tensor((1, 7, 6, 5), "int8", scale=step, zero=-128)
    file.operator("CONV_2D", [signed, weight, bias], [result], "Conv2D", **window(1))
    data = file.bytes([file.operator("DEQUANTIZE", [result], [file.tensor((1, 7, 6, 5))])])

    levels = RANDOM.integers(0, 256, SHAPE, np.uint8)
    (ours,), (theirs,) = by_us(data, levels), by_litert(data, levels)
    assert 0.2 < (theirs == 0).mean() < 0.8  # the limits stand for a ReLU
    assert abs(ours - theirs).max() < 1.01 * step and abs(ours - theirs).mean() < 0.02 * step
    x = torch.full((1, 4, 7, 6), 128.0, requires_grad=True)
    assert torch.autograd.grad(parse_tflite(data, "test")(x)[0].sum(), x)[0].abs().min() > 0


def test_an_unsupported_operator_is_refused_by_name_when_it_is_needed():
    file = File()
    inner = file.operator("RELU", [file.tensor(SHAPE)], [file.tensor(SHAPE)])
    data = file.bytes([file.operator("COS", [inner], [file.tensor(SHAPE)])])
    with pytest.raises(ModelError, match=r"mine\.tflite: its operator COS is not supported"):
        parse_tflite(data, "mine.tflite")
    graph, x = parse_tflite(data, "mine.tflite", whole=False), torch.tensor([-1.0, 2.0])
    assert graph(x, ["t1"])[0].tolist() == [0, 2]
    with pytest.raises(ModelError, match="COS"):
        graph(x)


def test_a_file_that_is_cut_off_is_refused():
    data = CASES[0].values[0]
    for length in range(0, len(data) - 40, 23):
        with pytest.raises(ModelError, match="Cannot read"):
            parse_tflite(data[:length], "cut.tflite")


@pytest.mark.parametrize("order", [(1, 17, "guesses", "offsets"), ("offsets", "guesses", 17, 1)])
def test_movenet_s_heads_are_found_by_their_place(tmp_path, order):
    file, heads = File(), {}
    image = file.operator("CAST", [file.tensor((1, 8, 8, 3), "uint8")], [file.tensor((1, 8, 8, 3))])
    for head in order:
        channels = head if isinstance(head, int) else 34
        weights = (
            np.zeros((channels, 1, 1, 3), np.float32),
            np.full(channels, 3 if head == "guesses" else 0, np.float32),
        )
        heads[head] = file.operator(
            "CONV_2D", [image, *weights], [file.tensor((1, 8, 8, channels))], "Conv2D", **window(1)
        )
    cells = file.operator("ARG_MAX", [heads[1], heads[17], heads["guesses"]], [file.tensor((17,), "int32")])
    answer = file.operator("GATHER_ND", [heads["offsets"], cells], [file.tensor((1, 1, 17, 3))])
    (tmp_path / "model.tflite").write_bytes(file.bytes([answer]))
    (movenet,) = observers_named([str(tmp_path / "model.tflite")], "cpu")
    (person,) = movenet.find(np.zeros((80, 80, 3), np.uint8))
    assert movenet.models == ("movenet:model.tflite",)
    np.testing.assert_allclose(person.keypoints.xy, 10 * (4 + 3))
