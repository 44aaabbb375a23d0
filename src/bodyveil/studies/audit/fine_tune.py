"""Adversarial fine-tuning: the model learns to give its own old answers on attacked pictures too.

It needs no labels, and what else the model gives, such as a mask or scores, is held in place the same way.
Against a full attack from the start, the quickest way to be robust is to answer a constant. So the budget
starts small, and grows only as fast as the model copes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bodyveil.attacks.loop import descend, signed_steps, within
from bodyveil.errors import ModelError
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.tensors import cut, to_image
from bodyveil.photos.frames import Frame, Pixels, size_of
from bodyveil.studies.audit.answers import Answer
from bodyveil.studies.audit.goals import Displace, Shift
from bodyveil.studies.audit.model import Model, ModelFault
from bodyveil.studies.audit.settings import AuditSettings
from bodyveil.studies.progress import Progress

BATCH = 8
ATTACK_STEPS = 2
CLEAN_WEIGHT = 3.0
BEARABLE = 0.8
"""In tolerances: the budget grows while the attack adds less error than this, and shrinks otherwise."""
MOST_DRIFT = 0.3
"""A regressor's also shrinks while clean answers stray by more than this share of what tells two pictures
apart. Joints stray that far on hard pictures at any budget."""
FIRST_MOVE = 2.0
"""In tolerances: how far the first step may move clean answers, at the rate that is chosen."""
_FIRST_BUDGET, _GROWTH = 0.2, 1.08
_RATES = [0.03 / 2**halvings for halvings in range(14)]
_WARM_UP_STEPS = 10
_SMALLEST_SCALE = 0.01
_FEWEST_VALUES = 5
"""A graph's smaller constants are mostly its normalisation."""


@dataclass(frozen=True)
class Tuned:
    weights: dict[str, Tensor]
    """Those that changed."""
    rate: float
    budget: float
    """In levels: what it was being trained against at the end."""


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """What fine-tuning changes. Running statistics stay, so that it trains the model as it is deployed."""
    if isinstance(module, Graph):
        norms = (node for node in module.nodes if node.operator == "BatchNormalization")
        fixed, constants = {name for node in norms for name in node.inputs[3:]}, module.constants().items()
        named = {name: one for name, one in constants if name not in fixed and one.numel() >= _FEWEST_VALUES}
    else:  # our DINOv2 keeps its weights as buffers, named by their paths
        buffers = {name: one for name, one in module.named_buffers() if "/" in name}
        named = dict(module.named_parameters()) | buffers
    return {name: tensor for name, tensor in named.items() if tensor.is_floating_point()}


def fine_tune(
    student: Model,
    teacher: Model,
    pictures: Sequence[Pixels],
    goal: Shift | Displace,
    settings: AuditSettings,
    random: np.random.Generator,
    progress: Progress,
) -> Tuned:
    """Changes the student's weights."""
    assert student.module is not None
    weights, steps = weights_of(student.module), settings.tune_steps
    scales = {weight.requires_grad_(): _scale_of(weight.detach()) for weight in weights.values()}
    # Adam moves these from 0 at a rate of 1, which lets each channel of a weight have a rate of its own.
    moves = {weight: torch.zeros_like(weight) for weight in scales}
    optimiser = torch.optim.Adam(moves.values(), lr=1, betas=(0.9, 0.99))
    batches = _batches(pictures, random, student.device)
    rate, budgets, excess, faults = settings.tune_rate, [_FIRST_BUDGET], 0.0, 0
    for step in progress(range(steps), steps, "Fine-tuning"):
        for weight in scales:
            weight.grad = None
        try:
            lesson = _Lesson(student, teacher, next(batches), goal)
            rate = rate or _rate_for(lesson, scales)
            harm, drift = lesson.learn(budgets[-1])
        except ModelFault as fault:
            if (faults := faults + 1) > steps // 2:
                raise ModelError(f"Fine-tuning stopped, since in most batches {fault}.") from fault
            continue
        share = min((step + 1) / _WARM_UP_STEPS, 1, 2.5 * (1 - step / steps))
        if nn.utils.clip_grad_norm_(scales, 1.0).isfinite():
            for weight, move in moves.items():
                move.zero_().grad = weight.grad
            optimiser.step()
            with torch.no_grad():
                for weight, move in moves.items():
                    weight.addcmul_(move, scales[weight], value=share * rate)
        excess = 0.8 * excess + 0.2 * (drift - MOST_DRIFT * lesson.spread())
        grown = budgets[-1] * _GROWTH ** (1 if harm < BEARABLE and (excess <= 0 or student.joints) else -1)
        budgets.append(min(max(grown, _FIRST_BUDGET), settings.tune_budget))
    for weight in scales:
        weight.requires_grad_(False).grad = None
    changed = {name: weight for name, weight in weights.items() if moves[weight] in optimiser.state}
    return Tuned(changed, rate or 0.0, float(np.median(budgets[-math.ceil(steps / 10) :])))


class _Lesson:
    """One batch, with the old model's answers. An error is log(1 + a distance in tolerances)."""

    def __init__(self, student: Model, teacher: Model, images: Tensor, goal: Shift | Displace) -> None:
        self._student, self._images, self._goal = student, images, goal
        with torch.no_grad():
            self._wanted = teacher.answers(images, whole=True)

    def learn(self, budget: float) -> tuple[float, float]:
        """Leaves gradients on the weights. Returns how far the attack moved the answers, and their drift.

        The attacked answers are drawn to the clean ones, and those to the old model's (Zhang et al., 2019).
        What the two pictures share then cancels, and the gradient is about the change alone.
        """
        clean = self._student.answers(self._images, whole=True)
        start = budget * (2 * torch.rand_like(self._images) - 1)
        attack = descend(
            self._images,
            lambda images: -self._mean_error(self._student.answers(images), clean),
            signed_steps(1.5 * budget / ATTACK_STEPS),
            within(budget),
            start,
        )
        change = next(islice(attack, ATTACK_STEPS - 1, None)).change
        attacked = self._student.answers(self._images + change / 255, whole=True)
        moved = self._mean_error(attacked, clean)
        drifted = self._mean_error(clean, self._wanted)
        (
            moved + _others(attacked, clean) + CLEAN_WEIGHT * (drifted + _others(clean, self._wanted))
        ).backward()
        return math.expm1(moved.item()), drifted.item()

    def spread(self) -> float:
        """The error of giving another picture's answer."""
        return self._mean_error(self._wanted[1:], self._wanted).item()

    def disturb(self) -> None:
        """Leaves the gradient of a slight error in the answers, which is the one that moves them most."""
        noisy = self._images + (2 * torch.rand_like(self._images) - 1) / 255
        self._mean_error(self._student.answers(noisy), self._wanted).backward()

    def clean_error(self) -> float:
        try:
            with torch.no_grad():
                answers = self._student.answers(self._images[: BATCH // 2])
        except ModelFault:
            return math.inf
        return math.expm1(self._mean_error(answers, self._wanted).item())

    def _mean_error(self, answers: Sequence[Answer], wanted: Sequence[Answer]) -> Tensor:
        return torch.stack(list(map(self._error, answers, wanted))).mean()

    def _error(self, answer: Answer, wanted: Answer) -> Tensor:
        if isinstance(self._goal, Shift):
            away = (answer.values - wanted.values) / self._goal.tolerance
        elif answer.at_peaks:
            return 2 * _relative_error(answer.maps, wanted.maps)
        else:
            away = (answer.values - wanted.values).norm(dim=1) / self._goal.reach(wanted.values)
        # A logarithm, so that the few pictures whose answer is a toss-up do not set the direction.
        return (
            functional.smooth_l1_loss(away, torch.zeros_like(away), beta=0.25, reduction="none")
            .log1p()
            .mean()
        )


def _others(answers: Sequence[Answer], wanted: Sequence[Answer]) -> Tensor | float:
    """The error of whatever else the model gives."""
    errors: list[Tensor] = []
    for answer, old in zip(answers, wanted, strict=True):
        errors += map(_relative_error, answer.rest, old.rest)
        if answer.maps is not None and not answer.at_peaks:
            errors.append(_relative_error(answer.maps, old.maps))
    return sum(errors) / max(len(errors) * len(answers), 1) ** 0.5


def _relative_error(given: Tensor | None, wanted: Tensor | None) -> Tensor:
    assert given is not None and wanted is not None
    return torch.log1p(functional.mse_loss(given, wanted) / (wanted.detach().square().mean() + 1e-4))


def _scale_of(weight: Tensor) -> Tensor:
    """Each output channel's typical weight. Where a normalisation was folded in, they differ widely."""
    typical = weight.square().mean().sqrt().clamp(min=_SMALLEST_SCALE)
    if weight.ndim < 2 or weight[0].numel() < _FEWEST_VALUES:
        return typical
    return weight.square().mean(list(range(1, weight.ndim)), keepdim=True).sqrt().clamp(min=0.01 * typical)


def _rate_for(lesson: _Lesson, scales: dict[Tensor, Tensor]) -> float:
    """A small network bears a hundred times the rate of a large one, so Adam's first step is tried out."""
    lesson.disturb()
    before = {weight: weight.detach().clone() for weight in scales if weight.grad is not None}

    def move(rate: float) -> None:
        with torch.no_grad():
            for weight, old in before.items():
                weight.copy_(old - rate * scales[weight] * weight.grad.sign())  # type: ignore[union-attr]

    for rate in _RATES:
        move(rate)
        if lesson.clean_error() <= FIRST_MOVE:
            break
    move(0)
    for weight in before:
        weight.grad = None
    return rate


def _batches(
    pictures: Sequence[Pixels], random: np.random.Generator, device: torch.device
) -> Iterator[Tensor]:
    order: list[int] = []
    while True:
        while len(order) < BATCH:
            order += random.permutation(len(pictures)).tolist()
        yield torch.cat([_varied(pictures[order.pop(0)], random, device) for _ in range(BATCH)])


def _varied(pixels: Pixels, random: np.random.Generator, device: torch.device) -> Tensor:
    """Mirrored, moved, turned and lit anew. The old model answers for the result, so no label goes stale."""
    size = np.array(size_of(pixels))
    zoom, angle = random.uniform(0.85, 1.1), random.normal(0, 0.08)
    turn = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = turn, size * random.normal(0.5, 0.03, 2) - turn @ size / 2
    # Resampling smooths, so half of the pictures go without it and stay as sharp as real ones.
    view = Frame(matrix, size_of(pixels)) if random.random() < 0.5 else Frame.whole(size_of(pixels))
    image = cut(to_image(pixels, device), [view.mirrored() if random.random() < 0.5 else view], "border")
    gains = image.new_tensor(np.exp(random.normal(0, 0.1) + random.normal(0, 0.03, 3)))[:, None, None]
    return (gains * image.clamp(min=0) ** float(np.exp(random.normal(0, 0.12)))).clamp(0, 1)
