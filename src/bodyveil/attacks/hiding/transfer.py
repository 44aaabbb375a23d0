"""A loss meant for models that we do not have: middle-layer features unlike the original's."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.estimators.features.ensemble import Features
from bodyveil.estimators.protocols import Shot
from bodyveil.photos.frames import Frame
from bodyveil.photos.people import Person

_ZOOMS = (0.6, 1.2)
_TILT = 0.1
_SHUFFLED_SHARE = 0.5
_BLOCK_TILT = 0.2
_RIM_PIXELS = 15


def similarity(features: Features, shot: Shot) -> Tensor:
    """The cosine between changed and original features on one person, in a random close-up."""
    random, person = shot.random, shot.anyone_hidden()
    view = _close_up(person, shot, features.side)
    changed, original = shot.cut(view), shot.cut(view, changed=False)
    body = (
        np.ones(view.size, np.float32)
        if person.silhouette is None
        else person.silhouette.seen_in(view.through(shot.frame))
    )
    weights = changed.new_tensor(cv2.dilate(body, np.ones((_RIM_PIXELS, _RIM_PIXELS))))[None, None]
    if random.random() < _SHUFFLED_SHARE:
        grid = _shuffled_blocks(features.side, random).to(changed)
        changed, original, weights = (
            functional.grid_sample(planes, grid, align_corners=True)
            for planes in (changed, original, weights)
        )
    with torch.no_grad():
        before = features.of(original)
    # What all places share says nothing of the person, and would be the cheapest thing to move.
    shared = before.mean((2, 3), keepdim=True)
    cosines = functional.cosine_similarity(features.of(changed) - shared, before - shared)
    return (
        cosines * (functional.adaptive_avg_pool2d(weights, (before.shape[2], before.shape[3]))[0] + 1e-3)
    ).mean()


def _close_up(person: Person, shot: Shot, pixels: int) -> Frame:
    box, random = shot.frame.box_in_view(person.box).clipped(shot.size), shot.random
    longest = max(box.width, box.height, 1)
    side = random.uniform(*_ZOOMS) * longest
    room = np.maximum(np.array([box.width, box.height]) - 0.8 * side, 0.1 * longest)
    view = Frame.square(
        box.centre + random.uniform(-0.5, 0.5, 2) * room, side, pixels, random.normal(0, _TILT)
    )
    return view.mirrored() if random.random() < 0.5 else view


def _shuffled_blocks(side: int, random: np.random.Generator) -> Tensor:
    """Block shuffle and rotation (Wang et al., CVPR 2024) with two by two blocks, as a sampling grid."""

    def halves(grid: np.ndarray, axis: int) -> list[np.ndarray]:
        parts = np.split(grid, [random.integers(side // 4, 3 * side // 4)], axis)
        return parts[:: random.choice([1, -1])]

    def turned(block: np.ndarray) -> np.ndarray:
        return block.mean() + (block - block.mean()) * np.exp(1j * random.normal(0, _BLOCK_TILT))

    steps = np.linspace(-1, 1, side)
    grid = np.block(
        [[turned(block) for block in halves(row, 1)] for row in halves(steps + 1j * steps[:, None], 0)]
    )
    return torch.view_as_real(torch.from_numpy(grid))[None]
