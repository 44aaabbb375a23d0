"""The people whom the experiments run on: rendered bodies, 3DPW's actors, or a folder of photos."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bodyveil.attacks.keypoints.attack import WORKING_SIDE, first_person
from bodyveil.attacks.keypoints.sighting import is_same, sight
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body, true_keypoints
from bodyveil.bodies.smpl import load_model
from bodyveil.errors import DataError, PhotoError
from bodyveil.estimators.protocols import HeatmapEstimator
from bodyveil.photos.folders import find_photos
from bodyveil.photos.frames import Frame, Pixels, shrunk, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import read_photo
from bodyveil.studies.reproduce_shape import three_dpw
from bodyveil.studies.reproduce_shape.observer import Subject, fit_shapes, with_silhouette

_RENDER_SIZE = (384, 512)
_TRIES_A_PERSON = 5

Candidates = Iterator[Subject | str]
"""A subject, or why a photo cannot be one."""


@dataclass
class Sample:
    description: str
    subjects: list[Subject] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def has_truth(self) -> bool:
        return self.subjects[0].true_shape is not None


def gather(
    data: Path | None, smpl: Path | None, estimator: HeatmapEstimator, count: int, random: np.random.Generator
) -> Sample:
    candidates: Candidates
    if data is None:
        sample = Sample("rendered bodies of known shape")
        candidates = itertools.islice(_rendered(smpl, estimator, random), _TRIES_A_PERSON * count)
    elif three_dpw.is_meant(data):
        sample = Sample("frames of 3DPW, against the actors' scanned shapes")
        candidates = _from_three_dpw(data, smpl, estimator, random, _TRIES_A_PERSON * count)
    else:
        sample = Sample("photos without a true shape, so every error is the distance from the clean fit")
        candidates = _from_photos(data, smpl, estimator, random)
    for candidate in candidates:
        if isinstance(candidate, str):
            sample.left_out.append(candidate)
        else:
            sample.subjects.append(candidate)
        if len(sample.subjects) == count:
            break
    if not sample.subjects:
        raise DataError(f"There is nobody to experiment on. {' '.join(sample.left_out[:3])}".strip())
    return sample


def _rendered(smpl: Path | None, estimator: HeatmapEstimator, random: np.random.Generator) -> Candidates:
    model, camera = load_model(smpl), Camera.typical(_RENDER_SIZE)
    for number in itertools.count(1):
        name, body = f"body {number}", sample_body(random, camera, model)
        pixels = render_photo(body, camera, random)
        person = _detected(estimator, pixels, Person(true_keypoints(body, camera)))
        yield Subject(name, name, pixels, person, model, body.shape) if person else f"{name}: not detected."


def _from_three_dpw(
    root: Path, smpl: Path | None, estimator: HeatmapEstimator, random: np.random.Generator, most: int
) -> Candidates:
    tracks, models = three_dpw.read_tracks(root), three_dpw.read_models(smpl)
    for track, frame in itertools.islice(three_dpw.frames_by_turns(tracks, random), most):
        name = f"{track.sequence}, frame {frame}, actor {track.slot}"
        try:
            photo = read_photo(track.image(frame))
        except PhotoError as error:
            yield f"{track.image(frame)}: {error}."
            continue
        pixels, model = shrunk(photo.pixels, WORKING_SIDE), models[track.gender]
        shrinking = Frame.whole(size_of(pixels), photo.size)
        person = _detected(estimator, pixels, track.person(frame).through(shrinking))
        if person is None:
            yield f"{name}: not detected."
            continue
        shape = track.betas[: model.shape_count]
        yield Subject(name, track.actor, pixels, person, model, shape, track.focal_px * shrinking.scale)


def _from_photos(
    folder: Path, smpl: Path | None, estimator: HeatmapEstimator, random: np.random.Generator
) -> Candidates:
    model, sources = load_model(smpl), find_photos(folder)
    for index in random.permutation(len(sources)):
        name = str(sources[index].relative)
        try:
            pixels = shrunk(read_photo(sources[index].path).pixels, WORKING_SIDE)
        except PhotoError as error:
            yield f"{name}: {error}."
            continue
        person = first_person(estimator, pixels)
        if person is None:
            yield f"{name}: nobody was found."
            continue
        subject = Subject(name, name, pixels, with_silhouette(estimator, pixels, person), model)
        fitted = all(shape is not None for shape in fit_shapes(subject, subject.person).values())
        yield subject if fitted else f"{name}: the clean fit failed, so there is nothing to measure against."


def _detected(estimator: HeatmapEstimator, pixels: Pixels, labelled: Person) -> Person | None:
    person = sight(estimator, pixels, labelled).person
    return with_silhouette(estimator, pixels, person) if person and is_same(labelled, person) else None
