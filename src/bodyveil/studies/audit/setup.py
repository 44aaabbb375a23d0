"""The settings and versions that repeat an audit."""

import hashlib
import os
import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import cv2
import torch

from bodyveil.estimators.hardened import tensors_of
from bodyveil.studies.audit.goals import Land
from bodyveil.studies.audit.results import Audit
from bodyveil.studies.audit.sources import Columns, Sources

_PACKAGES = ("bodyveil", "torch", "numpy", "pillow")


def setup_of(
    audit: Audit, sources: Sources, training: Sources | None, columns: Columns, surrogate: object
) -> dict[str, Any]:
    model, settings, goal = audit.opponent.model, audit.opponent.settings, audit.opponent.goal
    assert model.reader is not None
    weights, pictures = hashlib.sha256(), hashlib.sha256()
    for _, tensor in sorted(tensors_of(model.module).items()) if model.module else ():
        weights.update(tensor.detach().cpu().double().numpy().tobytes())
    for trial in audit.trials:
        pictures.update(trial.case.pixels.tobytes())
    contents = model.base and model.base.contents
    chosen = {
        name: value
        for name, value in asdict(settings).items()
        if settings.fine_tune or not name.startswith("tune_")
    }
    chosen |= (
        {"target": [goal.target.low, goal.target.high]}
        if isinstance(goal, Land)
        else {"tolerance": goal.tolerance}
    )
    return {
        "model": {
            "name": model.name,
            "gives": model.reader.description,
            "file_sha256": hashlib.sha256(contents).hexdigest() if contents else None,
            "weights_sha256": weights.hexdigest() if model.module else None,
            **model.feed.given(),
            "surrogate": None
            if surrogate is None
            else str(surrogate)
            if isinstance(surrogate, str | os.PathLike)
            else type(surrogate).__name__,
        },
        "data": {
            "dataset": sources.description,
            "listed": len(sources.items),
            "judged": len(audit.trials),
            "pictures_sha256": pictures.hexdigest(),
            "train_on": training and training.description,
            **asdict(columns),
        },
        "settings": chosen | ({} if model.joints else {"most_kept": None}),
        "versions": {
            **{package: version(package) for package in _PACKAGES},
            "opencv": cv2.__version__,
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.machine()}",
            "device": str(model.device),
            "threads": torch.get_num_threads(),
        },
    }
