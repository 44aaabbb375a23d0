"""Defences in front of a model. Each gives its real answer, with a gradient that sees through it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.estimators.tensors import cut, to_image, to_pixels, with_gradient_of
from bodyveil.photos.channels import recompressed
from bodyveil.photos.frames import Box, Frame, Pixels, scaled_size
from bodyveil.studies.audit.answers import Answer, Look, at_peaks

JPEG_QUALITY = 75
CROPS, CROP_SHARE = 4, 0.9

Looks = Callable[[Tensor], list[Answer]]
"""A batch of pictures to an answer for each."""


@dataclass(frozen=True)
class Defence:
    title: str
    knowing: str
    """How the attack allows for it."""
    around: Callable[[Looks, np.random.Generator], Look]
    is_random: bool = False


def blurred(image: Tensor, sigma: float) -> Tensor:
    radius = min(int(3 * sigma + 0.5), min(image.shape[2:]) - 1)
    bell = image.new_tensor(cv2.getGaussianKernel(2 * radius + 1, sigma)).expand(3, 1, -1, 1)
    padded = functional.pad(image, (radius,) * 4, "reflect")
    return functional.conv2d(functional.conv2d(padded, bell, groups=3), bell.mT, groups=3)


def like_jpeg(image: Tensor) -> Tensor:
    """What a JPEG keeps on average: brightness a little smoothed, and colour much more."""
    brightness = (image * image.new_tensor([0.299, 0.587, 0.114])[:, None, None]).sum(1, keepdim=True)
    return blurred(brightness.expand_as(image), 0.5) + blurred(image - brightness, 1.2)


def _filter(real: Callable[[Pixels], np.ndarray], smooth: Callable[[Tensor], Tensor]) -> Callable:
    def around(looks: Looks, random: np.random.Generator) -> Look:
        def look(image: Tensor) -> Answer:
            filtered = to_image(real(to_pixels(image)), image.device)
            return looks(with_gradient_of(filtered, smooth(image)) if image.requires_grad else filtered)[0]

        return look

    return around


def _like_median(image: Tensor) -> Tensor:
    """The true gradient reaches the pixel that is the median. A mean is for when a step makes it another."""
    pixels, (height, width) = to_pixels(image), image.shape[2:]
    padded = cv2.copyMakeBorder(pixels, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    places = [(slice(top, top + height), slice(left, left + width)) for top in range(3) for left in range(3)]
    median = cv2.medianBlur(pixels, 3)
    chosen = np.stack([(padded[place] == median).transpose(2, 0, 1) for place in places]).astype(np.float32)
    shares = torch.from_numpy((chosen / chosen.sum(0) + 1 / 9) / 2).to(image.device)
    around = functional.pad(image, (1,) * 4, "replicate")
    return reduce(
        torch.add, (share * around[(..., *place)] for share, place in zip(shares, places, strict=True))
    )


def _averaged_over_crops(looks: Looks, random: np.random.Generator) -> Look:
    def look(image: Tensor) -> Answer:
        size = image.shape[3], image.shape[2]
        sides = np.array(scaled_size(size, CROP_SHARE))
        boxes = [
            Box(*corner, *(corner + sides)) for corner in random.integers(0, size - sides + 1, (CROPS, 2))
        ]
        crops = torch.cat([image[(..., *box.slices)] for box in boxes])
        resized = functional.interpolate(crops, size[::-1], mode="bilinear")
        answers = list(map(_placed, looks(resized), (Frame.of_box(box, size) for box in boxes)))
        maps = [answer.maps for answer in answers if answer.maps is not None]
        mean_maps = torch.stack(maps).mean(0) if maps else None
        if mean_maps is not None and answers[0].at_peaks:
            return at_peaks(mean_maps, size)
        return Answer(torch.stack([answer.values for answer in answers]).mean(0), mean_maps)

    return look


def _placed(answer: Answer, crop: Frame) -> Answer:
    """An answer about a crop, as one about the picture."""
    if not answer.values.ndim:
        return answer
    matrix, maps = answer.values.new_tensor(crop.matrix[:2]), answer.maps
    if maps is not None:
        cells = Frame.whole(crop.size, (maps.shape[2], maps.shape[1]))
        maps = cut(maps[None], [cells.within(cells.through(crop))], "border")[0]
    return replace(answer, values=answer.values @ matrix[:, :2].T + matrix[:, 2], maps=maps)


DEFENCES = {
    "jpeg": Defence(
        f"JPEG at quality {JPEG_QUALITY}",
        "the real JPEG forward, and a smoothing like it backward",
        _filter(lambda pixels: recompressed(pixels, JPEG_QUALITY), like_jpeg),
    ),
    "blur": Defence(
        "Gaussian blur of sigma 1",
        "the gradient of the blur",
        _filter(lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1), lambda image: blurred(image, 1)),
    ),
    "median": Defence(
        "Median filter of 3 x 3",
        "the gradient of the median, blended with that of a mean",
        _filter(lambda pixels: cv2.medianBlur(pixels, 3), _like_median),
    ),
    "crops": Defence(
        f"Averaging over {CROPS} random crops",
        "new crops at every step, and again for the verdict",
        _averaged_over_crops,
        is_random=True,
    ),
}
