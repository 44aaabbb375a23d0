"""Measures where MediaPipe Pose puts joints and outlines on rendered bodies, whose true ones are known.

python -m scripts.calibrate_mediapipe
"""

import json
from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.detectors import Habits, on_the_model
from bodyveil.bodies.fitting.outline import SilhouetteTarget
from bodyveil.bodies.model import DATA
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.photos.keypoints import other_side
from bodyveil.photos.people import Person

BODIES = 400
CAMERA = Camera.typical((480, 640))


def sightings(rng: np.random.Generator) -> Iterator[tuple[Body, Person]]:
    detector = MediaPipePose("full", "cpu")
    for _ in range(BODIES):
        body = sample_body(rng, CAMERA, most_turn_deg=80)
        for person in detector.find(render_photo(body, CAMERA, rng)):
            yield body, person


def offset_m(name: str, seen: list[tuple[Body, Person]]) -> np.ndarray:
    """The shift of a landmark, in the T-pose, that best explains where both it and its twin were seen."""
    rows, misses = [], []
    for body, person in seen:
        for twin, mirror in ((name, 1), (other_side(name), -1)):
            if person.keypoints.pick([twin]).confidence[0] < 0.5:
                continue
            shifts = [[0, 0, 0], *np.diag([0.01 * mirror, 0.01, 0.01]).tolist()]
            placed = [body.place(Habits({twin: shift}).landmarks(body.model, (twin,)))[0] for shift in shifts]
            metre = CAMERA.pixels_per_metre(placed[0])
            origin, *moved = CAMERA.project(np.array(placed)) / metre
            rows.append((moved - origin).T / 0.01)
            misses.append(person.keypoints[twin] / metre - origin)
    matrix, wanted = np.vstack(rows), np.concatenate(misses)
    result = least_squares(lambda shift: matrix @ shift - wanted, np.zeros(3), loss="cauchy", f_scale=0.03)
    spread = 1.48 * np.median(abs(result.fun))
    print(f"{name:18} offset {np.round(100 * result.x, 1)} cm, spread {100 * spread:.1f} cm")
    return result.x


def margin_m(body: Body, person: Person) -> float:
    """How far the silhouette lies outside the true outline, on average."""
    term = SilhouetteTarget(person.silhouette, body, CAMERA, margin_m=0).match(body, reach_m=0.05).term
    return -np.average(term.misses(body), weights=term.weights) / CAMERA.pixels_per_metre(body.position)


def main() -> None:
    seen = list(sightings(np.random.default_rng(0)))
    print(f"MediaPipe found {len(seen)} of {BODIES}.")
    offsets = {}
    for name in on_the_model(seen[0][1].keypoints).names:
        if not name.startswith("right"):
            offset = offset_m(name, seen).round(4)
            offsets |= {other_side(name): (offset * [-1, 1, 1]).tolist(), name: offset.tolist()}
    margin = round(float(np.median([margin_m(*pair) for pair in seen])), 4)
    print(f"The outline lies {1000 * margin:.1f} mm outside the body.")
    lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(offset)}" for name, offset in offsets.items())
    text = f'{{\n  "outline_margin_m": {margin},\n  "offsets_m": {{\n{lines}\n  }}\n}}\n'
    (DATA / "mediapipe.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
