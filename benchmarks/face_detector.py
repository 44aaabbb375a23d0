"""Our port of the face detector beside the real `mediapipe`: `python -m benchmarks.face_detector PHOTOS`."""

import argparse
import pickle
import subprocess
from collections.abc import Sequence

import numpy as np
import torch

from benchmarks.support.real_mediapipe import PYTHON
from bodyveil.estimators.mediapipe.faces import face_detector
from bodyveil.measures.rates import Rate
from bodyveil.photos.folders import find_photos
from bodyveil.photos.frames import Pixels
from bodyveil.photos.photo import read_photo

_THEIR_THRESHOLD = 0.6
"""What the real full-range pipeline applies, although its documented default is 0.5."""
_WORKER = """
import pickle, sys, mediapipe, numpy
detector, answers = mediapipe.solutions.face_detection.FaceDetection(model_selection=1), []
for shape, data in pickle.load(sys.stdin.buffer):
    faces = detector.process(numpy.frombuffer(data, numpy.uint8).reshape(shape)).detections or []
    points = [face.location_data.relative_keypoints for face in faces]
    answers.append([[(point.x * shape[1], point.y * shape[0]) for point in face] for face in points])
pickle.dump(answers, sys.stdout.buffer)
"""


def disagreements(photos: Sequence[Pixels]) -> list[float]:
    """For each photo, the largest gap between keypoints, in face widths; infinite if counts differ."""
    sent = pickle.dumps([(pixels.shape, pixels.tobytes()) for pixels in photos])
    answers = subprocess.run(
        [PYTHON, "-I", "-c", _WORKER], input=sent, capture_output=True, check=True
    ).stdout
    results = []
    for pixels, real in zip(photos, pickle.loads(answers), strict=True):
        ours = face_detector(torch.device("cpu")).detect(pixels, _THEIR_THRESHOLD)
        if len(ours) != len(real):
            results.append(np.inf)
        elif ours:
            apart = (
                np.linalg.norm(face.points - np.array(real), axis=2).max(1).min() / face.box.width
                for face in ours
            )
            results.append(max(apart))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    found = disagreements(
        [read_photo(source.path).pixels for source in find_photos(parser.parse_args().photos)]
    )
    same = np.array(found)[np.isfinite(found)]
    print(f"The same number of faces, where either finds one: {Rate.of(np.isfinite(found))}")
    print(
        f"Worst keypoint of a photo, in face widths: median {np.median(same):.4f}, largest {same.max():.4f}"
    )


if __name__ == "__main__":
    main()
