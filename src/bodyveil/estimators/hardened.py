"""Fine-tuned weights as one safetensors file, which also holds or names the model that they go into."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from bodyveil.errors import ModelError, refusing
from bodyveil.estimators.graphs.graph import Graph

FORMAT_VERSION = 1
_KEY = "bodyveil-hardened"
_BASE = "bodyveil/base"


@dataclass(frozen=True)
class Base:
    """The model before fine-tuning: a name in the catalog, or a file."""

    name: str
    kind: str = ""
    """What stands before the file's name on the command line, as in yolo:FILE."""
    contents: bytes | None = None

    @contextmanager
    def named(self) -> Iterator[str]:
        """What opens it, for as long as the block lasts."""
        if self.contents is None:
            yield self.name
            return
        with TemporaryDirectory() as folder:
            path = Path(folder) / Path(self.name).name
            with refusing(ModelError, "Cannot unpack the model under the hardened weights"):
                path.write_bytes(self.contents)
            if is_hardened(path):
                raise ModelError(f"{self.name} holds hardened weights where a model should be.")
            yield f"{self.kind}:{path}" if self.kind else str(path)


@dataclass(frozen=True)
class Hardened:
    weights: Mapping[str, Tensor]
    base: Base | None
    """None for a caller's own module, whose whole state the weights are."""
    notes: Mapping[str, Any]

    def encoded(self) -> bytes:
        tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in self.weights.items()}
        base = self.base and {"name": self.base.name, "kind": self.base.kind}
        if self.base and self.base.contents:
            tensors[_BASE] = torch.frombuffer(bytearray(self.base.contents), dtype=torch.uint8)
        return save(
            tensors, {_KEY: json.dumps({"format_version": FORMAT_VERSION, "base": base, **self.notes})}
        )

    def load_into(self, module: nn.Module) -> None:
        present = tensors_of(module)
        for name, weight in self.weights.items():
            if name not in present or present[name].shape != weight.shape:
                raise ModelError(f"The hardened weight {name} does not fit the model that it was made for.")
            with torch.no_grad():
                present[name].copy_(weight)


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """A graph's go by the names in its file."""
    if isinstance(module, Graph):
        return module.constants()
    return dict(module.named_parameters(remove_duplicate=False)) | dict(module.named_buffers())


def is_hardened(path: str | Path) -> bool:
    try:
        with safe_open(path, "pt") as file:
            return _KEY in (file.metadata() or {})
    except (SafetensorError, OSError, ValueError):
        return False


def read_hardened(path: str | Path) -> Hardened:
    with refusing(ModelError, f"Cannot read {path}"):
        with safe_open(path, "pt") as file:
            notes = json.loads(file.metadata()[_KEY])
        if (version := notes.pop("format_version")) != FORMAT_VERSION:
            raise ModelError(f"it has format version {version}, and this bodyveil reads {FORMAT_VERSION}")
        weights, base = load_file(path), notes.pop("base")
        contents = weights.pop(_BASE).numpy().tobytes() if _BASE in weights else None
        if base and contents is None and is_hardened(str(base["name"])):
            raise ModelError("it names other hardened weights where a model should be")
        return Hardened(
            weights, Base(str(base["name"]), str(base["kind"]), contents) if base else None, notes
        )
