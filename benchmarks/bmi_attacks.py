"""How often each BMI attack lands in range, and how much it changes, on the saved PNG.

python -m benchmarks.bmi_attacks LABELS.csv PHOTOS [--count N] [--attacks NAME...] [--targets NAME...]
"""

import numpy as np

from benchmarks.support.bmi_photos import parser_for, reported_photos
from bodyveil.attacks.bmi import Range
from bodyveil.attacks.bmi.paper import DEFAULT_STEP
from bodyveil.estimators.bmi.catalog import DEFAULT_NAME, bmi_estimator
from bodyveil.measures.rates import Rate
from bodyveil.studies.reproduce_bmi.trials import Trial, l2_ratios, run_trial, summarise

ATTACKS = {
    "paper": {"method": "paper"},
    "minimal": {},
    "paper-half-step": {"method": "paper", "step": DEFAULT_STEP / 2},
    "paper-double-step": {"method": "paper", "step": DEFAULT_STEP * 2},
    "linf": {"norm": "linf"},
    "l0": {"norm": "l0"},
    "robust": {"robust": True},
    "query": {"method": "query"},
    **{region: {"region": region} for region in ("face", "skin", "glasses", "makeup")},
}


def describe(trials: list[Trial]) -> str:
    summary = summarise(trials)
    needed = [trial for trial in trials if trial.needed_change]
    lines = [f"in range {summary.reached}; unchanged {summary.unchanged}; noise {summary.noise}"]
    lines.append(f"of those that needed a change {Rate.of(trial.ok for trial in needed)}")
    if moved := [trial.figures for trial in needed if trial.ok]:
        names = ("l2_levels", "max_change_levels", "changed_values", "ssim", "steps")
        medians = ", ".join(f"{name} {np.median([figures[name] for figures in moved]):.4g}" for name in names)
        lines.append(
            f"medians: {medians}, depth {summary.median_depth:.2f}, CPU s {summary.median_cpu_seconds:.1f}"
        )
    if any("bmi_after_upload" in trial.figures for trial in trials):
        held = Rate.of(trial.figures.get("bmi_after_upload") in Range.of(trial.target) for trial in needed)
        lines.append(f"of those that needed a change, in range after upload {held}")
    lines += [f"failed on photo {trial.subject}: {trial.message}" for trial in trials if not trial.ok]
    return "\n    ".join(lines)


def main() -> None:
    parser = parser_for(__doc__, count=60)
    parser.add_argument("--attacks", nargs="+", choices=ATTACKS, default=["paper", "minimal"])
    parser.add_argument("--targets", nargs="+", default=["healthy", "obese"])
    parser.add_argument("--model", default=DEFAULT_NAME)
    arguments = parser.parse_args()
    subjects, estimator = reported_photos(arguments), bmi_estimator(arguments.model)
    compared: list[Trial] = []
    for attack in arguments.attacks:
        for target in arguments.targets:
            trials = [
                run_trial(i, subject, target, estimator, **ATTACKS[attack])
                for i, subject in enumerate(subjects)
            ]
            print(f"{attack}, {target}: {describe(trials)}", flush=True)
            compared += trials if attack in ("paper", "minimal") else []
    for targets in (*([target] for target in arguments.targets), arguments.targets):
        if ratios := l2_ratios([trial for trial in compared if trial.target in targets]):
            quartiles = np.percentile(ratios, [25, 50, 75]).round(3)
            print(f"L2 of minimal/paper, {' and '.join(targets)}: quartiles {quartiles}, {len(ratios)} pairs")


if __name__ == "__main__":
    main()
