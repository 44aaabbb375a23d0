"""The one optimisation loop. An attack is a choice of objective, step rule, budget and stopping rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

Objective = Callable[[Tensor], Tensor]
"""The changed image, from 0 to 1, to a loss that the loop lowers."""


@dataclass(frozen=True)
class Step:
    index: int
    """How many steps came before this one."""
    loss: float
    """Before the step."""
    change: Tensor
    """In levels (1/255), shaped like the image."""


StepRule = Callable[[Step, Tensor], Tensor]
"""The state before a step, and the loss's gradient for each level there, to the next change."""

Budget = Callable[[Tensor], Tensor]
"""A change to the nearest one that is allowed."""


def descend(
    image: Tensor, objective: Objective, rule: StepRule, budget: Budget, start: Tensor | None = None
) -> Iterator[Step]:
    """Yields after every step, without end: the caller's stopping rule is where it leaves the iteration.

    The changed image always stays between black and white.
    """
    darkest, brightest = -255 * image, 255 * (1 - image)

    def allowed(change: Tensor) -> Tensor:
        return budget(change).clamp(darkest, brightest)

    change, index = torch.zeros_like(image) if start is None else allowed(start), 0
    while True:
        with torch.enable_grad():
            trial = change.detach().requires_grad_()
            loss = objective(image + trial / 255)
            (gradient,) = torch.autograd.grad(loss, trial)
        change = allowed(rule(Step(index, loss.item(), change), gradient))
        yield Step(index, loss.item(), change)
        index += 1


def within(levels: float | Tensor) -> Budget:
    """At most `levels` of change, for all pixels alike or as a map. Where the map is 0, nothing changes."""
    if not isinstance(levels, Tensor):
        return lambda change: change.clamp(-levels, levels)
    return lambda change: change.clamp(-levels.to(change), levels.to(change))


def signed_steps(levels: float) -> StepRule:
    """The fast gradient sign method's step."""
    return lambda step, gradient: step.change - levels * gradient.sign()
