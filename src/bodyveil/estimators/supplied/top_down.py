"""Pose models that are given a person's box, and always answer. Only misplaced joints defeat them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor

from bodyveil.estimators.evidence import HIDDEN, joints_distance, misplacing_loss, nearness_loss
from bodyveil.estimators.protocols import Shot
from bodyveil.estimators.tensors import to_image
from bodyveil.photos.frames import Box, Frame, Pixels, Size, size_of
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person

# ViTPose's, which are those of most models of this kind.
_BOX_PADDING = 1.25
_SMOOTHING_CELLS = 0.8
_FAINTEST = 1e-3
_LOGITS_A_UNIT = 10


class Answer(Protocol):
    """What a model says of one region: COCO's 17 joints."""

    def person(self) -> Person: ...

    def loss(self, hidden: Person, shot: Shot) -> Tensor: ...


Reader = Callable[[Tensor, Frame], Answer]
"""Takes a region's image, and where the unit square of that region lies."""


def _spanning(region: Frame, size: Size) -> Frame:
    """A grid over a region whose outermost cells have their middles on its edges."""
    half = 0.5 / np.maximum(np.array(size) - 1, 1)
    return Frame.of_box(Box(*-half, *(1 + half)), size).through(region)


@dataclass(frozen=True)
class Peaks:
    maps: Tensor
    """Joints x height x width, from 0 to about 1."""
    region: Frame

    @property
    def _cells(self) -> Frame:
        return _spanning(self.region, (self.maps.shape[2], self.maps.shape[1]))

    def person(self) -> Person:
        maps = self.maps.detach().cpu().numpy()
        xy = self._cells.to_photo(np.array([_peak(one) for one in maps]) + 0.5)
        confidence = maps.max((1, 2)).clip(0, 1).astype(float)
        return Person(Keypoints(COCO_JOINTS, xy, confidence), score=float(confidence.mean()))

    def loss(self, hidden: Person, shot: Shot) -> Tensor:
        return misplacing_loss(_LOGITS_A_UNIT * self.maps, COCO_JOINTS, self._cells, hidden, shot)


def _peak(heatmap: np.ndarray) -> np.ndarray:
    """The highest cell, moved by one Newton step on the smoothed map's logarithm (Zhang et al., 2020)."""
    row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
    smooth = gaussian_filter(heatmap, _SMOOTHING_CELLS, radius=5).clip(_FAINTEST, 50)
    around = np.log(np.pad(smooth, 1, "edge")[row : row + 3, column : column + 3]).astype(float)
    lines = np.array([around[1], around[:, 1]])
    slope, (xx, yy), diagonal = lines @ [-0.5, 0, 0.5], lines @ [1, -2, 1], around.diagonal() @ [1, -2, 1]
    xy = (diagonal - xx - yy) / 2
    return (column, row) - np.linalg.pinv([[xx, xy], [xy, yy]], rcond=1e-6) @ slope


@dataclass(frozen=True)
class Points:
    xy: Tensor
    """Joints x 2, from 0 to 1 across the region."""
    region: Frame

    def person(self) -> Person:
        xy = self.region.to_photo(np.nan_to_num(self.xy.detach().cpu().numpy()).astype(float))
        return Person(Keypoints(COCO_JOINTS, xy, np.ones(len(xy))))

    def loss(self, hidden: Person, shot: Shot) -> Tensor:
        matrix = self.xy.new_tensor(self.region.matrix[:2])
        in_photo = self.xy @ matrix[:, :2].T + matrix[:, 2]
        return nearness_loss(in_photo, COCO_JOINTS, Frame.whole(shot.size), hidden)


class TopDown:
    def __init__(self, name: str, size: Size, readers: Sequence[Reader], device: torch.device) -> None:
        """Several `readers` are several ways in which the model might be fed. All of them count."""
        self.models: tuple[str, ...] = (name,)
        self.side = max(size)
        self._size, self._readers, self._device = size, readers, device

    def sightings(self, pixels: Pixels, boxes: Sequence[Box]) -> list[tuple[str, Person]]:
        people = []
        for box in boxes:
            if region := self._region(box, size_of(pixels)):
                image = to_image(_spanning(region, self._size).cut(pixels), self._device)
                with torch.no_grad():
                    people += [read(image, region).person() for read in self._readers]
        return [(self.models[0], person) for person in people]

    def evidence(self, shot: Shot) -> tuple[Tensor, float]:
        losses, distance = [], HIDDEN
        for person in shot.hidden:
            if region := self._region(shot.frame.box_in_view(person.box), shot.size):
                image = shot.cut(_spanning(region, self._size))
                answers = [read(image, region.through(shot.frame)) for read in self._readers]
                losses += [answer.loss(person, shot) for answer in answers]
                distance = max(distance, joints_distance([one.person() for one in answers], [person], shot))
        return torch.stack(losses).sum() if losses else 0 * shot.cut(Frame.whole((1, 1))).sum(), distance

    def _region(self, box: Box, picture: Size) -> Frame | None:
        """The box as far as it is shown, padded, and widened to the input's shape."""
        box = box.clipped(picture)
        if not box.area:
            return None
        half = (
            np.array(self._size)
            * max(box.width / self._size[0], box.height / self._size[1])
            * _BOX_PADDING
            / 2
        )
        return Frame.of_box(Box(*(box.centre - half), *(box.centre + half)), (1, 1))
