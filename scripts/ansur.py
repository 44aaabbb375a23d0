"""The ANSUR II survey's measurements, and the same measurements of the body model."""

import csv
from pathlib import Path

import numpy as np

from bodyveil.bodies.measurements import ASSUMED_HEIGHT_M, bmi_of, cross_section, girth_to_height
from bodyveil.bodies.model import BodyModel
from bodyveil.errors import DataError

GIRTHS = {
    "chest": "chestcircumference",
    "waist": "waistcircumference",
    "hip": "buttockcircumference",
    "thigh": "thighcircumference",
    "calf": "calfcircumference",
}
EXTENTS = {"waist": ("waistbreadth", "waistdepth"), "hip": ("hipbreadth", "buttockdepth")}
COLUMNS = (*GIRTHS.values(), *(column for pair in EXTENTS.values() for column in pair))


def surveyed(folder: Path, half: int) -> np.ndarray:
    """BMI at 1.70 m, then COLUMNS as shares of height, in even (0) or odd (1) rows. Half are women."""
    sexes = []
    for sex in ("FEMALE", "MALE"):
        path = folder / f"ANSUR_II_{sex}_Public.csv"
        if not path.is_file():
            raise DataError(f"{folder} has no {path.name}.")
        with path.open(encoding="latin-1", newline="") as file:
            adults = [row for row in csv.DictReader(file) if int(row["Age"]) >= 18]
        sexes.append(np.array([_proportions(row) for row in adults[half::2]]))
    return np.vstack([people[: min(map(len, sexes))] for people in sexes])


def _proportions(row: dict[str, str]) -> list[float]:
    height_mm, weight_kg = float(row["stature"]), float(row["weightkg"]) / 10
    bmi = weight_kg / (height_mm / 1000) ** 3 * ASSUMED_HEIGHT_M
    return [bmi, *(float(row[column]) / height_mm for column in COLUMNS)]


def modelled(model: BodyModel, shapes: np.ndarray) -> np.ndarray:
    """Shapes x the same measurements."""
    return np.array(
        [
            [
                bmi_of(model, shape),
                *(girth_to_height(model, shape, name) for name in GIRTHS),
                *(extent for name in EXTENTS for extent in np.ptp(cross_section(model, shape, name), axis=0)),
            ]
            for shape in shapes
        ]
    )
