"""For `protect`: a faint change that gives each person a chosen BMI, and outlasts posting the photo."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from bodyveil.attacks.bmi.canvas import PixelCanvas
from bodyveil.attacks.bmi.robust import DEFAULT_STEPS, robust_change
from bodyveil.attacks.bmi.scene import Reading, Scene, rehearsals
from bodyveil.attacks.bmi.target import Range, RangeLike
from bodyveil.attacks.bmi.transformations import POSTED
from bodyveil.estimators.bmi.protocol import BmiEstimator, read_bmi
from bodyveil.estimators.resampling import Window
from bodyveil.measures.face_bmi import sightings
from bodyveil.photos.frames import Frame, Pixels, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo, PhotoLike, read_photo

_DITHER_SHARE = 0.2


def move_bmis(
    source: PhotoLike,
    people: Sequence[Person],
    estimator: BmiEstimator,
    targets: Sequence[RangeLike],
    *,
    seed: int = 0,
    max_change_levels: int = 16,
    max_steps: int = DEFAULT_STEPS,
) -> Pixels:
    """One target for each person. Anyone whom the model cannot read is left as they are.

    It aims near the centre of a range, since the nearest edge would tell on which side the truth is.
    The result is the best attempt: judging it is left to the caller.
    """
    original = photo = read_photo(source)
    random = np.random.default_rng(seed)
    # Not from the seed, which an observer can guess. The original's pixels they do not have.
    secret = np.random.default_rng(list(hashlib.sha256(original.pixels[::7, ::7].tobytes()).digest()))
    jobs = [(person, Range.of(target)) for person, target in zip(people, targets, strict=True)]
    # Heads close together share pixels, so all but the last are looked at again.
    for index, (person, target) in enumerate(jobs + jobs[:-1]):
        reading = _read(person, estimator, photo.pixels, Frame.whole(photo.size))
        if reading is None:
            continue
        window = Window.around(reading.view, photo.pixels, margin=0.1)
        canvas = PixelCanvas(photo, window, estimator.device, max_change_levels, smooth=True)
        scene = Scene(canvas, estimator, reading.view, partial(_read, person, estimator), target)
        problem = scene.problem(partial(rehearsals, random=random, count=3))
        if index >= len(jobs) and problem.confirm(torch.zeros_like(canvas.values)):
            continue
        sample = scene.sampler(POSTED, photo.size, random)
        found = robust_change(problem, sample, _aim(target, secret), max_steps, centred=True)
        photo = _within(original, canvas.applied(found.change), window, max_change_levels)
    return photo.pixels


def _aim(target: Range, secret: np.random.Generator) -> Range:
    """Each kind of copy keeps a small bias that depends on the old estimate. A random offset drowns it."""
    width = target.high - target.low
    middle = target.centre + _DITHER_SHARE * width * secret.uniform(-1, 1)
    return Range(middle - width / 20, middle + width / 20)


def _read(person: Person, estimator: BmiEstimator, pixels: Pixels, copy: Frame) -> Reading | None:
    placed = person.through(Frame(np.linalg.inv(copy.matrix), size_of(pixels)))
    (seen,) = sightings(pixels, [placed], estimator.crop, estimator.device)
    return Reading(read_bmi(estimator, pixels, seen.view), seen.view.through(copy)) if seen else None


def _within(original: Photo, pixels: Pixels, window: Window, levels: int) -> Photo:
    """Changes for several people must not add up past the limit."""
    before = original.pixels[window.box.slices].astype(np.int16)
    pixels[window.box.slices] = pixels[window.box.slices].clip(before - levels, before + levels)
    return replace(original, pixels=pixels)
