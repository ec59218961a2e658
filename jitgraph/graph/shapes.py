"""Static shapes: what is known of a tensor's shape before any run.

Operations work with `Static`: a tuple with None for each unknown length, or None if the rank is unknown too.
`TensorShape` is how users see one.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

Axes = tuple[int, ...]
Lengths = tuple[int | None, ...]
Static = Lengths | None
Rule = Callable[..., Static]
"""From the shapes of an operation's inputs to that of its result. It raises `ValueError` if they do not suit."""


def as_static(shape: Any) -> Static:
    """A user's spelling of a shape: None, a length, a sequence of lengths and Nones, or a `TensorShape`."""
    if shape is None or isinstance(shape, TensorShape):
        return None if shape is None else shape.static
    listed = shape if isinstance(shape, Iterable) else [shape]
    try:
        lengths = tuple([None if length is None or length is UNKNOWN else operator.index(length) for length in listed])
    except TypeError:
        raise TypeError(f"{shape!r} is not a static shape, which is a list of integers and Nones") from None
    if any(length is not None and length < 0 for length in lengths):
        raise ValueError(f"the shape {shape!r} has a negative length; write None for a length that may vary")
    return lengths


def show(shape: Static) -> str:
    if shape is None:
        return "<unknown>"
    return f"({', '.join('?' if length is None else str(length) for length in shape)}{',' * (len(shape) == 1)})"


def is_complete(shape: Static) -> bool:
    return shape is not None and None not in shape


def size(shape: Static) -> int | None:
    return None if shape is None or None in shape else math.prod(shape)  # type: ignore[arg-type]


def covers(general: Static, specific: Static) -> bool:
    """Whether every array of shape `specific` has shape `general`."""
    if general is None or general == specific:
        return True
    if specific is None or len(general) != len(specific):
        return False
    return all(expected is None or expected == length for expected, length in zip(general, specific))


def compatible(a: Static, b: Static) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(m is None or n is None or m == n for m, n in zip(a, b))


def merge(*shapes: Static, role: str = "the tensors") -> Static:
    """The shape of an array that has all of `shapes`."""
    merged = None
    for shape in shapes:
        if not compatible(merged, shape):
            raise ValueError(f"{role} must have the same shape, not {show(merged)} and {show(shape)}")
        if shape is not None:
            merged = shape if merged is None else tuple([n if m is None else m for m, n in zip(merged, shape)])
    return merged


def common_length(lengths: Iterable[int | None], role: str) -> int | None:
    """The one length that `lengths` agree on, if any of them is known."""
    known = list(dict.fromkeys(length for length in lengths if length is not None))
    if len(known) > 1:
        raise ValueError(f"{role} must be equal, not {' and '.join(map(str, known))}")
    return known[0] if known else None


def either(*shapes: Static) -> Static:
    """The shape of an array that has one of `shapes`."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len({len(shape) for shape in known}) != 1:
        return None
    return tuple([lengths[0] if len(set(lengths)) == 1 else None for lengths in zip(*known)])


def broadcast(*shapes: Static) -> Static:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    if len(set(known)) == 1:
        return known[0]
    rank, result = max(map(len, known)), []
    for lengths in zip(*[(1,) * (rank - len(shape)) + shape for shape in known]):
        stretched = {length for length in lengths if length not in (1, None)}
        if len(stretched) > 1:
            raise ValueError(f"the shapes {' and '.join(map(show, shapes))} cannot be broadcast together")
        result.append(stretched.pop() if stretched else None if None in lengths else 1)
    return tuple(result)


def with_rank(shape: Static, rank: int, role: str) -> Lengths:
    if shape is not None and len(shape) != rank:
        raise ValueError(f"{role} must have rank {rank}, but its shape is {show(shape)}")
    return (None,) * rank if shape is None else shape


def position(axis: int, rank: int) -> int:
    """`axis`, counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_of(axis: int | list[int] | None, rank: int) -> Axes:
    """The distinct positions of one axis, of several, or for None of all."""
    listed = range(rank) if axis is None else axis if isinstance(axis, list) else [axis]
    return tuple(sorted({position(item, rank) for item in listed}))


def splice(shape: Static, axis: int, *lengths: int | None) -> Static:
    """`shape` with any number of `lengths` in the place of one axis."""
    if shape is None:
        return None
    axis = position(axis, len(shape))
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def insert(shape: Static, axis: int, length: int | None) -> Static:
    if shape is None:
        return None
    axis = position(axis, len(shape) + 1)
    return (*shape[:axis], length, *shape[axis:])


def length_of(shape: Static, axis: int) -> int | None:
    return None if shape is None else shape[position(axis, len(shape))]


def total(*terms: int | None) -> int | None:
    return None if None in terms else sum(terms)  # type: ignore[arg-type]


class Dimension(int):
    """A known length: an integer that also has TensorFlow 1's `value`."""

    @property
    def value(self) -> int:
        return int(self)


class _UnknownDimension:
    value = None

    def __eq__(self, other: object) -> bool:
        return other is None or other is self

    def __hash__(self) -> int:
        return hash(None)

    def __index__(self, *other: object) -> NoReturn:
        raise TypeError("this length is not known until the graph runs; use tf.shape(x)[axis]")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __truediv__ = __index__

    def __repr__(self) -> str:
        return "?"


UNKNOWN = _UnknownDimension()


class TensorShape:
    """A shape in which lengths, or even the rank, may be unknown."""

    def __init__(self, dims: Any) -> None:
        self.static = as_static(dims)

    @property
    def rank(self) -> int | None:
        return None if self.static is None else len(self.static)

    ndims = rank

    @property
    def dims(self) -> list[Any] | None:
        return None if self.static is None else list(self)

    def as_list(self) -> list[int | None]:
        if self.static is None:
            raise ValueError("the rank of this shape is unknown; give the placeholder a shape, or use tf.shape")
        return list(self.static)

    def num_elements(self) -> int | None:
        return size(self.static)

    def is_fully_defined(self) -> bool:
        return is_complete(self.static)

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(self.static, as_static(other))

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def merge_with(self, other: Any) -> TensorShape:
        return TensorShape(merge(self.static, as_static(other)))

    def with_rank(self, rank: int) -> TensorShape:
        return TensorShape(with_rank(self.static, rank, "the tensor"))

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def concatenate(self, other: Any) -> TensorShape:
        tail = as_static(other)
        return TensorShape(None if self.static is None or tail is None else self.static + tail)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return TensorShape(None if self.static is None else self.static[index])
        length = None if self.static is None else self.static[index]
        return UNKNOWN if length is None else Dimension(length)

    def __len__(self) -> int:
        return len(self.as_list())

    def __iter__(self) -> Iterator[Any]:
        return (self[axis] for axis in range(len(self)))

    def __bool__(self) -> bool:
        return self.static is not None

    def __eq__(self, other: object) -> bool:
        try:
            return self.static == as_static(other)
        except (TypeError, ValueError):
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self.static)

    def __str__(self) -> str:
        return show(self.static)

    def __repr__(self) -> str:
        return f"TensorShape({None if self.static is None else list(self.static)})"
