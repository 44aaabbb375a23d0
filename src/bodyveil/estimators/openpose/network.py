"""The makers' network: VGG-19's first layers, then six stages that refine fields and maps side by side."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from bodyveil.errors import ModelError

MAP_CHANNELS, FIELD_CHANNELS = 19, 38
"""The last map is the background."""

_TRUNK = (
    {"conv1_1": 64, "conv1_2": 64},
    {"conv2_1": 128, "conv2_2": 128},
    {"conv3_1": 256, "conv3_2": 256, "conv3_3": 256, "conv3_4": 256},
    {"conv4_1": 512, "conv4_2": 512, "conv4_3_CPM": 256, "conv4_4_CPM": 128},
)
_FEATURES = 128
_STAGES = range(1, 7)
_BRANCHES = {"L1": FIELD_CHANNELS, "L2": MAP_CHANNELS}


def _branch_layers(stage: int, branch: str) -> dict[str, tuple[int, int]]:
    """Each layer's name in the makers' Caffe model, with its output channels and kernel size."""
    if stage == 1:
        name, shapes = f"conv5_{{}}_CPM_{branch}", [(128, 3)] * 3 + [(512, 1)]
    else:
        name, shapes = f"Mconv{{}}_stage{stage}_{branch}", [(128, 7)] * 5 + [(128, 1)]
    return {name.format(i): shape for i, shape in enumerate([*shapes, (_BRANCHES[branch], 1)], 1)}


class MakersNetwork(nn.ModuleDict):
    """BGR levels / 256 - 0.5 in; fields and maps out, at an eighth of the size."""

    def __init__(self) -> None:
        super().__init__()
        self._add({name: (width, 3) for block in _TRUNK for name, width in block.items()}, channels=3)
        for stage in _STAGES:
            channels = _FEATURES if stage == 1 else FIELD_CHANNELS + MAP_CHANNELS + _FEATURES
            for branch in _BRANCHES:
                self._add(_branch_layers(stage, branch), channels)

    def _add(self, layers: Mapping[str, tuple[int, int]], channels: int) -> None:
        for name, (width, kernel) in layers.items():
            self[name], channels = nn.Conv2d(channels, width, kernel, padding=kernel // 2), width

    def forward(self, x: Tensor) -> list[Tensor]:
        for block in _TRUNK:
            for name in block:
                x = self[name](x).relu()
            if block is not _TRUNK[-1]:
                x = nn.functional.max_pool2d(x, 2)
        outputs: list[Tensor] = []
        for stage in _STAGES:
            so_far = torch.cat([*outputs, x], 1)
            outputs = [self._run_branch(so_far, stage, branch) for branch in _BRANCHES]
        return outputs

    def _run_branch(self, x: Tensor, stage: int, branch: str) -> Tensor:
        *hidden, last = _branch_layers(stage, branch)
        for name in hidden:
            x = self[name](x).relu()
        return self[last](x)


def read_makers_network(path: Path) -> MakersNetwork:
    """Loads `body_pose_model.pth` without running any code that the file may hold."""
    with torch.device("meta"):
        network = MakersNetwork()
    expected, stored = network.state_dict(), _stored_tensors(path)
    wrong_file = f"{path.name} is not OpenPose's body_pose_model.pth"
    if missing := [name for name in expected if name not in stored]:
        count = f"{len(missing)} of the {len(expected)} tensors"
        raise ModelError(f"{wrong_file}: it lacks {count}, starting with {', '.join(missing[:3])}.")
    for name, tensor in expected.items():
        if stored[name].shape != tensor.shape:
            raise ModelError(f"{wrong_file}: {name} is {list(stored[name].shape)}, not {list(tensor.shape)}.")
    network.load_state_dict({name: stored[name].float() for name in expected}, assign=True)
    return network.requires_grad_(False).eval()


def _stored_tensors(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # an unpickler fails in many ways
        raise ModelError(f"Cannot read {path.name}: it is not a whole torch file of plain weights.") from None
    items = stored.items() if isinstance(stored, Mapping) else ()
    # A copy that was saved from torch has its block's name in front: model0.conv1_1.weight.
    return {".".join(str(name).split(".")[-2:]): value for name, value in items if isinstance(value, Tensor)}
