"""The report's text, around its tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from bodyveil.studies.report import Report
from bodyveil.studies.reproduce_shape import figures, tables
from bodyveil.studies.reproduce_shape.conclusions import RULE, Conclusion
from bodyveil.studies.reproduce_shape.effects import Trials
from bodyveil.studies.reproduce_shape.experiments import Curve, Trial
from bodyveil.studies.reproduce_shape.observer import FITS
from bodyveil.studies.reproduce_shape.plan import Plan, copies
from bodyveil.studies.reproduce_shape.subjects import Sample


@dataclass(frozen=True)
class Findings:
    sample: Sample
    detector: str
    plan: Plan
    seed: int
    trials: Sequence[Trial]
    curves: Sequence[Curve]
    galleries: Mapping[str, Figure]
    """By caption."""
    conclusions: Sequence[Conclusion]


def page(findings: Findings) -> Report:
    report = Report("Body Shape Privacy in Images, reproduced")
    _setting(report, findings)

    report.heading("Which conclusions hold")
    report.paragraph(RULE)
    titles: dict[str | None, str] = {fit: f"The fit to {title}." for fit, title in FITS.items()}
    for fit, title in (titles | {None: "The attack on the pose model itself."}).items():
        report.table(
            *tables.conclusions_table([each for each in findings.conclusions if each.fit == fit]), title
        )

    report.heading("Attacks beside their controls")
    report.paragraph(
        "Change is from the clean fit of the same person. A failed fit answers with the mean body, and is "
        "left out of the leak, which compares the fit's BMI with the true one. Noise changes each pixel by "
        "as much as its attack did. An attack achieves its aim if the decoded keypoints show the edit; "
        "hide, if it calls the photo protected. Hide is made against MediaPipe Pose, and a photo that it "
        "cannot protect counts as unchanged."
    )
    for fit in FITS:
        report.table(*tables.controls_table(Trials(findings.trials, fit)), titles[fit])

    report.heading("Table 1: removing one keypoint")
    report.paragraph(
        "Ours is the clean error of everyone plus the mean change in those on whom the attack was tried, "
        "whether or not it achieved its aim. The paper prints an adversarial average of 1.37; its 13 "
        "values average 1.36."
    )
    for fit in FITS:
        report.table(*tables.removal_table(Trials(findings.trials, fit)), titles[fit])
    _figures(report, findings)
    if findings.sample.left_out:
        report.heading("Left out")
        report.bullets(findings.sample.left_out)
    return report


def _setting(report: Report, findings: Findings) -> None:
    sample, plan, people = findings.sample, findings.plan, len(findings.sample.subjects)
    models = ", ".join(dict.fromkeys(subject.model.name for subject in sample.subjects))
    report.bullets(
        [
            f"Data: {people} {sample.description}; {len(sample.left_out)} more were left out. "
            f"Seed {findings.seed}.",
            f"Pose model: {findings.detector}. Body model: {models}. Silhouettes come from MediaPipe Pose. "
            "The paper used 3DPW, the makers' OpenPose and SMPL, so a verdict here is about this setting.",
            "The fit sees the paper's 13 joints, with the nose standing in for the head top. The paper's "
            "fit is the one to keypoints and silhouette.",
            f"Adversarial attacks have the paper's settings, and at most {plan.max_steps} steps. Each "
            f"removal was tried on {copies(plan.removal_share, people)} of the people, and each of "
            f"{len(plan.flips)} flips on {copies(plan.flip_share, people)}. Synthetic attacks were tried on "
            "everyone. A joint that the model does not see in the clean photo is not attacked.",
            "Error is the mean distance between vertices at rest, after Procrustes alignment with scale. "
            "Brackets hold 95% intervals over people.",
        ]
    )


def _figures(report: Report, findings: Findings) -> None:
    report.heading("Figure 7: flipping two keypoints")
    report.figure(figures.flip_matrices(findings.trials), "Each panel has its own scale. Grey was not tried.")
    report.table(*tables.flip_table(findings.trials), "The flips for which the paper's text gives a number.")
    report.heading("Figure 8: which joints matter")
    report.figure(
        figures.joint_effects(findings.trials),
        "The change of the error when a joint is removed, or flipped with any other. The person faces the "
        "reader.",
    )
    report.heading("Figure 9: local against global")
    report.figure(
        figures.activation_curves(findings.curves),
        "The blue bar marks where the local attacks end. A keypoint is added at another joint's place. In "
        "the paper, local attacks finish by about 0.015, and global ones need 0.035.",
    )
    report.heading("Figure 10: examples")
    report.paragraph(
        "The right hip (red) is removed, or flipped with the head (blue). Green is the person as the model "
        "finds them, and orange anyone else. Below each photo is the fitted body, coloured by its error. "
        "In the paper, the global attack makes the model see several people, and the local one moves only "
        "the chosen joints."
    )
    for caption, figure in findings.galleries.items():
        report.figure(figure, caption)
