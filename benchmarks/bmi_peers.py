"""`minimal` beside the L2 attacks of Foolbox, ART and adversarial-library, on one model in one process.

    pip install --no-deps --target PEERS foolbox eagerpy GitPython gitdb smmap adv-lib \
        adversarial-robustness-toolbox scikit-learn joblib threadpoolctl narwhals cloudpickle six
    PYTHONPATH=PEERS python -m benchmarks.bmi_peers LABELS.csv PHOTOS

All attack the same window of the photo, with the face's crop held still. The peers see two classes, outside
the range and inside it. Rounding often undoes their result, so it is then scaled, at no charge to their time,
to the smallest multiple that is in range once rounded.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from unittest.mock import MagicMock

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.support.bmi_photos import parser_for, reported_photos
from bodyveil.attacks.bmi import Range
from bodyveil.attacks.bmi.minimal import minimal_change
from bodyveil.attacks.bmi.problem import Problem
from bodyveil.estimators.bmi.catalog import bmi_estimator
from bodyveil.estimators.bmi.protocol import BmiEstimator, estimate
from bodyveil.estimators.resampling import Window
from bodyveil.estimators.tensors import to_image
from bodyveil.measures.face_bmi import main_subject
from bodyveil.measures.rates import Rate
from bodyveil.photos.frames import Pixels
from bodyveil.photos.photo import read_photo

STEPS = 26
"""Takes a peer a little longer than `minimal` takes."""


class TwoClasses(nn.Module):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem

    def forward(self, images: Tensor) -> Tensor:
        bmi = torch.stack([self.problem.estimate(image[None].float()) for image in images])
        inside = torch.minimum(bmi - self.problem.target.low, self.problem.target.high - bmi)
        return torch.stack([-inside, inside], 1) / 2


def peers() -> dict[str, Callable[[nn.Module, Tensor], Tensor]]:
    # adversarial-library imports these for plots and perceptual distances, which are not used here.
    sys.modules.update({name: MagicMock() for name in ("visdom", "torchvision", "torchvision.models")})
    import foolbox
    from adv_lib.attacks import alma, ddn, fmn
    from art.attacks.evasion import DeepFool
    from art.estimators.classification import PyTorchClassifier

    outside = torch.zeros(1, dtype=torch.long)

    def by_foolbox(attack: "foolbox.Attack") -> Callable[[nn.Module, Tensor], Tensor]:
        return lambda model, image: attack.run(foolbox.PyTorchModel(model, (0, 1)), image, outside)

    def by_art(model: nn.Module, image: Tensor) -> Tensor:
        classifier = PyTorchClassifier(model, nn.CrossEntropyLoss(), image.shape[1:], 2, clip_values=(0, 1))
        attack = DeepFool(classifier, max_iter=STEPS // 2, epsilon=0.02, verbose=False)
        return torch.tensor(attack.generate(image.numpy()))

    def by_alma(model: nn.Module, image: Tensor) -> Tensor:
        padded = nn.Sequential(model, nn.ConstantPad1d((0, 1), -10))  # its loss needs a third class
        return alma(padded, image, outside, num_steps=STEPS, init_lr_distance=0.3, α=0.5, check_steps=2)

    return {
        "Foolbox DDN": by_foolbox(foolbox.attacks.DDNAttack(steps=STEPS)),
        "Foolbox FMN": by_foolbox(foolbox.attacks.L2FMNAttack(steps=STEPS, max_stepsize=0.3)),
        "ART DeepFool": by_art,
        "adversarial-library DDN": lambda model, image: ddn(model, image, outside, steps=STEPS),
        "adversarial-library FMN": lambda model, image: fmn(
            model, image, outside, 2, steps=STEPS, α_init=0.3
        ),
        "adversarial-library ALMA": by_alma,
    }


def problem_of(pixels: Pixels, estimator: BmiEstimator, target: str) -> Problem | None:
    subject = main_subject(pixels, estimator.crop, estimator.device)
    if subject is None:
        return None
    window = Window.around(subject.view, pixels)
    image, view = to_image(window.means(pixels)).contiguous(), subject.view.within(window.frame)
    problem = Problem(
        image, lambda x: estimate(estimator, x, [view])[0], Range.of(target), torch.full_like(image, 255)
    )
    return None if problem.at(0 * image) in problem.target else problem


def rescued(problem: Problem, change: Tensor) -> float:
    """The L2 of the smallest multiple of `change` that is in range once rounded, or infinity."""
    low, high, best = 0.8, 2.4, np.inf
    for _ in range(7):
        scale = (low * high) ** 0.5
        rounded = problem.allowed(scale * change).round()
        if problem.at(rounded) in problem.target:
            high, best = scale, rounded.norm().item()
        else:
            low = scale
    return best


def main() -> None:
    arguments = parser_for(__doc__, count=10).parse_args()
    estimator = bmi_estimator(device="cpu")
    attacks, results = peers(), defaultdict(list)
    for subject in reported_photos(arguments):
        for target in ("healthy", "obese"):
            if (problem := problem_of(read_photo(subject.photo).pixels, estimator, target)) is None:
                continue
            for name in ("minimal", *attacks):
                start = time.process_time()
                if name == "minimal":
                    change = minimal_change(problem).change
                else:
                    attacked = attacks[name](TwoClasses(problem).eval(), problem.image.clone())
                    change = 255 * (attacked.detach().float() - problem.image)
                seconds, rounded = time.process_time() - start, problem.allowed(change).round()
                l2 = rounded.norm().item() if problem.at(rounded) in problem.target else np.inf
                results[name].append(
                    (l2, l2 if name == "minimal" else min(l2, rescued(problem, change)), seconds)
                )
    ours = np.array(results["minimal"])[:, 1]
    for name, rows in results.items():
        rounded, scaled, seconds = np.array(rows).T
        print(
            f"{name}: in range as rounded {Rate.of(np.isfinite(rounded))}, after scaling"
            f" {Rate.of(np.isfinite(scaled))}; median L2 {np.median(scaled):.1f},"
            f" {np.median(scaled / ours):.3f} of ours; {np.median(seconds):.1f} CPU s"
        )
    best = np.min([np.array(results[name])[:, 1] for name in attacks], 0)
    print(
        f"The best peer on each photo: median L2 {np.median(best):.1f}, {np.median(best / ours):.3f} of ours."
    )
    print(f"Ours is no larger on {Rate.of(ours <= best)}.")


if __name__ == "__main__":
    main()
