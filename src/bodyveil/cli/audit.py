import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer

from bodyveil.cli.shell import Device, Item, OutputFolder, Seed, say, with_progress

_GOAL, _GATE, _FEED = "What is tried", "Gating a release", "Feeding and reading the model"
_DATA, _DEFENCES = "Reading the data", "Defences"
_SECONDS_BETWEEN_LINES = 10


def _option(metavar: str, text: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _flag(name: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


def command(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="An .onnx or .tflite file, a file from train-bmi or from fine-tuning, face-bmi, "
            "mediapipe-lite (-full, -heavy), vitpose, yolo:FILE, movenet:FILE or openpose:FILE.",
        ),
    ],
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A folder of photos, a CSV table, or COCO keypoints.")
    ],
    output: OutputFolder,
    budgets: Annotated[
        str | None, _option("1,2,4", "Largest changes of a pixel, in levels. Default: 1,2,4,8,16.", _GOAL)
    ] = None,
    tolerance: Annotated[
        float | None,
        _option(
            "X",
            "How far an answer must move: in a regressor's unit, or for a joint as a share of the person's "
            "size (0.05).",
            _GOAL,
        ),
    ] = None,
    target: Annotated[
        str | None, _option("LOW:HIGH", "Or a range that it must land in, such as healthy.", _GOAL)
    ] = None,
    most_kept: Annotated[
        float | None, _option("SHARE", "Of the joints, for a model to be fooled. Default: a third.", _GOAL)
    ] = None,
    count: Annotated[
        int | None, _option("N", "Photos to judge, drawn at random. Default: 100.", _GOAL)
    ] = None,
    steps: Annotated[int | None, _option("N", "Gradient steps an attempt. Default: 20.", _GOAL)] = None,
    queries: Annotated[
        int | None, _option("N", "Queries an attempt, without a gradient. Default: 500.", _GOAL)
    ] = None,
    surrogate: Annotated[
        str | None, _option("MODEL", "A similar model, to transfer attacks from.", _GOAL)
    ] = None,
    quick: Annotated[
        bool, _flag("--quick", "Leave out the papers' attacks and the channels.", _GOAL)
    ] = False,
    fail_above: Annotated[
        str | None, _option("RATE", "Exit with 1 if more is fooled: 0.2 or 20%.", _GATE)
    ] = None,
    at_budget: Annotated[
        float | None, _option("LEVELS", "The budget of the gate and the finding.", _GATE)
    ] = None,
    defences: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "jpeg, blur, median, crops or none. Repeatable. Default: all four.",
            _DEFENCES,
            "--defence",
            "--defense",
        ),
    ] = None,
    fine_tune: Annotated[
        bool, _flag("--fine-tune", "Harden the model on other photos, judge it, and save it.", _DEFENCES)
    ] = False,
    train_on: Annotated[
        Path | None, _option("DATASET", "Photos to fine-tune on. Default: part of DATASET.", _DEFENCES)
    ] = None,
    tune_steps: Annotated[int | None, _option("N", "Batches of 8. Default: 300.", _DEFENCES)] = None,
    tune_budget: Annotated[
        float | None, _option("LEVELS", "The most that it trains against. Default: 4.", _DEFENCES)
    ] = None,
    tune_rate: Annotated[
        float | None, _option("X", "Step, relative to the weights. Default: tried out.", _DEFENCES)
    ] = None,
    size: Annotated[
        str | None, _option("WxH", "The input's size, where the file leaves it open.", _FEED)
    ] = None,
    layout: Annotated[str | None, _option("nchw|nhwc", "Default: the file's.", _FEED)] = None,
    normalise: Annotated[
        str | None,
        _option("NAME", "0:1 (default), -1:1, 0:255 or imagenet.", _FEED, "--normalise", "--normalize"),
    ] = None,
    mean: Annotated[
        str | None, _option("R,G,B", "Or a mean of your own, for pixels from 0 to 1.", _FEED)
    ] = None,
    std: Annotated[str | None, _option("R,G,B", "And a standard deviation.", _FEED)] = None,
    bgr: Annotated[bool, _flag("--bgr", "The model takes blue first.", _FEED)] = False,
    crop: Annotated[
        str | None, _option("whole|face|body", "Default: whole, or body with COCO keypoints.", _FEED)
    ] = None,
    kind: Annotated[
        str | None, _option("KIND", "regressor or keypoints. Default: by the output's shape.", _FEED)
    ] = None,
    answer: Annotated[int | None, _option("N", "Which of several outputs or numbers, from 0.", _FEED)] = None,
    coordinates: Annotated[
        str | None, _option("UNIT", "Of joints: pixels, 0:1 or -1:1. Default: by their size.", _FEED)
    ] = None,
    yx: Annotated[bool, _flag("--yx", "Joints come as y, x.", _FEED)] = False,
    photos: Annotated[
        Path | None, _option("DIR", "Where the photos are. Default: by the table.", _DATA)
    ] = None,
    label_column: Annotated[
        str | None, _option("NAME", "Default: bmi, label, target or value.", _DATA)
    ] = None,
    photo_column: Annotated[str | None, _option("NAME", "The column that names the photos.", _DATA)] = None,
    person_column: Annotated[str | None, _option("NAME", "The column that says who is who.", _DATA)] = None,
    embed_photos: Annotated[
        bool, _flag("--embed-photos", "Show the easiest and hardest photos in the report.")
    ] = False,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Annotated[bool, _flag("--json", "Print the report's JSON.")] = False,
) -> None:
    """Measure how easily a regressor or a keypoint model is fooled, and what defences buy it."""
    given = {name: value for name, value in locals().items() if value not in (None, []) and name != "as_json"}

    from bodyveil.studies.audit import audit

    found = audit(**given, progress=with_progress if sys.stderr.isatty() else _logged)
    say(json.dumps(found.to_json()) if as_json else found.describe())
    if not found.passed:
        raise typer.Exit(1)


def _logged(items: Iterable[Item], total: int | None, label: str) -> Iterator[Item]:
    """Plain lines, for a CI job's log."""
    last = -float("inf")
    for done, item in enumerate(items):
        if monotonic() - last >= _SECONDS_BETWEEN_LINES:
            say(f"{label}: {done} of {total} done", error=True)
            last = monotonic()
        yield item
