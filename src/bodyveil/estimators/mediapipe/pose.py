"""MediaPipe Pose: a detector proposes a turned square, and a landmark network reads the person in it."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from bodyveil.estimators.graphs.compiled.graph import CompiledGraph
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.graphs.tflite import read_tflite
from bodyveil.estimators.mediapipe.detector import Detection, Detector
from bodyveil.estimators.mediapipe.sampling import as_sampled, sample
from bodyveil.estimators.protocols import Heatmaps
from bodyveil.estimators.tensors import choose_device, cut, to_image
from bodyveil.estimators.weights import weights_path
from bodyveil.photos.frames import Box, Frame, Pixels
from bodyveil.photos.keypoints import Keypoints
from bodyveil.photos.people import Person, Silhouette

VARIANTS = ("lite", "full", "heavy")


def _both_sides(*joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints for side in ("left", "right")]


JOINTS = (
    "nose",
    *(f"{side}_{part}" for side in ("left", "right") for part in ("eye_inner", "eye", "eye_outer")),
    *_both_sides("ear"),
    "mouth_left",
    "mouth_right",
    *_both_sides("shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
    *_both_sides("hip", "knee", "ankle", "heel", "foot_index"),
)
CROP_SIDE = 256
_CROP_MARGIN = 1.25
_REFINEMENT_RADIUS = 4  # what the released wheel does, although its graph file asks for 3


def as_pose_detector(graph: Graph, device: torch.device) -> Detector:
    return Detector(graph, 224, [(8, 2), (16, 2), (32, 6)], device)


@cache
def pose_detector(device: torch.device) -> Detector:
    return as_pose_detector(_network("pose_detection", device), device)


@cache
def _network(name: str, device: torch.device) -> Graph:
    return CompiledGraph(read_tflite(weights_path(f"{name}.tflite"))).to(device)


def crop_for(detection: Detection) -> Frame:
    """The detector gives the middle of the hips, and a point above the head on a circle around the body."""
    return _upright_square(*detection.points[:2])


def crop_of_box(box: Box) -> Frame:
    return Frame.square(box.centre, max(_CROP_MARGIN * max(box.width, box.height), 1), CROP_SIDE)


def _upright_square(centre: np.ndarray, above: np.ndarray) -> Frame:
    x, y = above - centre
    side = max(2 * float(np.hypot(x, y)) * _CROP_MARGIN, 1)
    return Frame.square(centre, side, CROP_SIDE, np.pi / 2 - np.arctan2(-y, x))


class MediaPipePose:
    """`mediapipe.solutions.pose.Pose` of release 0.10.21, on still images and with segmentation."""

    joints: tuple[str, ...] = JOINTS

    def __init__(self, variant: str = "full", device: str | torch.device = "auto") -> None:
        self.name, self.variant, self.device = f"mediapipe-{variant}", variant, choose_device(device)

    @property
    def detector(self) -> Detector:
        return pose_detector(self.device)

    @property
    def network(self) -> Graph:
        return _network(f"pose_landmark_{self.variant}", self.device)

    def find(self, pixels: Pixels) -> list[Person]:
        """At most one person: the pipeline follows only its best detection."""
        people = (self.read(pixels, crop_for(best)) for best in self.detector.detect(pixels)[:1])
        return [person for person in people if person is not None]

    def read(self, pixels: Pixels, crop: Frame, threshold: float = 0.5) -> Person | None:
        """The person in a crop, unless the network's own score for one being there is under `threshold`."""
        image = to_image(sample(pixels, crop, cv2.BORDER_REPLICATE), self.device)
        with torch.no_grad():
            outputs = self.network(image, self.network.outputs[:4])
        return person_in(outputs, crop) if outputs[1].item() > threshold else None

    def heatmaps(self, image: Tensor, person: Person) -> Heatmaps:
        crop = person.silhouette.frame if person.silhouette else crop_of_box(person.box.grown(0.1))
        (logits,) = self.network(cut(image, [crop], "border"), self.network.outputs[3:4])
        cells = as_sampled(Frame.whole(crop.size, (logits.shape[3], logits.shape[2])))
        return Heatmaps(logits[0, : len(JOINTS)].sigmoid(), cells.through(crop))


def person_in(outputs: Sequence[Tensor], crop: Frame) -> Person:
    """Decodes a landmark network's first four outputs."""
    landmarks, presence, silhouette, heatmaps = (output.detach()[0].cpu().numpy() for output in outputs)
    landmarks = landmarks.reshape(-1, 5)[: len(JOINTS)]
    xy = np.array([refined_joint(*pair) for pair in zip(landmarks[:, :2], heatmaps, strict=False)])
    # A hidden joint still has a position, so its confidence stays above the 0 that means missing.
    visibility = np.maximum(expit(landmarks[:, 3].astype(float)), 1e-6)
    keypoints = Keypoints(JOINTS, crop.to_photo(xy), visibility)
    return Person(keypoints, Silhouette(expit(silhouette[0]), as_sampled(crop)), float(presence[0]))


def refined_joint(xy: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """A regressed joint moves to the centre of mass of the heatmap around it, where that is confident."""
    cell = CROP_SIDE / len(logits)
    centre = (xy / cell).astype(int)
    if centre.min() < 0 or centre.max() >= len(logits):
        return xy
    start, stop = np.maximum(centre - _REFINEMENT_RADIUS, 0), centre + _REFINEMENT_RADIUS + 1
    weights = expit(logits[start[1] : stop[1], start[0] : stop[0]])
    if weights.max() < 0.5:
        return xy
    rows, columns = np.indices(weights.shape)
    return cell * (start + np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum())
