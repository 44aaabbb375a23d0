"""The paper's conclusions, each as one number whose interval decides it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from bodyveil.attacks.keypoints import Flip, Remove
from bodyveil.measures.rates import Rate
from bodyveil.studies.reproduce_shape import paper
from bodyveil.studies.reproduce_shape.effects import Estimate, Trials
from bodyveil.studies.reproduce_shape.experiments import Curve, Trial
from bodyveil.studies.reproduce_shape.observer import FITS
from bodyveil.studies.reproduce_shape.plan import FLIPS, REMOVALS

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "not decided by this sample"
RULE = (
    "A conclusion holds if the 95% interval of our effect lies above 0 and the effect is at least half of "
    "the paper's. It does not hold if the whole interval lies below half of the paper's, or at or below 0 "
    "where the paper gives no size. A share is held against one half. Fewer than three people decide "
    "nothing."
)
_FEWEST_PEOPLE = 3
_TRUNK = [removal for removal in REMOVALS if removal.joint.endswith(("hip", "shoulder"))]
_LIMBS = [removal for removal in REMOVALS if removal not in _TRUNK and removal.joint != paper.HEAD]


@dataclass(frozen=True)
class Conclusion:
    claim: str
    measure: str
    ours: Estimate
    unit: str = "mm"
    """mm, activation or share."""
    papers: float | None = None
    fit: str | None = None
    """None if the claim is not about a fit."""
    decidable: bool = True

    @property
    def verdict(self) -> str:
        floor = 0.5 if self.unit == "share" else 0.0
        least = self.papers / 2 if self.papers else floor
        if not self.decidable or self.ours.people < _FEWEST_PEOPLE:
            return UNDECIDED
        if self.ours.low > floor and self.ours.mean >= least:
            return HOLDS
        return FAILS if self.ours.high <= least else UNDECIDED

    @property
    def ours_text(self) -> str:
        return {"mm": "{:+z.1f} mm", "activation": "{:+z.2f}", "share": "{:.0%}"}[self.unit].format(self.ours)


def conclude(trials: Sequence[Trial], curves: Sequence[Curve], has_truth: bool) -> list[Conclusion]:
    about_fits = [
        replace(conclusion, fit=fit)
        for fit in FITS
        for conclusion in _about_shape(Trials(trials, fit), has_truth)
    ]
    return [*about_fits, *_about_keypoints(Trials(trials, "keypoints"), curves)]


def _about_shape(trials: Trials, has_truth: bool) -> Iterator[Conclusion]:
    """Without a true shape, any movement of the fit counts as error, so only comparisons mean anything."""

    def papers_rise(kind: str, removals: Sequence[Remove] = REMOVALS) -> float:
        return fmean(paper.REMOVAL_MM[kind][removal.joint] for removal in removals) - paper.CLEAN_MM

    removals = trials.of("local", REMOVALS)
    yield Conclusion(
        "Removing a hip or a shoulder costs more than removing a limb's joint",
        "synthetic removal, trunk less limbs",
        trials.of("synthetic", _TRUNK).above(trials.of("synthetic", _LIMBS)),
        papers=papers_rise("synthetic", _TRUNK) - papers_rise("synthetic", _LIMBS),
    )
    yield Conclusion(
        "Flipping the head with a hip more than doubles the error",
        "synthetic flip less no change",
        trials.of("synthetic", [Flip(*pair) for pair in paper.HEAD_AND_HIP]).change(),
        papers=paper.HEAD_AND_HIP_RISE * paper.CLEAN_MM,
        decidable=has_truth,
    )
    yield Conclusion(
        "The local attack on one joint raises the shape error",
        "adversarial removal less noise of the same size",
        removals.above_twins(trials.of("local", noise=True)),
        papers=papers_rise("local"),
    )
    yield Conclusion(
        "Adversarial removal raises the error more than synthetic removal",
        "adversarial less synthetic removal",
        removals.above_twins(trials.of("synthetic")),
        papers=papers_rise("local") - papers_rise("synthetic"),
    )
    yield Conclusion(
        "Adversarial removal raises the error more than adversarial flipping",
        "removal less flip",
        removals.above(trials.of("local", FLIPS)),
        papers=papers_rise("local") - paper.LOCAL_FLIP_RISE * paper.CLEAN_MM,
    )
    yield Conclusion(
        "The global attack makes the fit fail",
        "failed fits after a global removal",
        _share((trial.actor, trial.readings[trials.fit].bmi is None) for trial in trials.of("global").all),
        "share",
    )
    beyond_guess = removals.above(trials.of("mean body"))
    # A fit that was never better than a guess cannot be said to have been evaded.
    was_better = trials.of("mean body").change().low > 0 or beyond_guess.high <= 0
    yield Conclusion(
        "The local attack evades shape estimation: the fit is no better than a guess",
        "adversarial removal less the mean body",
        beyond_guess,
        decidable=has_truth and was_better,
    )


def _about_keypoints(trials: Trials, curves: Sequence[Curve]) -> Iterator[Conclusion]:
    for verb, edits in (("removes", REMOVALS), ("flips", FLIPS)):
        yield Conclusion(
            f"The local attack {verb} the chosen keypoints",
            "attacks whose decoded keypoints show the edit",
            _share((trial.actor, bool(trial.achieved)) for trial in trials.of("local", edits).all),
            "share",
        )
    for axis, amount in (
        ("rms_in_mask", "change inside its mask"),
        ("rms_in_photo", "change of the whole photo"),
    ):
        yield Conclusion(
            f"For the same {amount}, the local attack moves a map further than the global one",
            "activation moved, local less global",
            Estimate.over_actors(_leads_of_local(curves, axis)),
            "activation",
        )


def _share(flags: Iterable[tuple[str, bool]]) -> Estimate:
    """Student's interval has no width when all agree, so this is Wilson's, with one observation a person."""
    plain = Estimate.over_actors(flags)
    if not plain.people:
        return plain
    low, high = Rate(plain.mean * plain.people, plain.people).interval  # type: ignore[arg-type]
    return replace(plain, low=low, high=high)


def _leads_of_local(curves: Sequence[Curve], axis: str) -> Iterator[tuple[str, float]]:
    """At the largest amount of change that both reach."""
    twins = {(curve.subject, curve.edit): curve for curve in curves if curve.scope == "global"}
    for pair in ((curve, twins[curve.subject, curve.edit]) for curve in curves if curve.scope == "local"):
        amounts = [np.maximum.accumulate(getattr(curve, axis)) for curve in pair]
        shared = min(amount[-1] for amount in amounts)
        local, overall = (
            np.interp(shared, x, curve.activation) for x, curve in zip(amounts, pair, strict=True)
        )
        yield pair[0].actor, float(overall - local if isinstance(pair[0].edit, Remove) else local - overall)
