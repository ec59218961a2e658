"""Making arrays, and converting to them. Ranges and grids are formulas, so they are computed in the loop."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.ir import Shape, build
from jitgraph.tracing.context import Unsupported
from jitgraph.tracing.dispatch import call, implements
from jitgraph.tracing.functions.elementwise import WEAK, astype, select, stretch
from jitgraph.tracing.functions.indexing import assigned
from jitgraph.tracing.functions.shapes import at_least, integers
from jitgraph.tracing.tracer import LARGEST_CONSTANT, NUMERIC, Tracer, is_traced, lift, rank

SHORT = LARGEST_CONSTANT // 8
_COPY_MODES = {np._CopyMode.ALWAYS: True, np._CopyMode.NEVER: False, np._CopyMode.IF_NEEDED: None}


@implements(np.array, creates=True)
def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", subok: bool = False, ndmin: int = 0
) -> Tracer:
    copy = _COPY_MODES.get(copy, copy)
    if copy is not None and type(copy) is not bool:
        raise Unsupported
    source = lift(object, dtype)
    converted = astype(source, source.dtype if dtype is None else dtype, order or "K", copy=bool(copy))
    if copy is False and converted is not object:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return at_least(ndmin, converted)


@implements(np.asarray, np.asanyarray, creates=True)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, device: Any = None) -> Tracer:
    if device not in (None, "cpu"):
        raise Unsupported
    return array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray, creates=True)
def ascontiguousarray(a: Any, dtype: Any = None) -> Tracer:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray, creates=True)
def asfortranarray(a: Any, dtype: Any = None) -> Tracer:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: bool = False) -> Tracer:
    return array(a, order=order)


def convert_by_type(kind: type, /, *args: Any) -> Any:
    """`np.uint8(x)`: a scalar for a scalar, and an array for an array."""
    if len(args) != 1 or not (is_traced(args[0]) or type(args[0]) in (list, tuple, range)):
        return kind(*args)
    converted = call(np.asarray, args[0], kind)
    return converted if converted.ndim else converted[()]


def _shape(shape: Any) -> Shape:
    lengths = integers(shape)
    if min(lengths, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    return lengths


@implements(np.full, creates=True)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Tracer:
    shape = _shape(shape)
    dtype = lift(fill_value).dtype if dtype is None else np.dtype(dtype)
    if dtype.kind not in NUMERIC or order not in ("C", "F", None):
        raise Unsupported
    value = fill_value if type(fill_value) is int else lift(fill_value)
    return Tracer(stretch(assigned(value, dtype, len(shape)).node, shape), order == "C")


@implements(np.zeros, np.empty, creates=True)
def zeros(shape: Any, dtype: Any = None, order: str = "C") -> Tracer:
    return full(shape, 0, np.dtype(dtype), order)


@implements(np.ones, creates=True)
def ones(shape: Any, dtype: Any = None, order: str = "C") -> Tracer:
    return full(shape, 1, np.dtype(dtype), order)


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Tracer:
    a = lift(a)
    if order in ("K", "A"):  # "F" stands for any layout but the known one
        order = "C" if order == "K" and a.in_order else "F"
    return full(a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype, order)


@implements(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None) -> Tracer:
    return full_like(a, 0, dtype, order, subok, shape)


@implements(np.ones_like)
def ones_like(a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None) -> Tracer:
    return full_like(a, 1, dtype, order, subok, shape)


def _known(value: Any) -> Any:
    return lift(value).concrete("a range is made from traced numbers")[()] if is_traced(value) else value


def _iota(length: int) -> Tracer:
    return Tracer(build.iota(length))


def _as_formula(exact: np.ndarray) -> Tracer:
    """An evenly spaced vector. How NumPy rounds one differs by platform, so a formula must give the same bits."""
    if exact.dtype.kind not in "iuf" or exact.size < 2:
        return lift(exact)
    start, step = exact[0], np.diff(exact[:2])[0]

    def formula(positions: Any) -> Any:
        ramp = positions.astype(exact.dtype)
        ramp = ramp if step == 1 else ramp * step
        return ramp if start == 0 and step > 0 else ramp + start

    is_exact = exact.dtype.kind != "f" or formula(np.arange(exact.size)).tobytes() == exact.tobytes()
    return formula(_iota(exact.size)) if is_exact else lift(exact)


@implements(np.arange, creates=True)
def arange(*args: Any, **kwargs: Any) -> Tracer:
    return _as_formula(np.arange(*map(_known, args), **{name: _known(value) for name, value in kwargs.items()}))


@implements(np.ndindex, creates=True)
def ndindex(*shape: Any) -> Any:
    return np.ndindex(*[tuple(map(_known, part)) if type(part) is tuple else _known(part) for part in shape])


@implements(np.linspace, creates=True)
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, *, dtype: Any = None) -> Tracer:
    num = operator.index(num)
    if rank(start) or rank(stop) or num < 2:
        raise Unsupported
    ends = [end if type(end) in WEAK else lift(end).dtype for end in (start, stop)]
    working = np.result_type(*ends, 1.0)
    first, last = (astype(lift(end), working) if is_traced(end) else working.type(end) for end in (start, stop))
    intervals, positions = num - 1 if endpoint else num, _iota(num)
    span, ramp = last - first, astype(positions, working)
    step = span / intervals
    if is_traced(step):  # NumPy reorders the arithmetic for a step that underflows
        points = select(step == 0, ramp / intervals * span, ramp * step) + first
    else:
        points = (ramp / intervals * span if step == 0 else ramp * step) + first
    if endpoint:
        points = select(positions == num - 1, last, points)
    if dtype is None:
        return points
    return astype(np.floor(points) if np.dtype(dtype).kind in "iu" else points, dtype)


def _spread(vectors: list[Tracer], sparse: bool) -> list[Tracer]:
    """Vector `i` laid along axis `i` of a grid."""
    shape = tuple([vector.size for vector in vectors])
    lines = [
        build.reshape(vector.node, build.replaced((1,) * len(shape), axis, vector.size))
        for axis, vector in enumerate(vectors)
    ]
    return [Tracer(line if sparse else build.broadcast(line, shape)) for line in lines]


def _stacked(vectors: list[Tracer]) -> Tracer:
    return lift(_spread(vectors, sparse=False))


@implements(np.meshgrid)
def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> tuple[Tracer, ...]:
    if indexing not in ("xy", "ij"):
        raise Unsupported
    order = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = _spread([lift(xi[axis]) for axis in order], sparse)
    return tuple(grids[axis] for axis in order)


@implements(np.indices, creates=True)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    vectors = [astype(_iota(length), dtype) for length in _shape(tuple(dimensions))]
    if not vectors or np.dtype(dtype).kind == "b":
        raise Unsupported
    return tuple(_spread(vectors, sparse)) if sparse else _stacked(vectors)


@implements(np.fromfunction, creates=True)
def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*indices(shape, dtype), **kwargs)


def _known_slices(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(_known_slices, key))
    return slice(_known(key.start), _known(key.stop), _known(key.step))


@implements(np.ogrid, creates=True)
def ogrid(key: Any) -> Any:
    key = _known_slices(key)
    exact: Any = np.ogrid[key]
    if type(key) is not tuple:
        return _as_formula(exact)
    return tuple(_spread([_as_formula(line.ravel()) for line in exact], sparse=True))


@implements(np.mgrid, creates=True)
def mgrid(key: Any) -> Tracer:
    if type(key) is not tuple:
        return ogrid(key)
    lines = list(ogrid(key))
    if lines and all(line.size for line in lines):
        return _stacked(lines)
    return lift(np.mgrid[_known_slices(key)])  # unlike `ogrid`, it refuses a range that runs backwards


def _offsets(rows: int, columns: int) -> Tracer:
    """How far each element of a matrix is above the main diagonal."""
    row, column = indices((rows, columns), sparse=True)
    return column - row


@implements(np.eye, creates=True)
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Tracer:
    if math.prod(integers((N, N if M is None else M))) <= SHORT:
        raise Unsupported
    return astype(_offsets(N, N if M is None else M) == operator.index(k), dtype)


def _triangle(keeps: np.ufunc, m: Any, k: Any) -> Tracer:
    m = lift(m)
    if not m.ndim or rank(k) or lift(k).dtype.kind != "i":
        raise Unsupported
    return select(keeps(_offsets(*(m.shape * 2)[-2:]), k), m, np.zeros((), m.dtype))


implements(np.triu)(lambda m, k=0: _triangle(np.greater_equal, m, k))
implements(np.tril)(lambda m, k=0: _triangle(np.less_equal, m, k))


def _of_type_alone(function: Callable[..., Any]) -> None:
    """Register a function that looks only at the shapes and dtypes of arrays."""

    def stand_in(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(stand_in, value))
        if not is_traced(value):
            return value
        zero = np.zeros((), value.dtype)
        if getattr(value, "is_scalar", False):
            return zero[()]
        return np.broadcast_to(zero, value.shape if function in (np.shape, np.size) else (1,) * value.ndim)

    def answer(*args: Any, **kwargs: Any) -> Any:
        arrays = 1 if function is np.size else len(args)  # the value of an axis does matter
        return function(*stand_in(args[:arrays]), *args[arrays:], **kwargs)

    implements(function, creates=True)(answer)


for _function in (
    *(np.shape, np.ndim, np.size, np.isscalar, np.iterable, np.iscomplexobj, np.isrealobj),
    *(np.result_type, np.can_cast, np.common_type, np.issubdtype, np.isdtype, np.promote_types),
    *(np.iinfo, np.finfo),
):
    _of_type_alone(_function)
