"""Silhouette refinement: rounds of matching outlines and one solver step each, from several starts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bodyveil.bodies.body import Body
from bodyveil.bodies.fitting.keypoint_term import KeypointTerm
from bodyveil.bodies.fitting.outline import FAR_M, Match, SilhouetteTarget
from bodyveil.bodies.fitting.priors import pose_prior, prior_terms
from bodyveil.bodies.fitting.solver import minimise, total_energy
from bodyveil.bodies.skeleton import JOINT, LEGS, SIDES
from bodyveil.photos.keypoints import Keypoints, other_side

ROUNDS = 16
OUTLINE_SAMPLES = 70
"""About as many independent errors as a whole body's outline holds."""

TRUST, DOUBT = 0.5, 0.2
"""What the keypoints count for beside an outline: as a rule, and once they are doubted."""
SWAP_COST = 0.3
GAIN_AT_1_CM = 16
"""By how much the doubting fit must cost less. A looser outline needs more to overrule the keypoints."""

SHARP_GAP_M = 0.004
"""An outline that a body follows this closely can also tell whether a limb points toward us or away."""
RESTARTS = 6


class Refined(NamedTuple):
    body: Body
    keypoint_term: KeypointTerm
    match: Match


def refine(body: Body, term: KeypointTerm, target: SilhouetteTarget) -> Refined:
    best = _settled(body, term.scaled(TRUST), target, range(ROUNDS))
    if best.match.gap_m < SHARP_GAP_M:
        others = [
            _settled(start, term, target, range(2, ROUNDS, 2)) for start in _other_depths(best.body, term)
        ]
        best = min([best, *others], key=lambda refined: _cost(refined, term.keypoints, trust=1))
        return _settled(best.body, term, target, range(ROUNDS // 2, ROUNDS))
    # Detectors mix up left and right, or front and back, and then lead the fit astray.
    doubting = _settled(*_doubting_start(body, term), target, range(ROUNDS))
    gain = _cost(best, term.keypoints, DOUBT) - _cost(doubting, term.keypoints, DOUBT)
    return doubting if gain > GAIN_AT_1_CM * (100 * doubting.match.gap_m) ** 2 else best


def stands_upright(body: Body) -> bool:
    bends = body.pose[[JOINT[f"{side}_{joint}"] for side, _ in SIDES for joint in ("hip", "knee")], 0]
    return bool(abs(bends).max() < 0.6 and body.bone_rotations[0, 1, 1] > 0.9)


def _settled(body: Body, term: KeypointTerm, target: SilhouetteTarget, rounds: range) -> Refined:
    priors = prior_terms(upright=stands_upright(body))
    for index in rounds:
        # Far pairs count at first, and less and less after.
        match = target.match(body, max(0.2 * 0.85**index, FAR_M), least_error_m=0.015 * 0.78**index)
        body, _ = minimise((term, match.term, *priors), body, steps=1, damping=1)
    return Refined(body, term, target.match(body))


def _other_depths(body: Body, term: KeypointTerm) -> Iterator[Body]:
    """Poses that meet the same keypoints, reached from other arms and legs."""
    rng = np.random.default_rng(0)
    for _ in range(RESTARTS):
        pose = pose_prior().sample(rng, "standing")
        pose[0], pose[LEGS] = body.pose[0], rng.normal(body.pose[LEGS], 0.2)
        start = minimise((term.far_reaching(), *prior_terms()), replace(body, pose=pose), steps=4)[0]
        yield start.with_shape(body.shape)


def _doubting_start(body: Body, term: KeypointTerm) -> tuple[Body, KeypointTerm]:
    """A body that faces the camera, and the keypoints with each pair named as suits that body."""
    pose, up = pose_prior().typical("standing"), body.bone_rotations[0, :, 1]
    pose[0, 2] = np.arctan2(-up[0], up[1])
    pose[[JOINT["left_elbow"], JOINT["right_elbow"]]] *= 0.3
    start = Body(body.model, body.model.mean_shape, pose, body.position)

    names, xy, confidence = term.keypoints.names, term.keypoints.xy, term.keypoints.confidence
    twins = np.array([names.index(other_side(name) if other_side(name) in names else name) for name in names])
    expected = term.camera.project(start.place(term.landmarks))
    crossed = ((expected - expected[twins]) * (xy - xy[twins])).sum(1) < 0
    order = np.where(crossed, twins, np.arange(len(names)))
    term = replace(term, keypoints=Keypoints(names, xy[order], confidence[order])).scaled(DOUBT)
    return minimise((term.far_reaching(), *prior_terms()), start, steps=3)[0], term


def _cost(refined: Refined, detected: Keypoints, trust: float) -> float:
    """Twice a negative log-probability, in which the outline's error is unknown."""
    body, term, match = refined
    swapped = (term.keypoints.xy != detected.xy).any(1) @ detected.confidence
    keypoints = trust * term.energy(body) * detected.confidence.sum() / term.keypoints.confidence.sum()
    outline = 2 * OUTLINE_SAMPLES * np.log(match.gap_m)
    return float(outline + keypoints + SWAP_COST * swapped + total_energy(prior_terms(), body))
