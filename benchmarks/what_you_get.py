"""Each way of protecting against each model: python -m benchmarks.what_you_get DATA_FOLDER WORK_FOLDER

DATA_FOLDER holds coco/ and bodym/. The protected photos stay in WORK_FOLDER, so a second run only judges.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import bodyveil
from benchmarks import mobilenet_openpose, movenet_lightning, yolo11n_pose
from benchmarks.hide import photo_sets
from benchmarks.support import bodym
from benchmarks.support.real_mediapipe import RealMediaPipe
from bodyveil.attacks.keypoints.search import noise_like
from bodyveil.bodies.fit import FitError, fit_body
from bodyveil.bodies.measurements import bmi_of
from bodyveil.estimators.catalog import observers_named
from bodyveil.measures.find import find_people
from bodyveil.measures.kept import Kept, kept
from bodyveil.measures.leak import leak
from bodyveil.measures.rates import Rate
from bodyveil.photos.channels import PURIFIED, upload, views
from bodyveil.photos.encode import encode_png
from bodyveil.photos.frames import Box, Frame, Pixels, size_of
from bodyveil.photos.people import Person, Silhouette
from bodyveil.photos.photo import read_photo

Reader = Callable[[Pixels, Box], list[Person]]


@dataclass(frozen=True)
class Copy:
    pixels: Pixels
    """The best attempt, whether or not it passed."""
    passed: bool
    ssim: float | None = None


def other_families() -> dict[str, str]:
    models = {"yolo": yolo11n_pose, "movenet": movenet_lightning, "openpose": mobilenet_openpose}
    return {kind: f"{kind}:{model.onnx_path()}" for kind, model in models.items()}


def ways() -> dict[str, dict]:
    return {
        "standard": {},
        "four-models": {"against": ["mediapipe", *other_families().values()]},
        "strong": {"strength": "strong"},
        "both": {"mode": "both", "decoy_key": "benchmark"},
    }


def copies(paths: Sequence[Path], work: Path, names: Sequence[str]) -> dict[str, list[Copy]]:
    originals = [read_photo(path).pixels for path in paths]
    made = {"no change": [Copy(pixels, True) for pixels in originals]}
    for name in names:
        results = {
            one.source: one
            for one in bodyveil.protect_files(paths, work / name, keep_failed=True, **ways()[name])
        }
        made[name] = [
            Copy(read_photo(one.output or path).pixels, one.ok, (one.to_json()["change"] or {}).get("ssim"))
            for path, one in ((path, results[path]) for path in paths)
        ]
        ssim = np.median([copy.ssim for copy in made[name] if copy.ssim])
        print(
            f"{name}: protected {Rate.of(copy.passed for copy in made[name])}, median SSIM {ssim:.3f}",
            flush=True,
        )
    if "strong" in made:
        random = np.random.default_rng(0)
        made["noise"] = [
            Copy(noise_like(old, new.pixels, random), True)
            for old, new in zip(originals, made["strong"], strict=True)
        ]
    return made


def readers(real: RealMediaPipe) -> dict[str, Reader]:
    def of(name: str, model: int = 0) -> Reader:
        (observer,) = observers_named([name])
        return lambda pixels, box: [
            one for given, one in observer.sightings(pixels, [box]) if given == observer.models[model]
        ]

    return {
        "mediapipe": lambda pixels, _: list(filter(None, [real.find(pixels)])),
        "given-box": of("mediapipe-full-given-box"),
        "selfie": of("selfie"),
        **{kind: of(name) for kind, name in other_families().items()},
    }


def judge_poses(made: dict[str, list[Copy]], real: RealMediaPipe) -> None:
    """Against the model's own answer on the uploaded original. It skips a photo in which that is nobody."""
    cells, models = defaultdict(list), readers(real)
    for index, original in enumerate(copy.pixels for copy in made["no change"]):
        uploaded = upload(original)
        whole = Box(0, 0, *size_of(uploaded))
        box = Frame.whole(size_of(original), size_of(uploaded)).box_in_view(real.find(original).box)
        purifiers = list(views(size_of(original), [PURIFIED], [], np.random.default_rng(0)))
        for model, read in models.items():
            before = max(read(uploaded, box), key=lambda one, box=box: one.box.overlap(box), default=None)
            for name in made if before else ():
                copy = made[name][index]
                shown = {"upload": [upload(copy.pixels)]}
                if name not in ("no change", "noise"):
                    shown[PURIFIED] = [view.of(copy.pixels, uploaded) for view in purifiers]
                for channel, pictures in shown.items():
                    each = [
                        Kept(),
                        *(kept(before, after, whole) for one in pictures for after in read(one, box)),
                    ]
                    most = Kept(max(one.joints for one in each), max(one.outline for one in each))
                    cells[name, channel, model].append((most, copy.passed))
    for (name, channel, model), results in sorted(cells.items()):
        for posted, flags in (
            ("protected files", [ok for _, ok in results]),
            ("all attempts", [True] * len(results)),
        ):
            seen = [most if flag else Kept(1, 1) for (most, _), flag in zip(results, flags, strict=True)]
            joints, defeated = np.mean([one.joints for one in seen]), Rate.of(one.defeated for one in seen)
            print(f"{name}, {channel}, {model}, {posted}: defeated {defeated}, joints kept {joints:.0%}")


def fitted_bmi(person: Person | None, pixels: Pixels) -> float | None:
    try:
        fit = person and fit_body(person, size_of(pixels))
    except FitError:
        return None
    return bmi_of(fit.model, fit.shape) if fit else None


def judge_leak(made: dict[str, list[Copy]], truth: Sequence[float]) -> None:
    """The second observer is given the original's joints, and traces the outline by colour."""
    joints = [next(iter(find_people(upload(copy.pixels))), None) for copy in made["no change"]]
    for name, row in made.items():
        by_check, by_tracing = [], []
        for copy, marked in zip(row, joints, strict=True):
            pixels = upload(copy.pixels)
            by_check.append(fitted_bmi(next(iter(find_people(pixels)), None), pixels))
            grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
            mask = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
            by_tracing.append(
                fitted_bmi(marked and Person(marked.keypoints, Silhouette.of_mask(mask)), pixels)
            )
        for observer, estimates in (("check", by_check), ("traced outline", by_tracing)):
            fitted = sum(bmi is not None for bmi in estimates)
            figures = leak(truth, estimates) if fitted > 3 else "too few for a leak"
            print(f"{name}, {observer}: {fitted} of {len(row)} fitted; {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--measure", choices=["poses", "leak"], default="poses")
    parser.add_argument("--ways", nargs="+", default=["standard", "four-models", "strong", "both"])
    parser.add_argument("--count", type=int, default=24)
    arguments = parser.parse_args()
    work = arguments.work / arguments.measure
    if arguments.measure == "poses":
        made = copies(photo_sets(arguments.data / "coco")["solo"][: arguments.count], work, arguments.ways)
        with RealMediaPipe() as real:
            judge_poses(made, real)
        return
    subjects = bodym.subjects(arguments.data / "bodym")[-arguments.count :]
    paths = [work / "painted" / subject.front.name for subject in subjects]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for path, subject in zip(paths, subjects, strict=True):
        path.write_bytes(encode_png(subject.photo()))
    judge_leak(copies(paths, work, arguments.ways), [subject.bmi for subject in subjects])


if __name__ == "__main__":
    main()
