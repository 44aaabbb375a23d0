"""Each photo's crop, or its features, kept on disk in chunks so that an interrupted run goes on."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bodyveil.errors import PhotoError
from bodyveil.estimators.bmi.protocol import Crop
from bodyveil.estimators.resampling import crop_of
from bodyveil.files import write_atomically
from bodyveil.measures.face_bmi import main_subject
from bodyveil.photos.photo import read_photo
from bodyveil.studies.datasets.bmi import Example
from bodyveil.studies.progress import Progress

CHUNK = 16


@dataclass(frozen=True)
class Prepared:
    examples: list[Example]
    inputs: list[np.ndarray]
    """One for each example, mapped from disk."""
    skipped: list[str]


def prepare(
    examples: Sequence[Example],
    crop: Crop,
    encode: Callable[[Tensor], np.ndarray],
    folder: Path,
    device: torch.device,
    progress: Progress,
) -> Prepared:
    """`encode` turns one crop into what the recipe trains on."""
    prepared = Prepared([], [], [])
    starts = range(0, len(examples), CHUNK)
    for start in progress(starts, len(starts), f"Reading photos, {CHUNK} at a time"):
        chunk = examples[start : start + CHUNK]
        inputs_path, faults_path = folder / f"{start}.npy", folder / f"{start}.faults.npy"
        if not faults_path.exists():
            results = [_encoded(example, crop, encode, device) for example in chunk]
            _save(inputs_path, np.array([result for result in results if not isinstance(result, str)]))
            _save(faults_path, np.array([result if isinstance(result, str) else "" for result in results]))
        inputs = iter(np.load(inputs_path, mmap_mode="r"))
        for example, fault in zip(chunk, np.load(faults_path), strict=True):
            if fault:
                prepared.skipped.append(f"row {example.row}: {example.path.name}: {fault}")
            else:
                prepared.examples.append(example)
                prepared.inputs.append(next(inputs))
    return prepared


def _encoded(
    example: Example, crop: Crop, encode: Callable[[Tensor], np.ndarray], device: torch.device
) -> np.ndarray | str:
    """A string says why the photo cannot be used."""
    try:
        pixels = read_photo(example.path).pixels
    except PhotoError as error:
        return str(error)
    subject = main_subject(pixels, crop, device)
    if subject is None:
        return f"no {crop.part} was found"
    with torch.no_grad():
        return encode(crop_of(pixels, subject.view, device))


def _save(path: Path, array: np.ndarray) -> None:
    file = io.BytesIO()
    np.save(file, array)
    write_atomically(path, file.getvalue())
