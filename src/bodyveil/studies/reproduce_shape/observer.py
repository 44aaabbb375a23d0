"""The paper's adversary: a pose model, then a fit to 13 of its joints, with or without a silhouette."""

from dataclasses import dataclass, replace

import numpy as np

from bodyveil.attacks.keypoints.sighting import sight
from bodyveil.bodies.detectors import habits_of, mediapipe_habits
from bodyveil.bodies.fit import FitError, fit_body
from bodyveil.bodies.model import BodyModel
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.estimators.protocols import HeatmapEstimator
from bodyveil.photos.frames import Pixels, size_of
from bodyveil.photos.people import Person
from bodyveil.studies.reproduce_shape import paper

FITS = {"silhouette": "keypoints and silhouette", "keypoints": "keypoints only"}
"""The first is the paper's."""

Shapes = dict[str, np.ndarray | None]
"""For each of FITS. None where the fit failed."""


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    actor: str
    """Photos of one actor are not independent."""
    pixels: Pixels
    person: Person
    """As the pose model finds them in the clean photo, with a silhouette if one can be had."""
    model: BodyModel
    true_shape: np.ndarray | None = None
    focal_px: float | None = None


def with_silhouette(estimator: HeatmapEstimator, pixels: Pixels, person: Person) -> Person:
    """A model that gives no silhouette borrows MediaPipe's, from the same pixels."""
    if person.silhouette is not None:
        return person
    outlined = sight(MediaPipePose("full", estimator.device), pixels, person).person
    return replace(person, silhouette=outlined.silhouette if outlined else None)


def fit_shapes(subject: Subject, person: Person | None) -> Shapes:
    if person is None:
        return dict.fromkeys(FITS)
    # With eyes, ears, hands and feet left in, the loss of a nose or a wrist would not be felt at all.
    in_paper = np.isin(person.keypoints.names, paper.JOINTS)
    keypoints = replace(person.keypoints, confidence=person.keypoints.confidence * in_paper)
    habits = replace(habits_of(keypoints), outline_margin_m=mediapipe_habits().outline_margin_m)

    def fitted(seen: Person) -> np.ndarray | None:
        try:
            size = size_of(subject.pixels)
            return fit_body(seen, size, subject.model, focal_px=subject.focal_px, habits=habits).shape
        except FitError:
            return None

    return {
        "silhouette": fitted(Person(keypoints, person.silhouette)),
        "keypoints": fitted(Person(keypoints)),
    }
