"""Makes something to audit: portraits of rendered people, and a small network that reads their BMI.

python examples/small_model.py FOLDER

writes FOLDER/bmi.onnx, and other people than it was trained on as FOLDER/photos and FOLDER/labels.csv.
"""

import sys
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from bodyveil.studies.reproduce_bmi.sample import rendered

SIDE, TRAINING_PEOPLE, AUDITED_PEOPLE, STEPS = 64, 600, 300, 500


class SmallBmi(nn.Module):
    """Takes RGB from -1 to 1."""

    def __init__(self) -> None:
        super().__init__()
        layers = []
        for before, after in pairwise((3, 16, 32, 48, 48)):
            layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * (SIDE // 16) ** 2, 1))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return 27 + 7 * self.layers(images)


def trained(people: list) -> nn.Module:
    small = [Image.fromarray(one.photo).resize((SIDE, SIDE), Image.Resampling.BILINEAR) for one in people]
    images = torch.tensor(np.array(small)).permute(0, 3, 1, 2) / 127.5 - 1
    bmis, network = torch.tensor([[one.true_bmi] for one in people]), SmallBmi()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.003, total_steps=STEPS)
    for step in range(STEPS):
        batch = torch.randint(len(people), (32,))
        varied = images[batch][:, torch.randperm(3)]
        optimiser.zero_grad()
        nn.functional.smooth_l1_loss(network(varied.flip(3) if step % 2 else varied), bmis[batch]).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def main(folder: Path) -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    rows = ["photo,person,bmi"]
    for number, person in enumerate(rendered(AUDITED_PEOPLE, random)):
        Image.fromarray(person.photo).save(folder / "photos" / f"{number:03}.jpg", quality=92)
        rows.append(f"photos/{number:03}.jpg,{number},{person.true_bmi:.1f}")
    (folder / "labels.csv").write_text("\n".join(rows) + "\n")

    network = trained(rendered(TRAINING_PEOPLE, random))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # torch's newer exporter needs the package onnxscript.
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, SIDE, SIDE),),
            folder / "bmi.onnx",
            input_names=["images"],
            dynamic_axes={"images": {0: "batch"}},
            dynamo=False,
        )
    print(f"Wrote {folder / 'bmi.onnx'} and {folder / 'labels.csv'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/example"))
