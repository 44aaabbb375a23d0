"""The leak on photos of people of known BMI: python -m benchmarks.decoy_real_leak LABELS_CSV PHOTO_FOLDER

The table has the columns repository, path, bmi and person; each photo is PHOTO_FOLDER/repository/path.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.support.decoy_judges import cross_validated, dino_features
from benchmarks.support.decoy_trial import endings, fitted_bmi, trial
from bodyveil.measures.face_bmi import face_bmis
from bodyveil.measures.find import find_people
from bodyveil.measures.leak import leak
from bodyveil.photos.frames import shrunk
from bodyveil.photos.photo import Photo, read_photo
from bodyveil.protection.decoy.choice import choose_decoy

LONGEST_SIDE = 1080


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=161)
    parser.add_argument("--strength", default="standard")
    arguments, decoy = parser.parse_args(), choose_decoy("everybody")
    with arguments.labels.open(encoding="utf-8", newline="") as file:
        first_photos = {row["person"]: row for row in reversed(list(csv.DictReader(file)))}

    bmis, ends, read = [], [], defaultdict(list)
    for row in sorted(first_photos.values(), key=lambda row: int(row["person"]))[: arguments.count]:
        photo = Photo(
            shrunk(read_photo(arguments.folder / row["repository"] / row["path"]).pixels, LONGEST_SIDE)
        )
        people = find_people(photo.pixels, "cpu")
        protected, ending = trial(photo, people, decoy, arguments.strength)
        ends.append(ending)
        if not people:
            continue
        bmis.append(float(row["bmi"]))
        around = np.zeros(photo.pixels.shape[:2], bool)
        around[people[0].box.clipped(photo.size).slices] = True
        for name, pixels in (("untouched", photo.pixels), ("decoy", protected)):
            read["body fit", name].append(fitted_bmi(pixels))
            read["face", name] += face_bmis(pixels, people[:1], "cpu")
            read["DINOv2", name].append(dino_features(pixels, around))

    print(f"One photo a person, one key: {endings(ends)}")
    truth, numbers = np.array(bmis), np.arange(len(bmis))
    untouched, warped = np.array(read["DINOv2", "untouched"]), np.array(read["DINOv2", "decoy"])
    read["DINOv2", "untouched"] = cross_validated(untouched, truth, numbers)
    read["DINOv2", "decoy"] = cross_validated(untouched, truth, numbers, tested=warped)
    read["DINOv2 retrained", "decoy"] = cross_validated(warped, truth, numbers)
    for (judge, name), estimates in sorted(read.items(), reverse=True):
        print(f"{judge}, {name}: {leak(truth, estimates)}")


if __name__ == "__main__":
    main()
