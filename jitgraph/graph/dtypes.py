"""TensorFlow's element types, each a name for one of NumPy's."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

__all__ = [
    "DType", "as_dtype", "bool", "complex64", "complex128", "double", "float16", "float32", "float64", "half", "int8",
    "int16", "int32", "int64", "string", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

# Sets of NumPy's dtype kinds, which say what an operation accepts.
ANY, NUMBER, REAL, INEXACT, FLOAT, INTEGER, BOOL = "biufcO", "iufc", "iuf", "fc", "f", "iu", "b"

_KNOWN: dict[Any, DType] = {}


class DType:
    """An element type. NumPy accepts it wherever it takes a dtype."""

    def __init__(self, name: str, *aliases: Any) -> None:
        self.name = name
        self.dtype: np.dtype = np.dtype(object if name == "string" else name)
        self.kind = self.dtype.kind
        self.size = self.dtype.itemsize
        self.as_numpy_dtype = self.dtype.type
        self.base_dtype = self
        self.is_bool, self.is_floating, self.is_complex = self.kind == "b", self.kind == "f", self.kind == "c"
        self.is_integer, self.is_unsigned = self.kind in INTEGER, self.kind == "u"
        _KNOWN.update(dict.fromkeys([name, self.dtype.type, *aliases], self))

    @property
    def real_dtype(self) -> DType:
        return as_dtype(np.finfo(self.dtype).dtype) if self.is_complex else self

    @property
    def min(self) -> Any:
        return (np.iinfo if self.is_integer else np.finfo)(self.dtype).min

    @property
    def max(self) -> Any:
        return (np.iinfo if self.is_integer else np.finfo)(self.dtype).max

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        return self is _find(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __repr__(self) -> str:
        return f"tf.{self.name}"


def _find(spelling: Any) -> DType | None:
    if isinstance(spelling, DType):
        return spelling
    if isinstance(spelling, np.dtype):
        return string if spelling.kind in "SUO" else _KNOWN.get(spelling.name)
    return _KNOWN.get(spelling) if isinstance(spelling, (str, type)) else None


def as_dtype(type_value: Any) -> DType:
    """The element type that a `DType`, a name or a NumPy type stands for. "float" is float32, unlike in NumPy."""
    if (found := _find(type_value)) is None:
        raise TypeError(f"{type_value!r} is not an element type; use one such as tf.int32 or tf.float32")
    return found


bool = DType("bool", builtins.bool)
int8, int16, int32, int64 = DType("int8"), DType("int16"), DType("int32"), DType("int64")
uint8, uint16, uint32, uint64 = DType("uint8"), DType("uint16"), DType("uint32"), DType("uint64")
half = float16 = DType("float16", "half")
float32 = DType("float32", "float", float)
double = float64 = DType("float64", "double")
complex64, complex128 = DType("complex64"), DType("complex128")
string = DType("string", np.bytes_, np.str_)
