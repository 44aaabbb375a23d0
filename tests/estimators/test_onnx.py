import copy

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from bodyveil.errors import ModelError
from bodyveil.estimators.graphs.onnx import read_onnx
from bodyveil.estimators.graphs.onnx_operators import _OPERATORS
from tests.estimators.onnx_files import CASES, SHAPE, TWICE, floats, model_of, one_operator


def loaded(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return read_onnx(folder / "model.onnx")


def assert_agrees(model, folder, shape=SHAPE):
    x = floats(*shape)
    theirs = ReferenceEvaluator(model).run(None, {"x": x})
    for ours, expected in zip(loaded(model, folder)(torch.tensor(x)), theirs, strict=True):
        np.testing.assert_allclose(ours.numpy(), expected, atol=2e-5, strict=True)


@pytest.mark.parametrize("model", CASES, ids=lambda model: model.graph.node[0].op_type)
def test_an_operator_agrees_with_onnx_s_reference(model, tmp_path):
    assert_agrees(model, tmp_path)


def test_gemm_agrees_and_no_operator_is_left_untested(tmp_path):
    assert_agrees(
        one_operator("Gemm", floats(5, 3), floats(5), transB=1, alpha=0.5, beta=2.0), tmp_path, (2, 3)
    )
    assert {model.graph.node[0].op_type for model in CASES} | {"Gemm"} == set(_OPERATORS)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(1, 3), st.integers(1, 2), st.integers(1, 2), st.tuples(*[st.integers(0, 2)] * 4))
def test_any_convolution_agrees(tmp_path_factory, kernel, stride, dilation, pads):
    geometry = {"strides": [stride, 1], "dilations": [1, dilation], "pads": list(pads)}
    model = one_operator("Conv", floats(3, 4, kernel, kernel), floats(3), **geometry)
    assert_agrees(model, tmp_path_factory.mktemp("onnx"))


@pytest.mark.parametrize(
    "activation",
    [
        [("Sigmoid", ["raw"], "gate"), ("Mul", ["raw", "gate"], "y")],
        [("Clip", ["raw", "zero", "six"], "y")],
        [("Relu", ["raw"], "once"), ("Sigmoid", ["once"], "gate"), ("Mul", ["once", "gate"], "y")],
    ],
)
def test_a_fused_activation_keeps_its_value_and_gradient(tmp_path, activation):
    nodes = [
        helper.make_node(kind, given, [y]) for kind, given, y in [("Conv", ["x", "w"], "raw"), *activation]
    ]
    model = model_of(nodes, {"w": 3 * floats(2, 4, 1, 1), "zero": np.float32(0), "six": np.float32(6)}, ["y"])
    assert_agrees(model, tmp_path)
    fast, x = loaded(model, tmp_path), torch.tensor(floats(*SHAPE), requires_grad=True)
    ours = torch.autograd.grad(fast(x)[0].sum(), x)
    plain = copy.deepcopy(fast).double()  # which takes torch's own convolution
    torch.testing.assert_close(ours, torch.autograd.grad(plain(x.double())[0].sum(), x))


def test_a_convolution_is_still_given_without_the_relu_that_was_fused_into_it(tmp_path):
    nodes = [
        helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(floats(2, 4, 1, 1))),
        helper.make_node("Conv", ["x", "w"], ["raw"]),
        helper.make_node("Relu", ["raw"], ["y"]),
    ]
    assert_agrees(model_of(nodes, {}, ["y", "raw"]), tmp_path)


def test_softmax_before_opset_13_runs_over_all_later_axes(tmp_path):
    (y,) = loaded(one_operator("Softmax", opset=11), tmp_path)(torch.tensor(floats(*SHAPE)))
    assert y.sum().item() == pytest.approx(1)


def test_gradients_reach_the_input(tmp_path):
    weight, x = floats(2, 4, 1, 1), torch.tensor(floats(*SHAPE), requires_grad=True)
    loaded(one_operator("Conv", weight), tmp_path)(x)[0].sum().backward()
    np.testing.assert_allclose(x.grad[0, :, 3, 3], weight.sum(0).ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (one_operator("NonMaxSuppression"), "operator NonMaxSuppression is not supported"),
        (one_operator("Relu", domain="com.example"), "com.example.Relu is not supported"),
        (one_operator("Resize", None, TWICE, mode="cubic"), "Resize is not supported with mode = cubic"),
        (one_operator("Conv", floats(1, 4, 2, 2), auto_pad="SAME_LOWER"), "auto_pad = SAME_LOWER"),
        (one_operator("Add", floats(1), broadcast=1), "broadcast = 1"),
        (one_operator("Relu", opset=9), "opset 9"),
        (one_operator("MaxPool", outputs=2, kernel_shape=[2, 2]), "output 'y1'"),
        (model_of([helper.make_node("Relu", ["later"], ["y"])], {}, ["y"]), "tensor 'later'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_supported_is_refused_by_name(model, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        loaded(model, tmp_path)


@pytest.mark.parametrize("inside_a_node", [False, True])
def test_weights_in_another_file_are_never_read(inside_a_node, tmp_path):
    (tmp_path / "beside.bin").write_bytes(floats(4).tobytes())
    tensor = onnx.TensorProto(name="c", dims=[4], data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="beside.bin")
    model = model_of([helper.make_node("Add", ["x", "c"], ["y"])], {}, ["y"])
    if inside_a_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["c"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    with pytest.raises(ModelError, match="without external data"):
        loaded(model, tmp_path)


@pytest.mark.parametrize(
    "data", [b"", b"hello, world", b"PK\x03\x04" + bytes(40), CASES[-1].SerializeToString()[:30]]
)
def test_another_kind_of_file_is_refused(data, tmp_path):
    (tmp_path / "other.onnx").write_bytes(data)
    with pytest.raises(ModelError, match=r"other\.onnx: it is not an ONNX file"):
        read_onnx(tmp_path / "other.onnx")
