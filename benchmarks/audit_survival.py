"""Whether `hide` and `decoy` still work on the models that benchmarks.audit_fine_tuning hardened into DIR.

python -m benchmarks.audit_survival pose DIR --coco COCO_FOLDER
python -m benchmarks.audit_survival face DIR --labels LABELS.csv --photos PHOTOS

Every photo is of someone whom fine-tuning never saw, and is read after an upload. A photo that `protect`
fails on is read as its best attempt.
"""

import argparse
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np

import bodyveil
from benchmarks.support.bmi_photos import reported_photos
from bodyveil.bodies.fit import FitError, fit_body
from bodyveil.bodies.measurements import bmi_of
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.hardened import read_hardened
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.measures.face_bmi import read_bmis
from bodyveil.measures.find import find_people
from bodyveil.measures.kept import kept
from bodyveil.measures.rates import Rate
from bodyveil.measures.verdict import BMI_TOLERANCE
from bodyveil.photos.channels import upload
from bodyveil.photos.frames import Box, shrunk, size_of
from bodyveil.photos.photo import read_photo

GIVEN_BOX = "mediapipe-lite-given-box"
DECOYS = (19, 34)


def protected(pixels, **options):
    result = bodyveil.protect(pixels, device="cpu", people=[1], **options)
    return upload(read_photo(result.encoded).pixels if result.encoded else pixels)


def share_of_the_way(before, after, decoy):
    return np.nan if before is None or after is None else (after - before) / (decoy - before)


def pose(arguments) -> None:
    names = (arguments.coco / "solo.txt").read_text().split()[: arguments.count]
    photos = [read_photo(arguments.coco / "images" / name).pixels for name in names]
    plain, lite = list(map(upload, photos)), MediaPipePose("lite", "cpu")
    boxes = [find_people(pixels, "cpu")[0].box for pixels in plain]
    (given_box,) = observers_named([GIVEN_BOX], "cpu")

    def defeated(copies, boxed):
        for original, copy, box in zip(plain, copies, boxes, strict=True):
            before, after = (
                [person for _, person in given_box.sightings(pixels, [box])] if boxed else lite.find(pixels)
                for pixels in (original, copy)
            )
            if before:
                yield kept(before[0], after[0] if after else None, Box(0, 0, *size_of(copy))).defeated

    def bmi(pixels):
        try:
            fits = [fit_body(person, size_of(pixels)) for person in lite.find(pixels)]
        except FitError:
            return None
        return bmi_of(fits[0].model, fits[0].shape) if fits else None

    def show(model):
        print(f"{model}\n  hide, whole pipeline defeated: {Rate.of(defeated(hidden, False))}")
        print(f"  hide against the original network, box given: {Rate.of(defeated(aimed, True))}")
        moves = [
            (after - before) * np.sign(decoy - before)
            for before, after, decoy in zip(map(bmi, plain), map(bmi, warped), cycle(DECOYS))
            if before and after
        ]
        print(
            f"  decoy: fitted BMI moves toward it on {Rate.of(move > 0 for move in moves)}, "
            f"by a median of {np.median(moves):.1f}",
            flush=True,
        )

    hidden = [protected(pixels) for pixels in photos]
    aimed = [protected(pixels, against=GIVEN_BOX) for pixels in photos]
    warped = [protected(pixels, mode="decoy", decoy_bmi=bmi) for pixels, bmi in zip(photos, cycle(DECOYS))]
    show("original")
    read_hardened(arguments.folder / "hardened.safetensors").load_into(lite.network)  # for the whole process
    show("hardened")
    adapted = [protected(pixels, against=GIVEN_BOX) for pixels in photos]
    print(f"  hide against the hardened network, box given: {Rate.of(defeated(adapted, True))}")


def face(arguments) -> None:
    files = {
        "original": arguments.folder / "face-bmi.safetensors",
        "hardened": arguments.folder / "hardened.safetensors",
    }
    models = {name: bodyveil.bmi_estimator(path, "cpu") for name, path in files.items()}
    held, shares = defaultdict(list), defaultdict(list)
    for subject, decoy in zip(reported_photos(arguments), cycle(DECOYS)):
        pixels = shrunk(read_photo(subject.photo).pixels, 800)
        plain = upload(pixels)
        people = find_people(plain, "cpu")[:1]
        before = {name: next(iter(read_bmis(plain, people, model)), None) for name, model in models.items()}
        if None in before.values():
            continue
        for made_for, path in files.items():
            copy = protected(pixels, against=str(path), decoy_bmi=decoy, strength="light")
            for reader, model in models.items():
                (after,) = read_bmis(copy, people, model)
                held[made_for, reader].append(after is None or abs(after - decoy) <= BMI_TOLERANCE)
                shares[made_for, reader].append(share_of_the_way(before[reader], after, decoy))
    for key in held:
        print(
            "made for the {}, read by the {}: ".format(*key)
            + f"at the decoy {Rate.of(held[key])}, median share of the way {np.nanmedian(shares[key]):.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("face", "pose"))
    parser.add_argument("folder", type=Path)
    for name in ("--coco", "--labels", "--photos"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=12)
    arguments = parser.parse_args()
    (face if arguments.model == "face" else pose)(arguments)


if __name__ == "__main__":
    main()
