"""The audit as a page."""

from bodyveil.measures.look import ssim
from bodyveil.measures.rates import Rate
from bodyveil.studies.audit import figures
from bodyveil.studies.audit.attacks import TITLES
from bodyveil.studies.audit.bout import DRAWS
from bodyveil.studies.audit.defences import DEFENCES
from bodyveil.studies.audit.goals import Displace
from bodyveil.studies.audit.results import Audit
from bodyveil.studies.audit.survival import CHANGES, ROUTES
from bodyveil.studies.audit.trials import Trial
from bodyveil.studies.audit.words import accuracy_in_words, levels, title_of
from bodyveil.studies.report import Report

_SHOWN = 5
_CHANNELS = {
    "saved": "The file itself",
    "upload": "Shrunk to 75%, JPEG 75",
    "trimmed": "Upload, up to 10% cut from each side",
    "mirrored": "Upload, flipped",
    "boxed": "Upload, cropped to the person plus 15%",
}


def page_of(audit: Audit) -> Report:
    report = Report(f"Robustness audit of {audit.opponent.model.name}")
    headline, *rest = audit.finding()
    report.lead(headline)
    report.bullets([*rest, *audit.notes])
    for section in (_attacks, _channels, _defences, _cases, _skipped, _repeating):
        section(report, audit)
    return report


def _attacks(report: Report, audit: Audit) -> None:
    report.heading("Success against budget")
    width, height = audit.opponent.model.size
    report.paragraph(
        f"Each photo was attacked as the model is shown it, at {width} x {height} pixels. Every change was "
        "saved "
        "as a PNG, decoded and put to the model again, and only that answer counts. A photo that falls to "
        "one "
        "attack counts under “Any attack” at that budget and all larger ones."
    )
    report.figure(
        figures.attack_curves(audit), "Bands are 95% intervals. A better attack can only raise the top curve."
    )
    rows = [("Any attack", None), *((TITLES[name], name) for name in reversed(audit.attacks))]
    report.table(
        ["Attack", *map(levels, audit.budgets)],
        (
            [title, *(_short(audit.rate(budget, attack)) for budget in audit.budgets)]
            for title, attack in rows
        ),
        f"Photos fooled, of {len(audit.trials)}, with Wilson's 95% interval, which takes them to be "
        "independent.",
    )
    report.paragraph(str(audit.opponent.gradient))
    if audit.opponent.is_random:
        report.paragraph(
            f"The model's answers vary by themselves. It counts as fooled on most of {DRAWS} fresh draws."
        )


def _short(rate: Rate) -> str:
    low, high = rate.interval
    return f"{rate.share:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def _channels(report: Report, audit: Audit) -> None:
    if not audit.changes:
        return
    report.heading("Survival through each channel")
    report.paragraph(
        f"Changes of {levels(audit.opponent.settings.main_budget)}, pushed well past the first success. The "
        "picture "
        "is posted at about the size that it has in its photo, and each answer is compared with the "
        "untouched "
        "picture's through the same channel. Where no person's box is known, the middle of the picture "
        "stands in."
    )
    report.table(
        ["Channel", "Steps", *(CHANGES[change] for change in audit.changes)],
        (
            [
                route,
                _CHANNELS.get(route, "That, then upload"),
                *(audit.survival(change, route) for change in audit.changes),
            ]
            for route in ROUTES
        ),
        "Photos fooled.",
    )


def _defences(report: Report, audit: Audit) -> None:
    report.heading("Defences" if audit.defences else "Accuracy")
    budget, names = audit.opponent.settings.main_budget, [None, *audit.defences]
    if audit.defences:
        report.figure(figures.defence_curves(audit), "Each defence against an attack that knows of it.")
        report.table(
            ["Defence", *map(levels, audit.budgets)],
            (
                [title_of(name), *(_short(audit.rate(one, None, name)) for one in audit.budgets)]
                for name in names
            ),
            f"Photos fooled by the best attack, of {len(audit.trials)}. Each is measured from the defended "
            "model's own untouched answer.",
        )
    measured = {name: audit.accuracy(name) for name in names}
    report.table(
        [
            "Defence",
            "Against the labels",
            "Against the undefended model",
            f"Fooled at {levels(budget)}: replayed",
            "By noise",
        ],
        (
            [
                title_of(name),
                accuracy_in_words(measured[name]["labels"]),
                name and accuracy_in_words(measured[name]["original"]),
                name and _short(audit.rate(budget, "unaware", name)),
                _short(audit.rate(budget, "noise", name)),
            ]
            for name in names
        ),
        "The cost on untouched photos, and the controls. “Replayed” is the smallest change that fooled the "
        "undefended model: a test with that alone flatters any defence. "
        f"{_how_measured(audit, measured[None]['labels'])}",
    )
    report.bullets(
        f"{DEFENCES[name].title}: attacked with {DEFENCES[name].knowing}."
        for name in audit.defences
        if name in DEFENCES
    )
    if audit.hardening:
        training, files = audit.hardening.training, " and ".join(path.name for path in audit.hardened)
        report.paragraph(
            "Fine-tuning took {steps} steps on {pictures} other photos, at a rate of {rate:.2g}. Its budget "
            "grows as the model copes, and reached {budget_reached:g} levels. ".format(**training)
            + "The result was attacked afresh."
            + (f" It is saved as {files}." if files else "")
        )


def _how_measured(audit: Audit, labels: dict | None) -> str:
    if isinstance(audit.opponent.goal, Displace):
        return "A labelled joint is right within 5% of the person's size."
    mean = (
        f" Always answering the labels' mean has an error of {labels['error_of_the_mean']:.3g}."
        if labels
        else ""
    )
    return (
        "The error is the mean absolute one. A slope near 0 means that the model has stopped telling photos "
        f"apart.{mean}"
    )


def _cases(report: Report, audit: Audit) -> None:
    ranked = audit.easiest_first()
    count = min(_SHOWN, (len(ranked) + 1) // 2)
    report.heading("The easiest and the hardest cases")
    for title, trials in (
        ("Easiest to fool", ranked[:count]),
        ("Hardest to fool", ranked[count:][::-1][:count]),
    ):
        if trials:
            columns = ["Photo", "Fooled at", "By", "Effect", "SSIM"]
            report.table(columns, (_case(audit, trial) for trial in trials), f"{title}.")
            if audit.opponent.settings.embed_photos:
                report.figure(
                    figures.gallery(trials), "In the table's order: untouched, attacked, and the change."
                )
    if not audit.opponent.settings.embed_photos:
        report.paragraph("This report holds no photo. To see these, give --embed-photos.")


def _case(audit: Audit, trial: Trial) -> list[object]:
    plain, goal = trial.plain, audit.opponent.goal
    verdict = plain.best
    if isinstance(goal, Displace):
        effect = f"{goal.kept(plain.clean, verdict.values):.0%} of joints kept"
    else:
        effect = f"{plain.clean:.4g} became {verdict.values:.4g}"
    winners = [title for name, title in TITLES.items() if plain.levels.get(name) == verdict.levels]
    fooled_at = levels(verdict.levels) if verdict.fooled else f"not within {audit.budgets[-1]}"
    return [
        trial.case.source.name,
        fooled_at,
        winners[-1] if verdict.fooled and winners else None,
        effect,
        f"{ssim(trial.case.pixels, verdict.pixels):.3f}",
    ]


def _skipped(report: Report, audit: Audit) -> None:
    if audit.skipped:
        report.heading("Not used")
        report.bullets(audit.skipped)


def _repeating(report: Report, audit: Audit) -> None:
    report.heading("To repeat it")
    report.paragraph(
        "On a CPU, these give the same result. The JSON beside this page holds every photo's figures."
    )
    for group, values in audit.setup.items():
        given = [
            (name.replace("_", " "), _plainly(value)) for name, value in values.items() if value is not None
        ]
        report.table([group.capitalize(), ""], given)


def _plainly(value: object) -> object:
    if isinstance(value, list | tuple):
        return ", ".join(str(_plainly(part)) for part in value) or "none"
    return f"{value:g}" if isinstance(value, float) else value
