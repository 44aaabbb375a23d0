"""The fit's error and speed on synthetic bodies, and Levenberg-Marquardt against SMPLify's staged L-BFGS.

python -m benchmarks.body_fit [--unseen FILE.npz]

The file, from `scripts.distil_anny --unseen`, holds Anny adults that the body model cannot express exactly.
Without it, bodies are drawn from the model's own prior.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.support.staged_lbfgs import staged_lbfgs
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.detectors import Habits
from bodyveil.bodies.fit import FitError, fit_body, fit_keypoints, keypoint_problem
from bodyveil.bodies.fitting.priors import prior_terms
from bodyveil.bodies.fitting.solver import total_energy
from bodyveil.bodies.model import default_model, model_from_arrays
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body, sample_shape, true_person
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.measures.shape_error import shape_errors
from bodyveil.photos.people import Person

CAMERA = Camera.typical((480, 640))
KEYPOINT_NOISE_M = 0.01
SOLVER_BODIES = 30


def observed(body, rng):
    person = true_person(body, CAMERA)
    noise = rng.normal(0, KEYPOINT_NOISE_M * CAMERA.pixels_per_metre(body.position), (17, 2))
    return replace(person, keypoints=person.keypoints.moved(person.keypoints.xy + noise))


def fitted_shape(person):
    try:
        return person and fit_body(person, CAMERA.size).shape
    except FitError:
        return None


def timed(function: Callable, items: list) -> tuple[list, np.ndarray]:
    results, seconds = [], []
    for item in items:
        start = time.process_time()
        results.append(function(item))
        seconds.append(time.process_time() - start)
    return results, np.array(seconds)


def errors(shapes, bodies):
    return shape_errors(default_model(), shapes, [body.shape for body in bodies], true_model=bodies[0].model)


def report_fit(label, people, bodies):
    shapes, seconds = timed(fitted_shape, people)
    result = errors(shapes, bodies)
    print(f"{label}: {result}; {result.error_mm / result.mean_body_error_mm:.3f} of the mean body's error;")
    print(f"    CPU s a fit: median {np.median(seconds):.3f}, longest {seconds.max():.3f}", flush=True)


def report_solvers(people, bodies):
    problems = [keypoint_problem(one.keypoints, CAMERA, default_model(), Habits()) for one in people]
    solvers = {
        "Levenberg-Marquardt": lambda problem: fit_keypoints(*problem),
        "Staged L-BFGS": lambda problem: staged_lbfgs(problem[0], problem[1][0]),
    }
    totals = []
    for label, solve in solvers.items():
        solve(problems[0])  # the first call imports and caches
        fitted, seconds = timed(solve, problems)
        pairs = zip(problems, fitted, strict=True)
        energy = np.mean([total_energy((term, *prior_terms()), body) for (term, _), body in pairs])
        error_mm = errors([body.shape for body in fitted], bodies).error_mm
        print(
            f"{label}: {error_mm:.2f} mm, mean objective {energy:.2f}, {seconds.mean():.4f} CPU s", flush=True
        )
        totals.append(seconds.sum())
    print(f"Levenberg-Marquardt is {totals[1] / totals[0]:.0f} times as fast.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unseen", type=Path)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    torch.set_num_threads(1)
    rng, model = np.random.default_rng(1), default_model()
    if options.unseen:
        with np.load(options.unseen) as arrays:
            model = model_from_arrays("unseen", dict(arrays))
        shapes = np.eye(model.shape_count)[: options.count]
    else:
        shapes = [sample_shape(model, rng) for _ in range(options.count)]
    bodies = [sample_body(rng, CAMERA, model, shape=shape) for shape in shapes]
    people = [observed(body, rng) for body in bodies]

    report_fit("Keypoints", [Person(person.keypoints) for person in people], bodies)
    report_fit("Keypoints and silhouette", people, bodies)
    detector = MediaPipePose("full", "cpu")
    detected = [next(iter(detector.find(render_photo(body, CAMERA, rng))), None) for body in bodies]
    report_fit("Rendered, through MediaPipe", detected, bodies)
    report_solvers(people[:SOLVER_BODIES], bodies[:SOLVER_BODIES])


if __name__ == "__main__":
    main()
