"""Every model that `--against` takes, on real weights wherever they can be had."""

import os
import shutil
import zipfile

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from typer.testing import CliRunner

from benchmarks import makers, mobilenet_openpose, movenet_lightning, yolo11n_pose
from benchmarks.support.real_weights import Builder
from bodyveil.attacks.hiding.shots import Framing, Shots
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body, true_person
from bodyveil.cli.main import app
from bodyveil.errors import ModelError, UsageError
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.graphs.onnx import read_onnx
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.estimators.weights import weights_path
from bodyveil.measures.kept import joints_kept, outline_kept
from bodyveil.measures.verdict import Adversaries, Judge, Subjects
from bodyveil.photos.frames import Box, Frame, shrunk
from bodyveil.photos.photo import Photo

SIZE = (270, 400)
WHOLE = Box(0, 0, *SIZE)


def observer(name):
    (only,) = observers_named([str(name)], "cpu")
    return only


def saved(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def small_model(path, operator, *constants, shape=(1, 3, 64, 64), **attributes):
    op = Builder()
    source = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    return saved(op.model(source, {op(operator, "x", *constants, **attributes): [None]}), path)


def bundle(path, detector="pose_detection.tflite", landmarks="pose_landmark_lite.tflite"):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(weights_path(detector), "pose_detector.tflite")
        archive.write(weights_path(landmarks), "pose_landmarks_detector.tflite")
    return path


def from_movenet(path, points):
    """A model of no known kind: MoveNet's heatmaps alone, or their soft maxima as y and x from 0 to 1."""
    model, op = onnx.load(movenet_lightning.onnx_path()), Builder()
    op.nodes, op.constants = list(model.graph.node), list(model.graph.initializer)
    sizes = {stored.name: stored.dims[0] for stored in op.constants if stored.dims}
    (result,) = (node.output[0] for node in op.nodes if node.op_type == "Conv" and sizes[node.input[1]] == 17)
    if points:
        shares = op("Softmax", op("Mul", op("Reshape", result, [1, 17, -1]), 4.0))
        result = op("MatMul", shares, np.indices((48, 48)).reshape(2, -1).T / 48)
    return saved(op.model(model.graph.input[0], {result: [None]}), path)


@pytest.fixture(scope="module")
def drawn():
    camera, random = Camera.typical(SIZE), np.random.default_rng(5)
    body = sample_body(random, camera, kind="standing", most_turn_deg=15)
    return render_photo(body, camera, random), true_person(body, camera)


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        "yolo": f"yolo:{yolo11n_pose.onnx_path()}",
        "yolo-fixed": f"YOLO:{yolo11n_pose.onnx_path(320)}",
        "movenet": f"movenet:{movenet_lightning.onnx_path()}",
        "openpose": f"openpose:{mobilenet_openpose.onnx_path()}",
        "selfie": "Selfie",
        "bundle": bundle(folder / "pose.task"),
        "heatmaps": from_movenet(folder / "heatmaps.onnx", points=False),
        "keypoints": from_movenet(folder / "keypoints.onnx", points=True),
        "mask": shutil.copy(weights_path("selfie_segmentation.tflite"), folder / "Mask.TFLITE"),
    }


KINDS = ["yolo", "yolo-fixed", "movenet", "openpose", "selfie", "bundle", "heatmaps", "keypoints", "mask"]


@pytest.mark.parametrize("kind", KINDS)
def test_it_reads_a_person_whose_joints_and_outline_are_known(names, drawn, kind):
    pixels, truth = drawn
    seen = observer(names[kind]).sightings(pixels, [truth.box])
    assert {model for model, _ in seen} == set(observer(names[kind]).models)
    for _, person in seen:
        if kind in ("selfie", "mask"):
            assert not person.keypoints.confidence.any() and person.box.overlap(truth.box) > 0.6
            assert outline_kept(truth, person, WHOLE) > 0.6
        else:
            assert joints_kept(truth, person) > 0.6


@pytest.mark.parametrize("kind", KINDS)
def test_following_its_gradient_lowers_the_evidence(names, drawn, kind):
    (pixels, truth), model = drawn, observer(names[kind])
    shots = Shots(Photo(pixels), Frame.whole(SIZE), [], np.random.default_rng(0), torch.device("cpu"))
    change, distances, losses = torch.zeros(1, 3, *SIZE[::-1], requires_grad=True), [], []
    shot = shots.take(Framing("saved"), [truth], change)
    for _ in range(5):
        loss, distance = model.evidence(shot)
        change.data -= 2 * torch.autograd.grad(loss, change)[0].sign()
        losses.append(loss.item())
        distances.append(distance)
    assert distances[0] > 0 and losses[-1] < losses[0] and min(distances) < distances[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_thin_picture_and_a_person_outside_the_shot_are_no_trouble(names, drawn, kind):
    model, strip = observer(names[kind]), drawn[0][:3]
    away = drawn[1].through(Frame.of_box(Box(900, 900, 1170, 1300), SIZE))
    assert all(joints_kept(away, person) == 0 for _, person in model.sightings(strip, [away.box]))
    change = torch.zeros(1, 3, 3, SIZE[0], requires_grad=True)
    shots = Shots(Photo(strip), Frame.whole((SIZE[0], 3)), [], np.random.default_rng(0), torch.device("cpu"))
    loss, distance = model.evidence(shots.take(Framing("saved"), [away], change))
    assert distance < 0 and torch.autograd.grad(loss, change)[0].isfinite().all()


@pytest.mark.parametrize("kind", ["yolo-fixed", "movenet", "openpose", "selfie", "bundle", "keypoints"])
def test_the_verdict_fails_an_unchanged_photo_and_passes_one_without_the_person(names, drawn, kind):
    (pixels, truth), model = drawn, observer(names[kind])
    judge = Judge(
        Photo(pixels), Subjects({1: truth}, [1]), Adversaries([model]), ["mirrored"], np.random.default_rng(0)
    )
    empty = np.tile(pixels[:, :1], (1, SIZE[0], 1))
    for saved_pixels, defeated in ((pixels, False), (empty, True)):
        verdicts = {trial.model: trial.defeated for trial in judge.trials(Photo(saved_pixels))}
        assert verdicts == dict.fromkeys(model.models, defeated)


def test_movenet_is_decoded_as_the_file_decodes_itself(names, astronaut):
    pixels, model = shrunk(astronaut, 192), onnx.load(movenet_lightning.onnx_path())
    # ONNX's reference convolution is slow, so it is given only the decoding.
    graph = read_onnx(movenet_lightning.onnx_path(), whole=False)
    heads = observer(names["movenet"])._names
    values = graph(torch.tensor(pixels[None]).float(), heads)
    decoding = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model)).extract_model(
        heads, list(graph.outputs)
    )
    (theirs,) = ReferenceEvaluator(decoding).run(
        None, {name: x.numpy() for name, x in zip(heads, values, strict=True)}
    )
    (ours,) = observer(names["movenet"]).find(pixels)
    np.testing.assert_allclose(ours.keypoints.xy, 192 * theirs[0, 0, :, 1::-1], atol=0.1)
    np.testing.assert_allclose(ours.keypoints.confidence, theirs[0, 0, :, 2], atol=1e-3)


def test_yolo_finds_each_of_two_people_once_and_spares_the_other(names, drawn):
    (pixels, truth), yolo = drawn, observer(names["yolo"])
    pair, size = np.hstack([pixels, pixels]), (2 * SIZE[0], SIZE[1])
    second = truth.through(Frame.of_box(Box(SIZE[0], 0, *size), SIZE))
    found = sorted(yolo.find(pair), key=lambda person: person.box.left)
    assert [joints_kept(*both) > 0.7 for both in zip((truth, second), found, strict=True)] == [True, True]
    change = torch.zeros(1, 3, *size[::-1], requires_grad=True)
    shots = Shots(Photo(pair), Frame.whole(size), [second], np.random.default_rng(0), torch.device("cpu"))
    (gradient,) = torch.autograd.grad(yolo.evidence(shots.take(Framing("saved"), [truth], change))[0], change)
    assert gradient[..., : SIZE[0]].norm() > 3 * gradient[..., SIZE[0] :].norm()


def test_the_segmenter_and_a_bundle_agree_with_the_real_mediapipe(real_mediapipe, astronaut, drawn):
    comparisons = list(makers.mediapipe([astronaut, drawn[0]]))
    assert [len(values) for _, values in comparisons] == [2, 2, 2]
    assert max(max(values) for _, values in comparisons) < 0.015


def test_a_bundle_runs_its_own_networks(names, drawn):
    ((name, person),) = observer(names["bundle"]).sightings(drawn[0], [])[:1]
    lite, full = (MediaPipePose(variant, "cpu").find(drawn[0])[0] for variant in ("lite", "full"))
    errors = [abs(person.keypoints.xy - other.keypoints.xy).mean() for other in (lite, full)]
    assert name == "mediapipe:pose.task" and errors[0] < errors[1]


@pytest.mark.parametrize("kind", ["yolo", "movenet", "openpose"])
def test_a_bare_path_is_recognised_and_counts_once(names, kind):
    (both,) = observers_named([names[kind].partition(":")[2], names[kind]], "cpu")
    assert both.models[0].startswith(f"{kind}:")


def test_a_model_is_loaded_once_until_its_file_changes(tmp_path):
    path = shutil.copy(movenet_lightning.onnx_path(), tmp_path / "a: b.onnx")
    first = observer(path)
    assert observer(path) is first
    os.utime(path, (1, 1))
    assert observer(path) is not first


def test_all_is_the_built_in_models_and_every_file_in_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BODYVEIL_MODELS", str(tmp_path))
    shutil.copy(movenet_lightning.onnx_path(), tmp_path / "mine.ONNX")
    shutil.copy(weights_path("face_landmark.tflite"), tmp_path)
    for ignored in ("._mine.onnx", "notes.txt", "alexnet.pth"):
        (tmp_path / ignored).write_text("no model")
    covered = [model for one in observers_named(["mediapipe", "ALL"], "cpu") for model in one.models]
    assert {"mediapipe-full", "selfie-general", "movenet:mine.ONNX"} <= set(covered)
    assert len(covered) == len(set(covered)) and "mediapipe-full-given-box" not in covered
    assert "mine.ONNX" in CliRunner().invoke(app, ["models"]).stdout
    (tmp_path / "broken.onnx").write_text("no model")
    with pytest.raises(ModelError, match=r"broken\.onnx"):
        observers_named(["all"], "cpu")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("alphapose", "Unknown model 'alphapose'"),
        ("", "Unknown"),
        ("a\0.onnx", "cannot be the name"),
        ("yolo", "yolo:FILE"),
        ("selfie:x", "Unknown"),
        ("yolo11n-pose.pt", "ONNX"),
    ],
)
def test_a_wrong_name_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        observers_named(["mediapipe", name], "cpu")


def test_a_wrong_file_is_refused_with_its_cause(tmp_path):
    yolo, movenet = yolo11n_pose.onnx_path(), movenet_lightning.onnx_path()
    (tmp_path / "text.task").write_text("no zip")
    (tmp_path / "yolo.pt").write_text("a pickle")
    zipfile.ZipFile(tmp_path / "hands.task", "w").close()
    refusals = {
        f"yolo:{tmp_path / 'absent.onnx'}": "absent.onnx: No such file",
        f"yolo:{tmp_path / 'yolo.pt'}": "neither an .onnx nor",
        f"yolo:{mobilenet_openpose.onnx_path()}": "gives 1x56xN, and this gives 1x16x24x57",
        f"yolo:{movenet}": "operator .* is not supported",
        f"movenet:{yolo}": "not a MoveNet SinglePose",
        small_model(tmp_path / "cos.onnx", "Cos"): "cos.onnx: its operator Cos is not supported",
        small_model(tmp_path / "rows.onnx", "Relu", shape=(1, 9)): "one colour image, but its input is 1x9",
        small_model(tmp_path / "vast.onnx", "Relu", shape=(1, 3, 9000, 9000)): "the limit is 2048",
        small_model(tmp_path / "colour.onnx", "Relu"): "It gives 1x3x64x64. Expected.*heatmaps",
        small_model(tmp_path / "grey.onnx", "ReduceMean", axes=[1]): "a mask, but does not find",
        small_model(tmp_path / "noise.onnx", "Conv", np.ones((17, 3, 1, 1))): "heatmaps, but does not find",
        weights_path("pose_landmark_lite.tflite"): "no model that can be judged",
        tmp_path / "text.task": "not a .task bundle",
        tmp_path / "hands.task": "no pose_detector.tflite",
        bundle(tmp_path / "face.task", landmarks="face_landmark.tflite"): "1x3x192x192, not 1x3x256x256",
    }
    for name, message in refusals.items():
        with pytest.raises(ModelError, match=message) as raised:
            observer(name)
        assert "\n" not in str(raised.value)
