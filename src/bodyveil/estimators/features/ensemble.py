"""Middle layers of varied networks. A change that moves all of them tends to mislead unknown networks too."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from bodyveil.estimators.features.detr import detr_backbone
from bodyveil.estimators.features.dinov2 import Dinov2
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.mediapipe.pose import CROP_SIDE, VARIANTS, MediaPipePose, pose_detector
from bodyveil.estimators.scalings import imagenet_normalised
from bodyveil.estimators.weights import hub_folder

_STRIDE = 16
_DINOV2_LAYERS, _DINOV2_SIDE = 5, 168


@dataclass(frozen=True)
class Features:
    side: int
    of: Callable[[Tensor], Tensor]
    """A square image to its map, 1 x channels x rows x columns."""


@cache
def feature_ensemble(device: torch.device) -> tuple[Features, ...]:
    """Pose networks, an object detector's backbone and a transformer, all from their makers."""
    detector, resnet = pose_detector(device), detr_backbone(hub_folder("facebook/detr-resnet-50")).to(device)
    dinov2 = Dinov2(hub_folder("facebook/dinov2-small"), _DINOV2_SIDE).to(device)
    dinov2.layers = _DINOV2_LAYERS
    of_detector = _middle(detector.graph, detector.side, device)
    return (
        *(
            Features(CROP_SIDE, _middle(MediaPipePose(variant, device).network, CROP_SIDE, device))
            for variant in VARIANTS
        ),
        Features(detector.side, lambda image: of_detector(2 * image - 1)),
        Features(224, lambda image: resnet(imagenet_normalised(image))[0]),
        Features(
            _DINOV2_SIDE,
            lambda image: dinov2(imagenet_normalised(image))[:, 1:].mT.unflatten(
                2, (_DINOV2_SIDE // dinov2.patch, -1)
            ),
        ),
    )


def _middle(graph: Graph, side: int, device: torch.device) -> Callable[[Tensor], Tensor]:
    """The last residual sum before the network shrinks its maps to less than a sixteenth."""
    computed = {node.output for node in graph.nodes}
    sums = [node.output for node in graph.nodes if len(node.inputs) == 2 and computed.issuperset(node.inputs)]
    sides = [value.shape[-1] for value in graph(torch.zeros(1, 3, side, side, device=device), sums)]
    name = sums[next(index for index, width in enumerate(sides) if width < side // _STRIDE) - 1]
    return lambda image: graph(image, [name])[0]
