"""Stand-ins whose gradient is borrowed, for a model that has none of its own (Papernot et al., 2017)."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.errors import UsageError
from bodyveil.estimators.tensors import to_image, with_gradient_of
from bodyveil.photos.frames import Pixels
from bodyveil.studies.audit.answers import Answer
from bodyveil.studies.audit.climb import in_whole_levels
from bodyveil.studies.audit.defences import Looks
from bodyveil.studies.audit.model import Model, ModelFault
from bodyveil.studies.progress import Progress

PROBES_A_QUERY, MOST_PROBES = 12, 8000
_BATCH = 24
_GRID_SIDE = 64
_BLOCKS = (1, 1, 1, 2, 4, 8)
_PROBE_LEVELS = 8
_ITERATIONS = 40

StandIn = Callable[[Tensor], Tensor]
"""A batch of pictures to values like the model's."""


def guided_by(stand_in: StandIn, model: Model) -> Looks:
    """The model's own answers, for one query each, with the stand-in's gradient."""

    def looks(images: Tensor) -> list[Answer]:
        with torch.no_grad():
            answers = model.answers(images.detach())
        pairs = zip(answers, stand_in(images), strict=True)
        return [Answer(with_gradient_of(answer.values, values)) for answer, values in pairs]

    return looks


def stand_in_of(surrogate: Model, model: Model) -> StandIn:
    """Another model of the same task, shown the same crop at its own size."""
    if missing := [joint for joint in model.joints if joint not in surrogate.joints]:
        raise UsageError(f"{surrogate.name} cannot stand in for {model.name}: it gives no {missing[0]}.")
    blank = torch.full((1, 3, *surrogate.size[::-1]), 0.5, device=model.device, requires_grad=True)
    if (surrogate.joints and not model.joints) or not surrogate(blank).values.requires_grad:
        raise UsageError(
            f"{surrogate.name} cannot stand in for {model.name}: it must regress the same values, with a "
            "gradient."
        )
    rows = [surrogate.joints.index(joint) for joint in model.joints]

    def stand_in(images: Tensor) -> Tensor:
        resized = functional.interpolate(images, surrogate.size[::-1], mode="bilinear", antialias=True)
        values = torch.stack([answer.values for answer in surrogate.answers(resized)])
        return values[:, rows] * values.new_tensor(np.divide(model.size, surrogate.size)) if rows else values

    return stand_in


def fit_stand_in(
    model: Model, pictures: Sequence[Pixels], queries: int, random: np.random.Generator, progress: Progress
) -> StandIn | None:
    """A linear model of how the answer follows random patterns, fine and coarse, laid over these pictures."""
    shrink = math.ceil(max(model.size) / _GRID_SIDE)
    grid = math.ceil(model.size[1] / shrink), math.ceil(model.size[0] / shrink)
    batches = math.ceil(min(PROBES_A_QUERY * queries, MOST_PROBES) / _BATCH)
    patterns, responses = [], []
    for index in progress(range(batches), batches, "Fitting a stand-in"):
        image = to_image(pictures[index % len(pictures)], model.device)
        signs = torch.cat([_pattern(grid, block, random, image) for block in _BLOCKS])
        probes = in_whole_levels(
            image + _PROBE_LEVELS / 255 * functional.interpolate(signs, image.shape[2:])
        ).clamp(0, 1)
        with suppress(ModelFault), torch.no_grad():
            values = torch.stack([answer.values for answer in model.answers(probes)])
            pattern = functional.adaptive_avg_pool2d(probes, grid).flatten(1)
            # Without their means, these no longer depend on the picture.
            patterns.append(pattern - pattern.mean(0))
            responses.append((values - values.mean(0)).reshape(len(values), -1))
    if len(patterns) < 2:
        return None
    held = max(len(patterns) // 10, 1)
    weights = _least_squares(
        *(torch.cat(part) for part in (patterns[held:], responses[held:], patterns[:held], responses[:held]))
    )
    shape = values.shape[1:]
    return lambda images: (functional.adaptive_avg_pool2d(images, grid).flatten(1) @ weights).reshape(
        -1, *shape
    )


def _pattern(grid: Sequence[int], block: int, random: np.random.Generator, like: Tensor) -> Tensor:
    cells = [math.ceil(side / block) for side in grid]
    signs = like.new_tensor(2 * random.integers(0, 2, (_BATCH // len(_BLOCKS), 3, *cells), np.int8) - 1)
    return functional.interpolate(signs, tuple(grid))


def _least_squares(inputs: Tensor, targets: Tensor, held_inputs: Tensor, held_targets: Tensor) -> Tensor:
    """Conjugate gradients, stopped where the held-out error is least, which keeps it from fitting noise."""
    residual, direction = targets, inputs.T @ targets
    weights, slope, tried = torch.zeros_like(direction), direction.square().sum(0), []
    for _ in range(_ITERATIONS):
        moved = inputs @ direction
        length = slope / moved.square().sum(0).clamp(min=1e-30)
        weights, residual = weights + length * direction, residual - length * moved
        tried.append(((held_inputs @ weights - held_targets).square().sum().item(), weights))
        downhill = inputs.T @ residual
        previous, slope = slope, downhill.square().sum(0)
        direction = downhill + slope / previous.clamp(min=1e-30) * direction
    return min(tried, key=lambda pair: pair[0])[1]
