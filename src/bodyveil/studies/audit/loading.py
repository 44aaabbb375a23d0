"""Opens whatever the user names as a model. No file is ever unpickled."""

import copy
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bodyveil.errors import ModelError, UsageError, refusing
from bodyveil.estimators.bmi.protocol import NetworkBmi
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.hardened import Base, is_hardened, read_hardened
from bodyveil.studies.audit import catalog
from bodyveil.studies.audit.answers import as_tensors
from bodyveil.studies.audit.feed import Feed
from bodyveil.studies.audit.model import Model

ModelLike = str | os.PathLike[str] | nn.Module | NetworkBmi | Callable[[Any], Any]

_PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib")
_CHOICES = (
    "an .onnx or .tflite file, a file from train-bmi or from an audit's fine-tuning, face-bmi, "
    "mediapipe-lite (or -full, -heavy), vitpose, yolo:FILE, movenet:FILE or openpose:FILE"
)


def load_model(source: ModelLike, feed: Feed, device: torch.device) -> Model:
    """Each call gives weights of its own, so the caller's module keeps its weights, buffers and mode."""
    if isinstance(source, str | os.PathLike):
        return _named(os.fspath(source), feed, device)
    if isinstance(source, NetworkBmi):
        return _as_it_is(catalog.of_bmi(copy.deepcopy(source)), feed)
    if isinstance(source, nn.Module):
        return _of_module(source, feed, device)
    if callable(source) and not isinstance(source, type):
        name = getattr(source, "__name__", type(source).__name__)
        name = "The function" if name == "<lambda>" else name
        return Model(name, _Function(source, device), device, feed, channels_last=feed.layout == "nhwc")
    raise UsageError(
        f"A {type(source).__name__} is no model. Give a torch module, a function, or {_CHOICES}."
    )


def _of_module(module: nn.Module, feed: Feed, device: torch.device) -> Model:
    name = type(module).__name__
    try:
        own = copy.deepcopy(module).eval().to(device)
    except Exception as error:  # the user's own code
        raise ModelError(f"{name} cannot be copied ({error}). Pass a function that calls it.") from error
    weights = list(own.parameters())
    for weight in weights:
        weight.requires_grad_(False)
    kind = next((weight.dtype for weight in weights if weight.is_floating_point()), torch.float32)

    def run(images: Tensor) -> list[Tensor]:
        return as_tensors(own(images.to(kind)), device)

    return Model(name, run, device, feed, channels_last=feed.layout == "nhwc", module=own)


class _Function:
    """It is given tensors; or NumPy arrays, if that is what it first answers."""

    def __init__(self, function: Callable[[Any], Any], device: torch.device) -> None:
        self._function, self._device = function, device
        self._takes_arrays: bool | None = None

    def __call__(self, images: Tensor) -> list[Tensor]:
        if self._takes_arrays is not None:
            return self._given(images, self._takes_arrays)
        try:
            return self._given(images.clone(), False)
        except Exception as first:  # the user's own code
            try:
                return self._given(images, True)
            except Exception:
                raise first from None

    def _given(self, images: Tensor, as_array: bool) -> list[Tensor]:
        returned = self._function(images.detach().cpu().numpy() if as_array else images)
        self._takes_arrays = as_array
        return as_tensors(returned, self._device)


def _named(name: str, feed: Feed, device: torch.device) -> Model:
    if (model := catalog.named(name, device)) is not None:
        return replace(_as_it_is(model, feed), base=model.base or Base(name))
    kind, _, file = name.partition(":")
    kind, file = (kind.lower(), file) if kind.lower() in catalog.OF_FILE else ("", name)
    path = Path(os.path.expanduser(file))  # noqa: PTH111 - Path's raises for an unknown user
    if path.suffix.lower() in _PICKLES:
        raise UsageError(
            f"{path.name} is a pickle, which can run code when it is opened, so it is not read. "
            "Export the model as ONNX, or pass the module to bodyveil.audit in Python."
        )
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for names that are too long
        raise UsageError(f"There is no model {name!r}. Give {_CHOICES}.")
    if kind:
        model = _as_it_is(catalog.OF_FILE[kind](path, device), feed)
    elif path.suffix.lower() in (".onnx", ".tflite"):
        model = _of_file(path, feed, device)
    elif is_hardened(path):
        return _of_hardened(path, feed, device)
    else:
        try:
            model = _as_it_is(catalog.of_bmi_file(path, device), feed)
        except ModelError:
            if path.suffix.lower() == ".safetensors":
                raise
            raise UsageError(
                f"{path.name} is not a kind of model that can be read. Give {_CHOICES}."
            ) from None
    return replace(model, base=Base(path.name, kind, path.read_bytes()))


def _of_file(path: Path, feed: Feed, device: torch.device) -> Model:
    network = ImageNetwork(path, device)
    if network.graph.takes_levels and not (feed.normalise or feed.mean or feed.std):
        feed = replace(feed, normalise="0:255")
    layout = "nhwc" if network.channels_last else "nchw"
    for option, given, stated in (("size", feed.size, network.size), ("layout", feed.layout, layout)):
        if given and stated and given != stated:
            raise UsageError(f"{network.file_name} fixes its {option} as {stated}, and {given} was given.")
    with refusing(ModelError, f"Cannot run {path.name}"):
        network.graph.require(network.graph.outputs)
    return Model(
        network.file_name,
        lambda images: as_tensors(network(images), network.device),
        network.device,
        replace(feed, size=network.size or feed.size, layout=None),
        channels_last=network.channels_last,
        module=network.graph,
    )


def _of_hardened(path: Path, feed: Feed, device: torch.device) -> Model:
    hardened = read_hardened(path)
    if hardened.base is None:
        raise UsageError(
            f"{path.name} holds the state of a torch module. In Python, load it with "
            "module.load_state_dict(safetensors.torch.load_file(path)), and audit the module."
        )
    with refusing(ModelError, f"Cannot read {path}"):
        stored = Feed(**hardened.notes["feed"])
    if feed.normalise or feed.mean or feed.std:
        stored = replace(stored, normalise=None, mean=None, std=None)
    with hardened.base.named() as name:
        model = _named(name, replace(stored, **feed.given()), device)
    assert model.module is not None
    hardened.load_into(model.module)
    return replace(model, name=f"{path.name} ({model.name}, hardened)")


def _as_it_is(model: Model, feed: Feed) -> Model:
    """A catalog model knows how it is fed."""
    own = asdict(model.feed)
    for option, value in feed.given().items():
        if option != "crop" and value != own[option]:
            raise UsageError(f"{model.name} knows how it is fed and read, and takes no --{option}.")
    if feed.crop in (None, model.feed.crop):
        return model
    return replace(model, feed=replace(model.feed, crop=feed.crop), framing=None)
