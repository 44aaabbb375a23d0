"""A Pose Landmarker `.task` file: a zip of a detector and a landmark network, run as MediaPipe Pose is."""

import zipfile
from pathlib import Path

import torch

from bodyveil.errors import ModelError, refusing
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.graphs.image_network import in_words
from bodyveil.estimators.graphs.limits import trial_run
from bodyveil.estimators.graphs.tflite import parse_tflite
from bodyveil.estimators.mediapipe.detector import Detector
from bodyveil.estimators.mediapipe.observer import MediaPipeObserver
from bodyveil.estimators.mediapipe.pose import MediaPipePose, as_pose_detector
from bodyveil.files import read_member

DETECTOR, LANDMARKS = "pose_detector.tflite", "pose_landmarks_detector.tflite"
_SHAPES = {
    DETECTOR: [(1, 3, 224, 224), (1, 2254, 12), (1, 2254, 1)],
    LANDMARKS: [(1, 3, 256, 256), (1, 195), (1, 1), (1, 1, 256, 256), (1, 39, 64, 64)],
}
"""The input, then the outputs that are read."""
_LARGEST_MEMBER_BYTES = 2**28


class BundledPose(MediaPipePose):
    def __init__(self, path: Path, device: torch.device) -> None:
        super().__init__(path.name, device)
        self.name = f"mediapipe:{path.name}"
        detector, landmarks = (_network(path, member) for member in _SHAPES)
        self._detector = as_pose_detector(detector, device)
        self._network = landmarks.to(device)

    @property
    def detector(self) -> Detector:
        return self._detector

    @property
    def network(self) -> Graph:
        return self._network


class BundleObserver(MediaPipeObserver):
    def __init__(self, path: Path, device: torch.device) -> None:
        pose = BundledPose(path, device)
        self.poses, self.detector = [pose], pose.detector
        self.models, self.side = (pose.name,), pose.detector.side


def _network(path: Path, member: str) -> Graph:
    graph, expected = parse_tflite(_member(path, member), f"{member} in {path.name}"), _SHAPES[member]
    shapes: list[tuple] = [graph.input_shape]
    if shapes[0] == expected[0]:
        with refusing(ModelError, f"Cannot run {member} in {path.name}"):
            outputs = trial_run(graph, torch.zeros(expected[0]), graph.outputs)
        shapes += [tuple(output.shape) for output in outputs]
    if (shapes if member == DETECTOR else shapes[: len(expected)]) != expected:
        raise ModelError(
            f"{member} in {path.name} is not of the kind that MediaPipe Pose uses: its input and outputs "
            f"are {in_words(*shapes)}, not {in_words(*expected)}."
        )
    return graph


def _member(path: Path, member: str) -> bytes:
    with refusing(ModelError, f"Cannot read {path.name}"), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ModelError("it is not a .task bundle, or it is cut off")
        bundle = zipfile.ZipFile(file)
        if member not in bundle.namelist():
            held = ", ".join(bundle.namelist()[:5]) or "nothing"
            raise ModelError(f"it is not a Pose Landmarker bundle: it holds {held}, and no {member}")
        return read_member(bundle, member, _LARGEST_MEMBER_BYTES)
