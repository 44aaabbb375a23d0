"""The finding, in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bodyveil.measures.rates import Rate
from bodyveil.studies.audit.defences import DEFENCES

if TYPE_CHECKING:
    from bodyveil.studies.audit.results import Audit

_FAINT_LEVELS = 4


def title_of(defence: str | None) -> str:
    if defence is None:
        return "No defence"
    return DEFENCES[defence].title if defence in DEFENCES else "Adversarial fine-tuning"


def levels(count: int) -> str:
    return f"{count} level{'s' * (count != 1)}"


def finding(audit: Audit) -> list[str]:
    opponent = audit.opponent
    return [
        _headline(audit),
        f"Fooled means that its answer {opponent.goal}. {_small_changes(audit)}",
        *([] if opponent.gradient.state == "sound" else [str(opponent.gradient)]),
        *([_posted(audit)] if audit.changes else []),
        *([_defended(audit)] if audit.defences else []),
        *([_gate(audit)] if opponent.settings.fail_above is not None else []),
    ]


def accuracy_in_words(measured: dict | None) -> str | None:
    if measured is None:
        return None
    if "joints_in_place" in measured:
        return "{:.0%} of joints ({:.0%} to {:.0%})".format(
            measured["joints_in_place"], *measured["interval"]
        )
    ranks = (
        f", r {measured['r']:.2f}, slope {measured['slope']:.2f}" if measured["r"] == measured["r"] else ""
    )
    return f"error {measured['mean_absolute_error']:.3g}{ranks}"


def _photos(rate: Rate) -> str:
    low, high = rate.interval
    return f"{rate.successes} of {rate.count} photos ({rate.share:.0%}; 95% interval {low:.0%} to {high:.0%})"


def _headline(audit: Audit) -> str:
    budget, name = audit.opponent.settings.main_budget, audit.opponent.model.name
    rate, noise = audit.rate(budget), audit.rate(budget, "noise")
    change = f"{levels(budget)} of 255"
    if not rate.successes:
        return (
            f"No attack here fooled {name} on any of {rate.count} photos with a change of at most {change}. "
            f"The true rate may still be up to {rate.interval[1]:.0%}, and stronger attacks may exist."
        )
    return (
        f"{name} is fooled on {_photos(rate)} by changing no pixel more than {change}. "
        f"Random noise of that size fools it on {noise.successes}."
    )


def _small_changes(audit: Audit) -> str:
    for budget in audit.budgets:
        if audit.rate(budget).share >= 0.5:
            unseen = ", which is hard to see," if budget <= _FAINT_LEVELS else ""
            return f"A change of {levels(budget)}{unseen} is enough for half of the photos or more."
    largest = audit.rate(audit.budgets[-1])
    return f"The largest change tried, {levels(audit.budgets[-1])}, fools it on {largest.successes} of them."


def _posted(audit: Audit) -> str:
    rates = [audit.survival(change, "upload") for change in audit.changes if change != "noise"]
    return (
        f"After a platform's resizing and JPEG, a change of {levels(audit.opponent.settings.main_budget)} "
        f"fools it on {max(rate.successes for rate in rates)} of {rates[0].count}."
    )


def _defended(audit: Audit) -> str:
    """A defence that costs the model its use is fooled by nothing, so the cost stands in the same breath."""
    budget = audit.opponent.settings.main_budget

    def fooled(defence: str | None) -> tuple[int, int]:
        return audit.rate(budget, None, defence).successes, sum(
            audit.rate(one, None, defence).successes for one in audit.budgets
        )

    name = min(audit.defences, key=fooled)
    if fooled(name) >= fooled(None):
        return "No defence that was tried helps against an attacker who knows of it."
    lead = f"The strongest defence tried is: {title_of(name)}. An attacker who knows of it"
    if fooled(name)[0] < fooled(None)[0]:
        effect = f"{lead} fools the model on {fooled(name)[0]} of {len(audit.trials)} at {levels(budget)}."
    else:
        effect = (
            f"{lead} needs a larger change on some photos, and at {levels(budget)} does as well as before."
        )
    before, after = audit.accuracy(), audit.accuracy(name)
    if before["labels"]:
        now, then = (accuracy_in_words(one["labels"]) for one in (after, before))
        return f"{effect} On untouched photos it gives {now}, in place of {then}."
    now = accuracy_in_words(after["original"])
    return f"{effect} On untouched photos, against the undefended answers, it gives {now}."


def _gate(audit: Audit) -> str:
    settings, rate = audit.opponent.settings, audit.gate_rate
    broken = f" That counts {audit.broken} on which a change made the model fail." if audit.broken else ""
    return (
        f"{'PASSED' if audit.passed else 'FAILED'}: {100 * rate.share:.4g}% fooled at "
        f"{levels(settings.main_budget)} is "
        f"{'within' if audit.passed else 'above'} the limit of {100 * settings.fail_above:g}%.{broken}"
    )
