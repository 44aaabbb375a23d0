"""Which model to attack in which kind of shot next. Those that still show someone get most of the steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bodyveil.attacks.hiding.shots import Framing
from bodyveil.estimators.protocols import Observer
from bodyveil.measures.find import LARGEST_ON_TILE, is_used_by_check, longest_side, tiles
from bodyveil.photos.channels import TILED
from bodyveil.photos.frames import Box, Size
from bodyveil.photos.people import Person

_UNTRIED = 3.0
_DOUBT = 0.3
_DOUBT_OF_FAILED = 1.3
_FOCUS = 2.5
"""A shot is drawn e times as often for each 1 / _FOCUS by which it is farther from hidden."""
_TILE_SLACK = 0.45
"""Tiles lie in the same place every time, so they need no margin for unforeseen crops."""


@dataclass(eq=False)
class Task:
    observer: Observer
    framing: Framing
    evidence: float = _UNTRIED
    """A running mean of how far its shots are from hidden."""

    def saw(self, distance: float) -> None:
        distance -= _TILE_SLACK * (self.framing.channel == TILED)
        self.evidence = distance if self.evidence == _UNTRIED else (self.evidence + distance) / 2


class Tasks:
    def __init__(
        self, observers: Sequence[Observer], channels: Sequence[str], people: Sequence[Person], size: Size
    ) -> None:
        boxes = [person.box.clipped(size) for person in people]
        framings = [
            Framing(channel, box)
            for channel in channels
            if channel != TILED
            for box in (boxes if channel == "boxed" else [None])
        ]
        self._all = [Task(observer, framing) for observer in observers for framing in framings]
        self.steps_a_round = len(self._all)
        self._all += [
            Task(observer, Framing(TILED, tile))
            for observer in observers
            if TILED in channels and is_used_by_check(observer)
            for tile in tiles(size)
            if any(_could_show(tile, person, size) for person in people)
        ]

    def pick(self, random: np.random.Generator) -> Task:
        chances = np.exp(_FOCUS * np.minimum([task.evidence for task in self._all], _UNTRIED))
        return self._all[random.choice(len(chances), p=chances / chances.sum())]

    @property
    def seem_done(self) -> bool:
        return all(task.evidence < 0 for task in self._all)

    @property
    def farthest(self) -> float:
        """How far the worst kind of shot is from hidden."""
        return min(max(0, *(task.evidence for task in self._all)), _UNTRIED)

    @property
    def progress(self) -> float:
        return 1 - float(np.clip([task.evidence for task in self._all], 0, _UNTRIED).mean()) / _UNTRIED

    def doubt(self, model: str, channel: str) -> None:
        for task in self._all:
            if model in task.observer.models:
                task.evidence += _DOUBT_OF_FAILED if task.framing.channel == channel else _DOUBT


def _could_show(tile: Box, person: Person, size: Size) -> bool:
    """With room to spare, since a changed photo's person is read a little differently."""
    fits = longest_side(person, size) < 1.2 * LARGEST_ON_TILE * tile.width
    return fits and bool(tile.grown(0.05).holds(person.head_box.centre))
