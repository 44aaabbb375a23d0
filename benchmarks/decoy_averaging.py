"""Does the mean over ten photos give the decoy or the person? python -m benchmarks.decoy_averaging"""

import argparse

import numpy as np

from benchmarks.support.decoy_judges import Ridge, dino_features
from benchmarks.support.decoy_trial import endings, fitted_bmi, trial
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.measurements import bmi_of
from bodyveil.bodies.model import default_model
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.render import render_mask
from bodyveil.bodies.sample import sample_body, sample_shape
from bodyveil.measures.find import find_people
from bodyveil.photos.photo import Photo
from bodyveil.protection.decoy.choice import choose_decoy

CAMERA, TRAINING_CAMERA = Camera.typical((384, 512)), Camera.typical((192, 256))
PHOTOS, TRAINING_BODIES = 10, 200


def trained_judge(rng: np.random.Generator) -> Ridge:
    model = default_model()
    shapes = [sample_shape(model, rng, bmi) for bmi in rng.uniform(16, 44, TRAINING_BODIES)]
    bodies = [sample_body(rng, TRAINING_CAMERA, shape=shape) for shape in shapes]
    features = [
        dino_features(render_photo(body, TRAINING_CAMERA, rng), render_mask(body, TRAINING_CAMERA))
        for body in bodies
    ]
    return Ridge(np.array(features), np.array([bmi_of(model, shape) for shape in shapes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bmis", type=float, nargs="+", default=[18, 34, 40])
    parser.add_argument("--strength", default="standard")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    judge, decoy = trained_judge(rng), choose_decoy("everybody")
    for bmi in arguments.bmis:
        shape, estimates, ends = sample_shape(default_model(), rng, bmi), [], []
        for _ in range(PHOTOS):
            body = sample_body(rng, CAMERA, shape=shape)
            photo, mask = Photo(render_photo(body, CAMERA, rng)), render_mask(body, CAMERA)
            pixels, ending = trial(photo, find_people(photo.pixels, "cpu"), decoy, arguments.strength)
            ends.append(ending)
            estimates.append(
                [(judge(dino_features(each, mask)), fitted_bmi(each)) for each in (photo.pixels, pixels)]
            )
        print(f"True BMI {bmi:g}, decoy {decoy.bmi:.1f}: {endings(ends)}")
        for name, (before, after) in zip(("DINOv2", "body fit"), np.nanmean(estimates, 0).T, strict=True):
            nearer = "decoy" if abs(after - decoy.bmi) < abs(after - bmi) else "truth"
            print(f"  {name}: mean {before:.1f} untouched, {after:.1f} protected, nearer to the {nearer}")


if __name__ == "__main__":
    main()
