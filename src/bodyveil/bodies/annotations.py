"""People from other tools' files: OpenPose's or COCO's JSON for keypoints, and a picture for a mask."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np

from bodyveil.errors import DataError, PhotoError
from bodyveil.photos.frames import Box, Frame, Size, shrunk, size_of
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person, Silhouette
from bodyveil.photos.photo import PhotoLike, read_photo

_ARMS = [f"{side}_{joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")]
_LEGS = [f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle")]
_FACE = [f"{side}_{joint}" for joint in ("eye", "ear") for side in ("right", "left")]
_FEET = [f"{side}_{joint}" for side in ("left", "right") for joint in ("big_toe", "small_toe", "heel")]
SKELETONS = {
    15: ("head_top", "neck", *_ARMS, *_LEGS, "chest"),
    17: COCO_JOINTS,
    18: ("nose", "neck", *_ARMS, *_LEGS, *_FACE),
    25: ("nose", "neck", *_ARMS, "mid_hip", *_LEGS, *_FACE, *_FEET),
}
"""By their number of joints: OpenPose's MPI, COCO's own, and OpenPose's COCO and BODY_25."""
MASK_SIDE = 1280
MOST_PEOPLE = 300
"""In one photo. Each may cost a mask."""
Record = dict[str, Any]


class KeypointFile:
    """OpenPose's output for one photo, COCO annotations, or a list of results in COCO's form."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._by_photo: dict[str | None, list[Record]] = defaultdict(list)
        self._sizes: dict[str | None, Size] = {}
        self._ambiguous: set[str] = set()
        try:
            self._index(json.loads(self.path.read_bytes()))
        except OSError as error:
            raise DataError(f"{path} cannot be read: {error.strerror}.") from error
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise DataError(f"{path} is not JSON: {error}.") from error
        except KeyError as error:
            raise DataError(f"{path} is neither OpenPose's JSON nor COCO's: it lacks {error}.") from error
        except (TypeError, AttributeError, ValueError, OverflowError) as error:
            raise DataError(f"{path} is not laid out as OpenPose's JSON or COCO's.") from error

    @property
    def names_photos(self) -> bool:
        return None not in self._by_photo

    def lists(self, photo: Path) -> bool:
        return _key(photo.name) in self._by_photo

    def people(self, photo: Path | None, size: Size) -> list[Person]:
        """Largest first. A photo in memory has no name, so the file must then be about one photo only."""
        key = _key(photo.name) if photo and self.names_photos else None
        if key is None and len(self._by_photo) == 1:
            (key,) = self._by_photo
        if key not in self._by_photo:
            raise DataError(
                f"{self.path} has no entry for {photo.name if photo else 'a photo without a name'}."
            )
        if key in self._ambiguous:
            raise DataError(f"{self.path} lists several photos of this name.")
        if self._sizes.get(key, size) != size:
            theirs, ours = ("{} x {}".format(*pair) for pair in (self._sizes[key], size))
            raise DataError(f"{self.path} describes a photo of {theirs} pixels, and this one has {ours}.")
        if (count := len(self._by_photo[key])) > MOST_PEOPLE:
            raise DataError(f"{self.path} lists {count} people in one photo; the limit is {MOST_PEOPLE}.")
        try:
            people = [person for record in self._by_photo[key] if (person := _person(record, size))]
        except KeyError as error:
            raise DataError(f"{self.path}: a person lacks {error}.") from error
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise DataError(f"{self.path}: {error}.") from error
        return sorted(people, key=lambda person: -person.box.clipped(size).area)

    def _index(self, contents: Any) -> None:
        if isinstance(contents, list):
            for record in contents:
                self._by_photo[_key(record["image_id"])].append(record)
        elif "annotations" in contents:
            by_id = {}
            for image in contents["images"]:
                key = _key(image["file_name"])
                if key in self._by_photo:
                    self._ambiguous.add(key)
                by_id[image["id"]] = self._by_photo[key]
                if "width" in image:
                    self._sizes[key] = round(float(image["width"])), round(float(image["height"]))
            for record in contents["annotations"]:
                by_id.get(record["image_id"], []).append(record)
        else:
            self._by_photo[None] = list(contents["people"])


def with_mask(people: list[Person], mask: PhotoLike, size: Size) -> list[Person]:
    """Gives the mask to the person with most joints in it. It may be light, dark, or a cut-out."""
    try:
        picture = read_photo(
            mask.astype(np.uint8) if isinstance(mask, np.ndarray) and mask.dtype == bool else mask
        )
    except PhotoError as error:
        raise DataError(f"the mask cannot be used: {error}") from error
    if abs(picture.size[0] * size[1] / (picture.size[1] * size[0]) - 1) > 0.02:
        raise DataError(
            "the mask is {} x {} pixels, which is not the shape of {} x {}".format(*picture.size, *size)
        )
    levels = picture.pixels.max(2) if picture.alpha is None else picture.alpha
    if levels.min() == levels.max():
        raise DataError("the mask is blank")
    probability = shrunk(
        cv2.normalize(levels, levels.copy(), 0, 255, cv2.NORM_MINMAX), MASK_SIDE
    ) / np.float32(255)
    frame = Frame.whole(size, size_of(probability))
    if np.concatenate([probability[0], probability[:, 0], probability[:, -1]]).mean() > 0.5:
        probability = 1 - probability

    def joints_inside(person: Person) -> float:
        column, row = frame.to_view(person.keypoints.xy).clip(0, np.subtract(frame.size, 1)).astype(int).T
        return float(np.average(probability[row, column], weights=person.keypoints.confidence))

    owner = max(people, key=joints_inside, default=None)
    if owner and joints_inside(owner) < 0.4:
        raise DataError("the mask covers nobody who was found")
    return [
        replace(one, silhouette=Silhouette(probability, frame)) if one is owner else one for one in people
    ]


def _key(name: object) -> str:
    """COCO's results name the photo 000000000785.jpg by the number 785."""
    stem = PureWindowsPath(str(name)).stem.casefold()
    return stem.lstrip("0") if stem.isdecimal() else stem


def _person(record: Record, size: Size) -> Person | None:
    field = next((name for name in ("pose_keypoints_2d", "pose_keypoints") if name in record), "keypoints")
    numbers = np.asarray(record[field], float).ravel()
    if not numbers.any():
        return None
    if len(numbers) / 3 not in SKELETONS:
        counts = ", ".join(map(str, SKELETONS))
        raise ValueError(f"a person has {len(numbers)} numbers, and not x, y, confidence for {counts} joints")
    if not (abs(numbers) < 1e7).all():
        raise ValueError("a keypoint is not a number of pixels")
    xy, confidence = numbers.reshape(-1, 3)[:, :2], numbers[2::3]
    if abs(xy).max() <= 1:
        raise ValueError("the keypoints are scaled to 1, and must be in pixels")
    # In COCO's annotations, 2 means visible and 1 labelled but hidden.
    confidence = (confidence / 2 if confidence.max() == 2 else confidence).clip(0, 1)
    if not confidence.any():
        return None
    return Person(Keypoints(SKELETONS[len(xy)], xy, confidence), _polygons(record.get("segmentation"), size))


def _polygons(segmentation: Any, size: Size) -> Silhouette | None:
    """Run-length masks, which COCO uses for crowds, are not read."""
    if not segmentation or not isinstance(segmentation, list):
        return None
    polygons = [np.asarray(polygon, float).reshape(-1, 2) for polygon in segmentation]
    corners = np.vstack(polygons)
    if not (abs(corners) < 1e7).all():
        raise ValueError("a corner of an outline is not a number of pixels")
    box = Box.around(corners).clipped(size)
    frame = Frame.square(box.centre, 1.2 * max(box.width, box.height, 1), MASK_SIDE // 2)
    mask = np.zeros(frame.size, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [frame.to_view(polygon).clip(-1e4, 1e4).astype(np.int32)], (1,))
    return Silhouette(mask.astype(np.float32), frame)
