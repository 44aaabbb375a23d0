"""Whether `move_bmis` holds a decoy's BMI through every channel, and what is left of the truth.

python -m benchmarks.bmi_disguise LABELS.csv PHOTOS
"""

import time

import numpy as np

from benchmarks.support.bmi_photos import parser_for, reported_photos
from bodyveil.attacks.bmi import Range, move_bmis
from bodyveil.estimators.bmi.catalog import bmi_estimator
from bodyveil.measures.face_bmi import read_bmis
from bodyveil.measures.find import find_people
from bodyveil.measures.look import compare
from bodyveil.measures.rates import Rate
from bodyveil.photos.channels import CHANNELS, recompressed, upload, views
from bodyveil.photos.frames import Frame, size_of
from bodyveil.photos.photo import read_photo

DECOYS = (19, 34)
TOLERANCE = 1.5


def main() -> None:
    estimator, random = bmi_estimator(), np.random.default_rng(0)
    held, ssims, seconds, pulls = [], [], [], []
    for subject in reported_photos(parser_for(__doc__, count=20).parse_args()):
        pixels = read_photo(subject.photo).pixels
        people = find_people(pixels)[:1]
        if not people or (before := read_bmis(pixels, people, estimator)[0]) is None:
            held.append([False] * len(CHANNELS))
            continue
        decoy, start = random.uniform(*DECOYS), time.process_time()
        target = Range(decoy - TOLERANCE, decoy + TOLERANCE)
        moved = move_bmis(pixels, people, estimator, [target])
        seconds.append(time.process_time() - start)
        ssims.append(compare(pixels, moved, [people[0].head_box]).ssim)
        saved = recompressed(moved, 85)
        uploaded, answers = upload(saved), []
        for view in views(size_of(pixels), CHANNELS, [people[0].box], random):
            placed = people[0].through(Frame(np.linalg.inv(view.frame.matrix), view.frame.size))
            answers += read_bmis(view.of(saved, uploaded), [placed], estimator)
        held.append([answer in target for answer in answers])
        if None not in answers[:2]:
            pulls.append((np.array(answers[:2]) - decoy) * np.sign(before - decoy))
    for channel, column in zip(CHANNELS, np.transpose(held), strict=True):
        print(f"{channel}: {Rate.of(column)}")
    print(
        f"all: {Rate.of(np.all(held, 1))}; median SSIM of the head {np.median(ssims):.3f},"
        f" CPU s {np.median(seconds):.1f}"
    )
    for channel, column in zip(CHANNELS[:2], np.transpose(pulls), strict=True):
        print(
            f"{channel}: a mean {column.mean():+.2f} toward its old value; on that side {Rate.of(column > 0)}"
        )


if __name__ == "__main__":
    main()
