import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bodyveil.attacks.hiding.canvas import canvases
from bodyveil.attacks.hiding.search import attempts
from bodyveil.attacks.hiding.viewing import view_of
from bodyveil.estimators.mediapipe.observer import MediaPipeObserver
from bodyveil.estimators.tensors import cut, from_array
from bodyveil.measures.find import find_people
from bodyveil.measures.verdict import Subjects
from bodyveil.photos.frames import Box, Frame, changed_by, resized
from bodyveil.photos.photo import Photo
from bodyveil.protection.hide import EFFORTS

quick = settings(max_examples=100, derandomize=True, deadline=None)
sides, shares = st.integers(1, 9000), st.floats(-0.5, 1.5)


def smooth(size, seed):
    noise = np.random.default_rng(seed).normal(size=(*size[::-1], 3)).astype(np.float32)
    return from_array(cv2.GaussianBlur(noise, (0, 0), 5))


@quick
@given(
    st.tuples(sides, sides),
    st.lists(st.tuples(shares, shares, shares, shares), min_size=1, max_size=3),
    st.booleans(),
)
def test_canvases_hold_the_people_and_end_with_the_whole_photo(size, corners, boxed):
    people = [Box.around(np.reshape(one, (2, 2)) * size) for one in corners]
    found = canvases(size, people, 224, boxed)
    assert found[-1].box.rounded() == (0, 0, *size)
    for canvas in found:
        assert min(canvas.size) >= 1 and max(canvas.size) <= 1080
        assert canvas.box == pytest.approx(canvas.box.rounded().clipped(size))
        reach = Box(*np.add(canvas.box, [-1, -1, 1, 1]))
        assert all(reach.holds(person.clipped(size).corners).all() for person in people)


@pytest.mark.parametrize(("side", "angle"), [(30, 0), (64, 0.3), (150, 0), (200, -0.2)])
def test_a_view_and_its_gradient_are_close_to_torchs(side, angle):
    view, weights = Frame.square(np.array([90, 70]), side, 64, angle).mirrored(), smooth((64, 64), 1)
    results = []
    for take in (view_of, lambda change, view: cut(change, [view])):
        change = smooth((180, 140), 0).requires_grad_()
        seen = take(change, view)
        (gradient,) = torch.autograd.grad((seen * weights).sum(), change)
        results.append((seen, torch.nn.functional.avg_pool2d(gradient, 10)))  # torch's falls on single pixels
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < 0.2 * theirs.norm()


def test_a_change_stays_inside_its_box():
    pixels = np.full((90, 80, 3), 100, np.uint8)
    changed = changed_by(pixels, np.full((4, 4, 3), 7, np.float32), Box(10.2, 5, 30, 74.8))
    assert (changed[5:75, 10:30] == 107).all() and (changed != pixels).sum() == 70 * 20 * 3


@quick
@given(st.integers(40, 400), st.integers(40, 400), st.integers(1, 40), st.integers(1, 40))
def test_resizing_keeps_things_in_place(width, height, new_width, new_height):
    ramp = np.tile((np.arange(width, dtype=np.float32) + 0.5) / width, (height, 1))
    result = resized(ramp, (new_width, new_height))
    assert result.shape == (new_height, new_width)
    assert np.abs(result - (np.arange(new_width) + 0.5) / new_width).max() < 0.1 / new_width + 1 / width


def test_the_far_background_changes_only_after_the_near_one_has_failed_twice(astronaut):
    scene = np.random.default_rng(0).integers(90, 160, (200, 640, 3), np.uint8)
    scene[:, :200] = resized(astronaut, (200, 200))
    subjects = Subjects({1: find_people(scene)[0]}, [1])
    offers = attempts(
        Photo(scene),
        subjects,
        [MediaPipeObserver("cpu")],
        EFFORTS["light"],
        np.random.default_rng(0),
        torch.device("cpu"),
        lambda share: None,
    )
    changes = [np.abs(next(offers).pixels.astype(int) - scene) for _ in range(3)]
    assert [change[:, 330:].any() for change in changes] == [False, False, True]
    # What was found so far is kept.
    assert np.corrcoef(*(change[:, :200].ravel() for change in changes[1:]))[0, 1] > 0.4
