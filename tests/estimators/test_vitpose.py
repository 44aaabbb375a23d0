"""ViTPose with tiny random weights, against transformers' own cropping and decoding."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from bodyveil.attacks.hiding.shots import Framing, Shots
from bodyveil.errors import ModelError
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.supplied.top_down import Peaks
from bodyveil.estimators.weights.installed import VITPOSE
from bodyveil.photos.frames import Box, Frame
from bodyveil.photos.photo import Photo

BOX = Box(130, 90, 330, 400)
THEIR_BOXES = [[[BOX.left - 0.5, BOX.top - 0.5, BOX.width, BOX.height]]]
"""transformers counts from the middle of the first pixel, and we from its corner."""


def tiny(folder, joints=17, **backbone):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "out_indices": [1]}
    config = transformers.VitPoseConfig(
        backbone_config=transformers.VitPoseBackboneConfig(**sizes, **backbone), num_labels=joints
    )
    model = transformers.VitPoseForPoseEstimation(config).eval()
    model.save_pretrained(folder)
    return model


@pytest.fixture(scope="module")
def processor():
    return transformers.VitPoseImageProcessorPil()


@pytest.mark.parametrize("experts", [{}, {"num_experts": 2, "part_features": 4}])
def test_it_agrees_with_transformers_from_pixels_to_joints(tmp_path, processor, astronaut, experts):
    model, expert = tiny(tmp_path, **experts), torch.tensor([0]) if experts else None
    with torch.no_grad():
        outputs = model(**processor(astronaut, boxes=THEIR_BOXES, return_tensors="pt"), dataset_index=expert)
    ((theirs,),) = processor.post_process_pose_estimation(outputs, THEIR_BOXES)
    (vitpose,) = observers_named([f"vitpose:{tmp_path}"], "cpu")
    ((_, ours),) = vitpose.sightings(astronaut, [BOX])
    assert np.median(np.linalg.norm(ours.keypoints.xy - 0.5 - theirs["keypoints"].numpy(), axis=1)) < 0.2
    np.testing.assert_allclose(ours.keypoints.confidence, theirs["scores"], atol=0.01)

    change = torch.zeros(1, 3, 512, 512, requires_grad=True)
    shots = Shots(
        Photo(astronaut), Frame.whole((512, 512)), [], np.random.default_rng(0), torch.device("cpu")
    )
    loss, _ = vitpose.evidence(shots.take(Framing("saved"), [ours], change))
    assert torch.autograd.grad(loss, change)[0].any()


def test_peaks_between_cells_are_placed_as_transformers_places_them(processor):
    centres = np.random.default_rng(0).uniform(0, (47, 63), (17, 2))[..., None, None]
    maps = np.exp(-np.square(np.indices((64, 48))[::-1] - centres).sum(1) / 8).astype(np.float32)
    theirs, _ = processor.keypoints_from_heatmaps(maps[None], np.array([[150, 200]]), np.array([[1.5, 2]]))
    ours = Peaks(torch.tensor(maps), Frame.of_box(Box(0, 0, 300, 400), (1, 1))).person()
    np.testing.assert_allclose(ours.keypoints.xy, theirs[0], atol=0.01)


def test_the_hub_s_model_joins_all_once_it_is_on_this_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("BODYVEIL_MODELS", str(tmp_path))
    tiny(tmp_path / VITPOSE)
    assert ("vitpose",) in [observer.models for observer in observers_named(["all"], "cpu")]


def test_a_wrong_folder_is_refused_with_its_cause(tmp_path):
    tiny(tmp_path / "hands", joints=21)
    tiny(tmp_path / "partial")
    for name in ("cut", "other"):
        shutil.copytree(tmp_path / "partial", tmp_path / name)
    weights = tmp_path / "partial" / "model.safetensors"
    save_file(
        {name: value.clone() for name, value in load_file(weights).items() if "head" not in name}, weights
    )
    (tmp_path / "cut" / "model.safetensors").write_bytes(b"cut")
    (tmp_path / "other" / "config.json").write_text(json.dumps({"model_type": "bert"}))
    causes = {
        "hands": "21 joints",
        "partial": "lacks 2",
        "cut": "Cannot read",
        "other": "type bert",
        "": "not a folder with",
    }
    for name, cause in causes.items():
        with pytest.raises(ModelError, match=cause):
            observers_named([f"vitpose:{tmp_path / name}"], "cpu")
