"""One photo through decoy mode, and what `check` reads from a photo. Shared by the decoy's benchmarks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bodyveil.bodies.fit import FitError, fit_body
from bodyveil.bodies.measurements import bmi_of
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.measures.rates import Rate
from bodyveil.photos.frames import size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo
from bodyveil.protection.decoy.apply import apply_decoy
from bodyveil.protection.decoy.choice import Decoy

FAILURES = {"No body": "no fit", "Too little": "too little in the open", "The limit": "limit"}


class Trial(NamedTuple):
    pixels: np.ndarray
    """The best attempt, protected or not; the original if there was none."""
    ending: str


def trial(photo: Photo, people: Sequence[Person], decoy: Decoy, strength: str) -> Trial:
    if not people:
        return Trial(photo.pixels, "nobody found")
    decoyed = apply_decoy(photo, dict(enumerate(people, 1)), [1], decoy, strength, "cpu")
    if decoyed.reason is None:
        return Trial(decoyed.saved.pixels, "protected")
    names = (name for start, name in FAILURES.items() if decoyed.reason.startswith(start))
    return Trial(decoyed.saved.pixels, next(names, "missed"))


def endings(names: Iterable[str]) -> str:
    counts = Counter(names)
    rate = Rate(counts["protected"], counts.total())
    del counts["protected"]
    return ", ".join([f"protected {rate}", *(f"{name} {count}" for name, count in counts.most_common())])


def fitted_bmi(pixels: np.ndarray) -> float:
    """By a new detection and a new fit. It shares the body model with the warp, so it is no fair judge."""
    try:
        fits = [fit_body(person, size_of(pixels)) for person in MediaPipePose("full", "cpu").find(pixels)]
    except FitError:
        return np.nan
    return bmi_of(fits[0].model, fits[0].shape) if fits else np.nan
