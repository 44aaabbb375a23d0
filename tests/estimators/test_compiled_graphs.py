import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from bodyveil.estimators.graphs import operations
from bodyveil.estimators.graphs.compiled.graph import CompiledGraph
from bodyveil.estimators.graphs.graph import Graph, Node
from bodyveil.estimators.graphs.softened import softened
from bodyveil.estimators.graphs.tflite import read_tflite
from bodyveil.estimators.tensors import to_image
from bodyveil.estimators.weights import weights_path


def chain(steps, channels, size):
    """Each step is a function, or a function and its constants."""
    nodes, constants = [], {}
    for i, step in enumerate(steps):
        run, *weights = step if isinstance(step, tuple) else (step,)
        named = {f"{i}.{j}": weight for j, weight in enumerate(weights)}
        constants |= named
        nodes.append(Node(run, (str(i), *named), str(i + 1)))
    return Graph(nodes, constants, "0", [nodes[-1].output], (1, channels, *size))


def with_gradient(graph, x, wanted=None):
    x, random = x.clone().requires_grad_(), torch.Generator().manual_seed(0)
    outputs = graph(x, wanted)
    sum((y * torch.randn(y.shape, generator=random)).sum() for y in outputs).backward()
    return [*outputs, x.grad]


def exported(graph):
    return {name for trunk in graph._trunks.values() for name in trunk.ends}


def assert_agrees(plain, x, ends=None):
    compiled = CompiledGraph(plain)
    torch.testing.assert_close(with_gradient(compiled, x), with_gradient(plain, x), atol=2e-4, rtol=1e-4)
    torch.testing.assert_close(compiled(x), plain(x), atol=2e-4, rtol=1e-4)
    assert exported(compiled) == set(plain.outputs if ends is None else ends)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_any_convolution_agrees_with_torch(data):
    torch.manual_seed(0)
    kernel = data.draw(st.tuples(st.integers(1, 5), st.integers(1, 5)))
    stride, depthwise = data.draw(st.sampled_from([1, 2])), data.draw(st.booleans())
    padding = []
    for extent in kernel[::-1]:
        before = data.draw(st.integers(0, extent - 1))
        after = (
            st.integers(0, extent - 1)
            if stride == 1
            else st.integers(max(extent - 2 - before, 0), extent - 1 - before)
        )
        padding += [before, data.draw(after)]
    activation = data.draw(st.sampled_from(["none", "relu6"]))
    run = partial(operations.convolve, stride=(stride, stride), padding=tuple(padding), activation=activation)
    weight = torch.randn(3, 1, *kernel) if depthwise else torch.randn(5, 3, *kernel)
    assert_agrees(chain([(run, weight, torch.randn(len(weight)))], 3, (8, 12)), 3 * torch.randn(1, 3, 8, 12))


def doubled(x):
    return operations.resize(
        x, [*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]], mode="linear", grid="half_pixel", rounding="floor"
    )


@pytest.mark.parametrize(
    "steps",
    [
        [doubled],
        [
            doubled,
            (
                partial(operations.convolve, activation="relu6"),
                torch.arange(-6.0, 6).sin().view(3, 4, 1, 1),
                torch.ones(3),
            ),
        ],
        [partial(operations.depth_to_space, block=2)],
        [partial(operations.max_pool, kernel=(2, 2), stride=(2, 2))],
        [partial(functional.pad, pad=(0, 0, 0, 0, 0, 3))],
        [lambda x: functional.relu6(x + x)],
    ],
)
def test_the_other_layers_agree_with_torch_on_a_batch_with_ties(steps):
    torch.manual_seed(0)
    assert_agrees(chain(steps, 4, (6, 10)), torch.randint(-2, 5, (2, 4, 6, 10)) + 0.25)


@pytest.mark.parametrize(
    "other",
    [
        torch.sigmoid,
        lambda x: x * 2,
        lambda x: x + 1,
        lambda x: x.mean(1),
        lambda x: x.permute(0, 1, 3, 2),
        lambda x: torch.cat([x, x]),
    ],
)
def test_what_cannot_be_exported_is_left_to_torch(other):
    assert_agrees(
        chain([doubled, other, functional.relu6], 2, (4, 4)),
        torch.linspace(-1, 2, 32).view(1, 2, 4, 4),
        ends=["1"],
    )


def test_a_softened_relu_keeps_its_values_and_ramps_its_gradient():
    graph = chain([partial(operations.soft_relu6, ramp=2.0)], 1, (1, 7))
    for one in (graph, CompiledGraph(graph)):
        x = torch.tensor([[[[-3, -0.5, 0, 0.5, 3, 6.5, 9]]]], requires_grad=True)
        (y,) = one(x)
        assert y.flatten().tolist() == [0, 0, 0, 0.5, 3, 6, 6]
        expected = [0, 0.25, 0.5, 0.75, 1, 0.25, 0]
        assert torch.autograd.grad(y.sum(), x)[0].flatten().tolist() == pytest.approx(expected, abs=0.005)


def test_the_softened_detector_gives_the_same_scores_and_one_gradient_on_both_paths(astronaut):
    plain, x = read_tflite(weights_path("pose_detection.tflite")), to_image(cv2.resize(astronaut, (224, 224)))
    (scores, true), (in_torch, soft), (in_litert, exported_soft) = (
        with_gradient(graph, x, plain.outputs[1:])
        for graph in (plain, softened(plain), CompiledGraph(softened(plain)))
    )
    torch.testing.assert_close([in_torch, in_litert], [scores, scores], atol=0.01, rtol=1e-4)
    assert (exported_soft - soft).norm() < 0.03 * soft.norm() < 0.3 * (true - soft).norm()


def test_a_rough_pass_is_close_and_leaves_those_without_a_gradient_exact(astronaut):
    plain, x = (
        read_tflite(weights_path("pose_detection.tflite")),
        to_image(cv2.resize(astronaut, (224, 224))) * 2 - 1,
    )
    rough, results = CompiledGraph(softened(plain), rough=True), []
    for graph in (softened(plain), rough):
        best = graph(x.requires_grad_(), plain.outputs[1:])[0].logsumexp(1).sum()
        results.append((best.item(), torch.autograd.grad(best, x)[0].flatten()))
    (exact, slope), (near, rough_slope) = results
    assert 1e-4 < abs(near - exact) < 0.2 and torch.cosine_similarity(slope, rough_slope, 0) > 0.95
    assert rough(x.detach(), plain.outputs[1:])[0].logsumexp(1).item() == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("name", ["pose_detection", "pose_landmark_lite", "pose_landmark_heavy"])
def test_mediapipes_networks_agree_with_torch(name, astronaut):
    plain = read_tflite(weights_path(f"{name}.tflite"))
    compiled, x = CompiledGraph(plain), to_image(cv2.resize(astronaut, plain.input_shape[2:]))
    *ours, gradient = with_gradient(compiled, x, plain.outputs[:4])
    *theirs, expected = with_gradient(plain, x, plain.outputs[:4])
    assert all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in zip(ours, theirs, strict=True))
    assert (gradient - expected).norm() < 0.03 * expected.norm()  # rounding flips a few of the ReLUs
    left = plain._plan(plain.outputs[:4], frozenset(exported(compiled)))
    assert not any(node.operator == "Conv" for node, _ in left)


def small():
    torch.manual_seed(0)
    return chain([(partial(operations.convolve, activation="relu6"), torch.randn(4, 3, 3, 3))], 3, (8, 8))


def test_passes_may_overlap_in_time_and_across_threads():
    plain, images = small(), list(torch.randn(16, 1, 3, 8, 8))
    compiled = CompiledGraph(plain)

    def gradients(graph):
        inputs = [x.clone().requires_grad_() for x in images]
        return torch.autograd.grad(sum(graph(x)[0].square().sum() for x in inputs), inputs)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(gradients, [compiled] * 8):
            torch.testing.assert_close(result, gradients(plain), atol=1e-3, rtol=1e-4)


def test_changed_copied_and_trained_weights_count():
    compiled, x = CompiledGraph(small()), torch.randn(1, 3, 8, 8)
    (before,) = compiled(x)
    twin = copy.deepcopy(compiled)
    torch.testing.assert_close(twin(x)[0], before)
    (weight,) = compiled.constants().values()
    weight.requires_grad_()
    compiled(x)[0].sum().backward()
    assert weight.grad.any()
    weight.requires_grad_(False).zero_()
    assert before.any() and not compiled(x)[0].any()


def test_litert_prints_nothing():
    script = (
        "import sys, numpy; from bodyveil.estimators.graphs.compiled.program import Program, Value\n"
        "x = Value((1,)); run = Program([x], [Value((1,), 'RELU6', [x])], 1)\n"
        "print(*run([numpy.float32([9])]), file=sys.stderr)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == "6.0\n"
