"""Which widths of a person can be seen, and what another body would measure there in the same pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.skeleton import JOINT
from bodyveil.measures.outline.drawn import Drawn, apparent_scales
from bodyveil.measures.outline.edges import edges_of, probability_at
from bodyveil.measures.outline.sections import Layout, Sections, layout_of
from bodyveil.photos.frames import Box, Size
from bodyveil.photos.people import Silhouette

TOLERANCE = 0.05
FEWEST_SECTIONS = 3
"""For a band to count as visible."""
FEWEST_BANDS = 3
"""A left and a right limb count as one."""
TELLING_BANDS = ("hips", "waist", "chest", "shoulders", "thigh")
"""One of these must be among them: forearms and calves alone say little about a body."""

_LEAST_SIDE_ON = 0.6
_PROFILE = np.sin(np.radians(50))
_CLEAR_M = 0.015
_GAP_M, _NEIGHBOUR_M = 0.025, 0.04
"""To the next part and the next person. A silhouette runs together across narrower gaps."""
_ONE_LIMB_M, _ALIKE_M = 0.16, 0.03
_BODY_SHARES, _HEAD_SHARES = (0.65, 1.45), (0.8, 1.2)
"""Of the person's own fitted width. An outline beyond them is that of hair, a bag or whatever hides them."""


@dataclass(frozen=True)
class Comparison:
    ratios: dict[str, float]
    """For each visible band, its width over the wanted width; NaN if it can no longer be measured."""
    section_ratios: np.ndarray
    half_length: bool = False
    """The photo ends at the hips or above. Two telling bands are then most of what it shows."""

    @property
    def enough(self) -> bool:

        kinds = {band.removeprefix("left ").removeprefix("right ") for band in self.ratios}
        telling = len(kinds.intersection(TELLING_BANDS))
        return (telling >= 1 and len(kinds) >= FEWEST_BANDS) or (telling >= 2 and self.half_length)

    @property
    def missed(self) -> list[str]:
        return [band for band, ratio in self.ratios.items() if not abs(ratio - 1) <= TOLERANCE]

    def worse(self, other: "Comparison") -> "Comparison":
        """For each band, whichever of two readings by one gauge is further off."""
        pairs = {band: np.array([ratio, other.ratios[band]]) for band, ratio in self.ratios.items()}
        return replace(self, ratios={band: float(two[abs(two - 1).argmax()]) for band, two in pairs.items()})


@dataclass(frozen=True, repr=False)
class Gauge:
    """Lines across one person, and the widths that a given body has on them. It is set once, by the pose."""

    layout: Layout
    sections: Sections
    size: Size
    wanted: np.ndarray
    """In pixels."""
    visible: np.ndarray
    """Which sections can be measured: both of their ends are in the open."""
    own: Drawn
    other: Drawn
    """The person's fitted body, and the given one."""
    misfits: np.ndarray
    """The person's outline over their fitted body's, visible or not; NaN where the two are unrelated."""

    def widths(self, silhouette: Silhouette) -> np.ndarray:
        """In pixels, from the silhouette alone. NaN where a section is not visible."""
        return np.where(self.visible, np.diff(edges_of(silhouette, self.sections, self.size))[:, 0], np.nan)

    def compare(self, silhouette: Silhouette | None) -> Comparison:
        """A band's width is the median over its sections, so that one fold of cloth does not decide."""
        ratios = self.widths(silhouette) / self.wanted if silhouette else np.full(len(self.wanted), np.nan)
        by_band = {}
        for band in dict.fromkeys(self.layout.bands[self.visible].tolist()):
            own = ratios[self.visible & (self.layout.bands == band)]
            measured = own[np.isfinite(own)]
            by_band[band] = float(np.median(measured)) if 2 * len(measured) > len(own) else np.nan
        hips = self.sections.centres[self.layout.named("hips")]
        return Comparison(by_band, ratios, half_length=not Box(0, 0, *self.size).holds(hips).all())


def gauge_for(
    body: Body,
    camera: Camera,
    silhouette: Silhouette,
    shape: np.ndarray,
    size: Size,
    others: Sequence[Silhouette] = (),
) -> Gauge:
    """The gauge for `shape` in the pose of `body`, which was fitted to the silhouette.

    `size` is the photo's, which the camera's canvas may exceed. `others` are the people around.
    """
    layout = layout_of(body.model)
    own, other = Drawn.of(body, camera), Drawn.of(body.with_shape(shape), camera)
    sections, edges = own.sections, edges_of(silhouette, own.sections, size)

    low, high = np.where(layout.named("head")[:, None], _HEAD_SHARES, _BODY_SHARES).T
    shares, middles = (edges[:, 1] - edges[:, 0]) / own.spans, edges.mean(1)
    explained = (low < shares) & (shares < high) & (abs(middles - own.edges.mean(1)) < 0.4 * own.spans)

    # Shoulders are measured over the arms, as a tailor does. So are the trunk, and legs that lie together,
    # unless a gap would open or close between the parts: no warp can do that.
    overhangs_m = np.maximum(own.overhangs_m, other.overhangs_m).max(1)
    alike = (abs(own.overhangs_m - other.overhangs_m) < _ALIKE_M).all(1)
    joined = (layout.named("trunk", "leg") & alike) | layout.named("shoulders")
    visible = explained & (overhangs_m < np.where(joined, _ONE_LIMB_M, _CLEAR_M))
    visible &= (sections.side_on > _LEAST_SIDE_ON) & ~layout.named("crown")
    if abs(body.bone_rotations[JOINT["head"], 2, 0]) > _PROFILE:  # from nose to nape is no face's width
        visible &= ~layout.named("face")
    visible &= _open(silhouette, sections, edges, _GAP_M)
    visible &= _open(other.silhouette, other.sections, other.edges, _GAP_M / 2)
    for neighbour in others:
        visible &= _open(neighbour, sections, edges, _NEIGHBOUR_M)
    visible &= (layout.bands[:, None] == layout.bands) @ visible.astype(int) >= FEWEST_SECTIONS

    lines = replace(sections, centres=sections.at(np.where(visible, middles, 0)[:, None])[:, 0])
    scales = apparent_scales(body, camera, own, silhouette) / other.sections.pixels_per_metre
    wanted = scales * np.where(visible, other.spans, other.sections.widths)
    return Gauge(layout, lines, size, wanted, visible, own, other, np.where(explained, shares, np.nan))


def _open(silhouette: Silhouette, sections: Sections, edges: np.ndarray, gap_m: float) -> np.ndarray:
    """Where the silhouette is absent at this distance beyond both edges."""
    beside = np.nan_to_num(edges) + np.outer(sections.pixels_per_metre, [-gap_m, gap_m])
    return probability_at(silhouette, sections.at(beside)).max(1) < 0.3
