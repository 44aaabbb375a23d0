"""MediaPipe's single-shot detectors, for poses and faces: letterbox, anchors and weighted suppression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from bodyveil.estimators.graphs.compiled.graph import CompiledGraph
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.graphs.softened import softened
from bodyveil.estimators.mediapipe.sampling import sample
from bodyveil.estimators.tensors import to_image
from bodyveil.photos.frames import Box, Frame, Pixels, Size, size_of

_SUPPRESSION_OVERLAP = 0.3


@dataclass(frozen=True)
class Detection:
    score: float
    box: Box
    points: np.ndarray
    """The detector's own few keypoints, in the photo's pixels."""


class Detector:
    def __init__(
        self, graph: Graph, side: int, anchors: Sequence[tuple[int, int]], device: torch.device
    ) -> None:
        """`side` is that of the square input; `anchors` gives each layer's stride and anchors for a cell."""
        self.graph, self.side, self.device = graph.to(device), side, device
        layers = []
        for stride, count in anchors:
            cells = np.arange(stride / 2, side, stride)
            layers.append(np.stack(np.meshgrid(cells, cells), -1).reshape(-1, 2).repeat(count, 0))
        self.anchors = np.concatenate(layers)

    def letterbox(self, size: Size) -> Frame:
        """The network's view of a photo: all of it, centred between black bars."""
        return Frame.square(np.array(size) / 2, max(size), self.side)

    def logits(self, letterboxed: Tensor) -> Tensor:
        """Batch x anchors, for a search: right to about 0.1, with a gradient that holds over nearby crops."""
        return self._softened(letterboxed * 2 - 1, self.graph.outputs[1:])[0][..., 0]

    @cached_property
    def _softened(self) -> Graph:
        return CompiledGraph(softened(self.graph), rough=True)

    def detect(self, pixels: Pixels, threshold: float = 0.5) -> list[Detection]:
        """Best first."""
        frame = self.letterbox(size_of(pixels))
        with torch.no_grad():
            outputs = self.graph(to_image(sample(pixels, frame), self.device) * 2 - 1)
        regressed, logits = (output[0].cpu().numpy() for output in outputs)
        scores = expit(logits[:, 0])
        ranked = np.flatnonzero(scores >= threshold)
        ranked = ranked[np.argsort(-scores[ranked], kind="stable")]
        pairs = regressed[ranked].reshape(len(ranked), regressed.shape[1] // 2, 2)
        centres, halves = pairs[:, :1], pairs[:, 1:2] / 2
        points = np.concatenate([centres - halves, centres + halves, pairs[:, 2:]], 1)
        return _suppress(scores[ranked], frame.to_photo(points + self.anchors[ranked, None]))


def _suppress(scores: np.ndarray, points: np.ndarray) -> list[Detection]:
    """The best box absorbs those that overlap it, weighted by score. Points 0 and 1 are its corners."""
    boxes = [Box(*corners.ravel().tolist()) for corners in points[:, :2]]
    remaining, detections = list(range(len(scores))), list[Detection]()
    while remaining and len(detections) < 100:  # a damaged detector sees someone at every anchor
        best = remaining[0]
        group = [i for i in remaining if i == best or boxes[best].overlap(boxes[i]) > _SUPPRESSION_OVERLAP]
        mean = np.average(points[group], 0, scores[group])
        detections.append(Detection(float(scores[best]), Box(*mean[:2].ravel().tolist()), mean[2:]))
        remaining = [i for i in remaining if i not in group]
    return detections
