"""BMI readers for judging decoys. They use no pose model, no body model and nothing of the warp."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch

from benchmarks.support.bodym import SKIN, WALL
from bodyveil.estimators.bmi.backbones import DEFAULT_BACKBONE, Backbone
from bodyveil.estimators.bmi.protocol import Crop

ROWS = 48
DINO_PIXELS = 168
PENALTIES = np.logspace(-2, 5, 22)


def painted_mask(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., 2] < (SKIN[2] + WALL[2]) / 2


def outline_features(mask: np.ndarray) -> np.ndarray:
    """From crown to sole, in heights: how much of each row the body fills, and its width at the middle."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    body = mask[top : top + height, left : left + width]
    middle = round(np.nonzero(body[: height // 2])[1].mean())
    unbroken = sum(
        np.minimum.accumulate(half, axis=1).sum(1) for half in (body[:, middle:], body[:, middle::-1])
    )
    rows = np.column_stack([body.sum(1), unbroken]) / height
    filled, central = cv2.resize(rows, (2, ROWS), interpolation=cv2.INTER_AREA).T
    return np.concatenate([filled, central[: ROWS // 2]])


def dino_features(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Of a square around the mask."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    side = round(1.05 * max(width, height))
    square = cv2.getRectSubPix(pixels, (side, side), (left + width / 2, top + height / 2))
    small = cv2.resize(square, (DINO_PIXELS, DINO_PIXELS), interpolation=cv2.INTER_AREA)
    with torch.no_grad():
        return _backbone()(torch.from_numpy(small).permute(2, 0, 1)[None] / 255)[0].numpy()


FEATURES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "outline": lambda pixels, mask: outline_features(mask),
    "DINOv2": dino_features,
}


class Ridge:
    """On standardised features, with the penalty that leave-one-out favours."""

    def __init__(self, features: np.ndarray, bmis: np.ndarray) -> None:
        self.mean, self.spread, self.level = features.mean(0), features.std(0) + 1e-6, bmis.mean()
        left, values, right = np.linalg.svd((features - self.mean) / self.spread, full_matrices=False)
        projected = left.T @ (bmis - self.level)

        def left_out_error(penalty: float) -> float:
            kept = values**2 / (values**2 + penalty)
            misses = bmis - self.level - left @ (kept * projected)
            return np.mean((misses / (1 - 1 / len(bmis) - left**2 @ kept)) ** 2)

        self.weights = right.T @ (values / (values**2 + min(PENALTIES, key=left_out_error)) * projected)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) / self.spread @ self.weights + self.level


def cross_validated(
    features: np.ndarray, bmis: np.ndarray, people: np.ndarray, tested: np.ndarray | None = None
) -> np.ndarray:
    """Each estimate, from `tested` if given, by a judge that learnt from nine tenths of the other people."""
    folds, estimates = np.unique(people, return_inverse=True)[1] % 10, np.empty(len(bmis))
    for fold in np.unique(folds):
        held = folds == fold
        estimates[held] = Ridge(features[~held], bmis[~held])((features if tested is None else tested)[held])
    return estimates


@cache
def _backbone() -> Backbone:
    return Backbone(DEFAULT_BACKBONE, Crop("body", DINO_PIXELS))
