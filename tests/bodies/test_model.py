import io
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.shape_prior import survey_and_prior, trends
from bodyveil.bodies.body import Body
from bodyveil.bodies.fitting.priors import JointLimits, pose_prior
from bodyveil.bodies.measurements import bmi_of, girth_to_height, height_of, shape_with_bmi
from bodyveil.bodies.mesh import MESH_FORMATS, mesh_file
from bodyveil.bodies.model import DATA
from bodyveil.bodies.sample import sample_body, sample_pose, sample_shape, standing, true_keypoints
from bodyveil.bodies.skeleton import JOINT, mirrored, rotations_and_axes
from bodyveil.errors import UsageError

quick = settings(derandomize=True, max_examples=15, deadline=None)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


@quick
@given(rngs)
def test_rotations_are_scipys(rng):
    pose = np.vstack([rng.normal(0, 1.5, (5, 3)), np.zeros(3)])
    assert rotations_and_axes(pose)[0] == pytest.approx(Rotation.from_rotvec(pose).as_matrix(), abs=1e-9)


def test_the_zero_pose_is_a_t_pose(model):
    joints = dict(zip(JOINT, Body(model, model.mean_shape).joints, strict=True))
    arm, leg = joints["left_wrist"] - joints["left_shoulder"], joints["right_ankle"] - joints["right_hip"]
    assert arm / np.linalg.norm(arm) == pytest.approx([1, 0, 0], abs=0.05)
    assert leg / np.linalg.norm(leg) == pytest.approx([0, -1, 0], abs=0.05)


@quick
@given(rngs)
def test_a_mirrored_pose_mirrors_the_joints(model, rng):
    pose = sample_pose(rng)
    left = Body(model, model.mean_shape, pose).joints[JOINT["left_wrist"]]
    right = Body(model, model.mean_shape, mirrored(pose)).joints[JOINT["right_wrist"]]
    assert right == pytest.approx(left * [-1, 1, 1], abs=1e-3)


@quick
@given(rngs, st.floats(16, 50))
def test_any_adult_can_have_any_bmi_in_the_span(model, rng, bmi):
    shape = sample_shape(model, rng, bmi)
    mesh = trimesh.Trimesh(model.rest_vertices(shape), model.faces, process=False)
    height = mesh.extents[1]
    assert mesh.is_watertight
    assert height == pytest.approx(1.7, abs=0.01)
    assert 985 * mesh.volume / height**3 * 1.7 == pytest.approx(bmi, rel=1e-6)


def test_girths_grow_with_bmi(model):
    shapes = [shape_with_bmi(model, bmi) for bmi in (16, 22, 30, 50)]
    for name in ("waist", "hip", "chest"):
        assert (np.diff([girth_to_height(model, shape, name) for shape in shapes]) > 0.04).all()


def test_bmi_is_in_proportion_to_height(model):
    assert bmi_of(model, shape_with_bmi(model, 20), height_m=1.87) == pytest.approx(22)


@pytest.mark.parametrize("bmi", [15, 51, float("nan")])
def test_a_bmi_outside_the_span_is_refused(model, bmi):
    with pytest.raises(UsageError, match="16 to 50"):
        shape_with_bmi(model, bmi)


def test_the_shape_prior_agrees_with_ansur(shared_data):
    survey, prior = survey_and_prior(shared_data / "ansur2")
    assert prior[:, 0].mean() == pytest.approx(survey[:, 0].mean(), abs=1)
    level, rise, spread = (trends(prior) / trends(survey)).T
    assert level[:5] == pytest.approx(1, abs=0.04)
    assert rise == pytest.approx(1, abs=0.2)
    assert spread == pytest.approx(1, abs=0.4)


def test_the_priors_prefer_poses_that_people_can_take(model):
    sitting = pose_prior().typical("seated")
    knees_backward = sitting.copy()
    knees_backward[[JOINT["left_knee"], JOINT["right_knee"]]] *= -1
    for prior in (pose_prior(), JointLimits()):
        natural, broken = (
            prior.energy(Body(model, model.mean_shape, pose)) for pose in (sitting, knees_backward)
        )
        assert natural < 20 < broken


def test_unknown_names_list_the_valid_ones(model, camera):
    with pytest.raises(UsageError, match="standing, seated, moving"):
        sample_pose(np.random.default_rng(0), "flying")
    with pytest.raises(UsageError, match=r"'tail'.*left_hip"):
        true_keypoints(sample_body(np.random.default_rng(0), camera), camera, ("tail",))


@pytest.mark.parametrize("file_type", MESH_FORMATS)
def test_an_exported_mesh_opens_at_the_persons_size(model, file_type):
    shape = shape_with_bmi(model, 30, height_m=1.9)
    mesh = trimesh.load_mesh(io.BytesIO(mesh_file(standing(model, shape), file_type, 1.9)), file_type)
    assert height_of(model, shape) < 1.71
    assert mesh.bounds[:, 1] == pytest.approx([0, 1.9], abs=0.02)
    assert 985 * mesh.volume / 1.9**2 == pytest.approx(30, rel=0.04)


def test_the_data_carries_its_credit():
    notice = Path(DATA, "NOTICE").read_text(encoding="utf-8")
    assert all(name in notice for name in ("NAVER", "ANSUR II", "mocap.cs.cmu.edu"))
