"""How closely each model follows its makers' runtime, on the first photos of a folder.

python -m benchmarks.makers FOLDER RUNTIME... [--count 30]

ultralytics   needs `ultralytics` to be importable. It is AGPL: install it in a folder that you then delete
litert        needs `ai-edge-litert`, and --movenet with one of Google's TFLite files
tfjs          needs node, and --node-modules with @tensorflow/tfjs-{core,converter,backend-wasm}
mediapipe     needs the environment that `./test` installs
"""

import argparse
import json
import os
import pickle
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks import movenet_lightning, yolo11n_pose
from benchmarks.support import real_mediapipe
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.letterbox import Letterbox
from bodyveil.estimators.mediapipe.bundle import BundledPose
from bodyveil.estimators.tensors import to_pixels
from bodyveil.estimators.weights import weights_path
from bodyveil.photos.frames import Frame, Pixels, size_of
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person
from bodyveil.photos.photo import read_photo

Comparison = tuple[str, list[float]]
"""What was measured, and its value for each person or photo."""

SUPPORT = Path(__file__).with_name("support")


def _distances(label: str, ours: Sequence[list], theirs: Sequence[np.ndarray]) -> Comparison:
    """Each of our people against the nearest of theirs: the joints' mean distance, as a share of the size."""
    same = sum(len(one) == len(other) for one, other in zip(ours, theirs, strict=True))
    values = [
        np.linalg.norm(person.keypoints.xy - np.array(given), axis=-1).mean(-1).min() / person.size
        for people, given in zip(ours, theirs, strict=True)
        for person in (people if len(given) else [])
    ]
    return f"{label}: as many people on {same} of {len(ours)} photos; joint distance", values


def ultralytics(photos: Sequence[Pixels]) -> Iterator[Comparison]:
    with TemporaryDirectory() as folder:
        os.environ |= {
            "YOLO_OFFLINE": "1",
            "YOLO_AUTOINSTALL": "0",
            "YOLO_CONFIG_DIR": folder,
            "YOLO_VERBOSE": "0",
        }
        import ultralytics

        ultralytics.settings.update(sync=False)
        model = ultralytics.YOLO(shutil.copy(yolo11n_pose.checkpoint_path(), folder))
        for dynamic in (True, False):
            results = [model.predict(pixels[..., ::-1].copy(), rect=dynamic)[0] for pixels in photos]
            theirs = [result.keypoints.xy.numpy() for result in results]
            files = {"their export": model.export(format="onnx", dynamic=dynamic, simplify=False)}
            for label, path in (
                files | ({"our conversion": yolo11n_pose.onnx_path()} if dynamic else {})
            ).items():
                (yolo,) = observers_named([f"yolo:{path}"], "cpu")
                yield _distances(
                    f"YOLO, {label}, {dynamic=}", [yolo.find(pixels) for pixels in photos], theirs
                )


def _movenet_inputs(photos: Sequence[Pixels]) -> np.ndarray:
    return np.stack(
        [to_pixels(Letterbox.of(size_of(one), (192, 192)).of_pixels(one, "cpu")) for one in photos]
    )


def _movenet(label: str, path: Path, inputs: np.ndarray, outputs: Sequence) -> Comparison:
    (movenet,) = observers_named([f"movenet:{path}"], "cpu")
    return _distances(label, [movenet.find(pixels) for pixels in inputs], [_xy(output) for output in outputs])


def _xy(output: Sequence) -> np.ndarray:
    return 192 * np.reshape(output, (1, 17, 3))[..., 1::-1]


def litert(photos: Sequence[Pixels], path: Path) -> Iterator[Comparison]:
    """A quantised model amplifies rounding, so LiteRT's two sets of kernels are compared as a control."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def answer(run: Interpreter, pixels: Pixels) -> np.ndarray:
        (source,), (result,) = run.get_input_details(), run.get_output_details()
        run.allocate_tensors()
        run.set_tensor(source["index"], pixels[None].astype(source["dtype"]))
        run.invoke()
        return run.get_tensor(result["index"])

    kernels = OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runs = (Interpreter(str(path), num_threads=1, experimental_op_resolver_type=one) for one in kernels)
    inputs = _movenet_inputs(photos)
    usual, plain = ([answer(run, pixels) for pixels in inputs] for run in runs)
    yield _movenet(f"MoveNet, {path.name}", path, inputs, usual)
    people = [[Person(Keypoints(COCO_JOINTS, _xy(output)[0], np.ones(17)))] for output in plain]
    yield _distances("LiteRT without XNNPACK", people, [_xy(output) for output in usual])


def tfjs(photos: Sequence[Pixels], node_modules: Path) -> Iterator[Comparison]:
    inputs = _movenet_inputs(photos)
    command = ["node", SUPPORT / "makers_tfjs.js", *movenet_lightning.tfjs_paths()]
    printed = subprocess.check_output(
        command, input=inputs.tobytes(), env=os.environ | {"NODE_PATH": str(node_modules.absolute())}
    )
    yield _movenet("MoveNet, TF.js", movenet_lightning.onnx_path(), inputs, json.loads(printed))


def mediapipe(photos: Sequence[Pixels]) -> Iterator[Comparison]:
    """No bundle of Google's is to be had from a package, so one is made of the networks that are."""
    with TemporaryDirectory() as folder:
        bundle = Path(folder) / "made.task"
        networks = [weights_path(name) for name in ("pose_detection.tflite", "pose_landmark_full.tflite")]
        command = [
            real_mediapipe.PYTHON,
            "-I",
            SUPPORT / "makers_mediapipe.py",
            bundle,
            *networks,
        ]
        sent = pickle.dumps([(pixels.shape, pixels.tobytes()) for pixels in photos])
        masks, poses = pickle.loads(
            subprocess.run(command, input=sent, capture_output=True, check=True).stdout
        )
        (selfie,), task = observers_named(["selfie"], "cpu"), BundledPose(bundle, torch.device("cpu"))
    ours = [dict(selfie.sightings(pixels, [])) for pixels in photos]
    for model, theirs in zip(selfie.models, masks, strict=True):
        differences = []
        for pixels, seen, data in zip(photos, ours, theirs, strict=True):
            mask = np.frombuffer(data, bool).reshape(pixels.shape[:2])
            own = (
                seen[model].silhouette.seen_in(Frame.whole(size_of(pixels))) > 0.5 if model in seen else False
            )
            differences.append((own ^ mask).sum() / max((own | mask).sum(), 1))
        yield f"{model}: share of the outline that differs", differences
    yield _distances("Bundle", [task.find(pixels) for pixels in photos], poses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runtimes", nargs="+", choices=["ultralytics", "litert", "tfjs", "mediapipe"])
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--movenet", type=Path)
    parser.add_argument("--node-modules", type=Path, default=Path("node_modules"))
    options = parser.parse_args()
    photos = [read_photo(path).pixels for path in sorted(options.folder.iterdir())[: options.count]]
    comparisons = {
        "ultralytics": ultralytics(photos),
        "litert": litert(photos, options.movenet),
        "tfjs": tfjs(photos, options.node_modules),
        "mediapipe": mediapipe(photos),
    }
    for runtime in options.runtimes:
        for label, values in comparisons[runtime]:
            print(
                f"{label}: median {np.median(values):.4%}, largest {max(values):.4%} ({len(values)})",
                flush=True,
            )
