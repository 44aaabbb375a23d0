"""A frozen vision model from the Hugging Face hub, and a linear head on its features."""

import json
from math import isqrt
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bodyveil.errors import ModelError
from bodyveil.estimators.bmi.protocol import Crop
from bodyveil.estimators.features.dinov2 import Dinov2
from bodyveil.estimators.scalings import IMAGENET_MEAN, IMAGENET_STD
from bodyveil.estimators.weights import hub_folder

DEFAULT_BACKBONE = "facebook/dinov2-small"


class Backbone(nn.Module):
    """Crops, from 0 to 1, to one vector each."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, crop: Crop) -> None:
        """`name` is that of a hub model, or a folder that holds one."""
        super().__init__()
        self.name, self.part = name, crop.part
        folder = _folder_of(name)
        config, preprocessing = _json(folder / "config.json"), _json(folder / "preprocessor_config.json")
        plain_dinov2 = config.get("model_type") == "dinov2" and not config.get("use_swiglu_ffn")
        self.model = Dinov2(folder, crop.pixels) if plain_dinov2 else _Transformers(folder, name)
        for buffer, default in (("mean", IMAGENET_MEAN), ("std", IMAGENET_STD)):
            values = torch.tensor(preprocessing.get(f"image_{buffer}", default), dtype=torch.float32)
            self.register_buffer(buffer, values.reshape(-1, 1, 1), persistent=False)
        self.eval().requires_grad_(False)

    def forward(self, crops: Tensor) -> Tensor:
        grid = self.model((crops - self.mean) / self.std)
        if grid.ndim == 3:  # a transformer's tokens, whose patches come last
            side = isqrt(grid.shape[1])
            grid = grid[:, -(side**2) :].mT.unflatten(2, (side, side))
        if self.part == "face":  # cheeks, mouth and chin rank people better than the whole crop does
            side = grid.shape[2]
            grid = grid[:, :, side // 2 :, side // 4 : side - side // 4]
        return grid.mean((2, 3))


class BackboneHead(nn.Module):
    """The head gives the logarithm of BMI, which is the less skewed of the two."""

    def __init__(self, backbone: Backbone, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.backbone = backbone
        self.weight, self.bias = nn.Parameter(weight.float()), nn.Parameter(bias.float())

    def forward(self, crops: Tensor) -> Tensor:
        features = self.backbone(crops)
        if features.shape[1:] != self.weight.shape:
            raise ModelError(f"{self.backbone.name} is not the backbone that this head was trained on.")
        return (features @ self.weight + self.bias).exp()


def usual_side(name: str) -> int:
    """On faces, DINOv2 does nearly as well at 112 pixels as at 168, in 0.4 of the time."""
    config = _json(_folder_of(name) / "config.json")
    side = config.get("vision_config", config).get("image_size")
    return 112 if config.get("model_type") == "dinov2" else side if isinstance(side, int) else 224


class _Transformers(nn.Module):
    def __init__(self, folder: Path, name: str) -> None:
        super().__init__()
        import transformers  # takes seconds

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model = transformers.AutoModel.from_pretrained(
                str(folder), use_safetensors=True, trust_remote_code=False, local_files_only=True
            )
        except (OSError, ValueError, ImportError) as error:
            raise ModelError(f"{name} cannot be loaded: {str(error).strip().splitlines()[0]}") from None
        self.name, self.model = name, getattr(model, "vision_model", model).float()
        if self.model.main_input_name != "pixel_values":
            raise ModelError(f"{name} is not a model of images.")

    def forward(self, normalised: Tensor) -> Tensor:
        try:
            return self.model(pixel_values=normalised).last_hidden_state
        except ValueError as error:
            raise ModelError(f"{self.name} cannot read these crops: {error}") from None


def _folder_of(name: str) -> Path:
    return Path(name) if (Path(name) / "config.json").is_file() else hub_folder(name)


def _json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        raise ModelError(f"{path} is not JSON.") from None
