"""The attacks of an audit. Each gives the smallest change that it found to fool the model, as judged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.attacks.bmi.minimal import minimal_change
from bodyveil.attacks.bmi.paper import algorithm_1
from bodyveil.attacks.bmi.problem import Found, Problem
from bodyveil.attacks.bmi.query import query_change
from bodyveil.attacks.bmi.target import Range
from bodyveil.attacks.keypoints.settings import KeypointSettings
from bodyveil.attacks.loop import descend, signed_steps, within
from bodyveil.photos.keypoints import other_side
from bodyveil.studies.audit.answers import Answer, Look
from bodyveil.studies.audit.bout import Bout, Verdict, best
from bodyveil.studies.audit.climb import Climbed, climb, in_whole_levels
from bodyveil.studies.audit.goals import Aim, Displace, Land

TITLES = {
    "unchanged": "No change (control)",
    "noise": "Random noise (control)",
    "fgsm": "One signed step (shape paper, Eq. 4)",
    "paper_shape": "Iterated steps (shape paper, Eq. 5)",
    "paper_bmi": "Algorithm 1 (BMI paper; lowers L2)",
    "minimal": "Minimal change (ours)",
    "pgd": "Projected steps (ours)",
    "transfer": "Transfer (ours)",
    "query": "Queries (ours)",
}
CONTROLS = ("unchanged", "noise")

# The searches of `attack bmi` move a BMI into a range. To them, a score of 1 is a BMI of 10.
_POINTS = 10
_ARRIVED = Range(_POINTS, 3 * _POINTS)
_MINIMAL_STEPS = 6


def controls(bout: Bout) -> dict[str, Verdict]:
    return {
        "unchanged": bout.judged_pixels(bout.pixels),
        "noise": bout.smallest(lambda budget: budget * bout.signs()),
    }


def with_gradients(bout: Bout, guide: Look) -> dict[str, Verdict]:
    """`guide` answers as the model does, and has a gradient."""
    verdicts = {"pgd": projected(bout, guide)}
    if isinstance(bout.goal, Displace):
        losses = _edits(bout.clean, bout.goal.joints)
        iterated = bout.smallest(partial(_equation_5, bout, guide, losses))
        return verdicts | {"fgsm": _fgsm(bout, guide, losses), "paper_shape": iterated}
    verdicts["fgsm"] = _fgsm(bout, guide, [_lowering(way) for way in bout.aim.ways])
    # The paper sets no budget. Its change counts at the size that it turns out to have.
    verdicts["paper_bmi"] = _each_way(
        bout, guide, 255, partial(algorithm_1, max_steps=2 * bout.settings.steps)
    )
    return verdicts | _landing(bout, guide, verdicts["pgd"])


def strongest(bout: Bout, guide: Look) -> dict[str, Verdict]:
    """Without those that are seldom the best. The paper's flip only tries to improve on ours."""
    verdicts = {"pgd": projected(bout, guide)}
    if isinstance(bout.goal, Displace):
        flip = partial(_equation_5, bout, guide, _edits(bout.clean, bout.goal.joints)[:1])
        verdicts["flip"] = bout.improved(verdicts["pgd"], flip)
    return verdicts | _landing(bout, guide, verdicts["pgd"])


def _landing(bout: Bout, guide: Look, stepped: Verdict) -> dict[str, Verdict]:
    """Signed steps can jump over a narrow range. `minimal` is slow, and lands on its edge."""
    if not isinstance(bout.goal, Land):
        return {}
    search = partial(minimal_change, norm="linf", steps=_MINIMAL_STEPS)
    limit = stepped.levels if stepped.fooled else bout.settings.budgets[-1]
    return {"minimal": _each_way(bout, guide, max(limit, 1), search)}


def projected(bout: Bout, guide: Look) -> Verdict:
    return bout.smallest(stepping(bout, guide))


def stepping(bout: Bout, guide: Look, steps: int | None = None) -> Callable[[int], Tensor]:
    """A budget to the best change for it. The way that led the last time is tried first."""
    ways = list(bout.aim.ways)

    def attempt(budget: int) -> Tensor:
        climbs: list[Climbed] = []
        for way in ways:
            climbs.append(climb(bout, guide, way, budget, steps=steps))
            if climbs[-1].reached:
                break
        leading = max(range(len(climbs)), key=lambda index: (climbs[index].reached, climbs[index].score))
        ways.insert(0, ways.pop(leading))
        return climbs[leading].change

    return attempt


def queried(bout: Bout, start: Verdict | None = None) -> Verdict:
    """It goes on from another attack's best change, at each budget's size."""
    return bout.smallest(lambda budget: query_at(bout, budget, bout.settings.queries, start))


def query_at(bout: Bout, budget: int, queries: int, start: Verdict | None = None) -> Tensor:
    def estimate(image: Tensor) -> Tensor:
        answer = bout.look(in_whole_levels(image))
        if bout.aim.reached(answer):
            return torch.tensor(_ARRIVED.centre)
        return _POINTS * bout.aim.score(answer).double().tanh()  # under the range, however high the score

    problem = Problem(bout.image, estimate, _ARRIVED, torch.full_like(bout.image, budget))
    first = None if start is None else (bout.change_in(start) * budget / max(start.levels, 1)).round()
    return query_change(problem, bout.random, queries, first).change


def _each_way(bout: Bout, guide: Look, limit: int, search: Callable[[Problem], Found]) -> Verdict:
    verdicts: list[Verdict] = []
    for way in bout.aim.ways:

        def estimate(image: Tensor, way: Aim = way) -> Tensor:
            return _POINTS * way.score(guide(image if image.requires_grad else in_whole_levels(image)))

        problem = Problem(bout.image, estimate, _ARRIVED, torch.full_like(bout.image, limit))
        verdict = bout.judged(search(problem).change)
        allowed = verdict.levels <= bout.settings.budgets[-1]
        verdicts.append(verdict if allowed else replace(verdict, fooled=False, score=0.0))
        if bout.budget_under(best(verdicts)) is None:
            break
    return best(verdicts)


def _lowering(aim: Aim) -> Callable[[Answer], Tensor]:
    return lambda answer: -aim.score(answer)


def _edits(clean: Answer, joints: Sequence[str]) -> list[Callable[[Answer], Tensor]]:
    """The paper's squared error to the edited original, for all joints at once: flipped, and removed."""
    twins = [
        joints.index(twin) if (twin := other_side(joint)) in joints else row
        for row, joint in enumerate(joints)
    ]
    twins = twins[::-1] if twins == sorted(twins) else twins
    if clean.maps is None:
        return [lambda answer: functional.mse_loss(answer.values, clean.values[twins])]
    targets = clean.maps[twins], torch.full_like(clean.maps, clean.maps.median().item())
    return [lambda answer, target=target: functional.mse_loss(answer.maps, target) for target in targets]  # type: ignore[misc]


def _of_image(loss: Callable[[Answer], Tensor], guide: Look, image: Tensor) -> Tensor:
    return loss(guide(image))


def _fgsm(bout: Bout, guide: Look, losses: Sequence[Callable[[Answer], Tensor]]) -> Verdict:
    verdicts = []
    for loss in losses:
        step = next(descend(bout.image, partial(_of_image, loss, guide), signed_steps(1), within(1)))
        verdicts.append(bout.each_budget(step.change.mul))
    return best(verdicts)


def _equation_5(bout: Bout, guide: Look, losses: Sequence[Callable[[Answer], Tensor]], budget: int) -> Tensor:
    """Global, one level a step, for as many steps as ours takes once it has had time to use the budget."""
    signed, steps = signed_steps(KeypointSettings.step_levels), bout.settings.steps + budget
    climbs: list[Climbed] = []
    for loss in losses:
        climbs.append(climb(bout, guide, bout.aim, budget, rule=signed, loss=loss, steps=steps))
        if climbs[-1].reached:
            break
    return max(climbs, key=lambda one: (one.reached, one.score)).change
