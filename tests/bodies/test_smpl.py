import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bodyveil.bodies.body import Body
from bodyveil.bodies.fit import fit_body
from bodyveil.bodies.measurements import bmi_of
from bodyveil.bodies.pickles import read_pickle
from bodyveil.bodies.sample import sample_body, sample_shape, true_person
from bodyveil.bodies.smpl import load_model
from bodyveil.errors import ModelError
from tests.bodies.body_files import chumpy_pickle


@pytest.fixture(scope="module")
def smpl(smpl_arrays, tmp_path_factory):
    path = tmp_path_factory.mktemp("smpl") / "SMPL_NEUTRAL.npz"
    np.savez(path, **smpl_arrays)
    return load_model(path)


def published_smpl(arrays, shape, pose):
    """The SMPL paper's equations, joint by joint, with all 24 joints."""
    shaped = arrays["v_template"] + arrays["shapedirs"][..., :10] @ shape
    joints = arrays["J_regressor"] @ shaped
    rotations = Rotation.from_rotvec(np.vstack([pose, np.zeros((2, 3))])).as_matrix()
    corrected = shaped + arrays["posedirs"] @ (rotations[1:] - np.eye(3)).ravel()
    world, vertices = [], 0
    for joint, parent in enumerate(arrays["kintree_table"][0]):
        local = np.eye(4)
        local[:3, :3] = rotations[joint]
        if joint:
            local[:3, 3] = joints[joint] - joints[parent]
        world.append(world[parent] @ local if joint else local)
        moved = (corrected - joints[joint]) @ world[joint][:3, :3].T + world[joint][:3, 3]
        vertices = vertices + arrays["weights"][:, [joint]] * moved
    return vertices


def test_posing_follows_the_published_equations(smpl, smpl_arrays):
    rng = np.random.default_rng(0)
    shape, pose = rng.normal(size=10), rng.normal(0, 0.5, (22, 3))
    expected = published_smpl(smpl_arrays, shape, pose)
    assert abs(Body(smpl, shape, pose).vertices - expected).max() < 1e-9
    uncorrected = replace(smpl.surface, pose_directions=None)
    assert abs(Body(smpl, shape, pose).place(uncorrected) - expected).max() > 1e-3


@pytest.mark.parametrize("which", ["model", "smpl"])
def test_derivatives_equal_finite_differences(which, request, camera):
    rng, model = np.random.default_rng(1), request.getfixturevalue(which)
    body = sample_body(rng, camera, model)
    points, directions = model.surface[rng.choice(len(model.faces) // 2, 40)], rng.normal(size=(40, 3))

    def along(parameters):
        return (body.with_parameters(parameters).place(points) * directions).sum(1)

    steps = 1e-6 * np.eye(len(body.parameters))
    numeric = (
        np.array([along(body.parameters + step) - along(body.parameters - step) for step in steps]).T / 2e-6
    )
    assert abs(body.derivatives(points, directions) - numeric).max() < 1e-6


@pytest.mark.parametrize("protocol", [1, 2, 5])
def test_a_pickle_that_names_chumpy_loads_without_it(smpl, smpl_arrays, tmp_path, protocol):
    path = tmp_path / "basicModel.PKL"
    path.write_bytes(chumpy_pickle(smpl_arrays, protocol))
    loaded = load_model(path)
    assert "chumpy" not in sys.modules
    assert np.array_equal(loaded.surface.shape_directions, smpl.surface.shape_directions)
    assert np.allclose(loaded.joints.template, smpl.joints.template)


def test_a_python_2_array_loads(tmp_path):
    path = tmp_path / "old.pkl"
    path.write_bytes(
        b"(dp0\nS'betas'\ncnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR"
        b"(I1\n(I2\ntcnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\xff\\x01'\ntbs."
    )
    assert read_pickle(path, ["betas"])["betas"].tolist() == [255, 1]


def test_a_pickle_that_names_anything_else_is_refused_unrun(tmp_path):
    made, path = tmp_path / "made", tmp_path / "model.pkl"
    path.write_bytes(b"cos\nmkdir\n(V" + str(made).encode("raw-unicode-escape") + b"\ntR.")
    with pytest.raises(ModelError, match=r"names os\.mkdir"):
        load_model(path)
    assert not made.exists()


@pytest.mark.parametrize(
    "contents", [b"", b"hello", pickle.dumps([1, 2]), pickle.dumps({"a": np.ones(9)})[:-30]]
)
def test_damaged_files_get_one_line(tmp_path, contents):
    for name in ("model.pkl", "model.npz"):
        (tmp_path / name).write_bytes(contents)
        with pytest.raises(ModelError, match=rf"^[^\n]*{name}[^\n]*$"):
            load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: {"posedirs": None, "f": None}, "lacks posedirs, f"),
        (lambda arrays: {"kintree_table": np.zeros((2, 55), int)}, "2 x 55, and SMPL's is 2 x 24"),
        (lambda arrays: {"kintree_table": np.zeros((2, 24), int)}, "not SMPL's skeleton"),
        (
            lambda arrays: {"v_template": arrays["v_template"] * np.nan},
            "v_template is not an array of finite",
        ),
        (lambda arrays: {"v_template": arrays["v_template"] * 100}, "not an upright adult"),
        (lambda arrays: {"weights": arrays["weights"] * 2}, "do not add up to 1"),
        (lambda arrays: {"f": arrays["f"][1:]}, "not a closed surface"),
    ],
)
def test_a_wrong_model_file_says_what_is_wrong(smpl_arrays, tmp_path, change, message):
    arrays = smpl_arrays | change(smpl_arrays)
    np.savez(tmp_path / "wrong.npz", **{key: array for key, array in arrays.items() if array is not None})
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path / "wrong.npz")


def test_a_missing_model_file_says_where_to_get_one(tmp_path):
    with pytest.raises(ModelError, match=r"smpl\.is\.tue\.mpg\.de"):
        load_model(tmp_path / "absent.pkl")


def test_landmarks_are_carried_over_to_smpl(model, smpl):
    ours, theirs = (Body(each, each.mean_shape).place(each.landmarks) for each in (model, smpl))
    assert np.linalg.norm(ours - theirs, axis=1).max() < 0.035


@pytest.mark.parametrize("bmi", [20, 34])
def test_smpl_is_fitted_to_a_body_of_the_other_model(model, smpl, camera, bmi):
    rng = np.random.default_rng(bmi)
    body = sample_body(rng, camera, shape=sample_shape(model, rng, bmi), kind="standing")
    fit = fit_body(true_person(body, camera), camera.size, smpl)
    assert fit.overlap > 0.9
    assert bmi_of(smpl, fit.shape) == pytest.approx(bmi, abs=3)
