"""Long reductions become two short ones, so that threads can share them and float sums stay accurate.

    sum(image, axes=(0, 1))    ->   sum(sum(image, axis=1), axis=0)
    sum(vector[10**6])         ->   sum(sums of blocks of 8192)

The blocks follow from the shape alone, so no result depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.internal import BlockReduce, needs_numpy
from jitgraph.compiler.traffic import Traffic
from jitgraph.ir import Node, build, nodes


def splitter(traffic: Traffic) -> Callable[[Node], Node]:
    def split(node: Node) -> Node:
        traffic.learn([node])
        if not isinstance(node, nodes.Reduce) or needs_numpy(node):
            return node
        x = node.operands[0]
        count, (pace, source_size, _) = x.size // node.size, traffic[x]
        # Windows and products read their sources many times: the terms are cached, and the outputs are many.
        rereads = x.size > 4 * source_size and node.size > 2 * tuning.BLOCK_ACROSS * tuning.SHORT_AXIS
        if rereads or count <= 2 * tuning.BLOCK_ACROSS:
            return node
        outermost = max(node.axes, key=lambda axis: (x.shape[axis] > tuning.CHANNELS, pace[axis], -axis))
        along = traffic.lane_axis(node) == outermost
        if along and count <= min(2 * tuning.BLOCK_ALONG, tuning.CHANNELS * x.shape[outermost]):
            return node
        if x.size > 4 * source_size and count <= tuning.BLOCK_ALONG and node.size > 1:
            return node
        if others := [axis for axis in node.axes if axis != outermost]:
            return split(build.reduce(node.op, split(build.reduce(node.op, x, others)), [outermost]))
        block = tuning.BLOCK_ALONG if along else tuning.BLOCK_ACROSS
        shape = build.replaced(x.shape, outermost, x.shape[outermost] // block)

        def blocks(op: str, dtype: np.dtype) -> Node:
            return BlockReduce((x,), shape, dtype, op, outermost, block, traffic.lane_axis(node))

        if not node.op.startswith("arg"):
            return split(build.reduce(node.op, blocks(node.op, x.dtype), [outermost]))
        if node.size > 1:
            return node
        bests = blocks("minimum" if node.op == "argmin" else "maximum", x.dtype)
        places = build.reshape(blocks(node.op, node.dtype), (shape[outermost],))
        return build.gather(places, [build.reduce(node.op, bests, [outermost])])

    return split
