"""What the rest of the package may ask of a model. Normalisation and cropping stay inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from bodyveil.photos.frames import Box, Frame, Pixels, Size
from bodyveil.photos.people import Person


@dataclass(frozen=True)
class Heatmaps:
    maps: Tensor
    """Joints x height x width, from 0 to about 1, in the order of the estimator's `joints`."""
    frame: Frame
    """Where the maps' cells lie in the image."""


class PoseEstimator(Protocol):
    name: str
    joints: tuple[str, ...]
    device: torch.device

    def find(self, pixels: Pixels) -> list[Person]:
        """Whom the makers' own pipeline reports on one pass over these pixels."""


@runtime_checkable
class HeatmapEstimator(PoseEstimator, Protocol):
    def heatmaps(self, image: Tensor, person: Person) -> Heatmaps:
        """Differentiable confidence maps. A model that looks at one crop takes it around `person`."""


class Cut(Protocol):
    def __call__(
        self, view: Frame, changed: bool = True, outside: Literal["zeros", "border"] = "zeros"
    ) -> Tensor:
        """A view of a shot as an image, differentiable in the change. By default it is black outside."""


@dataclass(frozen=True)
class Shot:
    """A picture that a model may be given, cropped or mirrored from a photo that is being changed."""

    frame: Frame
    """Where it lies in the photo."""
    cut: Cut
    changing: Box
    """The part of the photo that may change."""
    hidden: Sequence[Person]
    """Those who must not be found, placed in the photo."""
    others: Sequence[Person]
    random: np.random.Generator
    """For a model whose own crop varies."""

    def anyone_hidden(self) -> Person:
        return self.hidden[int(self.random.integers(len(self.hidden)))]

    @property
    def size(self) -> Size:
        return self.frame.size


class Observer(Protocol):
    """A pose pipeline that people can be hidden from."""

    models: tuple[str, ...]
    """Several where models share a stage, as MediaPipe's three share their detector."""
    side: int
    """The longer side of its input, in pixels. Finer changes are lost on it."""

    def sightings(self, pixels: Pixels, boxes: Sequence[Box]) -> list[tuple[str, Person]]:
        """Each model with everyone whom it reports, or comes close to reporting.

        `boxes` are the chosen people's, in these pixels, for a model that must be told where to look.
        They can reach outside the pixels. A model that gives only a silhouette leaves every joint missing.
        """

    def evidence(self, shot: Shot) -> tuple[Tensor, float]:
        """A loss to lower, and how far the shot is from hidden: in about logits, and under 0 if safely so."""
