"""How closely our MediaPipe Pose follows the real one: python -m benchmarks.port FOLDER"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.support.real_mediapipe import RealMediaPipe
from bodyveil.estimators.mediapipe.pose import VARIANTS, MediaPipePose
from bodyveil.measures.kept import outline_kept
from bodyveil.measures.rates import Rate
from bodyveil.photos.frames import Box, Pixels, size_of
from bodyveil.photos.photo import read_photo


@dataclass(frozen=True)
class Agreement:
    found_or_not: Rate
    joint_distances: list[float]
    """For each photo, the mean over the joints as a share of the person's size."""
    outline_overlaps: list[float]


def agreement(photos: Sequence[Pixels], variant: str, real: RealMediaPipe) -> Agreement:
    port, same, distances, overlaps = MediaPipePose(variant), [], [], []
    for pixels in photos:
        theirs, ours = real.find(pixels, variant), port.find(pixels)
        same.append(bool(theirs) == bool(ours))
        if theirs and ours:
            distances.append(
                np.linalg.norm(theirs.keypoints.xy - ours[0].keypoints.xy, axis=1).mean() / theirs.size
            )
            overlaps.append(outline_kept(theirs, ours[0], Box(0, 0, *size_of(pixels))))
    return Agreement(Rate.of(same), distances, overlaps)


if __name__ == "__main__":
    photos = [read_photo(path).pixels for path in sorted(Path(sys.argv[1]).iterdir())]
    with RealMediaPipe() as real:
        for variant in VARIANTS:
            result = agreement(photos, variant, real)
            median, tail = np.percentile(result.joint_distances, [50, 95])
            overlap = np.median(result.outline_overlaps)
            print(
                f"{variant}: same found or not {result.found_or_not}; joint distance median {median:.3%}, "
                f"95th percentile {tail:.3%}; silhouette overlap median {overlap:.3f}"
            )
