"""Whether the paper's recipe learns: AlexNet from scratch on BodyM's front silhouettes.

    python -m benchmarks.bmi_alexnet BODYM -o MODEL

BodyM is CC BY-NC 4.0, so the model is for measuring only. Keep it out of the repository.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from bodyveil.bodies.measurements import BMI_RANGE
from bodyveil.studies.datasets.bmi import read_dataset
from bodyveil.studies.train_bmi import train_bmi


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bodym", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.bodym, photo_column="front")
    usual = tuple(row for row in dataset.examples if BMI_RANGE[0] <= row.bmi <= BMI_RANGE[1])
    training = train_bmi(
        replace(dataset, examples=usual),
        arguments.output,
        recipe="alexnet",
        crop="whole",
        epochs=arguments.epochs,
        say=lambda line: print(line, flush=True),
    )
    print(f"{training.describe()}\n{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    main()
