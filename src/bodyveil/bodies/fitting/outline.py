"""Matches the body's outline with a silhouette's, both ways, as a term of the objective."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.fitting.solver import geman_mcclure_slope
from bodyveil.bodies.model import Points
from bodyveil.bodies.raster import filled, rim_edges
from bodyveil.bodies.skeleton import PARTS
from bodyveil.photos.frames import Box, Frame
from bodyveil.photos.people import Silhouette

VIEW_PIXELS = 400
STRETCH_M = 0.10
"""Errors along this much of an outline count as one error."""
ERROR_RANGE_M = (0.0015, 0.03)
"""The outline's error is estimated from the misses: a millimetre or two for a clean mask, more for a coat."""
FAR_M = 0.05
FACING_M = 0.06
"""Two outline points that face 60 degrees apart match as badly as two that lie this far apart."""
HIDDEN_M = 0.03
"""The same, for a point of the body's outline that another part covers at present."""
_TRUST = {"head": 0.25, "neck": 0.4, "hand": 0.15, "foot": 0.25}
"""Hair, collars, fingers and shoes are not in the model."""
BARE_ERROR_M = 0.005
"""An outline with less error than this shows little hair or clothing, and those parts regain their trust."""
_TRUST_BY_PART = np.array([_TRUST.get(part.rpartition("_")[2], 1.0) for part in PARTS])


class Outline(NamedTuple):
    """Points along an outline, in the view's pixels."""

    xy: np.ndarray
    normals: np.ndarray
    """Of unit length, pointing outward."""
    lengths: np.ndarray
    """How much of the outline each point stands for."""


@dataclass(frozen=True)
class OutlineTerm:
    """Each vertex should project onto a line: the tangent of the silhouette where it was matched."""

    points: Points
    normals: np.ndarray
    levels: np.ndarray
    """normal . point, for points on the line, in the photo's pixels."""
    weights: np.ndarray
    camera: Camera

    def misses(self, body: Body) -> np.ndarray:
        """How far outside the silhouette each vertex lies, in pixels."""
        return self._misses(body.place(self.points))

    def energy(self, body: Body) -> float:
        return float(self.weights @ self.misses(body) ** 2)

    def add_to(self, curvature: np.ndarray, slope: np.ndarray, body: Body) -> None:
        placed = body.place(self.points)
        rows = body.derivatives(self.points, self.camera.gradients(placed, self.normals))
        weighted = rows.T * self.weights
        curvature += weighted @ rows
        slope += weighted @ self._misses(placed)

    def _misses(self, placed: np.ndarray) -> np.ndarray:
        return (self.camera.project(placed) * self.normals).sum(1) - self.levels


class Match(NamedTuple):
    term: OutlineTerm
    overlap: float
    """Intersection over union of the body and the silhouette, inside the photo."""
    gap_m: float
    """The mean distance between the two outlines. No point counts for more than FAR_M."""


class SilhouetteTarget:
    """A silhouette, resampled around a body that is already roughly in place."""

    def __init__(self, silhouette: Silhouette, body: Body, camera: Camera, margin_m: float) -> None:
        box = Box.around(camera.project(body.vertices)).clipped(camera.size)
        side = 1.3 * max(box.width, box.height, 1)
        self.view, self.camera = Frame.square(box.centre, side, VIEW_PIXELS), camera
        self.metre = float(camera.pixels_per_metre(body.position)) / self.view.scale
        self.margin = margin_m * self.metre
        self.probability = _resampled(silhouette, self.view)
        self.mask = self.probability > 0.5
        # Where the photo or the model's crop ends, the silhouette's edge is not the body's.
        self.known = _covered(Frame.whole(camera.size), self.view) & _covered(silhouette.frame, self.view)

    @cached_property
    def outline(self) -> Outline:
        contours, _ = cv2.findContours(self.mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        points = np.vstack([np.empty((0, 2), int), *(contour[::2, 0] for contour in contours)])
        column, row = points[self.known[points[:, 1], points[:, 0]]].T
        blurred = cv2.GaussianBlur(self.probability, (0, 0), 1.5)
        inward = np.stack([cv2.Sobel(blurred, -1, *axis)[row, column] for axis in ((1, 0), (0, 1))], axis=1)
        normals = -inward / np.maximum(np.linalg.norm(inward, axis=1, keepdims=True), 1e-9)
        # The level of one half lies between the last pixel inside and the next one out.
        beyond = map_coordinates(self.probability, [row + normals[:, 1], column + normals[:, 0]], order=1)
        inside = self.probability[row, column]
        step = ((inside - 0.5) / np.maximum(inside - beyond, 1e-3)).clip(0, 1) - self.margin
        xy = np.stack([column, row], axis=1) + 0.5 + step[:, None] * normals
        return Outline(xy, normals, np.full(len(xy), 2.2))

    def match(self, body: Body, reach_m: float = FAR_M, least_error_m: float = 0) -> Match:
        """Pairs each point of either outline with the nearest of the other that faces the same way.

        Pairs further apart than `reach_m` count less and less.
        """
        xy = self.view.to_view(self.camera.project(body.vertices))
        edges = rim_edges(body.model, xy)
        covered = filled(xy[edges], self.view.size)
        vertices, rim = _rim_points(xy, edges)
        column, row = (rim.xy + 1.5 * rim.normals).astype(int).clip(0, VIEW_PIXELS - 1).T
        hidden = covered[row, column]
        shown = np.flatnonzero(~hidden & self.known[row, column])

        places = self._places(rim, hidden)
        rim_gaps, nearest_seen = self._tree.query(places[shown])
        seen_gaps, nearest_rim = KDTree(places, balanced_tree=False).query(self._tree.data)
        ours = np.concatenate([shown, nearest_rim])
        theirs = np.concatenate([nearest_seen, np.arange(len(seen_gaps))])
        lengths_m = np.concatenate([rim.lengths[shown], self.outline.lengths]) / self.metre / 2
        trust = _TRUST_BY_PART[body.model.vertex_parts[vertices[ours]]]
        lengths_m *= trust
        apart_m = np.concatenate([rim_gaps, seen_gaps])
        across = ((rim.xy[ours] - self.outline.xy[theirs]) * self.outline.normals[theirs]).sum(1)
        misses_m = abs(across) / self.metre

        median_m = np.quantile(misses_m, 0.5, weights=lengths_m, method="inverted_cdf")
        error_m = np.clip(max(1.5 * median_m, least_error_m), *ERROR_RANGE_M)
        # Cauchy's weights: a bag or a fold of cloth should not bend the whole body.
        weights = geman_mcclure_slope(apart_m**2, reach_m) / (error_m**2 + (misses_m / 2) ** 2)
        weights /= trust ** max(1 - error_m / BARE_ERROR_M, 0)
        term = self._term(body, vertices[ours], theirs, weights * lengths_m / STRETCH_M)

        both, either = (covered & self.mask & self.known).sum(), ((covered | self.mask) & self.known).sum()
        gaps_m = np.minimum(misses_m + np.maximum(apart_m - 0.8 * FAR_M, 0), FAR_M)
        return Match(term, float(both / max(either, 1)), float(np.average(gaps_m, weights=lengths_m)))

    def _term(self, body: Body, vertices: np.ndarray, seen: np.ndarray, weights: np.ndarray) -> OutlineTerm:
        """One line for each vertex: the mean of all those that it was paired with."""
        unique, group = np.unique(vertices, return_inverse=True)
        totals = np.bincount(group, weights) + 1e-12
        pairs = np.hstack([self.outline.xy[seen], self.outline.normals[seen]])
        means = np.stack([np.bincount(group, weights * column) / totals for column in pairs.T], axis=1)
        on_line, normals = self.view.to_photo(means[:, :2]), means[:, 2:]
        in_pixels = totals / (self.metre * self.view.scale) ** 2
        return OutlineTerm(
            body.model.surface[unique], normals, (on_line * normals).sum(1), in_pixels, self.camera
        )

    def _places(self, outline: Outline, hidden: np.ndarray) -> np.ndarray:
        return np.column_stack([outline.xy / self.metre, FACING_M * outline.normals, HIDDEN_M * hidden])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._places(self.outline, np.zeros(len(self.outline.xy))))


def _rim_points(xy: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, Outline]:
    outward = (xy[edges[:, 1]] - xy[edges[:, 0]])[:, ::-1] * [-1, 1]
    vertices, ends = np.unique(edges, return_inverse=True)
    sums = np.zeros((len(vertices), 2))
    np.add.at(sums, ends, outward[:, None] / 2)
    lengths = np.linalg.norm(sums, axis=1) + 1e-9
    return vertices, Outline(xy[vertices], sums / lengths[:, None], lengths)


def _resampled(silhouette: Silhouette, view: Frame) -> np.ndarray:
    """Smoothed first if the silhouette is much finer than the view, so that its edge does not alias."""
    shrink = int(view.scale / silhouette.frame.scale)
    probability, frame = silhouette.probability, silhouette.frame
    if shrink > 1:
        size = (max(frame.size[0] // shrink, 1), max(frame.size[1] // shrink, 1))
        probability = cv2.resize(probability, size, interpolation=cv2.INTER_AREA)
        frame = Frame.whole(frame.size, size).through(frame)
    return view.within(frame).cut(probability, cv2.BORDER_REPLICATE)


def _covered(frame: Frame, view: Frame) -> np.ndarray:
    """The view's pixels that lie inside a frame, and not at the very edge of either."""
    corners = view.to_view(frame.to_photo(Box(0, 0, *frame.size).corners[[0, 1, 3, 2]]))
    inside = filled(np.stack([corners, np.roll(corners, 1, axis=0)], axis=1), view.size).astype(np.uint8)
    return cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=(0,)) > 0
