from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.stats import binomtest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from bodyveil.estimators.catalog import observers_named
from bodyveil.measures.find import find_people
from bodyveil.measures.kept import kept
from bodyveil.measures.look import compare
from bodyveil.measures.rates import Rate
from bodyveil.measures.verdict import Adversaries, Judge, Subjects, worst_of
from bodyveil.photos.channels import CHANNELS, upload, views
from bodyveil.photos.frames import Box, Frame
from bodyveil.photos.photo import Photo

WHOLE = Box(0, 0, 512, 512)


@pytest.fixture(scope="module")
def person(astronaut):
    (found,) = find_people(astronaut)
    return found


def trials(astronaut, person, changed):
    judge = Judge(
        Photo(astronaut),
        Subjects({1: person}, [1]),
        Adversaries(observers_named(["mediapipe"])),
        CHANNELS,
        np.random.default_rng(0),
    )
    return worst_of(judge.trials(Photo(changed)))


def test_noise_defeats_nothing(astronaut, person):
    noisy = np.clip(astronaut + np.random.default_rng(0).integers(-8, 9, astronaut.shape), 0, 255).astype(
        np.uint8
    )
    assert [trial.defeated for trial in trials(astronaut, person, noisy)] == [False] * 15


def test_an_empty_picture_defeats_everything(astronaut, person):
    assert [trial.defeated for trial in trials(astronaut, person, np.zeros_like(astronaut))] == [True] * 15


def test_a_kept_outline_is_no_defeat_even_without_the_joints(person):
    scattered = replace(person, keypoints=person.keypoints.moved(person.keypoints.xy + 0.06 * person.size))
    assert kept(person, scattered, WHOLE).joints == 0
    assert not kept(person, scattered, WHOLE).defeated
    assert kept(person, replace(scattered, silhouette=None), WHOLE).defeated
    assert kept(person, None, WHOLE).defeated


def test_someone_too_small_for_one_pass_is_found_on_a_tile(astronaut):
    pixels = np.full((900, 2400, 3), 150, np.uint8)
    pixels[600:856, 1900:2156] = astronaut[::2, ::2]
    assert not observers_named(["mediapipe"])[0].sightings(pixels, [])
    (found,) = find_people(pixels)
    assert np.linalg.norm(found.keypoints["nose"] - (2012, 662)) < 15


def test_channels_are_plain_crops_and_flips_of_the_upload(astronaut):
    uploaded = upload(astronaut)
    taken = {
        view.channel: view.of(astronaut, uploaded)
        for view in views((512, 512), CHANNELS, [Box(100, 100, 300, 500)], np.random.default_rng(0))
    }
    assert uploaded.shape == (384, 384, 3)
    assert np.array_equal(taken["upload"], uploaded)
    assert np.array_equal(taken["mirrored"], ImageOps.mirror(Image.fromarray(uploaded)))
    assert np.array_equal(taken["boxed"], uploaded[30:, 52:248])
    assert 0.8 * 384 <= min(taken["trimmed"].shape[:2]) < 384


@settings(derandomize=True, max_examples=25, deadline=None)
@given(height=st.integers(7, 300), width=st.integers(7, 60), levels=st.integers(1, 40))
def test_look_follows_scikit_image(astronaut, height, width, levels):
    before = np.ascontiguousarray(astronaut[:height, :width])
    noise = np.random.default_rng(levels).integers(-levels, levels + 1, before.shape)
    after = np.clip(before + noise, 0, 255).astype(np.uint8)
    look = compare(before, after)
    assert look.ssim == pytest.approx(structural_similarity(before, after, channel_axis=2), abs=1e-4)
    assert look.psnr_db == pytest.approx(peak_signal_noise_ratio(before, after))


@settings(derandomize=True, max_examples=25)
@given(successes=st.integers(0, 50), failures=st.integers(1, 50))
def test_intervals_follow_scipy(successes, failures):
    expected = binomtest(successes, successes + failures).proportion_ci(method="wilson")
    assert Rate(successes, successes + failures).interval == pytest.approx(tuple(expected), abs=1e-6)


@settings(derandomize=True, max_examples=25)
@given(x=st.floats(-500, 500), side=st.floats(1, 900), angle=st.floats(-3, 3))
def test_frames_compose_and_undo(x, side, angle):
    outer, inner = (
        Frame.square(np.array([x, 7.0]), side, 100, angle),
        Frame.of_box(Box(5, 9, 60, 80), (20, 30)).mirrored(),
    )
    point = np.array([3.0, 4.0])
    assert inner.through(outer).to_photo(point) == pytest.approx(
        outer.to_photo(inner.to_photo(point)), abs=1e-6
    )
    assert inner.through(outer).within(outer).matrix == pytest.approx(inner.matrix, abs=1e-6)
