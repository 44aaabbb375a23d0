"""A user's own file of heatmaps, keypoints or a mask. A file does not say how it is fed or read.

So every usual way is tried on drawn people of known joints and outline, and each way that works counts.
A model that no way makes work is refused: it would be "defeated" by any photo.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bodyveil.bodies.camera import Camera
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body, true_person
from bodyveil.errors import ModelError
from bodyveil.estimators.graphs.image_network import ImageNetwork, in_words
from bodyveil.estimators.masks import Masker, Segmenter
from bodyveil.estimators.protocols import Observer
from bodyveil.estimators.scalings import SCALINGS
from bodyveil.estimators.supplied.top_down import Peaks, Points, TopDown
from bodyveil.estimators.tensors import to_image
from bodyveil.photos.frames import Frame, Pixels, Size
from bodyveil.photos.keypoints import COCO_JOINTS, LIMB_JOINTS
from bodyveil.photos.people import Person

OPEN_SIZE = (256, 256)
"""For a file that leaves its input's size open."""

_JOINTS = len(COCO_JOINTS)
_DRAWING_SIZE = (240, 320)
_FEWEST_CELLS = 24
_NEAR = 0.07
_LEAST_AGREEMENT = 0.6
_AS_GOOD = 0.9

Run = Callable[[Tensor], Tensor]


def unknown_model(network: ImageNetwork, outputs: Sequence[Tensor]) -> Observer:
    """`outputs` are the network's for any picture. Several must be of one kind, as a network's stages are."""
    kinds = {_kind(output.shape) for output in outputs}
    if len(kinds) != 1 or None in kinds:
        shapes = in_words(*(output.shape for output in outputs))
        raise ModelError(
            f"{network.file_name} is no model that can be judged. It gives {shapes}. Expected, with channels "
            f"first or last: heatmaps (1x{_JOINTS}xHxW), keypoints (1x{_JOINTS}x2 or x3), a mask (1x1xHxW or "
            "1x2xHxW), or the outputs of YOLO pose, MoveNet SinglePose or OpenPose."
        )
    kind, size, name = str(kinds.pop()), network.size or OPEN_SIZE, network.file_name
    ends = sorted({0, len(outputs) - 1})
    runs = [partial(_run, network, scaled, index) for scaled, index in product(SCALINGS.values(), ends)]
    if kind == "a mask":
        maskers = [
            Masker(name, size, logits) for run in runs for logits in _mask_readers(run, _shown(run, network))
        ]
        return _working(name, kind, maskers, lambda ways: Segmenter(ways, network.device))
    readers: list[partial]
    if kind == "heatmaps":
        readers = [partial(_peaks, run, _is_logits(_shown(run, network))) for run in runs]
    else:
        readers = [partial(_points, *way) for way in product(runs, ([0, 1], [1, 0]), ((1, 1), size))]
    return _working(name, kind, readers, lambda ways: TopDown(name, size, ways, network.device))


def _kind(shape: Sequence[int]) -> str | None:
    sizes = [size for size in shape if size != 1]
    if sizes in ([_JOINTS, 2], [_JOINTS, 3]):
        return "keypoints"
    if len(shape) not in (3, 4) or shape[0] != 1:
        return None
    channels, *sides = _planes(torch.empty(tuple(shape), device="meta")).shape
    return (
        {1: "a mask", 2: "a mask", _JOINTS: "heatmaps"}.get(channels) if min(sides) >= _FEWEST_CELLS else None
    )


def _planes(output: Tensor) -> Tensor:
    """Channels x height x width, from either layout."""
    if output.ndim == 3:
        return output
    return output[0].permute(2, 0, 1) if output.shape[3] < output.shape[1] else output[0]


def _run(network: ImageNetwork, scaled: Run, index: int, image: Tensor) -> Tensor:
    return network(scaled(image))[index]


def _shown(run: Run, network: ImageNetwork) -> Tensor:
    """The planes that a drawn person gives."""
    pixels = Frame.whole(_DRAWING_SIZE, network.size or OPEN_SIZE).cut(_drawn_people()[0][0])
    with torch.no_grad():
        return _planes(run(to_image(pixels, network.device)))


def _is_logits(planes: Tensor) -> bool:
    return bool(planes.min() < -0.5)


def _peaks(run: Run, is_logits: bool, image: Tensor, region: Frame) -> Peaks:
    maps = _planes(run(image))
    return Peaks(maps.sigmoid() if is_logits else maps, region)


def _points(run: Run, columns: list[int], unit: Size, image: Tensor, region: Frame) -> Points:
    return Points(run(image).reshape(_JOINTS, -1)[:, columns] / image.new_tensor(unit), region)


def _mask_readers(run: Run, example: Tensor) -> list[Run]:
    """Either of two channels may be the person's."""

    def logits(is_logits: bool, channel: int, image: Tensor) -> Tensor:
        planes = _planes(run(image))
        if is_logits:
            return planes[channel] - planes[1 - channel] if len(planes) == 2 else planes[0]
        return (planes[channel].clamp(0, 1) * (1 - 2e-6) + 1e-6).logit()

    return [partial(logits, _is_logits(example), channel) for channel in range(len(example))]


def _working(name: str, kind: str, ways: Sequence[Any], observer: Callable[[list], Observer]) -> Observer:
    scores = [np.mean([_agreement(observer([way]), *drawn) for drawn in _drawn_people()]) for way in ways]
    if max(scores) < _LEAST_AGREEMENT:
        raise ModelError(
            f"{name} seems to give {kind}, but does not find a plainly drawn person (at best "
            f"{max(scores):.0%} right) when given RGB as {', '.join(SCALINGS)}. "
            "Put its own preprocessing inside the file."
        )
    return observer([way for way, score in zip(ways, scores, strict=True) if score >= _AS_GOOD * max(scores)])


def _agreement(observer: Observer, pixels: Pixels, truth: Person) -> float:
    """The share of the limb joints that are in place, or for a mask its intersection over union."""
    for _, answer in observer.sightings(pixels, [truth.box]):
        if answer.silhouette and truth.silhouette:
            ours, true = (
                one.seen_in(Frame.whole(_DRAWING_SIZE)) > 0.5 for one in (answer.silhouette, truth.silhouette)
            )
            return float((ours & true).sum() / (ours | true).sum())
        errors = answer.keypoints.pick(LIMB_JOINTS).xy - truth.keypoints.pick(LIMB_JOINTS).xy
        return float((np.linalg.norm(errors, axis=1) < _NEAR * truth.size).mean())
    return 0.0


@cache
def _drawn_people() -> list[tuple[Pixels, Person]]:
    camera, random = Camera.typical(_DRAWING_SIZE), np.random.default_rng(0)
    bodies = [sample_body(random, camera, kind="standing", most_turn_deg=20) for _ in range(3)]
    return [(render_photo(body, camera, random), true_person(body, camera)) for body in bodies]
