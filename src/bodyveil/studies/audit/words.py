"""The finding, in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bodyveil.measures.rates import Rate
from bodyveil.studies.audit.defences import DEFENCES

if TYPE_CHECKING:
    from bodyveil.studies.audit.results import Audit

_FAINT_LEVELS = 4
_SHRUNK, _RUINED = 0.9, 1 / 3
_FEWEST_TO_DOUBT, _FEWEST_JOINTS_RIGHT = 5, 0.2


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
        *([_gate(audit)] if opponent.settings.fail_above is not None else []),
        f"Fooled means that its answer {opponent.goal}. {_small_changes(audit)}",
        *_doubts(audit),
        *([] if opponent.gradient.state == "sound" else [str(opponent.gradient)]),
        *([_posted(audit)] if audit.changes else []),
        *([_defended(audit)] if audit.defences else []),
        *(
            f"{title_of(name)} ruins the model, whatever its curve. "
            f"{_cost(audit.accuracy(), audit.accuracy(name))}"
            for name in audit.defences
            if _ruins(audit, name)
        ),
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
        f"Random noise of that size fools it on {noise.successes or 'none'}."
    )


def _small_changes(audit: Audit) -> str:
    for budget in audit.budgets:
        if audit.rate(budget).share >= 0.5:
            unseen = ", which is hard to see," if budget <= _FAINT_LEVELS else ""
            return f"A change of {levels(budget)}{unseen} is enough for half of the photos or more."
    largest = audit.rate(audit.budgets[-1])
    return f"The largest change tried, {levels(audit.budgets[-1])}, fools it on {largest.successes} of them."


def _doubts(audit: Audit) -> list[str]:
    """A model that is fed wrongly answers nonsense, and its robustness is not that of the deployed one."""
    measured = audit.accuracy()["labels"]
    if measured is None or measured["count"] < _FEWEST_TO_DOUBT:
        return []
    if "joints_in_place" in measured:
        poor = measured["joints_in_place"] < _FEWEST_JOINTS_RIGHT
    else:
        poor = measured["mean_absolute_error"] > measured["error_of_the_mean"]
    if not poor:
        return []
    return [
        f"WARNING: on untouched photos it does no better than a guess ({accuracy_in_words(measured)}). Check "
        "that it is fed as in production: --normalise, --crop, --bgr."
    ]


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

    name = min((name for name in audit.defences if not _ruins(audit, name)), key=fooled, default=None)
    if fooled(name) >= fooled(None):
        return "No usable defence that was tried helps against an attacker who knows of it."
    lead = f"{title_of(name)} is the strongest defence tried. An attacker who knows of it"
    if fooled(name)[0] < fooled(None)[0]:
        effect = f"fools the model on {fooled(name)[0]} of {len(audit.trials)} at {levels(budget)}"
    else:
        effect = f"needs a larger change on some photos, but at {levels(budget)} does as well as before"
    return f"{lead} {effect}. {_cost(audit.accuracy(), audit.accuracy(name))}"


def _ruins(audit: Audit, defence: str) -> bool:
    same = audit.accuracy(defence)["original"]
    if "joints_in_place" in same:
        return same["joints_in_place"] < _RUINED
    return same["count"] >= _FEWEST_TO_DOUBT and same["slope"] < _RUINED


def _cost(before: dict, after: dict) -> str:
    then, now, same = before["labels"], after["labels"], after["original"]
    if "joints_in_place" in same:
        if not then:
            return f"On untouched photos, {same['joints_in_place']:.0%} of the joints stay where they were."
        old, new = then["joints_in_place"], now["joints_in_place"]
        return f"On untouched photos, the share of joints that are right goes from {old:.0%} to {new:.0%}."
    left = (
        f", and {same['slope']:.0%} of the differences between photos is left"
        if same["slope"] < _SHRUNK
        else ""
    )
    if not then:
        return f"On untouched photos, its answers move by {same['mean_absolute_error']:.3g} on average{left}."
    old, new = then["mean_absolute_error"], now["mean_absolute_error"]
    return f"On untouched photos, the mean error goes from {old:.3g} to {new:.3g}{left}."


def _gate(audit: Audit) -> str:
    settings, rate = audit.opponent.settings, audit.gate_rate
    broken = f" That counts {audit.broken} on which a change made the model fail." if audit.broken else ""
    return (
        f"{'PASSED' if audit.passed else 'FAILED'}: {100 * rate.share:.4g}% fooled at "
        f"{levels(settings.main_budget)} is "
        f"{'within' if audit.passed else 'above'} the limit of {100 * settings.fail_above:g}%.{broken}"
    )
