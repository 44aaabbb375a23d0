"""The face photos that the BMI benchmarks attack. docs/face-bmi.md says where they come from."""

import argparse
from pathlib import Path

import numpy as np

from bodyveil.studies.datasets.bmi import read_dataset
from bodyveil.studies.reproduce_bmi.sample import Subject


def parser_for(description: str, count: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=count)
    return parser


def reported_photos(arguments: argparse.Namespace) -> list[Subject]:
    """Every third person, in a fixed random order. The attacks were tuned on the others."""
    rows = [
        row for row in read_dataset(arguments.labels, arguments.photos).examples if int(row.person) % 3 == 0
    ]
    chosen = (rows[index] for index in np.random.default_rng(0).permutation(len(rows))[: arguments.count])
    return [Subject(row.path.name, row.path, row.bmi) for row in chosen]
