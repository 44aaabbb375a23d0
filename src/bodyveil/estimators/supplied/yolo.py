"""YOLO pose, from an ONNX file as Ultralytics exports it: a box, a score and joints for each anchor."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from bodyveil.errors import ModelError
from bodyveil.estimators.evidence import HIDDEN, cell_centres, on_hidden_people, soft_maximum
from bodyveil.estimators.graphs.image_network import ImageNetwork, in_words
from bodyveil.estimators.letterbox import Letterbox
from bodyveil.estimators.protocols import Shot
from bodyveil.photos.frames import Box, Pixels, Size, size_of
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person

_ROW = 4 + 1 + 3 * len(COCO_JOINTS)

# The makers' defaults.
_SIDE = 640
_GREY_LEVEL = 114
_CONFIDENCE = 0.25
_SUPPRESSION_OVERLAP = 0.7
_MOST_PEOPLE = 300

_NEAR_CONFIDENCE = 0.2
_SAFE_LOGIT = float(logit(0.13))
_TRIAL_SIZE = (192, 128)


def gives_yolo_rows(outputs: Sequence[Tensor]) -> bool:
    return len(outputs) == 1 and outputs[0].ndim == 3 and outputs[0].shape[1] == _ROW != outputs[0].shape[2]


class Yolo:
    def __init__(self, network: ImageNetwork) -> None:
        self.network = network
        self.models: tuple[str, ...] = (f"yolo:{network.file_name}",)
        self.side = max(network.size or [_SIDE])
        outputs = network.tried(_TRIAL_SIZE)
        if network.is_tflite or not gives_yolo_rows(outputs):
            raise ModelError(
                f"{network.file_name} is not a YOLO pose model exported to ONNX: that gives 1x{_ROW}xN, "
                f"and this gives {in_words(*(output.shape for output in outputs))}."
            )
        self._score_maps, self._largest_stride = _score_maps(network, outputs[0][0, 4])

    def find(self, pixels: Pixels, confidence: float = _CONFIDENCE) -> list[Person]:
        """Best first. Every joint counts as given, whatever its own score."""
        letterbox = self._letterbox(size_of(pixels))
        with torch.no_grad():
            rows = self.network(letterbox.of_pixels(pixels, self.network.device))[0][0].T.cpu().numpy()
        rows = rows[rows[:, 4] > confidence].astype(float)
        boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
        best = cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, 4].tolist(), confidence, _SUPPRESSION_OVERLAP)
        people = []
        for row in rows[list(best[:_MOST_PEOPLE])]:
            joints = row[5:].reshape(-1, 3)
            xy = letterbox.cells().to_photo(joints[:, :2]).clip(0, size_of(pixels))
            people.append(Person(Keypoints(COCO_JOINTS, xy, np.maximum(joints[:, 2], 1e-6)), score=row[4]))
        return people

    def sightings(self, pixels: Pixels, boxes: Sequence[Box]) -> list[tuple[str, Person]]:
        return [(self.models[0], person) for person in self.find(pixels, _NEAR_CONFIDENCE)]

    def evidence(self, shot: Shot) -> tuple[Tensor, float]:
        """The anchors' scores. The branches for boxes and joints are not run."""
        letterbox = self._letterbox(shot.size)
        maps = self.network(letterbox.of_shot(shot), self._score_maps)
        grids = (letterbox.cells((one.shape[3], one.shape[2])).through(shot.frame) for one in maps)
        counted = on_hidden_people(np.concatenate([cell_centres(grid) for grid in grids]), shot)
        logits = torch.cat([one.flatten() for one in maps])
        if not counted.any():
            return 0 * logits.sum(), HIDDEN
        logits = logits[torch.from_numpy(counted)]
        return soft_maximum(logits), logits.max().item() - _SAFE_LOGIT

    def _letterbox(self, size: Size) -> Letterbox:
        multiple = None if self.network.size else self._largest_stride
        return Letterbox.of(size, self.network.size or (_SIDE, _SIDE), _GREY_LEVEL, multiple)


def _score_maps(network: ImageNetwork, scores: Tensor) -> tuple[list[str], int]:
    """The convolutions that give the scores' logits, from fine to coarse, and the coarsest one's stride."""
    width, height = network.size or _TRIAL_SIZE
    names = network.convolutions()
    maps = {
        name: value
        for name, value in zip(names, network.tried(_TRIAL_SIZE, names), strict=True)
        if value.shape[1] == 1 and value.shape[2] * width == value.shape[3] * height
    }
    ordered = sorted(maps, key=lambda name: -maps[name].numel())
    ours = torch.cat([scores[:0], *(maps[name].flatten() for name in ordered)]).sigmoid()
    if ours.shape != scores.shape or not torch.allclose(ours, scores, rtol=1e-2, atol=1e-7):
        raise ModelError(f"{network.file_name} has YOLO pose's output, but no layers that give its scores.")
    return ordered, width // maps[ordered[-1]].shape[3]
