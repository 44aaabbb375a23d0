"""Reads 3DPW: imageFiles/<sequence>/image_00000.jpg and sequenceFiles/<split>/*.pkl."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from bodyveil.bodies.model import BodyModel
from bodyveil.bodies.pickles import read_pickle
from bodyveil.bodies.smpl import SHAPES, load_model
from bodyveil.errors import DataError, ModelError, UsageError, refusing
from bodyveil.estimators.openpose.decode import JOINTS
from bodyveil.photos.keypoints import Keypoints
from bodyveil.photos.people import Person

_FOLDERS = ("imageFiles", "sequenceFiles")
_KEYS = ("betas", "genders", "poses2d", "campose_valid", "cam_intrinsics")
_GENDERS = {"m": "male", "f": "female"}
_FEWEST_JOINTS = 12


@dataclass(frozen=True, eq=False)
class Track:
    """One actor through one sequence."""

    sequence: str
    slot: int
    images: Path
    gender: str
    betas: np.ndarray
    joints: np.ndarray
    """Frames x 18 x 3: x, y and confidence, in OpenPose's order. They only say which person is the actor."""
    frames: np.ndarray
    """Those with a valid camera, in which most of the actor shows."""
    focal_px: float

    @property
    def actor(self) -> str:
        """3DPW names no actors, but each has the same scanned shape in every sequence."""
        return f"{self.gender} {np.round(self.betas[:3], 2).tolist()}"

    def image(self, frame: int) -> Path:
        return self.images / f"image_{frame:05d}.jpg"

    def person(self, frame: int) -> Person:
        return Person(Keypoints(JOINTS, self.joints[frame, :, :2], self.joints[frame, :, 2].clip(0, 1)))


def is_meant(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in _FOLDERS)


def read_tracks(root: Path) -> list[Track]:
    for name in _FOLDERS:
        if not (root / name).is_dir():
            raise DataError(f"{root} is not a whole 3DPW: it lacks the folder {name}.")
    # The archive was made on a Mac, and unpacks with a hidden twin of every file.
    paths = sorted(path for path in (root / "sequenceFiles").rglob("*.pkl") if not path.name.startswith("."))
    if not paths:
        raise DataError(f"{root} is not a whole 3DPW: it lacks sequenceFiles/<split>/<sequence>.pkl.")
    at_hand = [path for path in paths if (root / "imageFiles" / path.stem).is_dir()]
    if not at_hand:
        raise DataError(
            f"{root} has the images of no sequence: it lacks imageFiles/{paths[0].stem}, for one."
        )
    return [track for path in at_hand for track in _tracks_of(path, root / "imageFiles" / path.stem)]


def _tracks_of(path: Path, images: Path) -> Iterator[Track]:
    with refusing(DataError, f"Cannot read {path}"):
        entries = read_pickle(path, _KEYS)
    if missing := [key for key in _KEYS if key not in entries]:
        raise DataError(f"{path} is not a 3DPW sequence: it lacks {', '.join(missing)}.")
    try:
        focal_px = float(np.asarray(entries["cam_intrinsics"])[0, 0])
        for slot, (betas, gender, joints, valid) in enumerate(zip(*map(entries.get, _KEYS[:4]), strict=True)):
            joints, betas = np.nan_to_num(np.asarray(joints, float)), np.ravel(betas).astype(float)
            if joints.shape[1:] != (3, len(JOINTS)) or len(betas) < SHAPES or str(gender) not in _GENDERS:
                raise ValueError(
                    f"an actor needs frames x 3 x 18 poses2d, {SHAPES} betas and a gender of m or f"
                )
            if (
                not (np.isfinite(betas).all() and 0 < focal_px < np.inf)
                or np.shape(valid) != joints.shape[:1]
            ):
                raise ValueError(
                    "an actor needs finite betas, a focal length, and campose_valid for each frame"
                )
            usable = np.asarray(valid, bool) & ((joints[:, 2] > 0).sum(1) >= _FEWEST_JOINTS)
            frames, joints = np.flatnonzero(usable), joints.transpose(0, 2, 1)
            yield Track(path.stem, slot, images, _GENDERS[str(gender)], betas, joints, frames, focal_px)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise DataError(f"{path} is not a 3DPW sequence: {error}.") from error


def frames_by_turns(tracks: Sequence[Track], random: np.random.Generator) -> Iterator[tuple[Track, int]]:
    """Random frames from all sequences, one of each actor in turn."""
    by_actor: dict[str, list[tuple[Track, int]]] = defaultdict(list)
    for track in tracks:
        by_actor[track.actor] += [(track, frame) for frame in track.frames.tolist()]
    shuffled = [[frames[i] for i in random.permutation(len(frames))] for frames in by_actor.values()]
    return (frame for turn in zip_longest(*shuffled) for frame in turn if frame is not None)


def read_models(folder: Path | None) -> dict[str, BodyModel]:
    """The true shapes are coefficients of SMPL's male or female model, and mean nothing in any other."""
    if folder is None or not folder.is_dir():
        raise UsageError("3DPW needs --smpl FOLDER, with your SMPL files for both men and women in it.")
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".pkl", ".npz"))
    models = {}
    for letter, gender in _GENDERS.items():
        named = [path for path in files if {letter, gender} & set(re.split(r"[^a-z]", path.stem.lower()))]
        if not named:
            examples = f"SMPL_{gender.upper()}.pkl or basicmodel_{letter}_lbs_10_207_0_v1.1.0.pkl"
            raise ModelError(f"{folder} lacks SMPL's {gender} model, a file such as {examples}.")
        models[gender] = load_model(named[0])
    return models
