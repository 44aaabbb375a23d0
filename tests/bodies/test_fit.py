from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.support.staged_lbfgs import TorchObjective
from bodyveil.bodies.annotations import SKELETONS
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.detectors import Habits
from bodyveil.bodies.estimate import estimate
from bodyveil.bodies.fit import FitError, TooLittleVisible, fit_body, keypoint_problem
from bodyveil.bodies.fitting.outline import SilhouetteTarget
from bodyveil.bodies.fitting.priors import prior_terms
from bodyveil.bodies.fitting.solver import normal_equations, total_energy
from bodyveil.bodies.measurements import bmi_of, girth_to_height, shape_with_bmi
from bodyveil.bodies.render import render_mask
from bodyveil.bodies.sample import framed, sample_body, sample_shape, standing, true_keypoints, true_person
from bodyveil.errors import UsageError
from bodyveil.measures.shape_error import shape_errors
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints, other_side
from bodyveil.photos.people import Person, Silhouette


@pytest.fixture(scope="module")
def heavy(model, camera):
    return framed(standing(model, shape_with_bmi(model, 36)), camera)


@pytest.fixture(scope="module")
def heavy_fit(heavy, camera):
    return fit_body(true_person(heavy, camera), camera.size)


def without(person, *words):
    kept = [not any(word in name for word in words) for name in person.keypoints.names]
    return replace(person, keypoints=replace(person.keypoints, confidence=np.array(kept, float)))


def test_the_solvers_slope_is_the_gradient_of_the_objective(model, camera):
    rng = np.random.default_rng(0)
    true = sample_body(rng, camera)
    person = true_person(true, camera)
    body = true.with_parameters(true.parameters + rng.normal(0, 0.1, len(true.parameters)))
    term, _ = keypoint_problem(person.keypoints, camera, model, Habits())
    terms = (term, *prior_terms())

    parameters = torch.tensor(body.parameters, requires_grad=True)
    energy = TorchObjective(term, body)(parameters)
    energy.backward()
    assert total_energy(terms, body) == pytest.approx(energy.item())
    assert 2 * normal_equations(terms, body)[1] == pytest.approx(parameters.grad.numpy(), rel=1e-4, abs=1e-4)

    outline = SilhouetteTarget(person.silhouette, body, camera, 0).match(body).term
    step = rng.normal(0, 1e-6, len(body.parameters))
    ahead, behind = (outline.energy(body.with_parameters(body.parameters + way)) for way in (step, -step))
    assert 4 * normal_equations([outline], body)[1] @ step == pytest.approx(ahead - behind, rel=1e-4)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([17, 18, 25]), st.floats(-np.pi, np.pi))
def test_keypoints_are_met_from_any_side_and_at_any_tilt(seed, joint_count, tilt):
    camera, names = Camera.typical((600, 600)), SKELETONS[joint_count]
    body = sample_body(np.random.default_rng(seed), camera, most_turn_deg=180)
    keypoints = true_keypoints(framed(body, camera, 0.6), camera, names)
    keypoints = keypoints.moved(Frame.square(np.array([300, 300]), 600, 600, tilt).to_photo(keypoints.xy))
    fit = fit_body(Person(keypoints), camera.size)
    misses = np.linalg.norm(true_keypoints(fit.body, camera, names).xy - keypoints.xy, axis=1)
    assert np.median(misses) < 0.02 * Person(keypoints).size


def test_the_silhouette_carries_the_shape_and_the_ranges_hold_it(model, camera):
    rng = np.random.default_rng(0)
    bodies = [
        sample_body(rng, camera, shape=sample_shape(model, rng, bmi)) for bmi in np.linspace(17, 45, 10)
    ]
    people, truths = [true_person(body, camera) for body in bodies], [body.shape for body in bodies]
    fits = [fit_body(person, camera.size) for person in people]
    by_outline = shape_errors(model, [fit.shape for fit in fits], truths)
    by_joints = shape_errors(
        model, [fit_body(Person(p.keypoints), camera.size).shape for p in people], truths
    )
    assert by_outline.error_mm < 0.5 * by_outline.mean_body_error_mm
    assert by_outline.error_mm < by_joints.error_mm < by_joints.mean_body_error_mm
    assert by_outline.bmi_leak.r > 0.97

    ranges = [estimate(fit, 1.7).girths_to_height["waist"] for fit in fits]
    waists = [girth_to_height(model, shape, "waist") for shape in truths]
    assert (
        sum(low < waist < high < 1.4 * low for waist, (_, low, high) in zip(waists, ranges, strict=True)) >= 8
    )


@pytest.mark.parametrize("turn_deg", [90, 180])
def test_side_and_back_views(model, camera, heavy, turn_deg):
    body = framed(standing(model, heavy.shape, turn_deg), camera)
    fit = fit_body(true_person(body, camera), camera.size)
    assert bmi_of(model, fit.shape) == pytest.approx(36, abs=4)
    assert fit.body.bone_rotations[0, :, 2] @ body.bone_rotations[0, :, 2] > 0.9


def test_a_seated_person(model, camera, heavy):
    body = sample_body(np.random.default_rng(0), camera, shape=heavy.shape, kind="seated")
    fit = fit_body(true_person(body, camera), camera.size)
    assert fit.overlap > 0.93
    assert bmi_of(model, fit.shape) == pytest.approx(36, abs=4)


def test_less_evidence_gives_a_wider_range(camera, heavy, heavy_fit):
    person = true_person(heavy, camera)
    half = fit_body(
        replace(person, silhouette=Silhouette.of_mask(render_mask(heavy, camera)[:290])), (360, 290)
    )
    joints_only = fit_body(Person(person.keypoints), camera.size)
    figures = [estimate(fit, 1.7).bmi for fit in (heavy_fit, half, joints_only)]
    assert all(low < 36 < high for _, low, high in figures)
    assert (np.diff([high / low for _, low, high in figures]) > 0).all()
    assert "left_ankle" not in half.joints_seen
    unknown_height = estimate(heavy_fit).bmi
    assert unknown_height.low < figures[0].low < figures[0].high < unknown_height.high


@pytest.mark.parametrize(
    ("rows", "columns", "value"), [((300, 480), (0, 360), False), ((200, 290), (215, 290), True)]
)
def test_a_table_or_a_bag_hardly_changes_the_shape(model, camera, heavy, rows, columns, value):
    mask = render_mask(heavy, camera)
    mask[slice(*rows), slice(*columns)] = value
    person = Person(true_keypoints(heavy, camera), Silhouette.of_mask(mask))
    fit = fit_body(person if value else without(person, "knee", "ankle"), camera.size)
    assert bmi_of(model, fit.shape) == pytest.approx(36, abs=4)


def test_the_outline_overrules_swapped_legs(model, camera, heavy):
    person = true_person(heavy, camera)
    names = tuple(other_side(name) if "knee" in name or "ankle" in name else name for name in COCO_JOINTS)
    fit = fit_body(replace(person, keypoints=replace(person.keypoints, names=names)), camera.size)
    assert fit.overlap > 0.95
    assert bmi_of(model, fit.shape) == pytest.approx(36, abs=2)


def test_a_missing_joints_position_means_nothing(camera, heavy):
    person = without(Person(true_keypoints(heavy, camera)), "right_hip")
    moved = person.keypoints.moved(np.where(person.keypoints.confidence[:, None], person.keypoints.xy, 5))
    assert np.array_equal(fit_body(person, camera.size).shape, fit_body(Person(moved), camera.size).shape)


def test_the_photos_resolution_does_not_matter(model, heavy, heavy_fit):
    large = Camera.typical((2160, 2880))
    fit = fit_body(true_person(heavy, large), large.size)
    assert bmi_of(model, fit.shape) == pytest.approx(bmi_of(model, heavy_fit.shape), abs=1)


def test_any_shape_can_be_projected_in_the_fitted_pose(model, heavy_fit):
    waist = model.in_parts("torso") & (abs(model.surface.template[:, 1] - 1.03) < 0.03)
    fitted, slim = heavy_fit.vertices_in_photo(), heavy_fit.vertices_in_photo(shape_with_bmi(model, 20))
    assert np.ptp(slim[waist, 0]) < 0.8 * np.ptp(fitted[waist, 0])
    assert np.ptp(slim[:, 1]) == pytest.approx(np.ptp(fitted[:, 1]), rel=0.02)


@pytest.mark.parametrize(
    ("gone", "reason"),
    [
        (("hip",), "the hips are not in view"),
        (("hip", "shoulder"), "the shoulders and hips are not in view"),
        (("",), "the shoulders and hips are not in view"),
        (("e", "wrist"), "the shoulders are not in view"),
    ],
)
def test_too_little_is_visible(camera, heavy, gone, reason):
    with pytest.raises(TooLittleVisible, match=f"too little is visible: {reason}"):
        fit_body(without(true_person(heavy, camera), *gone), camera.size)


def test_hips_that_are_only_guessed_beyond_the_edge_are_not_in_view(camera, heavy):
    with pytest.raises(TooLittleVisible, match="hips"):
        fit_body(true_person(heavy, camera), (360, 200))


def test_nonsense_fails_and_gives_no_number(camera, heavy):
    rng, person = np.random.default_rng(0), true_person(heavy, camera)
    for xy in (rng.uniform(0, 360, (17, 2)), np.full((17, 2), 100.0)):
        with pytest.raises(FitError):
            fit_body(Person(person.keypoints.moved(xy)), camera.size)
    for mask in (np.zeros((480, 360)), np.ones((480, 360)), rng.random((480, 360)) > 0.5):
        with pytest.raises(FitError, match="outline"):
            fit_body(replace(person, silhouette=Silhouette.of_mask(mask)), camera.size)


def test_a_skeleton_with_foreign_names_lists_the_valid_ones(camera):
    with pytest.raises(UsageError, match="left_shoulder"):
        fit_body(Person(Keypoints(("LSho", "RSho"), np.ones((2, 2)), np.ones(2))), camera.size)
