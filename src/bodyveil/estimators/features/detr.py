"""The first ten blocks of DETR's ResNet-50, which was trained to find objects and people in COCO.

transformers would need timm, and with it torchvision, to load this checkpoint.
"""

from functools import partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from bodyveil.estimators.graphs.graph import Graph, Node
from bodyveil.estimators.graphs.operations import convolve, max_pool

_PREFIX = "model.backbone.conv_encoder.model."
_BLOCKS_A_STAGE = (3, 4, 3)


def detr_backbone(folder: Path) -> Graph:
    """From an image normalised as for ImageNet to 1024 channels at a sixteenth of its size."""
    nodes: list[Node] = []
    constants: dict[str, Tensor] = {}
    file = safe_open(folder / "model.safetensors", "pt")

    def convolution(source: str, name: str, norm: str, stride: int = 1, activation: str = "relu") -> str:
        gain, shift, mean, variance = (
            file.get_tensor(f"{_PREFIX}{norm}.{part}")
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / (variance + 1e-5).sqrt()
        weight = file.get_tensor(f"{_PREFIX}{name}.weight") * gain.view(-1, 1, 1, 1)
        constants[f"{name}.weight"], constants[f"{name}.bias"] = weight, shift - gain * mean
        pad = weight.shape[2] // 2
        run = partial(convolve, stride=(stride, stride), padding=(pad, pad, pad, pad), activation=activation)
        nodes.append(Node(run, (source, f"{name}.weight", f"{name}.bias"), name))
        return name

    pool = partial(max_pool, kernel=(3, 3), stride=(2, 2), padding=(1, 1, 1, 1))
    nodes.append(Node(pool, (convolution("image", "conv1", "bn1", 2),), x := "pool"))
    for stage, count in enumerate(_BLOCKS_A_STAGE, 1):
        for index in range(count):
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = convolution(x, f"{block}.conv1", f"{block}.bn1")
            y = convolution(y, f"{block}.conv2", f"{block}.bn2", stride)
            y = convolution(y, f"{block}.conv3", f"{block}.bn3", activation="none")
            if index == 0:
                x = convolution(x, f"{block}.downsample.0", f"{block}.downsample.1", stride, "none")
            nodes.append(Node(lambda a, b: torch.relu_(a + b), (x, y), x := block))
    return Graph(nodes, constants, "image", [x])
