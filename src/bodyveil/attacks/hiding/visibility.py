"""Where the eye misses a change: in fine texture, and not on skin, faces, clean edges or plain walls."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bodyveil.photos.frames import Box, Frame, Pixels, Size, resized, shrunk, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import HIDDEN_ALPHA, Photo

_FLAT_LEVELS = 4.0
_FACE_LEVELS = 5.0
_TEXTURED_LEVELS = 20.0
_SKIN_COLOUR_SHARE = 0.25
_RGB_OF_YCBCR = np.array([[1, 0, 1.402], [1, -0.344, -0.714], [1, 1.772, 0]])
_FADE_PIXELS = 12


@dataclass(frozen=True)
class Manner:
    colour_share: float = 0.55
    """How far colour may change, beside brightness."""
    cast_pixels: int = 12
    """No patch wider than this changes its colour as a whole: that is what shows as a blotch."""
    wall_share: float = 0.4
    """How far a plain background may change, beside plain clothes or skin."""
    grain: int = 2
    """How often each step is smoothed. The finest grain would not outlast a resize or a JPEG."""


class Visibility:
    """Turns an amount, which is about equally noticeable wherever it is 1, into a change in RGB levels."""

    def __init__(self, photo: Photo, frame: Frame, people: Sequence[Person], manner: Manner) -> None:
        """`frame` covers whole pixels of the photo. Arrays here are height x width x 3, over that frame."""
        self.frame, self._manner = frame, manner
        part = frame.box.rounded()
        detailed = shrunk(photo.pixels[part.slices], 2 * max(frame.size))
        faces, bodies, near = np.zeros((3, *frame.size[::-1]), np.float32)
        for person in people:
            head, box = frame.box_in_view(person.head_box), frame.box_in_view(person.box)
            cv2.circle(faces, head.centre.astype(int).tolist(), int(head.width / 2), 1, cv2.FILLED)
            near[box.grown(0.1).slices] = 1
            if person.silhouette is None:
                bodies[box.slices] = 1
            else:
                np.maximum(bodies, person.silhouette.seen_in(frame), out=bodies)
        self.area = max(float(near.sum()), 1.0)
        """How many pixels lie on and around the people."""
        flat = _FLAT_LEVELS * (manner.wall_share + (1 - manner.wall_share) * bodies)
        luma = np.minimum(np.hypot(flat, 3 * resized(_texture(detailed), frame.size)), _TEXTURED_LEVELS)
        luma -= _blurred(faces, 2) * np.maximum(luma - _FACE_LEVELS, 0)
        luma *= _fading(part, photo.size, frame.size)
        if photo.alpha is not None:
            luma *= resized(photo.alpha[part.slices], frame.size) > HIDDEN_ALPHA
        skin = _blurred(np.maximum(_skin(resized(detailed, frame.size)), faces), 1.5)
        chroma = luma * (0 if photo.grey else manner.colour_share) * (1 - (1 - _SKIN_COLOUR_SHARE) * skin)
        self._levels = np.dstack([luma, chroma, chroma]).astype(np.float32)

    def change_of(self, amount: np.ndarray) -> np.ndarray:
        return cv2.transform(self._without_cast(self._levels * amount), _RGB_OF_YCBCR)

    def gradient_for_amount(self, gradient: np.ndarray) -> np.ndarray:
        """The transpose of `change_of`, smoothed."""
        gradient = self._without_cast(cv2.transform(gradient, _RGB_OF_YCBCR.T))
        gradient *= self._levels
        return cv2.GaussianBlur(gradient, (2 * self._manner.grain + 1,) * 2, 0)

    def _without_cast(self, ycbcr: np.ndarray) -> np.ndarray:
        share = 1 / min(self._manner.cast_pixels, *ycbcr.shape[:2])
        coarse = cv2.resize(ycbcr, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
        coarse[..., 0] = 0
        ycbcr -= cv2.resize(coarse, size_of(ycbcr))
        return ycbcr


def _fading(part: Box, photo_size: Size, size: Size) -> np.ndarray:
    """Falls to 0 towards those edges of `part` that lie inside the photo, so that they leave no seam."""

    def along(axis: int) -> np.ndarray:
        ramp = np.minimum(np.arange(size[axis], dtype=np.float32) / _FADE_PIXELS, 1)
        first, last = ramp if part[axis] > 0 else 1, ramp[::-1] if part[axis + 2] < photo_size[axis] else 1
        return np.ones(size[axis], np.float32) * first * last

    return np.outer(along(1), along(0))


def _texture(pixels: Pixels) -> np.ndarray:
    """The slope in the direction in which it is least, so that an edge gets no halo."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    x, y = (cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (_blurred(product, 1.5) for product in (x * x, x * y, y * y))
    least = np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0)
    return cv2.erode(np.sqrt(least), np.ones((5, 5), np.uint8))


def _skin(pixels: Pixels) -> np.ndarray:
    """Skin of every tone lies in one small patch of the Cr-Cb plane."""
    _, red, blue = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).astype(np.float32))
    return np.exp(-np.square(np.square((red - 152) / 18)) - np.square(np.square((blue - 108) / 20)))


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)
