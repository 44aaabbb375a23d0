"""The models that bodyveil knows by name or by kind, each as it is audited: on a crop of one person."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bodyveil.errors import UsageError
from bodyveil.estimators.bmi.catalog import bmi_estimator
from bodyveil.estimators.bmi.names import is_default
from bodyveil.estimators.bmi.protocol import NetworkBmi
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.graphs.tflite import read_tflite
from bodyveil.estimators.hardened import Base
from bodyveil.estimators.mediapipe.pose import CROP_SIDE, JOINTS, VARIANTS, MediaPipePose, refined_joint
from bodyveil.estimators.supplied import movenet
from bodyveil.estimators.supplied.vitpose import Heatmapper
from bodyveil.estimators.supplied.yolo import Yolo
from bodyveil.estimators.weights import hub_folder, weights_path
from bodyveil.estimators.weights.installed import VITPOSE
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import COCO_JOINTS
from bodyveil.studies.audit.answers import Answer, Reader, at_peaks
from bodyveil.studies.audit.feed import Feed
from bodyveil.studies.audit.model import Model

MEDIAPIPE = {"mediapipe": "full"} | {
    f"{family}-{variant}": variant for family in ("mediapipe", "blazepose") for variant in VARIANTS
}
_OPEN_SIZE = (384, 384)


def named(name: str, device: torch.device) -> Model | None:
    """None if it is not a name in the catalog."""
    kind, _, folder = name.partition(":")
    if is_default(name):
        return of_bmi(copy.deepcopy(bmi_estimator(name, device)))  # type: ignore[arg-type]
    if name.lower() in MEDIAPIPE:
        return _mediapipe(MediaPipePose(MEDIAPIPE[name.lower()], device))
    if kind.lower() == "vitpose":
        return _vitpose(Path(folder).resolve() if folder else None, device)
    if name.lower() == "selfie":
        raise UsageError("selfie gives only a mask. An audit takes a regressor or a keypoint model.")
    return None


def of_bmi(estimator: NetworkBmi) -> Model:
    return Model(
        estimator.name,
        lambda images: [estimator.bmi(images)],
        estimator.device,
        Feed(size=estimator.crop.pixels, crop=estimator.crop.part),
        Reader(lambda outputs: Answer(outputs[0].reshape(())), "a BMI"),
        module=estimator.network,
        base=Base(estimator.name) if is_default(estimator.name) else None,
        framing=estimator.crop,
    )


def of_bmi_file(path: Path, device: torch.device) -> Model:
    return of_bmi(bmi_estimator(path, device))  # type: ignore[arg-type]


def _mediapipe(pose: MediaPipePose) -> Model:
    """The landmark network. The detector only places the crop, on the untouched photo."""
    network = read_tflite(weights_path(f"pose_landmark_{pose.variant}.tflite")).to(pose.device)
    needed = network.outputs[0], network.outputs[3]
    others = [output for output in network.outputs if output not in needed]
    return Model(
        pose.name,
        lambda images: network(images, needed),
        pose.device,
        Feed(size=CROP_SIDE, crop="body"),
        Reader(_landmarks, f"{len(JOINTS)} joints, regressed and then refined by heatmaps", JOINTS),
        module=network,
        run_whole=lambda images: network(images, [*needed, *others]),
        framing=pose,
    )


def _landmarks(outputs: Sequence[Tensor]) -> Answer:
    landmarks, logits = outputs[0].reshape(-1, 5), outputs[1][0, : len(JOINTS)]
    xy = landmarks[: len(JOINTS), :2]
    moved = np.array(list(map(refined_joint, xy.detach().cpu().numpy(), logits.detach().cpu().numpy())))
    rest = [landmarks[:, 2], landmarks[:, 3:].sigmoid(), landmarks[len(JOINTS) :, :2]]
    if len(outputs) > 2:
        presence, silhouette, *world = outputs[2:]
        rest += [presence, silhouette.sigmoid(), *world]
    return Answer(xy + (xy.new_tensor(moved) - xy).detach(), logits.sigmoid(), rest=tuple(rest))


def _vitpose(folder: Path | None, device: torch.device) -> Model:
    network = Heatmapper(folder or hub_folder(VITPOSE)).to(device)
    name = f"vitpose:{folder}" if folder else "vitpose"
    return Model(
        name,
        lambda images: [network(images)],
        device,
        Feed(size=network.size, crop="body"),
        Reader(lambda outputs: at_peaks(outputs[0][0], network.size), "heatmaps of 17 joints", COCO_JOINTS),
        module=network,
        base=Base(name),
    )


def _openpose(path: Path, device: torch.device) -> Model:
    from bodyveil.estimators.openpose.pose import OpenPose  # onnx is slow to import

    pose = OpenPose(path, device)
    assert isinstance(pose.network, ImageNetwork)  # the makers' file is a pickle, and was refused
    size, graph = pose.fixed_size or (368, 368), pose.network.graph

    def run(images: Tensor) -> list[Tensor]:
        heatmaps, fields = pose.heatmaps_and_fields(images)
        return [heatmaps.maps[None], fields[None]]

    def read(outputs: Sequence[Tensor]) -> Answer:
        return replace(at_peaks(outputs[0][0], size), rest=(outputs[1],))

    reader = Reader(read, f"heatmaps of {len(pose.joints)} joints, each at its highest peak", pose.joints)
    return Model(pose.name, run, device, Feed(size=size, crop="body"), reader, module=graph)


def _yolo(path: Path, device: torch.device) -> Model:
    yolo = Yolo(ImageNetwork(path, device))

    def read(outputs: Sequence[Tensor]) -> Answer:
        rows = outputs[0][0]
        joints = rows[5:, rows[4].argmax()].reshape(-1, 3)
        return Answer(joints[:, :2], rest=(rows[:4], rows[4], rows[7::3]))

    feed = Feed(size=yolo.network.size or _OPEN_SIZE, crop="body")
    reader = Reader(read, "the 17 joints of its best detection", COCO_JOINTS)
    return Model(yolo.models[0], yolo.network, device, feed, reader, module=yolo.network.graph)


def _movenet(path: Path, device: torch.device) -> Model:
    network = movenet.MoveNet(ImageNetwork(path, device))
    size = network.network.size
    assert size is not None

    def read(outputs: Sequence[Tensor]) -> Answer:
        heads = movenet.Heads(*(output[0] for output in outputs))
        scores = movenet.joint_scores(heads)
        person = movenet.person_in(heads, scores, Frame.whole(size, (scores.shape[2], scores.shape[1])))
        rest = heads.centre.sigmoid(), heads.guesses, heads.offsets
        return Answer(scores.new_tensor(person.keypoints.xy), scores.exp(), True, rest)

    return Model(
        network.models[0],
        lambda images: [head[None] for head in network.heads(images)],
        device,
        Feed(size=size, crop="body"),
        Reader(read, "heatmaps and offsets of 17 joints", COCO_JOINTS),
        module=network.network.graph,
    )


OF_FILE: dict[str, Callable[[Path, torch.device], Model]] = {
    "openpose": _openpose,
    "yolo": _yolo,
    "movenet": _movenet,
}
