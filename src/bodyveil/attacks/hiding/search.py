"""Grows a change from nothing until the models lose the people, so that an easy photo gets a small one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from math import ceil

import numpy as np
import torch
from torch import Tensor

from bodyveil.attacks.hiding.shots import Framing, Shots
from bodyveil.attacks.hiding.steps import GrowingSteps
from bodyveil.attacks.hiding.tasks import Tasks
from bodyveil.attacks.hiding.transfer import similarity
from bodyveil.attacks.hiding.visibility import Manner, Visibility
from bodyveil.attacks.loop import descend, within
from bodyveil.estimators.features.ensemble import feature_ensemble
from bodyveil.estimators.protocols import Observer
from bodyveil.estimators.tensors import to_array, to_image
from bodyveil.measures.kept import joints_kept
from bodyveil.measures.verdict import Subjects
from bodyveil.photos.channels import BOX_MARGIN, upload_size
from bodyveil.photos.frames import Box, Frame, scaled_size, shrunk, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo

_DETAIL = 1.16
"""Working pixels for each pixel that a model sees of the tightest crop."""
_STEPS_BETWEEN_OFFERS = 8
_LATER_TRANSFER_SHARE = 0.25


@dataclass(frozen=True)
class Effort:
    channels: tuple[str, ...]
    first_amount: float
    """The budget at the start: the root mean square, around the people, of `Visibility`'s amount."""
    growth: float
    """What the budget gains with each round of shots."""
    largest_amount: float
    max_change_levels: int
    rounds: int
    """The most that are made. A round is one step for each model and framing."""
    manner: Manner = field(default_factory=Manner)
    transfer_steps: int = 0
    """For each person, made first, on general features alone. Later steps go on spending a share on them."""


@dataclass(frozen=True)
class Attempt:
    change: np.ndarray
    """In levels, at the working size. `changed_by` applies it."""
    last: bool
    failed_against: Callable[[str], None]
    """Tells the search which model it did not defeat."""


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
    small = shrunk(photo.pixels, _working_side(photo, hidden, observers, effort))
    working, image = Frame.whole(photo.size, size_of(small)), to_image(small, device).contiguous()
    shots = Shots(photo, working, subjects.others, random, device)
    tasks = Tasks(observers, effort.channels, hidden, photo.size)
    references = dict.fromkeys(observers, hidden)
    ensemble = feature_ensemble(device) if effort.transfer_steps else ()
    warm_up, indices = effort.transfer_steps * len(hidden), count()

    def objective(changed: Tensor) -> Tensor:
        change, index = (changed - image) * 255, next(indices)
        if ensemble and (index < warm_up or random.random() < _LATER_TRANSFER_SHARE):
            return similarity(ensemble[index % len(ensemble)], shots.take(Framing("upload"), hidden, change))
        task = tasks.pick(random)
        loss, distance = task.observer.evidence(shots.take(task.framing, references[task.observer], change))
        task.saw(distance)
        return loss

    # More models need more room.
    crowd = 1 if ensemble else len(observers) ** 0.5

    def budget_at(index: int) -> float:
        rounds = max(index - warm_up, 0) / tasks.steps_a_round
        return min(crowd * (effort.first_amount + effort.growth * rounds), crowd**0.5 * effort.largest_amount)

    rule = GrowingSteps(Visibility(photo, working, hidden, effort.manner, device), budget_at)
    steps, next_offer = warm_up + ceil(effort.rounds * tasks.steps_a_round / crowd), 0
    for step in islice(descend(image, objective, rule, within(effort.max_change_levels)), steps):
        last = step.index == steps - 1
        on_progress(max(step.index / steps, tasks.progress))
        if last or (tasks.seem_done and step.index >= next_offer):
            yield Attempt(to_array(step.change), last, tasks.doubt)
            if not next_offer:
                references = {
                    observer: hidden + _own_answers(observer, photo, subjects) for observer in observers
                }
            next_offer = step.index + _STEPS_BETWEEN_OFFERS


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


def _working_side(
    photo: Photo, hidden: Sequence[Person], observers: Sequence[Observer], effort: Effort
) -> int:
    """The longer side at which the change is made. It does not grow with the photo's megapixels."""
    crops = [Box(0, 0, *photo.size)]
    if "boxed" in effort.channels:
        crops += [person.box.clipped(photo.size).grown(BOX_MARGIN).clipped(photo.size) for person in hidden]
    tightest = min(max(crop.width, crop.height, 1) for crop in crops)
    scale = _DETAIL * max(observer.side for observer in observers) / tightest
    return min(max(scaled_size(photo.size, scale)), max(upload_size(photo.size)))
