"""From the user's choices to a written report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from bodyveil.errors import UsageError
from bodyveil.estimators.catalog import pose_estimator
from bodyveil.estimators.protocols import HeatmapEstimator
from bodyveil.studies.progress import Progress, unseen
from bodyveil.studies.reproduce_shape.conclusions import Conclusion, conclude
from bodyveil.studies.reproduce_shape.effects import Trials
from bodyveil.studies.reproduce_shape.experiments import Experiment
from bodyveil.studies.reproduce_shape.gallery import gallery
from bodyveil.studies.reproduce_shape.observer import FITS
from bodyveil.studies.reproduce_shape.page import Findings, page
from bodyveil.studies.reproduce_shape.plan import EXHAUSTIVE, QUICK, Plan
from bodyveil.studies.reproduce_shape.subjects import Sample, gather
from bodyveil.studies.reproduce_shape.tables import conditions


@dataclass(frozen=True)
class Reproduction:
    report: Path
    """The HTML page. Every trial is in the JSON file beside it."""
    conclusions: Sequence[Conclusion]
    data: str

    def describe(self) -> str:
        lines = [f"On {self.data}:"]
        for each in self.conclusions:
            if each.fit != "keypoints":
                lines.append(f"- {each.claim}: {each.verdict}; {each.ours_text}")
        return "\n".join([*lines, f"The report is {self.report}"])


def reproduce_shape(
    output: Path | str,
    *,
    data: Path | str | None = None,
    smpl: Path | str | None = None,
    model: str | HeatmapEstimator = "mediapipe",
    quick: bool = False,
    exhaustive: bool = False,
    people: int | None = None,
    plan: Plan | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    progress: Progress = unseen,
) -> Reproduction:
    """Writes shape.html and shape.json into `output`.

    `data` is 3DPW's folder or a folder of photos; without it, bodies are rendered. `smpl` is an SMPL file as
    the body model or, for 3DPW, the folder of the male and female ones. `plan` replaces the presets.
    """
    plan = _chosen_plan(plan, quick, exhaustive, people)
    estimator = pose_estimator(model, device) if isinstance(model, str) else model
    data_path, smpl_path = (None if path is None else Path(path) for path in (data, smpl))
    sample = gather(data_path, smpl_path, estimator, plan.people, np.random.default_rng(seed))
    Path(output).mkdir(parents=True, exist_ok=True)  # now, so that a wrong folder costs no experiments
    findings = find(sample, estimator, plan, seed, progress)
    report = page(findings).write(Path(output), "shape", _numbers(findings))
    return Reproduction(report, findings.conclusions, f"{len(sample.subjects)} {sample.description}")


def _chosen_plan(plan: Plan | None, quick: bool, exhaustive: bool, people: int | None) -> Plan:
    if quick and exhaustive:
        raise UsageError("Choose quick or exhaustive, not both.")
    if people is not None and people < 1:
        raise UsageError(f"The experiments need at least 1 person, not {people}.")
    plan = plan or (QUICK if quick else EXHAUSTIVE if exhaustive else Plan())
    return replace(plan, people=people or plan.people)


def find(sample: Sample, estimator: HeatmapEstimator, plan: Plan, seed: int, progress: Progress) -> Findings:
    experiments = [
        Experiment(subject, estimator, plan, seed + i) for i, subject in enumerate(sample.subjects)
    ]
    for index, experiment in progress(enumerate(experiments), len(experiments), "Attacking people"):
        experiment.run(index, len(experiments))
    trials = [trial for experiment in experiments for trial in experiment.trials]
    curves = [curve for experiment in experiments for curve in experiment.curves]
    conclusions = conclude(trials, curves, sample.has_truth)
    galleries = _galleries(experiments, progress)
    return Findings(sample, estimator.name, plan, seed, trials, curves, galleries, conclusions)


def _galleries(experiments: Sequence[Experiment], progress: Progress) -> dict[str, Figure]:
    """As in the paper, of the person nearest to the mean body and of the one furthest from it."""
    distances_mm = [experiment.error_mm("silhouette", None) for experiment in experiments]
    chosen, galleries = dict.fromkeys([int(np.argmin(distances_mm)), int(np.argmax(distances_mm))]), {}
    for index in progress(chosen, len(chosen), "Drawing examples"):
        experiment = experiments[index]
        caption = f"{experiment.subject.name}, {distances_mm[index]:.1f} mm from the mean body."
        galleries[caption] = gallery(experiment, list(experiment.examples()))
    return galleries


def _numbers(findings: Findings) -> dict[str, Any]:
    def record(item: Any) -> dict[str, Any]:
        return asdict(item) | {"edit": item.edit and str(item.edit)}

    return {
        "data": findings.sample.description,
        "has_true_shapes": findings.sample.has_truth,
        "people": [subject.name for subject in findings.sample.subjects],
        "left_out": findings.sample.left_out,
        "model": findings.detector,
        "seed": findings.seed,
        "plan": asdict(findings.plan),
        "conclusions": [asdict(each) | {"verdict": each.verdict} for each in findings.conclusions],
        "summary": {
            fit: {
                name: {"error_mm": asdict(some.error()), "change_mm": asdict(some.change())}
                for name, some in conditions(Trials(findings.trials, fit)).items()
            }
            for fit in FITS
        },
        "trials": [record(trial) for trial in findings.trials],
        "curves": [record(curve) for curve in findings.curves],
    }
