"""Projected gradient steps on whole levels, as a setting of the one loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from bodyveil.attacks.loop import Step, StepRule, descend, within
from bodyveil.estimators.tensors import with_gradient_of
from bodyveil.studies.audit.answers import Answer, Look
from bodyveil.studies.audit.bout import Bout
from bodyveil.studies.audit.goals import Aim

SAFE_SCORE = 1.3
"""Far enough past the aim to hold under other draws."""
_NEAR, _FLAT = 0.8, 1.03
_PATIENCE = 0.25
"""The share of the steps over which progress is measured."""


@dataclass(frozen=True)
class Climbed:
    change: Tensor
    score: float
    reached: bool


def in_whole_levels(image: Tensor) -> Tensor:
    return with_gradient_of((255 * image).round() / 255, image)


def falling_steps(budget: float, steps: int, first: float, momentum: float) -> StepRule:
    """Signed steps with momentum, from `first` times the budget down to a tenth of it."""
    velocity = torch.zeros(())

    def rule(step: Step, gradient: Tensor) -> Tensor:
        nonlocal velocity
        gradient = gradient.nan_to_num(0, 0, 0)
        velocity = momentum * velocity + gradient / gradient.abs().mean().clamp(min=1e-30)
        # Where the model is flat, only chance can lead out.
        direction = velocity.sign() if velocity.any() else torch.randn_like(gradient).sign()
        share = 0.1 + (first - 0.1) * (1 + math.cos(math.pi * min(step.index / steps, 1) ** 0.5)) / 2
        return step.change - share * budget * direction

    return rule


def climb(
    bout: Bout,
    guide: Look,
    aim: Aim,
    budget: int,
    *,
    rule: StepRule | None = None,
    loss: Callable[[Answer], Tensor] | None = None,
    steps: int | None = None,
    enough: float | None = None,
) -> Climbed:
    """The first change that reaches the aim, or else the best one. With `enough`, it goes on to that score.

    Far from the aim, it gives up once the score is flat; or from halfway, if twice its pace would not arrive.
    """
    steps, is_random = steps or bout.settings.steps, bout.draws > 1
    enough = enough or (SAFE_SCORE if is_random else 0)
    # A first step of the whole budget is the optimum for a linear regressor, and only confuses joints.
    first = 0.35 if bout.clean.values.ndim else 0.5 if is_random else 1.0
    seen: list[Climbed] = []

    def objective(changed: Tensor) -> Tensor:
        whole = in_whole_levels(changed)
        answer = guide(whole)
        score = aim.score(answer)
        seen.append(Climbed((255 * (whole.detach() - bout.image)).round(), score.item(), aim.reached(answer)))
        return loss(answer) if loss else -score

    window, bests = max(round(_PATIENCE * steps), 3) + bout.draws - 1, []
    for step in islice(
        descend(
            bout.image,
            objective,
            rule or falling_steps(budget, steps, first, 0.9 if is_random else 0.75),
            within(budget),
        ),
        steps + 1,
    ):
        if all(one.reached and one.score >= enough for one in seen[-bout.draws :]):
            return seen[-1]
        recent = [one.score for one in seen[1:][-3:]]
        if len(recent) == 3 and min(recent) > 0 and _FLAT * min(recent) > max(recent) and max(recent) < _NEAR:
            break
        bests.append(max(one.score for one in seen))
        if len(bests) > 2 * window and not seen[-1].reached:
            pace = (bests[-1] - bests[-1 - window]) / window
            if bests[-1] + 2 * pace * (steps - step.index) < _NEAR:
                break
    # Among random draws, the best is mostly the luckiest.
    return max(seen[-1:] if is_random else seen, key=lambda one: (one.reached, one.score))
