"""How a model is fed and read, where its file or its code does not say."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from bodyveil.errors import UsageError
from bodyveil.estimators.bmi.protocol import PARTS
from bodyveil.estimators.graphs.image_network import LONGEST_SIDE
from bodyveil.estimators.scalings import IMAGENET_MEAN, IMAGENET_STD

SHORTEST_SIDE = 4
_NORMALISATIONS = {
    "0:1": ((0.0,), (1.0,)),
    "-1:1": ((0.5,), (0.5,)),
    "0:255": ((0.0,), (1 / 255,)),
    "imagenet": (IMAGENET_MEAN, IMAGENET_STD),
}
_CHOICES = {
    "layout": ("nchw", "nhwc"),
    "normalise": tuple(_NORMALISATIONS),
    "crop": PARTS,
    "kind": ("regressor", "keypoints"),
    "coordinates": ("pixels", "0:1", "-1:1"),
}


@dataclass(frozen=True)
class Feed:
    size: Any = None
    """Width and height, one number for a square, or "WIDTHxHEIGHT"."""
    layout: str | None = None
    normalise: str | None = None
    mean: Any = None
    """One number or three, for RGB from 0 to 1. It is subtracted, and the rest is divided by `std`."""
    std: Any = None
    bgr: bool = False
    crop: str | None = None
    kind: str | None = None
    answer: int | None = None
    """Which of several outputs is audited, or which of a single output's several numbers. From 0."""
    coordinates: str | None = None
    yx: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, one_of(name, getattr(self, name), choices))
        if self.size is not None:
            object.__setattr__(self, "size", _size(self.size))
        for name in ("mean", "std"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, numbers_in(name, getattr(self, name)))
                if len(getattr(self, name)) not in (1, 3):
                    raise UsageError(f"The {name} is one number or three, not {len(getattr(self, name))}.")
        if self.normalise and (self.mean or self.std):
            raise UsageError("Give either --normalise, or --mean and --std.")
        if self.std and min(self.std) <= 0:
            raise UsageError("The std must be above 0.")
        if max(self.mean or [0]) > 1:
            raise UsageError(
                f"A mean of {max(self.mean):g} seems to be in levels. Expected one for RGB from 0 to 1: "
                "divide the mean and the std by 255."
            )
        if self.answer is not None and not (isinstance(self.answer, int) and self.answer >= 0):
            raise UsageError(f"The answer is a whole number from 0, not {self.answer!r}.")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None and value is not False}

    def fed(self, images: Tensor) -> Tensor:
        """Always a copy, since a model may work in place."""
        mean, std = _NORMALISATIONS[self.normalise or "0:1"]
        mean, std = self.mean or mean, self.std or std
        if any(mean) or set(std) != {1}:
            images = (images - images.new_tensor(mean)[:, None, None]) / images.new_tensor(std)[:, None, None]
        images = images.flip(1) if self.bgr else images
        images = images.permute(0, 2, 3, 1) if self.layout == "nhwc" else images
        return images.clone() if images.is_contiguous() else images.contiguous()


def one_of(name: str, typed: object, choices: Sequence[str]) -> str:
    if (choice := str(typed).strip().lower()) not in choices:
        raise UsageError(f"Unknown {name} {typed!r}. Choose from: {', '.join(choices)}.")
    return choice


def numbers_in(name: str, typed: Any) -> tuple[float, ...]:
    """Of a number, a sequence, or text such as "1,2,4"."""
    parts = re.split(r"[\s,;]+", typed.strip()) if isinstance(typed, str) else typed
    try:
        numbers = tuple(map(float, parts if isinstance(parts, Iterable) else [parts]))
    except (TypeError, ValueError):
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)):
        raise UsageError(f"The {name} must be given as numbers, not {typed!r}.")
    return numbers


def _size(typed: Any) -> tuple[int, int]:
    sides = numbers_in("size", re.sub(r"[xX*\u00d7]", " ", typed) if isinstance(typed, str) else typed)
    if len(sides) > 2 or not all(
        side.is_integer() and SHORTEST_SIDE <= side <= LONGEST_SIDE for side in sides
    ):
        raise UsageError(
            f"The size is WIDTHxHEIGHT or one side, each from {SHORTEST_SIDE} to {LONGEST_SIDE}, not "
            f"{typed!r}."
        )
    return int(sides[0]), int(sides[-1])
