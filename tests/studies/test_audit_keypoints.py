"""Keypoint models, the catalog's models, and fine-tuning."""

import json

import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert import interpreter as litert
from onnx.reference import ReferenceEvaluator
from PIL import Image
from safetensors.torch import load_file, save_file

import bodyveil
from benchmarks import mobilenet_openpose, movenet_lightning, yolo11n_pose
from benchmarks.support.real_weights import Builder
from bodyveil.errors import DataError, ModelError, UsageError
from bodyveil.estimators.graphs.rewrite import tflite_with
from bodyveil.estimators.hardened import Base, Hardened
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.estimators.tensors import to_image
from bodyveil.estimators.weights import weights_path
from bodyveil.measures.kept import joints_kept
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person
from bodyveil.studies.audit.answers import Answer
from bodyveil.studies.audit.feed import Feed
from bodyveil.studies.audit.fine_tune import weights_of
from bodyveil.studies.audit.goals import Displace
from bodyveil.studies.audit.loading import load_model
from tests.studies.audit_models import (
    SIDE,
    Linear,
    Spots,
    pictures,
    spotted,
    write_brightness_onnx,
    write_linear_onnx,
    write_photos,
)

CPU = torch.device("cpu")
QUICK = {"defences": (), "steps": 5, "queries": 20, "device": "cpu"}


def needed(found, defence=None):
    return [one.best.levels if one.best.fooled else 99 for one in found.standings(defence)]


def test_fooled_keypoints_are_what_the_verdict_calls_defeated():
    random, goal = np.random.default_rng(0), Displace(COCO_JOINTS, (100, 100), 0.05, 1 / 3)
    for spread in np.linspace(1, 8, 40):
        before = random.uniform(10, 90, (17, 2))
        after = before + random.normal(0, spread, (17, 2))
        kept = joints_kept(*(Person(Keypoints(COCO_JOINTS, xy, np.ones(17))) for xy in (before, after)))
        assert goal.kept(before, after) == pytest.approx(kept)
        assert goal.aim(Answer(torch.tensor(before))).reached(Answer(torch.tensor(after))) == (kept <= 1 / 3)


@pytest.mark.parametrize("gives", ["points", "heatmaps"])
def test_a_keypoint_model_is_attacked_with_and_without_crops(gives):
    images, places = spotted(2)
    found = bodyveil.audit(
        Spots(gives), images, kind="keypoints", tolerance=0.2, **QUICK | {"defences": "crops", "steps": 20}
    )
    by_name = sorted(found.trials, key=lambda trial: trial.case.source.name)
    for standing in ([trial.plain for trial in by_name], [trial.defended["crops"] for trial in by_name]):
        assert np.abs([one.clean for one in standing] - places).max() < 1.6
    assert {"fgsm", "paper_shape", "pgd"} <= set(found.attacks)
    assert found.rate(16).successes == 2 and found.rate(16, "pgd").successes
    assert found.rate(1, "noise").successes == 0


def test_joints_in_another_order_and_unit_are_read_alike():
    spots, (images, _) = Spots(), spotted(1)
    plain = bodyveil.audit(spots, images, **QUICK)
    flat = bodyveil.audit(
        lambda x: (spots(x).flip(2) / 24).flatten(1), images, kind="keypoints", yx=True, **QUICK
    )
    assert flat.trials[0].plain.clean == pytest.approx(plain.trials[0].plain.clean, abs=1e-4)


@pytest.mark.parametrize("gives", ["points", "heatmaps"])
def test_fine_tuning_hardens_a_keypoint_module_whose_state_then_loads(tmp_path, gives):
    options = QUICK | {"kind": "keypoints", "tolerance": 0.2, "count": 2}
    images, _ = spotted(12)
    found = bodyveil.audit(
        Spots(gives),
        images,
        tmp_path,
        fine_tune=True,
        tune_steps=100,
        tune_budget=8,
        tune_rate=0.03,
        **options,
    )
    assert min(needed(found, "fine-tuned")) > max(needed(found))
    assert found.accuracy("fine-tuned")["original"]["joints_in_place"] == 1

    module = Spots(gives)
    module.load_state_dict(load_file(found.hardened[0]))
    afresh = bodyveil.audit(module, [trial.case.pixels for trial in found.trials], **options)
    assert sorted(needed(afresh)) == sorted(needed(found, "fine-tuned"))
    with pytest.raises(UsageError, match="load_state_dict"):
        bodyveil.audit(found.hardened[0], images)


def test_a_hardened_onnx_model_is_saved_whole_and_audits_afresh_to_the_same(tmp_path):
    path = write_brightness_onnx(tmp_path / "brightness.onnx")
    images = torch.nn.functional.interpolate(pictures(30, 2), (SIDE, SIDE), mode="bilinear")
    options = QUICK | {"tolerance": 5, "count": 3, "quick": True}
    found = bodyveil.audit(path, images, tmp_path, fine_tune=True, tune_steps=120, **options)
    assert min(needed(found, "fine-tuned")) > max(needed(found))
    assert found.accuracy("fine-tuned")["original"]["slope"] == pytest.approx(1, abs=0.2)
    assert [file.name for file in found.hardened] == ["hardened.safetensors", "hardened.onnx"]

    path.unlink()
    judged = [trial.case.pixels for trial in found.trials]
    for file in found.hardened:
        assert sorted(needed(bodyveil.audit(file, judged, **options))) == sorted(needed(found, "fine-tuned"))
    (answer,) = ReferenceEvaluator(onnx.load(found.hardened[1])).run(
        None, {"images": to_image(judged[0]).numpy()}
    )
    assert answer.item() == pytest.approx(found.standings("fine-tuned")[0].clean, abs=1e-3)


def test_fine_tuning_never_sees_the_people_that_it_is_judged_on(tmp_path, monkeypatch):
    rows = [f"{number}.png,{number // 2}" for number in range(12)]
    (write_photos(tmp_path, 12) / "people.csv").write_text("\n".join(["photo,person", *rows]))
    seen = []

    def watched(pixels, *_):
        seen.append(pixels.tobytes())
        return to_image(pixels)

    monkeypatch.setattr("bodyveil.studies.audit.fine_tune._varied", watched)
    found = bodyveil.audit(Linear(), tmp_path, fine_tune=True, tune_steps=2, count=3, **QUICK)
    trained = {
        number // 2
        for number in range(12)
        if np.array(Image.open(tmp_path / f"{number}.png")).tobytes() in seen
    }
    assert len(trained) == 4
    assert not trained & {int(trial.case.source.person) for trial in found.trials}
    with pytest.raises(DataError, match="needs photos of its own"):
        bodyveil.audit(Linear(), pictures(2), fine_tune=True, train_on=pictures(2), **QUICK)


def stored(path, base, card=None, **weights):
    """As version 1 wrote it."""
    card = {"format_version": 1, "base": {"name": "m.onnx", "kind": ""}, "feed": {"normalise": "0:1"}} | (
        card or {}
    )
    tensors = {"bodyveil/base": torch.tensor(list(base), dtype=torch.uint8), **weights}
    save_file(tensors, path, {"bodyveil-hardened": json.dumps(card)})
    return path


def test_a_stored_file_of_version_1_opens_and_others_are_refused(tmp_path):
    base, path = write_linear_onnx(tmp_path / "m.onnx").read_bytes(), tmp_path / "h.safetensors"
    mean = torch.full((3 * SIDE**2, 1), 1 / (3 * SIDE**2))
    found = bodyveil.audit(stored(path, base, constant_0=mean), pictures(1), **QUICK)
    assert found.trials[0].plain.clean == pytest.approx(50 + pictures(1).mean().item())
    with pytest.raises(ModelError, match="format version 2"):
        bodyveil.audit(stored(path, base, {"format_version": 2}), pictures(1))
    with pytest.raises(ModelError, match="constant_0 does not fit"):
        bodyveil.audit(stored(path, base, constant_0=mean[:5].clone()), pictures(1))


def test_mediapipe_is_audited_on_coco_keypoints_as_its_pipeline_reads_them(tmp_path, astronaut):
    (person,) = MediaPipePose("lite", "cpu").find(astronaut)
    Image.fromarray(astronaut).save(tmp_path / "a.png")
    Image.fromarray(astronaut).save(tmp_path / "unlisted.png")
    labelled = person.keypoints.pick(COCO_JOINTS)
    keypoints = np.column_stack([labelled.xy, 2 * (labelled.confidence > 0.5)]).ravel().tolist()
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "keypoints": keypoints}],
    }
    (tmp_path / "person_keypoints.json").write_text(json.dumps(coco))
    found = bodyveil.audit("mediapipe-lite", tmp_path, budgets=[4], **QUICK)
    assert found.accuracy()["labels"]["joints_in_place"] == 1
    assert (found.rate(4).successes, found.rate(4).count, found.rate(4, "noise").successes) == (1, 1, 0)


def test_changed_weights_are_written_into_a_tflite_file_that_litert_runs(astronaut):
    model, image = load_model("mediapipe-lite", Feed(), CPU), to_image(astronaut[:256, 100:356])
    before, weights = model.run(image)[0], weights_of(model.module)
    for weight in weights.values():
        weight.copy_(
            (
                weight * (1 + 0.01 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0)))
            ).half()
        )
    contents = tflite_with(weights_path("pose_landmark_lite.tflite").read_bytes(), weights)
    runtime = litert.Interpreter(model_content=contents)
    runtime.allocate_tensors()
    runtime.set_tensor(runtime.get_input_details()[0]["index"], image.permute(0, 2, 3, 1).numpy())
    runtime.invoke()
    theirs = runtime.get_tensor(runtime.get_output_details()[0]["index"])
    assert (
        np.abs(theirs - model.run(image)[0].numpy()).max() < 0.05 < 1 < np.abs(theirs - before.numpy()).max()
    )


def test_a_hardened_face_model_serves_wherever_a_bmi_model_is_named(tmp_path, astronaut):
    model = load_model("face-bmi", Feed(), CPU)
    weights = weights_of(model.module)
    assert sum(weight.numel() for weight in weights.values()) > 20e6  # the backbone too
    path, image = tmp_path / "hardened.safetensors", to_image(astronaut[60:172, 170:282])
    notes = {"feed": {}, "reads_bmi": True}
    path.write_bytes(Hardened({"bias": weights["bias"] + np.log(2)}, Base("face-bmi"), notes).encoded())
    doubled = pytest.approx(2 * bodyveil.bmi_estimator(device="cpu").bmi(image).item(), 1e-4)
    assert bodyveil.bmi_estimator(path, "cpu").bmi(image).item() == doubled
    assert load_model(path, Feed(), CPU)(image).values.item() == doubled


@pytest.mark.parametrize(
    ("kind", "source"),
    [("yolo", yolo11n_pose), ("movenet", movenet_lightning), ("openpose", mobilenet_openpose)],
)
def test_other_makers_models_place_joints_and_give_a_gradient(kind, source, astronaut):
    (person,) = MediaPipePose("full", "cpu").find(astronaut)
    model = load_model(f"{kind}:{source.onnx_path()}", Feed(), CPU)
    view = Frame.whole((512, 512), model.size)
    image = to_image(view.cut(astronaut)).requires_grad_()
    answer = model(image)
    for joint in ("nose", "left_shoulder"):
        place = view.to_photo(answer.values[model.joints.index(joint)].detach().numpy())
        assert np.linalg.norm(place - person.keypoints[joint]) < 40
    with torch.no_grad():
        aim = Displace(model.joints, model.size, 0.05, 1 / 3).aim(model(image))
    assert torch.autograd.grad(aim.score(answer), image)[0].abs().sum() > 0


def test_a_file_whose_input_is_of_integers_is_given_levels(tmp_path):
    add = Builder()
    mean = add("ReduceMean", add("Cast", "levels", to=onnx.TensorProto.FLOAT), keepdims=0)
    source = onnx.helper.make_tensor_value_info("levels", onnx.TensorProto.UINT8, [1, SIDE, SIDE, 3])
    onnx.save(add.model(source, {mean: []}), tmp_path / "levels.onnx")
    found = bodyveil.audit(tmp_path / "levels.onnx", pictures(1), tolerance=3.9, **QUICK)
    assert found.trials[0].plain.clean == pytest.approx(255 * pictures(1).mean().item())
    assert needed(found) == [4]
