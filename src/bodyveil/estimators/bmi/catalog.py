"""The BMI models that can be named: the default one, a file from `train-bmi`, or the caller's own."""

import copy
import os
from functools import cache
from pathlib import Path

import torch
from torch import nn

from bodyveil.errors import UsageError
from bodyveil.estimators.bmi.names import DEFAULT_NAME, is_default, names_bmi_model
from bodyveil.estimators.bmi.protocol import BmiEstimator, Crop, NetworkBmi
from bodyveil.estimators.bmi.store import load_model, require_working
from bodyveil.estimators.hardened import is_hardened, read_hardened
from bodyveil.estimators.tensors import choose_device

DEFAULT_HEAD = Path(__file__).with_name("face_bmi.safetensors")

BmiModel = str | os.PathLike[str] | nn.Module | BmiEstimator


def bmi_estimator(
    model: BmiModel = DEFAULT_NAME, device: str | torch.device = "auto", crop: Crop | None = None
) -> BmiEstimator:
    """A torch module is copied, so the caller's keeps its weights, buffers and mode.

    It is given batches of `crop`, by default the paper's face of 227 pixels, as RGB from 0 to 1.
    """
    if isinstance(model, BmiEstimator):
        return model
    if isinstance(model, nn.Module):
        return NetworkBmi(copy.deepcopy(model), crop or Crop(), type(model).__name__, choose_device(device))
    if not isinstance(model, str | os.PathLike):
        raise UsageError(f"A {type(model).__name__} is no BMI model. Give a name, a path or a torch module.")
    if not names_bmi_model(model):
        raise UsageError(f"Unknown BMI model {str(model)!r}. Give {DEFAULT_NAME}, or a file from train-bmi.")
    if is_default(model):
        return _default(choose_device(device))
    load = _hardened if is_hardened(Path(model)) else load_model
    loaded = load(Path(model), Path(model).name, choose_device(device))
    require_working(loaded)
    return loaded


def _hardened(path: Path, name: str, device: torch.device) -> NetworkBmi:
    hardened = read_hardened(path)
    if hardened.base is None or not hardened.notes.get("reads_bmi"):
        raise UsageError(f"{name} was not hardened from {DEFAULT_NAME} or from a model of train-bmi.")
    with hardened.base.named() as base:
        estimator = load_model(DEFAULT_HEAD if is_default(base) else Path(base), name, device)
    hardened.load_into(estimator.network)
    return estimator


@cache
def _default(device: torch.device) -> BmiEstimator:
    return load_model(DEFAULT_HEAD, DEFAULT_NAME, device)
