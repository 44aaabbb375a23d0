"""What an audit found, as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bodyveil.measures.rates import Rate
from bodyveil.studies.audit import words
from bodyveil.studies.audit.accuracy import accuracy
from bodyveil.studies.audit.attacks import TITLES
from bodyveil.studies.audit.hardening import Hardening
from bodyveil.studies.audit.survival import CHANGES, ROUTES
from bodyveil.studies.audit.trials import Opponent, Standing, Trial
from bodyveil.studies.report import plain

FINE_TUNED = "fine-tuned"


@dataclass(frozen=True)
class Audit:
    opponent: Opponent = field(repr=False)
    trials: Sequence[Trial] = field(repr=False)
    setup: Mapping[str, Any] = field(repr=False)
    """The settings and versions that repeat it."""
    skipped: Sequence[str] = ()
    """One line for each photo or row that could not be used."""
    broken: int = 0
    """How many of those made the model fail only once they were changed."""
    notes: Sequence[str] = ()
    hardening: Hardening | None = field(default=None, repr=False)
    page: Path | None = None

    def rate(self, budget: int, attack: str | None = None, defence: str | None = None) -> Rate:
        """How many photos were fooled within `budget` levels: by one attack, or by any."""
        return Rate.of(one.fooled(budget, [attack] if attack else None) for one in self.standings(defence))

    def standings(self, defence: str | None = None) -> list[Standing]:
        return [trial.defended[defence] if defence else trial.plain for trial in self.trials]

    @property
    def budgets(self) -> Sequence[int]:
        return self.opponent.settings.budgets

    @property
    def attacks(self) -> list[str]:
        """Those that were run on every photo."""
        return [name for name in TITLES if all(name in trial.plain.levels for trial in self.trials)]

    @property
    def defences(self) -> list[str]:
        return list(self.trials[0].defended)

    @property
    def hardened(self) -> Sequence[Path]:
        """The files of the fine-tuned model."""
        return self.hardening.files if self.hardening else []

    @property
    def gate_rate(self) -> Rate:
        """A photo whose change made the model fail counts as fooled."""
        rate = self.rate(self.opponent.settings.main_budget)
        return Rate(rate.successes + self.broken, rate.count + self.broken)

    @property
    def passed(self) -> bool:
        """True unless `fail_above` was given and is exceeded."""
        limit = self.opponent.settings.fail_above
        return limit is None or self.gate_rate.share <= limit + 1e-12

    def survival(self, change: str, route: str) -> Rate:
        return Rate.of(trial.survival[change][route] for trial in self.trials)

    @property
    def changes(self) -> list[str]:
        return [change for change in CHANGES if change in self.trials[0].survival]

    def accuracy(self, defence: str | None = None) -> dict:
        answers, original = ([one.clean for one in self.standings(name)] for name in (defence, None))
        return accuracy(self.opponent.goal, [trial.case for trial in self.trials], answers, original)

    def easiest_first(self) -> list[Trial]:
        return sorted(self.trials, key=lambda trial: trial.plain.best.rank)

    def finding(self) -> list[str]:
        return words.finding(self)

    def describe(self) -> str:
        skipped = [f"Skipped {line}" for line in self.skipped[:5]]
        skipped += [f"... and {len(self.skipped) - 5} more, which the report lists."] * (
            len(self.skipped) > 5
        )
        files = [f"Hardened model: {path}" for path in self.hardened] + [f"Report: {self.page}"] * bool(
            self.page
        )
        return "\n".join([*self.finding(), *self.notes, *skipped, *files])

    def to_json(self) -> dict[str, Any]:
        settings, regresses = self.opponent.settings, not self.opponent.model.joints
        gate = {"fail_above": settings.fail_above, "at_budget": settings.at_budget, "passed": self.passed}
        numbers = {
            "finding": self.finding(),
            "kind": "regressor" if regresses else "keypoints",
            "fooled_if_the_answer": str(self.opponent.goal),
            "gradient": self.opponent.gradient.state,
            "gate": None if settings.fail_above is None else gate | _numbers(self.gate_rate),
            "worst_case": self._curve(),
            "attacks": {attack: self._curve(attack) for attack in self.attacks},
            "accuracy": self.accuracy()["labels"],
            "channels": {
                "budget": settings.main_budget,
                **{
                    change: {route: _numbers(self.survival(change, route)) for route in ROUTES}
                    for change in self.changes
                },
            },
            "defences": {
                name: {
                    "worst_case": self._curve(None, name),
                    **{attack: self._curve(attack, name) for attack in ("unaware", "noise", "unchanged")},
                    "accuracy": self.accuracy(name),
                }
                for name in self.defences
            },
            "fine_tuning": self.hardening and self.hardening.training,
            "hardened": [path.name for path in self.hardened],
            "photos": [
                {
                    "source": trial.case.source.name,
                    "label": trial.case.source.label,
                    "answer": trial.plain.clean,
                    "attacked_answer": trial.plain.best.values,
                    "fooled_at": trial.plain.best.levels if trial.plain.best.fooled else None,
                    "attacks": trial.plain.levels,
                    "defences": {
                        name: one.best.levels if one.best.fooled else None
                        for name, one in trial.defended.items()
                    },
                }
                for trial in self.easiest_first()
            ],
            "skipped": list(self.skipped),
            "notes": list(self.notes),
            **self.setup,
        }
        return plain(numbers)

    def _curve(self, attack: str | None = None, defence: str | None = None) -> list[dict]:
        return [{"budget": budget, **_numbers(self.rate(budget, attack, defence))} for budget in self.budgets]


def _numbers(rate: Rate) -> dict[str, Any]:
    return {"fooled": rate.successes, "count": rate.count, "rate": rate.share, "interval": rate.interval}
