"""Traced arrays. Views and mutation end here: the graph beneath them is pure."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jitgraph.ir import Node, Shape, build
from jitgraph.tracing import views
from jitgraph.tracing.context import Unsupported, abandon, current
from jitgraph.tracing.views import Layout, Step

NUMERIC = "biufc"
LARGEST_CONSTANT = 1 << 16  # bytes


class Buffer:
    """The memory that an array and its views share. A write rebinds `node`."""

    __slots__ = ("node", "dense", "origin", "aliases", "viewer", "__weakref__")

    def __init__(self, node: Node, dense: bool) -> None:
        self.node = node
        self.dense = dense
        """Whether NumPy is known to keep it C-contiguous."""
        self.origin: Node | None = None
        """The input that it began as, if the memory is the caller's."""
        self.aliases: weakref.WeakSet[Buffer] | None = None
        """The buffers that in NumPy may or may not be the same memory, this one among them."""
        self.viewer: Viewer | None = None
        current().register(self)


if TYPE_CHECKING:
    _Methods = Any  # `jitgraph.tracing.methods` installs the operators and methods of an array
else:
    _Methods = object


class Tracer(_Methods):
    """Stands for an array, or a NumPy scalar: a buffer, and the steps that lead to this view of it.

    `in_order` says that NumPy is known to lay the axes out in C order, with or without gaps. The layout changes
    no value, but it decides whether a later `reshape` is a view or a copy.
    """

    __slots__ = ("buffer", "steps", "in_order", "is_scalar", "is_writeable", "_node", "_read_from")

    def __init__(self, node: Node, in_order: bool = True, is_scalar: bool = False) -> None:
        self.buffer = Buffer(node, in_order)
        self.steps: tuple[Step, ...] = ()
        self.in_order, self.is_scalar, self.is_writeable = in_order, is_scalar, not is_scalar
        self._node = self._read_from = node

    @property
    def node(self) -> Node:
        """The present contents."""
        node = self.buffer.node
        if node is not self._read_from:
            self._read_from = node
            for step in self.steps:
                node = step.read(node)
            self._node = node
        return self._node

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        is_callers = self.buffer.origin is not None and not self.steps
        if is_callers or self.buffer.aliases or not self.is_writeable:
            abandon("it sets the shape of an array that may be the caller's")
        view = self.reshape(shape)
        if view.buffer is not self.buffer:
            abandon("it sets a shape that the array's layout may not allow")
        self.steps, self._node, self._read_from = view.steps, view._node, view._read_from

    @property
    def dtype(self) -> np.dtype:
        return self._node.dtype

    @property
    def ndim(self) -> int:
        return len(self._node.shape)

    @property
    def size(self) -> int:
        return self._node.size

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` sees. A real subclass would not do: NumPy reads an array's memory with no hook."""
        return self.dtype.type if self.is_scalar else np.ndarray

    def viewed(self, *steps: Step) -> Tracer:
        view, node = object.__new__(Tracer), self.node
        view.in_order, view.is_writeable = self.in_order, self.is_writeable
        for step in steps:
            if type(step) is views.Transposed:
                moved = [axis for axis in step.axes if node.shape[axis] != 1]
                view.in_order &= moved == sorted(moved)
            elif type(step) in views.READ_ONLY:
                view.is_writeable = view.in_order = False
            node = step.read(node)
        view.buffer, view.steps, view.is_scalar = self.buffer, self.steps + steps, False
        view._node, view._read_from = node, self._read_from
        return view

    def layout(self, *steps: Step) -> Layout | None:
        """NumPy's layout for this array, or for a further view of it. None if that is unknown, or is no view."""
        buffer = self.buffer
        if buffer.origin is not None:
            strides = current().values[buffer.origin].strides
        elif buffer.dense:
            strides = build.contiguous_strides(buffer.node.shape, buffer.node.dtype.itemsize)
        else:
            return None
        return views.layout(buffer.node, strides, self.steps + steps)

    @property
    def layout_is_known(self) -> bool:
        return self.buffer.dense or self.buffer.origin is not None

    def may_alias(self, other: Tracer) -> Tracer:
        """Note that NumPy might have made this fresh array a view of `other`."""
        group = other.buffer.aliases = other.buffer.aliases or weakref.WeakSet([other.buffer])
        group.add(self.buffer)
        self.buffer.aliases = group
        self.is_writeable &= other.is_writeable
        return self

    def write(self, value: Node) -> None:
        """Replace the contents with `value`, which has this array's shape and dtype."""
        buffer = self.buffer
        if not self.is_writeable:
            raise ValueError("assignment destination is read-only")
        if buffer.aliases and len(buffer.aliases) > 1:
            abandon("it writes to an array that may or may not be a view of another")
        if buffer.origin is not None:
            current().assume_writeable(buffer.origin)
        if value is not self.node:
            if value.size < buffer.node.size:
                current().spend("partial writes")
            buffer.node = views.written(buffer.node, self.steps, value)

    def concrete(self, reason: str) -> Any:
        """The real, read-only data. Unless it is known while tracing, this breaks the trace."""
        array = current().data(self.node, reason)
        return array[()] if self.is_scalar else array


class Viewer(NamedTuple):
    """How NumPy takes a view that no steps describe: `function(source, *positions)`."""

    function: Callable[..., np.ndarray]
    source: Tracer
    positions: Sequence[Node] = ()


class Exposure(NamedTuple):
    """Real data that NumPy was given for a traced array. Whoever holds it would miss a later write to `source`."""

    data: np.ndarray
    source: Tracer
    alias: Tracer
    """Lives as long as the trace, and so forbids such writes."""


def result(node: Node, in_order: bool = True) -> Tracer:
    """What a ufunc or a reduction returns: a scalar in place of a 0-d array."""
    if node.shape:
        return Tracer(node, in_order)
    return Tracer(node if node.dtype.isnative else build.cast(node, node.dtype.newbyteorder()), is_scalar=True)


def leaves(value: Any) -> Iterator[Any]:
    """What nested lists and tuples hold."""
    if type(value) in (list, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def is_hollow(value: Any) -> bool:
    """Whether it is only empty lists and tuples, which have no say in the dtype of an array."""
    return not any(True for _ in leaves(value))


def is_traced(value: Any) -> bool:
    """Whether `value` is a traced array, or a variable that reads as one."""
    return hasattr(type(value), "viewed") or hasattr(type(value), "read_value")


def rank(value: Any) -> int:
    """`np.ndim`, without asking a list's items for their data."""
    if type(value) in (list, tuple):
        return 1 + (rank(value[0]) if value else 0)
    return value.ndim if is_traced(value) else np.ndim(value)


def lift(value: Any, dtype: Any = None) -> Tracer:
    """`np.asarray(value)` as a traced array. `dtype` is for the Python numbers in it."""
    if issubclass(type(value), Tracer):
        return Tracer(value.node) if value.is_scalar else value
    if is_traced(value):
        return lift(value.read_value())
    if type(value) in (list, tuple) and any(map(is_traced, leaves(value))):
        parts = [lift(item, dtype).node for item in value]
        if len({part.shape for part in parts}) > 1:
            raise ValueError(f"an array cannot be made from parts of shapes {[part.shape for part in parts]}")
        typed = [part.dtype for item, part in zip(value, parts) if not is_hollow(item)]
        common = np.result_type(*typed) if dtype is None else dtype
        return Tracer(build.concat([build.reshape(build.cast(part, common), (1, *part.shape)) for part in parts], 0))
    if id(value) in current().exposed:
        return current().exposed[id(value)].source
    array = np.asarray(value, None if isinstance(value, np.ndarray) else dtype)
    if array.dtype.kind not in NUMERIC:
        raise Unsupported
    return Tracer(current().constant(array), array.flags.c_contiguous)
