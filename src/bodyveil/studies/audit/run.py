"""An audit from start to finish."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bodyveil.errors import DataError, ModelError, UsageError
from bodyveil.estimators.tensors import choose_device, to_image
from bodyveil.measures.kept import JOINT_TOLERANCE
from bodyveil.photos.folders import PathLike
from bodyveil.studies.audit.cases import Case, cases_of, size_for, split, strangers
from bodyveil.studies.audit.feed import Feed
from bodyveil.studies.audit.fine_tune import BATCH
from bodyveil.studies.audit.goals import Displace, Land, Shift, usual_tolerance
from bodyveil.studies.audit.hardening import harden, require_trainable
from bodyveil.studies.audit.loading import ModelLike, load_model
from bodyveil.studies.audit.model import Model, ModelFault
from bodyveil.studies.audit.page import page_of
from bodyveil.studies.audit.results import FINE_TUNED, Audit
from bodyveil.studies.audit.settings import AuditSettings
from bodyveil.studies.audit.setup import setup_of
from bodyveil.studies.audit.sources import Columns, DataLike, Source, Sources, read_sources
from bodyveil.studies.audit.substitute import StandIn, stand_in_of
from bodyveil.studies.audit.trials import Opponent, Trial
from bodyveil.studies.progress import Progress, unseen

_MOST_TRAINING_PICTURES = 5000


def audit(
    model: ModelLike,
    dataset: DataLike,
    output: PathLike | None = None,
    *,
    labels: Any = None,
    train_on: DataLike | None = None,
    surrogate: ModelLike | None = None,
    device: str | torch.device = "auto",
    progress: Progress = unseen,
    **options: Any,
) -> Audit:
    """Attacks a regressor or a keypoint model, with and without defences, and writes a report to `output`.

    `model` takes a batch of RGB pictures from 0 to 1. `dataset` is a folder, a table, a COCO keypoint file,
    a list of photos or a batch. `options` are the fields of `AuditSettings`, `Feed` and `Columns`.
    """
    settings, feed, columns = _sorted_out(options)
    if train_on is not None and not settings.fine_tune:
        raise UsageError("--train-on is for --fine-tune.")
    folder, chosen = None if output is None else Path(output), choose_device(device)
    # The caller's random state and gradient mode are neither used nor changed.
    with (
        torch.random.fork_rng([chosen] if chosen.type == "cuda" else []),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        torch.manual_seed(settings.seed)
        loaded = load_model(model, feed, chosen)
        sources = read_sources(dataset, columns, folder, labels)
        training = None if train_on is None else read_sources(train_on, Columns(), folder)
        if loaded.size is None:
            loaded = replace(loaded, feed=replace(loaded.feed, size=size_for(sources.items)))
        if folder:
            folder.mkdir(parents=True, exist_ok=True)  # fails now, and not after the work
        found = _Run(settings, sources, progress).audit(model, loaded, training, surrogate, folder)
    found = replace(found, setup=setup_of(found, sources, training, columns, surrogate))
    if folder is None:
        return found
    return replace(found, page=page_of(found).write(folder, "audit", found.to_json()))


def _sorted_out(options: dict[str, Any]) -> tuple[AuditSettings, Feed, Columns]:
    kinds: tuple[Any, ...] = AuditSettings, Feed, Columns
    known = [[field.name for field in fields(kind)] for kind in kinds]
    if unknown := [name for name in options if not any(name in names for names in known)]:
        choices = ", ".join(name for names in known for name in names)
        raise UsageError(f"Unknown option {unknown[0]!r}. The options are: {choices}.")
    settings, feed, columns = (
        kind(**{name: options[name] for name in names if name in options})
        for kind, names in zip(kinds, known, strict=True)
    )
    return settings, feed, columns


class _Run:
    def __init__(self, settings: AuditSettings, sources: Sources, progress: Progress) -> None:
        self.settings, self.sources, self.progress = settings, sources, progress
        self.skipped, self.notes = list(sources.skipped), list(sources.notes)

    def audit(
        self,
        source: ModelLike,
        model: Model,
        training: Sources | None,
        surrogate: ModelLike | None,
        folder: Path | None,
    ) -> Audit:
        settings, random = self.settings, np.random.default_rng(self.settings.seed)
        judged, trained = split(self.sources, settings.count, random, settings.fine_tune and not training)
        cases = self._read(judged, settings.count, model, "Reading photos")
        model = model.introduced([to_image(case.pixels, model.device) for case in cases])
        cases, near = self._answered(model, cases)
        goal = Land(settings.target) if settings.target else near
        opponent = Opponent.of(
            model, goal, settings, cases, _stand_ins(surrogate, model, cases), self.progress
        )
        if settings.fine_tune:
            require_trainable(opponent)
            if training:
                trained = strangers(training, self.sources, cases, random)
            pictures = self._training_pictures(trained, model, cases)

        trials = self._each(cases, opponent.trial, "Attacking")
        broken, hardening = len(cases) - len(trials), None
        if settings.fine_tune:
            hardening = harden(source, opponent, near, pictures, folder, self.progress)
            self.notes += hardening.notes
            trials = self._against_hardened(hardening.model, opponent, trials)
        return Audit(opponent, trials, {}, self.skipped, broken, self.notes, hardening)

    def _read(self, sources: Sequence[Source], count: int, model: Model, label: str) -> list[Case]:
        before, count = len(self.skipped), min(count, len(sources))
        cases = list(self.progress(islice(cases_of(sources, model, self.skipped), count), count, label))
        if not cases:
            raise DataError(f"No photo can be used. {'; '.join(self.skipped[before:][:3])}")
        return cases

    def _answered(self, model: Model, cases: list[Case]) -> tuple[list[Case], Shift | Displace]:
        """The cases that there is something to attack in, and how far their answers may move."""
        with torch.no_grad():
            answers = self._each(
                cases,
                lambda case: (case, model(to_image(case.pixels, model.device)).values),
                "Asking the model",
            )
        settings, cases = self.settings, [case for case, _ in answers]
        if model.joints:
            if settings.target:
                raise UsageError(f"--target is for a regressor, and {model.name} gives keypoints.")
            if (tolerance := settings.tolerance or JOINT_TOLERANCE) >= 1:
                raise UsageError(
                    "For keypoints the tolerance is a share of the person's size, such as 0.05, not "
                    f"{tolerance:g}."
                )
            return cases, Displace(model.joints, model.size, tolerance, settings.most_kept)
        near = Shift(settings.tolerance or usual_tolerance([values.item() for _, values in answers]))
        if settings.target:
            cases = [case for case, values in answers if values.item() not in settings.target]
            if not cases:
                raise DataError(
                    f"Every photo's answer is in {settings.target} already, so there is nothing to attack."
                )
            if inside := len(answers) - len(cases):
                self.notes.append(
                    f"{inside} more photos were in {settings.target} already, and were left out."
                )
        elif settings.tolerance is None:
            self.notes.append(
                f"The tolerance of {near.tolerance:g} was chosen from the answers' size and spread. Give "
                "your own with --tolerance."
            )
        return cases, near

    def _training_pictures(self, trained: Sequence[Source], model: Model, cases: Sequence[Case]) -> list:
        count = min(self.settings.tune_steps * BATCH, _MOST_TRAINING_PICTURES)
        judged = {case.pixels.tobytes() for case in cases}
        read = self._read(trained, count, model, "Reading photos to train on") if trained else []
        pictures = [case.pixels for case in read if case.pixels.tobytes() not in judged]
        if not pictures:
            raise DataError("Every photo to train on is also judged. Fine-tuning needs photos of its own.")
        if not self.sources.knows_people:
            self.notes.append(
                "Fine-tuning saw other photos, but perhaps of the same people: the data does not say who is "
                "who."
            )
        return pictures

    def _against_hardened(self, hardened: Model, original: Opponent, trials: Sequence[Trial]) -> list[Trial]:
        cases, guide = [trial.case for trial in trials], original.gradient.guide
        assert guide is not None
        regresses = not original.bout(cases[0], "kind").clean.at_peaks
        stand_ins = [stand_in_of(guide, hardened)] if regresses else []
        opponent = Opponent.of(hardened, original.goal, self.settings, cases, stand_ins, self.progress)
        if opponent.gradient.state != original.gradient.state:
            self.notes.append(f"After fine-tuning: {opponent.gradient}")
        by_case = {id(trial.case): trial for trial in trials}

        def with_hardened(case: Case) -> Trial:
            trial = by_case[id(case)]
            standing = opponent.defended(case, FINE_TUNED, trial.plain.best)
            return replace(trial, defended=trial.defended | {FINE_TUNED: standing})

        return self._each(cases, with_hardened, "Attacking the fine-tuned model")

    def _each(self, cases: Sequence[Case], work: Callable[[Case], Any], label: str) -> list:
        """A model that fails on one picture, forward or backward, costs only that one."""
        done = []
        for case in self.progress(cases, len(cases), label):
            try:
                done.append(work(case))
            except (ModelFault, RuntimeError) as fault:
                self.skipped.append(
                    f"{case.source.name}: {label.lower()}, {str(fault).partition(chr(10))[0]}"
                )
        if not done:
            raise ModelError(f"The model failed on every photo. {self.skipped[-1]}")
        return done


def _stand_ins(surrogate: ModelLike | None, model: Model, cases: Sequence[Case]) -> list[StandIn]:
    if surrogate is None:
        return []
    loaded = load_model(surrogate, Feed(), model.device)
    loaded = replace(loaded, feed=replace(loaded.feed, size=loaded.size or model.size))
    image = functional.interpolate(to_image(cases[0].pixels, model.device), loaded.size[::-1], mode="area")
    return [stand_in_of(loaded.introduced([image]), model)]
