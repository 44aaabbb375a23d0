"""Adversarial fine-tuning: the model learns to give its own old answers, on clean and attacked pictures alike.

It needs no labels, and what else the model gives, such as a mask or scores, is held in place the same way.
"""

import math
from collections.abc import Sequence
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
ATTACK_STEPS = 3
CLEAN_WEIGHT = 2.0
_RAMP = 0.5
"""The share of the steps over which the budget grows. At full size from the start, a constant answer wins."""
_WARM_UP = 0.05
_SMALLEST_SCALE = 0.01
_FEWEST_VALUES = 5
"""A graph's smaller constants are mostly its normalisation."""


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """What fine-tuning changes. Running statistics stay, so that it trains the model as it is deployed."""
    if isinstance(module, Graph):
        fixed = {
            name for node in module.nodes if node.operator == "BatchNormalization" for name in node.inputs[3:]
        }
        constants = module.constants().items()
        named = {name: one for name, one in constants if name not in fixed and one.numel() >= _FEWEST_VALUES}
    else:  # our DINOv2 keeps its weights as buffers
        named = dict(module.named_parameters()) | {
            name: one for name, one in module.named_buffers() if "/" in name
        }
    return {name: tensor for name, tensor in named.items() if tensor.is_floating_point()}


def fine_tune(
    student: Model,
    teacher: Model,
    pictures: Sequence[Pixels],
    goal: Shift | Displace,
    settings: AuditSettings,
    random: np.random.Generator,
    progress: Progress,
) -> dict[str, Tensor]:
    """Changes the student's weights, and returns those that it changed."""
    assert student.module is not None
    weights, steps = weights_of(student.module), settings.tune_steps
    groups = [
        {
            "params": [weight.requires_grad_()],
            "lr": settings.tune_rate
            * max(weight.detach().float().square().mean().sqrt().item(), _SMALLEST_SCALE),
        }
        for weight in weights.values()
    ]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARM_UP * steps + 1), 1, 2 * (1 - step / steps))
    )
    order = np.concatenate(
        [random.permutation(len(pictures)) for _ in range(math.ceil(steps * BATCH / len(pictures)))]
    )
    failures = 0
    for step in progress(range(steps), steps, "Fine-tuning"):
        images = torch.cat(
            [_varied(pictures[index], random, student.device) for index in order[step * BATCH :][:BATCH]]
        )
        budget = settings.tune_budget * min((step + 1) / (_RAMP * steps), 1)
        optimiser.zero_grad()
        try:
            _learn(student, teacher, images, goal, budget)
        except ModelFault as fault:
            if (failures := failures + 1) > steps // 2:
                raise ModelError(f"Fine-tuning stopped, since in most batches {fault}.") from fault
        else:
            if nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
                optimiser.step()
        schedule.step()
    changed = {name: weight for name, weight in weights.items() if weight in optimiser.state}
    for weight in weights.values():
        weight.requires_grad_(False).grad = None
    return changed


def _learn(student: Model, teacher: Model, images: Tensor, goal: Shift | Displace, budget: float) -> None:
    with torch.no_grad():
        wanted = teacher.answers(images, whole=True)

    def error(changed: Tensor, whole: bool) -> Tensor:
        pairs = zip(student.answers(changed, whole), wanted, strict=True)
        return torch.stack([_error(answer, old, goal, whole) for answer, old in pairs]).mean()

    start = budget * (2 * torch.rand_like(images) - 1)
    attack = descend(
        images,
        lambda changed: -error(changed, False),
        signed_steps(2 * budget / ATTACK_STEPS),
        within(budget),
        start,
    )
    change = next(islice(attack, ATTACK_STEPS - 1, None)).change
    error(images + change / 255, True).backward()
    (CLEAN_WEIGHT * error(images, True)).backward()


def _error(answer: Answer, wanted: Answer, goal: Shift | Displace, whole: bool) -> Tensor:
    """In tolerances."""
    if isinstance(goal, Shift):
        error = functional.smooth_l1_loss(
            answer.values / goal.tolerance, wanted.values / goal.tolerance, beta=0.5
        )
    elif answer.at_peaks:
        error = _relative_error(answer.maps, wanted.maps)
    else:
        reach = goal.reach(wanted.values)
        error = 2 * functional.smooth_l1_loss(answer.values / reach, wanted.values / reach, beta=0.25)
    if whole:
        others = list(zip(answer.rest, wanted.rest, strict=True))
        others += [(answer.maps, wanted.maps)] if answer.maps is not None and not answer.at_peaks else []
        error = error + sum(_relative_error(*pair) for pair in others) / max(len(others), 1) ** 0.5
    return error


def _relative_error(given: Tensor | None, wanted: Tensor | None) -> Tensor:
    assert given is not None and wanted is not None
    return torch.log1p(functional.mse_loss(given, wanted) / (wanted.square().mean() + 1e-4))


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
