"""Long reductions become two short ones, so that threads can share them and float sums stay accurate.

    sum(image, axes=(0, 1))    ->   sum(sum(image, axis=1), axis=0)
    sum(vector[10**6])         ->   sum(sums of blocks of 8192)
    argmax(vector[10**6])      ->   argmax within the block that has the greatest maximum

The blocks follow from shapes and layouts alone, so no result depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from jitgraph.compiler import tuning
from jitgraph.compiler.internal import BlockReduce, needs_numpy
from jitgraph.compiler.reshapes import is_flat
from jitgraph.compiler.traffic import Traffic
from jitgraph.ir import Node, build, nodes


def splitter(traffic: Traffic) -> Callable[[Node], Node]:
    flat: set[Node] = set()

    def split(node: Node) -> Node:
        traffic.learn([node])
        if is_flat(node, flat):
            flat.add(node)
        if not isinstance(node, nodes.Reduce) or needs_numpy(node):
            return node
        x = node.operands[0]
        count, (pace, source_size, _) = x.size // node.size, traffic[x]
        # Windows and products read their sources many times: the terms are cached, and the outputs are many.
        rereads = x.size > 4 * source_size and node.size > 2 * tuning.BLOCK_ACROSS * tuning.SHORT_AXIS
        if rereads or count <= 2 * tuning.BLOCK_ACROSS:
            return node
        if x in flat and (merged := _with_longer_rows(node)):
            return build.reshape(split(merged), node.shape)
        outermost = max(node.axes, key=lambda axis: (x.shape[axis] > tuning.CHANNELS, pace[axis], -axis))
        along = traffic.lane_axis(node) == outermost
        if along and count <= min(2 * tuning.BLOCK_ALONG, tuning.CHANNELS * x.shape[outermost]):
            return node
        if x.size > 4 * source_size and count <= tuning.BLOCK_ALONG and node.size > 1:
            return node
        if others := [axis for axis in node.axes if axis != outermost]:
            return split(build.reduce(node.op, split(build.reduce(node.op, x, others)), [outermost]))
        if node.op.startswith("arg"):
            return build.reshape(search(node.op, x), node.shape) if node.size == 1 else node
        block = tuning.BLOCK_ALONG if along else tuning.BLOCK_ACROSS
        shape = build.replaced(x.shape, outermost, x.shape[outermost] // block)
        blocks = BlockReduce((x,), shape, x.dtype, node.op, outermost, block, traffic.lane_axis(node))
        return split(build.reduce(node.op, blocks, [outermost]))

    def position(op: str, x: Node) -> Node:
        return build.reshape(split(build.reduce(op, build.reshape(x, (x.size,)), [0])), ())

    def search(op: str, x: Node) -> Node:
        """Keeping track of places costs several times what a maximum does, so that is left for one block."""
        extreme = "minimum" if op == "argmin" else "maximum"
        if x not in flat and (rows := _as_rows(x)):
            block, bests = rows.size // rows.shape[0], split(build.reduce(extreme, rows, range(1, rows.ndim)))
        else:
            block, x = tuning.BLOCK_ALONG, build.reshape(x, (x.size,))
            bests = BlockReduce((x,), (x.size // block,), x.dtype, extreme, 0, block, 0)
            # The last block takes the remainder, so all get that length. The first extreme is still within the block.
            rows = build.slice_axis(build.window(x, 0, block + x.size % block), 0, 0, bests.size, block)
        row = position(op, bests)
        start = build.apply("multiply", row, build.full((), block, row.dtype))
        return build.apply("add", start, position(op, build.gather(rows, [row])))

    return split


def _with_longer_rows(node: nodes.Reduce) -> Node | None:
    """The same reduction with its operand's last axes merged, if they are short and all reduced."""
    (x,) = node.operands
    first = x.ndim - 1
    while first in node.axes and first - 1 in node.axes and prod(x.shape[first:]) < tuning.REDUCED_ROW:
        first -= 1
    if first == x.ndim - 1:
        return None
    rows = build.reshape(x, (*x.shape[:first], prod(x.shape[first:])))
    return build.reduce(node.op, rows, [axis for axis in node.axes if axis <= first])


def _as_rows(vector: Node) -> Node | None:
    """The array that was flattened, if its rows make good blocks. Walking those needs no division."""
    if not isinstance(vector, nodes.Reshape):
        return None
    (source,) = vector.operands
    rows = build.reshape(source, tuple([length for length in source.shape if length > 1]))
    return rows if min(rows.shape[0], rows.size // rows.shape[0]) > tuning.SHORT_AXIS else None
