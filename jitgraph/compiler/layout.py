"""Where a buffer's elements lie, and so the flat address of each access."""

from __future__ import annotations

from typing import NamedTuple

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.index import Index, Operation
from jitgraph.compiler.loops import Access, Buffer, Loop, Stage
from jitgraph.compiler.reach import roll_of
from jitgraph.compiler.schedule import Group, Ring
from jitgraph.ir import Shape

CACHE_LINE = 64


class Layout(NamedTuple):
    strides: Shape
    size: int
    ring: Ring | None = None
    start: int = 0
    """Where the first element is. A row with margins starts so that its middle is aligned."""


class Address(NamedTuple):
    buffer: Buffer
    flat: Index
    """In elements from the start of the buffer."""
    row: tuple[int, ...]
    """The offsets along the outer axes. Addresses that agree in these are near each other at any size."""


def layout_of(buffer: Buffer, layouts: dict[Buffer, Layout]) -> Layout:
    if buffer.strides is None:
        return layouts[buffer]
    return Layout(
        buffer.strides, 1 + sum([(n - 1) * max(stride, 0) for n, stride in zip(buffer.shape, buffer.strides)])
    )


def lay_out(loop: Loop, write: Access, ring: Ring | None, interleaved: bool) -> Layout:
    """A temporary lies in the order in which it is written."""
    buffer, position = write
    lane = [loop.lane] if loop.lane else []
    order = loop.outer + (lane + loop.channels if interleaved else loop.channels + lane)
    if loop.block and loop.lane in loop.reducing:
        order = [v for v in order if v is not loop.block.run] + [loop.block.run]

    def depth(axis: int) -> int:
        return min([order.index(variable) for variable in position[axis].variables], default=-1)

    strides, size = [0] * len(position), 1
    for axis in sorted(range(len(position)), key=depth, reverse=True):
        if not (ring and axis in ring.axes):
            strides[axis], size = size, size * buffer.shape[axis]
    if not ring:
        return Layout(tuple(strides), size)
    per_line = CACHE_LINE // buffer.dtype.itemsize
    start = -sum([index.offset * stride for index, stride in zip(position, strides)]) % per_line
    # An odd number of cache lines, so that the rows of a ring do not compete for one cache set.
    strides[ring.axes[-1]] = pitch = ((start + size) // per_line + 1 | 1) * per_line
    return Layout(tuple(strides), pitch * ring.height, ring, start)


def address_of(group: Group, stage: Stage, loop: Loop, access: Access, layouts: dict[Buffer, Layout]) -> Address:
    buffer, position = access
    strides, _, ring, start = layout_of(buffer, layouts)
    parts = list(position)
    if ring:
        slot, last = parts[ring.axes[-1]], ring.height - 1
        if ring.is_cyclic:
            shift = group.stages[stage].lead + roll_of(slot, loop.outer[group.depth - 1])
            slot = indices.of(group.clock).shifted(shift)
        if ring.is_fed:
            parts[ring.axes[-1]] = indices.of(Operation("&", slot, indices.constant(last), 0, last, slot.variables))
        else:
            parts[ring.axes[-1]] = indices.remainder(slot, ring.height)
    row = tuple(
        [
            index.offset if abs(stride) > tuning.SHORT_AXIS and loop.lane not in index.variables else 0
            for index, stride in zip(parts, strides)
        ]
    )
    return Address(buffer, indices.combine(zip(parts, strides), start), row)
