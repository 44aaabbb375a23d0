"""Fits the body model to one person in a photo: SMPLify's objective on keypoints, then the silhouette."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bodyveil.bodies.body import SHAPE, Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.detectors import Habits, habits_of, on_the_model
from bodyveil.bodies.fitting.keypoint_term import KeypointTerm, first_guesses
from bodyveil.bodies.fitting.outline import SilhouetteTarget
from bodyveil.bodies.fitting.priors import prior_terms
from bodyveil.bodies.fitting.refine import refine, stands_upright
from bodyveil.bodies.fitting.solver import Term, minimise, normal_equations
from bodyveil.bodies.model import BodyModel, default_model
from bodyveil.errors import BodyveilError
from bodyveil.photos.frames import Size
from bodyveil.photos.keypoints import Keypoints
from bodyveil.photos.people import Person

FEWEST_JOINTS = 5
FEWEST_PIXELS_PER_METRE = 25
LEAST_CONFIDENCE = 0.1
CLEAR_FIT_ENERGY = 60
"""A first guess that ends below this is kept without trying the other."""
LEAST_OVERLAP = 0.55
LEAST_JOINTS_MET = 0.6
STRANGEST_SHAPE = 9
"""In standard deviations from the mean body."""


class FitError(BodyveilError):
    """No body could be fitted. The message says why, as a clause: "too little is visible: ..."."""


class TooLittleVisible(FitError):
    def __str__(self) -> str:
        return f"too little is visible: {super().__str__()}"


@dataclass(frozen=True, eq=False)
class Fit:
    body: Body
    camera: Camera
    terms: tuple[Term, ...]
    """The objective that `body` minimises."""
    joints_seen: tuple[str, ...]
    overlap: float | None = None
    """Intersection over union with the silhouette. None if there was none."""
    gap_m: float | None = None
    """The mean distance between the body's outline and the silhouette's."""

    @property
    def model(self) -> BodyModel:
        return self.body.model

    @property
    def shape(self) -> np.ndarray:
        return self.body.shape

    @cached_property
    def shape_covariance(self) -> np.ndarray:
        """Laplace's approximation, with pose and place unknown too. It is 1 where a photo tells nothing."""
        return np.linalg.pinv(normal_equations(self.terms, self.body)[0], hermitian=True)[SHAPE, SHAPE]

    def vertices_in_photo(self, shape: np.ndarray | None = None) -> np.ndarray:
        """Vertices x 2: the fitted body, or any other shape in its pose and place."""
        return self.camera.project((self.body if shape is None else self.body.with_shape(shape)).vertices)


def fit_body(
    person: Person,
    size: Size,
    model: BodyModel | None = None,
    *,
    focal_px: float | None = None,
    habits: Habits | None = None,
) -> Fit:
    """Fits a person in a photo of this size, using their silhouette if they have one. Raises FitError.

    `habits` replaces what is known of the detector that found them; `Habits()` takes it at its word.
    """
    camera = Camera(size, focal_px) if focal_px else Camera.typical(size)
    habits = habits or habits_of(person.keypoints)
    term, guesses = keypoint_problem(person.keypoints, camera, model or default_model(), habits)
    body, seen = fit_keypoints(term, guesses), _confident(term.keypoints)
    if person.silhouette is None:
        fit = Fit(body, camera, (term, *prior_terms()), seen)
    else:
        target = SilhouetteTarget(person.silhouette, body, camera, habits.outline_margin_m)
        if not len(target.outline.xy):
            raise FitError("the silhouette has no outline where the joints are")
        body, term, match = refine(body, term, target)
        terms = (term, match.term, *prior_terms(upright=stands_upright(body)))
        fit = Fit(body, camera, terms, seen, match.overlap, match.gap_m)
    _require_sound(fit, term)
    return fit


def keypoint_problem(
    keypoints: Keypoints, camera: Camera, model: BodyModel, habits: Habits
) -> tuple[KeypointTerm, list[Body]]:
    """The data term, and the bodies to start from."""
    keypoints = _in_view(on_the_model(keypoints), camera.size)
    landmarks = habits.landmarks(model, keypoints.names)
    guesses = first_guesses(model, keypoints, landmarks, camera)
    scale = float(camera.pixels_per_metre(guesses[0].position))
    if scale < FEWEST_PIXELS_PER_METRE:
        raise TooLittleVisible("the person is too small in the photo")
    return KeypointTerm(keypoints, landmarks, camera, scale), guesses


def fit_keypoints(term: KeypointTerm, guesses: list[Body]) -> Body:
    results = []
    for guess in guesses:
        body, _ = minimise((term.far_reaching(), *prior_terms()), guess, steps=6, tolerance=5)
        results.append(minimise((term, *prior_terms()), body, steps=20, damping=1))
        if results[-1][1] < CLEAR_FIT_ENERGY:
            break
    return min(results, key=lambda result: result[1])[0]


def _in_view(keypoints: Keypoints, size: Size) -> Keypoints:
    """Detectors guess at joints beyond the photo's edge. Those guesses are dropped."""
    inside = ((keypoints.xy >= 0) & (keypoints.xy <= size)).all(1) & (keypoints.confidence > 0)
    keypoints = keypoints.pick(np.array(keypoints.names)[inside].tolist())
    sure = _confident(keypoints)
    missing = [f"{joint}s" for joint in ("shoulder", "hip") if not any(joint in name for name in sure)]
    if missing:
        raise TooLittleVisible(f"the {' and '.join(missing)} are not in view")
    if len(sure) < FEWEST_JOINTS:
        raise TooLittleVisible(f"only {len(sure)} joints are in view")
    return keypoints


def _confident(keypoints: Keypoints) -> tuple[str, ...]:
    return tuple(np.array(keypoints.names)[keypoints.confidence >= LEAST_CONFIDENCE].tolist())


def _require_sound(fit: Fit, term: KeypointTerm) -> None:
    met = np.linalg.norm(term.misses(fit.body), axis=1) < term.reach
    if np.average(met, weights=term.keypoints.confidence) < LEAST_JOINTS_MET:
        raise FitError("no human pose matches the joints")
    if fit.overlap is not None and fit.overlap < LEAST_OVERLAP:
        raise FitError("no body matches the outline")
    if not np.linalg.norm(fit.shape) < STRANGEST_SHAPE:
        raise FitError("no adult body has these proportions")
