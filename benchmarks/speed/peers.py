"""`hide` beside the L2 PGD of Foolbox, ART and torchattacks, on MediaPipe's detector and on one thread.

The peers judge floats and know no crops, so they are given our random shots as their model, with the
network's own gradient in torch. On each photo their budget is the L2 norm that ours ended with. The same
verdict judges all the files. A peer gets more steps until it protects as many photos as we do.
"""

import sys
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.speed.inputs import unseen
from benchmarks.speed.timing import heading, row
from bodyveil.attacks.hiding.canvas import canvases
from bodyveil.attacks.hiding.shots import Shots
from bodyveil.attacks.hiding.tasks import Tasks
from bodyveil.estimators.graphs.tflite import read_tflite
from bodyveil.estimators.mediapipe.observer import MediaPipeObserver
from bodyveil.estimators.tensors import to_array, to_image
from bodyveil.estimators.weights import weights_path
from bodyveil.measures.find import find_people, large_among
from bodyveil.measures.look import Look, compare
from bodyveil.measures.verdict import Adversaries, Judge, Subjects
from bodyveil.photos.encode import encode
from bodyveil.photos.frames import Pixels, changed_by, resized
from bodyveil.photos.photo import Photo, read_photo
from bodyveil.protection.hide import EFFORTS, hide
from bodyveil.protection.settings import Settings

PHOTOS = 12
STEPS = (50, 100, 150, 200)
STEP_SHARE = 0.75
"""A step is this times the budget, over the root of the steps. Of 0.375 to 3, the best on other photos."""
LOST_IN_SAVING = 1.25
"""Their change is so fine that stretching and JPEG take this much off its norm. The PSNRs show the match."""
CHANNELS = EFFORTS["standard"].channels
Attack = Callable[[nn.Module, Tensor, float, float, int], Tensor]


@dataclass
class Case:
    photo: Photo
    subjects: Subjects
    budget: float = 0.0
    """The L2 norm of our change, in levels over the photo."""

    def look(self, pixels: Pixels) -> Look:
        return compare(
            self.photo.pixels,
            pixels,
            [person.box.clipped(self.photo.size) for person in self.subjects.hidden],
        )


class AnyoneThere(nn.Module):
    """Two classes, someone and nobody, in a shot drawn anew at every call."""

    def __init__(self, case: Case, observer: MediaPipeObserver) -> None:
        super().__init__()
        self.hidden, self.random, photo = case.subjects.hidden, np.random.default_rng(0), case.photo
        self.canvas = canvases(photo.size, [person.box for person in self.hidden], observer.side, True)[0]
        self.image = to_image(
            resized(photo.pixels[self.canvas.box.rounded().slices], self.canvas.size)
        ).contiguous()
        self.shots = Shots(photo, self.canvas, case.subjects.others, self.random, torch.device("cpu"))
        self.tasks = Tasks([observer], CHANNELS, self.hidden, photo.size)
        self.unused = nn.Parameter(torch.zeros(1))  # torchattacks finds the device from a parameter

    def forward(self, images: Tensor) -> Tensor:
        images = images.flatten().view_as(images)  # makes the gradient contiguous, as torchattacks needs
        task = self.tasks.pick(self.random)
        shot = self.shots.take(task.framing, self.hidden, (images.float() - self.image) * 255)
        evidence = task.observer.evidence(shot)[0]
        return torch.stack([evidence, 0 * evidence])[None]


def attacks() -> dict[str, Attack]:
    # torchattacks imports it for attacks that are not used here.
    sys.modules.update({name: MagicMock() for name in ("torchvision", "torchvision.transforms")})
    import foolbox
    import torchattacks
    from art.attacks.evasion import ProjectedGradientDescentPyTorch
    from art.estimators.classification import PyTorchClassifier

    someone = torch.zeros(1, dtype=torch.long)

    def by_foolbox(model: nn.Module, image: Tensor, budget: float, step: float, steps: int) -> Tensor:
        attack = foolbox.attacks.L2PGD(abs_stepsize=step, steps=steps, random_start=False)
        return attack.run(foolbox.PyTorchModel(model, (0, 1)), image, someone, epsilon=budget)

    def by_art(model: nn.Module, image: Tensor, budget: float, step: float, steps: int) -> Tensor:
        classifier = PyTorchClassifier(model, nn.CrossEntropyLoss(), image.shape[1:], 2, clip_values=(0, 1))
        attack = ProjectedGradientDescentPyTorch(classifier, 2, budget, step, max_iter=steps, verbose=False)
        return torch.tensor(attack.generate(image.numpy(), np.eye(2)[:1]))

    def by_torchattacks(model: nn.Module, image: Tensor, budget: float, step: float, steps: int) -> Tensor:
        return torchattacks.PGDL2(model, budget, step, steps, random_start=False)(image, someone)

    return {"Foolbox": by_foolbox, "ART": by_art, "torchattacks": by_torchattacks}


def with_torch_gradient() -> MediaPipeObserver:
    observer, graph = MediaPipeObserver("cpu"), read_tflite(weights_path("pose_detection.tflite"))
    observer.detector = copy(observer.detector)
    observer.detector.logits = lambda image: graph(image * 2 - 1, graph.outputs[1:])[0][..., 0]
    return observer


def ours(case: Case, adversaries: Adversaries) -> tuple[bool, Pixels]:
    hidden = hide(case.photo, case.subjects, adversaries, Settings(device="cpu"), lambda share: None)
    case.budget = cv2.norm(hidden.saved.pixels, case.photo.pixels)
    return all(trial.defeated for trial in hidden.trials), hidden.saved.pixels


def theirs(
    attack: Attack, steps: int, target: MediaPipeObserver, case: Case, adversaries: Adversaries
) -> tuple[bool, Pixels]:
    model = AnyoneThere(case, target).eval()
    budget = LOST_IN_SAVING * case.budget / 255 / model.canvas.scale
    change = (attack(model, model.image, budget, STEP_SHARE * budget / steps**0.5, steps) - model.image) * 255
    saved = read_photo(encode(changed_by(case.photo.pixels, to_array(change), model.canvas.box), case.photo))
    judge = Judge(case.photo, case.subjects, adversaries, CHANNELS, np.random.default_rng(1))
    return all(trial.defeated for trial in judge.trials(saved)), saved.pixels


def report(name: str, steps: object, method: Callable[..., tuple[bool, Pixels]], cases: list[Case]) -> int:
    adversaries, start = Adversaries([MediaPipeObserver("cpu")]), time.process_time()
    passed, saved = zip(*(method(case, adversaries) for case in cases), strict=True)
    seconds = (time.process_time() - start) / len(cases)
    looks = [case.look(pixels) for case, pixels in zip(cases, saved, strict=True)]
    ssim, psnr, largest = np.median([(look.ssim, look.psnr_db, look.max_change_levels) for look in looks], 0)
    row(name, steps, f"{sum(passed)} of {len(cases)}", seconds, f"{psnr:.1f}", f"{ssim:.3f}", round(largest))
    return sum(passed)


def cases_of(paths: list[Path]) -> list[Case]:
    found = [
        (photo, dict(enumerate(find_people(photo.pixels, "cpu"), 1))) for photo in map(read_photo, paths)
    ]
    return [
        Case(photo, Subjects(people, large_among(people, photo.size))) for photo, people in found if people
    ]


def run(coco: Path, scratch: Path) -> None:
    if not all(map(find_spec, ("foolbox", "art", "torchattacks"))):
        print("The peers are not installed; see --help.")
        return
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    cases, target, peers = cases_of(unseen(coco, "solo", PHOTOS)), with_torch_gradient(), attacks()
    ours(cases[0], Adversaries([MediaPipeObserver("cpu")]))  # exports the networks
    heading("Search", "Steps", "Protected", "CPU seconds a photo", "PSNR, dB", "SSIM", "Largest change")
    goal = report("bodyveil", "As needed", ours, cases)
    for name, attack in peers.items():
        for steps in STEPS:
            if report(name, steps, partial(theirs, attack, steps, target), cases) >= goal:
                break
