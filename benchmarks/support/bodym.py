"""BodyM's silhouettes of real adults, painted so that pose detectors find them.

BodyM (Ruiz et al., 3DV 2022) is CC BY-NC 4.0: measure with it, and ship nothing fitted to it.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from bodyveil.bodies.measurements import BMI_RANGE
from bodyveil.errors import DataError

SKIN, WALL = (150, 105, 85), (225, 228, 232)


@dataclass(frozen=True)
class Subject:
    front: Path
    side: Path
    bmi: float
    height_cm: float
    waist_cm: float
    hip_cm: float
    chest_cm: float

    def mask(self, view: str = "front") -> np.ndarray:
        with Image.open(getattr(self, view)) as image:
            return np.asarray(image.convert("L")) > 127

    def photo(self, view: str = "front") -> np.ndarray:
        return painted(self.mask(view))


def painted(mask: np.ndarray) -> np.ndarray:
    return np.array([WALL, SKIN], np.uint8)[mask.astype(np.uint8)]


def subjects(folder: Path) -> list[Subject]:
    """Everyone with a BMI from 16 to 50, in a fixed random order."""
    if not (folder / "labels.csv").is_file():
        raise DataError(f"{folder} has no labels.csv.")
    with (folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        everyone = [
            Subject(
                folder / row["front"],
                folder / row["side"],
                *(float(row[column]) for column in ("bmi", "height_cm", "waist", "hip", "chest")),
            )
            for row in csv.DictReader(file)
        ]
    kept = [subject for subject in everyone if BMI_RANGE[0] <= subject.bmi <= BMI_RANGE[1]]
    return [kept[index] for index in np.random.default_rng(0).permutation(len(kept))]
