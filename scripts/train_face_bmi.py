"""Trains the default face estimator's head: `python -m scripts.train_face_bmi LABELS.csv PHOTOS`.

The table's columns are repository, path, bmi and person, and each photo is at PHOTOS/repository/path.
docs/face-bmi.md names the two repositories.
"""

import argparse
from pathlib import Path

from bodyveil.cli.shell import with_progress
from bodyveil.estimators.bmi.catalog import DEFAULT_HEAD
from bodyveil.studies.datasets.bmi import read_dataset
from bodyveil.studies.train_bmi import train_bmi


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path)
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.labels, arguments.photos)
    print(train_bmi(dataset, DEFAULT_HEAD, overwrite=True, progress=with_progress, say=print).describe())


if __name__ == "__main__":
    main()
