"""What a model says of one picture, read from whatever it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bodyveil.bodies.annotations import SKELETONS
from bodyveil.errors import ModelError, UsageError
from bodyveil.estimators.graphs.image_network import in_words
from bodyveil.estimators.mediapipe.pose import JOINTS
from bodyveil.photos.frames import Size
from bodyveil.studies.audit.feed import Feed

_NAMED_JOINTS = SKELETONS | {len(JOINTS): JOINTS}
_FEWEST_JOINTS, _MOST_JOINTS = 2, 512
_LARGEST_FRACTION = 2
_EXPECTED = (
    "Expected, for a batch of N: one number each (N or Nx1), keypoints (NxJx2 or NxJx3), "
    "or heatmaps (NxJxHxW)"
)


@dataclass(frozen=True)
class Answer:
    values: Tensor
    """A regressor's number, or joints x 2 in the picture's pixels."""
    maps: Tensor | None = None
    """Joints x height x width, over the whole picture."""
    at_peaks: bool = False
    """The joints are the maps' peaks, so a gradient comes only through the maps."""
    rest: tuple[Tensor, ...] = ()
    """Whatever else the model gives, which fine-tuning must not spoil."""


Look = Callable[[Tensor], Answer]
"""Takes one picture, 1 x 3 x height x width, RGB from 0 to 1."""


@dataclass(frozen=True)
class Reader:
    read: Callable[[Sequence[Tensor]], Answer]
    """Takes the outputs for a batch of one."""
    description: str
    joints: tuple[str, ...] = ()
    """A regressor has none."""


def as_tensors(returned: Any, device: torch.device) -> list[Tensor]:
    """A tensor, an array, numbers, or a tuple or dictionary of several outputs."""
    if isinstance(returned, Mapping):
        returned = list(returned.values())
    several = isinstance(returned, list | tuple) and any(
        isinstance(part, Tensor | np.ndarray) for part in returned
    )
    tensors = []
    for part in returned if several else [returned]:
        if not isinstance(part, Tensor) and np.asarray(part).dtype.kind not in "fiu":
            raise TypeError(f"expected numbers, and got {type(part).__name__}")
        tensor = part if isinstance(part, Tensor) else torch.from_numpy(np.array(part))
        tensors.append(tensor.to(device, torch.float32))
    return tensors


def reader_for(name: str, outputs: Sequence[Tensor], feed: Feed, size: Size, channels_last: bool) -> Reader:
    """Tells the kind of model from its outputs for one real picture."""
    gave = f"Given one picture, {name} gave {in_words(*(output.shape for output in outputs))}."
    which, column = (feed.answer, None) if len(outputs) > 1 else (0, feed.answer)
    if which is None or which >= len(outputs):
        raise UsageError(f"{gave} Choose one of these outputs with --answer, from 0 to {len(outputs) - 1}.")
    output = outputs[which]
    sides = [side for side in output.shape if side != 1]

    def reading(values: Callable[[Tensor], Answer]) -> Callable[[Sequence[Tensor]], Answer]:
        def read(now: Sequence[Tensor]) -> Answer:
            if [part.shape for part in now] != [part.shape for part in outputs]:
                shapes = (in_words(*(part.shape for part in parts)) for parts in (outputs, now))
                raise ValueError("expected outputs of {}, and got {}".format(*shapes))
            answer = values(now[which])
            rest = (*answer.rest, *now[:which], *now[which + 1 :])
            return Answer(answer.values, answer.maps, answer.at_peaks, rest)

        return read

    if len(sides) <= 1 and feed.kind != "keypoints":
        if (column or 0) >= output.numel() or (sides and column is None):
            raise ModelError(
                f"{gave} {_EXPECTED}. Choose one number with --answer, or read pairs with --kind keypoints."
            )
        return Reader(reading(partial(_number, column or 0)), "one number")
    if len(sides) == 1 and sides[0] % 2 == 0:
        sides = [sides[0] // 2, 2]
    if feed.kind != "regressor" and column in (None, 0):
        if len(sides) == 2 and sides[1] in (2, 3) and _FEWEST_JOINTS <= sides[0] <= _MOST_JOINTS:
            small = output.reshape(sides)[:, :2].abs().max() <= _LARGEST_FRACTION
            unit = feed.coordinates or ("0:1" if small else "pixels")
            read = reading(partial(_points, sides[0], unit, feed.yx, size))
            return Reader(
                read, f"{sides[0]} joints, as {'y, x' if feed.yx else 'x, y'} in {unit}", _names(sides[0])
            )
        if len(sides) == 3 and output.ndim == 4 and len(output) == 1:
            last = sides[0] not in _NAMED_JOINTS and (channels_last or sides[2] in _NAMED_JOINTS)
            # So few maps are more likely a picture or a mask.
            if (feed.kind or sides[2 * last] > 4) and (count := sides[2 * last]) <= _MOST_JOINTS:
                read = reading(lambda maps: at_peaks(maps[0].permute(2, 0, 1) if last else maps[0], size))
                return Reader(read, f"heatmaps of {count} joints", _names(count))
    raise ModelError(
        f"{gave} {_EXPECTED}{f', and it was said to be of kind {feed.kind}' if feed.kind else ''}."
    )


def at_peaks(maps: Tensor, size: Size) -> Answer:
    """Each map's highest cell, moved a quarter of a cell toward its higher neighbour, as is usual."""
    count, height, width = maps.shape
    plain, joints = maps.detach(), torch.arange(count, device=maps.device)
    peak = plain.flatten(1).argmax(1)
    row, column = peak // width, peak % width
    across = plain[joints, row, (column + 1).clamp(max=width - 1)] - plain[joints, row, (column - 1).clamp(0)]
    down = plain[joints, (row + 1).clamp(max=height - 1), column] - plain[joints, (row - 1).clamp(0), column]
    cells = torch.stack([column + across.sign() / 4, row + down.sign() / 4], 1) + 0.5
    return Answer(cells * maps.new_tensor([size[0] / width, size[1] / height]), maps, at_peaks=True)


def _names(count: int) -> tuple[str, ...]:
    return _NAMED_JOINTS.get(count) or tuple(f"joint_{index}" for index in range(count))


def _number(column: int, output: Tensor) -> Answer:
    numbers = output.flatten()
    return Answer(numbers[column], rest=(numbers,) if len(numbers) > 1 else ())


def _points(count: int, unit: str, yx: bool, size: Size, output: Tensor) -> Answer:
    rows = output.reshape(count, -1)
    xy = rows[:, [1, 0] if yx else [0, 1]]
    if unit != "pixels":
        xy = (xy if unit == "0:1" else (xy + 1) / 2) * xy.new_tensor(size)
    return Answer(xy, rest=(rows[:, 2],) if rows.shape[1] > 2 else ())
