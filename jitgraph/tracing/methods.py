"""The operators, protocols and methods of `ndarray`, installed on `Tracer`. Each forwards to a NumPy function."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jitgraph.tracing.context import Unsupported, abandon, active, current
from jitgraph.tracing.dispatch import call
from jitgraph.tracing.functions import elementwise, indexing
from jitgraph.tracing.handover import hand_over
from jitgraph.tracing.tracer import Exposure, Tracer, lift, rank
from jitgraph.tracing.views import Layout

ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "matmul": np.matmul,
    "divmod": np.divmod,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

FORWARDED = """all any argmax argmin argpartition argsort choose cumprod cumsum diagonal dot max mean min nonzero
prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var""".split()  # noqa: SIM905
"""Methods that are the NumPy function of the same name, unless `_ArrayMethods` gives one other parameters."""

_SIMPLE = frozenset({Tracer, int, float})


def _operate(ufunc: np.ufunc, *operands: Any) -> Any:
    """`call`, by a shorter way for the operands that are most common."""
    if _SIMPLE.issuperset(map(type, operands)) and ufunc.nout == 1 and ufunc is not np.matmul:
        try:
            return elementwise.apply(ufunc, operands)
        except Exception as error:
            current().note(error)
            raise
    if ufunc in (np.equal, np.not_equal) and operands[1] is None and operands[0].is_scalar:
        return NotImplemented  # Python then compares identities
    has_sequence = ufunc is np.multiply and any(type(x) in (list, tuple, str) for x in operands)
    if has_sequence and any(getattr(x, "is_scalar", False) for x in operands):
        return NotImplemented  # Python then repeats the sequence
    return call(ufunc, *operands)


def _shortcut(ufunc: np.ufunc, base: Tracer, exponent: Any) -> tuple[Any, ...]:
    """The ufunc and operands for a binary operator: for a few exponents, `**` is not `np.power`."""
    if ufunc is np.power and not base.is_scalar:
        if type(exponent) is int and exponent == 2:
            return np.square, base
        if base.dtype.char in "eFDG" and type(exponent) in (int, float) and exponent in (-1, 0.5):
            return np.sqrt if exponent == 0.5 else np.reciprocal, base
    return ufunc, base, exponent


def _reflected(name: str, ufunc: np.ufunc, self: Tracer, other: Any) -> Any:
    # A float64 is a Python float, so a complex number does the arithmetic itself, and the result is weakly typed.
    if type(other) is complex and self.is_scalar and self.dtype.char == "d" and hasattr(other, f"__{name}__"):
        return getattr(other, f"__{name}__")(float(self))
    return _operate(ufunc, other, self)


def _in_place(ufunc: np.ufunc, self: Tracer, other: Any) -> Any:
    return NotImplemented if self.is_scalar else call(*_shortcut(ufunc, self, other), out=self)


def _needing_data(function: Callable[..., Any], reason: str) -> Callable[..., Any]:
    def method(self: Tracer, *args: Any) -> Any:
        try:
            return function(self.concrete(reason), *args)
        except Exception as error:
            current().note(error)
            raise

    return method


def _as_text(function: Callable[..., str]) -> Callable[..., str]:
    convert = _needing_data(function, "an array is formatted as text")

    def method(self: Tracer, *args: Any) -> str:
        current().made_text = True
        return convert(self, *args)

    return method


def _as_number(function: Callable[[Any], Any], reason: str) -> Callable[..., Any]:
    convert = _needing_data(function, reason)

    def method(self: Tracer) -> Any:
        if self.ndim and self.size != 1:  # NumPy tries these conversions first, and expects the error
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
        return convert(self)

    return method


class Flags:
    """The part of `ndarray.flags` that can be known."""

    __slots__ = ("_array",)

    def __init__(self, array: Tracer) -> None:
        self._array = array

    def __getattr__(self, name: str) -> bool:
        array = self._array
        if name in ("c_contiguous", "contiguous", "c"):
            return _layout(array).c_contiguous
        if name in ("f_contiguous", "fortran", "f"):
            return _layout(array).f_contiguous
        if name not in ("writeable", "w") or not array.is_writeable:
            abandon(f"it reads flags.{name}")
        if array.buffer.origin is None:
            return True
        current().writeability.add(array.buffer.origin)
        return current().values[array.buffer.origin].flags.writeable

    def __getitem__(self, name: str) -> bool:
        return getattr(self, name.lower())


def _layout(array: Tracer) -> Layout:
    return array.layout() or abandon("it asks for the memory layout of a computed array")


class Flat:
    """`ndarray.flat`: an iterator, which indexing rewinds."""

    def __init__(self, array: Tracer) -> None:
        self._array, self._position = array, 0

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[Tracer]:
        return self

    def __next__(self) -> Tracer:
        if self._position == len(self):
            raise StopIteration
        self._position += 1
        return self._array.flatten()[self._position - 1]

    def _rewound(self, key: Any) -> Tracer:
        is_array = key is not None and type(key) not in (int, slice, tuple, type(...))
        if key is None or type(key) is tuple or (is_array and lift(key).dtype.kind == "b" and rank(key) != 1):
            abandon("it indexes .flat with neither positions nor a mask")
        self._position = 0
        return self._array.flatten()

    def __getitem__(self, key: Any) -> Tracer:
        return self._rewound(key)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if rank(value):
            abandon("it assigns an array through .flat")
        flat = self._rewound(key)
        flat[key] = value
        self._array[...] = flat.reshape(self._array.shape)

    def __getattr__(self, name: str) -> Any:
        abandon("it uses .flat as an array")

    def __eq__(self, other: object) -> bool:
        abandon("it uses .flat as an array")


def _reinterpreted(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.array(array, order="C").view(dtype)


class _ArrayMethods:
    __hash__: Any = _needing_data(hash, "a traced number is used as a key")
    __bool__ = _needing_data(bool, "a branch depends on the data")
    __int__ = _as_number(int, "a traced number is converted to a Python int")
    __index__ = _as_number(operator.index, "a traced number is used as a size or a position")
    __float__ = _as_number(float, "a traced number is converted to a Python float")
    __complex__ = _as_number(complex, "a traced number is converted to a Python complex")
    __floor__ = _needing_data(math.floor, "a traced number is converted to a Python int")
    __ceil__ = _needing_data(math.ceil, "a traced number is converted to a Python int")
    __trunc__ = _needing_data(math.trunc, "a traced number is converted to a Python int")
    __round__ = _needing_data(round, "round() needs the data")
    __format__ = _as_text(format)
    __str__ = _as_text(str)
    item = _needing_data(lambda data, *args: data.item(*args), "item() needs the data")
    tolist = _needing_data(lambda data: data.tolist(), "tolist() needs the data")
    tobytes = _needing_data(lambda data: data.tobytes(), "tobytes() needs the data")

    T = property(functools.partial(call, np.transpose))
    mT = property(functools.partial(call, np.matrix_transpose))
    real = property(functools.partial(call, np.real))
    imag = property(functools.partial(call, np.imag))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.dtype.itemsize)
    strides = property(lambda self: _layout(self).strides)
    flags = property(Flags)
    flat = property(Flat)
    device = "cpu"

    def __repr__(self: Any) -> str:
        if (trace := active.trace) and trace.sealed:
            return _as_text(repr)(self)
        return f"<traced {self.dtype}{list(self.shape)}>"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call(function, *args, **kwargs)

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        source = lift(self) if dtype is None else lift(self).astype(dtype, copy=False)
        data = source.concrete("an array reaches NumPy by a way that cannot be traced")
        if copy:
            return data.copy()
        current().exposed[id(data)] = Exposure(data, source, Tracer(source.node).may_alias(source))
        return data

    def __getattr__(self, name: str) -> Any:
        if name in Tracer.__slots__ or name.startswith("__array_") or not hasattr(self.__class__, name):
            raise AttributeError(f"'numpy.{self.__class__.__name__}' object has no attribute {name!r}")
        abandon(f"it uses the attribute {name} of an array")

    def __len__(self: Any) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self: Any) -> Iterator[Tracer]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self: Any, value: Any) -> bool:
        if self.is_scalar:
            raise TypeError(f"argument of type 'numpy.{self.dtype}' is not iterable")
        return bool(np.any(self == value))

    def __getitem__(self: Any, key: Any) -> Tracer:
        try:
            return indexing.getitem(self, key)
        except Unsupported:
            return hand_over(operator.getitem, (self, key), {}, breaks="an index depends on the data")
        except Exception as error:
            current().note(error)
            raise

    def __setitem__(self, key: Any, value: Any) -> None:
        call(operator.setitem, self, key, value)

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Tracer:
        return call(np.astype, self, dtype, *args, **kwargs)

    def copy(self: Any, order: str = "C") -> Tracer:
        return self.astype(self.dtype, order)

    def __copy__(self) -> Tracer:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Tracer:
        return self.copy("K")

    def reshape(self, *shape: Any, **kwargs: Any) -> Tracer:
        return call(np.reshape, self, shape[0] if len(shape) == 1 else shape, **kwargs)

    def transpose(self, *axes: Any) -> Tracer:
        return call(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: str = "C") -> Tracer:
        return call(np.ndarray.flatten, self, order)

    def conjugate(self: Any) -> Tracer:
        return call(np.conjugate, self) if self.dtype.kind == "c" else self

    conj = conjugate

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Tracer:
        return call(np.clip, self, min, max, out=out, **kwargs)

    def choose(self, *choices: Any, **kwargs: Any) -> Tracer:
        return call(np.choose, self, choices[0] if len(choices) == 1 else choices, **kwargs)

    def compress(self, condition: Any, axis: int | None = None) -> Tracer:
        return call(np.compress, condition, self, axis)

    def fill(self, value: Any) -> None:
        if rank(value):
            abandon("fill() is given an array")
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        call(np.ndarray.sort, self, *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        call(np.ndarray.partition, self, *args, **kwargs)

    def view(self: Any, dtype: Any = np.ndarray) -> Tracer:
        if self.is_scalar or (isinstance(dtype, type) and issubclass(dtype, np.ndarray) and dtype is not np.ndarray):
            abandon("view() changes the class of an array")
        if dtype is np.ndarray or np.dtype(dtype) == self.dtype:
            return self.viewed()
        dtype = np.dtype(dtype)
        if dtype.itemsize != self.itemsize and self.strides[-1:] != (self.itemsize,):
            abandon("view() regroups the bytes of an array that is not contiguous")
        is_cast = self.dtype.kind in "biu" and dtype.kind in "iu" and dtype.str[::2] == self.dtype.str[::2]
        same_bits = self.astype(dtype) if is_cast else call(_reinterpreted, self, dtype)
        return Tracer(same_bits.node, in_order=False).may_alias(self)


def _install() -> None:
    def forward(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *args, **kwargs: call(function, self, *args, **kwargs)

    def operators(name: str, ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
        return (
            (lambda self, other: _operate(*_shortcut(ufunc, self, other)))
            if ufunc is np.power
            else (lambda self, other: _operate(ufunc, self, other)),
            lambda self, other: _reflected(name, ufunc, self, other),
            lambda self, other: _in_place(ufunc, self, other),
        )

    members = {name: member for name, member in vars(_ArrayMethods).items() if name not in vars(type("Bare", (), {}))}
    members |= {name: forward(getattr(np, name)) for name in FORWARDED if name not in members}
    members |= {f"__{name}__": forward(ufunc) for name, ufunc in UNARY.items()}
    members |= {f"__{name}__": operators(name, ufunc)[0] for name, ufunc in COMPARISONS.items()}
    for name, ufunc in ARITHMETIC.items():
        members |= zip((f"__{name}__", f"__r{name}__", f"__i{name}__"), operators(name, ufunc))
    for name, member in members.items():
        setattr(Tracer, name, member)


_install()
