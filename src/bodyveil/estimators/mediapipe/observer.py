"""MediaPipe Pose as something to hide from. Its three sizes share one detector, so that is the target."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bodyveil.estimators.evidence import soft_maximum
from bodyveil.estimators.mediapipe.pose import VARIANTS, MediaPipePose, crop_for
from bodyveil.estimators.protocols import Shot
from bodyveil.photos.frames import Box, Pixels
from bodyveil.photos.people import Person

# The makers' thresholds are 0.5. Another program's resizing moves a score a little, so near misses count.
_NEAR_DETECTION = 0.4
_NEAR_PRESENCE = 0.1
_SAFE_LOGIT = -0.55


class MediaPipeObserver:
    def __init__(self, device: str | torch.device = "auto") -> None:
        self.poses = [MediaPipePose(variant, device) for variant in VARIANTS]
        self.detector = self.poses[0].detector
        self.models = tuple(pose.name for pose in self.poses)
        self.side = self.detector.side

    def sightings(self, pixels: Pixels, boxes: Sequence[Box]) -> list[tuple[str, Person]]:
        """Of every detection, not only the best: a second choice is one setting away from being reported."""
        crops = [crop_for(detection) for detection in self.detector.detect(pixels, _NEAR_DETECTION)]
        read = ((pose.name, pose.read(pixels, crop, _NEAR_PRESENCE)) for crop in crops for pose in self.poses)
        return [(name, person) for name, person in read if person is not None]

    def evidence(self, shot: Shot) -> tuple[Tensor, float]:
        letterbox = self.detector.letterbox(shot.size)
        anchors = letterbox.through(shot.frame).to_photo(self.detector.anchors)
        counted = shot.changing.holds(anchors)
        for person in shot.others:
            counted &= ~person.head_box.grown(1).holds(anchors)
        for person in shot.hidden:
            counted |= person.head_box.grown(0.25).holds(anchors)
        counted[0] = True  # keeps the loss defined where only other people fill the shot
        logits = self.detector.logits(shot.cut(letterbox))[0, torch.from_numpy(counted)]
        return soft_maximum(logits), logits.max().item() - _SAFE_LOGIT
