"""The photos and the model to attack: the user's, or rendered people and a head trained on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from bodyveil.bodies.camera import Camera
from bodyveil.bodies.model import default_model
from bodyveil.bodies.paint import render_photo
from bodyveil.bodies.sample import sample_body, sample_shape
from bodyveil.errors import DataError, UsageError
from bodyveil.estimators.bmi.backbones import DEFAULT_BACKBONE, Backbone, BackboneHead
from bodyveil.estimators.bmi.protocol import BmiEstimator, Crop, NetworkBmi
from bodyveil.estimators.resampling import crop_of
from bodyveil.photos.folders import find_photos
from bodyveil.photos.frames import Frame, Pixels
from bodyveil.studies.datasets.bmi import read_dataset, table_in
from bodyveil.studies.progress import Progress
from bodyveil.studies.train_bmi.ridge import fit_head

_CAMERA = Camera.typical((227, 227))
_PORTRAIT_HEIGHT_M = 0.85
_RENDERED_BMI = (16.5, 42)
_TRAINING_PORTRAITS = 80


@dataclass(frozen=True)
class Subject:
    name: str
    photo: Path | Pixels
    true_bmi: float | None = None


def given(
    data: Path, output: Path, count: int, random: np.random.Generator
) -> tuple[list[Subject], Sequence[str]]:
    """A random `count` of a dataset's photos or a folder's, and the rows that cannot be used.

    Where a table has a split of its own, only its test rows are drawn.
    """
    skipped: Sequence[str] = ()
    try:
        dataset = read_dataset(data) if table_in(data) else None
    except (DataError, UsageError) as error:
        if not data.is_dir():
            raise
        dataset, skipped = None, [f"The folder was taken as plain photos, since {error}"]
    if dataset:
        rows = [row for row in dataset.examples if not row.in_training] or dataset.examples
        subjects, skipped = [Subject(row.path.name, row.path, row.bmi) for row in rows], dataset.skipped
    else:
        subjects = [Subject(str(source.relative), source.path) for source in find_photos(data, skip=output)]
    return [subjects[index] for index in random.permutation(len(subjects))[:count]], skipped


def rendered(count: int, random: np.random.Generator) -> list[Subject]:
    """Portraits of the paper's size, from the waist up, with BMIs spread evenly."""
    bmis = np.geomspace(*_RENDERED_BMI, count).tolist()
    return [Subject(f"rendered {i}", _portrait(bmi, random), bmi) for i, bmi in enumerate(bmis, 1)]


def model_of_rendered(random: np.random.Generator, device: torch.device, progress: Progress) -> BmiEstimator:
    """The default estimator knows only real faces, so rendered people get a head of their own."""
    crop, bmis = Crop("whole", 112), np.geomspace(*_RENDERED_BMI, _TRAINING_PORTRAITS)
    backbone, view = Backbone(DEFAULT_BACKBONE, crop).to(device), Frame.whole(_CAMERA.size, (112, 112))
    features = [
        backbone(crop_of(_portrait(bmi, random), view, device)).cpu().numpy()
        for bmi in progress(bmis.tolist(), len(bmis), "Training on rendered people")
    ]
    head = fit_head(np.array(features), bmis, np.arange(len(bmis)), seed=0)
    network = BackboneHead(backbone, torch.tensor(head.weight), torch.tensor(head.bias))
    return NetworkBmi(
        network, crop, f"a head on DINOv2, trained on {len(bmis)} other rendered people", device
    )


def _portrait(bmi: float, random: np.random.Generator) -> Pixels:
    shape = sample_shape(default_model(), random, bmi)
    body = sample_body(random, _CAMERA, shape=shape, kind="standing", most_turn_deg=15)
    vertices = body.vertices - body.position
    crown = vertices[vertices[:, 1].argmax()]
    distance_m = _CAMERA.focal_px * _PORTRAIT_HEIGHT_M / _CAMERA.size[1]
    position = -crown + [0, 0.44 * _PORTRAIT_HEIGHT_M, -distance_m]
    return render_photo(replace(body, position=position), _CAMERA, random)
