"""What adversarial fine-tuning buys the face-BMI estimator and BlazePose lite, against a fresh attack.

python -m benchmarks.audit_fine_tuning face LABELS.csv PHOTOS -o DIR
python -m benchmarks.audit_fine_tuning pose LABELS.csv PHOTOS --coco COCO_FOLDER -o DIR
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import bodyveil
from bodyveil.studies.audit.words import accuracy_in_words, title_of

BUDGETS = (1, 2, 4, 8, 16)
COMMON = {"budgets": BUDGETS, "quick": True, "defences": (), "fine_tune": True, "device": "cpu"}


def face(data, arguments):
    """The shipped head has seen everyone, so its recipe is fitted again without every third person."""
    rows = tuple(replace(row, in_training=int(row.person) % 3 > 0) for row in data.examples)
    data, model = replace(data, examples=rows), arguments.output / "face-bmi.safetensors"
    bodyveil.train_bmi(data, model, device="cpu")
    options = {"tolerance": 2.5, "count": arguments.count, "tune_steps": arguments.steps or 100}
    return bodyveil.audit(model, data, arguments.output, **COMMON, **options)


def pose(data, arguments):
    """Judged on COCO's photos of one large person. Trained on its others, twice, and on full-length ones."""
    solo, images = (arguments.coco / "solo.txt").read_text().split(), arguments.coco / "images"
    others = [path for path in sorted(images.iterdir()) if path.name not in solo]
    full_length = [row.path for row in data.examples if "atoms18" in row.path.parts]
    with TemporaryDirectory() as folder:
        for name in solo:
            shutil.copy(images / name, folder)
        return bodyveil.audit(
            "mediapipe-lite",
            arguments.coco / "person_keypoints.json",
            arguments.output,
            photos=folder,
            train_on=2 * others + full_length,
            count=arguments.count,
            tune_steps=arguments.steps or 180,
            **COMMON,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("face", "pose"))
    parser.add_argument("labels", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--coco", type=Path)
    parser.add_argument("--output", "-o", type=Path, required=True)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--steps", type=int)
    arguments, start = parser.parse_args(), time.process_time()
    data = bodyveil.read_dataset(arguments.labels, arguments.photos)
    found = (face if arguments.model == "face" else pose)(data, arguments)
    print(found.describe(), found.hardening.training, sep="\n")
    for defence in (None, "fine-tuned"):
        print(title_of(defence))
        for budget in BUDGETS:
            attacked, noise = (found.rate(budget, attack, defence) for attack in (None, "noise"))
            print(f"  {budget}: {attacked}; noise {noise.successes}")
        for against, measured in found.accuracy(defence).items():
            print(f"  against the {against}: {accuracy_in_words(measured)} {measured}")
    print(f"{time.process_time() - start:.0f} CPU s")


if __name__ == "__main__":
    main()
