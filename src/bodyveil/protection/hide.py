"""Faint changes against named models: search, encode, judge the decoded bytes, and go on if they fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bodyveil.attacks.bmi import move_bmis
from bodyveil.attacks.hiding.search import Effort, attempts
from bodyveil.attacks.hiding.visibility import Manner
from bodyveil.estimators.tensors import choose_device
from bodyveil.measures.verdict import BMI_TOLERANCE, Adversaries, Judge, Subjects, Trial, worst_of
from bodyveil.photos.channels import CHANNELS, TILED, View, recompressed
from bodyveil.photos.encode import encode
from bodyveil.photos.frames import Frame, Pixels
from bodyveil.photos.photo import Photo, read_photo
from bodyveil.protection.settings import PLATFORMS, Settings, Strength

EFFORTS: dict[str, Effort] = {
    Strength.LIGHT: Effort(
        CHANNELS[:2], first_amount=0.08, growth=0.006, largest_amount=0.7, max_change_levels=32, rounds=120
    ),
    Strength.STANDARD: Effort(
        (*CHANNELS, TILED),
        first_amount=0.16,
        growth=0.0135,
        largest_amount=1.15,
        max_change_levels=40,
        rounds=90,
    ),
    Strength.STRONG: Effort(
        (*CHANNELS, TILED),
        first_amount=0.95,
        growth=0.025,
        largest_amount=1.8,
        max_change_levels=48,
        rounds=27,
        manner=Manner(colour_share=0.7, cast_pixels=30, wall_share=0.8, grain=3),
        momentum=0.6,
        transfer_steps=90,
    ),
}
_BMI_ATTEMPTS = 3


@dataclass(frozen=True)
class Hidden:
    encoded: bytes
    saved: Photo
    """`encoded`, decoded."""
    trials: tuple[Trial, ...]


def hide(
    photo: Photo,
    subjects: Subjects,
    adversaries: Adversaries,
    settings: Settings,
    on_progress: Callable[[float], None],
) -> Hidden:
    """The first file that passes, or else the last one tried."""
    for_search, for_judge = np.random.default_rng(settings.seed).spawn(2)
    effort = _effort(photo, subjects, adversaries, settings)
    judge = Judge(photo, subjects, adversaries, effort.channels, for_judge, _platform_views(photo, settings))
    for pixels, last, failed in _candidates(
        photo, subjects, adversaries, effort, settings.device, for_search, on_progress
    ):
        encoded = encode(pixels, like=photo)
        saved, trials = read_photo(encoded), []
        for trial in judge.trials(saved):
            trials.append(trial)
            if not trial.defeated and not last:
                failed(trial.model, trial.channel)
                break
        else:
            break
    return Hidden(encoded, saved, worst_of(trials))


def _effort(photo: Photo, subjects: Subjects, adversaries: Adversaries, settings: Settings) -> Effort:
    """Someone whom no model reads in the whole photo would pass unchanged, so their close-up is added."""
    effort = EFFORTS[settings.strength]
    if "boxed" in effort.channels or not adversaries.observers:
        return effort
    boxes = [person.box for person in subjects.hidden]
    answers = (
        answer for observer in adversaries.observers for _, answer in observer.sightings(photo.pixels, boxes)
    )
    read = {subjects.owner(answer, photo.size) for answer in answers}
    return (
        effort if read.issuperset(subjects.chosen) else replace(effort, channels=(*effort.channels, "boxed"))
    )


def _candidates(
    photo: Photo,
    subjects: Subjects,
    adversaries: Adversaries,
    effort: Effort,
    device: str,
    random: np.random.Generator,
    on_progress: Callable[[float], None],
) -> Iterator[tuple[Pixels, bool, Callable[[str, str], None]]]:
    """Each with whether it is the last, and whom to tell if it fails."""

    def with_decoy_bmi(pixels: Pixels) -> Pixels:
        target = adversaries.decoy_bmi - BMI_TOLERANCE, adversaries.decoy_bmi + BMI_TOLERANCE
        for model in adversaries.bmi_models:
            on_progress(0)
            targets, seed = [target] * len(subjects.chosen), int(random.integers(2**32))
            pixels = move_bmis(replace(photo, pixels=pixels), subjects.hidden, model, targets, seed=seed)
        return pixels

    if not adversaries.observers:
        yield from (
            (with_decoy_bmi(photo.pixels), left == 0, lambda model, channel: None)
            for left in reversed(range(_BMI_ATTEMPTS))
        )
        return
    # Hiding disturbs the face, so the BMI is set before it and touched up after.
    start = replace(photo, pixels=with_decoy_bmi(photo.pixels))
    for attempt in attempts(
        start, subjects, adversaries.observers, effort, random, choose_device(device), on_progress
    ):
        yield with_decoy_bmi(attempt.pixels), attempt.last, attempt.failed


def _platform_views(photo: Photo, settings: Settings) -> Sequence[View]:
    if settings.platform is None:
        return ()
    qualities = PLATFORMS[settings.platform].qualities
    return [
        View(settings.platform, Frame.whole(photo.size), partial(recompressed, quality=quality))
        for quality in qualities
    ]
