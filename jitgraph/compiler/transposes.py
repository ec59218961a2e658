"""An input that loops would read across its rows is first copied into the order in which they read it.

    blur(image.T)       ->      blur(packed(image.T))

A loop that reads it once does better with tiles of its own. Only the loops show which case it is, so this pass
looks at a first lowering of the graph.
"""

from __future__ import annotations

import collections
from collections.abc import Callable

import numpy as np

from jitgraph.compiler import regions, tuning
from jitgraph.compiler.internal import Packed
from jitgraph.compiler.loops import Buffer
from jitgraph.compiler.stages import Stager
from jitgraph.ir import Node, build, nodes

Orders = dict[Node, list[int]]


def read_crosswise(stager: Stager) -> Orders:
    """The inputs that are worth copying, each with the order of its copy's axes."""
    orders, reads = Orders(), collections.Counter[Node]()
    for node, requests in stager.requests.items():
        if not isinstance(node, nodes.Input) or node in stager.for_numpy:  # NumPy must see the caller's layout
            continue
        shape, pace = node.shape, [abs(stride) for stride in Buffer.whole(node).strides or ()]
        along = [axis for axis, length in enumerate(shape) if 0 < pace[axis] <= tuning.SHORT_AXIS < length]
        for loop, at in requests:
            walked = frozenset().union(*[at[axis].variables for axis in along])
            lanes = [distance for distance, index in zip(pace, at) if loop.lane in index.variables]
            if walked and min(lanes, default=0) > tuning.SHORT_AXIS:
                reads[node] += loop.size * (tuning.UNTILED_READ if walked.isdisjoint(loop.channels) else 1)
                if reads[node] > tuning.READS_BEFORE_COPY * node.size:
                    is_plane = [length <= tuning.CHANNELS < distance for length, distance in zip(shape, pace)]
                    orders[node] = sorted(regions.reading_order(shape, (loop, at)), key=lambda axis: not is_plane[axis])
                    break
    return orders


def packer(orders: Orders) -> Callable[[Node], Node]:
    def pack(node: Node) -> Node:
        if node not in orders:
            return node
        turned = build.transpose(node, orders[node])
        return build.transpose(Packed((turned,), turned.shape, turned.dtype), np.argsort(orders[node]).tolist())

    return pack
