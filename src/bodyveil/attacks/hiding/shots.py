"""Random crops, mirrors and recompressions of a changing photo. A change that met none fails after any."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import torch
from torch import Tensor

from bodyveil.attacks.hiding.viewing import view_of
from bodyveil.estimators.protocols import Shot
from bodyveil.estimators.tensors import from_array, to_array, to_image
from bodyveil.measures.find import SEARCH_SIDE
from bodyveil.photos import channels
from bodyveil.photos.frames import Box, Frame, Pixels, changed_by, shrunk, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import Photo
from bodyveil.photos.showings import showings

_JITTER = 0.012
_BOX_MARGINS = (0.07, 0.22)
_QUALITIES = (68, 82)
_PIXELS_RECOMPRESSED_A_STEP = 50_000


@dataclass(frozen=True)
class Framing:
    """A kind of shot."""

    channel: str
    box: Box | None = None
    """The person's, or a tile. Without one, the whole photo."""


@dataclass(frozen=True)
class _Rendering:
    """Real pixels, and the change that they already hold. Gradients pass as if JPEG did nothing."""

    pixels: Pixels
    change: Tensor | float


class Shots:
    def __init__(
        self,
        photo: Photo,
        canvas: Frame,
        others: Sequence[Person],
        random: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._photo, self._canvas, self._random, self._device = photo, canvas, random, device
        self._others = others
        searched = shrunk(photo.pixels, SEARCH_SIDE)
        # Not from the full size: Lanczos is slow on millions of pixels, and keeps nothing finer than this.
        self._resized = channels.resized_for_upload(searched)
        self._uncompressed = {
            "saved": _Rendering(photo.pixels, 0.0),
            channels.TILED: _Rendering(searched, 0.0),
        }
        self._showings = showings(photo)
        # A large upload is recompressed less often: its change is smooth, and hardly alters the JPEG's error.
        self._lifetime = max(self._resized.size // 3 // _PIXELS_RECOMPRESSED_A_STEP, 1)
        self._uploads: list[_Rendering] = []

    def take(self, framing: Framing, hidden: Sequence[Person], change: Tensor) -> Shot:
        """`change` is in levels, over the canvas, and on the CPU."""
        box = self._crop(framing)
        frame = Frame.of_box(box, (max(round(box.width), 1), max(round(box.height), 1)))
        if framing.channel == "mirrored":
            frame = frame.mirrored()
        rendering = self._uncompressed.get(framing.channel) or self._upload(change)

        def cut_view(
            view: Frame, changed: bool = True, outside: Literal["zeros", "border"] = "zeros"
        ) -> Tensor:
            in_photo = view.through(frame)
            image = self._real(rendering.pixels if changed else self._resized, in_photo, outside)
            if changed:
                since = view_of(change - rendering.change, in_photo.within(self._canvas))
                image = image + since.to(image) / 255
            if outside == "border":
                return image
            inside = np.zeros((*view.size[::-1], 3), np.float32)
            inside[view.box_in_view(Box(0, 0, *frame.size)).slices] = 1
            return image * from_array(inside).to(image)

        return Shot(frame, cut_view, self._canvas.box, hidden, self._others, self._random)

    def _crop(self, framing: Framing) -> Box:
        box, size = framing.box or Box(0, 0, *self._photo.size), self._photo.size
        if framing.channel == "boxed":
            return box.inset(-self._random.uniform(*_BOX_MARGINS, 4)).clipped(size)
        return channels.trimmed(
            box, self._random, channels.LARGEST_TRIM if framing.channel == "trimmed" else _JITTER
        )

    def _upload(self, change: Tensor) -> _Rendering:
        if not self._uploads:
            show = self._showings[self._random.integers(len(self._showings))]
            box = Frame.whole(self._photo.size, size_of(self._resized)).box_in_view(self._canvas.box)
            pixels = show(changed_by(self._resized, to_array(change), box))
            recompressed = channels.recompressed(pixels, int(self._random.integers(*_QUALITIES)))
            self._uploads = [_Rendering(recompressed, change.detach())] * self._lifetime
        return self._uploads.pop()

    def _real(self, pixels: Pixels, view: Frame, outside: str) -> Tensor:
        border = cv2.BORDER_REPLICATE if outside == "border" else cv2.BORDER_CONSTANT
        return to_image(
            view.within(Frame.whole(self._photo.size, size_of(pixels))).cut(pixels, border), self._device
        )
