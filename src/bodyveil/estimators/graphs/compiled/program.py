"""Expressions over TFLite's operators, and a program that computes some of them from others."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

T = TypeVar("T")


@dataclass(eq=False)
class Value:
    """A tensor. Without an operator or data it is an input. Images are 1 x height x width x channels."""

    shape: tuple[int, ...]
    operator: str = ""
    inputs: Sequence["Value | np.ndarray"] = field(default=(), repr=False)
    options: Any = None
    dtype: str = "float32"
    grid: tuple[Sequence[float], int] | None = None
    """The steps and the zero of an 8-bit tensor: one step, or one for each row."""
    data: np.ndarray | None = field(default=None, repr=False)


def in_order(last: Sequence[T], needs: Callable[[T], Iterable[T]]) -> list[T]:
    """`last` and all that they need, each after its needs."""
    order: dict[T, None] = {}
    pending = list(reversed(last))
    while pending:
        if missing := [one for one in needs(pending[-1]) if one not in order]:
            pending += reversed(missing)
        else:
            order[pending.pop()] = None
    return list(order)


def values_for(outputs: Sequence[Value]) -> list[Value]:
    return in_order(outputs, lambda value: (one for one in value.inputs if isinstance(one, Value)))


class Program:
    def __init__(self, inputs: Sequence[Value], outputs: Sequence[Value], threads: int) -> None:
        file, self._inputs, self._outputs = _export(inputs, outputs)
        self._forms = [(value.dtype, value.shape) for value in inputs]
        self._interpreter = Interpreter(model_content=file, num_threads=threads)
        self._interpreter.allocate_tensors()
        self._lock = Lock()

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each input's bytes are read in its declared type and shape. Outputs lose their first axis."""
        with self._lock:
            for index, array, (dtype, shape) in zip(self._inputs, arrays, self._forms, strict=True):
                self._interpreter.set_tensor(index, array.view(dtype).reshape(shape))
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


def _export(inputs: Sequence[Value], outputs: Sequence[Value]) -> tuple[bytes, list[int], list[int]]:
    """A TFLite file, and the numbers that the inputs and outputs have in it."""
    tensors: list[schema.TensorT] = []
    buffers, operators = [schema.BufferT()], []
    numbers: dict[Value, int] = {}
    codes: dict[int, int] = {}

    def number_of(one: Value | np.ndarray) -> int:
        value = one if isinstance(one, Value) else Value(one.shape, dtype=one.dtype.name, data=one)
        if value not in numbers:
            tensor = schema.TensorT(
                list(map(int, value.shape)), getattr(schema.TensorType, value.dtype.upper())
            )
            if value.data is not None:
                tensor.buffer = len(buffers)
                buffers.append(schema.BufferT(np.frombuffer(value.data.tobytes(), np.uint8)))
            if value.grid:
                steps, zero = value.grid
                tensor.quantization = schema.QuantizationParametersT(
                    scale=np.array(steps, np.float32), zeroPoint=np.full(len(steps), zero, np.int64)
                )
            numbers[value] = len(tensors)
            tensors.append(tensor)
        return numbers[value]

    for value in values_for(outputs):
        if value.operator:
            code = codes.setdefault(getattr(schema.BuiltinOperator, value.operator), len(codes))
            kind = getattr(schema.BuiltinOptions, type(value.options).__name__.removesuffix("T"), 0)
            operands = list(map(number_of, value.inputs))
            operators.append(schema.OperatorT(code, operands, [number_of(value)], kind, value.options))
    entries, exits = list(map(number_of, inputs)), list(map(number_of, outputs))
    network = schema.SubGraphT(tensors, entries, list(dict.fromkeys(exits)), operators)
    listed = [schema.OperatorCodeT(min(code, 127), builtinCode=code) for code in codes]
    builder = flatbuffers.Builder(sum(len(one.data) for one in buffers[1:]) + 512 * len(tensors))
    builder.Finish(schema.ModelT(3, listed, [network], buffers=buffers).Pack(builder), b"TFL3")
    return bytes(builder.Output()), entries, exits


def _swallow_greeting() -> None:
    """LiteRT announces itself on standard error once in each process, and has no setting against that."""
    x = Value((1,))
    with suppress(OSError), open(os.dup(2), "wb") as errors, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            Program([x], [Value((1,), "RELU6", [x])], threads=1)
        finally:
            os.dup2(errors.fileno(), 2)


_swallow_greeting()  # on import, since two threads at once could lose standard error
