"""Means over people with their intervals. Every effect is a difference within one person."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bodyveil.attacks.keypoints import Edit
from bodyveil.studies.reproduce_shape.experiments import Trial


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    """95%. NaN with fewer than two people."""
    people: int

    @classmethod
    def over_actors(cls, values: Iterable[tuple[str, float]]) -> Estimate:
        """Each actor counts once, however many of the values are theirs. The interval is Student's."""
        means = np.array(list(_means(values).values()))
        if len(means) < 2:
            return cls(float(means[0]) if len(means) else np.nan, np.nan, np.nan, len(means))
        mean, margin = float(means.mean()), float(stats.t.ppf(0.975, len(means) - 1) * stats.sem(means))
        return cls(mean, mean - margin, mean + margin, len(means))

    def __format__(self, form: str) -> str:
        if not self.people:
            return "not tried"
        interval = f"{self.low:{form}} to {self.high:{form}}" if self.people > 1 else "one person"
        return f"{self.mean:{form}} ({interval})"


def _means(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    by_actor = defaultdict(list)
    for actor, value in values:
        by_actor[actor].append(value)
    return {actor: float(np.mean(own)) for actor, own in by_actor.items()}


def contrast(first: Iterable[tuple[str, float]], second: Iterable[tuple[str, float]]) -> Estimate:
    """The first values less the second, over the actors who have both."""
    minuend, subtrahend = _means(first), _means(second)
    return Estimate.over_actors(
        (actor, value - subtrahend[actor]) for actor, value in minuend.items() if actor in subtrahend
    )


@dataclass(frozen=True)
class Trials:
    """Some trials, seen through one of the two fits."""

    all: Sequence[Trial]
    fit: str

    def of(self, kind: str, edits: Collection[Edit] | None = None, *, noise: bool = False) -> Trials:
        chosen = [trial for trial in self.all if (trial.kind, trial.noise) == (kind, noise)]
        return Trials([trial for trial in chosen if edits is None or trial.edit in edits], self.fit)

    def error(self) -> Estimate:
        return Estimate.over_actors((trial.actor, trial.readings[self.fit].error_mm) for trial in self.all)

    def change(self) -> Estimate:
        return Estimate.over_actors(self._changes())

    def above(self, others: Trials) -> Estimate:
        return contrast(self._changes(), others._changes())

    def above_twins(self, others: Trials) -> Estimate:
        """Each trial against the one of `others` with the same photo and edit."""
        twins = {(trial.subject, trial.edit): trial.readings[self.fit].error_mm for trial in others.all}
        return Estimate.over_actors(
            (trial.actor, trial.readings[self.fit].error_mm - twins[trial.subject, trial.edit])
            for trial in self.all
        )

    def _changes(self) -> list[tuple[str, float]]:
        return [(trial.actor, trial.readings[self.fit].change_mm) for trial in self.all]
