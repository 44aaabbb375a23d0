"""What megapixels cost: the same photos at their own size and enlarged, with the models loaded."""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.speed.inputs import enlarged, unseen
from benchmarks.speed.timing import heading, row, timed

PHOTOS = 12


def run(coco: Path, scratch: Path) -> None:
    small, base = unseen(coco, "solo", PHOTOS), None
    heading("Size", "Protected", "Mean seconds", "Over the small photos", "Peak, MB")
    for megapixels in (None, 12, 48):
        photos = [enlarged(photo, megapixels, scratch) for photo in small] if megapixels else small
        done = timed(sys.executable, "-m", "benchmarks.speed.calls", "standard", photos[0], *photos)
        seconds, passed = np.transpose([json.loads(line) for line in done.output.splitlines()[1:]])
        base = base or seconds.mean()
        size = f"{megapixels} MP" if megapixels else "Small"
        row(
            size,
            f"{passed.sum():.0f} of {PHOTOS}",
            seconds.mean(),
            seconds.mean() / base,
            round(done.peak_mb),
        )
