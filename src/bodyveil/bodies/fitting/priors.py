"""What bodies are likely before any photo is seen: the two prior terms of Equation 1, and joint limits."""

from __future__ import annotations

from functools import cache

import numpy as np

from bodyveil.bodies.body import LIMBS, ORIENTATION, SHAPE, Body
from bodyveil.bodies.model import DATA
from bodyveil.bodies.skeleton import JOINT, JOINTS, mirrored
from bodyveil.errors import UsageError

_LEFT_AND_MIDDLE_LIMITS_DEG = {
    "left_hip": ((-140, 40), (-60, 70), (-40, 75)),
    "left_knee": ((-3, 155), (-25, 25), (-12, 12)),
    "left_ankle": ((-40, 60), (-40, 40), (-35, 35)),
    "left_collar": ((-15, 15), (-30, 25), (-22, 35)),
    "left_shoulder": ((-120, 90), (-135, 60), (-105, 100)),
    "left_elbow": ((-45, 45), (-155, 5), (-25, 25)),
    "left_wrist": ((-100, 100), (-40, 40), (-75, 75)),
    "neck": ((-45, 50), (-45, 45), (-35, 35)),
    "head": ((-45, 45), (-60, 60), (-35, 35)),
    **dict.fromkeys(("spine1", "spine2", "spine3"), ((-30, 50), (-30, 30), (-30, 30))),
}
LIMIT_SOFTNESS_RAD = 0.05
SAMPLING_TEMPERATURE = 0.6
"""The pose prior is wide, so that it can fit anything. Its full spread would put arms through the trunk."""
LEAN_SPREAD = 0.15
"""Of the sine of the trunk's lean toward the camera. Leaning and being short look alike; leaning is rarer."""
UPRIGHT_LEAN_SPREAD = 0.08
"""The same for someone upright: the robust spread in the motion capture's standing and walking clips."""


def _limits() -> tuple[np.ndarray, np.ndarray]:
    bounds = np.zeros((2, len(JOINTS), 3))
    for name, ranges in _LEFT_AND_MIDDLE_LIMITS_DEG.items():
        bounds[:, JOINT[name]] = np.radians(ranges).T
    both_sides = np.concatenate([bounds, mirrored(bounds)])[:, 1:].reshape(4, -1)
    return both_sides.min(0), both_sides.max(0)


LOWEST_ANGLES, HIGHEST_ANGLES = _limits()


class PosePrior:
    """A Gaussian mixture over the 63 joint angles. As in SMPLify, only the likeliest component counts."""

    def __init__(self, kinds: np.ndarray, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray):
        self.kinds, self.weights, self.means = kinds, weights, means
        self.covariances = covariances.astype(float)
        self.precisions = np.linalg.inv(self.covariances)
        costs = np.linalg.slogdet(self.covariances)[1] - 2 * np.log(weights)
        self.costs = costs - costs.min()

    def typical(self, kind: str) -> np.ndarray:
        """The mean "standing" or "seated" pose: joints x 3."""
        return np.append([0, 0, 0], self.means[self.kinds == kind][0]).reshape(-1, 3)

    def sample(self, rng: np.random.Generator, kind: str | None = None) -> np.ndarray:
        """Joints x 3, facing the camera: "standing", "seated", "moving", or by default any of them."""
        chances = self.weights * (kind is None or self.kinds == kind)
        if not chances.any():
            raise UsageError(f"Unknown pose {kind!r}. The poses are: {', '.join(dict.fromkeys(self.kinds))}.")
        component = rng.choice(len(chances), p=chances / chances.sum())
        spread = SAMPLING_TEMPERATURE * np.linalg.cholesky(self.covariances[component])
        angles = self.means[component] + spread @ rng.standard_normal(len(spread))
        return np.append([0, 0, 0], angles.clip(LOWEST_ANGLES, HIGHEST_ANGLES)).reshape(-1, 3)

    def energy(self, body: Body) -> float:
        return float(self._by_component(body)[0].min())

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        energies, pulls = self._by_component(body)
        curvature[LIMBS, LIMBS] += self.precisions[energies.argmin()]
        slope[LIMBS] += pulls[energies.argmin()]

    def _by_component(self, body: Body) -> tuple[np.ndarray, np.ndarray]:
        offsets = body.parameters[LIMBS] - self.means
        pulls = (self.precisions @ offsets[..., None])[..., 0]
        return (offsets * pulls).sum(1) + self.costs, pulls


@cache
def pose_prior() -> PosePrior:
    """Learnt by scripts/learn_pose_prior.py."""
    with np.load(DATA / "pose_prior.npz") as arrays:
        return PosePrior(**arrays)


class JointLimits:
    def energy(self, body: Body) -> float:
        excess = self._excess(body)
        return float(excess @ excess)

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        excess = self._excess(body)
        np.einsum("ii->i", curvature)[LIMBS] += (excess != 0) / LIMIT_SOFTNESS_RAD**2
        slope[LIMBS] += excess / LIMIT_SOFTNESS_RAD

    def _excess(self, body: Body) -> np.ndarray:
        angles = body.parameters[LIMBS]
        return (angles - np.minimum(np.maximum(angles, LOWEST_ANGLES), HIGHEST_ANGLES)) / LIMIT_SOFTNESS_RAD


class ShapePrior:
    """The standard normal: both body models scale their shape directions to the population."""

    def energy(self, body: Body) -> float:
        return float(body.shape @ body.shape)

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        np.einsum("ii->i", curvature)[SHAPE] += 1
        slope[SHAPE] += body.shape


class LeanPrior:
    def __init__(self, spread: float) -> None:
        self.spread = spread

    def energy(self, body: Body) -> float:
        return float(body.bone_rotations[0, 2, 1] / self.spread) ** 2

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        up, axes = body.bone_rotations[0, :, 1] / self.spread, body.axes[0]
        rates = axes[0] * up[1] - axes[1] * up[0]
        curvature[ORIENTATION, ORIENTATION] += rates[:, None] * rates
        slope[ORIENTATION] += up[2] * rates


def prior_terms(upright: bool = False) -> tuple[PosePrior, JointLimits, ShapePrior, LeanPrior]:
    return (
        pose_prior(),
        JointLimits(),
        ShapePrior(),
        LeanPrior(UPRIGHT_LEAN_SPREAD if upright else LEAN_SPREAD),
    )
