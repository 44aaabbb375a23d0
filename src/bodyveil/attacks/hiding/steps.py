"""The step rule of `hide`: descent inside a ball that grows, measured by how visible the change is."""

import numpy as np
from torch import Tensor

from bodyveil.attacks.hiding.visibility import Visibility
from bodyveil.attacks.loop import Step
from bodyveil.estimators.tensors import from_array, to_array

_FIRST_STEP_SHARE = 0.25
_SETTLING_STEPS = 30
_PEAK_TO_MEAN = 7.5
_HIGHEST_PEAK = 4.0


class GrowingSteps:
    _visibility: Visibility

    def __init__(self, budget: float, momentum: float) -> None:
        self.budget = budget
        """The root mean square amount around the people. The search raises it as it goes."""
        self.taken, self._momentum = 0, momentum

    def move_to(self, visibility: Visibility) -> Tensor:
        """Sets the canvas, before the first step or between two. Returns the change so far, over that."""
        if self.taken:
            self._amount: np.ndarray = visibility.frame.within(self._visibility.frame).cut(self._amount)
        else:
            self._amount = np.zeros((*visibility.frame.size[::-1], 3), np.float32)
        self._visibility, self._velocity = visibility, np.zeros_like(self._amount)
        return from_array(visibility.change_of(self._amount))

    def __call__(self, step: Step, gradient: Tensor) -> Tensor:
        radius, peak = (
            self.budget * self._visibility.area**0.5,
            min(_PEAK_TO_MEAN * self.budget, _HIGHEST_PEAK),
        )
        slope = self._visibility.gradient_for_amount(to_array(gradient))
        if self._momentum:
            slope = self._velocity = self._momentum * self._velocity + slope / _length(slope)
        # Between the gradient, which would pile the change onto the face, and its sign, which wastes it.
        direction = np.copysign(np.sqrt(np.abs(slope)), slope)
        # Steps shorten, or each shot would go on undoing the work of those before it.
        share = _FIRST_STEP_SHARE / (1 + self.taken / _SETTLING_STEPS) ** 0.5
        direction *= -share * radius / _length(direction)
        direction += self._amount
        amount = self._amount = direction.clip(-peak, peak, out=direction)
        amount *= min(radius / _length(amount), 1)
        self.taken += 1
        return from_array(self._visibility.change_of(amount))


def _length(values: np.ndarray) -> float:
    return max(float(np.linalg.norm(values)), 1e-20)
