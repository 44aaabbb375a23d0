"""ViTPose (Xu et al., 2022) in the form of Hugging Face transformers, from the hub or a folder."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from bodyveil.errors import ModelError
from bodyveil.estimators.scalings import imagenet_normalised
from bodyveil.estimators.supplied.top_down import Peaks, TopDown
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import COCO_JOINTS


class Heatmapper(nn.Module):
    """Images of `size`, from 0 to 1, to the heatmaps of COCO's joints."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _load(folder).float().eval().requires_grad_(False)
        height, width = self.model.config.backbone_config.image_size
        self.size = width, height

    def forward(self, images: Tensor) -> Tensor:
        # ViTPose+ has an expert for each dataset that it learned from, and COCO's comes first.
        several = self.model.config.backbone_config.num_experts > 1
        expert = images.new_zeros(len(images), dtype=torch.long) if several else None
        return self.model(imagenet_normalised(images), dataset_index=expert).heatmaps


def vitpose(folder: Path, name: str, device: torch.device) -> TopDown:
    network = Heatmapper(folder).to(device)

    def read(image: Tensor, region: Frame) -> Peaks:
        return Peaks(network(image)[0], region)

    return TopDown(name, network.size, [read], device)


def _load(folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        raise ModelError(f"{folder} is not a folder with ViTPose's config.json and model.safetensors.")
    import transformers  # takes seconds

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        kind = transformers.PretrainedConfig.get_config_dict(str(folder))[0].get("model_type")
        if kind != "vitpose":
            raise ModelError(f"{folder} holds a model of type {kind}, not vitpose.")
        loaded: Any = transformers.VitPoseForPoseEstimation.from_pretrained(
            str(folder), use_safetensors=True, local_files_only=True, output_loading_info=True
        )
        model, report = loaded
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"Cannot read {folder}: {str(error).strip().splitlines()[0]}") from None
    if missing := report["missing_keys"]:  # transformers would fill them with random numbers
        raise ModelError(f"{folder} lacks {len(missing)} of ViTPose's weights, starting with {min(missing)}.")
    if model.config.num_labels != len(COCO_JOINTS):
        raise ModelError(
            f"{folder} gives {model.config.num_labels} joints; only COCO's {len(COCO_JOINTS)} can be judged."
        )
    return model
