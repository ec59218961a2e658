"""A reshape that merges axes moves past its users, so that no loop has to divide to find an element.

    crop.ravel() * 2        ->      (crop * 2).ravel()
    luma + chroma.repeat(2) ->      (luma.reshape(-1, 2) + chroma[:, None]).ravel()

Splitting an axis costs nothing, since it gives linear indices, and neither does reshaping a result.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from jitgraph.compiler.internal import Machine, Packed, needs_numpy
from jitgraph.ir import Node, Shape, build, nodes

_ELEMENTWISE = (nodes.Map, nodes.Cast, Machine, nodes.Check)


def sinker() -> Callable[[Node], Node]:
    flat: set[Node] = set()

    def sink(node: Node) -> Node:
        if is_flat(node, flat):
            flat.add(node)
            return node
        if isinstance(node, nodes.Reshape):
            return build.reshape(node.operands[0], node.shape)
        for x in node.operands:
            factors = _factors(x) if isinstance(x, nodes.Reshape) and x not in flat else None
            if factors and (split := _split(node, x, factors)):
                return build.reshape(split, node.shape)
        return node

    return sink


def is_flat(node: Node, flat: set[Node]) -> bool:
    """Whether one index can walk a node, however its axes are grouped. `flat` has the operands of which that holds."""
    if isinstance(node, nodes.Input):
        return node.strides == build.contiguous_strides(node.shape, node.dtype.itemsize)
    if isinstance(node, nodes.Broadcast):
        return node.operands[0].size == 1
    if not node.operands or needs_numpy(node) or isinstance(node, Packed):
        return True
    return isinstance(node, (*_ELEMENTWISE, nodes.Reshape)) and flat.issuperset(node.operands)


def _factors(reshape: Node) -> list[Shape] | None:
    """For each axis of a reshape, the lengths that it has merged, or None if it merges nothing or cuts across axes."""
    lengths = [length for length in reversed(reshape.operands[0].shape) if length > 1]
    factors = []
    for length in reshape.shape:
        taken: list[int] = []
        while (rest := length // prod(taken)) > 1:
            if rest % lengths[-1] == 0:
                taken.append(lengths.pop())
            elif lengths[-1] % rest == 0:
                lengths[-1] //= rest
                taken.append(rest)
            else:
                return None
        factors.append(tuple(taken) or (1,))
    return factors if any(len(group) > 1 for group in factors) else None


def _split(node: Node, merged: Node, factors: list[Shape]) -> Node | None:
    """`node` with the merged axes of its operand apart, if it treats all their elements alike."""

    def apart(shape: Shape) -> Shape:
        groups = [f if n == prod(f) else (n, *[1] * (len(f) - 1)) for n, f in zip(shape, factors)]
        return tuple([length for group in groups for length in group])

    def axes_of(*axes: int) -> list[int]:
        starts = [sum(map(len, factors[:axis])) for axis in range(len(factors))]
        return [starts[axis] + part for axis in axes for part in range(len(factors[axis]))]

    match node:
        case nodes.Map() | nodes.Cast() | Machine() | nodes.Check():
            shape = apart(node.shape)
            operands = tuple([build.reshape(x, shape) for x in node.operands])
            return type(node)(operands, shape, node.dtype, *node.attributes)
        case nodes.Broadcast():
            return build.broadcast(build.reshape(merged, apart(merged.shape)), apart(node.shape))
        case nodes.Transpose(axes=axes):
            return build.transpose(build.reshape(merged, apart(merged.shape)), axes_of(*axes))
        case nodes.Concat(axis=axis) if len(factors[axis]) == 1:
            return build.concat([build.reshape(x, apart(x.shape)) for x in node.operands], *axes_of(axis))
        case nodes.Reduce(op=op, axes=axes) if not op.startswith("arg") or len(axes_of(*axes)) == 1:
            return build.reduce(op, build.reshape(merged, apart(merged.shape)), axes_of(*axes))
    return None
