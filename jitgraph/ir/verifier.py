"""The invariants of the IR. A kernel's memory safety rests on them, so every graph is checked before it compiles."""

from __future__ import annotations

from collections.abc import Sequence

from jitgraph.ir import build, nodes
from jitgraph.ir.nodes import Node, Shape
from jitgraph.ir.printer import label, type_of
from jitgraph.ir.walk import prune


class InvalidGraph(AssertionError):
    """A front end or a pass built a node that breaks its primitive's rule. It is a fault in jitgraph."""


def verify(outputs: Sequence[Node]) -> None:
    for node in prune(outputs):
        if min(node.shape, default=0) < 0 or not _is_valid(node):
            operands = ", ".join(map(type_of, node.operands))
            raise InvalidGraph(f"{label(node)}({operands}) cannot give {type_of(node)}")


def _region_fits(starts: Shape, steps: Shape, shape: Shape, whole: Shape) -> bool:
    return len(starts) == len(steps) == len(shape) == len(whole) and all(
        step != 0 and 0 <= start < limit and 0 <= start + step * (length - 1) < limit
        for start, step, length, limit in zip(starts, steps, shape, whole)
    )


def _is_valid(node: Node) -> bool:
    if not node.operands:
        return isinstance(node, (nodes.Input, nodes.Constant, nodes.Full, nodes.Iota, nodes.Call))
    x, *others = node.operands
    same_dtypes = all(operand.dtype == node.dtype for operand in node.operands)
    match node:
        case nodes.Map(op=op):
            values = others if op == "where" else node.operands
            return (
                all(operand.shape == node.shape for operand in node.operands)
                and all(value.dtype == values[0].dtype for value in values)
                and (op != "where" or x.dtype == bool)
            )
        case nodes.Cast():
            return x.shape == node.shape
        case nodes.Slice(starts=starts, steps=steps):
            return same_dtypes and _region_fits(starts, steps, node.shape, x.shape)
        case nodes.Transpose(axes=axes):
            return sorted(axes) == list(range(x.ndim)) and node.shape == tuple(x.shape[axis] for axis in axes)
        case nodes.Reshape():
            return same_dtypes and x.size == node.size
        case nodes.Broadcast():
            return x.ndim == node.ndim and all(old in (1, new) for old, new in zip(x.shape, node.shape))
        case nodes.Window(axis=axis):
            return 0 <= axis < x.ndim and node.shape[-1] <= x.shape[axis]
        case nodes.Pad(axis=axis, before=before, after=after, mode=mode):
            filled = [fill.shape for fill in others] == ([()] if mode == "constant" else [])
            return same_dtypes and filled and 0 <= axis < x.ndim and min(before, after) >= 0 and x.shape[axis] > 0
        case nodes.Concat(axis=axis):
            shapes = {build.replaced(part.shape, axis, 0) for part in node.operands}
            return same_dtypes and 0 <= axis < x.ndim and len(shapes) == 1
        case nodes.Update(starts=starts, steps=steps):
            return same_dtypes and _region_fits(starts, steps, others[0].shape, x.shape)
        case nodes.Gather():
            uniform = all(index.dtype.kind in "iu" and index.shape == others[0].shape for index in others)
            return uniform and 0 < len(others) <= x.ndim and (node.size == 0 or x.size > 0)
        case nodes.Reduce(op=op, axes=axes):
            distinct = len(set(axes)) == len(axes) and min(axes) >= 0
            return op in nodes.REDUCTIONS and distinct and (len(axes) == 1 or not op.startswith("arg"))
        case nodes.Histogram():
            return x.dtype.kind in "iu" and node.ndim == 1
        case nodes.Matmul():
            y = others[0]
            return same_dtypes and x.ndim == y.ndim >= 2 and x.shape[:-2] + x.shape[-1:] == y.shape[:-1]
        case nodes.Check():
            return others[0].shape == x.shape and others[0].dtype == bool
        case nodes.Result():
            return isinstance(x, nodes.Call)
    return isinstance(node, nodes.Call)
