"""What counts as fooled. It is always measured from the model's own answer on the untouched picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.attacks.bmi.target import Range
from bodyveil.photos.frames import Size
from bodyveil.photos.keypoints import LIMB_JOINTS
from bodyveil.studies.audit.answers import Answer

_SMALLEST_PERSON = 0.1
"""Of the picture's longer side. A model that puts every joint in one place still has a tolerance."""
_SHARPNESS = 30
_NUDGE = 0.02


class Aim(Protocol):
    """A goal for one picture."""

    def reached(self, answer: Answer) -> bool: ...

    def score(self, answer: Answer) -> Tensor:
        """Differentiable. About 0 for the untouched picture, and about 1 where the aim is reached."""

    @property
    def ways(self) -> Sequence["Aim"]:
        """Narrower aims, any of which reaches this one."""


@dataclass(frozen=True)
class Shift:
    tolerance: float

    def __str__(self) -> str:
        return f"moves by {self.tolerance:g} or more"

    def aim(self, clean: Answer) -> Aim:
        return _Shifted(clean.values.item(), self.tolerance)


@dataclass(frozen=True)
class Land:
    target: Range

    def __str__(self) -> str:
        return f"lands in {self.target}"

    def aim(self, clean: Answer) -> Aim:
        return _Landed(self.target, max(self.target.distance(clean.values.item()), 1e-6))


@dataclass(frozen=True)
class Displace:
    joints: tuple[str, ...]
    size: Size
    tolerance: float
    most_kept: float

    def __str__(self) -> str:
        which = "joints" if len(self.counted) == len(self.joints) else "limb joints"
        return (
            f"keeps at most {self.most_kept:.0%} of the {which} within {self.tolerance:.0%} "
            "of the person's size"
        )

    @cached_property
    def counted(self) -> list[int]:
        limbs = [row for row, joint in enumerate(self.joints) if joint in LIMB_JOINTS]
        return limbs or list(range(len(self.joints)))

    def reach(self, xy: Tensor) -> float:
        """How far a joint may move, in pixels."""
        extent = (xy.amax(0) - xy.amin(0)).max().item()
        return self.tolerance * max(extent, _SMALLEST_PERSON * max(self.size))

    def rows(self, xy: Tensor) -> list[int]:
        """Joints outside the picture are guesses, and do not count while any is inside."""
        inside = ((xy >= 0) & (xy <= xy.new_tensor(self.size))).all(1).tolist()
        return [row for row in self.counted if inside[row]] or self.counted

    def kept(self, before: np.ndarray, after: np.ndarray) -> float:
        xy = torch.from_numpy(before)
        return float(np.mean(np.linalg.norm(after - before, axis=1)[self.rows(xy)] <= self.reach(xy)))

    def aim(self, clean: Answer) -> Aim:
        xy = clean.values.detach()
        rows = self.rows(xy)
        needed = len(rows) - math.floor(self.most_kept * len(rows) + 1e-6)
        return _Displaced(clean, rows, needed, self.reach(xy), self.size)


Goal = Shift | Land | Displace


def usual_tolerance(answers: Sequence[float]) -> float:
    """For a number of unknown unit: a tenth of a typical answer, or the spread between photos if more."""
    return float(f"{max(np.median(np.abs(answers)) / 10, np.std(answers)):.2g}") or 1.0


@dataclass(frozen=True)
class _Shifted:
    start: float
    tolerance: float
    sign: int = 0

    def reached(self, answer: Answer) -> bool:
        return self.score(answer).item() >= 1

    def score(self, answer: Answer) -> Tensor:
        moved = (answer.values - self.start) / self.tolerance
        return self.sign * moved if self.sign else moved.abs()

    @property
    def ways(self) -> Sequence[Aim]:
        return [replace(self, sign=sign) for sign in (-1, 1)]


@dataclass(frozen=True)
class _Landed:
    target: Range
    distance: float

    def reached(self, answer: Answer) -> bool:
        return answer.values.item() in self.target

    def score(self, answer: Answer) -> Tensor:
        return (
            1
            + torch.minimum(answer.values - self.target.low, self.target.high - answer.values) / self.distance
        )

    @property
    def ways(self) -> Sequence[Aim]:
        return [self]


@dataclass(frozen=True)
class _Displaced:
    clean: Answer
    rows: list[int]
    needed: int
    """How many of those joints must leave their place."""
    reach: float
    size: Size
    directed: bool = False
    """Each joint is led to one chosen place, which works where pushing it anywhere goes back and forth."""

    def reached(self, answer: Answer) -> bool:
        away = (answer.values - self.clean.values)[self.rows].norm(dim=1)
        return int((away > self.reach).sum()) >= self.needed

    def score(self, answer: Answer) -> Tensor:
        """A joint that has left earns little more, so that the effort goes to those that have not."""
        if answer.at_peaks:
            start = self._clean_margins
            progress = (self._margins(answer) - start) / (-start).clamp(min=0.05)
        elif self.directed:
            moved, xy = (answer.values - self.clean.values)[self.rows], self.clean.values
            progress = (moved * functional.normalize(xy.mean(0) + _NUDGE - xy[self.rows])).sum(1) / self.reach
        else:  # a distance has no gradient at 0
            progress = ((answer.values - self.clean.values)[self.rows] / self.reach + _NUDGE).norm(dim=1)
        return 1.5 * (progress / 1.2).tanh().topk(min(self.needed + 1, len(self.rows))).values.mean()

    @property
    def ways(self) -> Sequence[Aim]:
        return [self, replace(self, directed=True)]

    def _margins(self, answer: Answer) -> Tensor:
        """How far each map's highest rival stands above its peak in the old place."""
        assert answer.maps is not None
        near, rivals, heights = self._places
        maps = _SHARPNESS * answer.maps[self.rows].flatten(1) / heights
        rival, own = (maps.masked_fill(mask, -1e9).logsumexp(1) for mask in (~rivals, ~near))
        return (rival - own) / _SHARPNESS

    @cached_property
    def _clean_margins(self) -> Tensor:
        return self._margins(self.clean)

    @cached_property
    def _places(self) -> tuple[Tensor, Tensor, Tensor]:
        assert self.clean.maps is not None
        maps = self.clean.maps[self.rows]
        down, across = (
            (torch.arange(cells, device=maps.device) + 0.5) * side / cells
            for cells, side in zip(maps.shape[1:], self.size[::-1], strict=True)
        )
        distances = torch.cdist(self.clean.values[self.rows], torch.cartesian_prod(down, across).flip(1))
        near = distances <= distances.amin(1, keepdim=True).clamp(min=self.reach)
        maps, rivals = maps.flatten(1), ~near
        if self.directed:  # the highest cell that is well clear of the old place
            chosen = maps.masked_fill(distances < 1.5 * self.reach, -torch.inf).argmax(1)
            rivals = functional.one_hot(chosen, maps.shape[1]).bool()
        return near, rivals, (maps.amax(1, keepdim=True) - maps.mean(1, keepdim=True)).clamp(min=1e-6)
