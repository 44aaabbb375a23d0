"""Where and how finely a change is made. Neither grows with the photo's megapixels."""

from collections.abc import Sequence

import numpy as np

from bodyveil.photos.channels import BOX_MARGIN, upload_size
from bodyveil.photos.frames import Box, Frame, Size, scaled_size

_DETAIL = 1.16
"""Canvas pixels for each pixel that a model sees of the tightest crop."""
_REACH = 0.35
"""How far around someone the change goes at first, in their own length."""
_LEAST_REACH = 0.1
"""The same in the photo's length."""


def canvases(size: Size, people: Sequence[Box], model_side: int, boxed: bool) -> list[Frame]:
    """The people's surroundings, and then all of the photo if that is more. Both cover whole pixels of it."""
    whole, boxes = Box(0, 0, *size), [box.clipped(size) for box in people]
    crops = [whole, *(box.grown(BOX_MARGIN).clipped(size) for box in boxes if boxed)]
    tightest = min(max(crop.width, crop.height, 1) for crop in crops)
    scale = min(_DETAIL * model_side / tightest, max(upload_size(size)) / max(size))
    reaches = np.array(
        [max(_REACH * box.width, _REACH * box.height, _LEAST_REACH * max(size)) for box in boxes]
    )
    corners = np.array(boxes) + np.outer(reaches, [-1, -1, 1, 1])
    near = Box.around(corners.reshape(-1, 2)).clipped(size).rounded()
    return [
        Frame.of_box(box, scaled_size((int(box.width), int(box.height)), scale))
        for box in dict.fromkeys([near if near.area else whole, whole])
    ]
