"""The commands that work on a whole dataset. They have no page, and a call costs what the command does."""

import sys
from pathlib import Path

from benchmarks.speed.timing import BODYVEIL, heading, row, timed

EXAMPLE = Path(__file__).parents[2] / "examples" / "small_model.py"


def run(coco: Path, scratch: Path) -> None:
    data = scratch / "example"
    timed(sys.executable, EXAMPLE, data)
    commands = {
        "audit": ["audit", data / "bmi.onnx", data / "labels.csv", "--normalise=-1:1", "--tolerance=5"],
        "train-bmi --crop body": ["train-bmi", data / "labels.csv", "--crop=body"],
        "reproduce shape --quick": ["reproduce", "shape", "--quick"],
        "reproduce bmi": ["reproduce", "bmi"],
    }
    heading("Command", "Seconds", "Peak, MB")
    for index, (name, arguments) in enumerate(commands.items()):
        output = scratch / (f"study-{index}" + ".safetensors" * name.startswith("train"))
        done = timed(*BODYVEIL, *arguments, "-o", output)
        row(f"`{name}`", round(done.seconds), round(done.peak_mb))
