"""The paper's Figures 7, 8 and 9, from our trials."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from bodyveil.attacks.keypoints import Add, Remove
from bodyveil.photos.keypoints import BONES
from bodyveil.studies.reproduce_shape import paper
from bodyveil.studies.reproduce_shape.effects import Trials
from bodyveil.studies.reproduce_shape.experiments import SCOPES, Curve, Trial
from bodyveil.studies.reproduce_shape.observer import FITS
from bodyveil.studies.reproduce_shape.plan import FLIPS

KINDS = {"synthetic": "synthetic", "local": "adversarial"}

_RISE_COLOURS = colormaps["RdBu_r"].with_extremes(bad="0.85")
_LEFT_SIDE = {
    "shoulder": (0.22, 1.4),
    "elbow": (0.42, 1.24),
    "wrist": (0.54, 1.04),
    "hip": (0.14, 0.88),
    "knee": (0.17, 0.48),
    "ankle": (0.19, 0.08),
}
_STICK_FIGURE = {paper.HEAD: (0.0, 1.68)} | {
    f"{side}_{joint}": (sign * x, y)
    for joint, (x, y) in _LEFT_SIDE.items()
    for side, sign in (("left", 1), ("right", -1))
}


def label(joint: str) -> str:
    return "head (nose)" if joint == paper.HEAD else joint.replace("_", " ")


def flip_matrices(trials: Sequence[Trial]) -> Figure:
    figure, labels = Figure((11, 9.5), layout="constrained"), [label(joint) for joint in paper.JOINTS]
    for row, (fit, fit_title) in zip(figure.subplots(2, 2), FITS.items(), strict=True):
        for axes, (kind, title) in zip(row, KINDS.items(), strict=True):
            rises, tried = np.full((len(labels), len(labels)), np.nan), Trials(trials, fit).of(kind)
            for flip in FLIPS:
                first, second = flip.rows(paper.JOINTS)
                rises[first, second] = rises[second, first] = tried.of(kind, [flip]).change().mean
            norm = CenteredNorm(halfrange=np.nanmax(np.append(abs(rises), 1)))
            figure.colorbar(
                axes.imshow(rises, _RISE_COLOURS, norm), shrink=0.8, label="change of the error, mm"
            )
            axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=8)
            axes.set_yticks(range(len(labels)), labels, fontsize=8)
            axes.set_title(f"{title}; {fit_title}", fontsize=10)
    return figure


def joint_effects(trials: Sequence[Trial]) -> Figure:
    panels = {}
    for kind, title in KINDS.items():
        papers = paper.REMOVAL_MM[kind]
        panels[f"the paper\n{title} removal"] = [papers[joint] - paper.CLEAN_MM for joint in paper.JOINTS]
        for fit, fit_title in FITS.items():
            tried = Trials(trials, fit).of(kind)
            removals = [[Remove(joint)] for joint in paper.JOINTS]
            flips = [[flip for flip in FLIPS if joint in (flip.first, flip.second)] for joint in paper.JOINTS]
            for noun, groups in (("removal", removals), ("flips", flips)):
                panels[f"{fit_title}\n{title} {noun}"] = [
                    tried.of(kind, edits).change().mean for edits in groups
                ]
    figure = Figure((12, 5.6), layout="constrained")
    norm = CenteredNorm(halfrange=np.nanmax(np.abs(list(panels.values()))))
    for axes, (title, rises) in zip(figure.subplots(2, 5).flat, panels.items(), strict=True):
        _stick_figure(axes, np.array(rises), norm)
        axes.set_title(title, fontsize=9)
    figure.colorbar(
        figure.axes[0].collections[0], ax=figure.axes, shrink=0.6, label="change of the error, mm"
    )
    return figure


def _stick_figure(axes: Axes, rises: np.ndarray, norm: CenteredNorm) -> None:
    for bone in BONES:
        axes.plot(*np.transpose([_STICK_FIGURE[joint] for joint in bone]), color="0.7", zorder=1)
    x, y = np.transpose([_STICK_FIGURE[joint] for joint in paper.JOINTS])
    sizes = 25 + 250 * np.nan_to_num(abs(rises)) / norm.halfrange
    axes.scatter(x, y, sizes, rises, cmap=_RISE_COLOURS, norm=norm, edgecolors="0.3", plotnonfinite=True)
    for across, up, rise in zip(x, y, rises, strict=True):
        text = "" if np.isnan(rise) else f"{rise:+z.1f}"
        axes.text(across + np.copysign(0.22, across), up, text, ha="center", va="center", fontsize=7)
    axes.set(xlim=(-0.85, 0.85), ylim=(-0.12, 1.85), aspect="equal")
    axes.set_axis_off()


def activation_curves(curves: Sequence[Curve]) -> Figure:
    figure = Figure((11, 7), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    colours = dict(zip(paper.JOINTS, colormaps["tab20"](range(len(paper.JOINTS))), strict=True))
    traced = {curve.edit.rows(paper.JOINTS)[0] for curve in curves}
    for row, edit, verb in zip(grid, (Remove, Add), ("removing", "adding"), strict=True):
        of_edit = [curve for curve in curves if isinstance(curve.edit, edit)]
        for axes, scope in zip(row, SCOPES, strict=True):
            for index, (joint, colour) in enumerate(colours.items()):
                own = [c for c in of_edit if c.scope == scope and c.edit.rows(paper.JOINTS) == [index]]
                axes.plot(*_mean_curve(own), color=colour, label=label(joint) if index in traced else None)
            axes.locator_params("x", nbins=5)
            axes.set_title(f"{verb} a keypoint, {scope}", fontsize=10)
        if ends := [curve.rms_in_mask[-1] for curve in of_edit if curve.scope == "local"]:
            row[1].axvline(np.mean(ends), color="tab:blue", linewidth=5, alpha=0.3)
    figure.supxlabel("root mean square change inside the mask, from 0 to 1", fontsize=10)
    figure.supylabel("height of the joint's map at the attacked place", fontsize=10)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center", fontsize=8)
    return figure


def _mean_curve(curves: Sequence[Curve]) -> tuple[np.ndarray, np.ndarray]:
    """Step by step. A run that has stopped stays where it ended."""
    steps = max((len(curve.activation) for curve in curves), default=0)
    total = np.zeros((2, steps))
    for curve in curves:
        total += np.pad(
            [curve.rms_in_mask, curve.activation], [(0, 0), (0, steps - len(curve.activation))], "edge"
        )
    rms, activation = total / max(len(curves), 1)
    return rms, activation
