"""Each photo as the model is shown it: cropped, resized and in whole levels. That is what gets attacked."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from bodyveil.errors import DataError, PhotoError
from bodyveil.estimators.bmi.protocol import Crop
from bodyveil.estimators.mediapipe.pose import MediaPipePose, crop_for
from bodyveil.estimators.resampling import crop_of
from bodyveil.estimators.tensors import to_pixels
from bodyveil.measures.face_bmi import main_subject
from bodyveil.measures.find import find_people
from bodyveil.photos.frames import Box, Frame, Pixels, Size, size_of
from bodyveil.photos.people import Person
from bodyveil.photos.photo import read_photo, source_name
from bodyveil.studies.audit.model import Model
from bodyveil.studies.audit.sources import Source, Sources
from bodyveil.studies.train_bmi.split import FEWEST_PEOPLE

USUAL_SIZE = (224, 224)
_LARGEST_OWN_SIDE = 512
_BOX_PADDING = 1.25
_UNKNOWN_BOX_INSET = 0.2


@dataclass(frozen=True)
class Case:
    source: Source
    pixels: Pixels = field(repr=False)
    scale: float
    """Pixels of the photo for each of the picture's."""
    box: Box
    """Around the person, or where that is not known, the picture's middle."""
    truth: Person | None


def size_for(sources: Sequence[Source]) -> Size:
    """For a model that does not say: photos that seem to have been prepared for it keep their size."""
    sizes = set()
    for source in islice(sources, 8):
        with suppress(PhotoError):
            sizes.add(read_photo(source.photo).size)
    return sizes.pop() if len(sizes) == 1 and max(min(sizes)) <= _LARGEST_OWN_SIDE else USUAL_SIZE


def split(
    sources: Sources, count: int, random: np.random.Generator, holding_out: bool
) -> tuple[list[Source], list[Source]]:
    """Those to judge, in a random order, and those to train on. Nobody is in both."""
    items = [sources.items[index] for index in random.permutation(len(sources.items))]
    trained = {item.person for item in items if item.in_training}
    if not trained or all(item.person in trained for item in items):
        if not holding_out:
            return items, []
        people = list(dict.fromkeys(item.person for item in items))
        if len(people) < FEWEST_PEOPLE:
            raise DataError(
                f"Fine-tuning is judged on people whom it never saw, so it needs at least {FEWEST_PEOPLE}, "
                f"and there are {len(people)}. Give more, or give --train-on DATASET."
            )
        share = min(count / len(items), 1 / 3)
        trained = set(people[max(int(np.ceil(share * len(people))), 1) :])
    judged = [item for item in items if item.person not in trained]
    return judged, [item for item in items if item.person in trained]


def strangers(
    training: Sources, dataset: Sources, cases: Sequence[Case], random: np.random.Generator
) -> list[Source]:
    """A separate training set in a random order, without the judged files, or their people if both say."""
    judged = {case.source.person for case in cases} if training.knows_people and dataset.knows_people else ()
    files = {_file(case.source) for case in cases} - {None}
    items = [item for item in training.items if item.person not in judged and _file(item) not in files]
    return [items[index] for index in random.permutation(len(items))]


def _file(source: Source) -> Path | None:
    return Path(name).resolve() if (name := source_name(source.photo)) else None


def cases_of(sources: Iterable[Source], model: Model, skipped: list[str]) -> Iterator[Case]:
    """One line is added to `skipped` for each photo that cannot be used."""
    for source in sources:
        try:
            yield _case(source, model)
        except (PhotoError, DataError) as error:
            skipped.append(f"{source.name}: {error}")


def _case(source: Source, model: Model) -> Case:
    pixels = read_photo(source.photo).pixels
    truth = None
    if source.people:
        people = source.people(size_of(pixels))
        if not people:
            raise PhotoError("nobody in it has keypoints")
        truth = people[0]
    view, box = _framed(pixels, model, truth)
    into_view = Frame(np.linalg.inv(view.matrix), view.size)
    middle = Box(0, 0, *view.size).inset(_UNKNOWN_BOX_INSET)
    shown = view.box_in_view(box).clipped(view.size) if box else middle
    return Case(
        source,
        to_pixels(crop_of(pixels, view)),
        view.scale,
        shown if shown.area else middle,
        truth and truth.through(into_view),
    )


def _framed(pixels: Pixels, model: Model, truth: Person | None) -> tuple[Frame, Box | None]:
    part, box = model.feed.crop or ("body" if truth else "whole"), truth.box if truth else None
    if part == "whole":
        return Frame.whole(size_of(pixels), model.size), box
    if part == "face" or isinstance(model.framing, Crop):
        crop = model.framing if isinstance(model.framing, Crop) else Crop("face")
        subject = main_subject(pixels, crop, model.device)
        if subject is None:
            raise PhotoError(f"no {part} was found")
        view = Frame.whole(subject.view.size, model.size).through(subject.view)
        return view, view.box.inset((1 - 1 / crop.span) / 2)
    if isinstance(model.framing, MediaPipePose):
        for detection in model.framing.detector.detect(pixels):
            if truth is None or truth.head_box.grown(0.5).holds(detection.box.centre):
                return crop_for(detection), box
    if box is None:
        people = find_people(pixels, model.device)
        if not people:
            raise PhotoError("nobody was found")
        box = people[0].box
    box = box.clipped(size_of(pixels))
    half = (
        np.array(model.size)
        * max(box.width / model.size[0], box.height / model.size[1], 1e-3)
        * _BOX_PADDING
        / 2
    )
    return Frame.of_box(Box(*(box.centre - half), *(box.centre + half)), model.size), box
