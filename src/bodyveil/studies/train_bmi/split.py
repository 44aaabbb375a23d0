"""Who is trained on and who is tested on, and how well a model did on those it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bodyveil.errors import DataError
from bodyveil.studies.datasets.bmi import Example

FOLDS = 5
FEWEST_PEOPLE = 5


@dataclass(frozen=True)
class Accuracy:
    photos: int
    people: int
    r: float | None
    """Pearson's, over photos. None if the truth or the estimates do not vary."""
    r_interval: tuple[float, float] | None
    """95%, from drawing people with replacement."""
    mae: float
    mean_mae: float
    """Of always answering the training set's mean."""


def folds_by_person(people: np.ndarray, seed: int) -> list[np.ndarray]:
    """Masks over photos. Each person's photos are all in one of them."""
    names, index = np.unique(people, return_inverse=True)
    fold = np.random.default_rng(seed).permutation(len(names))[index] % FOLDS
    return [fold == i for i in range(min(FOLDS, len(names)))]


def check_split(examples: Sequence[Example]) -> None:
    people = {example.person for example in examples}
    if len(people) < FEWEST_PEOPLE:
        raise DataError(
            f"Training and testing need at least {FEWEST_PEOPLE} people; there are {len(people)}."
        )


def own_test_set(examples: Sequence[Example]) -> np.ndarray | None:
    """The table's own split, where it has a usable one. Anyone on both sides of it goes to training."""
    trained = {example.person for example in examples if example.in_training}
    tested = np.array([example.person not in trained for example in examples])
    return tested if len(trained) > 1 and tested.any() else None


def accuracy(truth: np.ndarray, estimates: np.ndarray, means: np.ndarray, people: np.ndarray) -> Accuracy:
    names, index = np.unique(people, return_inverse=True)
    r, interval = _correlation(truth, estimates, np.ones(len(truth))), None
    if r is not None:
        draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), 1000)
        drawn = [_correlation(truth, estimates, counts[index]) for counts in draws]
        low, high = np.percentile([value for value in drawn if value is not None], [2.5, 97.5])
        interval = (float(low), float(high)) if len(names) >= FEWEST_PEOPLE else None
    mae, mean_mae = (float(np.abs(answers - truth).mean()) for answers in (estimates, means))
    return Accuracy(len(truth), len(names), r, interval, mae, mean_mae)


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float | None:
    covariance = np.cov(first, second, aweights=weights, ddof=0)
    variances = covariance.diagonal()
    return float(covariance[0, 1] / np.sqrt(variances.prod())) if variances.min() > 1e-12 else None
