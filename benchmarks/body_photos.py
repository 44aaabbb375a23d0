"""What `check` reads of real people, from the pixels, and how often its ranges hold the truth.

python -m benchmarks.body_photos bodym BODYM_FOLDER [--count N] [--skip N] [--view front|side] [--half]
python -m benchmarks.body_photos press LABELS.csv PHOTO_FOLDER [--one-each]

The press photos lie at PHOTO_FOLDER/<repository>/<path>. People with even numbers served for development,
and so did the last 100 of BodyM's shuffled list. Both are left out here. The first 200 were looked at once,
so the published figures use --skip 200.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.support.bodym import subjects
from bodyveil.bodies.estimate import GIRTHS, estimate
from bodyveil.errors import PhotoError
from bodyveil.measures.check import check
from bodyveil.measures.leak import leak
from bodyveil.measures.rates import Rate

DEVELOPMENT = 100


def largest_person(photo):
    try:
        return next(iter(check(photo, device="cpu").people), None)
    except PhotoError:
        return None


def fitted(pairs):
    """Of (truth, reading) pairs, those that have a body."""
    reasons = Counter(reading.why_no_body if reading else "nobody found" for _, reading in pairs)
    print(f"Fitted: {Rate(reasons.pop(None, 0), len(pairs))}; others: {dict(reasons)}")
    return [(truth, reading) for truth, reading in pairs if reading and reading.body]


def report(label, truths, figures):
    values, lows, highs = np.array(figures).T
    found = leak(truths, values)
    print(
        f"{label}: {found}, bias {np.mean(values - truths):+.3g}, MAE {found.mean_absolute_error:.3g}; "
        f"in range {Rate.of((lows <= truths) & (truths <= highs))}, width {np.median(highs - lows):.3g}"
    )


def above_knees(subject, view):
    rows = np.flatnonzero(subject.mask(view).any(1))
    return subject.photo(view)[: int(rows[0] + 0.65 * np.ptp(rows))]


def bodym(options):
    chosen = subjects(options.folder)[:-DEVELOPMENT][options.skip :][: options.count]
    photos = (above_knees(one, options.view) if options.half else one.photo(options.view) for one in chosen)
    people, readings = zip(*fitted(list(zip(chosen, map(largest_person, photos), strict=True))), strict=True)
    bmis = [one.bmi for one in people]
    report("BMI", bmis, [reading.body.bmi for reading in readings])
    told = [estimate(reading.fit, one.height_cm / 100) for one, reading in zip(people, readings, strict=True)]
    report("BMI, height given", bmis, [body.bmi for body in told])
    for name in GIRTHS:
        girths = np.array([getattr(one, f"{name}_cm") for one in people])
        shares = girths / [one.height_cm for one in people]
        report(f"{name} / height", shares, [body.girths_to_height[name] for body in told])
        report(f"{name} in cm, height given", girths, [body.girths_cm[name] for body in told])


def press(options):
    with options.labels.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if int(row["person"]) % 2]
    if options.one_each:
        rows = list({row["person"]: row for row in reversed(rows)}.values())
    pairs = fitted([(row, largest_person(options.folder / row["repository"] / row["path"])) for row in rows])
    print(f"{len({row['person'] for row, _ in pairs})} people; r's interval takes photos to be independent.")
    for label, kinds in {"All": (False, True), "Full length": (False,), "Half length": (True,)}.items():
        kept = [
            (float(row["bmi"]), reading.body.bmi) for row, reading in pairs if reading.half_length in kinds
        ]
        report(label, *map(list, zip(*kept, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sets = parser.add_subparsers(required=True)
    painted, real = sets.add_parser("bodym"), sets.add_parser("press")
    painted.add_argument("folder", type=Path)
    painted.add_argument("--count", type=int, default=200)
    painted.add_argument("--skip", type=int, default=0)
    painted.add_argument("--view", choices=("front", "side"), default="front")
    painted.add_argument("--half", action="store_true", help="cut each photo off above the knees")
    painted.set_defaults(run=bodym)
    real.add_argument("labels", type=Path)
    real.add_argument("folder", type=Path)
    real.add_argument("--one-each", action="store_true", help="only each person's first photo")
    real.set_defaults(run=press)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
