"""How much BMI leaks through a decoy: python -m benchmarks.decoy_bodym BODYM_FOLDER"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.support.bodym import subjects
from benchmarks.support.decoy_judges import FEATURES, Ridge, cross_validated, painted_mask
from benchmarks.support.decoy_trial import endings, trial
from bodyveil.measures.find import find_people
from bodyveil.measures.leak import leak
from bodyveil.photos.channels import upload
from bodyveil.photos.photo import Photo
from bodyveil.protection.decoy.choice import choose_decoy

TUNED_ON = 140
"""The first subjects, on which the warp was tuned."""
TRAINED_ON = {"outline": 600, "DINOv2": 300}
"""The last subjects."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--view", choices=("front", "side"), default="front")
    parser.add_argument("--strength", default="standard")
    arguments = parser.parse_args()
    everyone = subjects(arguments.folder)
    tested = everyone[TUNED_ON : -max(TRAINED_ON.values())][: arguments.count]

    features, ends, shared = defaultdict(list), defaultdict(list), choose_decoy("everybody")
    for number, subject in enumerate(tested):
        photo = Photo(subject.photo(arguments.view))
        people, pictures = find_people(photo.pixels, "cpu"), {"untouched": photo.pixels}
        for keys, decoy in (("one key", shared), ("a key each", choose_decoy(f"subject {number}"))):
            pictures[keys], ending = trial(photo, people, decoy, arguments.strength)
            ends[keys].append(ending)
        pictures["one key, after upload"] = upload(pictures["one key"])
        for name, pixels in pictures.items():
            for judge, read in FEATURES.items():
                features[judge, name].append(read(pixels, painted_mask(pixels)))

    bmis = np.array([subject.bmi for subject in tested])
    print(
        f"True BMI {bmis.mean():.1f}, deviation {bmis.std():.1f}. The one key's decoy has {shared.bmi:.1f}."
    )
    for keys, names in ends.items():
        print(f"{keys}: {endings(names)}")
    for judge, read in FEATURES.items():
        known = everyone[-TRAINED_ON[judge] :]
        examples = [read(subject.photo(arguments.view), subject.mask(arguments.view)) for subject in known]
        ridge = Ridge(np.array(examples), np.array([subject.bmi for subject in known]))
        for name in pictures:
            seen = np.array(features[judge, name])
            print(f"{judge}, {name}: {leak(bmis, ridge(seen))}, mean {ridge(seen).mean():.1f}")
            print(f"  retrained: {leak(bmis, cross_validated(seen, bmis, np.arange(len(bmis))))}")


if __name__ == "__main__":
    main()
