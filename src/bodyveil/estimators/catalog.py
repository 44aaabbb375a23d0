"""The pose and outline models by name. Adding one is a file, and a line in `_BUILT_IN` or `_FROM_FILE`."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import torch

from bodyveil.errors import ModelError, UsageError, refusing
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.mediapipe.bundle import BundleObserver
from bodyveil.estimators.mediapipe.given_box import GivenBox
from bodyveil.estimators.mediapipe.observer import MediaPipeObserver
from bodyveil.estimators.mediapipe.pose import VARIANTS, MediaPipePose
from bodyveil.estimators.mediapipe.selfie import selfie
from bodyveil.estimators.protocols import HeatmapEstimator, Observer
from bodyveil.estimators.supplied.movenet import MoveNet, head_names
from bodyveil.estimators.supplied.yolo import Yolo, gives_yolo_rows
from bodyveil.estimators.tensors import choose_device
from bodyveil.estimators.weights import hub_folder
from bodyveil.estimators.weights.installed import MODEL_SUFFIXES, VITPOSE, expanded

# The imports inside functions are those that are slow.


def _openpose(path: Path, device: torch.device) -> Observer:
    from bodyveil.estimators.openpose.observer import OpenPoseObserver
    from bodyveil.estimators.openpose.pose import OpenPose

    return OpenPoseObserver(OpenPose(path, device))


def _vitpose(folder: Path, device: torch.device, name: str | None = None) -> Observer:
    from bodyveil.estimators.supplied.vitpose import vitpose

    return vitpose(folder, name or f"vitpose:{folder.name}", device)


def _recognised(path: Path, device: torch.device) -> Observer:
    """A file that was named without its kind."""
    from bodyveil.estimators.openpose.observer import gives_maps_and_fields
    from bodyveil.estimators.supplied.unknown import OPEN_SIZE, unknown_model

    if by_suffix := {".task": "mediapipe", ".pth": "openpose"}.get(path.suffix.lower()):
        return _FROM_FILE[by_suffix](path, device)
    network = ImageNetwork(path, device)
    if head_names(network):
        return MoveNet(network)
    outputs = network.tried(OPEN_SIZE)
    if gives_yolo_rows(outputs):
        return Yolo(network)
    if gives_maps_and_fields(outputs):
        return _openpose(path, device)
    return unknown_model(network, outputs)


_BUILT_IN: dict[str, Callable[[torch.device], Observer]] = {
    "mediapipe": MediaPipeObserver,
    **{f"mediapipe-{variant}-given-box": partial(GivenBox, variant) for variant in VARIANTS},
    "selfie": selfie,
    "vitpose": lambda device: _vitpose(hub_folder(VITPOSE), device, "vitpose"),
}
_FROM_FILE: dict[str, Callable[[Path, torch.device], Observer]] = {
    "yolo": lambda path, device: Yolo(ImageNetwork(path, device)),
    "movenet": lambda path, device: MoveNet(ImageNetwork(path, device)),
    "openpose": _openpose,
    "vitpose": _vitpose,
    "mediapipe": BundleObserver,
}
_MEDIAPIPE = {"mediapipe": "full"} | {f"mediapipe-{variant}": variant for variant in VARIANTS}
_CHOICES = (
    "mediapipe, mediapipe-lite-given-box (or -full-, -heavy-), selfie, vitpose, yolo:FILE.onnx, "
    "movenet:FILE, openpose:FILE, vitpose:FOLDER, the path of an .onnx, .tflite or .task file, or all"
)


def observers_named(names: Sequence[str], device: str | torch.device = "auto") -> list[Observer]:
    """Each model once, however often it is named. One that cannot be loaded raises, and is never left out.

    They are kept for the life of the process, and a file is read again only if it has changed.
    """
    observers: dict[tuple, Observer] = {}
    for kind, path in [_parsed(name) for name in expanded(names)]:
        observer = _loaded(kind, path, _version(path), choose_device(device))
        observers.setdefault((observer.models, path), observer)
    return list(observers.values())


def pose_estimator(name: str, device: str | torch.device = "auto") -> HeatmapEstimator:
    """One model with confidence maps, as the keypoint attacks need."""
    kind, file = _kind_and_file(name)
    if kind in _MEDIAPIPE and not file:
        return MediaPipePose(_MEDIAPIPE[kind], device)
    if kind != "openpose":
        known = ", ".join(_MEDIAPIPE)
        raise UsageError(f"Unknown pose model {name!r}. The models are: {known}, openpose:FILE.")
    if not file:
        raise UsageError("OpenPose needs its weights: openpose:body_pose_model.pth, or openpose:FILE.onnx.")
    from bodyveil.estimators.openpose.pose import OpenPose

    return OpenPose(_absolute(file), device)


def _kind_and_file(name: str) -> tuple[str, str]:
    if "\0" in name:
        raise UsageError(f"{name!r} cannot be the name of a model or a file.")
    kind, _, file = name.partition(":")
    return kind.strip().lower(), file.strip()


def _parsed(name: str) -> tuple[str | None, Path | None]:
    """The kind, unless the file is left to show it, and the file, unless the model is built in."""
    kind, file = _kind_and_file(name)
    if kind in _FROM_FILE and file:
        return kind, _absolute(file)
    if kind in _BUILT_IN and not file:
        return kind, None
    if kind in _FROM_FILE:
        raise UsageError(f"{kind} needs its weights, which you supply: --against {kind}:FILE.")
    if name.lower().endswith(".pt"):
        raise UsageError(f"{name} can run code when it is opened, so it is not read. Export it as ONNX.")
    if not name.lower().endswith((*MODEL_SUFFIXES, ".pth")):
        raise UsageError(f"Unknown model {name!r} for --against. Choose from: {_CHOICES}.")
    return None, _absolute(name)


def _absolute(file: str) -> Path:
    """Links are not followed: the hub's cache links to files that have neither name nor suffix."""
    return Path(os.path.abspath(os.path.expanduser(file)))  # noqa: PTH100, PTH111


def _version(path: Path | None) -> tuple:
    if path is None:
        return ()
    try:
        files = [file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
    return tuple((file.st_mtime_ns, file.st_size) for file in files)


@lru_cache(maxsize=32)
def _loaded(kind: str | None, path: Path | None, version: tuple, device: torch.device) -> Observer:
    if path is None:
        return _BUILT_IN[str(kind)](device)
    with refusing(ModelError, f"Cannot use {path.name}", keep=True):
        return _FROM_FILE[kind](path, device) if kind else _recognised(path, device)
