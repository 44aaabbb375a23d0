"""Real weights for tests and benchmarks only: fetched once, pinned, and kept outside the repository."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import platformdirs
from filelock import FileLock
from onnx import helper, numpy_helper

from bodyveil.estimators.weights.packages import Package
from bodyveil.files import write_atomically

CACHE = platformdirs.user_cache_path("bodyveil-tests")


def pinned_files(package: Package, sha256_by_name: Mapping[str, str]) -> list[Path]:
    """The package is only unpacked."""
    paths = [CACHE / name for name in sha256_by_name]
    with FileLock(CACHE / f".{paths[0].name}.lock"):
        if not all(
            path.is_file() and _sha256(path.read_bytes()) == sha256_by_name[path.name] for path in paths
        ):
            with TemporaryDirectory() as folder:
                contents = package.fetch(sha256_by_name.keys(), Path(folder))
            for path in paths:
                if _sha256(contents.get(path.name, b"")) != sha256_by_name[path.name]:
                    raise RuntimeError(f"{path.name} in {package.title} does not have the pinned SHA-256.")
                write_atomically(path, contents[path.name])
    return paths


def converted(script: str, file_name: str, convert: Callable[[], onnx.ModelProto]) -> Path:
    """Kept under the script's checksum, so that a changed conversion is never hidden by the cache."""
    path = CACHE / _sha256(Path(script).read_bytes() + Path(__file__).read_bytes())[:12] / file_name
    if not path.is_file():
        write_atomically(path, convert().SerializeToString())
    return path


class Builder:
    """Writes an ONNX graph. A call adds one operator, whose inputs are names or constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: object, **attributes: object) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: object, **attributes: object) -> list[str]:
        outputs = [f"{operator}_{len(self.nodes)}_{i}" for i in range(count)]
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def model(self, source: onnx.ValueInfoProto, outputs: Mapping[str, list]) -> onnx.ModelProto:
        """`outputs` gives each one's shape."""
        given = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in outputs.items()
        ]
        graph = helper.make_graph(self.nodes, "converted", [source], given, self.constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
        onnx.checker.check_model(model)
        return model

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
