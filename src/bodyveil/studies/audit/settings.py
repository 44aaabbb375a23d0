"""What an audit tries. An impossible choice is refused when it is made."""

import math
from dataclasses import dataclass
from typing import Any

from bodyveil.attacks.bmi.target import Range
from bodyveil.attacks.outcome import whole_levels
from bodyveil.errors import UsageError
from bodyveil.studies.audit.defences import DEFENCES
from bodyveil.studies.audit.feed import numbers_in, one_of

_USUAL_BUDGET = 8


@dataclass(frozen=True)
class AuditSettings:
    budgets: Any = (1, 2, 4, 8, 16)
    """The largest change of any pixel, in levels."""
    tolerance: float | None = None
    """How far an answer must move: in a regressor's own unit, or for a joint as a share of the person."""
    target: Any = None
    """A range that a regressor's answer must land in, in place of `tolerance`."""
    most_kept: float = 1 / 3
    """A keypoint model is fooled when at most this share of the joints stays in place."""
    defences: Any = tuple(DEFENCES)
    count: int = 100
    """How many photos are judged, at most."""
    steps: int = 20
    queries: int = 500
    quick: bool = False
    """Leave out the papers' attacks, `minimal` and the channels."""
    fine_tune: bool = False
    tune_steps: int = 300
    tune_budget: float = 4
    tune_rate: float | None = None
    """Adam's largest step, as a share of each tensor's typical weight. By default it is tried out."""
    fail_above: Any = None
    at_budget: float | None = None
    embed_photos: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.fail_above is not None and self.at_budget is None:
            raise UsageError("--fail-above needs --at-budget LEVELS, the budget at which the rate counts.")
        at_budget = None if self.at_budget is None else whole_levels(self.at_budget)
        budgets = {*map(whole_levels, numbers_in("budgets", self.budgets)), at_budget} - {None}
        settled = {
            "budgets": tuple(sorted(budgets)),  # type: ignore[type-var]
            "at_budget": at_budget,
            "tune_budget": whole_levels(self.tune_budget, "budget of fine-tuning"),
            "target": None if self.target is None else Range.of(self.target),
            "fail_above": None if self.fail_above is None else _rate(self.fail_above),
            "defences": _defences(self.defences),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        for name, least in (("count", 1), ("steps", 1), ("queries", 10), ("tune_steps", 1), ("seed", 0)):
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise UsageError(
                    f"The {name.replace('_', ' ')} must be a whole number from {least}, not {value!r}."
                )
        for wrong, fault in (
            (
                self.tolerance is not None and not 0 < self.tolerance < math.inf,
                "The tolerance must be above 0.",
            ),
            (self.tolerance and self.target, "Give either --tolerance or --target."),
            (not 0 <= self.most_kept < 1, "The share of joints kept must be from 0 to under 1."),
            (
                self.tune_rate is not None and not 0 < self.tune_rate <= 1,
                "The rate of fine-tuning must be above 0 and at most 1.",
            ),
        ):
            if wrong:
                raise UsageError(fault)

    @property
    def main_budget(self) -> int:
        """The one that the finding and the channels are given at."""
        nearest = min(self.budgets, key=lambda budget: abs(math.log(budget / _USUAL_BUDGET)))
        return int(self.at_budget or nearest)


def _rate(typed: object) -> float:
    text = str(typed).strip().replace(",", ".")
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = math.nan
    if not 0 <= rate <= 1:
        raise UsageError(f"--fail-above is a share from 0 to 1, or a percentage such as 20%, not {typed}.")
    return rate


def _defences(typed: Any) -> tuple[str, ...]:
    names = [
        name for part in ([typed] if isinstance(typed, str) else typed or ()) for name in part.split(",")
    ]
    chosen = {one_of("defence", name, (*DEFENCES, "all", "none")) for name in names}
    return tuple(name for name in DEFENCES if chosen & {name, "all"})
