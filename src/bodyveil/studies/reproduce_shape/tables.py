"""The report's tables, each as its columns and rows."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from bodyveil.attacks.keypoints import Flip
from bodyveil.measures.leak import leak
from bodyveil.studies.reproduce_shape import paper
from bodyveil.studies.reproduce_shape.conclusions import Conclusion
from bodyveil.studies.reproduce_shape.effects import Estimate, Trials
from bodyveil.studies.reproduce_shape.experiments import Trial
from bodyveil.studies.reproduce_shape.figures import KINDS, label
from bodyveil.studies.reproduce_shape.observer import FITS
from bodyveil.studies.reproduce_shape.plan import FLIPS, REMOVALS

Table = tuple[list[str], list[list[object]]]


def conclusions_table(conclusions: Sequence[Conclusion]) -> Table:
    return ["The paper's conclusion", "Verdict", "Measured as", "Ours", "Paper"], [
        [each.claim, each.verdict, each.measure, each.ours_text, each.papers and f"{each.papers:+z.1f} mm"]
        for each in conclusions
    ]


def conditions(trials: Trials) -> dict[str, Trials]:
    return {
        "No change": trials.of("clean"),
        "Answering with the mean body": trials.of("mean body"),
        "Synthetic removal": trials.of("synthetic", REMOVALS),
        "Synthetic flip": trials.of("synthetic", FLIPS),
        "Local removal": trials.of("local", REMOVALS),
        "Noise as large as the local removal": trials.of("local", REMOVALS, noise=True),
        "Local flip": trials.of("local", FLIPS),
        "Noise as large as the local flip": trials.of("local", FLIPS, noise=True),
        "Global removal": trials.of("global"),
        "Noise as large as the global removal": trials.of("global", noise=True),
        "bodyveil's hide": trials.of("hide"),
        "Noise as large as hide": trials.of("hide", noise=True),
    }


def controls_table(trials: Trials) -> Table:
    columns = ["", "Error, mm", "Change, mm", "BMI leak, r", "Slope", "Failed fits", "Aim achieved", "People"]
    rows: list[list[object]] = []
    for name, some in conditions(trials).items():
        readings = [trial.readings[trials.fit] for trial in some.all]
        failed = f"{sum(reading.bmi is None for reading in readings)} of {len(readings)}"
        aims = [trial.achieved for trial in some.all if trial.achieved is not None]
        achieved = f"{sum(aims)} of {len(aims)}" if aims else None
        error = some.error()
        rows.append(
            [name, f"{error:.1f}", f"{some.change():+z.1f}", *_leak(some), failed, achieved, error.people]
        )
    return columns, rows


def _leak(trials: Trials) -> list[str | None]:
    """One random trial of each person: their mean would average the attack's harm away."""
    by_actor: dict[str, list[Trial]] = {}
    for trial in trials.all:
        by_actor.setdefault(trial.actor, []).append(trial)
    random = np.random.default_rng(0)
    readings = [own[random.integers(len(own))].readings[trials.fit] for own in by_actor.values()]
    found = leak(
        [reading.true_bmi for reading in readings], np.array([reading.bmi for reading in readings], float)
    )
    if found.count < 3:
        return [None, None]
    low, high = found.r_interval
    return [f"{found.r:.2f} ({low:.2f} to {high:.2f}), n {found.count}", f"{found.slope:.2f}"]


def removal_table(trials: Trials) -> Table:
    """The paper's Table 1, turned on its side."""
    clean_mm = trials.of("clean").error().mean
    columns, unchanged = ["Removed"], list[object](["nothing"])
    for title in KINDS.values():
        columns += [f"Paper, {title}, cm", "Ours, cm", "Our change, mm"]
        unchanged += [f"{paper.CLEAN_MM / 10:.2f}", f"{clean_mm / 10:.2f}", None]
    rows = [unchanged]
    for name, removals in [*((label(each.joint), (each,)) for each in REMOVALS), ("average", REMOVALS)]:
        rows.append([name])
        for kind in KINDS:
            papers_mm = fmean(paper.REMOVAL_MM[kind][each.joint] for each in removals)
            change = trials.of(kind, removals).change()
            ours = f"{(clean_mm + change.mean) / 10:.2f}" if change.people else None
            rows[-1] += [f"{papers_mm / 10:.2f}", ours, _with_count(change)]
    return columns, rows


def flip_table(trials: Sequence[Trial]) -> Table:
    rows: list[list[object]] = []
    for kind, name, pairs, rise in paper.FLIP_RISES:
        flips = [Flip(*pair) for pair in pairs] if pairs else FLIPS
        ours = [_with_count(Trials(trials, fit).of(kind, flips).change()) for fit in FITS]
        rows.append([f"{KINDS[kind]}: {name}", f"{rise * paper.CLEAN_MM:+z.1f}", *ours])
    return ["Flip", "Paper, change in mm", *(f"Ours, {title}" for title in FITS.values())], rows


def _with_count(change: Estimate) -> str:
    return f"{change:+z.1f}" + (f", n {change.people}" if change.people > 1 else "")
