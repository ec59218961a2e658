"""An input that loops would read across its rows is first copied into the order in which they read it.

    blur(image.T)       ->      blur(packed(image.T))

No copy is made for a small part of an input, nor for a result that reads it once or twice in square tiles. Only the
loops show which case it is, so this pass looks at a first lowering of the graph.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jitgraph.compiler import regions, tuning
from jitgraph.compiler.internal import Packed
from jitgraph.compiler.loops import Buffer
from jitgraph.compiler.requests import Requests
from jitgraph.compiler.stages import Stager
from jitgraph.ir import Node, build, nodes

Orders = dict[Node, list[int]]


def read_crosswise(stager: Stager) -> Orders:
    """The inputs that are worth copying, each with the order of its copy's axes."""
    inputs = [node for node in stager.requests if isinstance(node, nodes.Input)]
    # NumPy must see the caller's own layout.
    return {x: order for x in inputs if x not in stager.for_numpy and (order := _better_order(x, stager.requests[x]))}


def _better_order(x: Node, requests: Requests) -> list[int] | None:
    pace, reads = [abs(stride) for stride in Buffer.whole(x).strides or ()], 0
    if x.size > 1 + sum([(length - 1) * distance for length, distance in zip(x.shape, pace)]):
        return None  # it is broadcast, or a sliding window, so a copy would be larger than its memory
    row_axes = [axis for axis, length in enumerate(x.shape) if 0 < pace[axis] <= tuning.SHORT_AXIS < length]
    for loop, at in requests:
        along_rows = frozenset().union(*[at[axis].variables for axis in row_axes])
        between_lanes = [distance for distance, index in zip(pace, at) if loop.lane in index.variables]
        if along_rows and min(between_lanes, default=0) > tuning.SHORT_AXIS:
            is_tiled = not along_rows.isdisjoint(loop.channels)
            reads += loop.size * (1 if is_tiled else tuning.UNTILED_READ)
            if reads > tuning.READS_BEFORE_COPY * x.size:
                # Channels that lie in separate planes stay so, since a plane is transposed faster than pixels are.
                planes = [axis for axis, n in enumerate(x.shape) if n <= tuning.CHANNELS < pace[axis]]
                return planes + [axis for axis in regions.reading_order(x.shape, (loop, at)) if axis not in planes]
    return None


def packer(orders: Orders) -> Callable[[Node], Node]:
    def pack(node: Node) -> Node:
        if node not in orders:
            return node
        turned = build.transpose(node, orders[node])
        return build.transpose(Packed((turned,), turned.shape, turned.dtype), np.argsort(orders[node]).tolist())

    return pack
