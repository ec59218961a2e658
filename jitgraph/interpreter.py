"""The reference backend: each node is one call to NumPy. It shares no index arithmetic with the compiler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jitgraph.ir import Node, Shape, nodes, prune
from jitgraph.ops import OPS
from jitgraph.ops.arithmetic import staging_type


class RunFailed(Exception):
    """The data made `node` fail: an index out of range, a failed check. The cause is NumPy's exception."""

    def __init__(self, node: Node, cause: Exception) -> None:
        super().__init__(str(cause))
        self.node, self.cause = node, cause


class ResultMismatch(Exception):
    """A `Call` returned another shape or dtype than it did when it was traced, so they depend on the data."""


class Interpreter:
    """Evaluates `outputs`, dropping each value after its last use."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs = outputs
        order = prune(outputs)
        last_user = {operand: node for node in order for operand in node.operands}
        kept = set(outputs)
        self.steps = [
            (node, {operand for operand in node.operands if last_user[operand] is node} - kept) for node in order
        ]

    def __call__(self, known: Mapping[Node, Any]) -> list[np.ndarray]:
        """The outputs' values, given the inputs'. They may be views of the inputs, or of each other."""
        values = dict(known)
        with np.errstate(all="ignore"):
            for node, finished in self.steps:
                if node not in values:
                    values[node] = evaluate(node, *[values[operand] for operand in node.operands])
                for operand in finished:
                    del values[operand]
        return [values[output] for output in self.outputs]


def evaluate(node: Node, *operands: Any) -> Any:
    """One node's value, given its operands'."""
    try:
        value = _compute(node, *operands)
    except (MemoryError, ResultMismatch):
        raise
    except Exception as cause:
        raise RunFailed(node, cause) from cause
    return value if isinstance(node, nodes.Call) else np.asarray(value)


def region(starts: Shape, steps: Shape, shape: Shape) -> tuple[Any, ...]:
    """The NumPy index of a `Slice` or an `Update`."""
    stops = [start + step * length for start, step, length in zip(starts, steps, shape)]
    return (*[slice(start, stop if stop >= 0 else None, step) for start, stop, step in zip(starts, stops, steps)], ...)


def _compute(node: Node, *operands: Any) -> Any:
    x = operands[0] if operands else None
    match node:
        case nodes.Map(op=op):
            # NumPy's fastest loops, and its shortcuts for powers, are for scalar operands.
            scalars = [n.value if isinstance(n, nodes.Full) else v for n, v in zip(node.operands, operands)]
            value = OPS[op].function(*scalars)
            return value if value.shape == node.shape else np.broadcast_to(value, node.shape)
        case nodes.Full():
            return np.broadcast_to(np.frombuffer(node.data, node.dtype).reshape(()), node.shape)
        case nodes.Constant():
            return node.array
        case nodes.Iota():
            return np.arange(node.size, dtype=node.dtype)
        case nodes.Call(function=function):
            return function(*operands)
    assert x is not None, "an input was not supplied"
    match node:
        case nodes.Cast():
            return _cast(x, node.dtype)
        case nodes.Slice(starts=starts, steps=steps):
            return x[region(starts, steps, node.shape)]
        case nodes.Transpose(axes=axes):
            return x.transpose(axes)
        case nodes.Reshape():
            return x.reshape(node.shape)
        case nodes.Broadcast():
            return np.broadcast_to(x, node.shape)
        case nodes.Window(axis=axis):
            return np.lib.stride_tricks.sliding_window_view(x, node.shape[-1], axis)
        case nodes.Pad(axis=axis, before=before, after=after, mode=mode):
            widths = [(before, after) if other == axis else (0, 0) for other in range(x.ndim)]
            return np.pad(x, widths, constant_values=operands[1]) if mode == "constant" else np.pad(x, widths, mode)
        case nodes.Concat(axis=axis):
            return np.concatenate(operands, axis, dtype=node.dtype)
        case nodes.Update(starts=starts, steps=steps):
            result = x.copy()
            result[region(starts, steps, operands[1].shape)] = operands[1]
            return result
        case nodes.Gather():
            return x[(*operands[1:], ...)]
        case nodes.Reduce(op="argmin" | "argmax" as op, axes=(axis,)):
            return getattr(x, op)(axis, keepdims=True)
        case nodes.Reduce(op=op, axes=axes):
            return getattr(np, op).reduce(x, axes, x.dtype.type, keepdims=True)
        case nodes.Histogram():
            counts = np.zeros(node.shape, node.dtype)
            np.add.at(counts, x.ravel(), 1)
            return counts
        case nodes.Matmul():
            return x @ operands[1]
        case nodes.Check(error=error, message=message):
            if not operands[1].all():
                raise error(message)
            return x
        case nodes.Result(position=position):
            value = np.asarray(x[position])
            if (value.shape, value.dtype) != (node.shape, node.dtype):
                raise ResultMismatch(f"expected {node.dtype}{node.shape}, got {value.dtype}{value.shape}")
            return value
    raise NotImplementedError(node)


def _cast(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`astype`, with the one rule of `jitgraph.ops.arithmetic.cast` where NumPy's answer is undefined."""
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    staging = staging_type(dtype)
    try:
        with np.errstate(invalid="raise"):
            return x.astype(staging).astype(dtype, copy=False)
    except FloatingPointError:
        wide, limit = x.astype(np.float64), 2.0 ** (8 * staging.itemsize - 1)
        result = np.where(abs(wide) < limit, wide, -limit).astype(staging).astype(dtype)
        return np.where((wide >= limit) & (wide < 2 * limit), x.astype(dtype), result) if dtype == np.uint64 else result
