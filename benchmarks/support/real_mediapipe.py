"""The makers' own MediaPipe Pose, as the judge of tests and benchmarks. `./test` installs it."""

import pickle
import subprocess
from pathlib import Path

import numpy as np

from bodyveil.estimators.mediapipe.pose import JOINTS
from bodyveil.estimators.weights import weights_path
from bodyveil.photos.frames import Pixels
from bodyveil.photos.keypoints import Keypoints
from bodyveil.photos.people import Person, Silhouette

PYTHON = Path(__file__).parents[2] / ".venv-mediapipe" / "bin" / "python"


def installed() -> bool:
    return any(PYTHON.parents[2].glob("lib/*/site-packages/mediapipe"))


class RealMediaPipe:
    def __init__(self) -> None:
        worker = Path(__file__).with_name("real_mediapipe_worker.py")
        self._process = subprocess.Popen(
            [PYTHON, "-I", worker], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.seconds: list[float] = []
        """The time of each pass so far, without the cost of sending the pixels."""

    def __enter__(self) -> "RealMediaPipe":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def find(self, pixels: Pixels, variant: str = "full") -> Person | None:
        weights = str(weights_path(f"pose_landmark_{variant}.tflite"))
        pickle.dump((variant, weights, pixels.shape, pixels.tobytes()), self._process.stdin)
        self._process.stdin.flush()
        seconds, landmarks, mask = pickle.load(self._process.stdout)
        self.seconds.append(seconds)
        if landmarks is None:
            return None
        rows = np.array(landmarks)
        silhouette = Silhouette.of_mask(np.frombuffer(mask, bool).reshape(pixels.shape[:2]))
        return Person(Keypoints(JOINTS, rows[:, :2], np.maximum(rows[:, 2], 1e-6)), silhouette)
