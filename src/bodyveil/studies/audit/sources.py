"""The photos of a dataset with their labels, before any is opened."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from bodyveil.bodies.annotations import KeypointFile
from bodyveil.errors import DataError, PhotoError, UsageError
from bodyveil.estimators.graphs.image_network import in_words
from bodyveil.photos.folders import PathLike, find_photos
from bodyveil.photos.frames import Size
from bodyveil.photos.people import Person
from bodyveil.photos.photo import PhotoLike, source_name
from bodyveil.photos.samples import in_8_bits
from bodyveil.studies.datasets.bmi import Dataset, table_in
from bodyveil.studies.datasets.labelled import read_labelled

DataLike = PathLike | Dataset | Tensor | np.ndarray | Iterable[PhotoLike | Tensor]


@dataclass(frozen=True)
class Source:
    name: str
    photo: PhotoLike = field(repr=False)
    person: str
    """Those who share this are never split between training and judging."""
    label: float = math.nan
    people: Callable[[Size], list[Person]] | None = None
    """The labelled people, largest first."""
    in_training: bool | None = None


@dataclass(frozen=True)
class Sources:
    items: list[Source]
    description: str
    notes: Sequence[str] = ()
    skipped: Sequence[str] = ()
    knows_people: bool = False


@dataclass(frozen=True)
class Columns:
    """How a table or a keypoint file is read."""

    photos: PathLike | None = None
    label_column: str | None = None
    photo_column: str | None = None
    person_column: str | None = None


def read_sources(data: DataLike, columns: Columns, output: Path | None, labels: Any = None) -> Sources:
    if isinstance(data, str | os.PathLike | Dataset):
        if labels is not None:
            raise UsageError("Labels go with a list or a batch of pictures. For files, give a table.")
        return _of_table(data) if isinstance(data, Dataset) else _of_path(Path(data), columns, output)
    if isinstance(data, Tensor | np.ndarray):
        data = _pictures_of(data)
    if not isinstance(data, Iterable):
        raise UsageError(f"A {type(data).__name__} is no dataset. Give a path, a list of photos or a batch.")
    photos = [_pictures_of(one[None])[0] if isinstance(one, Tensor) else one for one in data]
    if not photos:
        raise UsageError("The dataset is empty.")
    names = [source_name(photo) or f"picture {index}" for index, photo in enumerate(photos)]
    items = list(map(Source, names, photos, names, _numbers(labels, len(photos))))
    return Sources(items, f"{len(items)} pictures given in Python")


def _numbers(labels: Any, count: int) -> list[float]:
    if labels is None:
        return [math.nan] * count
    try:
        numbers = np.asarray(labels.detach().cpu() if isinstance(labels, Tensor) else labels, float)
    except (TypeError, ValueError):
        raise DataError("The labels must be numbers, one for each picture.") from None
    if numbers.size != count:
        raise DataError(
            f"Expected one label for each of {count} pictures, and got {in_words(numbers.shape)}."
        )
    return numbers.ravel().tolist()


def _pictures_of(batch: Tensor | np.ndarray) -> list[Any]:
    if isinstance(batch, Tensor):
        batch = batch.detach().cpu()
        batch = (batch.float() if batch.is_floating_point() else batch).numpy()
    if batch.ndim != 4 or 3 not in (batch.shape[1], batch.shape[3]) or not batch.size:
        raise DataError(
            f"Expected a batch of RGB pictures, Nx3xHxW or NxHxWx3, and got {in_words(batch.shape)}."
        )
    batch = batch.transpose(0, 2, 3, 1) if batch.shape[1] == 3 else batch
    try:  # as one, since a normalised batch may hold a picture that happens to be in range
        return list(in_8_bits(batch.reshape(-1, *batch.shape[2:])).reshape(batch.shape))
    except PhotoError as error:
        raise DataError(
            f"In the batch, {error}. A model's normalisation is an option of the audit."
        ) from None


def _of_path(path: Path, columns: Columns, output: Path | None) -> Sources:
    for named in (path, columns.photos):
        if named is not None and not os.path.exists(named):  # noqa: PTH110 - Path.exists raises for long names
            raise UsageError(f"no such file or folder: {named}")
    keypoint_files = sorted(path.glob("*[kK]eypoints*.json")) if path.is_dir() else []
    if len(keypoint_files) > 1:
        raise UsageError(f"{path} holds several keypoint files. Name one, such as {keypoint_files[0]}.")
    if keypoint_files or path.suffix.lower() == ".json":
        return _of_keypoints((keypoint_files or [path])[0], columns, output)
    notes = []
    if table := table_in(path):
        try:
            return _of_table(read_labelled(table, **vars(columns)))
        except DataError as error:
            if not path.is_dir() or columns != Columns():
                raise
            notes = [f"The folder was taken as plain photos, since {error}"]
    elif columns != Columns():
        raise UsageError(f"{path} is no table and holds none, so the options for reading one do not apply.")
    items = [Source(str(one.relative), one.path, str(one.relative)) for one in find_photos(path, output)]
    return Sources(items, str(path), notes)


def _of_table(dataset: Dataset) -> Sources:
    names = [os.path.relpath(row.path, dataset.table.parent) for row in dataset.examples]
    items = [
        Source(
            row.path.name if name.startswith("..") else name,
            row.path,
            row.person,
            row.label,
            None,
            row.in_training,
        )
        for name, row in zip(names, dataset.examples, strict=True)
    ]
    unlabelled = all(math.isnan(item.label) for item in items)
    notes = ["The table gave no labels. Name their column with --label-column."] if unlabelled else []
    return Sources(items, str(dataset.table), notes, dataset.skipped, dataset.person_column is not None)


def _of_keypoints(path: Path, columns: Columns, output: Path | None) -> Sources:
    if replace(columns, photos=None) != Columns():
        raise UsageError(f"{path} holds keypoints, and has no columns.")
    file, folder = KeypointFile(path), Path(columns.photos or path.parent)
    try:
        listed = [one for one in find_photos(folder, output) if file.lists(one.path)]
    except UsageError:  # it holds no photo
        listed = []
    if not listed:
        raise DataError(f"None of the photos that {path} lists is in or below {folder}. Give --photos DIR.")
    items = [
        Source(str(one.relative), one.path, one.path.name, people=partial(file.people, one.path))
        for one in listed
    ]
    return Sources(items, str(path))
