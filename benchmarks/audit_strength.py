"""How long an audit takes, and how near its attacks come to the best that we know.

python examples/small_model.py FOLDER
python -m benchmarks.audit_strength FOLDER
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d as area

import bodyveil
from bodyveil.estimators.graphs.image_network import ImageNetwork

FINE_BUDGETS = range(1, 17)


def mean_levels(found, defence=None):
    """A photo that was not fooled counts as 17."""
    return np.mean([one.best.levels if one.best.fooled else 17 for one in found.standings(defence)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    model, common = folder / "bmi.onnx", {"normalise": "-1:1", "tolerance": 5, "device": "cpu"}
    with TemporaryDirectory() as output:
        start = time.process_time()
        found = bodyveil.audit(model, folder, output, **common)
        print(f"{len(found.trials)} photos with every default: {time.process_time() - start:.0f} CPU s")

    start, network = time.process_time(), ImageNetwork(model, torch.device("cpu"))
    bodyveil.audit(lambda images: network(area(images, network.size)), folder, size=224, count=4, **common)
    print(
        f"The same model behind an input of 224 x 224: {(time.process_time() - start) / 4:.1f} CPU s a photo"
    )

    common |= {"count": 8, "budgets": FINE_BUDGETS, "quick": True}
    for steps in (20, 80):
        found = bodyveil.audit(model, folder, steps=steps, **common)
        needed = (f"{name or 'plain'} {mean_levels(found, name):.1f}" for name in (None, *found.defences))
        print(f"Mean levels needed with {steps} steps: {', '.join(needed)}", flush=True)

    for name, hidden in {
        "input rounded to 32 levels": lambda images: network((images * 16).round() / 16),
        "no gradient": lambda images: network(images.detach()),
    }.items():
        found = bodyveil.audit(hidden, folder, size=network.size, defences=(), **common)
        print(f"{name} ({found.opponent.gradient.state}): {mean_levels(found):.1f}", flush=True)


if __name__ == "__main__":
    main()
