"""Small TFLite files, written here and run by both our reader and Google's LiteRT."""

import numpy as np
import pytest
import torch
from ai_edge_litert import interpreter as litert

from bodyveil.errors import ModelError
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.graphs.tflite import parse_tflite
from bodyveil.estimators.graphs.tflite_operators import ELEMENTWISE, WITH_OPTIONS
from tests.estimators.tflite_files import CASES, RANDOM, SHAPE, File, floats, quantised, window


def by_litert(data, x):
    run = litert.Interpreter(model_content=data, num_threads=1)
    run.allocate_tensors()
    run.set_tensor(0, x)
    run.invoke()
    return [run.get_tensor(output["index"]) for output in run.get_output_details()]


def by_us(data, x):
    outputs = parse_tflite(data, "test")(torch.tensor(x).float().permute(0, 3, 1, 2))
    return [(y.permute(0, 2, 3, 1) if y.ndim == 4 else y).numpy() for y in outputs]


@pytest.mark.parametrize("data", CASES)
def test_an_operator_agrees_with_litert(data, request):
    x = abs(floats(*SHAPE)) if "SQRT" in request.node.name else floats(*SHAPE)
    for ours, theirs in zip(by_us(data, x), by_litert(data, x), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-4, strict=True)


def test_no_operator_in_the_tables_is_left_untested():
    assert {one.id for one in CASES} | {"QUANTIZE"} >= ELEMENTWISE.keys() | WITH_OPTIONS.keys()


def test_a_quantised_network_agrees_to_one_step_and_has_a_gradient():
    step = 0.02
    data = quantised(step)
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
