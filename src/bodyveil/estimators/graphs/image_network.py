"""A user's ONNX or TFLite file that takes one colour image, behind one calling convention."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from bodyveil.errors import ModelError, refusing
from bodyveil.estimators.graphs.graph import CONVOLUTION, Graph
from bodyveil.estimators.graphs.limits import rehearse, trial_run
from bodyveil.estimators.graphs.tflite import read_tflite
from bodyveil.photos.frames import Size

LONGEST_SIDE = 2048


class ImageNetwork:
    """Takes channels first, whatever the file does. Operators are refused when a result needs them."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self.file_name, self.device = path.name, device
        self.is_tflite = path.suffix.lower() == ".tflite"
        self.graph = _read(path).to(device)
        shape = self.graph.input_shape
        if len(shape) != 4 or 3 not in (shape[1], shape[3]) or shape[0] not in (1, None):
            raise ModelError(f"{path.name} must take one colour image, but its input is {in_words(shape)}.")
        self.channels_last = shape[1] != 3
        height, width = shape[1:3] if self.channels_last else shape[2:]
        self.size: Size | None = (width, height) if width and height else None
        """None where the file leaves it open."""
        if max(width or 0, height or 0) > LONGEST_SIDE:
            raise ModelError(
                f"{path.name} takes {width} x {height} pixels; the limit is {LONGEST_SIDE} a side."
            )
        self._rehearsed: set[tuple] = set()

    def __call__(self, image: Tensor, wanted: Sequence[str] | None = None) -> list[Tensor]:
        """By default the file's outputs, in the file's layout. Convolutions' results are channels-first."""
        return self._run(self._within_limits, image, wanted)

    def tried(self, size: Size, wanted: Sequence[str] | None = None) -> list[Tensor]:
        """The same for a test pattern, whose answer must be finite."""
        width, height = self.size or size
        pattern = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
        return self._run(partial(trial_run, self.graph), pattern.to(self.device), wanted)

    def _run(self, run: Callable, image: Tensor, wanted: Sequence[str] | None) -> list[Tensor]:
        batch = image.permute(0, 2, 3, 1) if self.channels_last else image
        with refusing(ModelError, f"Cannot run {self.file_name}"):
            values = run(batch, self.graph.outputs if wanted is None else wanted)
        if wanted is None and self.is_tflite:
            return [value.permute(0, 2, 3, 1) if value.ndim == 4 else value for value in values]
        return values

    def _within_limits(self, batch: Tensor, wanted: Sequence[str]) -> list[Tensor]:
        if (key := (batch.shape, *wanted)) not in self._rehearsed:
            rehearse(self.graph, batch.shape, wanted)
            self._rehearsed.add(key)
        return self.graph(batch, wanted)

    def convolutions(self) -> list[str]:
        """The names of their results, in the order of the file."""
        return [
            node.output for node in self.graph.leading_to(self.graph.outputs) if node.operator == CONVOLUTION
        ]


def in_words(*shapes: Sequence[int | None]) -> str:
    return (
        ", ".join("x".join(str(size or "?") for size in shape) or "a number" for shape in shapes) or "nothing"
    )


def _read(path: Path) -> Graph:
    if not path.is_file():
        raise ModelError(f"There is no file {path}.")
    if path.suffix.lower() == ".tflite":
        return read_tflite(path, whole=False)
    if path.suffix.lower() != ".onnx":
        raise ModelError(
            f"{path.name} is neither an .onnx nor a .tflite file. Export the model as one of those."
        )
    from bodyveil.estimators.graphs.onnx import read_onnx  # onnx is slow to import

    return read_onnx(path, whole=False)
