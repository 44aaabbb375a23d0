"""The data term of Equation 2, and first guesses from which to minimise it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.detectors import errors_m
from bodyveil.bodies.fitting.priors import pose_prior
from bodyveil.bodies.fitting.solver import geman_mcclure, geman_mcclure_slope
from bodyveil.bodies.model import BodyModel, Points
from bodyveil.photos.keypoints import Keypoints

_YAWS = np.radians(np.arange(-180, 180, 15))
_TRUST_AT_FIRST = {"shoulder": 1, "hip": 1, "nose": 0.5, "eye": 0.3, "ear": 0.3, "knee": 0.2, "ankle": 0.05}
"""How well a typical pose predicts each joint. Elbows and hands could be anywhere."""


@dataclass(frozen=True)
class KeypointTerm:
    keypoints: Keypoints
    landmarks: Points
    """The model's point for each keypoint."""
    camera: Camera
    pixels_per_metre: float
    reach: float = 4.0
    """In standard deviations. A keypoint further than this from its landmark is more and more ignored."""

    def far_reaching(self) -> KeypointTerm:
        """For the first steps: a limb can start far from its keypoints, where the true penalty is flat."""
        return replace(self, reach=8 * self.reach)

    def scaled(self, trust: float) -> KeypointTerm:
        return replace(self, keypoints=replace(self.keypoints, confidence=trust * self.keypoints.confidence))

    def misses(self, body: Body) -> np.ndarray:
        """Keypoints x 2, in standard deviations."""
        return self._misses(body.place(self.landmarks))

    def energy(self, body: Body) -> float:
        return float(self.keypoints.confidence @ geman_mcclure((self.misses(body) ** 2).sum(1), self.reach))

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        placed = body.place(self.landmarks)
        misses = self._misses(placed)
        weights = self.keypoints.confidence * geman_mcclure_slope((misses**2).sum(1), self.reach)
        rows = body.derivatives(self._doubled, self.camera.gradients(placed.repeat(2, 0), self._x_and_y))
        weighted = rows.T * weights.repeat(2)
        curvature += weighted @ rows
        slope += weighted @ misses.ravel()

    def _misses(self, placed: np.ndarray) -> np.ndarray:
        return (self.camera.project(placed) - self.keypoints.xy) / self._errors_px

    @cached_property
    def _errors_px(self) -> np.ndarray:
        return errors_m(self.keypoints.names)[:, None] * self.pixels_per_metre

    @cached_property
    def _doubled(self) -> Points:
        return self.landmarks[np.arange(len(self.keypoints.names)).repeat(2)]

    @cached_property
    def _x_and_y(self) -> np.ndarray:
        return (np.eye(2) / self._errors_px[..., None]).reshape(-1, 2)


def first_guesses(model: BodyModel, keypoints: Keypoints, landmarks: Points, camera: Camera) -> list[Body]:
    """The mean body, standing and seated, each turned and placed to match the trunk and head. Best first."""
    weights = keypoints.confidence * [
        _TRUST_AT_FIRST.get(n.rpartition("_")[2], 0.02) for n in keypoints.names
    ]
    weights /= weights.sum()
    # As complex numbers with y up, a turn and a scale in the photo's plane are one product.
    seen = keypoints.xy @ [1, -1j]
    seen_offsets = seen - seen @ weights
    guesses = []
    for kind in ("standing", "seated"):
        pose = pose_prior().typical(kind)
        x, y, z = Body(model, model.mean_shape, pose).place(landmarks).T
        views = np.outer(np.cos(_YAWS), x) + np.outer(np.sin(_YAWS), z) + 1j * y
        offsets = views - (views @ weights)[:, None]
        factors = (offsets.conj() * seen_offsets) @ weights / (abs(offsets) ** 2 @ weights)
        misfits = abs(factors[:, None] * offsets - seen_offsets) ** 2 @ weights
        best = misfits.argmin()
        pelvis = seen @ weights - factors[best] * (views[best] @ weights)
        distance_m = camera.focal_px / max(abs(factors[best]), 1e-6)
        position = camera.unproject(np.array([pelvis.real, -pelvis.imag]), distance_m)
        pose[0] = Rotation.from_euler("yz", [_YAWS[best], np.angle(factors[best])]).as_rotvec()
        guesses.append((misfits[best], Body(model, model.mean_shape, pose, position)))
    return [body for _, body in sorted(guesses, key=lambda guess: guess[0])]
