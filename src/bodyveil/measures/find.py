"""Everyone in a photo. One pass of the detector sees only the largest faces, so it also looks at tiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import TypeGuard

import numpy as np
import torch

from bodyveil.estimators.mediapipe.detector import Detection
from bodyveil.estimators.mediapipe.observer import MediaPipeObserver
from bodyveil.estimators.mediapipe.pose import MediaPipePose, crop_for
from bodyveil.estimators.protocols import Observer
from bodyveil.measures.kept import joints_kept, outline_kept
from bodyveil.photos.channels import BOX_MARGIN
from bodyveil.photos.frames import Box, Frame, Pixels, Size, shrunk, size_of
from bodyveil.photos.keypoints import LIMB_JOINTS
from bodyveil.photos.people import Person

SEARCH_SIDE = 1600
LARGE_SHARE = 0.2
LARGEST_ON_TILE = 1.4
"""In tile sides. A face on a tile that shows little of its body is left to the larger tiles."""

_TILE_HEIGHTS = (1.0, 0.65, 0.42)
_TILE_OVERLAP = 0.3
_MOST_TILES_ACROSS = 24
_TRUSTED_ON_WHOLE = 0.75
_SURE = 0.9


def find_people(pixels: Pixels, device: str | torch.device = "auto") -> list[Person]:
    """Largest first."""
    pose = MediaPipePose("full", device)
    small = shrunk(pixels, SEARCH_SIDE)
    size = size_of(small)
    people: list[Person] = []
    for detection, tile in _detections(pose, small):
        if any(_shows_face_of(detection, person) for person in people):
            continue
        person = pose.read(small, crop_for(detection))
        if person is None or any(same_person(other, person, size) for other in people):
            continue
        if tile and longest_side(person, size) > LARGEST_ON_TILE * tile.width:
            continue
        trusted = tile is None and detection.score >= _TRUSTED_ON_WHOLE
        if (
            trusted
            or _found_again(pose, small, detection, person)
            or _read_alike(pose, small, detection, person)
        ):
            people.append(person)
    placed = [person.through(Frame.whole(size_of(pixels), size)) for person in people]
    return sorted(placed, key=lambda person: -person.box.clipped(size_of(pixels)).area)


def is_used_by_check(observer: Observer) -> TypeGuard[MediaPipeObserver]:
    """Whether `find_people` runs its networks. A bundle that the user supplies has others."""
    return type(observer) is MediaPipeObserver


def find_everyone(pixels: Pixels, observers: Sequence[Observer], device: str | torch.device) -> list[Person]:
    """`find_people`, in its order, and then those whom only another model sees, such as from behind."""
    people, size = find_people(pixels, device), size_of(pixels)
    for observer in observers:
        if is_used_by_check(observer):
            continue
        for _, person in observer.sightings(pixels, []):
            limbs = person.keypoints.pick(LIMB_JOINTS).confidence
            known = (
                same_person(other, person, size) or other.box.clipped(size).overlap(person.box) > 0.4
                for other in people
            )
            if person.score > 0.5 and np.sum(limbs > 0.5) >= 4 and not any(known):
                people.append(person)
    return people


def large_among(people: Mapping[int, Person], size: Size) -> list[int]:
    """Those taller than `LARGE_SHARE` of the photo, or as long lying down; failing that, the first."""
    large = [
        number for number, person in people.items() if longest_side(person, size) > LARGE_SHARE * size[1]
    ]
    return large or list(people)[:1]


def longest_side(person: Person, size: Size) -> float:
    box = person.box.clipped(size)
    return max(box.width, box.height)


def same_person(first: Person, second: Person, size: Size) -> bool:
    return joints_kept(first, second, 0.1) > 0.5 or outline_kept(first, second, Box(0, 0, *size)) > 0.5


def _shows_face_of(detection: Detection, person: Person) -> bool:
    return bool(np.all(np.abs(person.keypoints["nose"] - detection.box.centre) < detection.box.width / 2))


def _found_again(pose: MediaPipePose, pixels: Pixels, detection: Detection, person: Person) -> bool:
    """Hands, shoes and cats that pass for a face on one tile seldom do so in a mirrored close-up."""
    box = person.box.clipped(size_of(pixels)).grown(BOX_MARGIN)
    close_up = Frame.square(box.centre, max(box.width, box.height, 1), pose.detector.side).mirrored()
    faces = (
        Box.around(close_up.to_photo(again.box.corners))
        for again in pose.detector.detect(close_up.cut(pixels))
    )
    return any(face.overlap(detection.box) > 0.2 for face in faces)


def _read_alike(pose: MediaPipePose, pixels: Pixels, detection: Detection, person: Person) -> bool:
    """Two landmark networks do not invent the same pose."""
    if person.score < _SURE or not _shows_face_of(detection, person):
        return False
    second = MediaPipePose("lite", pose.device).read(pixels, crop_for(detection), _SURE)
    return second is not None and joints_kept(person, second, 0.1) > 0.7


def _detections(pose: MediaPipePose, pixels: Pixels) -> list[tuple[Detection, Box | None]]:
    """Each with its tile, if any. Sure ones on the whole photo come first, as the makers report those."""
    detections: list[tuple[Detection, Box | None]] = [(found, None) for found in pose.detector.detect(pixels)]
    for tile in tiles(size_of(pixels)):
        view = Frame.of_box(tile, (pose.detector.side, pose.detector.side))
        for found in pose.detector.detect(view.cut(pixels)):
            box = Box.around(view.to_photo(found.box.corners))
            detections.append((replace(found, box=box, points=view.to_photo(found.points)), tile))
    return sorted(
        detections,
        key=lambda pair: (pair[1] is not None or pair[0].score < _TRUSTED_ON_WHOLE, -pair[0].score),
    )


def tiles(size: Size) -> Iterator[Box]:
    """Overlapping squares, small enough for the detector to see someone `LARGE_SHARE` of the photo tall."""
    for side in np.multiply(_TILE_HEIGHTS, size[1]).tolist():
        rooms = [max(extent - side, 0) for extent in size]
        across, down = (
            (extent - side - room) / 2
            + np.linspace(0, room, min(ceil(room / side / (1 - _TILE_OVERLAP)) + 1, _MOST_TILES_ACROSS))
            for extent, room in zip(size, rooms, strict=True)
        )
        yield from (
            Box(left, top, left + side, top + side) for top in down.tolist() for left in across.tolist()
        )
