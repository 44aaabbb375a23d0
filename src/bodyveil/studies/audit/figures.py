"""The report's charts, and its pictures for those who ask for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from bodyveil.studies.audit.attacks import CONTROLS, TITLES
from bodyveil.studies.audit.results import Audit
from bodyveil.studies.audit.trials import Trial
from bodyveil.studies.audit.words import levels, title_of

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^vDP"


def attack_curves(audit: Audit) -> Figure:
    figure, axes = _chart(audit)
    _line(axes, audit, None, None, "Any attack", band=True, color="black", linewidth=3)
    for index, attack in enumerate(name for name in audit.attacks if name not in CONTROLS):
        _line(axes, audit, attack, None, TITLES[attack], **_style(index))
    _line(axes, audit, "noise", None, TITLES["noise"], band=True, color="0.5", linestyle="--")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def defence_curves(audit: Audit) -> Figure:
    figure, axes = _chart(audit)
    _line(axes, audit, None, None, title_of(None), band=True, color="black", linewidth=3)
    for index, defence in enumerate(audit.defences):
        _line(axes, audit, None, defence, title_of(defence), **_style(index))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def gallery(trials: Sequence[Trial]) -> Figure:
    figure = Figure((1.9 * len(trials) + 0.4, 6), layout="constrained")
    for column, trial in zip(figure.subplots(3, len(trials), squeeze=False).T, trials, strict=True):
        verdict = trial.plain.best
        change = (verdict.pixels.astype(float) - trial.case.pixels) / (2 * max(verdict.levels, 1)) + 0.5
        shown = (trial.case.pixels, trial.plain.clean), (verdict.pixels, verdict.values), (change, None)
        for axes, (picture, values) in zip(column, shown, strict=True):
            axes.imshow(picture, extent=(0, picture.shape[1], picture.shape[0], 0))
            axes.set(xticks=[], yticks=[])
            axes.autoscale(False)
            if values is None:
                axes.set_title(f"{levels(verdict.levels)}, magnified", fontsize=9)
            elif values.ndim:
                axes.scatter(*values.T, s=7, c="#ffe119", edgecolors="black", linewidths=0.3)
            else:
                axes.set_title(f"{values:.4g}", fontsize=9)
    return figure


def _chart(audit: Audit) -> tuple[Figure, Axes]:
    figure = Figure((9.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel="Largest change of a pixel, in levels of 255")
    axes.set_xticks(audit.budgets, map(str, audit.budgets))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylabel("Photos fooled")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    return figure, axes


def _style(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index], "marker": _MARKERS[index], "markerfacecolor": "none", "linewidth": 1.2}


def _line(
    axes: Axes,
    audit: Audit,
    attack: str | None,
    defence: str | None,
    label: str,
    band: bool = False,
    **style: Any,
) -> None:
    rates = [audit.rate(budget, attack, defence) for budget in audit.budgets]
    axes.plot(audit.budgets, [rate.share for rate in rates], label=label, **{"marker": ".", **style})
    if band:
        low, high = np.transpose([rate.interval for rate in rates])
        axes.fill_between(audit.budgets, low, high, color=style["color"], alpha=0.1, linewidth=0)
