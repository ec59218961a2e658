"""Estimates of how a node's elements lie in memory and what one costs, from which loop orders are chosen.

They steer speed alone: any loop order gives the same values.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import inf, prod
from typing import NamedTuple

from jitgraph.compiler import tuning
from jitgraph.compiler.internal import BlockCount, BlockReduce, Machine, Packed, needs_numpy
from jitgraph.ir import Node, Shape, build, nodes
from jitgraph.ops import OPS

_COSTLY = 1000


class Estimate(NamedTuple):
    pace: Shape
    """For each axis, the greatest distance between neighbours in any array that the node is computed from."""
    source_size: int
    """The size of the largest such array."""
    cost: int
    """The work of one element if everything up to the nearest stored arrays is inlined."""


class Traffic(dict[Node, Estimate]):
    """Estimates on demand. `learn` nodes in topological order, so that the recursion stays shallow."""

    def __missing__(self, node: Node) -> Estimate:
        estimate = self[node] = self._estimate(node)
        return estimate

    def learn(self, order: Iterable[Node]) -> None:
        for node in order:
            if node not in self:
                self.__missing__(node)

    def _estimate(self, node: Node) -> Estimate:
        if isinstance(node, nodes.Full):
            return Estimate((0,) * node.ndim, 0, 0)
        if isinstance(node, nodes.Input):
            return Estimate(tuple([abs(stride) // (node.dtype.itemsize or 1) for stride in node.strides]), node.size, 1)
        operands = [self[x] for x in node.operands]
        if not operands or needs_numpy(node) or isinstance(node, (BlockReduce, BlockCount, Packed)):
            return Estimate(build.contiguous_strides(node.shape), node.size, 1)
        pace, size, cost = operands[0]
        for other in operands[1:]:
            if other.source_size and other.pace != pace and len(other.pace) == len(pace):
                pace = tuple(map(max, pace, other.pace))
            size, cost = max(size, other.source_size), cost + other.cost
        x = node.operands[0]
        match node:
            case nodes.Map(op=op):
                cost += OPS[op].cost
            case nodes.Cast() | Machine() | nodes.Check():
                cost += 1
            case nodes.Slice(steps=steps):
                pace = tuple([distance * abs(step) for distance, step in zip(pace, steps)])
            case nodes.Transpose(axes=axes):
                pace = tuple([pace[axis] for axis in axes])
            case nodes.Reshape():
                pace = _reshaped(pace, x.shape, node.shape)
            case nodes.Broadcast():
                pace = tuple([distance if length > 1 else 0 for distance, length in zip(pace, x.shape)])
            case nodes.Window(axis=axis):
                pace = (*pace, pace[axis])
            case nodes.Concat(axis=axis):  # stacked planes tend to share their work, as channels do
                pace = build.replaced(pace, axis, 0) if node.shape[axis] <= tuning.CHANNELS else pace
            case nodes.Gather(operands=(_, first, *_)):
                count, pace = len(node.operands) - 1, operands[0].pace
                # Neighbouring indices are taken to be near each other along the longest axis alone.
                nearest, longest = min(pace[:count]) or 1, max(first.shape, default=0)
                strides = build.contiguous_strides(first.shape)
                own = [1 if n == longest and s < longest else s * longest for n, s in zip(first.shape, strides)]
                own = list(strides) if sum(n > 4 * tuning.SHORT_AXIS for n in first.shape) > 1 else own
                pace = (*[nearest * distance for distance in own], *pace[count:])
                size, cost = max(size, node.size), cost + 1
            case nodes.Reduce(axes=axes):
                if not self.is_unrolled(node):
                    return Estimate(pace, node.size, 1)
                cost = (cost + 1) * prod([x.shape[axis] for axis in axes])
        return Estimate(pace, size, min(cost, _COSTLY))

    def is_unrolled(self, node: nodes.Reduce) -> bool:
        """Whether a reduction is short enough to be written out as an expression."""
        x = node.operands[0]
        pace, count = self[x].pace, x.size // node.size
        kept = [distance for distance, length in zip(pace, node.shape) if length > tuning.SHORT_AXIS and distance]
        neighbours = bool(kept) and max(pace[axis] for axis in node.axes) < min(kept)
        return count <= (tuning.SHORT_AXIS if neighbours else tuning.UNROLLED_TERMS)

    def shared_axis(self, node: nodes.Reduce, lane: int) -> int | None:
        """An axis of a product along which one factor stays the same, as the other does along the lanes.

        Taking several of its elements at once makes an outer product, which reuses each load in registers.
        """
        x = node.operands[0]
        if lane in node.axes or not isinstance(x, (Machine, nodes.Map)) or len(x.operands) != 2:
            return None
        for a, b in (x.operands, x.operands[::-1]):
            if not self[a].pace[lane] and self[b].pace[lane]:
                rows = [axis for axis, n in enumerate(node.shape) if n > tuning.PRODUCT_ROWS and self[a].pace[axis]]
                return max([axis for axis in rows if not self[b].pace[axis]], default=None)
        return None

    def lane_axis(self, node: nodes.Reduce) -> int:
        """The axis of a reduction's operand that vectors should run along."""
        x = node.operands[0]
        pace = self[x].pace

        if isinstance(x, Machine) and node.shape[-1] > tuning.CHANNELS and not self[x.operands[0]].pace[-1]:
            return x.ndim - 1  # the columns of a product

        def preference(axis: int) -> tuple[bool, float, bool, int]:
            is_short = x.shape[axis] <= tuning.SHORT_AXIS
            return is_short, -x.shape[axis] if is_short else pace[axis] or inf, axis in node.axes, -axis

        return min(range(x.ndim), key=preference)


def _reshaped(pace: Shape, old: Shape, new: Shape) -> Shape:
    """Each new axis moves as the old axis that its first step falls in."""
    sources = list(zip(build.contiguous_strides(old), old, pace))
    return tuple(
        next((distance * stride // unit for unit, length, distance in sources if unit <= stride < unit * length), 0)
        for stride in build.contiguous_strides(new)
    )
