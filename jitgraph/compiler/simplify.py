"""Rewrites that keep every result, and leave later passes fewer cases.

arange(4) * 0.5 + x       ->   table + x            what depends on no input is evaluated now
x / 256,  x ** 3          ->   x * 2**-8,  x * x * x
pixels @ matrix3x3        ->   sum(pixels * matrix) small and thin products become loops
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.internal import KERNEL_DTYPES, BlockCount, Machine, is_unaligned_field, needs_numpy
from jitgraph.interpreter import Interpreter, ResultMismatch, RunFailed
from jitgraph.ir import Node, build, nodes, prune


def simplifier(roots: Sequence[Node]) -> Callable[[Node], Node]:
    @functools.cache
    def kernel_work() -> int:
        products = [node for node in prune(roots) if isinstance(node, nodes.Matmul) and _suits_loops(node, 0)]
        return sum(map(_multiplications, products))

    return functools.partial(_simplify, kernel_work)


def _simplify(kernel_work: Callable[[], int], node: Node) -> Node:
    if isinstance(node, nodes.Call):
        return node
    if node.size == 0:
        return build.full(node.shape, np.zeros((), node.dtype), node.dtype)
    if (folded := fold(node)) is not node:
        return folded
    match node:
        case nodes.Input() if node.dtype in KERNEL_DTYPES and is_unaligned_field(node):
            return build.call(_aligned, [node], [(node.shape, node.dtype)])[0]
        case nodes.Map(operands=(x, nodes.Full() as number)) if not needs_numpy(node):
            return _with_number(node, x, number.value)
        case nodes.Matmul() if node.dtype in KERNEL_DTYPES and _suits_loops(node, kernel_work()):
            return _expand_matmul(*node.operands)
        case nodes.Histogram(operands=(x,)) if x.dtype in KERNEL_DTYPES and 0 < 16 * node.size <= x.size < 2**31:
            x = build.reshape(x, tuple([length for length in x.shape if length > 1]))
            block = min(max(tuning.COUNTED_TOGETHER, 16 * node.size) * x.shape[0] // x.size + 1, x.shape[0])
            counts = BlockCount((x,), (x.shape[0] // block, node.size + 1), np.dtype(np.int32), block)
            total = build.reduce("add", build.cast(build.slice_axis(counts, 1, 0, node.size), node.dtype), [0])
            return build.reshape(total, node.shape)
    return node


def _aligned(array: np.ndarray) -> tuple[np.ndarray]:
    return (np.ascontiguousarray(array),)


def fold(node: Node) -> Node:
    """The value of `node` as a constant, if it is a table or a number that depends on no input."""
    operands = node.operands[0].operands if isinstance(node, nodes.Result) else node.operands
    if isinstance(node, (nodes.Input, nodes.Full, nodes.Constant)) or not all(map(_is_known, operands)):
        return node
    filled = [x for x in operands if isinstance(x, nodes.Full)]
    try:
        if len(filled) == len(operands) and isinstance(node, nodes.VIEWS):
            return nodes.Full((), node.shape, node.dtype, filled[0].data)
        if len(filled) == len(operands) and isinstance(node, (nodes.Map, nodes.Cast)):
            numbers = tuple([nodes.Full((), (), x.dtype, x.data) for x in filled])
            return build.broadcast(_evaluated(type(node)(numbers, (), node.dtype, *node.attributes)), node.shape)
        is_grid = sum(length > tuning.FOLDED_WIDTH for length in node.shape) > 1
        if node.size > tuning.FOLDED_ELEMENTS or is_grid or isinstance(node, nodes.Broadcast) or node.dtype.hasobject:
            return node
        return _evaluated(node)
    except (RunFailed, ResultMismatch):
        return node  # so that it fails when it is run


def _is_known(node: Node) -> bool:
    if isinstance(node, nodes.Broadcast):
        node = node.operands[0]
    return isinstance(node, (nodes.Full, nodes.Constant))


def _evaluated(node: Node) -> Node:
    return build.constant(Interpreter([node])({})[0])


def _with_number(node: nodes.Map, x: Node, number: np.number) -> Node:
    if node.op == "divide" and abs(math.frexp(number)[0]) == 0.5 and 2.0**-100 < abs(number) < 2.0**100:
        return build.apply("multiply", x, build.full(x.shape, 1 / number, x.dtype))
    return _power(node, x, float(number)) if node.op == "power" else node


def _power(node: Node, x: Node, exponent: float) -> Node:
    is_float = x.dtype.kind == "f"
    # NumPy's own shortcuts. A root differs from `pow` at -0.0 and -inf, and is not taken of a scalar.
    if is_float and (exponent == -1 or (exponent == 0.5 and node.shape)):
        return build.apply("sqrt" if exponent == 0.5 else "reciprocal", x)
    if not (exponent.is_integer() and 1 <= exponent <= 64):
        return node
    # Each product rounds once, so only up to the fourth power does a float stay within the error allowed.
    if x.dtype == np.float64 and exponent > 4:
        return node
    power = x = build.cast(x, np.float64) if is_float and exponent > 4 else x
    for bit in bin(int(exponent))[3:]:
        power = build.apply("multiply", power, power)
        power = build.apply("multiply", power, x) if bit == "1" else power
    return build.cast(power, node.dtype)


def _multiplications(product: Node) -> int:
    return product.size * product.operands[0].shape[-1]


def _suits_loops(node: Node, kernel_work: int) -> bool:
    """BLAS wins where both operands are reused many times, unless it needs windows copied out. It has no integers.

    It is also poor at a result of a few elements, and at short sums for a few channels of many pixels.
    Its threads spin for a while afterwards, which is dear if the kernels have much more to do than it has.
    """
    rows, columns = node.shape[-2:]
    source, weights = node.operands
    depth = source.shape[-1]
    while isinstance(source, nodes.VIEWS) and not isinstance(source, nodes.Window):
        source = source.operands[0]
    convolves = isinstance(source, nodes.Window) and weights.size * node.dtype.itemsize <= tuning.RING_BYTES
    minor = 0 if isinstance(weights, nodes.Transpose) else kernel_work // 4
    few_rows, few_columns = rows <= tuning.CHANNELS, columns <= tuning.CHANNELS
    thin = min(rows, columns) == 1 or (few_rows and (few_columns or depth <= tuning.CHANNELS))
    thin |= few_columns and depth < tuning.SHORT_AXIS
    return node.dtype.kind != "f" or thin or convolves or _multiplications(node) <= max(tuning.SMALL_MATMUL, minor)


def _expand_matmul(a: Node, b: Node) -> Node:
    shape = (*a.shape, b.shape[-1])
    left = build.broadcast(build.reshape(a, (*a.shape, 1)), shape)
    right = build.broadcast(build.reshape(b, (*b.shape[:-2], 1, *b.shape[-2:])), shape)
    if a.dtype.kind == "f":
        products: Node = Machine((left, right), shape, a.dtype, "product")
    else:
        products = build.apply("multiply", left, right)
    return build.reshape(build.reduce("add", products, [a.ndim - 1]), (*a.shape[:-1], b.shape[-1]))
