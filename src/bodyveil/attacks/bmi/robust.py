"""Expectation over transformations: each step puts one new random copy of the photo in range.

A step is the shortest that would do so for a linear model, so the change grows only as far as the copies
demand. Each copy is new when it is first read, which makes a run of hits a fair test.
"""

from collections import deque
from collections.abc import Callable
from itertools import islice
from statistics import fmean

from torch import Tensor

from bodyveil.attacks.bmi.paper import moving_by
from bodyveil.attacks.bmi.problem import Found, Problem
from bodyveil.attacks.bmi.target import Range
from bodyveil.attacks.loop import Step, descend

DEFAULT_STEPS = 160
_RUN = 6
_CONFIRM_EVERY = 40
_RELAXATION = 0.7
_LAG_GAIN = 0.1


def robust_change(
    problem: Problem,
    sample: Callable[[Tensor], Tensor],
    aim: Range,
    max_steps: int = DEFAULT_STEPS,
    centred: bool = False,
) -> Found:
    """`sample` gives the estimate on a random copy of an image. Copies outside `aim` are moved into it.

    A new copy then lags behind, on the side of the old estimate. If `centred`, the steps aim past by that
    lag, and go on until the copies' mean is the aim's centre.
    """
    lag, most_lag = 0.0, (problem.target.high - problem.target.low) / 4

    def rule(step: Step, gradient: Tensor) -> Tensor:
        nonlocal lag
        if centred and step.loss in problem.target:
            lag = min(max(lag + _LAG_GAIN * (step.loss - aim.centre), -most_lag), most_lag)
        excess = _RELAXATION * (step.loss + lag - aim.nearest(step.loss + lag))
        slope = problem.unblocked(step.change, gradient if excess > 0 else -gradient)
        return step.change - moving_by(abs(excess), slope)

    hit = problem.target.inner((aim.low - problem.target.low) / 3)
    recent: deque[float] = deque(maxlen=_RUN)
    for state in islice(descend(problem.image, sample, rule, problem.allowed), max_steps):
        rounded = state.change.round()
        recent.append(state.loss)
        ready = len(recent) == _RUN and all(bmi in hit for bmi in recent)
        ready = ready and (not centred or aim.distance(fmean(recent)) == 0)
        # A confirmation that fails still shows where the face is found now.
        if ready or state.index % _CONFIRM_EVERY == _CONFIRM_EVERY - 1:
            if problem.confirm(rounded):
                break
            recent.clear()
    return Found(rounded, state.index + 1)
