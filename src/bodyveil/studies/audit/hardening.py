"""Fine-tunes a copy of the model, saves it, and opens what was saved to be judged."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bodyveil.errors import ModelError, UsageError
from bodyveil.estimators.bmi.protocol import Crop
from bodyveil.estimators.graphs.rewrite import onnx_with, tflite_with
from bodyveil.estimators.hardened import Hardened
from bodyveil.estimators.weights import weights_path
from bodyveil.files import write_new
from bodyveil.photos.frames import Pixels
from bodyveil.studies.audit.catalog import MEDIAPIPE
from bodyveil.studies.audit.fine_tune import fine_tune, weights_of
from bodyveil.studies.audit.goals import Displace, Shift
from bodyveil.studies.audit.loading import ModelLike, load_model
from bodyveil.studies.audit.model import Model
from bodyveil.studies.audit.trials import Opponent
from bodyveil.studies.progress import Progress

_REWRITERS = {".onnx": onnx_with, ".tflite": tflite_with}


@dataclass(frozen=True)
class Hardening:
    model: Model
    training: Mapping[str, Any]
    files: Sequence[Path]
    notes: Sequence[str]


def require_trainable(opponent: Opponent) -> None:
    model = opponent.model
    if model.module is None or not weights_of(model.module):
        raise UsageError(
            f"{model.name} shows no weights, so it cannot be fine-tuned. Give a module or a file."
        )
    if opponent.gradient.guide is None:
        raise UsageError(f"{model.name} has no gradient, so it cannot be fine-tuned.")


def harden(
    source: ModelLike,
    opponent: Opponent,
    goal: Shift | Displace,
    pictures: Sequence[Pixels],
    folder: Path | None,
    progress: Progress,
) -> Hardening:
    teacher, settings = opponent.model, opponent.settings
    assert opponent.gradient.guide is not None

    def copy_of(source: ModelLike) -> Model:
        fresh = load_model(source, teacher.feed, teacher.device)
        return replace(fresh, feed=teacher.feed, reader=teacher.reader, batches=teacher.batches)

    student = replace(copy_of(source), around=opponent.gradient.guide.around)
    torch.manual_seed(settings.seed)
    tuned = fine_tune(
        student, teacher, pictures, goal, settings, np.random.default_rng(settings.seed), progress
    )
    assert student.module is not None
    training = {
        "pictures": len(pictures),
        "steps": settings.tune_steps,
        "rate": tuned.rate,
        "budget_reached": round(tuned.budget, 2),
    }
    notes = {
        "feed": asdict(teacher.feed),
        "reads_bmi": isinstance(teacher.framing, Crop),
        "training": training,
    }
    weights = tuned.weights if teacher.base else student.module.state_dict() | tuned.weights
    hardened = Hardened(weights, teacher.base, notes)
    judged = replace(student, around=teacher.around)
    if folder is None:
        return Hardening(judged, training, [], [])
    files = [write_new(folder / "hardened.safetensors", hardened.encoded())]
    if teacher.base:  # as the user will load it
        judged = copy_of(files[0])
    remarks = []
    try:
        if native := _in_own_format(teacher, tuned.weights):
            files.append(write_new(files[0].with_suffix(native[0]), native[1]))
    except ModelError as error:
        remarks.append(f"The hardened weights were not also saved in the model's own format, since {error}.")
    return Hardening(judged, training, files, remarks)


def _in_own_format(model: Model, weights: Mapping[str, Tensor]) -> tuple[str, bytes] | None:
    if model.base is None:
        return None
    if variant := MEDIAPIPE.get(model.base.name.lower()):
        return ".tflite", tflite_with(weights_path(f"pose_landmark_{variant}.tflite").read_bytes(), weights)
    suffix = Path(model.base.name).suffix.lower()
    if model.base.contents and suffix in _REWRITERS:
        return suffix, _REWRITERS[suffix](model.base.contents, weights)
    return None
