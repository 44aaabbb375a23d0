import subprocess
from fractions import Fraction

import cv2
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from benchmarks import mobilenet_openpose
from benchmarks.openpose import score
from benchmarks.support import real_mediapipe
from bodyveil.errors import ModelError, UsageError
from bodyveil.estimators.catalog import pose_estimator
from bodyveil.estimators.graphs.onnx import read_onnx
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.estimators.openpose.decode import JOINTS, LIMBS, decode, find_peaks
from bodyveil.estimators.openpose.network import MakersNetwork, read_makers_network
from bodyveil.estimators.openpose.pose import OpenPose
from bodyveil.estimators.protocols import HeatmapEstimator

CELLS = np.stack(np.meshgrid(np.arange(60) + 0.5, np.arange(46) + 0.5), -1)
RIGHT_SIDE = {"eye": (-1, 3), "ear": (-3, 4), "shoulder": (-4, 10), "elbow": (-7, 16), "wrist": (-9, 22)}
RIGHT_SIDE |= {"hip": (-3, 23), "knee": (-3, 31), "ankle": (-3, 39)}
SKELETON = {"nose": (0, 5), "neck": (0, 10)} | {
    f"{side}_{joint}": (sign * x, y)
    for joint, (x, y) in RIGHT_SIDE.items()
    for side, sign in (("right", 1), ("left", -1))
}


@pytest.fixture(scope="module")
def mobilenet():
    return pose_estimator(f"OpenPose:{mobilenet_openpose.onnx_path()}", "cpu")


def peak_at(xy):
    return np.exp(-((CELLS - xy) ** 2).sum(-1) / 2).astype(np.float32)


def drawn(*offsets):
    """The maps and fields that the network is trained to give, for the skeleton at each offset."""
    maps, fields = np.zeros((18, 46, 60), np.float32), np.zeros((38, 46, 60), np.float32)
    for offset in offsets:
        place = {joint: np.add(xy, offset) for joint, xy in SKELETON.items()}
        maps = np.maximum(maps, [peak_at(place[joint]) for joint in JOINTS])
        for (start, end), channel in LIMBS.items():
            length = np.linalg.norm(place[end] - place[start])
            x, y = (place[end] - place[start]) / length
            along, across = (CELLS - place[start]) @ (x, y), (CELLS - place[start]) @ (-y, x)
            fields[channel : channel + 2, (abs(across) < 1) & (along > -1) & (along < length + 1)] = [
                [x],
                [y],
            ]
    return maps, fields


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(3, 57), st.floats(3, 43))
def test_a_peak_is_found_once_and_between_cells(x, y):
    (peak,) = find_peaks(peak_at((x, y)))
    np.testing.assert_allclose(peak[:2], (x, y), atol=0.1)


def test_fields_group_interleaved_people():
    offsets = [(20.3, 1), (27, 2.6)]
    people = sorted(decode(*drawn(*offsets)), key=lambda person: person.keypoints["neck"][0])
    for person, offset in zip(people, offsets, strict=True):
        np.testing.assert_allclose(
            person.keypoints.xy, [np.add(SKELETON[j], offset) for j in JOINTS], atol=0.1
        )


def test_peaks_without_fields_are_nobody_and_a_lost_hip_takes_its_leg_along():
    maps, fields = drawn((30, 1))
    assert decode(maps, -fields) == []
    maps[JOINTS.index("right_hip")] = 0
    (person,) = decode(maps, fields)
    missing = {joint for joint, sure in zip(JOINTS, person.keypoints.confidence, strict=True) if not sure}
    assert missing == {"right_hip", "right_knee", "right_ankle"}


def test_maps_full_of_noise_give_a_bounded_number_of_peaks():
    assert len(find_peaks(np.random.default_rng(0).random((46, 164), np.float32))) == 64


def test_the_converted_network_agrees_with_opencv_on_the_original(astronaut, tmp_path):
    if not real_mediapipe.PYTHON.exists():
        pytest.skip("needs MediaPipe's environment, whose OpenCV 4 still reads TensorFlow graphs")
    bgr = cv2.resize(astronaut, (200, 184))[None, :, :, ::-1].astype(np.float32)
    np.save(tmp_path / "in.npy", bgr.transpose(0, 3, 1, 2).copy())
    script = (
        "import cv2, numpy, sys; network = cv2.dnn.readNetFromTensorflow(sys.argv[1]);"
        "network.setInput(numpy.load('in.npy')); numpy.save('out.npy', network.forward())"
    )
    command = [real_mediapipe.PYTHON, "-I", "-c", script, mobilenet_openpose.tensorflow_path()]
    subprocess.run(command, cwd=tmp_path, check=True)
    (ours,) = read_onnx(mobilenet_openpose.onnx_path())(torch.tensor(bgr))
    assert ours[..., :18].max() > 0.5
    np.testing.assert_allclose(ours.permute(0, 3, 1, 2), np.load(tmp_path / "out.npy"), atol=1e-4)


def test_real_weights_and_mediapipe_agree_on_an_off_centre_person(mobilenet, astronaut):
    wide, joints = (
        np.pad(astronaut, [(0, 30), (301, 0), (0, 0)]),
        ["nose", "left_eye", "right_eye", "left_shoulder"],
    )
    ours, theirs = (model.find(wide)[0].keypoints.pick(joints).xy for model in (mobilenet, MediaPipePose()))
    assert isinstance(mobilenet, HeatmapEstimator)
    assert np.linalg.norm(ours - theirs, axis=1).max() < 20


@pytest.mark.parametrize("shape", [(300, 200), (1, 1), (2, 5000), (5000, 2)])
def test_nobody_is_found_on_a_blank_of_any_shape(mobilenet, shape):
    assert mobilenet.find(np.full((*shape, 3), 200, np.uint8)) == []


def test_real_weights_match_coco_s_labels(mobilenet, shared_data):
    result = score(
        mobilenet, shared_data / "coco", (shared_data / "coco" / "solo.txt").read_text().split()[:12]
    )
    assert np.mean(result.placed) > 0.75
    assert np.abs(np.median(result.offsets, axis=0)).max() < 2


@pytest.fixture(scope="module")
def makers_weights():
    """The layout of the real file. Each tensor repeats one number, so it takes no room on disk."""
    with torch.device("meta"):
        layout = MakersNetwork().state_dict()
    return {name: torch.tensor(1e-4).expand(tensor.shape) for name, tensor in layout.items()}


def test_the_makers_network_has_their_layers(makers_weights):
    assert sum(tensor.numel() for tensor in makers_weights.values()) == 52_311_446
    assert makers_weights["conv4_4_CPM.weight"].shape == (128, 256, 3, 3)
    assert makers_weights["conv5_5_CPM_L1.weight"].shape == (38, 512, 1, 1)
    assert makers_weights["Mconv1_stage6_L2.weight"].shape == (128, 185, 7, 7)


def test_the_makers_file_loads_and_its_second_branch_gives_the_maps(makers_weights, tmp_path):
    weights = makers_weights | {"Mconv7_stage6_L2.bias": torch.arange(19.0)}
    torch.save(weights, tmp_path / "body_pose_model.pth", _use_new_zipfile_serialization=False)
    maps, fields = OpenPose(tmp_path / "body_pose_model.pth", "cpu")._run(torch.rand(1, 3, 16, 24))
    assert fields.shape == (38, 2, 3)
    np.testing.assert_allclose(maps[:, 0, 0], np.arange(19), atol=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda all_: {k: v for k, v in all_.items() if k != "conv2_1.bias"},
            "lacks 1 of the 184 .* conv2_1.bias",
        ),
        (lambda all_: all_ | {"conv1_1.bias": torch.zeros(3)}, r"conv1_1.bias is \[3\], not \[64\]"),
        (lambda all_: [1, 2], "lacks 184"),
        (lambda all_: all_ | {"extra": Fraction(1, 2)}, "not a whole torch file of plain weights"),
    ],
)
def test_a_wrong_torch_file_names_what_is_wrong(makers_weights, change, cause, tmp_path):
    torch.save(change(makers_weights), tmp_path / "wrong.pth")
    with pytest.raises(ModelError, match=cause):
        read_makers_network(tmp_path / "wrong.pth")


def pooling_network(path, *channels, shape=(1, 3, 64, 96)):
    """Channels first, of a fixed size. Every output is the first input channel, an eighth as large."""
    nodes = [helper.make_node("Conv", ["x", f"w{n}"], [f"y{n}"], strides=[8, 8]) for n in channels]
    weights = [numpy_helper.from_array(np.float32([[[[1]], [[0]], [[0]]]] * n), f"w{n}") for n in channels]
    source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    outputs = [helper.make_empty_tensor_value_info(f"y{n}") for n in channels]
    onnx.save(helper.make_model(helper.make_graph(nodes, "test", [source], outputs, weights)), path)
    return path


@pytest.mark.parametrize("channels", [(57,), (38, 19)])
def test_a_channels_first_file_is_fed_as_the_makers_network_is(channels, tmp_path):
    blue = torch.tensor([0.0, 0, 1]).reshape(1, 3, 1, 1).expand(1, 3, 200, 100)
    heatmaps = OpenPose(pooling_network(tmp_path / "net.onnx", *channels), "cpu").heatmaps(blue, None)
    np.testing.assert_allclose(heatmaps.maps[0, 0], [255 / 256 - 0.5] * 4 + [0] * 8, atol=1e-6)
    np.testing.assert_allclose(heatmaps.frame.to_photo(np.array([4, 8])), [100, 200])


def test_a_wrong_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"19 heatmaps and 38 affinity fields.*\[78\]"):
        OpenPose(pooling_network(tmp_path / "body25.onnx", 78))
    with pytest.raises(ModelError, match="must take one colour image"):
        OpenPose(pooling_network(tmp_path / "table.onnx", 57, shape=(1, 10)))
    with pytest.raises(ModelError, match="There is no file"):
        pose_estimator(f"openpose:{tmp_path / 'absent.pth'}")
    with pytest.raises(UsageError, match="needs its weights"):
        pose_estimator("openpose")
    with pytest.raises(UsageError, match=r"mediapipe-heavy.*openpose:FILE"):
        pose_estimator("alphapose")
