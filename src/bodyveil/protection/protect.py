"""Protects one photo."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bodyveil.errors import PhotoError
from bodyveil.measures.face_bmi import read_bmis
from bodyveil.measures.find import find_everyone, large_among
from bodyveil.measures.look import compare
from bodyveil.measures.verdict import Adversaries, Subjects
from bodyveil.measures.words import failures_in_words, people_in_words
from bodyveil.photos.frames import Frame
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo, PhotoLike, read_photo, shrunk_photo, source_name
from bodyveil.protection.adversaries import adversaries_for
from bodyveil.protection.decoy.choice import Decoy, choose_decoy
from bodyveil.protection.hide import hide
from bodyveil.protection.result import Found, Result
from bodyveil.protection.settings import PLATFORMS, Mode, Settings

_CUT_OUT = "The photo is partly transparent. If that follows the body, it gives the outline away by itself."


def protect(
    source: PhotoLike,
    settings: Settings | None = None,
    *,
    on_progress: Callable[[float], None] = lambda share: None,
    **options: Any,
) -> Result:
    """Returns the protected file's bytes with their verdict, and writes nothing.

    `options` are fields of `Settings`. A photo that cannot be read raises `PhotoError`.
    `on_progress` is often given a rough share of the work done, and can cancel it by raising.
    """
    settings = replace(settings or Settings(), **options)
    adversaries = adversaries_for(settings)
    decoy = None if settings.mode == Mode.HIDE else choose_decoy(settings.decoy_key, settings.decoy_bmi)
    photo = read_photo(source)
    people = dict(enumerate(find_everyone(photo.pixels, adversaries.observers, settings.device), 1))
    if settings.platform:  # only now, so that the people keep the numbers that `check` gives them
        full_size, photo = photo.size, shrunk_photo(photo, PLATFORMS[settings.platform].longest_side)
        people = {number: one.through(Frame.whole(photo.size, full_size)) for number, one in people.items()}
    result = Result(source_name(source), "no_person", settings, suffix=photo.suffix)
    if not people:
        return replace(result, reason="nobody was found, so nothing was protected")
    named = _named(people, settings)
    if decoy is not None:
        on_progress(0)
        result = _with_decoy(result, photo, Subjects(people, named or [1]), decoy)
        if (
            result.decoy is None
            or result.encoded is None
            or not (adversaries.observers or adversaries.bmi_models)
        ):
            return result
        photo, people = result.decoy.saved, dict(result.decoy.people)
    by_default = [1] if settings.mode == Mode.DECOY else large_among(people, photo.size)
    return _with_hiding(result, photo, Subjects(people, named or by_default), adversaries, on_progress)


def _named(people: Mapping[int, Person], settings: Settings) -> Sequence[int] | None:
    if settings.people == "all":
        return list(people)
    if missing := [number for number in settings.people or () if number not in people]:
        raise PhotoError(f"there is no person {missing[0]}: found only {people_in_words(people)}")
    return settings.people


def _with_decoy(result: Result, photo: Photo, subjects: Subjects, decoy: Decoy) -> Result:
    """It gives no figures for the change, nor the original's boxes: both would tell how far widths moved."""
    from bodyveil.protection.decoy.apply import apply_decoy  # the body fit is slow to import

    settings = result.settings
    qualities = PLATFORMS[settings.platform].qualities if settings.platform else ()
    decoyed = apply_decoy(
        photo, subjects.people, subjects.chosen, decoy, settings.strength, settings.device, qualities
    )
    return replace(
        result,
        status="not_protected" if decoyed.reason else "protected",
        reason=decoyed.reason,
        people=_found(photo, Subjects(decoyed.people, subjects.chosen)),
        decoy=decoyed,
        encoded=decoyed.encoded,
    )


def _with_hiding(
    result: Result,
    photo: Photo,
    subjects: Subjects,
    adversaries: Adversaries,
    on_progress: Callable[[float], None],
) -> Result:
    readable = (any(read_bmis(photo.pixels, subjects.hidden, model)) for model in adversaries.bmi_models)
    if not adversaries.observers and not any(readable):
        nothing = "no face was found, so nothing was protected"
        return result if result.decoy else replace(result, reason=nothing)
    hidden = hide(photo, subjects, adversaries, result.settings, on_progress)
    failures = failures_in_words(hidden.trials)
    reasons = [result.reason, failures and f"At the largest change that this strength allows, {failures}."]
    found = _found(photo, subjects)
    return replace(
        result,
        status="not_protected" if any(reasons) else "protected",
        reason=" ".join(filter(None, reasons)) or None,
        people=found,
        trials=hidden.trials,
        look=compare(photo.pixels, hidden.saved.pixels, [person.box for person in found if person.covered]),
        notes=() if photo.alpha is None or result.decoy else (_CUT_OUT,),
        encoded=hidden.encoded,
    )


def _found(photo: Photo, subjects: Subjects) -> tuple[Found, ...]:
    return tuple(
        Found(number, person.box.clipped(photo.size), number in subjects.chosen)
        for number, person in subjects.people.items()
    )
