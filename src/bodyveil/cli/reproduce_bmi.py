from pathlib import Path
from typing import Annotated

import typer

from bodyveil.cli.shell import Device, OutputFolder, Seed, say, with_progress


def command(
    output: OutputFolder,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A dataset as train-bmi reads it, or a folder of photos. Default: rendered people.",
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="face-bmi, or a file from train-bmi. Default with --data: face-bmi.")
    ] = None,
    photos: Annotated[
        int, typer.Option(metavar="N", help="How many photos, at about 10 CPU seconds each.")
    ] = 16,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Make the BMI paper's Figures 1, 2 and 3, with our numbers beside its own, as one report."""
    from bodyveil.studies.reproduce_bmi import reproduce_bmi

    reproduction = reproduce_bmi(
        output, data=data, model=model, photos=photos, seed=seed, device=device, progress=with_progress
    )
    say(reproduction.describe())
