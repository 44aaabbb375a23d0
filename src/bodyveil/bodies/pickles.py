"""Reads the Python 2 pickles of SMPL and 3DPW without running any code that they name.

Not even NumPy's: its constructors, and the compiled unpickler, trust the sizes in a file. Every class becomes
a record of its arguments, and the wanted records are turned into arrays afterwards, within a limit.
"""

from __future__ import annotations

import io
import pickle
import struct
from collections.abc import Callable, Collection
from math import prod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bodyveil.errors import DataError

MOST_BYTES = 2**29
"""Of the arrays that are taken from one file. SMPL with 300 shapes holds a sixth of that."""


class _Record:
    """Stands in for a foreign class or function, and only keeps what was saved for it."""

    state: Any

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def unpacked(self, contents: _Contents) -> np.ndarray:
        raise DataError("it holds something else where an array belongs")


class _Array(_Record):
    def unpacked(self, contents: _Contents) -> np.ndarray:
        shape, dtype, fortran, data = self.state[-4:]
        return contents.array(data, dtype, shape, "F" if fortran else "C")


class _Buffer(_Record):
    def unpacked(self, contents: _Contents) -> np.ndarray:
        return contents.array(*self.arguments)


class _Scalar(_Record):
    def unpacked(self, contents: _Contents) -> np.ndarray:
        dtype, data = self.arguments
        return contents.array(data, dtype, [], "C")


class _Chumpy(_Record):
    def unpacked(self, contents: _Contents) -> np.ndarray:
        return self.state["x"].unpacked(contents)


class _SparseRows(_Record):
    by_column = False

    def unpacked(self, contents: _Contents) -> np.ndarray:
        # By hand: SciPy's compiled code trusts the indices, and these come from a file.
        rows, columns = (int(contents.item(size)) for size in self.state.get("_shape") or self.state["shape"])
        starts, indices, data = (self.state[key].unpacked(contents) for key in ("indptr", "indices", "data"))
        counts = np.diff(starts)
        if counts.min() < 0 or sum(counts.tolist()) != len(indices) or not indices.ndim == data.ndim == 1:
            raise ValueError("a sparse matrix's indices do not add up")
        contents.spend(8 * abs(rows * columns))
        dense, lines = np.zeros((rows, columns)), np.arange(len(counts)).repeat(counts)
        np.add.at(dense.T if self.by_column else dense, (lines, indices), data)
        return dense


class _SparseColumns(_SparseRows):
    by_column = True


def _new_record(kind: type, *_: object) -> _Record:
    if not issubclass(kind, _Record):
        raise ValueError("it builds an unexpected object")
    return kind()


_ALLOWED: dict[tuple[str, str], Callable] = {
    ("chumpy.ch", "Ch"): _Chumpy,
    ("numpy", "ndarray"): _Record,
    ("numpy", "dtype"): _Record,
    ("_codecs", "encode"): lambda text, _encoding: text,  # bytes stay Latin-1 text, as Python 2's do
    ("copy_reg", "_reconstructor"): _new_record,
    ("copyreg", "_reconstructor"): _new_record,
    **{(module, name): _Record for module in ("__builtin__", "builtins") for name in ("set", "object")},
}
for _core in ("numpy.core", "numpy._core"):
    _ALLOWED[f"{_core}.multiarray", "_reconstruct"] = _Array
    _ALLOWED[f"{_core}.multiarray", "scalar"] = _Scalar
    _ALLOWED[f"{_core}.numeric", "_frombuffer"] = _Buffer
for _layout, _stand_in in (("csc", _SparseColumns), ("csr", _SparseRows)):
    for _module in (f"scipy.sparse.{_layout}", f"scipy.sparse._{_layout}"):
        _ALLOWED[_module, f"{_layout}_matrix"] = _ALLOWED[_module, f"{_layout}_array"] = _stand_in


def _as_list(load: Callable[[Any], None]) -> Callable[[Any], None]:
    """Hashing a nested tuple can take for ever or overflow the stack. A list cannot be hashed."""

    def load_list(unpickler: Any) -> None:
        load(unpickler)
        unpickler.stack[-1] = list(unpickler.stack[-1])

    return load_list


def _load_bytes(unpickler: Any) -> None:
    """In place of a bytearray, which would be allocated before it is read."""
    unpickler.append(unpickler.read(struct.unpack("<Q", unpickler.read(8))[0]))


class _RecordsOnly(pickle._Unpickler):
    dispatch: ClassVar = dict(pickle._Unpickler.dispatch) | {pickle.BYTEARRAY8[0]: _load_bytes}
    for _code in (pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3, pickle.FROZENSET):
        dispatch[_code[0]] = _as_list(dispatch[_code[0]])

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise DataError(f"it names {module}.{name}, and only arrays are allowed")
        return _ALLOWED[module, name]


class _Contents:
    """Counts what it unpacks, since a pickle can refer to one large thing any number of times."""

    def __init__(self) -> None:
        self._spent_bytes = 0

    def spend(self, size_bytes: int) -> None:
        self._spent_bytes += size_bytes
        if self._spent_bytes > MOST_BYTES:
            raise DataError(f"its arrays are over the limit of {MOST_BYTES >> 20} MiB")

    def item(self, value: Any) -> Any:
        if isinstance(value, _Record):
            return value.unpacked(self)
        if not isinstance(value, str | int | float):
            raise DataError(f"it holds a {type(value).__name__} where an array belongs")
        return value

    def array(self, data: Any, dtype: _Record, shape: list[int], order: Any) -> np.ndarray:
        code, byte_order = dtype.arguments[0], dtype.state[1]
        if not (isinstance(code, str) and isinstance(byte_order, str) and code[:1] in "biufSU"):
            raise DataError("it holds an array of neither numbers nor text")
        if len(shape) > 8 or not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError("an array has no proper shape")
        self.spend(max(len(data), prod(max(size, 1) for size in shape)))
        raw = data.encode("latin-1") if isinstance(data, str) else data
        return np.frombuffer(raw, byte_order + code).reshape(shape, order=order)


def read_pickle(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """Those of `keys` that the pickled dictionary has: each an array, a number, a text, or a list of these.

    A damaged file can raise anything, so callers wrap this in `refusing`.
    """
    try:
        entries = _RecordsOnly(io.BytesIO(path.read_bytes()), encoding="latin-1").load()
    except (EOFError, KeyError, IndexError, struct.error) as error:
        raise DataError("it is not a pickle, or it is cut off") from error
    if not isinstance(entries, dict):
        raise DataError("it does not hold a dictionary")
    item = _Contents().item
    return {
        key: list(map(item, entries[key])) if isinstance(entries[key], list) else item(entries[key])
        for key in keys
        if key in entries
    }
