"""See what a photo gives away about a body, protect it, and prove that on the saved file."""

import os
from importlib import import_module
from typing import Any

# torch's threads spin while they wait for each other. When another program takes a core, that makes these
# small networks many times slower, so the spin is kept short. It works only if torch is not yet imported.
os.environ.setdefault("GOMP_SPINCOUNT", "2500")

# Imported on first use, so that `bodyveil --help` does not wait for torch.
_HOMES = {
    "protect": "protection.protect",
    "protect_files": "protection.batch",
    "list_profiles": "protection.profiles",
    "load_profile": "protection.profiles",
    "save_profile": "protection.profiles",
    "Settings": "protection.settings",
    "check": "measures.check",
    "check_protected": "measures.recheck",
    "models": "estimators.weights",
    "attack_keypoints": "attacks.keypoints",
    "attack_bmi": "attacks.bmi",
    "bmi_estimator": "estimators.bmi.catalog",
    "Crop": "estimators.bmi.protocol",
    "read_dataset": "studies.datasets.bmi",
    "audit": "studies.audit",
    "train_bmi": "studies.train_bmi",
    "reproduce_shape": "studies.reproduce_shape",
    "reproduce_bmi": "studies.reproduce_bmi",
    "serve": "web.server",
    "BodyveilError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bodyveil' has no attribute {name!r}")
    return getattr(import_module(f"bodyveil.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
