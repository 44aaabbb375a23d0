import subprocess
import sys

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.face_detector import disagreements
from bodyveil.estimators.features.dinov2 import Dinov2
from bodyveil.estimators.resampling import crop_of
from bodyveil.estimators.tensors import to_pixels
from bodyveil.estimators.weights import hub_folder
from bodyveil.measures.face_bmi import face_bmis
from bodyveil.measures.faces import faces_of, largest_face
from bodyveil.measures.find import find_people
from bodyveil.photos.frames import Box, Frame

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def person(astronaut):
    return find_people(astronaut)[0]


def placed(person, scale, left, top):
    return person.through(Frame(np.array([[scale, 0, left], [0, scale, top], [0, 0, 1.0]]), (512, 512)))


def test_the_face_detector_agrees_with_the_real_one(astronaut, real_mediapipe):
    found = disagreements([astronaut, np.ascontiguousarray(astronaut[:300, 120:])])
    assert len(found) == 2 and max(found) < 0.02


def test_dinov2_agrees_with_transformers():
    from transformers import AutoModel

    folder, image = (
        hub_folder("facebook/dinov2-small"),
        torch.randn(1, 3, 112, 112, generator=torch.Generator().manual_seed(0)),
    )
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(str(folder))(image).last_hidden_state
    assert torch.allclose(Dinov2(folder, 112)(image), theirs, atol=2e-3)


def test_reading_a_face_does_not_import_transformers():
    code = "from bodyveil.measures.face_bmi import *; bmi_estimator();"
    code += "import sys; print('transformers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_each_person_gets_their_own_face_however_small_in_the_photo(astronaut, person):
    photo = np.full((3000, 4000, 3), 128, np.uint8)
    photo[100:612, 200:712] = astronaut
    photo[2000:2256, 3000:3256] = cv2.resize(astronaut, (256, 256), interpolation=cv2.INTER_AREA)
    people = [placed(person, 0.5, 3000, 2000), placed(person, 1, 1500, 1500), placed(person, 1, 200, 100)]
    small, nobody, large = face_bmis(photo, people)
    assert nobody is None and large == pytest.approx(face_bmis(astronaut, [person])[0], abs=0.1)
    assert small != large and small == pytest.approx(large, abs=2)


def test_one_face_is_not_given_to_two_people(astronaut, person):
    behind, owner = faces_of(astronaut, [placed(person, 1, 30, 0), person], CPU)
    assert behind is None and owner is not None


def test_the_crop_hardly_moves_under_noise(astronaut, person):
    noise = np.random.default_rng(0).integers(-1, 2, astronaut.shape)
    (clean,) = faces_of(astronaut, [person], CPU)
    noisy = largest_face((astronaut + noise).clip(0, 255).astype(np.uint8), CPU)
    assert np.abs(np.subtract(clean.box, noisy.box)).max() < 0.003 * clean.side


def test_a_photo_that_is_all_face_has_one_and_a_cup_has_none(astronaut):
    assert largest_face(astronaut[70:175, 175:275], CPU) is not None
    assert largest_face(skimage.data.coffee(), CPU) is None


@settings(max_examples=15, deadline=None, derandomize=True)
@given(left=st.floats(20, 60), side=st.floats(20, 400))
def test_a_crop_is_what_pillow_would_resize_to(astronaut, left, side):
    box = Box(left, 30.5, left + side, 30.5 + side)
    theirs = np.asarray(Image.fromarray(astronaut).resize((64, 64), Image.Resampling.BILINEAR, box))
    ours = to_pixels(crop_of(astronaut, Frame.of_box(box, (64, 64))))
    assert np.abs(ours.astype(int) - theirs).mean() < 1
