"""ViTPose (Xu et al., 2022) in the form of Hugging Face transformers, from the hub or a folder."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from bodyveil.errors import ModelError
from bodyveil.estimators.scalings import imagenet_normalised
from bodyveil.estimators.supplied.top_down import Peaks, TopDown
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import COCO_JOINTS


def vitpose(folder: Path, name: str, device: torch.device) -> TopDown:
    model = _load(folder).float().eval().requires_grad_(False).to(device)
    backbone = model.config.backbone_config
    # ViTPose+ has an expert for each dataset that it learned from, and COCO's comes first.
    expert = torch.zeros(1, dtype=torch.long, device=device) if backbone.num_experts > 1 else None

    def read(image: Tensor, region: Frame) -> Peaks:
        return Peaks(model(imagenet_normalised(image), dataset_index=expert).heatmaps[0], region)

    height, width = backbone.image_size
    return TopDown(name, (width, height), [read], device)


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
