"""Coordinates. x runs right and y down, in pixels; pixel (i, j) covers [i, i + 1) x [j, j + 1)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""An upright photo: height x width x 3, RGB."""

Size = tuple[int, int]
"""Width, height."""

_STRIP_ROWS = 32


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]


def scaled_size(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def shrunk(pixels: np.ndarray, longest_side: float) -> np.ndarray:
    """Averaged down to at most `longest_side`; never enlarged."""
    scale = longest_side / max(size_of(pixels))
    if scale >= 1:
        return pixels
    return resized(pixels, scaled_size(size_of(pixels), scale))


def resized(values: np.ndarray, size: Size) -> np.ndarray:
    """Down, by averaging. Halving is many times faster than other ratios, so it starts the work."""
    while (
        values.shape[1] >= 3 * size[0]
        and values.shape[0] >= 3 * size[1]
        and not any(side % 2 for side in values.shape[:2])
    ):
        values = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return values if size_of(values) == size else cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def changed_by(pixels: Pixels, change: np.ndarray, box: Box) -> Pixels:
    """`pixels` plus a float change in levels, stretched smoothly over the whole pixels nearest to `box`."""
    changed = pixels.copy()
    part = changed[box.rounded().slices]
    width, height = size_of(part)
    # Stretching the width and the height in turn lets the large float array exist one strip at a time.
    tall = cv2.resize(change, (change.shape[1], max(height, 1)), interpolation=cv2.INTER_CUBIC)
    for top in range(0, height if width else 0, _STRIP_ROWS):
        rows = slice(top, top + _STRIP_ROWS)
        strip = cv2.resize(tall[rows], (width, len(tall[rows])), interpolation=cv2.INTER_CUBIC)
        cv2.add(part[rows], strip, part[rows], dtype=cv2.CV_8U)
    return changed


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: np.ndarray) -> Box:
        return cls(*map(float, points.min(0)), *map(float, points.max(0)))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.left + self.right, self.top + self.bottom]) / 2

    @property
    def corners(self) -> np.ndarray:
        return np.array([[x, y] for x in (self.left, self.right) for y in (self.top, self.bottom)])

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns of the whole pixels that the box touches; never empty."""
        left, top = max(int(self.left), 0), max(int(self.top), 0)
        return (
            slice(top, max(int(np.ceil(self.bottom)), top + 1)),
            slice(left, max(int(np.ceil(self.right)), left + 1)),
        )

    def inset(self, shares: float | np.ndarray) -> Box:
        """Cut by a share of its own size on every side, or by four: left, top, right and bottom."""
        return Box(*(self + np.array([self.width, self.height, -self.width, -self.height]) * shares).tolist())

    def grown(self, share: float) -> Box:
        return self.inset(-share)

    def clipped(self, size: Size) -> Box:
        return Box(*map(float, np.clip(self, 0, size * 2)))

    def rounded(self) -> Box:
        return Box(*map(round, self))

    def holds(self, points: np.ndarray) -> np.ndarray:
        return np.all((points >= self[:2]) & (points <= self[2:]), axis=-1)

    def intersection(self, other: Box) -> Box:
        """Its area is 0 if they do not meet."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def overlap(self, other: Box) -> float:
        """Intersection over union."""
        shared = self.intersection(other).area
        return float(shared / max(self.area + other.area - shared, 1e-9))


@dataclass(frozen=True)
class Frame:
    """A view of a photo, `size` pixels large, whose 3 x 3 affine `matrix` maps view points to the photo."""

    matrix: np.ndarray
    size: Size

    @classmethod
    def of_box(cls, box: Box, size: Size) -> Frame:
        scale_x, scale_y = box.width / size[0], box.height / size[1]
        return cls(np.array([[scale_x, 0, box.left], [0, scale_y, box.top], [0, 0, 1]]), size)

    @classmethod
    def whole(cls, photo_size: Size, size: Size | None = None) -> Frame:
        """All of a photo, resized to `size`."""
        return cls.of_box(Box(0, 0, *photo_size), size or photo_size)

    @classmethod
    def square(cls, centre: np.ndarray, side: float, pixels: int, angle: float = 0.0) -> Frame:
        """A square of the photo, turned clockwise by `angle` radians."""
        turn = side / pixels * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix = np.eye(3)
        matrix[:2, :2], matrix[:2, 2] = turn, centre - turn.sum(1) * pixels / 2
        return cls(matrix, (pixels, pixels))

    @property
    def scale(self) -> float:
        """Photo pixels for each pixel of the view."""
        return float(np.sqrt(abs(np.linalg.det(self.matrix))))

    @property
    def box(self) -> Box:
        """Around the view, in the photo."""
        return Box.around(self.to_photo(Box(0, 0, *self.size).corners))

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def to_view(self, points: np.ndarray) -> np.ndarray:
        return (points - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T

    def box_in_view(self, box: Box) -> Box:
        return Box.around(self.to_view(box.corners))

    def mirrored(self) -> Frame:
        return Frame(self.matrix @ np.array([[-1, 0, self.size[0]], [0, 1, 0], [0, 0, 1]]), self.size)

    def through(self, outer: Frame) -> Frame:
        """This view of `outer`'s view, as a view of `outer`'s photo."""
        return Frame(outer.matrix @ self.matrix, self.size)

    def within(self, outer: Frame) -> Frame:
        """This view of a photo, as a view of `outer`'s view of that photo. Undoes `through`."""
        return Frame(np.linalg.solve(outer.matrix, self.matrix), self.size)

    def cut(self, pixels: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        """The view's pixels: bilinear, without smoothing, and black outside the photo by default."""
        centres = self.matrix[:2].copy()
        centres[:, 2] += centres[:, :2].sum(1) / 2 - 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, centres, self.size, flags=flags, borderMode=border)
