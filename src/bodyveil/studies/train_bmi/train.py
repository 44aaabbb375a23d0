"""From a table of photos to a saved model, with its accuracy on people whom it never saw."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bodyveil.errors import DataError, ModelError, UsageError
from bodyveil.estimators.bmi import alexnet
from bodyveil.estimators.bmi.backbones import DEFAULT_BACKBONE, Backbone, BackboneHead, usual_side
from bodyveil.estimators.bmi.protocol import Crop, Part
from bodyveil.estimators.bmi.store import FORMAT_VERSION, read_card, save_model
from bodyveil.estimators.tensors import choose_device, to_pixels
from bodyveil.photos.folders import PathLike
from bodyveil.studies.datasets.bmi import Dataset, read_dataset
from bodyveil.studies.progress import Progress, unsaid, unseen
from bodyveil.studies.train_bmi.prepare import Prepared, prepare
from bodyveil.studies.train_bmi.recipe import predict, train_alexnet
from bodyveil.studies.train_bmi.ridge import fit_head
from bodyveil.studies.train_bmi.split import Accuracy, accuracy, check_split, folds_by_person, own_test_set

RECIPES = ("head", "alexnet")
DEFAULT_EPOCHS = 10
_SPANS = {"face": 1.3, "body": 1.1, "whole": 1.0}


@dataclass(frozen=True)
class Training:
    model: Path
    photos: int
    people: int
    split: str
    unseen: Accuracy
    skipped: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"model": str(self.model)}

    def describe(self) -> str:
        test = self.unseen
        r = "undefined" if test.r is None else f"{test.r:.2f}"
        interval = " (95%: {:.2f} to {:.2f})".format(*test.r_interval) if test.r_interval else ""
        return (
            f"Used {self.photos} photos of {self.people} people; skipped {len(self.skipped)} rows.\n"
            f"On {test.photos} photos of {test.people} unseen people ({self.split}):\n"
            f"  the model     r {r}{interval}, MAE {test.mae:.2f}\n"
            f"  the mean BMI  r 0, MAE {test.mean_mae:.2f}\n"
            f"Saved to {self.model}"
        )


def train_bmi(
    dataset: PathLike | Dataset,
    output: PathLike,
    *,
    recipe: str = "head",
    crop: Part = "face",
    backbone: str | None = None,
    pixels: int | None = None,
    imagenet: PathLike | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    overwrite: bool = False,
    progress: Progress = unseen,
    say: Callable[[str], None] = unsaid,
) -> Training:
    """Calling it again after an interruption goes on from there. `read_dataset` has the table's options.

    `backbone` and `pixels` belong to the recipe "head"; `imagenet` and `epochs` to "alexnet".
    """
    _check_options(recipe, {"backbone": backbone, "pixels": pixels}, {"imagenet": imagenet, "epochs": epochs})
    data = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    for line in data.skipped:
        say(f"Skipping {line}")
    check_split(data.examples)
    if data.person_column is None:
        say("No column says who is who, so each photo counts as another person. See --person-column.")
    backbone = str(Path(backbone).resolve()) if backbone and Path(backbone).is_dir() else backbone
    backbone, weights = backbone or DEFAULT_BACKBONE, Path(imagenet) if imagenet else None
    if weights:
        alexnet.imagenet_weights(weights)  # a wrong file is refused before the photos are read
    side = alexnet.SIDE if recipe == "alexnet" else usual_side(backbone) if pixels is None else pixels
    view, chosen_device, path = Crop(crop, side, _SPANS.get(crop, 1)), choose_device(device), Path(output)
    job = _fingerprint(data, recipe, view, backbone, weights and _stamp(weights), seed)
    epochs = (epochs or DEFAULT_EPOCHS) if recipe == "alexnet" else None
    if os.path.lexists(path) and (path.is_dir() or not overwrite):
        return _finished_before(path, job, epochs, data)

    work = path.with_name(f".{path.name[:100]}.{job}.training")
    work.mkdir(parents=True, exist_ok=True)
    features = Backbone(backbone, view).to(chosen_device) if epochs is None else None

    def encode(image: Tensor) -> np.ndarray:
        return features(torch.cat([image, image.flip(3)])).cpu().numpy() if features else to_pixels(image)

    prepared = prepare(data.examples, view, encode, work, chosen_device, progress)
    for line in prepared.skipped:
        say(f"Skipping {line}")
    try:
        check_split(prepared.examples)
    except DataError:
        shutil.rmtree(work, ignore_errors=True)  # it holds faces, and there is nothing to resume
        raise
    network: BackboneHead | alexnet.AlexNet
    if features:
        network, split, result = _head(prepared, features, seed)
    else:
        options = {"epochs": epochs, "imagenet": weights, "checkpoint": work / "checkpoint.pt"}
        network, split, result = _alexnet(
            prepared, seed, chosen_device, progress=progress, say=say, **options
        )
    people = len({example.person for example in prepared.examples})
    note = {"photos": len(prepared.examples), "people": people, "split": split, "unseen": asdict(result)}
    save_model(path, network, view, note | {"job": job, "epochs": epochs})
    training = Training(
        path, len(prepared.examples), people, split, result, (*data.skipped, *prepared.skipped)
    )
    del prepared  # Windows cannot remove files that are mapped
    shutil.rmtree(work, ignore_errors=True)
    return training


def _head(prepared: Prepared, backbone: Backbone, seed: int) -> tuple[BackboneHead, str, Accuracy]:
    """Fitting is so quick that everyone can be tested in turn, and the saved head can use them all."""
    features, (bmi, people) = np.array(prepared.inputs), _labels(prepared)
    own = own_test_set(prepared.examples)
    estimates, means = np.full((2, len(bmi)), np.nan)
    for test in folds_by_person(people, seed) if own is None else [own]:
        head = fit_head(features[~test], bmi[~test], people[~test], seed)
        estimates[test], means[test] = head.bmi(features[test, 0]), bmi[~test].mean()
    if own is None:
        head = fit_head(features, bmi, people, seed)
    tested = ~np.isnan(estimates)
    return (
        BackboneHead(backbone, torch.tensor(head.weight), torch.tensor(head.bias)),
        "five folds by person" if own is None else "the table's test rows",
        accuracy(bmi[tested], estimates[tested], means[tested], people[tested]),
    )


def _alexnet(
    prepared: Prepared, seed: int, device: torch.device, **options: Any
) -> tuple[alexnet.AlexNet, str, Accuracy]:
    bmi, people = _labels(prepared)
    own = own_test_set(prepared.examples)
    test = folds_by_person(people, seed)[0] if own is None else own
    trained, tested = ([prepared.inputs[i] for i in np.flatnonzero(mask)] for mask in (~test, test))
    network = train_alexnet(trained, bmi[~test], seed=seed, device=device, **options)
    means = np.full(len(tested), bmi[~test].mean())
    split = "a fifth of the people" if own is None else "the table's test rows"
    return network, split, accuracy(bmi[test], predict(network, tested, device), means, people[test])


def _labels(prepared: Prepared) -> tuple[np.ndarray, np.ndarray]:
    examples = prepared.examples
    return np.array([example.bmi for example in examples]), np.array([example.person for example in examples])


def _check_options(recipe: str, of_head: dict[str, Any], of_alexnet: dict[str, Any]) -> None:
    if recipe not in RECIPES:
        raise UsageError(f"Unknown recipe {recipe!r}. The recipes are: {', '.join(RECIPES)}.")
    for name, value in (of_alexnet if recipe == "head" else of_head).items():
        if value is not None:
            other = RECIPES[recipe == "head"]
            raise UsageError(f"--{name} belongs to --recipe {other}, and the recipe is {recipe}.")
    if of_alexnet["epochs"] is not None and of_alexnet["epochs"] < 1:
        raise UsageError("Training needs at least one epoch.")


def _finished_before(path: Path, job: str, epochs: int | None, data: Dataset) -> Training:
    """An earlier run's result, if it was this very job. Any other file is left alone."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file, such as {path / 'bmi.safetensors'}.")
    try:
        note = read_card(path).get("training", {})
    except ModelError:
        note = {}
    if (note.get("job"), note.get("epochs")) != (job, epochs):
        raise UsageError(f"{path} exists already. Choose another name, or pass --overwrite.")
    return Training(
        path, note["photos"], note["people"], note["split"], Accuracy(**note["unseen"]), data.skipped
    )


def _fingerprint(data: Dataset, *settings: object) -> str:
    """Changes with anything that would make saved crops or a checkpoint stale."""
    rows = [(_stamp(row.path), row.bmi, row.person, row.in_training) for row in data.examples]
    return hashlib.sha256(ascii((FORMAT_VERSION, rows, settings)).encode()).hexdigest()[:16]


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns
