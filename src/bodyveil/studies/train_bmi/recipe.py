"""The paper's training: every weight of AlexNet, L2 loss, Adam(0.9, 0.999) at 1e-4, batches of 64."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bodyveil.estimators.bmi.alexnet import AlexNet
from bodyveil.files import write_atomically
from bodyveil.studies.progress import Progress

BATCH = 64
LEARNING_RATE = 1e-4


def train_alexnet(
    crops: Sequence[np.ndarray],
    bmi: np.ndarray,
    *,
    epochs: int,
    imagenet: Path | None,
    checkpoint: Path,
    seed: int,
    device: torch.device,
    progress: Progress,
    say: Callable[[str], None],
) -> AlexNet:
    """Saves after every epoch. A resumed run ends with the same weights as an unbroken one."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        network = AlexNet()
        mean_rgb = np.mean([crop.mean((0, 1)) for crop in crops], 0)
        network.prepare(torch.tensor(mean_rgb), float(bmi.mean()), imagenet)
        network.to(device).train()
        optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, betas=(0.9, 0.999), fused=True)
        done = _resume(checkpoint, network, optimiser, epochs)
        if done:
            say(f"Resuming after epoch {done}.")
        for epoch in range(done + 1, epochs + 1):
            random = np.random.default_rng([seed, epoch])
            torch.manual_seed(int(random.integers(2**31)))
            batches = np.split(random.permutation(len(crops)), range(BATCH, len(crops), BATCH))
            total = 0.0
            for batch in progress(batches, len(batches), f"Epoch {epoch} of {epochs}"):
                truth = torch.tensor(bmi[batch], dtype=torch.float32, device=device)
                loss = functional.mse_loss(network(_images([crops[i] for i in batch], device)), truth)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.item() * len(batch)
            if epoch < epochs:
                file = io.BytesIO()
                torch.save((epoch, network.state_dict(), optimiser.state_dict()), file)
                write_atomically(checkpoint, file.getvalue())
            say(f"Epoch {epoch} of {epochs}: training RMS error {np.sqrt(total / len(crops)):.2f}.")
    return network.eval()


def predict(network: AlexNet, crops: Sequence[np.ndarray], device: torch.device) -> np.ndarray:
    with torch.no_grad():
        batches = [network(_images(crops[i : i + BATCH], device)) for i in range(0, len(crops), BATCH)]
    return torch.cat(batches).cpu().numpy().astype(float)


def _resume(checkpoint: Path, network: AlexNet, optimiser: torch.optim.Optimizer, epochs: int) -> int:
    """How many epochs are done already."""
    if not checkpoint.exists():
        return 0
    done, weights, moments = torch.load(checkpoint, map_location="cpu", weights_only=True)
    if done > epochs:
        return 0
    network.load_state_dict(weights)
    optimiser.load_state_dict(moments)
    return int(done)


def _images(crops: Sequence[np.ndarray], device: torch.device) -> Tensor:
    return torch.tensor(np.stack(crops), device=device).permute(0, 3, 1, 2) / 255
