"""`protect` over a folder, start-up and verdicts included, beside a pass of the real MediaPipe."""

import json
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed.inputs import unseen
from benchmarks.speed.timing import BODYVEIL, heading, row, timed
from benchmarks.support.real_mediapipe import RealMediaPipe
from bodyveil.photos.photo import read_photo

PHOTOS = 30
SEEDS = range(3)


def pass_seconds(photos: list[Path]) -> float:
    with RealMediaPipe() as real:
        for photo in photos * 3:
            real.find(read_photo(photo).pixels)
        return float(np.median(real.seconds[len(photos) :]))


def run(coco: Path, scratch: Path) -> None:
    photos, verdicts = unseen(coco, "solo", PHOTOS), {}
    heading(
        "Device", "Seed", "Protected", "Median SSIM", "Seconds a photo", "MediaPipe's pass, ms", "In passes"
    )
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        for seed in SEEDS:
            options = [f"--device={device}", f"--seed={seed}", "--json"]
            done = timed(*BODYVEIL, "protect", *photos, "-o", scratch / f"{device}-{seed}", *options)
            results, each, one_pass = (
                list(map(json.loads, done.output.splitlines())),
                done.seconds / PHOTOS,
                pass_seconds(photos),
            )
            statuses = verdicts[device, seed] = [result["status"] for result in results]
            ssim = np.median([result["change"]["ssim"] for result in results if result["change"]])
            row(
                device,
                seed,
                f"{statuses.count('protected')} of {PHOTOS}",
                f"{ssim:.3f}",
                each,
                1000 * one_pass,
                round(each / one_pass),
            )
    if torch.cuda.is_available():
        print(
            "\nThe same verdicts on both:",
            all(verdicts["cpu", seed] == verdicts["cuda", seed] for seed in SEEDS),
        )
    else:
        print("\nCUDA: there is no GPU here, so it was not measured.")
