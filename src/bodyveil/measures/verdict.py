"""Whether a saved file defeats the models. It sees the decoded bytes, and nothing of how they were made."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch

from bodyveil.estimators.bmi.protocol import BmiEstimator
from bodyveil.estimators.protocols import Observer
from bodyveil.measures.face_bmi import read_bmis
from bodyveil.measures.find import find_people, is_used_by_check
from bodyveil.measures.kept import Kept, kept_strictly
from bodyveil.photos.channels import TILED, UPLOAD_QUALITY, View, recompressed, resized_for_upload, views
from bodyveil.photos.frames import Box, Frame, Pixels, Size
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo
from bodyveil.photos.showings import Showing, showings

BMI_TOLERANCE = 1.5
_TRIMS = 3


@dataclass(frozen=True)
class Trial:
    """One model on one person through one channel."""

    model: str
    channel: str
    person: int
    defeated: bool
    kept: Kept | None = None
    """None for a BMI model, whose answer is no part of a verdict."""

    def to_json(self) -> dict[str, Any]:
        fields = {
            "model": self.model,
            "channel": self.channel,
            "person": self.person,
            "defeated": self.defeated,
        }
        if self.kept is None:
            return fields
        return {
            **fields,
            "joints_kept": round(self.kept.joints, 3),
            "outline_kept": round(self.kept.outline, 3),
        }


@dataclass(frozen=True)
class Adversaries:
    observers: Sequence[Observer] = ()
    bmi_models: Sequence[BmiEstimator] = ()
    """Defeated where they find no face, or answer within `BMI_TOLERANCE` of `decoy_bmi`."""
    decoy_bmi: float = float("nan")


@dataclass(frozen=True)
class Subjects:
    people: Mapping[int, Person]
    """Everyone found, by number."""
    chosen: Sequence[int]

    @property
    def hidden(self) -> list[Person]:
        return [self.people[number] for number in self.chosen]

    @property
    def others(self) -> list[Person]:
        return [person for number, person in self.people.items() if number not in self.chosen]

    def owner(self, answer: Person, size: Size) -> int | None:
        """Whom a model's answer is meant to show, if anyone whom we know."""
        box = answer.box.clipped(size)
        overlaps = {number: person.box.clipped(size).overlap(box) for number, person in self.people.items()}
        best = max(overlaps, key=overlaps.__getitem__)
        return best if overlaps[best] > 0.2 else None


@dataclass
class Judge:
    """Tries copies of one photo."""

    original: Photo
    subjects: Subjects
    adversaries: Adversaries
    channels: Sequence[str]
    random: np.random.Generator
    more_views: Sequence[View] = ()

    def trials(self, saved: Photo) -> Iterator[Trial]:
        """Lazy, so that a caller can leave at the first failure. Every call draws new trims."""
        boxes = [person.box for person in self.subjects.hidden]
        viewer = _viewer(saved.pixels)
        for view in [*views(self.original.size, self.channels, boxes, self.random, _TRIMS), *self.more_views]:
            for showing in self._showings:
                pixels = viewer(view, showing)
                for observer in self.adversaries.observers:
                    yield from self._try_observer(observer, view, pixels, showing)
                for model in self.adversaries.bmi_models:
                    yield from self._try_bmi(model, view, pixels)
        for observer in self.adversaries.observers:
            if TILED in self.channels and is_used_by_check(observer):
                yield from self._try_check(saved, observer.detector.device)

    @cached_property
    def _showings(self) -> list[Showing]:
        return showings(self.original)

    @cached_property
    def _view_original(self) -> Callable[[View, Showing], Pixels]:
        return _viewer(self.original.pixels)

    def _try_observer(
        self, observer: Observer, view: View, pixels: Pixels, showing: Showing
    ) -> Iterator[Trial]:
        boxes = [view.frame.box_in_view(person.box) for person in self.subjects.hidden]

        def answers(shown: Pixels) -> list[tuple[str, Person]]:
            return [(model, answer.through(view.frame)) for model, answer in observer.sightings(shown, boxes)]

        after, before = answers(pixels), cache(lambda: answers(self._view_original(view, showing)))
        for model in observer.models:
            given = [answer for name, answer in after if name == model]
            for number, person in zip(self.subjects.chosen, self.subjects.hidden, strict=True):
                most = _most_kept([person, person.sides_swapped()], given, view.frame.box)
                if given and most.defeated:
                    # A model's errors on the original are compared too: they are what an observer had.
                    own = [
                        answer
                        for name, answer in before()
                        if name == model and self.subjects.owner(answer, self.original.size) == number
                    ]
                    most = _most([most, _most_kept(own, given, view.frame.box)])
                yield Trial(model, view.channel, number, most.defeated, most)

    def _try_check(self, saved: Photo, device: torch.device) -> Iterator[Trial]:
        """`check` must not list the person at all, however badly it would place their joints."""
        found, whole = find_people(saved.pixels, device), Box(0, 0, *saved.size)
        for number, person in zip(self.subjects.chosen, self.subjects.hidden, strict=True):
            most = _most_kept([person], found, whole)
            listed = any(person.head_box.holds(answer.keypoints["nose"]) for answer in found)
            yield Trial("mediapipe-full", TILED, number, most.defeated and not listed, most)

    def _try_bmi(self, model: BmiEstimator, view: View, pixels: Pixels) -> Iterator[Trial]:
        into_view = Frame.whole(self.original.size).within(view.frame)
        answers = read_bmis(pixels, [person.through(into_view) for person in self.subjects.hidden], model)
        for number, bmi in zip(self.subjects.chosen, answers, strict=True):
            misled = bmi is None or abs(bmi - self.adversaries.decoy_bmi) <= BMI_TOLERANCE
            yield Trial(model.name, view.channel, number, misled)


def worst_of(trials: Iterable[Trial]) -> tuple[Trial, ...]:
    """One trial for each model, channel and person."""
    grouped: dict[tuple[str, str, int], list[Trial]] = {}
    for trial in trials:
        grouped.setdefault((trial.model, trial.channel, trial.person), []).append(trial)
    return tuple(
        Trial(
            *key,
            all(one.defeated for one in group),
            group[0].kept and _most(one.kept for one in group if one.kept),
        )
        for key, group in grouped.items()
    )


def _most_kept(references: Sequence[Person], answers: Sequence[Person], visible: Box) -> Kept:
    return _most(kept_strictly(reference, answer, visible) for answer in answers for reference in references)


def _most(results: Iterable[Kept]) -> Kept:
    each = [Kept(), *results]
    return Kept(max(one.joints for one in each), max(one.outline for one in each))


def _viewer(pixels: Pixels) -> Callable[[View, Showing], Pixels]:
    """Takes views of a photo, and uploads it only once for each showing."""
    resized = cache(partial(resized_for_upload, pixels))
    uploaded = cache(lambda showing: recompressed(showing(resized()), UPLOAD_QUALITY))

    def take(view: View, showing: Showing) -> Pixels:
        if view.channel == "saved":
            return showing(pixels)
        return view.of(showing(pixels) if view.route else pixels, uploaded(showing))

    return take
