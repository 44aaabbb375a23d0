"""On a small made-up copy of the layout: the real data is licensed."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from bodyveil.bodies.camera import Camera
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body, true_keypoints
from bodyveil.errors import DataError, ModelError, UsageError
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.estimators.openpose.decode import JOINTS
from bodyveil.studies.reproduce_shape.subjects import gather
from tests.bodies.body_files import plain_smpl

BETAS = {"m": np.linspace(-1, 1, 300), "f": np.full(10, 0.5)}


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """Two actors side by side. Frame 0 has no valid camera, frame 1 no joints, and frame 3 no image."""
    root, camera, random = (
        tmp_path_factory.mktemp("3dpw"),
        Camera.typical((320, 400)),
        np.random.default_rng(1),
    )
    bodies = [sample_body(random, camera, kind="standing", most_turn_deg=0) for _ in BETAS]
    pixels = np.hstack([render_photo(body, camera, random) for body in bodies]).repeat(2, 0).repeat(2, 1)
    (root / "imageFiles" / "courtyard_talk_00").mkdir(parents=True)
    for frame in range(3):
        Image.fromarray(pixels).save(root / "imageFiles" / "courtyard_talk_00" / f"image_{frame:05d}.jpg")
    joints = [
        np.vstack([2 * (true_keypoints(body, camera, JOINTS).xy + np.array([320 * slot, 0])).T, np.ones(18)])
        for slot, body in enumerate(bodies)
    ]
    sequence = {
        "betas": list(BETAS.values()),
        "genders": list(BETAS),
        "poses2d": [np.array([each, 0 * each, each, each]) for each in joints],
        "campose_valid": [np.array([0.0, 1, 1, 1])] * 2,
        "cam_intrinsics": np.array([[1000.0, 0, 640], [0, 1000, 400], [0, 0, 1]]),
    }
    (root / "sequenceFiles" / "test").mkdir(parents=True)
    (root / "sequenceFiles" / "test" / "courtyard_talk_00.pkl").write_bytes(pickle.dumps(sequence, 2))
    (root / "sequenceFiles" / "test" / "._courtyard_talk_00.pkl").write_bytes(b"\0\5\x16\7")
    (root / "smpl").mkdir()
    for name in ("SMPL_FEMALE.npz", "basicmodel_m_lbs_10_207_0_v1.1.0.npz"):
        np.savez(root / "smpl" / name, **plain_smpl())
    return root


@pytest.fixture
def copy(made_up, tmp_path):
    return shutil.copytree(made_up, tmp_path / "3dpw")


def sample_of(root, smpl="smpl"):
    return gather(root, smpl and root / smpl, MediaPipePose(), 10, np.random.default_rng(0))


def test_each_actor_gets_their_own_place_shape_and_model(made_up):
    sample = sample_of(made_up)
    man, woman = sorted(sample.subjects, key=lambda subject: subject.name)
    assert (man.name, man.model.name[:12], woman.model.name) == (
        "courtyard_talk_00, frame 2, actor 0",
        "basicmodel_m",
        "SMPL_FEMALE.npz",
    )
    assert man.person.keypoints["nose"][0] < 512 < woman.person.keypoints["nose"][0]
    assert (man.pixels.shape, man.focal_px) == ((640, 1024, 3), pytest.approx(800))
    np.testing.assert_array_equal(man.true_shape, BETAS["m"][:10])
    assert man.actor != woman.actor
    assert ["image_00003.jpg" in reason for reason in sample.left_out] == [True, True]


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        ("imageFiles", "lacks the folder imageFiles"),
        ("sequenceFiles/test", "lacks sequenceFiles/<split>"),
        ("imageFiles/courtyard_talk_00", "lacks imageFiles/courtyard_talk_00"),
    ],
)
def test_a_missing_folder_is_named(copy, lost, cause):
    shutil.rmtree(copy / lost)
    with pytest.raises(DataError, match=cause):
        sample_of(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda entries: entries.pop("poses2d"), "lacks poses2d"),
        (lambda entries: entries.update(genders=["m", "x"]), "gender of m or f"),
        (lambda entries: entries.update(betas=entries["betas"][:1]), "not a 3DPW sequence"),
    ],
)
def test_a_wrong_sequence_file_is_named(copy, change, cause):
    path = copy / "sequenceFiles" / "test" / "courtyard_talk_00.pkl"
    entries = pickle.loads(path.read_bytes())
    change(entries)
    path.write_bytes(pickle.dumps(entries, 2))
    with pytest.raises(DataError, match=cause):
        sample_of(copy)


def test_both_smpl_models_are_needed(copy):
    with pytest.raises(UsageError, match="needs --smpl"):
        sample_of(copy, None)
    next((copy / "smpl").glob("basicmodel_m*")).unlink()
    with pytest.raises(ModelError, match="lacks SMPL's male model"):
        sample_of(copy)
