"""Levenberg-Marquardt over a body's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from bodyveil.bodies.body import Body

FIRST_DAMPING = 30.0
"""Added to the curvature. Radians, metres and standard deviations of shape are all of order one."""


class Term(Protocol):
    """One part of the objective: twice a negative log-probability."""

    def energy(self, body: Body) -> float: ...

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        """Adds half of its Gauss-Newton Hessian, and half of its gradient."""


def total_energy(terms: Sequence[Term], body: Body) -> float:
    return sum(term.energy(body) for term in terms)


def normal_equations(terms: Sequence[Term], body: Body) -> tuple[np.ndarray, np.ndarray]:
    count = len(body.parameters)
    curvature, slope = np.zeros((count, count)), np.zeros(count)
    for term in terms:
        term.add_to(curvature, slope, body)
    return curvature, slope


def minimise(
    terms: Sequence[Term], body: Body, steps: int, tolerance: float = 0.1, damping: float = FIRST_DAMPING
) -> tuple[Body, float]:
    """The best body found, and its energy. Stops once a step gains less than `tolerance`."""
    energy, identity = total_energy(terms, body), np.eye(len(body.parameters))
    for _ in range(steps):
        curvature, slope = normal_equations(terms, body)
        for _ in range(8):
            _, step, singular = dposv(curvature + damping * identity, slope)
            trial = body.with_parameters(body.parameters - step)
            gain = -np.inf if singular else energy - total_energy(terms, trial)
            if gain > 0:
                break
            damping = max(6 * damping, 5)
        else:
            break
        body, energy, damping = trial, energy - gain, damping / 4
        if gain < tolerance:
            break
    return body, energy


def geman_mcclure(squared: np.ndarray, reach: float) -> np.ndarray:
    """Quadratic near zero, and never above reach squared, so that one wrong point costs a bounded amount."""
    return reach**2 * squared / (reach**2 + squared)


def geman_mcclure_slope(squared: np.ndarray, reach: float) -> np.ndarray:
    return (reach**2 / (reach**2 + squared)) ** 2
