"""Grows a change from nothing until the models lose the people, so that an easy photo gets a small one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor

from bodyveil.attacks.hiding.canvas import canvases
from bodyveil.attacks.hiding.shots import Framing, Shots
from bodyveil.attacks.hiding.steps import GrowingSteps
from bodyveil.attacks.hiding.tasks import Tasks
from bodyveil.attacks.hiding.transfer import similarity
from bodyveil.attacks.hiding.visibility import Manner, Visibility
from bodyveil.attacks.loop import Step, descend, within
from bodyveil.estimators.features.ensemble import feature_ensemble
from bodyveil.estimators.protocols import Observer
from bodyveil.estimators.tensors import to_array, to_image
from bodyveil.measures.kept import joints_kept
from bodyveil.measures.verdict import Subjects
from bodyveil.photos.frames import Frame, Pixels, changed_by, resized
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo

_CREEP = 0.5
"""In logits. It keeps the budget growing when little is missing."""
_STEPS_BETWEEN_OFFERS = 8
_FAILURES_BEFORE_WIDENING = 2
"""Something far from the people, such as a horse, can pass for a face and lead a model to them."""
_PIXELS_A_FAILURE = 200_000
"""A larger canvas doubles the cost of a step, so it takes more failures."""
_LATER_TRANSFER_SHARE = 0.25


@dataclass(frozen=True)
class Effort:
    channels: tuple[str, ...]
    first_amount: float
    """The budget at the start: the root mean square, around the people, of `Visibility`'s amount."""
    growth: float
    """What the budget gains in a round of shots, for each logit by which the worst is from hidden."""
    largest_amount: float
    max_change_levels: int
    rounds: int
    """The most that are made. A round is one step for each model and framing."""
    manner: Manner = field(default_factory=Manner)
    momentum: float = 0.0
    """It helps a change to carry over to other models, and slows the search against the named ones."""
    transfer_steps: int = 0
    """For each person, made first, on general features alone. Later steps go on spending a share on them."""


@dataclass(frozen=True)
class Attempt:
    pixels: Pixels
    last: bool
    failed: Callable[[str, str], None]
    """Tells the search which model it did not defeat, and in which channel."""


def attempts(
    photo: Photo,
    subjects: Subjects,
    observers: Sequence[Observer],
    effort: Effort,
    random: np.random.Generator,
    device: torch.device,
    on_progress: Callable[[float], None],
) -> Iterator[Attempt]:
    """Offers each change that seems to work, for the caller to judge. Asking again means that it failed."""
    hidden = subjects.hidden
    tasks = Tasks(observers, effort.channels, hidden, photo.size)
    references = dict.fromkeys(observers, hidden)
    ensemble = feature_ensemble(device) if effort.transfer_steps else ()
    warm_up = effort.transfer_steps * len(hidden)
    crowd = 1 if ensemble else len(observers) ** 0.5  # more models need more room
    rule = GrowingSteps(crowd * effort.first_amount, effort.momentum)

    def loss(shots: Shots, change: Tensor) -> Tensor:
        if ensemble and (rule.taken < warm_up or random.random() < _LATER_TRANSFER_SHARE):
            features = ensemble[rule.taken % len(ensemble)]
            return similarity(features, shots.take(Framing("upload"), hidden, change))
        task = tasks.pick(random)
        value, distance = task.observer.evidence(shots.take(task.framing, references[task.observer], change))
        task.saw(distance)
        return value

    def steps_on(canvas: Frame) -> Iterator[Step]:
        image = to_image(resized(photo.pixels[canvas.box.rounded().slices], canvas.size))
        shots = Shots(photo, canvas, subjects.others, random, device)
        start = rule.move_to(Visibility(photo, canvas, hidden, effort.manner))
        limit = within(effort.max_change_levels)
        return descend(image, lambda changed: loss(shots, (changed - image) * 255), rule, limit, start)

    boxes, side = [person.box for person in hidden], max(observer.side for observer in observers)
    canvas, *wider = canvases(photo.size, boxes, side, "boxed" in effort.channels)
    most = warm_up + ceil(effort.rounds * tasks.steps_a_round / crowd)
    steps, next_offer, failures = steps_on(canvas), 0, 0
    while rule.taken < most:
        step = next(steps)
        on_progress(max(rule.taken / most, tasks.progress))
        if rule.taken > warm_up:
            gain = crowd * effort.growth * (_CREEP + tasks.farthest) / tasks.steps_a_round
            rule.budget = min(rule.budget + gain, crowd**0.5 * effort.largest_amount)
        last = rule.taken == most
        if last or (tasks.seem_done and rule.taken >= next_offer):
            yield Attempt(changed_by(photo.pixels, to_array(step.change), canvas.box), last, tasks.doubt)
            failures, next_offer = failures + 1, rule.taken + _STEPS_BETWEEN_OFFERS
            if failures == 1:
                references = {one: hidden + _own_answers(one, photo, subjects) for one in observers}
            if wider and failures >= max(_FAILURES_BEFORE_WIDENING, prod(wider[0].size) // _PIXELS_A_FAILURE):
                canvas = wider.pop()
                steps = steps_on(canvas)


def _own_answers(observer: Observer, photo: Photo, subjects: Subjects) -> list[Person]:
    """Where a model misplaces someone on the original, repeating that mistake is no defeat either."""
    answers = []
    for _, answer in observer.sightings(photo.pixels, [person.box for person in subjects.hidden]):
        owner = subjects.owner(answer, photo.size)
        if owner is None or owner not in subjects.chosen or not answer.keypoints.confidence.any():
            continue
        if joints_kept(subjects.people[owner], answer) < 0.7:
            answers.append(answer)
    return answers
