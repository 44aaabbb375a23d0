"""The cost of a gradient beside LiteRT's forward pass of the same file, on one thread."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter

from benchmarks.speed.inputs import unseen
from benchmarks.speed.timing import heading, row
from bodyveil.estimators.graphs.compiled.graph import CompiledGraph
from bodyveil.estimators.graphs.graph import Graph
from bodyveil.estimators.graphs.softened import softened
from bodyveil.estimators.graphs.tflite import read_tflite
from bodyveil.estimators.tensors import to_image
from bodyveil.estimators.weights import weights_path
from bodyveil.photos.photo import read_photo

ROUNDS = 30
NETWORKS = {
    "Detector": ("pose_detection", slice(1, 2), False),
    "Detector, as `hide` runs it": ("pose_detection", slice(1, 2), True),
    **{
        f"Landmarks, {size}": (f"pose_landmark_{size}", slice(4), False) for size in ("lite", "full", "heavy")
    },
}
"""The file, the outputs that our losses read, and whether the pass is softened and rough."""


def milliseconds(*calls: Callable[[], object]) -> list[float]:
    """Medians. The calls take turns, so that a noisy moment hits them alike."""
    times = np.empty((ROUNDS, len(calls)))
    for turn, index in np.ndindex(times.shape):
        calls[index]()
        start = time.perf_counter()
        calls[index]()
        times[turn, index] = 1000 * (time.perf_counter() - start)
    return np.median(times, 0).tolist()


def gradient(graph: Graph, image: torch.Tensor, wanted: tuple[str, ...]) -> torch.Tensor:
    image = image.detach().requires_grad_()
    return torch.autograd.grad(sum(output.sum() for output in graph(image, wanted)), image)[0]


def run(coco: Path, scratch: Path) -> None:
    pixels, threads = read_photo(unseen(coco, "solo", 1)[0]).pixels, torch.get_num_threads()
    torch.set_num_threads(1)
    heading("Network", "LiteRT forward, ms", "Gradient in torch, ms", "Exported, ms", "In LiteRT passes")
    for name, (file, outputs, soft) in NETWORKS.items():
        path = weights_path(f"{file}.tflite")
        graph = softened(read_tflite(path)) if soft else read_tflite(path)
        image = to_image(cv2.resize(pixels, graph.input_shape[2:]))
        litert = Interpreter(str(path), num_threads=1)
        litert.allocate_tensors()
        litert.set_tensor(litert.get_input_details()[0]["index"], image.permute(0, 2, 3, 1).numpy())
        ours = (
            partial(gradient, one, image, graph.outputs[outputs])
            for one in (graph, CompiledGraph(graph, rough=soft))
        )
        forward, in_torch, exported = milliseconds(litert.invoke, *ours)
        row(name, forward, in_torch, exported, exported / forward)
    torch.set_num_threads(threads)
