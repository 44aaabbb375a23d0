import cv2
import numpy as np
import pytest

from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.measurements import shape_with_bmi
from bodyveil.bodies.model import default_model
from bodyveil.bodies.render import render_mask
from bodyveil.bodies.sample import framed
from bodyveil.bodies.skeleton import JOINT
from bodyveil.measures.outline.edges import edges_of
from bodyveil.measures.outline.sections import Sections
from bodyveil.measures.outline.widths import Comparison, gauge_for
from bodyveil.photos.people import Silhouette

CAMERA = Camera.typical((900, 1000))


def standing(bmi, arms_down_deg=45):
    pose = np.zeros((len(JOINT), 3))
    for joint, angle in (("shoulder", -arms_down_deg), ("hip", 8)):
        pose[JOINT[f"left_{joint}"], 2], pose[JOINT[f"right_{joint}"], 2] = np.radians([angle, -angle])
    return framed(Body(default_model(), shape_with_bmi(default_model(), bmi), pose), CAMERA)


def outline(body):
    return Silhouette.of_mask(render_mask(body, CAMERA))


def gauge(body, bmi, silhouette=None, others=()):
    shape = shape_with_bmi(body.model, bmi)
    return gauge_for(body, CAMERA, silhouette or outline(body), shape, CAMERA.size, others)


def test_edges_are_found_between_pixels_and_not_at_the_photos_border():
    probability = np.zeros((100, 100), np.float32)
    probability[:30, 30:61], probability[:30, 61], probability[30:60, 45:] = 1, 0.5, 1
    centres = np.array([[50.0, 15], [50, 45], [50, 80]])
    lines = Sections(centres, np.tile([1.0, 0], (3, 1)), np.full(3, 30), np.full(3, 100), np.ones(3))
    edges = edges_of(Silhouette.of_mask(probability), lines, (100, 100))
    np.testing.assert_allclose(edges, [[-20, 11.5], [-5, np.nan], [np.nan, np.nan]], atol=0.05)


def test_a_body_matches_itself_everywhere():
    comparison = gauge(standing(25), 25).compare(outline(standing(25)))
    assert comparison.enough and not comparison.missed
    assert {"waist", "hips", "neck", "face", "left forearm", "right calf"} <= set(comparison.ratios)


@pytest.mark.parametrize("bmi", [20, 31])
def test_another_body_does_not_match(bmi):
    comparison = gauge(standing(bmi), 25).compare(outline(standing(bmi)))
    assert "waist" in comparison.missed
    assert (comparison.ratios["waist"] > 1) == (bmi > 25)


def test_one_wrong_band_fails_though_no_body_has_that_shape():
    body = standing(25)
    mask, measure = render_mask(body, CAMERA).astype(np.uint8), gauge(body, 25)
    heights = measure.sections.centres[measure.layout.named("left calf"), 1]
    calf = np.s_[int(heights.min()) : int(heights.max()), 450:]
    mask[calf] = cv2.dilate(mask[calf], np.ones((1, 7)))
    assert measure.compare(Silhouette.of_mask(mask)).missed == ["left calf"]


def test_arms_that_touch_the_trunk_are_measured_only_with_it():
    body = standing(32, arms_down_deg=80)
    measure = gauge(body, 32)
    assert "left upper arm" not in measure.compare(outline(body)).ratios
    chest = measure.layout.named("chest")
    assert np.nanmedian(measure.widths(outline(body))[chest] / measure.own.sections.widths[chest]) > 1.3


def test_parts_that_touch_another_person_are_not_measured():
    body = standing(25)
    neighbour = ~render_mask(body, CAMERA)
    neighbour[:680] = False
    ratios = gauge(body, 25, others=[Silhouette.of_mask(neighbour)]).compare(outline(body)).ratios
    assert "waist" in ratios
    assert "left calf" not in ratios


@pytest.mark.parametrize("level", [None, 0, 1])
def test_an_outline_that_is_gone_does_not_pass(level):
    gone = None if level is None else Silhouette.of_mask(np.full(CAMERA.size[::-1], level))
    comparison = gauge(standing(25), 25).compare(gone)
    assert comparison.missed == list(comparison.ratios) != []


@pytest.mark.parametrize(
    "bands", [(), ("waist", "left thigh", "right thigh"), ("face", "neck", "left calf", "right forearm")]
)
def test_too_few_widths_prove_nothing(bands):
    assert not Comparison(dict.fromkeys(bands, 1.0), np.empty(0)).enough


def test_chest_and_shoulders_suffice_only_in_a_half_length_photo():
    def enough(*bands, half_length):
        return Comparison(dict.fromkeys(bands, 1.0), np.empty(0), half_length).enough

    assert enough("chest", "shoulders", half_length=True)
    assert not enough("chest", "shoulders", half_length=False)
    assert not enough("face", "shoulders", half_length=True)


def test_the_worse_of_two_readings_keeps_every_miss():
    first = Comparison({"hips": 0.9, "waist": 1.0, "chest": 1.0, "face": 1.0}, np.empty(0))
    second = Comparison({"hips": 1.0, "waist": 1.1, "chest": np.nan, "face": 1.02}, np.empty(0))
    assert first.worse(second).missed == ["hips", "waist", "chest"]
