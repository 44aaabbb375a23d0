"""An attack with only the model's answers: a random search over squares (Andriushchenko et al., 2020)."""

import numpy as np
import torch
from torch import Tensor

from bodyveil.attacks.bmi.problem import Found, Problem

DEFAULT_QUERIES = 2000
_SIDES = (0.2, 0.05)
"""A square's side as a share of the image's, at first and in the end."""
_HALF_LIFE = 150


def query_change(
    problem: Problem, random: np.random.Generator, queries: int = DEFAULT_QUERIES, start: Tensor | None = None
) -> Found:
    """A query sets one square to its upper or lower limit in each channel, and is kept if it comes closer."""
    channels = problem.image.shape[1]
    places = (problem.limit[0].amax(0) > 0).nonzero().cpu().numpy()
    change = torch.zeros_like(problem.image) if start is None else problem.allowed(start)
    goal = problem.target.inner(0.05)
    distance, asked = goal.distance(problem.at(change)), 1
    while asked < queries:
        share = _SIDES[1] + (_SIDES[0] - _SIDES[1]) * 0.5 ** (asked / _HALF_LIFE)
        side = max(round(share * len(places) ** 0.5 * random.uniform(0.5, 1.5)), 1)
        top, left = np.maximum(places[random.integers(len(places))] - side // 2, 0)
        trial = change.clone()
        trial[0, :, top : top + side, left : left + side] = change.new_tensor(
            random.choice([-255, 255], (channels, 1, 1))
        )
        trial = problem.allowed(trial)
        asked += 1
        if (tried := goal.distance(problem.at(trial))) < distance:
            change, distance = trial, tried
        if distance == 0 and asked + 2 <= queries:
            asked += 1
            if problem.confirm(change):
                break
            distance, asked = goal.distance(problem.at(change)), asked + 1
            if distance == 0:  # the person was lost, and no answer can come closer
                break
    return Found(change, asked)
