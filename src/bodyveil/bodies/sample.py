"""Random adults of known shape, in plausible poses, in front of a camera."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bodyveil.bodies.body import Body
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.detectors import Habits
from bodyveil.bodies.fitting.priors import pose_prior
from bodyveil.bodies.measurements import BMI_RANGE, shape_with_bmi
from bodyveil.bodies.model import LANDMARKS, BodyModel, default_model
from bodyveil.bodies.render import render_mask
from bodyveil.bodies.skeleton import JOINT, SIDES
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints, joint_index
from bodyveil.photos.people import Person, Silhouette

MEDIAN_BMI = 26.0
BMI_LOG_SPREAD = 0.2


def sample_shape(model: BodyModel, rng: np.random.Generator, bmi: float | None = None) -> np.ndarray:
    """An adult from the shape prior. Unless given, the BMI is log-normal, as in a population."""
    if bmi is None:
        bmi = float(np.clip(MEDIAN_BMI * rng.lognormal(0, BMI_LOG_SPREAD), *BMI_RANGE))
    return shape_with_bmi(model, bmi, like=rng.standard_normal(model.shape_count))


def sample_pose(rng: np.random.Generator, kind: str | None = None, most_turn_deg: float = 45) -> np.ndarray:
    """Joints x 3. `kind` is "standing", "seated" or "moving"; by default any of them."""
    pose = pose_prior().sample(rng, kind)
    yaw_pitch_roll = [rng.uniform(-most_turn_deg, most_turn_deg), rng.normal(0, 5), rng.normal(0, 2)]
    pose[0] = Rotation.from_euler("yxz", yaw_pitch_roll, degrees=True).as_rotvec()
    return pose


def standing(model: BodyModel, shape: np.ndarray, turn_deg: float = 0) -> Body:
    """Upright, with the arms held clear of the trunk, as a mannequin stands."""
    pose = np.zeros((len(JOINT), 3))
    pose[0, 1] = np.radians(turn_deg)
    for side, sign in SIDES:
        for joint, angles in {"collar": (0, 0, -0.16), "shoulder": (0, 0, -1), "elbow": (0, -0.2, 0)}.items():
            pose[JOINT[f"{side}_{joint}"]] = sign * np.array(angles)
        pose[JOINT[f"{side}_hip"], 2] = 0.04 * sign
    return Body(model, shape, pose)


def framed(body: Body, camera: Camera, fill: float = 0.8) -> Body:
    """The body moved to the middle of the photo, at the distance where it spans about `fill` of it."""
    vertices = body.vertices - body.position
    distance_m = camera.focal_px * (np.ptp(vertices[:, :2], axis=0) / camera.size).max() / fill
    return replace(body, position=-(vertices.min(0) + vertices.max(0)) / 2 - [0, 0, distance_m])


def sample_body(
    rng: np.random.Generator,
    camera: Camera,
    model: BodyModel | None = None,
    *,
    shape: np.ndarray | None = None,
    kind: str | None = None,
    most_turn_deg: float = 45,
) -> Body:
    """A random adult, or one of this shape, wholly in the camera's view."""
    model = model or default_model()
    shape = sample_shape(model, rng) if shape is None else shape
    return framed(Body(model, shape, sample_pose(rng, kind, most_turn_deg)), camera, rng.uniform(0.7, 0.85))


def true_keypoints(body: Body, camera: Camera, names: tuple[str, ...] = COCO_JOINTS) -> Keypoints:
    """Where a perfect detector would put these LANDMARKS."""
    names = tuple(LANDMARKS[joint_index(name, LANDMARKS)] for name in names)
    xy = camera.project(body.place(Habits().landmarks(body.model, names)))
    return Keypoints(names, xy, np.ones(len(names)))


def true_person(body: Body, camera: Camera, names: tuple[str, ...] = COCO_JOINTS) -> Person:
    """The exact keypoints and silhouette."""
    return Person(true_keypoints(body, camera, names), Silhouette.of_mask(render_mask(body, camera)))
