"""Every feature through the command, Python and the page, in seconds by the clock."""

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks.speed.calls import FEATURES
from benchmarks.speed.inputs import enlarged, unseen
from benchmarks.speed.page import cold_and_warm
from benchmarks.speed.timing import BODYVEIL, heading, row, timed
from benchmarks.support.chromium import chromium

ONLY_SMALL = {"strong"}
"""Its search takes so long that the size of the photo is lost in it."""


def run(coco: Path, scratch: Path) -> None:
    print(f"`--help`: {median(timed(*BODYVEIL, '--help').seconds for _ in range(9)):.2f} s")
    alone = [
        timed(*BODYVEIL, "protect", photo, "-o", mkdtemp(dir=scratch)).seconds
        for photo in unseen(coco, "solo", 9)
    ]
    print(f"One photo from a cold start: a median of {median(alone):.2f} s, and {max(alone):.2f} at most\n")
    (small,), (group,) = unseen(coco, "solo", 1), unseen(coco, "groups", 1)
    photos = {
        "Small": small,
        "12 MP": enlarged(small, 12, scratch),
        "48 MP": enlarged(small, 48, scratch),
        "Group": group,
    }
    heading("Feature", "Photo", "Command", "Python, cold", "Warm", "Page, cold", "Warm", "Peak, MB", "Passed")
    with chromium() as browser:
        for name, feature in FEATURES.items():
            for label, photo in list(photos.items())[: 1 if name in ONLY_SMALL else None]:
                output = [] if name == "check" else ["-o", mkdtemp(dir=scratch)]
                command = timed(*BODYVEIL, *feature.arguments(), photo, *output)
                calls = timed(sys.executable, "-m", "benchmarks.speed.calls", name, photo, photo)
                (cold, _), (warm, passed) = map(json.loads, calls.output.splitlines())
                page = ["", ""] if "attack" in name else cold_and_warm(browser, feature, photo)
                row(
                    name,
                    label,
                    command.seconds,
                    cold,
                    warm,
                    *page,
                    round(command.peak_mb),
                    "Yes" if passed else "No",
                )
