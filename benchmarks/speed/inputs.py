"""Photos that nothing was tuned on, at their own size and at a phone's."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.hide import photo_sets
from bodyveil.photos.frames import scaled_size, size_of
from bodyveil.photos.photo import read_photo

GRAIN_LEVELS = 4


def unseen(coco: Path, name: str, count: int) -> list[Path]:
    """From the end of a set: earlier releases were tuned after a look at the start of `solo`."""
    return photo_sets(coco)[name][-count:]


def enlarged(photo: Path, megapixels: float, folder: Path) -> Path:
    """With a camera's grain, without which the file would be a quarter of a real one's size."""
    pixels = read_photo(photo).pixels
    size = scaled_size(size_of(pixels), (3e6 * megapixels / pixels.size) ** 0.5)
    large = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).integers(-GRAIN_LEVELS, GRAIN_LEVELS + 1, large.shape[:2], np.int8)
    path = folder / f"{megapixels:g}-megapixels" / photo.name
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(cv2.add(large, cv2.merge([grain] * 3), dtype=cv2.CV_8U)).save(path, quality=92)
    return path
