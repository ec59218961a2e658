"""The steps from a buffer to a view of it.

A step can `read` the view from a node, `write` a new view back into one, and `replay` itself on a real array:

    v = a.T[1:]     v is (buffer of a, [Transposed, Sliced])
    v[...] = 0      the buffer becomes transpose(update(transpose(a), 0))
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jitgraph.interpreter import region
from jitgraph.ir import Node, Shape, build


class Sliced(NamedTuple):
    starts: Shape
    steps: Shape
    shape: Shape

    def read(self, base: Node) -> Node:
        return build.slice(base, *self)

    def write(self, base: Node, value: Node) -> Node:
        return build.update(base, value, self.starts, self.steps)

    def replay(self, array: np.ndarray) -> np.ndarray:
        return array[region(*self)]


class Reshaped(NamedTuple):
    shape: Shape

    def read(self, base: Node) -> Node:
        return build.reshape(base, self.shape)

    def write(self, base: Node, value: Node) -> Node:
        return build.reshape(value, base.shape)

    def replay(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(self.shape, copy=False)


class Transposed(NamedTuple):
    axes: Shape

    def read(self, base: Node) -> Node:
        return build.transpose(base, self.axes)

    def write(self, base: Node, value: Node) -> Node:
        return build.transpose(value, sorted(range(base.ndim), key=self.axes.__getitem__))

    def replay(self, array: np.ndarray) -> np.ndarray:
        return array.transpose(self.axes)


class Stretched(NamedTuple):
    shape: Shape

    def read(self, base: Node) -> Node:
        return build.broadcast(base, self.shape)

    def replay(self, array: np.ndarray) -> np.ndarray:
        return np.broadcast_to(array, self.shape)


class Windowed(NamedTuple):
    axis: int
    length: int

    def read(self, base: Node) -> Node:
        return build.window(base, self.axis, self.length)

    def replay(self, array: np.ndarray) -> np.ndarray:
        return sliding_window_view(array, self.length, self.axis)


Step = Sliced | Reshaped | Transposed | Stretched | Windowed
READ_ONLY = (Stretched, Windowed)


def replay(array: np.ndarray, steps: Sequence[Step]) -> np.ndarray:
    array = array[...]
    for step in steps:
        array = step.replay(array)
    return array


def written(base: Node, steps: Sequence[Step], value: Node) -> Node:
    """`base`, once the view that `steps` lead to holds `value`."""
    bases = [base]
    for step in steps[:-1]:
        bases.append(step.read(bases[-1]))
    for step, base in zip(reversed(steps), reversed(bases)):
        assert not isinstance(step, READ_ONLY)
        value = step.write(base, value)
    return value


class Layout(NamedTuple):
    strides: Shape
    c_contiguous: bool
    f_contiguous: bool


def layout(base: Node, strides: Shape, steps: Sequence[Step]) -> Layout | None:
    """Where NumPy would keep the elements of a view, or None if a reshape on the way has to copy."""
    # Taking views reads no element, so this array needs no memory behind its shape.
    ghost = np.lib.stride_tricks.as_strided(np.empty(1, base.dtype), base.shape, strides)
    try:
        ghost = replay(ghost, steps)
    except ValueError:
        return None
    return Layout(ghost.strides, ghost.flags.c_contiguous, ghost.flags.f_contiguous)
