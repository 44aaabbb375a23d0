"""The paper's Figure 1: photos before and after, with the change between them. Eyes are covered."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure

from bodyveil.estimators.mediapipe.faces import face_detector
from bodyveil.measures.faces import largest_face
from bodyveil.photos.frames import Box, Frame, Pixels, shrunk, size_of
from bodyveil.studies.reproduce_bmi.trials import Trial

COLUMNS = 8
_SHOWN_LEVELS = 2
_EYE_LANDMARKS = [159, 386]


def gallery(trials: Sequence[Trial], device: torch.device) -> Figure:
    """Up to eight of `trials`, spread from the lowest estimate to the highest."""
    ranked = sorted((trial for trial in trials if trial.views), key=lambda trial: trial.figures["bmi_before"])
    chosen = [
        ranked[i] for i in np.linspace(0, len(ranked) - 1, min(COLUMNS, len(ranked))).round().astype(int)
    ]
    figure = Figure((0.5 + 1.4 * len(chosen), 5.3), layout="constrained")
    grid = figure.subplots(3, len(chosen), squeeze=False)
    for column, trial in zip(grid.T, chosen, strict=True):
        assert trial.views
        (before, after), figures = trial.views, trial.figures
        change = np.interp(after.astype(int) - before, (-_SHOWN_LEVELS, _SHOWN_LEVELS), (0, 255))
        before, after = covered([before, after], device)
        pictures = before, change.round().astype(np.uint8), after
        titles = (
            f"{figures['bmi_before']:.2f}",
            f"({figures['max_change_levels']}, {figures['l2_levels']:.1f})",
            "lost"
            if figures["bmi_after"] is None
            else f"{figures['bmi_after']:.2f}{'' if trial.ok else ' failed'}",
        )
        for axes, picture, title in zip(column, pictures, titles, strict=True):
            axes.imshow(picture, interpolation="nearest")
            axes.set(xticks=[], yticks=[])
            axes.set_title(title, fontsize=10)
    for axes, label in zip(grid[:, 0], ("(a) f(X)", "(b) δ: (L∞, L2)", "(c) f(X + δ)"), strict=True):
        axes.set_ylabel(label)
    return figure


def covered(pictures: Sequence[Pixels], device: torch.device) -> list[Pixels]:
    """A black bar over all eyes in the first picture, in each. If none are found, all is made coarse."""
    first = pictures[0]
    padded = Frame.square(np.array(size_of(first)) / 2, 1.6 * max(size_of(first)), face_detector(device).side)
    found = face_detector(device).detect(padded.cut(first))
    eyes = [(padded.to_photo(face.points[:2]), padded.scale * face.box.width) for face in found]
    if (face := largest_face(first, device)) and face.mesh is not None:
        eyes.append((face.mesh[_EYE_LANDMARKS], face.side))
    if not eyes:
        return [
            cv2.resize(shrunk(each, 12), size_of(each), interpolation=cv2.INTER_NEAREST).astype(np.uint8)
            for each in pictures
        ]
    results = [picture.copy() for picture in pictures]
    for pair, width in eyes:
        reach = np.array([0.22, 0.11]) * width
        for result in results:
            result[Box(*(pair.min(0) - reach), *(pair.max(0) + reach)).slices] = 0
    return results
