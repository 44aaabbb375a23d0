"""Judges any copy of a photo again, such as one that was downloaded back from a platform."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from bodyveil.errors import PhotoError
from bodyveil.estimators.catalog import observers_named
from bodyveil.measures.find import find_everyone, large_among
from bodyveil.measures.verdict import Adversaries, Judge, Subjects, Trial, worst_of
from bodyveil.measures.words import channels_in_words, distinct, people_in_words
from bodyveil.photos.align import frame_of_copy, smooth_view
from bodyveil.photos.channels import CHANNELS, PURIFIED
from bodyveil.photos.frames import Frame
from bodyveil.photos.photo import PhotoLike, in_srgb, read_photo, source_name


@dataclass(frozen=True)
class Recheck:
    source: str | None
    protected: str | None
    trials: tuple[Trial, ...]
    """Empty if nobody was found in the original."""
    error: str | None = None

    @property
    def ok(self) -> bool:
        """Every model is defeated in every channel. Denoising is reported, and not counted."""
        return bool(self.trials) and all(trial.defeated or trial.channel == PURIFIED for trial in self.trials)

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        return "protected" if self.ok else "not_protected" if self.trials else "no_person"

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "protected": self.protected,
            "status": self.status,
            "error": self.error,
            "models": distinct(trial.model for trial in self.trials),
            "trials": [trial.to_json() for trial in self.trials],
        }

    def describe(self) -> str:
        if self.error:
            return f"{self.source or 'photo'}: ERROR: {self.error}"
        if not self.trials:
            return f"{self.source or 'photo'}: nobody was found, so there is nothing to judge."
        who = people_in_words(trial.person for trial in self.trials)
        lines = [f"{self.protected or 'copy'}: {self.status.replace('_', ' ').upper()}, judged for {who}"]
        for model in distinct(trial.model for trial in self.trials):
            failed = [trial for trial in self.trials if trial.model == model and not trial.defeated]
            still = (
                f"still reads {people_in_words(t.person for t in failed)} {channels_in_words(failed)}"
                if failed
                else ""
            )
            lines.append(f"{model}: {still or 'defeated in every channel'}.")
        return "\n  ".join([*lines, "Other models were not tried. This judges hiding, not a decoy."])


def check_protected(
    original: PhotoLike,
    protected: PhotoLike,
    against: Sequence[str] = ("all",),
    device: str | torch.device = "auto",
    seed: int = 0,
) -> Recheck:
    """Tries the models on everyone large in `original`. The copy may be resized, cropped or mirrored."""
    observers = observers_named([against] if isinstance(against, str) else against, device)
    before = read_photo(original)
    try:
        after = read_photo(protected)
    except PhotoError as error:
        raise PhotoError(f"the protected file cannot be used: {error}") from None
    frame = frame_of_copy(before.pixels, after.pixels)
    into_copy = Frame.whole(before.size).within(frame)
    found = dict(enumerate(find_everyone(before.pixels, observers, device), 1))
    people = {number: person.through(into_copy) for number, person in found.items()}
    chosen = [
        number for number in large_among(found, before.size) if people[number].box.clipped(after.size).area
    ]
    trials: tuple[Trial, ...] = ()
    if chosen:
        aligned = smooth_view(before.pixels, frame)
        reference = replace(after, pixels=aligned if after.icc_profile else in_srgb(aligned, before))
        channels, random = (*CHANNELS, PURIFIED), np.random.default_rng(seed)
        trials = worst_of(
            Judge(reference, Subjects(people, chosen), Adversaries(observers), channels, random).trials(after)
        )
    return Recheck(source_name(original), source_name(protected), trials)
