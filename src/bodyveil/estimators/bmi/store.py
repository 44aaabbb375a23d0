"""A trained BMI model as one safetensors file. Its metadata says how to rebuild the network."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from bodyveil.errors import ModelError, refusing
from bodyveil.estimators.bmi.alexnet import SIDE, AlexNet
from bodyveil.estimators.bmi.backbones import Backbone, BackboneHead
from bodyveil.estimators.bmi.protocol import Crop, NetworkBmi
from bodyveil.files import write_atomically

FORMAT_VERSION = 1
_IMPOSSIBLE_BMI = 1000
_KEY = "bodyveil"


def save_model(path: Path, network: AlexNet | BackboneHead, crop: Crop, training: Mapping[str, Any]) -> None:
    """A head is saved without its backbone, which it names. `training` is a note on data and accuracy."""
    card: dict[str, Any] = {"format_version": FORMAT_VERSION, "crop": asdict(crop), "training": training}
    if isinstance(network, BackboneHead):
        card |= {"recipe": "head", "backbone": network.backbone.name}
    else:
        card |= {"recipe": "alexnet"}
    state = network.state_dict().items()
    tensors = {name: tensor.cpu().contiguous() for name, tensor in state if not name.startswith("backbone.")}
    write_atomically(path, save(tensors, {_KEY: json.dumps(card)}))


def read_card(path: Path) -> dict[str, Any]:
    """What a model's file says about itself."""
    try:
        with safe_open(path, "pt") as file:
            card = json.loads(file.metadata()[_KEY])
        version = card["format_version"]
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        raise ModelError(f"{path} is not a model that train-bmi wrote, or it is cut short.") from None
    if version != FORMAT_VERSION:
        raise ModelError(f"{path} has format version {version}; this bodyveil reads {FORMAT_VERSION}.")
    return card


def load_model(path: Path, name: str, device: torch.device) -> NetworkBmi:
    card = read_card(path)
    with refusing(ModelError, f"Cannot read {path}"):
        crop, tensors = Crop(**card["crop"]), load_file(path)
        if not all(tensor.is_floating_point() and tensor.isfinite().all() for tensor in tensors.values()):
            raise ModelError("it is damaged (a weight is not a finite number)")
        network: torch.nn.Module
        if card["recipe"] == "alexnet" and crop.pixels == SIDE:
            with torch.device("meta"):
                network = AlexNet()
            network.load_state_dict({key: tensor.float() for key, tensor in tensors.items()}, assign=True)
        elif tensors["weight"].ndim == 1 and tensors["bias"].numel() == 1:
            network = BackboneHead(Backbone(card["backbone"], crop), tensors["weight"], tensors["bias"])
        else:
            raise ModelError("it is damaged (its head is not one weight for each feature)")
    return NetworkBmi(network, crop, name, device)


def require_working(model: NetworkBmi) -> None:
    grey = torch.full((1, 3, model.crop.pixels, model.crop.pixels), 0.5, device=model.device)
    with refusing(ModelError, f"Cannot run {model.name}"):
        if not 1 / _IMPOSSIBLE_BMI < abs(bmi := model.bmi(grey).item()) < _IMPOSSIBLE_BMI:
            raise ModelError(f"it is damaged (it reads a BMI of {bmi:g} from a grey picture)")
