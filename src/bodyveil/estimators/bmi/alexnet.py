"""The paper's victim: AlexNet from conv1 to fc7, and one linear layer."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bodyveil.errors import ModelError
from bodyveil.estimators.scalings import IMAGENET_STD

SIDE = 227


class AlexNet(nn.Module):
    """Layers are numbered as in torchvision, whose ImageNet weights it loads."""

    mean_bgr: Tensor
    """The training set's mean pixel, in levels."""
    scale_bgr: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 64, 11, stride=4, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU()),
            *(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()),
            *(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2)),
        )
        self.classifier = nn.Sequential(
            *(nn.Dropout(), nn.Linear(256 * 6 * 6, 4096), nn.ReLU()),
            *(nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU()),
        )
        self.head = nn.Linear(4096, 1)
        self.register_buffer("mean_bgr", torch.zeros(3))
        # A fixed factor of conv1, whose weights then keep the size that torchvision trained them at.
        self.register_buffer("scale_bgr", 1 / (255 * torch.tensor(IMAGENET_STD[::-1])))

    def forward(self, crops: Tensor) -> Tensor:
        centred = 255 * crops.flip(1) - self.mean_bgr[:, None, None]
        scaled = (centred * self.scale_bgr[:, None, None]).contiguous(memory_format=torch.channels_last)
        return self.head(self.classifier(self.features(scaled).flatten(1)))[:, 0]

    def prepare(self, mean_rgb: Tensor, mean_bmi: float, imagenet: Path | None) -> None:
        """The state that training starts from. The head is Xavier's, and starts at the mean BMI."""
        self.mean_bgr.copy_(mean_rgb.flip(0))
        nn.init.xavier_uniform_(self.head.weight)
        nn.init.constant_(self.head.bias, mean_bmi)
        if imagenet:
            self.load_state_dict(imagenet_weights(imagenet), strict=False)


def imagenet_weights(path: Path) -> dict[str, Tensor]:
    """conv1 to fc7 of a torchvision AlexNet, turned to BGR. Nothing in the file is executed."""
    try:
        safe = path.suffix.lower() == ".safetensors"
        stored = load_file(path) if safe else torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror or error}.") from None
    except Exception:  # an unpickler fails in many ways
        raise ModelError(f"{path} is not a file of plain torch weights.") from None
    with torch.device("meta"):
        wanted = AlexNet().state_dict()
    weights = {}
    for name in (name for name in wanted if name.startswith(("features", "classifier"))):
        tensor = stored.get(name) if isinstance(stored, dict) else None
        if not isinstance(tensor, Tensor) or tensor.shape != wanted[name].shape:
            raise ModelError(
                f"{path} has no {name} of shape {tuple(wanted[name].shape)}."
                " It should be torchvision's AlexNet, alexnet-owt-7be5be79.pth."
            )
        weights[name] = tensor
    return weights | {"features.0.weight": weights["features.0.weight"].flip(1)}
