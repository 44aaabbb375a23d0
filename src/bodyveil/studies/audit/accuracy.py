"""What a defence costs on untouched pictures."""

from collections.abc import Sequence

import numpy as np

from bodyveil.measures.kept import JOINT_TOLERANCE
from bodyveil.measures.leak import leak
from bodyveil.photos.keypoints import LIMB_JOINTS
from bodyveil.studies.audit.cases import Case
from bodyveil.studies.audit.goals import Displace, Goal

_RESAMPLES = 1000


def accuracy(
    goal: Goal, cases: Sequence[Case], answers: Sequence[np.ndarray], original: Sequence[np.ndarray]
) -> dict:
    """`labels` compares with the labels, where there are any, and `original` with the undefended model."""
    if isinstance(goal, Displace):
        kept = list(map(goal.kept, original, answers))
        right = [_joints_right(goal.joints, case, xy) for case, xy in zip(cases, answers, strict=True)]
        return {
            "labels": _mean_share([one for one in right if one is not None]),
            "original": _mean_share(kept),
        }
    return {
        "labels": _agreement([case.source.label for case in cases], answers),
        "original": _agreement(original, answers),
    }


def _agreement(truth: Sequence, answers: Sequence[np.ndarray]) -> dict | None:
    known = np.array(truth, float)[np.isfinite(np.array(truth, float))]
    if not len(known):
        return None
    measured = leak(np.array(truth, float), np.array(answers, float))
    return {
        "mean_absolute_error": measured.mean_absolute_error,
        "error_of_the_mean": float(np.abs(known - known.mean()).mean()),
        "r": measured.r,
        "r_interval": measured.r_interval,
        "slope": measured.slope,
        "count": measured.count,
    }


def _joints_right(joints: Sequence[str], case: Case, xy: np.ndarray) -> float | None:
    if case.truth is None:
        return None
    labelled = case.truth.keypoints.pick(joints)
    counted = (labelled.confidence > 0) & np.isin(joints, LIMB_JOINTS)
    near = np.linalg.norm(labelled.xy - xy, axis=1) <= JOINT_TOLERANCE * case.truth.size
    return float(near[counted].mean()) if counted.any() else None


def _mean_share(shares: Sequence[float]) -> dict | None:
    """The interval comes from resampling pictures, since one person's joints fail together."""
    if not shares:
        return None
    means = np.random.default_rng(0).choice(shares, (_RESAMPLES, len(shares))).mean(1)
    return {
        "joints_in_place": float(np.mean(shares)),
        "interval": np.percentile(means, [2.5, 97.5]).tolist(),
        "count": len(shares),
    }
