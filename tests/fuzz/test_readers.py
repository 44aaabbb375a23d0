"""A short seeded run of the fuzzer, and small files that ask for far too much."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from onnx import helper

from bodyveil.bodies.annotations import KeypointFile
from bodyveil.bodies.smpl import load_model
from bodyveil.errors import DataError, ModelError
from bodyveil.estimators.bmi.catalog import bmi_estimator
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.graphs.image_network import ImageNetwork
from bodyveil.estimators.graphs.tflite import parse_tflite
from tests.estimators.onnx_files import floats, ints, model_of
from tests.estimators.tflite_files import SHAPE, File, sparse
from tests.fuzz import readers, seeds


@pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer's memory limit is Linux's")
def test_a_short_run_finds_no_fault(tmp_path):
    command = [sys.executable, "-m", "tests.fuzz", "--files", "20", "--seed", "0", "--keep", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("'used'") == done.stdout.count("'refused'") == len(readers.READERS)


def onnx_file(folder, steps, shape=(1, 3, 32, 32), **constants):
    """Each step is an operator, its inputs as one string, its output and its attributes."""
    nodes = [
        helper.make_node(kind, given.split(), [made], **dict(*more)) for kind, given, made, *more in steps
    ]
    model = model_of(nodes, constants, ["y"])
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, shape))
    (folder / "small.onnx").write_bytes(model.SerializeToString())
    return folder / "small.onnx"


VALUES, WORK, UNFIT = "values in one pass, and the limit is", "multiplications in one pass", "do not fit"
MILLION = 10**6


@pytest.mark.parametrize(
    ("steps", "constants", "cause"),
    [
        ([("Expand", "x c", "y")], {"c": ints(MILLION, 1, 1, 1)}, VALUES),
        ([("Pad", "x c", "y")], {"c": ints(0, 0, MILLION, MILLION, 0, 0, 0, 0)}, VALUES),
        ([("Range", "a b a", "y")], {"a": np.int64(1), "b": np.int64(10**12)}, VALUES),
        ([("ConstantOfShape", "c", "y")], {"c": ints(0, 2**60)}, VALUES),
        ([("MaxPool", "x", "y", {"kernel_shape": [999, 999], "pads": [999] * 4})], {}, VALUES),
        ([("ConstantOfShape", "c", "m"), ("MatMul", "m m", "y")], {"c": ints(12_000, 12_000)}, WORK),
        ([("Conv", "x w b", "y")], {"w": floats(64, 3, 1, 1), "b": floats(1)}, UNFIT),
        ([("ReduceSum", "x", "n"), ("Range", "a n a", "y")], {"a": np.float32(1)}, "depends on the picture"),
        ([("Mul", "x c", "y")], {"c": np.float32("nan")}, "not finite"),
        ([("Relu", "x", "y"), ("Relu", "y", "y")], {}, "'y' twice"),
        ([("Max", "x " * 2000, "y")], {}, "on one operator, and the limit is 1,024"),
        ([("two\nlines" * 999, "x", "y")], {}, "its operator two lines"),
    ],
)
def test_a_small_graph_that_asks_too_much_is_refused(tmp_path, steps, constants, cause):
    with pytest.raises(ModelError, match=cause) as raised:
        observers_named([str(onnx_file(tmp_path, steps, **constants))], "cpu")
    assert "small.onnx" in str(raised.value) and len(str(raised.value)) < 2100


def test_an_open_size_is_held_to_the_limit_at_every_size(tmp_path):
    steps = [("Expand", "x c", "y")]
    path = onnx_file(tmp_path, steps, (1, 3, None, None), c=ints(1000, 1, 1, 1))
    network = ImageNetwork(path, torch.device("cpu"))
    assert network(torch.zeros(1, 3, 8, 8))[0].shape == (1000, 3, 8, 8)
    with pytest.raises(ModelError, match=VALUES):
        network(torch.zeros(1, 3, 1000, 1000))


def test_sparse_weights_cannot_unpack_to_any_size():
    assert parse_tflite(sparse(), "fine").constants()["t2"].flatten().tolist() == [0, 2, 0, 0, 0, 0, 0, 3]
    with pytest.raises(ModelError, match=r"4,000,000,002 weights in \d+ bytes, and the limit is"):
        parse_tflite(sparse((2, 1, 1, 2 * 10**9)), "vast")


def test_a_tflite_graph_with_a_cycle_is_refused():
    file = File()
    file.tensor(SHAPE)
    loop = file.tensor(SHAPE)
    with pytest.raises(ModelError, match="nothing before its use"):
        parse_tflite(file.bytes([file.operator("RELU", [loop], [loop])]), "loop")


def test_an_archive_is_not_unpacked_past_what_it_may_hold(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (MILLION, MILLION)}
    with zipfile.ZipFile(tmp_path / "header.npz", "w") as archive, archive.open("f.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with zipfile.ZipFile(tmp_path / "bzip.npz", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("f.npy", b"")
    with zipfile.ZipFile(tmp_path / "vast.npz", "w") as archive:
        archive.writestr("f.npy", b"")
        archive.getinfo("f.npy").file_size = 2**30
    for name, cause in {
        "header": "cannot reshape",
        "bzip": "unusual way",
        "vast": "limit of 256 MiB",
    }.items():
        with pytest.raises(ModelError, match=cause):
            load_model(tmp_path / f"{name}.npz")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b"}r\xff\xff\xff\x7f.", "it lacks v_template", id="a vast memo"),
        pytest.param(b"\x96" + (2**60).to_bytes(8, "little"), "cut off", id="a vast bytearray"),
        pytest.param(b"})" + b"2\x86" * 80 + b"Ns.", "unhashable", id="a key of 2 ** 80 tuples"),
        pytest.param(pickle.dumps({"f": np.array([None])}, 2), "neither numbers nor text", id="objects"),
        pytest.param(pickle.dumps({"f": [[[1]]]}), "a list where an array belongs", id="nested lists"),
        pytest.param(
            pickle.dumps({"f": [np.zeros(2**17)] * 600}, 5), "limit of 512 MiB", id="one array often"
        ),
    ],
)
def test_a_pickle_that_asks_too_much_is_refused(tmp_path, data, cause):
    (tmp_path / "model.pkl").write_bytes(data)
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "model.pkl")


def test_a_photo_cannot_list_any_number_of_people(tmp_path):
    (tmp_path / "crowd.json").write_text(json.dumps(seeds.keypoint_files()[2] * 301))
    with pytest.raises(DataError, match="301 people in one photo; the limit is 300"):
        KeypointFile(tmp_path / "crowd.json").people(None, (80, 100))


@pytest.mark.parametrize(
    ("bias", "cause"), [(np.nan, "not a finite number"), (1e4, "a BMI of inf"), (-1e4, "a BMI of 0")]
)
def test_a_bmi_model_that_gives_no_number_is_refused(tmp_path, bias, cause):
    (head,) = readers.head()
    tensors = head["tensors"] | {"bias": np.float32([bias])}
    safetensors.numpy.save_file(tensors, tmp_path / "model", {"bodyveil": json.dumps(head["card"])})
    with pytest.raises(ModelError, match=cause):
        bmi_estimator(tmp_path / "model", "cpu")
