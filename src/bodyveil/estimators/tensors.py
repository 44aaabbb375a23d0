"""Photos as torch sees them: an `image` is batch x 3 x height x width, RGB, from 0 to 1."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.errors import UsageError
from bodyveil.photos.frames import Frame, Pixels


def choose_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(f"Device {name!r} is not available here. Try auto, cpu or cuda.") from None
    return device


def to_image(pixels: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
    return torch.tensor(np.ascontiguousarray(pixels), device=device)[None].permute(0, 3, 1, 2) / 255


def to_pixels(image: Tensor) -> Pixels:
    return to_array((image.detach() * 255).round().clamp(0, 255).to(torch.uint8))


def to_array(image: Tensor) -> np.ndarray:
    """The first of a batch as height x width x channels, with its values as they are."""
    return image.detach()[0].permute(1, 2, 0).contiguous().cpu().numpy()


def from_array(array: np.ndarray) -> Tensor:
    """Undoes `to_array`, and shares the array's memory."""
    return torch.from_numpy(array)[None].permute(0, 3, 1, 2)


def with_gradient_of(real: Tensor, smooth: Tensor) -> Tensor:
    """Exactly `real` forward, and `smooth` backward (Athalye et al., 2018)."""
    return real.detach() + (smooth - smooth.detach())


def cut(image: Tensor, frames: Sequence[Frame], outside: Literal["zeros", "border"] = "zeros") -> Tensor:
    """`Frame.cut`, differentiable: a batch of equally large views of one image."""
    height, width = image.shape[-2:]
    view_width, view_height = frames[0].size
    from_unit = np.array(
        [[view_width / 2, 0, view_width / 2], [0, view_height / 2, view_height / 2], [0, 0, 1]]
    )
    to_unit = np.array([[2 / width, 0, -1], [0, 2 / height, -1]])
    theta = image.new_tensor(np.array([to_unit @ frame.matrix @ from_unit for frame in frames]))
    grid = functional.affine_grid(theta, [len(frames), 1, view_height, view_width], align_corners=False)
    batch = image.expand(len(frames), -1, -1, -1)
    return functional.grid_sample(batch, grid, padding_mode=outside, align_corners=False)
