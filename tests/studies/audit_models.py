"""Small models whose robustness is known, and pictures for them."""

import numpy as np
import onnx
import torch
from PIL import Image
from torch import nn

from benchmarks.support.real_weights import Builder
from bodyveil.estimators.tensors import to_pixels
from bodyveil.studies.audit.defences import blurred

SIDE = 16


def pictures(count, side=SIDE, seed=0):
    """Whole levels, far from black and white."""
    return torch.randint(64, 192, (count, 3, side, side), generator=torch.Generator().manual_seed(seed)) / 255


class Linear(nn.Module):
    """A change of one level moves its answer by at most 1."""

    def __init__(self, smooth=False):
        super().__init__()
        weight = torch.randn(1, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(0))
        weight = blurred(weight, 1)[0] if smooth else weight[0]
        weight -= weight.mean()
        self.weight = nn.Parameter(255 * weight / weight.abs().sum(), requires_grad=False)

    def forward(self, images):
        return (images * self.weight).sum((1, 2, 3)) + 50


def write_linear_onnx(path, levels=None):
    """With `levels`, it first rounds its input to that many."""
    add = Builder()
    images = (
        add("Div", add("Round", add("Mul", "images", float(levels))), float(levels)) if levels else "images"
    )
    answer = add("Gemm", add("Flatten", images), Linear().weight.reshape(-1, 1).numpy(), [50.0])
    source = onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, SIDE, SIDE])
    onnx.save(add.model(source, {answer: [1, 1]}), path)
    return path


def write_brightness_onnx(path):
    """It reads brightness, through a filter that also lets a checkerboard through, which no photo has."""
    add, board = Builder(), (-1.0) ** np.indices((4, 4)).sum(0)
    cells = add(
        "Conv", add("Sub", "images", 0.5), np.tile(1 + 8 * board, (1, 3, 1, 1)) * 100 / 48, strides=[4, 4]
    )
    answer = add("ReduceMean", cells, axes=[2, 3], keepdims=0)
    source = onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["N", 3, SIDE, SIDE])
    onnx.save(add.model(source, {answer: ["N", 1]}), path)
    return path


def write_photos(folder, count, side=SIDE):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(pictures(count, side)):
        Image.fromarray(to_pixels(image[None])).save(folder / f"{number}.png")
    return folder


class Spots(nn.Module):
    """Finds a red, a green and a blue spot, and is swayed by a faint fine pattern that it has no use for."""

    def __init__(self, gives="points"):
        super().__init__()
        self.gives, self.find = gives, nn.Conv2d(3, 3, 3, padding=1, bias=False)
        edge = torch.tensor([-0.5, 1, -0.5])
        kernel = torch.eye(3)[:, :, None, None] * (1 / 9 + 3 * torch.outer(edge, edge))
        self.find.weight.data = kernel

    def forward(self, images):
        maps = self.find(images - 0.3)
        if self.gives == "heatmaps":
            return maps
        shares, centres = (40 * maps).flatten(2).softmax(2).view(maps.shape), torch.arange(24) + 0.5
        return torch.stack([shares.sum(2) @ centres, shares.sum(3) @ centres], 2)


def spotted(count, seed=0):
    """Pictures of 24 x 24 for `Spots`, and where the spots are."""
    random = np.random.default_rng(seed)
    places = np.array([[6, 6], [18, 8], [11, 18]]) + random.uniform(-2, 2, (count, 3, 2))
    grid = np.indices((24, 24))[::-1] + 0.5
    distances = np.linalg.norm(grid - places[..., None, None], axis=2)
    return torch.tensor(0.3 + 0.6 * np.exp(-(distances**2) / 18), dtype=torch.float32), places
