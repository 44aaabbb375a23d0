from pathlib import Path
from typing import Annotated

import typer

from bodyveil.cli.attack_keypoints import PoseModel
from bodyveil.cli.shell import Device, OutputFolder, Seed, say, with_progress


def command(
    output: OutputFolder,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="3DPW, or a folder of photos. By default, bodies are rendered."),
    ] = None,
    smpl: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Your SMPL file or, for 3DPW, the folder of the male and female ones."
        ),
    ] = None,
    model: PoseModel = "mediapipe",
    quick: Annotated[bool, typer.Option("--quick", help="Fewer people and attacks: a few minutes.")] = False,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Every attack on every person: hours.")
    ] = False,
    people: Annotated[
        int | None, typer.Option(help="How many people. By default 24, or 8 with --quick.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Make the shape-privacy paper's Table 1 and Figures 7 to 10, with controls, as one report."""
    from bodyveil.studies.reproduce_shape import reproduce_shape

    reproduction = reproduce_shape(
        output,
        data=data,
        smpl=smpl,
        model=model,
        quick=quick,
        exhaustive=exhaustive,
        people=people,
        seed=seed,
        device=device,
        progress=with_progress,
    )
    say(reproduction.describe())
