"""MoveNet SinglePose. The file's own decoding picks cells and has no gradient, so its four heads are read.

It always answers, with one person. It is defeated only by joints in the wrong places, never by low scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.errors import ModelError
from bodyveil.estimators.evidence import joints_distance, misplacing_loss
from bodyveil.estimators.graphs.graph import CONVOLUTION, Graph
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.letterbox import Letterbox
from bodyveil.estimators.protocols import Shot
from bodyveil.photos.frames import Box, Frame, Pixels, size_of
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person

_JOINTS = len(COCO_JOINTS)
_DISTANCE_OFFSET = 1.8
"""A cell's score is divided by this plus its distance, in cells, from where the peak is expected."""


class Heads(NamedTuple):
    centre: Tensor
    """Logits, 1 x rows x columns, of the person's centre."""
    heatmaps: Tensor
    """Logits, one map for each joint."""
    guesses: Tensor
    """From a centre to each joint, in cells: y, x, y, x and so on."""
    offsets: Tensor
    """From a joint's cell to the joint, in the same order."""


class MoveNet:
    def __init__(self, network: ImageNetwork) -> None:
        self.network = network
        self.models: tuple[str, ...] = (f"movenet:{network.file_name}",)
        names = head_names(network)
        if names is None or network.size is None:
            raise ModelError(
                f"{network.file_name} is not a MoveNet SinglePose: that has a fixed input size, and last "
                f"layers of 1, {_JOINTS}, {2 * _JOINTS} and {2 * _JOINTS} channels that it decodes itself."
            )
        self._names, self._size, self.side = names, network.size, max(network.size)

    def heads(self, image: Tensor) -> Heads:
        return Heads(*(value[0] for value in self.network(255 * image, self._names)))

    def find(self, pixels: Pixels) -> list[Person]:
        letterbox = Letterbox.of(size_of(pixels), self._size)
        with torch.no_grad():
            heads = self.heads(letterbox.of_pixels(pixels, self.network.device))
        return [person_in(heads, joint_scores(heads), _cells(letterbox, heads))]

    def sightings(self, pixels: Pixels, boxes: Sequence[Box]) -> list[tuple[str, Person]]:
        return [(self.models[0], person) for person in self.find(pixels)]

    def evidence(self, shot: Shot) -> tuple[Tensor, float]:
        letterbox = Letterbox.of(shot.size, self._size)
        heads = self.heads(letterbox.of_shot(shot))
        scores, cells = joint_scores(heads), _cells(letterbox, heads).through(shot.frame)
        losses = [misplacing_loss(scores, COCO_JOINTS, cells, person, shot) for person in shot.hidden]
        return torch.stack(losses).sum(), joints_distance(
            [person_in(heads, scores, cells)], shot.hidden, shot
        )


def _cells(letterbox: Letterbox, heads: Heads) -> Frame:
    return letterbox.cells((heads.centre.shape[2], heads.centre.shape[1]))


def joint_scores(heads: Heads) -> Tensor:
    """Logarithms: each heatmap, weighted towards the joint as guessed from the most central person."""
    rows, columns = heads.centre.shape[1:]
    grid = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).to(heads.centre)

    def weighted(logits: Tensor, expected: Tensor) -> Tensor:
        distances = torch.linalg.vector_norm(grid - expected[:, None], dim=-1)
        return functional.logsigmoid(logits.flatten(1)) - (distances + _DISTANCE_OFFSET).log()

    centre = weighted(heads.centre, grid.new_tensor([[rows // 2, columns // 2]])).argmax()
    guessed = grid[centre] + heads.guesses.flatten(1)[:, centre].reshape(-1, 2)
    return weighted(heads.heatmaps, guessed).unflatten(1, (rows, columns))


def person_in(heads: Heads, scores: Tensor, cells: Frame) -> Person:
    joints = np.arange(_JOINTS)
    rows, columns = np.unravel_index(scores.flatten(1).argmax(1).cpu().numpy(), scores.shape[1:])
    down, across = heads.offsets.detach().unflatten(0, (-1, 2)).cpu().numpy()[joints, :, rows, columns].T
    confidence = heads.heatmaps.detach().sigmoid().cpu().numpy()[joints, rows, columns].astype(float)
    xy = cells.to_photo(np.column_stack([columns + across, rows + down]))
    return Person(Keypoints(COCO_JOINTS, xy, np.maximum(confidence, 1e-6)), score=float(confidence.mean()))


def head_names(network: ImageNetwork) -> list[str] | None:
    """In the order of `Heads`, or None for another model. They are told by their place, not their names."""
    graph = network.graph
    nodes = graph.leading_to(graph.outputs)
    choices = [node.output for node in nodes if node.operator == "ArgMax"]
    last = _last_layers(graph)
    if len(last) != len(Heads._fields) or not choices:
        return None
    # The guesses take part in choosing each joint's cell; the offsets are only added to it.
    choosing = {node.output for node in graph.leading_to(choices)}
    values = network.tried((192, 192), last)
    named = {(value.shape[1], name in choosing): name for name, value in zip(last, values, strict=True)}
    wanted = [(1, True), (_JOINTS, True), (2 * _JOINTS, True), (2 * _JOINTS, False)]
    return [named[key] for key in wanted] if named.keys() == set(wanted) else None


def _last_layers(graph: Graph) -> list[str]:
    """The convolutions that lead to no other, each with its bias where that is a separate step."""
    nodes = graph.leading_to(graph.outputs)
    computed = {node.output for node in nodes}
    convolutions = [node for node in nodes if node.operator == CONVOLUTION]
    earlier = {node.output for node in graph.leading_to([node.inputs[0] for node in convolutions])}
    biased = {
        node.inputs[0]: node.output
        for node in nodes
        if node.operator == "Add" and node.inputs[1] not in computed
    }
    return [biased.get(node.output, node.output) for node in convolutions if node.output not in earlier]
