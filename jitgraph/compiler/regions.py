"""The part of a node that a stage computes, and the loops that walk it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.index import Index, Operation, Position, Variable
from jitgraph.compiler.loops import Loop
from jitgraph.ir import Shape

Request = tuple[Loop, Position]
"""A loop's need for a node's element."""


class Span(NamedTuple):
    """Evenly spaced elements of one axis."""

    start: int
    step: int
    count: int  # type: ignore[assignment]

    def place(self, index: Index) -> Index:
        """Which of them an index names."""
        if self.count == 1:
            return indices.ZERO
        terms = index.terms if self.step == 1 else tuple([(atom, c // self.step) for atom, c in index.terms])
        return Index(terms, (index.offset - self.start) // self.step)


def spread(at: Position, spans: Sequence[Span]) -> Position:
    """Where an element of a region is in the whole array."""
    return tuple([index.scaled(span.step, span.start) for index, span in zip(at, spans)])


def whole(shape: Shape) -> list[Span]:
    return [Span(0, 1, length) for length in shape]


def needed(shape: Shape, requests: Sequence[Request]) -> list[Span]:
    """The smallest lattice that holds every requested element. It runs in the direction in which it is read."""
    spans = []
    for axis, length in enumerate(shape):
        read = {position[axis] for _, position in requests}
        lows, highs = zip(*[index.bounds for index in read])
        first = next(iter(read)).offset
        coefficients = [c for index in read for _, c in index.terms]
        step = math.gcd(*coefficients, *[index.offset - first for index in read]) or 1
        low, high = max(min(lows), first % step), min(max(highs), length - 1)
        count = max(high - low, 0) // step + 1
        backwards = bool(coefficients) and max(coefficients) < 0
        spans.append(Span(low + step * (count - 1), -step, count) if backwards else Span(low, step, count))
    return spans


class Roles(NamedTuple):
    """How the axes of a stage become loops. An axis of length 1 has no role."""

    outer: tuple[int, ...]
    lane: int | None
    channels: tuple[int, ...]
    tile: tuple[int, int] | None = None
    """An outer axis of which several elements are taken at once as further channels, and how many."""


def natural_roles(shape: Shape, pace: Shape, order: Sequence[int] | None = None, lane: int | None = None) -> Roles:
    """Lanes run along the last long axis, with the short axes inside it as channels."""
    axes = [axis for axis in (range(len(shape)) if order is None else order) if shape[axis] > 1]
    if lane is None:
        if not axes:
            return Roles((), None, ())
        long = [axis for axis in axes if shape[axis] > tuning.SHORT_AXIS]
        lane = (long or [axis for axis in axes if shape[axis] > tuning.CHANNELS] or axes)[-1]
        if math.prod([shape[axis] for axis in axes[axes.index(lane) + 1 :]]) > tuning.SHORT_AXIS:
            lane = max(axes[axes.index(lane) + 1 :], key=lambda axis: (shape[axis] > tuning.CHANNELS, axis))
    channels: list[int] = []
    for axis in reversed(axes):
        inside = axes.index(axis) > axes.index(lane)
        # A short outer axis is unrolled too if it is interleaved in the source, as for HWC to CHW.
        wanted = axis != lane and (inside or (shape[axis] <= tuning.CHANNELS and pace[axis] < pace[lane]))
        if wanted and math.prod([shape[other] for other in channels]) * shape[axis] <= tuning.SHORT_AXIS:
            channels.insert(0, axis)
    return Roles(tuple([axis for axis in axes if axis != lane and axis not in channels]), lane, tuple(channels))


def result_roles(shape: Shape, pace: Shape) -> Roles:
    """The loops of a whole array. If its source is transposed, they read square tiles rather than columns."""
    roles = natural_roles(shape, pace)
    long = [axis for axis in roles.outer if shape[axis] > tuning.SHORT_AXIS and pace[axis]]
    channels = math.prod([shape[axis] for axis in roles.channels])
    if roles.lane is None or pace[roles.lane] <= tuning.SHORT_AXIS or not long or channels > tuning.CHANNELS:
        return roles
    axis = min(long, key=pace.__getitem__)
    count = tuning.SHORT_AXIS if channels == 1 else tuning.CHANNELS
    return roles._replace(tile=(axis, count)) if pace[axis] <= 2 * pace[roles.lane] else roles


def reading_order(shape: Shape, request: Request) -> list[int]:
    """A node's axes, nested as a reader walks them."""
    loop, position = request
    depth = {variable: number for number, variable in enumerate(loop.outer)}
    lane_depth = len(depth) + 1
    if loop.lane:
        depth[loop.lane] = lane_depth

    def nesting(axis: int) -> int:
        walked = [depth[variable] for variable in position[axis].variables if variable in depth]
        return max(walked, default=lane_depth + 1 if shape[axis] <= tuning.SHORT_AXIS else lane_depth - 1)

    return sorted(range(len(shape)), key=nesting)


def map_roles(shape: Shape, pace: Shape, requests: Sequence[Request]) -> Roles:
    """The loops of a temporary follow those of its reader, so that the two can run row by row."""
    order = reading_order(shape, requests[0])
    if any(not loop.outer or not indices.variables_of(at) <= {*loop.outer, *loop.channels} for loop, at in requests):
        return natural_roles(shape, pace, order)
    axes = [axis for axis in order if shape[axis] > 1]  # a value for each row
    split = len(axes) - bool(axes and shape[axes[-1]] <= tuning.CHANNELS)
    return Roles(tuple(axes[:split]), None, tuple(axes[split:]))


def reduction_roles(shape: Shape, pace: Shape, order: Sequence[int], lane: int, reduced: Sequence[int]) -> Roles:
    """The loops of a reduction over an operand of `shape`."""
    if shape[lane] == 1:
        lane = max(reduced, key=shape.__getitem__)
    inside = [axis for axis in order if shape[axis] <= tuning.SHORT_AXIS and pace[axis] < pace[lane]]
    inside = [axis for axis in inside if axis != lane and (pace[axis] or axis > lane)]
    around = [axis for axis in order if axis != lane and axis not in inside]
    outer, _, channels, _ = natural_roles(shape, pace, [*around, lane, *inside], lane)
    if lane in reduced and all(axis in reduced for axis in channels):
        return Roles(outer, lane, channels)
    return Roles(
        outer + tuple(a for a in channels if a in reduced), lane, tuple(a for a in channels if a not in reduced)
    )


def product_roles(shape: Shape, lane: int, shared: int) -> Roles:
    """The loops of a product that takes several rows at once."""
    outer = tuple([axis for axis, length in enumerate(shape) if length > 1 and axis != lane])
    return Roles(outer, lane, (), (shared, tuning.PRODUCT_ROWS))


def make_loop(shape: Shape, roles: Roles, reduced: Sequence[int] = ()) -> Loop:
    """A nest over `shape`."""
    order = [*roles.outer, *([] if roles.lane is None else [roles.lane]), *roles.channels]
    variable = {axis: Variable(shape[axis]) for axis in order}
    loop = Loop(
        [variable[axis] for axis in roles.outer if axis not in reduced],
        None if roles.lane is None else variable[roles.lane],
        [variable[axis] for axis in roles.channels],
        [variable[axis] for axis in order if axis in reduced],
    )
    position = [indices.of(variable.get(axis)) for axis in range(len(shape))]
    if roles.tile:
        axis, count = roles.tile
        loop.outer[loop.outer.index(variable[axis])] = tile = Variable(-(-shape[axis] // count))
        loop.channels.insert(0, Variable(count))
        last = shape[axis] - count  # the last tile overlaps the one before it
        start = indices.of(
            Operation("min", indices.of(tile).scaled(count), indices.constant(last), 0, last, tile.variables)
        )
        position[axis] = indices.combine([(start, 1), (indices.of(loop.channels[0]), 1)])
    loop.position = tuple(position)
    return loop
