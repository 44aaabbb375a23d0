"""For each reader: how to make a damaged file, and how bodyveil reads and first uses one."""

import io
import json
import pickle
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from unittest import mock

import numpy as np
import onnx
import safetensors.numpy
import torch
from google.protobuf import json_format

from benchmarks.support.real_weights import Builder
from bodyveil.bodies.annotations import KeypointFile
from bodyveil.bodies.camera import Camera
from bodyveil.bodies.estimate import estimate
from bodyveil.bodies.fit import FitError, fit_body
from bodyveil.bodies.sample import sample_body, true_person
from bodyveil.bodies.smpl import load_model
from bodyveil.errors import ModelError
from bodyveil.estimators import catalog
from bodyveil.estimators.bmi import backbones
from bodyveil.estimators.bmi.catalog import DEFAULT_HEAD, bmi_estimator
from bodyveil.estimators.bmi.store import read_card
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.mediapipe.bundle import DETECTOR, LANDMARKS
from bodyveil.estimators.weights import hub_folder
from bodyveil.photos.frames import Box
from bodyveil.studies.audit.feed import Feed
from bodyveil.studies.audit.loading import load_model as load_audited
from bodyveil.studies.reproduce_shape.three_dpw import _tracks_of
from tests.bodies.body_files import chumpy_pickle, plain_smpl
from tests.estimators.tflite_files import packed
from tests.fuzz import seeds
from tests.fuzz.mutations import mutated

CPU, SIZE = torch.device("cpu"), (80, 100)


@dataclass(frozen=True)
class Reader:
    suffix: str
    seeds: Callable[[], list]
    write: Callable[[object, Random], bytes]
    use: Callable[[Path], None]
    typed: bool = False

    def file(self, random, damaged=True):
        tree = random.choice(self.seeds())
        return self.write(mutated(random, tree, self.typed) if damaged else tree, random)


def write_onnx(tree, random):
    return json_format.ParseDict(tree, onnx.ModelProto()).SerializeToString()


def write_bundle(networks, random):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, network in zip((DETECTOR, LANDMARKS), networks, strict=False):
            archive.writestr(name, packed(network))
    return file.getvalue()


def write_npz(arrays, random):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def write_head(tree, random):
    return safetensors.numpy.save(tree["tensors"], {"bodyveil": json.dumps(tree["card"])})


def head():
    card = read_card(DEFAULT_HEAD) | {"training": {}}
    return [{"card": card, "tensors": safetensors.numpy.load_file(DEFAULT_HEAD)}]


def use_observer(path):
    catalog._loaded.cache_clear()
    (observer,) = catalog.observers_named([str(path)], CPU)
    observer.sightings(np.full((*SIZE[::-1], 3), 100, np.uint8), [Box(10, 10, 70, 90)])


def use_graph(path):
    network = ImageNetwork(path, CPU)
    network.tried((8, 8))
    image = torch.rand(1, 3, *(network.size or (8, 8))[::-1], requires_grad=True)
    for output in network(image):
        if output.requires_grad:
            output.sum().backward(retain_graph=True)
    with suppress(ModelError):  # most seeds are no pose model; what matters is how they are refused
        use_observer(path)


def use_smpl(path):
    _fit(_drawn_person(), load_model(path))


def use_keypoints(path):
    for person in KeypointFile(path).people(Path("7.jpg"), SIZE)[:1]:
        json.dumps(list(person.box.clipped(SIZE)), allow_nan=False)
        _fit(person, load_model())


def _fit(person, model):
    with suppress(FitError):
        json.dumps(estimate(fit_body(person, SIZE, model), None).bmi, allow_nan=False)


@cache
def _drawn_person():
    camera = Camera.typical(SIZE)
    return true_person(sample_body(np.random.default_rng(0), camera, kind="standing"), camera)


@cache
def _only_the_default_backbone(name):
    """A damaged name must not reach the hub."""
    if name != backbones.DEFAULT_BACKBONE:
        raise ModelError(f"cannot download {name}")
    return hub_folder(name)


def use_head(path):
    with mock.patch.object(backbones, "hub_folder", _only_the_default_backbone):
        estimator = bmi_estimator(path, CPU)
    if (side := estimator.crop.pixels) <= 256:
        json.dumps(estimator.bmi(torch.rand(1, 3, side, side)).item(), allow_nan=False)


def hardened():
    add = Builder()
    answer = add("MatMul", add("Flatten", "images"), np.zeros((48, 1)))
    source = onnx.helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, 4, 4])
    base = add.model(source, {answer: [1, 1]}).SerializeToString()
    tensors = {"bodyveil/base": np.frombuffer(base, np.uint8), "constant_0": np.ones((48, 1), np.float32)}
    card = {
        "format_version": 1,
        "base": {"name": "m.onnx", "kind": ""},
        "feed": {"normalise": "0:1", "size": [4, 4]},
    }
    return [{"card": card, "tensors": tensors}]


def write_hardened(tree, random):
    return safetensors.numpy.save(tree["tensors"], {"bodyveil-hardened": json.dumps(tree["card"])})


def use_hardened(path):
    load_audited(path, Feed(), CPU).introduced([torch.rand(1, 3, 4, 4)])


def use_sequence(path):
    for track in _tracks_of(path, path.parent):
        json.dumps([track.actor, *(track.person(frame).box for frame in track.frames)], allow_nan=False)


def _smpl():
    return [plain_smpl()]


READERS = {
    "onnx": Reader(".onnx", cache(seeds.onnx_models), write_onnx, use_graph, typed=True),
    "tflite": Reader(
        ".tflite", cache(seeds.tflite_models), lambda tree, _: packed(tree), use_graph, typed=True
    ),
    "task": Reader(".task", cache(lambda: [seeds.bundle_networks()]), write_bundle, use_observer, typed=True),
    "smpl-npz": Reader(".npz", cache(_smpl), write_npz, use_smpl),
    "smpl-pickle": Reader(
        ".pkl", cache(_smpl), lambda tree, random: chumpy_pickle(tree, random.choice([1, 2, 5])), use_smpl
    ),
    "3dpw": Reader(
        ".pkl",
        lambda: [seeds.sequence()],
        lambda tree, random: pickle.dumps(tree, random.randrange(6)),
        use_sequence,
    ),
    "keypoints": Reader(
        ".json", seeds.keypoint_files, lambda tree, _: json.dumps(tree).encode(), use_keypoints
    ),
    "hardened": Reader(".safetensors", cache(hardened), write_hardened, use_hardened),
    "bmi-model": Reader(".safetensors", cache(head), write_head, use_head),
}
