"""Reads the user's own SMPL file into the same form as the default model."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy.spatial import KDTree

from bodyveil.bodies.body import Body
from bodyveil.bodies.model import LANDMARK_JOINTS, LANDMARKS, BodyModel, default_model, model_from_arrays
from bodyveil.bodies.pickles import read_pickle
from bodyveil.bodies.skeleton import JOINT, JOINTS, PARENTS
from bodyveil.errors import ModelError, refusing
from bodyveil.files import read_member
from bodyveil.photos.folders import PathLike

KEYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table", "f")
SMPL_PARENTS = np.array([*PARENTS, JOINT["left_wrist"], JOINT["right_wrist"]])
SHAPES = 10
"""As in SMPLify and 3DPW. Newer files hold 300."""
_LARGEST_ARRAY_BYTES = 2**28
_LARGEST_VALUE = 100
"""Metres, or a weight: far above any body's, and far below what overflows."""
_ON_THE_SKIN = ("nose", "eye", "ear", "top", "heel", "toe")


def load_model(path: PathLike | None = None) -> BodyModel:
    """The SMPL model in a .pkl or .npz file or, without a path, the default model."""
    if path is None:
        return default_model()
    path = Path(path)
    if not path.is_file():
        raise ModelError(
            f"There is no SMPL file at {path}. Get one from smpl.is.tue.mpg.de, or use the built-in model."
        )
    with refusing(ModelError, f"Cannot read {path}"):
        return _model(path.name, _checked(_entries(path)))


def _model(name: str, arrays: dict[str, np.ndarray]) -> BodyModel:
    surface = np.dstack([arrays["v_template"], arrays["shapedirs"][..., :SHAPES]])
    joints = np.einsum("jv,vcs->jcs", arrays["J_regressor"][: len(JOINTS)], surface)
    # The hands stay at rest, where they move with the wrists and add no corrective.
    weights = arrays["weights"][:, : len(JOINTS)].copy()
    weights[:, SMPL_PARENTS[len(JOINTS) :]] += arrays["weights"][:, len(JOINTS) :]
    return model_from_arrays(
        name,
        {
            "surface": surface,
            "joints": joints,
            "landmarks": _landmarks(surface, joints),
            "weights": weights,
            "faces": arrays["f"],
            "pose_directions": arrays["posedirs"][..., : 9 * (len(JOINTS) - 1)].copy(),
            "to_t_pose": np.tile(np.eye(3), (len(JOINTS), 1, 1)),
        },
    )


def _entries(path: Path) -> dict[str, Any]:
    if path.suffix.lower() != ".npz":
        return read_pickle(path, KEYS)
    with zipfile.ZipFile(path) as archive:
        held = [key for key in KEYS if f"{key}.npy" in archive.namelist()]
        return {key: _npy(read_member(archive, f"{key}.npy", _LARGEST_ARRAY_BYTES)) for key in held}


def _npy(data: bytes) -> np.ndarray:
    """np.load would allocate whatever the header declares."""
    file = io.BytesIO(data)
    is_first_version = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(
        file
    )
    if dtype.hasobject:
        raise ModelError("it is not an .npz file of plain arrays")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape, order="F" if fortran else "C")


def _checked(entries: dict[str, Any]) -> dict[str, np.ndarray]:
    if missing := [key for key in KEYS if key not in entries]:
        raise ModelError(f"it is not an SMPL model: it lacks {', '.join(missing)}.")
    arrays = {
        key: np.asarray(entries[key], object if isinstance(entries[key], list) else None) for key in KEYS
    }
    vertices, joints = arrays["v_template"].size // 3, len(SMPL_PARENTS)
    layouts = {
        "kintree_table": (2, joints),
        "v_template": (vertices, 3),
        "shapedirs": (vertices, 3, None),
        "posedirs": (vertices, 3, 9 * (joints - 1)),
        "J_regressor": (joints, vertices),
        "weights": (vertices, joints),
        "f": (None, 3),
    }
    for key, layout in layouts.items():
        array = arrays[key]
        if array.dtype.kind not in "fiu" or not array.size or not np.isfinite(array).all():
            raise ModelError(f"{key} is not an array of finite numbers.")
        if array.ndim != len(layout) or any(
            n not in (None, m) for n, m in zip(layout, array.shape, strict=True)
        ):
            found, wanted = (" x ".join(str(n or "N") for n in shape) for shape in (array.shape, layout))
            raise ModelError(f"{key} is {found}, and SMPL's is {wanted}. SMPL-H and SMPL-X are not read.")
        if key not in ("kintree_table", "f"):
            arrays[key] = array.astype(float)
    if (arrays["kintree_table"][0, 1:] != SMPL_PARENTS[1:]).any():
        raise ModelError("kintree_table is not SMPL's skeleton.")
    _, height, depth = np.ptp(arrays["v_template"], axis=0)
    if not depth < 1.2 < height < 2.3:
        raise ModelError("v_template is not an upright adult in metres, with y up.")
    for key, array in arrays.items():
        if array.dtype.kind == "f" and key != "f" and abs(array).max() > _LARGEST_VALUE:
            raise ModelError(f"{key} holds a number above the limit of {_LARGEST_VALUE}.")
    if not np.allclose(arrays["weights"].sum(1), 1, atol=0.01):
        raise ModelError("the weights of a vertex do not add up to 1.")
    if not _is_closed(arrays["f"], vertices):
        raise ModelError(f"f is not a closed surface over its {vertices} vertices.")
    return arrays


def _is_closed(faces: np.ndarray, vertex_count: int) -> bool:
    forward = np.stack([faces.ravel(), np.roll(faces, -1, axis=1).ravel()], axis=1)
    paired = np.array_equal(forward[np.lexsort(forward.T)], forward[np.lexsort(forward.T[::-1]), ::-1])
    return paired and faces.dtype.kind != "f" and faces.min() >= 0 and faces.max() < vertex_count


def _landmarks(surface: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """SMPL has no detector's landmarks, so they are carried over from the default model in the same T-pose.

    The two skeletons put the hips and the head's joint in different places, so those go by the skin.
    """
    ours = Body(default_model(), default_model().mean_shape)
    skin = surface[..., 0]
    scale = np.ptp(skin[:, 1]) / np.ptp(ours.vertices[:, 1])
    our_skin, our_joints = scale * ours.vertices, scale * ours.joints
    marks = dict(zip(LANDMARKS, scale * ours.place(ours.model.landmarks), strict=True))
    nearest_vertex, moved = KDTree(skin), {}
    for name, mark in marks.items():
        band = abs(our_skin[:, 1] - mark[1]) < 0.08 * scale
        level = mark[1] - our_skin[:, 1].min() + skin[:, 1].min()
        own_joint = JOINT.get(name, JOINT[LANDMARK_JOINTS[name]])
        if name.endswith(_ON_THE_SKIN):
            ours_near = our_skin[band & (our_skin[:, 0] * _side(name) >= 0)]
            theirs_near = skin[(abs(skin[:, 1] - level) < 0.08 * scale) & (skin[:, 0] * _side(name) >= 0)]
            place = mark + _middle(theirs_near) - _middle(ours_near)
            moved[name] = surface[nearest_vertex.query(place)[1]]
            continue
        moved[name] = joints[own_joint].copy()
        if name.endswith("hip"):
            moved[name][:2, 0] = mark[0], level
        elif name.endswith(("index", "pinky")):
            moved[name][:, 0] += mark - our_joints[own_joint]
    moved["neck"] = (moved["left_shoulder"] + moved["right_shoulder"]) / 2
    return np.array([moved[name] for name in LANDMARKS])


def _side(name: str) -> int:
    """Feet are compared one at a time, the head as a whole."""
    return 0 if not name.endswith(("heel", "toe")) else 1 if name.startswith("left") else -1


def _middle(points: np.ndarray) -> np.ndarray:
    return (points.min(0) + points.max(0)) / 2
