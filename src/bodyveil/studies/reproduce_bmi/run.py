"""From the user's choices to a written report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch

from bodyveil.errors import DataError, UsageError
from bodyveil.estimators.bmi.catalog import DEFAULT_NAME, BmiModel, bmi_estimator
from bodyveil.estimators.tensors import choose_device
from bodyveil.studies.progress import Progress, unseen
from bodyveil.studies.reproduce_bmi import paper, sample
from bodyveil.studies.reproduce_bmi.figures import METHODS
from bodyveil.studies.reproduce_bmi.page import page
from bodyveil.studies.reproduce_bmi.trials import Summary, run_trial, summarise

DEFAULT_PHOTOS = 16


@dataclass(frozen=True)
class Reproduction:
    report: Path
    """The HTML page. Every trial is in the JSON file beside it."""
    summaries: Mapping[str, Summary]
    """By experiment and method, such as "make-obese, minimal"."""

    def describe(self) -> str:
        lines = [
            f"{name}: in range {summary.reached}"
            + (f", median L2 {summary.median_l2:.0f}" if summary.moved else "")
            for name, summary in self.summaries.items()
        ]
        return "\n".join([*lines, f"The report is {self.report}"])


def reproduce_bmi(
    output: Path | str,
    *,
    data: Path | str | None = None,
    model: BmiModel | None = None,
    photos: int = DEFAULT_PHOTOS,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: Progress = unseen,
) -> Reproduction:
    """Writes bmi.html and bmi.json into `output`.

    `data` is a dataset as `train_bmi` reads it, or a folder of photos, of which `photos` are drawn. Without
    it, people are rendered and, unless `model` is given, a head is trained on other rendered people.
    """
    if photos < 1:
        raise UsageError(f"The experiments need at least 1 photo, not {photos}.")
    folder, random, chosen_device = Path(output), np.random.default_rng(seed), choose_device(device)
    skipped: Sequence[str]
    if data is None:
        subjects, skipped = sample.rendered(photos, random), ()
    else:
        subjects, skipped = sample.given(Path(data), folder, photos, random)
    if model is None and data is None:
        estimator = sample.model_of_rendered(random, chosen_device, progress)
    else:
        estimator = bmi_estimator(DEFAULT_NAME if model is None else model, chosen_device)
    folder.mkdir(parents=True, exist_ok=True)  # now, so that a wrong folder costs no experiments

    jobs = list(product(range(len(subjects)), paper.EXPERIMENTS, METHODS))
    trials = [
        run_trial(index, subjects[index], target, estimator, method=method, seed=seed)
        for index, target, method in progress(jobs, len(jobs), "Attacking")
    ]
    if not any(trial.figures for trial in trials):
        raise DataError(f"None of the photos could be attacked. {subjects[0].name}: {trials[0].message}")
    summaries = {
        f"{title}, {label}": summarise([t for t in trials if (t.target, t.method) == (target, method)])
        for (target, title), (method, label) in product(paper.EXPERIMENTS.items(), METHODS.items())
    }
    source = "rendered people" if data is None else f"photos from {Path(data).resolve().name}"
    setting = f"The photos are {len(subjects)} {source}. The model is {estimator.name}."
    numbers = {
        "setting": setting,
        "paper_figure_1": [
            dict(zip(("before", "after", "linf", "l2"), row, strict=True)) for row in paper.FIGURE_1
        ],
        "summaries": {name: asdict(summary) for name, summary in summaries.items()},
        "trials": [
            {"photo": subjects[trial.subject].name, "true_bmi": subjects[trial.subject].true_bmi}
            | {name: value for name, value in vars(trial).items() if name != "views"}
            for trial in trials
        ],
    }
    report = page(trials, subjects, setting, skipped, estimator.device)
    return Reproduction(report.write(folder, "bmi", numbers), summaries)
