"""How many real photos end protected, and how fast: python -m benchmarks.decoy_coco COCO_FOLDER"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.support.decoy_trial import endings, fitted_bmi, trial
from bodyveil.measures.find import find_people
from bodyveil.measures.leak import leak
from bodyveil.photos.photo import read_photo
from bodyveil.protection.decoy.choice import choose_decoy

TUNED_ON = 36
"""The first photos of solo.txt."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--strength", default="standard")
    arguments, ends, seconds, bmis = parser.parse_args(), [], [], []
    for name in (arguments.folder / "solo.txt").read_text(encoding="utf-8").split():
        decoy, start = choose_decoy(name), time.process_time()
        photo = read_photo(arguments.folder / "images" / name)
        pixels, ending = trial(photo, find_people(photo.pixels, "cpu"), decoy, arguments.strength)
        seconds.append(time.process_time() - start)
        ends.append(ending)
        if ending == "protected":
            bmis.append((decoy.bmi, fitted_bmi(photo.pixels), fitted_bmi(pixels)))
    print(f"All: {endings(ends)}\nNot tuned on: {endings(ends[TUNED_ON:])}")
    print("CPU seconds a photo, median and 90th percentile:", np.percentile(seconds, [50, 90]).round(2))
    wanted, before, after = np.array(bmis).T
    for name, misses in (("untouched", before - wanted), ("protected", after - wanted)):
        bias, distance = np.nanmedian(misses), np.nanmedian(abs(misses))
        print(f"A new fit's BMI less the decoy's, {name}: median {bias:.1f}, median size {distance:.1f}")
    print(f"The new fit against that of the original: {leak(before, after)}")
    print(f"The new fit against the decoy: {leak(wanted, after)}")


if __name__ == "__main__":
    main()
