"""The report: what was attacked, our numbers beside the paper's, and its three figures."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import spearmanr

from bodyveil.attacks.bmi import Range
from bodyveil.measures.leak import leak
from bodyveil.studies.report import Report
from bodyveil.studies.reproduce_bmi import paper
from bodyveil.studies.reproduce_bmi.figures import METHODS, before_and_after, largest_changes
from bodyveil.studies.reproduce_bmi.gallery import gallery
from bodyveil.studies.reproduce_bmi.sample import Subject
from bodyveil.studies.reproduce_bmi.trials import Trial, l2_ratios, summarise


def page(
    trials: Sequence[Trial],
    subjects: Sequence[Subject],
    setting: str,
    skipped: Sequence[str],
    device: torch.device,
) -> Report:
    report = Report("Fooling a model into inferring the wrong BMI")
    report.paragraph(f"{setting} {_accuracy(trials, subjects)}")
    report.paragraph(
        "The paper attacked AlexNet on faces of 227 pixels, from two datasets that are not public. Norms"
        " depend on the model and on the size of the photos, so compare trends rather than values. Every"
        " result here is read from the saved PNG, with the person found afresh."
    )
    report.heading("Results")
    columns = ["Experiment", "Method", "In range", "With no change", "With noise", "Median L2", "Median L∞"]
    report.table(
        columns,
        [_result_row(trials, target, method) for target in paper.EXPERIMENTS for method in METHODS],
        "Rates have 95% intervals, and a photo that could not be attacked counts as a failure. The noise is"
        " the attack's own change, shuffled. Norms are in levels, over the photos that had to be moved.",
    )
    if ratios := l2_ratios(trials):
        report.paragraph(
            f"minimal needs a median {np.median(ratios):.2f} of Algorithm 1's L2 ({len(ratios)} pairs)."
        )
    report.heading("Beside the paper")
    report.table(
        ["Algorithm 1", "The paper", "Here"], _comparison([t for t in trials if t.method == "paper"])
    )

    report.heading("Figure 1: examples")
    for target, title in paper.EXPERIMENTS.items():
        report.figure(
            gallery(_of(trials, target, "paper"), device),
            f"{title}, into {Range.of(target)}, by Algorithm 1. The change is shown from -2 (black) to +2"
            " (white). Eyes were covered afterwards: neither the model nor the attack saw the bars.",
        )
    labels = ("f(X)", "f(X + δ)", "L∞", "L2")
    rows = [[label, *values] for label, values in zip(labels, zip(*paper.FIGURE_1, strict=True), strict=True)]
    report.table(["", *map(str, range(1, 9))], rows, "The paper's eight examples of make-healthy.")
    report.heading("Figure 2: estimates before and after, and the L2 norm")
    report.figure(before_and_after(trials), "One mark for each photo and method.")
    report.heading("Figure 3: the largest change")
    report.figure(
        largest_changes(trials), "Whole numbers, dithered as in the paper so that marks do not hide."
    )

    failed = {f"{subjects[trial.subject].name}: {trial.message}": None for trial in trials if not trial.ok}
    if failed or skipped:
        report.heading("Failures and skipped rows")
        report.bullets([*failed, *skipped])
    return report


def _of(trials: Sequence[Trial], target: str, method: str) -> list[Trial]:
    return [trial for trial in trials if (trial.target, trial.method) == (target, method)]


def _result_row(trials: Sequence[Trial], target: str, method: str) -> list[object]:
    summary = summarise(_of(trials, target, method))
    rates = [summary.reached, summary.unchanged, summary.noise]
    return [
        paper.EXPERIMENTS[target],
        METHODS[method],
        *rates,
        _shown(summary.median_l2),
        _shown(summary.median_linf),
    ]


def _comparison(trials: Sequence[Trial]) -> list[list[object]]:
    summary, moved = summarise(trials), [trial for trial in trials if trial.ok and trial.needed_change]
    distances = [Range.of(trial.target).distance(trial.figures["bmi_before"]) for trial in moved]
    l2 = [trial.figures["l2_levels"] for trial in moved]
    shifts = [abs(trial.figures["bmi_after"] - trial.figures["bmi_before"]) for trial in moved]
    trend = f"rank correlation {spearmanr(distances, l2).statistic:.2f}" if len(set(l2)) > 2 else None
    sizes = (
        f"{min(l2):.0f} to {max(l2):.0f}, for shifts of {min(shifts):.1f} to {max(shifts):.1f}"
        if moved
        else None
    )
    depth = f"a median {summary.median_depth:.2f} inside it" if moved else None
    return [
        ["Reaches the range", "yes; no rate is given", summary.reached],
        ["Lands on the nearest boundary", "almost exactly", depth],
        ["L2 grows with the distance to the range", "yes", trend],
        ["L2", "72 to 312, for shifts of 1.5 to 12.8 (Figure 1)", sizes],
        ["Largest L∞", f"about {paper.LARGEST_CHANGE_LEVELS}", summary.largest_linf],
    ]


def _accuracy(trials: Sequence[Trial], subjects: Sequence[Subject]) -> str:
    pairs = {
        trial.subject: (truth, trial.figures["bmi_before"])
        for trial in trials
        if trial.figures and (truth := subjects[trial.subject].true_bmi)
    }
    if len(pairs) < 4:
        return ""
    found = leak(*zip(*pairs.values(), strict=True))
    return (
        f"Before any attack, its estimates follow the true BMI with r = {found.r:.2f}"
        f" and miss by {found.mean_absolute_error:.1f} on average."
    )


def _shown(value: float | None) -> str | None:
    return None if value is None else f"{value:.0f}"
