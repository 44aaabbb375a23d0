"""How often the keypoint attacks succeed on real photos.

    python -m benchmarks.keypoint_attacks COCO_FOLDER [--model mediapipe|openpose] [--photos 12] [--skip 6]

The first six photos were used for tuning. The makers' own runtime checks successes against MediaPipe.
"""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.mobilenet_openpose import onnx_path
from benchmarks.support.real_mediapipe import RealMediaPipe
from bodyveil.attacks.keypoints import Flip, Remove, attack_keypoints
from bodyveil.attacks.keypoints.attack import first_person, obstacle_to
from bodyveil.attacks.keypoints.search import noise_like
from bodyveil.attacks.keypoints.sighting import Sighting, miss, seen_above, sight
from bodyveil.estimators.catalog import pose_estimator
from bodyveil.measures.rates import Rate
from bodyveil.photos.frames import size_of
from bodyveil.photos.photo import read_photo

EDITS = {
    Remove("right_hip"): {"remove": "right_hip"},
    Flip("left_knee", "right_knee"): {"flip": ("left_knee", "right_knee")},
}
WAYS = (
    ("fgsm", "global"),
    ("paper", "local"),
    ("paper", "global"),
    ("direct", "local"),
    ("direct", "global"),
)


def run(estimator, people, edit, method, scope, max_steps, real) -> str:
    successes, by_noise, confirmed, steps, started = [], [], [], [], time.process_time()
    for pixels, person in people:
        if person is None or obstacle_to(edit, estimator, person, size_of(pixels)):
            continue
        settings = {"method": method, "scope": scope, "max_steps": max_steps}
        outcome = attack_keypoints(pixels, model=estimator, **EDITS[edit], **settings)
        attacked = read_photo(outcome.png).pixels
        noisy = noise_like(pixels, attacked, np.random.default_rng(0))
        successes.append(outcome.ok)
        steps.append(outcome.figures["steps"])
        by_noise.append(miss(edit, person, sight(estimator, noisy, person), seen_above(estimator)) < 1)
        if real and outcome.ok:
            theirs = real.find(attacked)
            sighting = Sighting(theirs, [theirs] if theirs else [])
            confirmed.append(miss(edit, real.find(pixels), sighting, seen_above(estimator)) < 1)
    line = f"{Rate.of(successes)}; noise {sum(by_noise)}; median {np.median(steps):.0f} steps"
    seconds = (time.process_time() - started) / len(steps)
    return f"{line}; {seconds:.1f} CPU s" + (
        f"; the real MediaPipe confirms {sum(confirmed)}" if real else ""
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("coco", type=Path)
    parser.add_argument("--model", choices=["mediapipe", "openpose"], default="mediapipe")
    parser.add_argument("--photos", type=int, default=12)
    parser.add_argument("--skip", type=int, default=6)
    parser.add_argument("--max-steps", type=int, default=100)
    options = parser.parse_args()
    estimator = pose_estimator("mediapipe" if options.model == "mediapipe" else f"openpose:{onnx_path()}")
    names = (options.coco / "solo.txt").read_text().split()[options.skip :][: options.photos]
    photos = [read_photo(options.coco / "images" / name).pixels for name in names]
    people = [(pixels, first_person(estimator, pixels)) for pixels in photos]
    with ExitStack() as stack:
        real = stack.enter_context(RealMediaPipe()) if options.model == "mediapipe" else None
        for edit in EDITS:
            for method, scope in WAYS:
                result = run(estimator, people, edit, method, scope, options.max_steps, real)
                print(f"{edit}, {method}, {scope}: {result}", flush=True)
