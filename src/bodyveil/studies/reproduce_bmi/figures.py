"""The paper's Figures 2 and 3, from our trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bodyveil.attacks.bmi import Range
from bodyveil.studies.reproduce_bmi import paper
from bodyveil.studies.reproduce_bmi.trials import Trial

METHODS = {"paper": "Algorithm 1", "minimal": "minimal"}
_STYLES: dict[str, dict[str, Any]] = {
    "paper": {"marker": "o", "facecolors": "none", "edgecolors": "#0072b2"},
    "minimal": {"marker": "+", "c": "#d55e00"},
}


def before_and_after(trials: Sequence[Trial]) -> Figure:
    figure = Figure((10.5, 7.5), layout="constrained")
    for (left, right), (target, title) in zip(figure.subplots(2, 2), paper.EXPERIMENTS.items(), strict=True):
        wanted = Range.of(target)
        left.axhspan(wanted.low, wanted.high, color="0.92", zorder=0, label="target range")
        _scatter(left, trials, target, "bmi_after")
        _scatter(right, trials, target, "l2_levels")
        if target == "healthy":
            before, after, _, l2 = np.array(paper.FIGURE_1).T
            for axes, values in ((left, after), (right, l2)):
                axes.scatter(before, values, marker="x", c="0.25", s=22, label="the paper's Figure 1")
        left.set(title=f"{title}: where it lands", xlabel="f(X)", ylabel="f(X + δ)")
        right.set(title=f"{title}: size of the change", xlabel="f(X)", ylabel="L2, in levels")
        for axes in (left, right):
            axes.legend(fontsize=8)
    return figure


def largest_changes(trials: Sequence[Trial]) -> Figure:
    figure = Figure((10.5, 3.8), layout="constrained")
    for axes, (target, title) in zip(
        figure.subplots(1, 2, sharey=True), paper.EXPERIMENTS.items(), strict=True
    ):
        _scatter(axes, trials, target, "max_change_levels", paper.DITHER_VARIANCE**0.5)
        axes.axhline(paper.LARGEST_CHANGE_LEVELS, color="0.4", linestyle=":", label="the paper's largest")
        axes.set(title=title, xlabel="f(X)", ylabel="L∞, in levels")
        axes.legend(fontsize=8)
    return figure


def _scatter(axes: Axes, trials: Sequence[Trial], target: str, figure: str, dither: float = 0) -> None:
    random = np.random.default_rng(0)
    for method, label in METHODS.items():
        shown = [
            t.figures
            for t in trials
            if (t.target, t.method) == (target, method) and t.figures.get(figure) is not None
        ]
        values = [figures[figure] + random.normal(0, dither) for figures in shown]
        axes.scatter(
            [figures["bmi_before"] for figures in shown], values, s=30, label=label, **_STYLES[method]
        )
