"""Runs every attack and control on one person, and fits a body after each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch

from bodyveil.attacks.keypoints import Add, Edit, Flip, KeypointSettings, Remove
from bodyveil.attacks.keypoints.attack import obstacle_to
from bodyveil.attacks.keypoints.edits import distances
from bodyveil.attacks.keypoints.search import Attempt, attempts, best_of, noise_like, rms_inside
from bodyveil.attacks.keypoints.settings import Scope
from bodyveil.attacks.keypoints.sighting import Sighting, miss, seen_above, sight
from bodyveil.bodies.measurements import bmi_of
from bodyveil.estimators.protocols import HeatmapEstimator
from bodyveil.estimators.tensors import to_image
from bodyveil.measures.kept import JOINT_TOLERANCE
from bodyveil.measures.shape_error import shape_error_mm
from bodyveil.photos.frames import Pixels, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import read_photo
from bodyveil.photos.samples import is_grey
from bodyveil.protection.protect import protect
from bodyveil.studies.reproduce_shape import paper
from bodyveil.studies.reproduce_shape.observer import Shapes, Subject, fit_shapes, with_silhouette
from bodyveil.studies.reproduce_shape.plan import FLIPS, REMOVALS, Plan, dealt

Kind = Literal["clean", "mean body", "synthetic", "local", "global", "hide"]
SCOPES: tuple[Scope, ...] = ("local", "global")


@dataclass(frozen=True)
class Reading:
    """What one fit made of one photo. A failed fit answers with the mean body."""

    error_mm: float
    change_mm: float
    """From the error of the same fit on the clean photo."""
    bmi: float | None
    """None if the fit failed."""
    true_bmi: float


@dataclass(frozen=True)
class Trial:
    subject: str
    actor: str
    kind: Kind
    edit: Edit | None
    readings: dict[str, Reading]
    noise: bool = False
    """The control of the trial of the same kind and edit: changes as large, in random directions."""
    achieved: bool | None = None
    """Do the decoded keypoints show the edit? For `hide`, was the photo called protected?"""
    steps: int = 0


@dataclass(frozen=True)
class Curve:
    """The attacked map's height at the attacked place, before the first step and after each."""

    subject: str
    actor: str
    scope: Scope
    edit: Edit
    rms_in_mask: list[float]
    rms_in_photo: list[float]
    activation: list[float]


@dataclass(frozen=True)
class Example:
    title: str
    pixels: Pixels
    sighting: Sighting
    shapes: Shapes


@dataclass
class Experiment:
    subject: Subject
    estimator: HeatmapEstimator
    plan: Plan
    seed: int
    trials: list[Trial] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)
        self.clean = fit_shapes(self.subject, self.subject.person)
        true_shape = self.subject.true_shape
        self.truth = self.clean if true_shape is None else dict.fromkeys(self.clean, true_shape)

    def run(self, index: int, people: int) -> None:
        person, plan = self.subject.person, self.plan
        self._record("clean", None, self.clean)
        self._record("mean body", None, dict.fromkeys(self.clean, self.subject.model.mean_shape))
        for edit in self._possible([*REMOVALS, *FLIPS]):
            edited = replace(person, keypoints=edit.on_keypoints(person.keypoints))
            self._record("synthetic", edit, fit_shapes(self.subject, edited))

        traced = [Remove(joint) for joint in dealt(plan.curve_joints, plan.curve_share, index, people)]
        local: list[Edit] = [*dealt(REMOVALS, plan.removal_share, index, people), *traced]
        local += dealt(plan.flips, plan.flip_share, index, people)
        for edit in self._possible(dict.fromkeys(local)):
            self._attack(edit, "local", trace=edit in traced)
        for removal in self._possible(traced):
            self._attack(removal, "global", trace=True)
        for addition in self._possible([self._addition(removal.joint) for removal in traced]):
            for scope in SCOPES:
                self._trace(addition, scope, list(self._attempts(addition, scope)))
        self._hide()

    def examples(self) -> Iterator[Example]:
        """The attacks of the paper's Figure 10."""
        person, pixels = self.subject.person, self.subject.pixels
        yield Example("original", pixels, sight(self.estimator, pixels, person), self.clean)
        for edit in self._possible((Remove("right_hip"), Flip("right_hip", paper.HEAD))):
            for scope in SCOPES:
                best = best_of(self._attempts(edit, scope))
                title = f"{scope} {type(edit).__name__.lower()}, {'' if best.miss < 1 else 'not '}achieved"
                yield Example(title, best.pixels, best.sighting, self._fit(best.pixels, best.sighting))

    def error_mm(self, fit: str, shape: np.ndarray | None) -> float:
        model = self.subject.model
        return shape_error_mm(model, model.mean_shape if shape is None else shape, self.true_shape(fit))

    def true_shape(self, fit: str) -> np.ndarray:
        shape = self.truth[fit]
        assert shape is not None  # a photo whose clean fit fails is never a subject
        return shape

    def _possible(self, edits: Iterable[Edit]) -> list[Edit]:
        person, size = self.subject.person, size_of(self.subject.pixels)
        return [edit for edit in edits if not obstacle_to(edit, self.estimator, person, size)]

    def _addition(self, joint: str) -> Add:
        """At another joint's place, which is what half of a flip asks for."""
        keypoints = self.subject.person.keypoints.pick([other for other in paper.JOINTS if other != joint])
        return Add(joint, *self.random.choice(keypoints.xy[keypoints.confidence > 0]).tolist())

    def _attempts(self, edit: Edit, scope: Scope) -> Iterator[Attempt]:
        settings, pixels = KeypointSettings(scope=scope, max_steps=self.plan.max_steps), self.subject.pixels
        return attempts(self.estimator, pixels, self.subject.person, edit, settings, is_grey(pixels))

    def _attack(self, edit: Edit, scope: Scope, trace: bool) -> None:
        tried = self._attempts(edit, scope)
        best = best_of(self._trace(edit, scope, list(tried)) if trace else tried)
        shapes = self._fit(best.pixels, best.sighting)
        self._record(scope, edit, shapes, achieved=best.miss < 1, steps=best.steps)
        self._control(scope, edit, best.pixels)

    def _hide(self) -> None:
        result = protect(self.subject.pixels, seed=self.seed, device=str(self.estimator.device))
        # A photo that could not be protected counts as posted unchanged.
        pixels = read_photo(result.encoded).pixels if result.ok and result.encoded else self.subject.pixels
        sighting = sight(self.estimator, pixels, self.subject.person)
        self._record("hide", None, self._fit(pixels, sighting), achieved=result.ok)
        self._control("hide", None, pixels)

    def _control(self, kind: Kind, edit: Edit | None, attacked: Pixels) -> None:
        person, noisy = self.subject.person, noise_like(self.subject.pixels, attacked, self.random)
        sighting = sight(self.estimator, noisy, person)
        achieved = edit and miss(edit, person, sighting, seen_above(self.estimator)) < 1
        self._record(kind, edit, self._fit(noisy, sighting), noise=True, achieved=achieved)

    def _fit(self, pixels: Pixels, sighting: Sighting) -> Shapes:
        return fit_shapes(
            self.subject, sighting.person and with_silhouette(self.estimator, pixels, sighting.person)
        )

    def _record(self, kind: Kind, edit: Edit | None, shapes: Shapes, **facts: Any) -> None:
        model, readings = self.subject.model, {}
        for fit, shape in shapes.items():
            error_mm = self.error_mm(fit, shape)
            clean_mm = self.trials[0].readings[fit].error_mm if self.trials else error_mm
            bmi = None if shape is None else bmi_of(model, shape)
            readings[fit] = Reading(error_mm, error_mm - clean_mm, bmi, bmi_of(model, self.true_shape(fit)))
        self.trials.append(Trial(self.subject.name, self.subject.actor, kind, edit, readings, **facts))

    def _trace(self, edit: Edit, scope: Scope, tried: list[Attempt]) -> list[Attempt]:
        clean, person = self.subject.pixels, self.subject.person
        everywhere = np.ones(clean.shape[:2], bool)
        states = [(clean, person)] + [
            (attempt.pixels, attempt.sighting.person or person) for attempt in tried
        ]
        rms_in_mask = [0.0] + [attempt.rms for attempt in tried]
        rms_in_photo = [rms_inside(everywhere, clean, pixels) for pixels, _ in states]
        activation = [self._activation(edit, *state) for state in states]
        self.curves.append(
            Curve(self.subject.name, self.subject.actor, scope, edit, rms_in_mask, rms_in_photo, activation)
        )
        return tried

    def _activation(self, edit: Edit, pixels: Pixels, now: Person) -> float:
        with torch.no_grad():
            heatmaps = self.estimator.heatmaps(to_image(pixels, self.estimator.device), now)
        frame, person = heatmaps.frame, self.subject.person
        cells = distances(frame.size, frame.to_view(edit.places(person.keypoints)))
        near = cells <= max(JOINT_TOLERANCE * person.size / frame.scale, 1)
        return float(heatmaps.maps[edit.rows(self.estimator.joints)[0]].cpu().numpy()[near].max(initial=0))
