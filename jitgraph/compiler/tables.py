"""A costly function of one byte becomes a look-up in its 256 values, which NumPy computes while planning.

(pixels.astype(float32) / 255) ** 2.2      ->      table[pixels]
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.internal import KERNEL_DTYPES
from jitgraph.interpreter import Interpreter
from jitgraph.ir import Node, build, nodes, prune
from jitgraph.ops import OPS


def tabulate(roots: Sequence[Node]) -> dict[Node, Node]:
    order = prune(roots)
    byte: dict[Node, Node] = {}  # for each node that is a function of one array of bytes, that array
    cost: dict[Node, int] = {}
    for node in order:
        if isinstance(node, (nodes.Map, nodes.Cast)):
            varying = [x for x in node.operands if not _is_number(x)]
            sources = {byte.get(x, x) for x in varying}
            if len(sources) == 1 and (source := sources.pop()).dtype == np.uint8 and node.size > 256:
                byte[node] = source
                own = OPS[node.op].cost if isinstance(node, nodes.Map) else 1
                cost[node] = own + max(cost.get(x, 0) for x in varying)

    # Only the last step of each function is looked up: the one that something else reads.
    read = set(roots).union(*[node.operands for node in order if node not in byte])
    new: dict[Node, Node] = {}
    for node in order:
        if node in read and cost.get(node, 0) > tuning.TABLE_COST and node.dtype in KERNEL_DTYPES:
            new[node] = build.gather(_table(node, byte[node]), [new[byte[node]]])
        else:
            new[node] = node.with_operands(tuple([new[x] for x in node.operands]))
    return new


def _is_number(node: Node) -> bool:
    """Whether all its elements are one number, known now or given with each call."""
    while isinstance(node, (nodes.Broadcast, nodes.Reshape)):
        node = node.operands[0]
    return isinstance(node, nodes.Full) or (isinstance(node, nodes.Input) and not node.shape)


def _table(function: Node, byte: Node) -> Node:
    shape, short = (256,), {byte: build.constant(np.arange(256, dtype=np.uint8))}
    order = prune([function], skip=short)
    for node in order:
        if isinstance(node, nodes.Input):
            short[node] = build.broadcast(node, shape)
        elif isinstance(node, nodes.VIEWS):
            short[node] = short[node.operands[0]]
        else:
            short[node] = type(node)(tuple([short[x] for x in node.operands]), shape, node.dtype, *node.attributes)
    interpreter, numbers = Interpreter([short[function]]), [node for node in order if isinstance(node, nodes.Input)]

    def table(*values: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(interpreter(dict(zip(numbers, values))))

    return build.call(table, numbers, [(shape, function.dtype)])[0] if numbers else build.constant(table()[0])
