"""One attack on one photo, with its control, and what many of them come to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bodyveil.attacks.bmi import Range, attack_bmi
from bodyveil.attacks.outcome import Outcome
from bodyveil.errors import PhotoError
from bodyveil.estimators.bmi.protocol import BmiEstimator, read_bmi
from bodyveil.measures.face_bmi import main_subject
from bodyveil.measures.rates import Rate
from bodyveil.photos.frames import Box, Pixels
from bodyveil.photos.photo import read_photo
from bodyveil.studies.reproduce_bmi.sample import Subject


@dataclass(frozen=True)
class Trial:
    subject: int
    target: str
    method: str
    status: str
    message: str
    figures: dict[str, Any]
    """As `attack bmi --json` gives them. Empty if the photo could not be attacked."""
    noise_bmi: float | None
    """The estimate under random noise of the attack's size."""
    cpu_seconds: float
    views: tuple[Pixels, Pixels] | None = field(default=None, repr=False)
    """Before and after, around the crop, for the gallery."""

    @property
    def needed_change(self) -> bool:
        return bool(self.figures) and self.figures["bmi_before"] not in Range.of(self.target)

    @property
    def ok(self) -> bool:
        return self.status == "succeeded"


def run_trial(index: int, subject: Subject, target: str, estimator: BmiEstimator, **options: Any) -> Trial:
    start = time.process_time()
    try:
        photo = read_photo(subject.photo)
        outcome = attack_bmi(photo, target, model=estimator, **options)
    except PhotoError as error:
        outcome = Outcome(None, "error", str(error))
    seconds, noise_bmi, views = time.process_time() - start, None, None
    if outcome.png:
        attacked, region = read_photo(outcome.png).pixels, Box(*outcome.figures["box"]).slices
        noise_bmi = outcome.figures["bmi_before"]
        if outcome.figures["changed_values"]:
            noisy = _shuffled(photo.pixels, attacked, region, np.random.default_rng(index))
            seen = main_subject(noisy, estimator.crop, estimator.device)
            noise_bmi = read_bmi(estimator, noisy, seen.view) if seen else None
        every = max(max(attacked[region].shape) // 256, 1)  # averaging would hide the change's levels
        views = photo.pixels[region][::every, ::every].copy(), attacked[region][::every, ::every].copy()
    method = options.get("method", "minimal")
    return Trial(
        index,
        target,
        method,
        outcome.status,
        outcome.message,
        dict(outcome.figures),
        noise_bmi,
        seconds,
        views,
    )


def _shuffled(
    original: Pixels, attacked: Pixels, region: tuple[slice, slice], random: np.random.Generator
) -> Pixels:
    """The same changes at random places, so that every norm is the same."""
    change = attacked[region].astype(np.int16) - original[region]
    noisy = original.copy()
    noisy[region] = (original[region] + random.permutation(change.reshape(-1, 3)).reshape(change.shape)).clip(
        0, 255
    )
    return noisy


@dataclass(frozen=True)
class Summary:
    reached: Rate
    """Of all photos: one that could not be attacked is a failure."""
    unchanged: Rate
    noise: Rate
    moved: int
    """How many needed a change and got there. The figures below are theirs."""
    median_l2: float | None
    median_linf: float | None
    largest_linf: float | None
    median_depth: float | None
    """How far inside the range they landed."""
    median_cpu_seconds: float | None


def summarise(trials: Sequence[Trial]) -> Summary:
    moved = [trial for trial in trials if trial.ok and trial.needed_change]
    linf = [trial.figures["max_change_levels"] for trial in moved]
    depths = [
        abs(trial.figures["bmi_after"] - Range.of(trial.target).nearest(trial.figures["bmi_before"]))
        for trial in moved
    ]
    return Summary(
        Rate.of(trial.ok for trial in trials),
        Rate.of(trial.figures.get("bmi_before") in Range.of(trial.target) for trial in trials),
        Rate.of(trial.noise_bmi in Range.of(trial.target) for trial in trials),
        len(moved),
        _median([trial.figures["l2_levels"] for trial in moved]),
        _median(linf),
        max(linf, default=None),
        _median(depths),
        _median([trial.cpu_seconds for trial in moved]),
    )


def l2_ratios(trials: Sequence[Trial]) -> list[float]:
    """`minimal` over Algorithm 1, for each photo and range where both moved the estimate."""
    l2 = {(t.subject, t.target, t.method): t.figures["l2_levels"] for t in trials if t.ok and t.needed_change}
    return [
        size / l2[subject, target, "paper"]
        for (subject, target, method), size in l2.items()
        if method == "minimal" and (subject, target, "paper") in l2
    ]


def _median(values: Sequence[float]) -> float | None:
    return float(np.median(values)) if values else None
