"""The head on a frozen backbone: ridge regression on the logarithm of BMI, in closed form."""

from dataclasses import dataclass

import numpy as np

from bodyveil.studies.train_bmi.split import folds_by_person

_PENALTIES = np.geomspace(1e-3, 100, 16)
_KEPT_PERCENTILES = (2, 98)


@dataclass(frozen=True)
class Head:
    weight: np.ndarray
    bias: np.ndarray

    def bmi(self, features: np.ndarray) -> np.ndarray:
        return np.exp(features @ self.weight + self.bias)


def fit_head(features: np.ndarray, bmi: np.ndarray, people: np.ndarray, seed: int) -> Head:
    """`features` is photos x views x width. The penalty is the one that does best on people left out."""
    errors = np.zeros(len(_PENALTIES))
    weights = _weights(people)
    bmi = np.clip(bmi, *np.percentile(bmi, _KEPT_PERCENTILES))  # one wild label would tilt least squares
    for left_out in folds_by_person(people, seed):
        heads = _heads(features[~left_out], bmi[~left_out], weights[~left_out], _PENALTIES)
        misses = np.log(heads.bmi(features[left_out, 0]) / bmi[left_out, None])
        errors += weights[left_out] @ misses**2
    best = _heads(features, bmi, weights, _PENALTIES[[errors.argmin()]])
    return Head(best.weight[:, 0], best.bias[0])


def _weights(people: np.ndarray) -> np.ndarray:
    """Twenty photos of one person share one label: they are worth more than one photo, but not twenty."""
    _, index, counts = np.unique(people, return_inverse=True, return_counts=True)
    return 1 / np.sqrt(counts[index])


def _heads(features: np.ndarray, bmi: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> Head:
    """One column for each penalty."""
    views = features.shape[1]
    x, y = features.reshape(-1, features.shape[2]).astype(float), np.log(bmi).repeat(views)
    share = weights.repeat(views) / (views * weights.sum())
    mean = share @ x
    spread = np.sqrt(share @ (x - mean) ** 2)
    spread = np.maximum(spread, 0.1 * spread.mean() + 1e-12)  # a unit that hardly fires must not be blown up
    left, values, right = np.linalg.svd(np.sqrt(share)[:, None] * (x - mean) / spread, full_matrices=False)
    projected = left.T @ (np.sqrt(share) * (y - share @ y))
    weight = right.T @ ((values * projected)[:, None] / (values[:, None] ** 2 + penalties)) / spread[:, None]
    return Head(weight, share @ y - mean @ weight)
