"""The paper's Figure 10: attacked photos, what the model finds in them, and the fitted body's error."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.spatial import procrustes

from bodyveil.attacks.keypoints.sighting import seen_above
from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.model import BodyModel
from bodyveil.bodies.render import lit_fragments
from bodyveil.bodies.sample import framed
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import BONES
from bodyveil.studies.reproduce_shape import paper
from bodyveil.studies.reproduce_shape.experiments import Example, Experiment

_FIT = "silhouette"
_COLUMNS = 5
_ERROR_COLOURS = ScalarMappable(Normalize(0, 20), colormaps["turbo"])
_MARKED = {"right_hip": "red", paper.HEAD: "cyan"}


def gallery(experiment: Experiment, examples: Sequence[Example]) -> Figure:
    figure, model = Figure((11.5, 5.6), layout="constrained"), experiment.subject.model
    photos, bodies = figure.subplots(2, _COLUMNS, height_ratios=(3, 2))
    for above, below, example in zip(photos, bodies, examples, strict=False):
        _photo(above, example, seen_above(experiment.estimator))
        shape = example.shapes[_FIT]
        below.imshow(
            _painted(model, model.mean_shape if shape is None else shape, experiment.true_shape(_FIT))
        )
        failure = "fit failed; mean body: " if shape is None else ""
        below.set_title(f"{failure}{experiment.error_mm(_FIT, shape):.1f} mm", fontsize=9)
    for axes in figure.axes:
        axes.set_axis_off()
    figure.colorbar(_ERROR_COLOURS, ax=list(bodies), extend="max", label="error, mm")
    return figure


def _photo(axes: Axes, example: Example, threshold: float) -> None:
    height, width = example.pixels.shape[:2]
    axes.imshow(example.pixels, extent=(0, width, height, 0))
    axes.autoscale(False)
    for person in example.sighting.everyone:
        colour = "lime" if person is example.sighting.person else "orange"
        for ends in map(person.keypoints.pick, BONES):
            if ends.confidence.min() > threshold:
                axes.plot(*ends.xy.T, color=colour, linewidth=1.2)
        for joint, mark in _MARKED.items():
            if person.keypoints.pick([joint]).confidence[0] > threshold:
                axes.plot(*person.keypoints[joint], "o", color=mark, markersize=4)
    axes.set_title(example.title, fontsize=9)


def _painted(model: BodyModel, shape: np.ndarray, true_shape: np.ndarray) -> np.ndarray:
    camera, picture = Camera((260, 260), 1000), np.ones((260, 260, 3))
    body = framed(Body(model, shape), camera, 0.95)
    fragments, brightness = lit_fragments(body, camera, Frame.whole(camera.size))
    errors_mm = fragments.blend(_misses_mm(model.rest_vertices(shape), model.rest_vertices(true_shape)))
    picture[fragments.rows, fragments.columns] = _ERROR_COLOURS.to_rgba(errors_mm)[:, :3] * brightness
    return picture.clip(0, 1)


def _misses_mm(vertices: np.ndarray, true_vertices: np.ndarray) -> np.ndarray:
    """For each vertex, the distance whose mean is the shape error."""
    target, aligned, _ = procrustes(true_vertices, vertices)
    return (
        1000
        * np.linalg.norm(true_vertices - true_vertices.mean(0))
        * np.linalg.norm(aligned - target, axis=1)
    )
