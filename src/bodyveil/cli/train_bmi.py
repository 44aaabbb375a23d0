import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from bodyveil.cli.shell import Device, Seed, say, with_progress

_TABLE = "Reading the table"


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def command(
    dataset: Annotated[
        Path,
        typer.Argument(
            metavar="DATASET",
            help="A CSV table of photos with BMI, or with height and weight; or its folder.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The safetensors file to write.")
    ],
    recipe: Annotated[
        str, typer.Option(metavar="head|alexnet", help="A head on a frozen backbone, or the paper's AlexNet.")
    ] = "head",
    crop: Annotated[str, typer.Option(metavar="face|body|whole", help="What the model is shown.")] = "face",
    backbone: Annotated[
        str | None, _option("NAME", "head: a hub model or its folder. Default: facebook/dinov2-small.")
    ] = None,
    pixels: Annotated[
        int | None, _option("N", "head: the crop's side. Default: what suits the backbone.")
    ] = None,
    imagenet: Annotated[
        Path | None, _option("FILE", "alexnet: torchvision's ImageNet weights. Default: from scratch.")
    ] = None,
    epochs: Annotated[int | None, _option("N", "alexnet: passes over the photos. Default: 10.")] = None,
    photos: Annotated[
        Path | None, _option("DIR", "Where the photos are. Default: by the table.", _TABLE)
    ] = None,
    photo_column: Annotated[str | None, _option("NAME", "The column that names the photos.", _TABLE)] = None,
    person_column: Annotated[str | None, _option("NAME", "The column that says who is who.", _TABLE)] = None,
    units: Annotated[str | None, _option("metric|imperial", "For numbers with no unit.", _TABLE)] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace MODEL if it exists.")] = False,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Train a BMI model, and test it on people whom it never saw. Run it again to resume."""
    from bodyveil.studies.datasets.bmi import read_dataset

    data = read_dataset(dataset, photos, photo_column, person_column, units)

    from bodyveil.studies.train_bmi import train_bmi

    training = train_bmi(
        data,
        output,
        recipe=recipe.lower(),
        crop=crop.lower(),  # type: ignore[arg-type]
        backbone=backbone,
        pixels=pixels,
        imagenet=imagenet,
        epochs=epochs,
        seed=seed,
        device=device,
        overwrite=overwrite,
        progress=with_progress,
        say=partial(say, error=True),
    )
    say(json.dumps(training.to_json()) if as_json else training.describe())
