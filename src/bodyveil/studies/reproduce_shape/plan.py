"""Which attack is tried on whom. An adversarial one costs seconds, so each goes to a share of the people."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import ceil
from typing import TypeVar

from bodyveil.attacks.keypoints import Flip, Remove
from bodyveil.studies.reproduce_shape import paper

Item = TypeVar("Item")

REMOVALS = tuple(Remove(joint) for joint in paper.JOINTS)
FLIPS = tuple(Flip(*pair) for pair in combinations(paper.JOINTS, 2))
_NAMED_FLIPS = tuple(
    dict.fromkeys(
        Flip(*pair) for _, _, pairs, _ in paper.FLIP_RISES if pairs and len(pairs) < 4 for pair in pairs
    )
)


@dataclass(frozen=True)
class Plan:
    """A share is of the people, for each joint or pair. Synthetic attacks are always tried on everyone."""

    people: int = 24
    removal_share: float = 1 / 4
    flip_share: float = 1 / 24
    curve_share: float = 1 / 24
    """For Figure 9, which takes four attacks for each joint."""
    flips: tuple[Flip, ...] = FLIPS
    curve_joints: tuple[str, ...] = paper.JOINTS
    max_steps: int = 40


QUICK = Plan(
    people=8,
    removal_share=1 / 4,
    flip_share=1 / 4,
    curve_share=1 / 8,
    flips=_NAMED_FLIPS,
    curve_joints=tuple(joint for joint in paper.JOINTS if "left" not in joint),
    max_steps=25,
)
EXHAUSTIVE = Plan(removal_share=1, flip_share=1, curve_share=1, max_steps=100)


def copies(share: float, people: int) -> int:
    return ceil(share * people - 1e-9)


def dealt(items: Sequence[Item], share: float, person: int, people: int) -> list[Item]:
    """This person's items, when each goes to a run of the people, and the runs start evenly spread."""
    return [
        item
        for index, item in enumerate(items)
        if (person - index * max(people, len(items)) // len(items)) % people < copies(share, people)
    ]
