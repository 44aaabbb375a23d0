"""How much a photo changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from bodyveil.photos.frames import Box, Pixels

SSIM_WINDOW = 7
_MEAN_FLOOR, _VARIANCE_FLOOR = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_TILE_SIDE = 128
_WINDOW = np.full(SSIM_WINDOW, 1 / SSIM_WINDOW, np.float32)


@dataclass(frozen=True)
class Look:
    ssim: float
    """Inside the person's box, so that an untouched background does not flatter it. The worst of several."""
    psnr_db: float | None
    """None if nothing changed."""
    max_change_levels: int

    def to_json(self) -> dict[str, float | None]:
        psnr_db = self.psnr_db and round(self.psnr_db, 2)
        return {"ssim": round(self.ssim, 4), "psnr_db": psnr_db, "max_change_levels": self.max_change_levels}


def compare(original: Pixels, changed: Pixels, people: Sequence[Box] = ()) -> Look:
    """Without `people`, SSIM is that of the whole photo."""
    regions = [box.slices for box in people] or [(slice(None), slice(None))]
    largest = int(cv2.norm(original, changed, cv2.NORM_INF))
    return Look(
        ssim=min(ssim(original[region], changed[region]) for region in regions),
        psnr_db=cv2.PSNR(original, changed) if largest else None,
        max_change_levels=largest,
    )


def ssim(first: Pixels, second: Pixels) -> float:
    """scikit-image's definition and defaults, in tiles that fit a processor's cache."""
    if min(first.shape[:2]) < SSIM_WINDOW:
        short = [(0, max(SSIM_WINDOW - side, 0)) for side in first.shape[:2]]
        first, second = (np.pad(pixels, [*short, (0, 0)], "symmetric") for pixels in (first, second))
    total, count = 0.0, 0
    starts = (range(0, side - SSIM_WINDOW + 1, _TILE_SIDE) for side in first.shape[:2])
    for corner in product(*starts):
        tile = tuple(slice(start, start + _TILE_SIDE + SSIM_WINDOW - 1) for start in corner)
        similarity = _ssim_map(first[tile], second[tile])
        total, count = total + sum(cv2.sumElems(similarity)), count + similarity.size
    return total / count


def _ssim_map(x: Pixels, y: Pixels) -> np.ndarray:
    """Written in the sum and the difference of the two, where both of its factors take one form."""
    edge = SSIM_WINDOW // 2
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(values, -1, _WINDOW, _WINDOW)

    def similarity(terms: list[np.ndarray], floor: float) -> np.ndarray:
        of_sum, of_difference = terms[0] + 2 * floor, terms[1]
        return (of_sum - of_difference) / (of_sum + of_difference)

    both = [join(x, y, dtype=cv2.CV_32F) for join in (cv2.add, cv2.subtract)]
    squares = [np.square(mean(one)) for one in both]
    variances = [mean(np.square(one)) - square for one, square in zip(both, squares, strict=True)]
    return (similarity(squares, _MEAN_FLOOR) * similarity(variances, _VARIANCE_FLOOR / unbiased))[
        edge:-edge, edge:-edge
    ]
