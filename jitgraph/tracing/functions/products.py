"""Matrix products. All are one `Matmul`, for which the compiler chooses between loops and BLAS."""

from __future__ import annotations

import functools
import operator
import string
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from jitgraph.ir import Node, build
from jitgraph.tracing.context import Unsupported, current
from jitgraph.tracing.dispatch import implements
from jitgraph.tracing.functions.elementwise import broadcast_shapes
from jitgraph.tracing.functions.shapes import integers
from jitgraph.tracing.tracer import Tracer, is_hollow, lift, result


def _promoted(*arrays: Any) -> list[Node]:
    operands = [lift(a).node for a in arrays]
    dtype = np.result_type(*[x.dtype for x in operands])
    return [build.cast(x, dtype) for x in operands]


def _misaligned(name: str, a: Node, b: Node) -> ValueError:
    return ValueError(f"{name}: shapes {a.shape} and {b.shape} are not aligned")


def _product(a: Node, b: Node) -> Node:
    current().spend("reductions")
    return build.matmul(a, b)


@implements(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Tracer:
    a, b = _promoted(x1, x2)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise _misaligned("matmul", a, b)
    if b.ndim <= 2:
        return result(_contract(a, b, [a.ndim - 1], [0]), a.ndim <= 2 or lift(x1).in_order)
    batch = broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    rows = a.shape[-2:-1]
    left = build.broadcast(a, (*batch, prod(rows), a.shape[-1]))
    product = _product(left, build.broadcast(b, batch + b.shape[-2:]))
    return result(build.reshape(product, batch + rows + b.shape[-1:]), in_order=False)


def _contract(a: Node, b: Node, a_axes: Sequence[int], b_axes: Sequence[int]) -> Node:
    """Sum products over the paired axes. The others of `a`, then of `b`, remain."""
    if [a.shape[axis] for axis in a_axes] != [b.shape[axis] for axis in b_axes]:
        raise _misaligned("dot", a, b)
    a_free = [axis for axis in range(a.ndim) if axis not in a_axes]
    b_free = [axis for axis in range(b.ndim) if axis not in b_axes]
    rows, columns = [a.shape[axis] for axis in a_free], [b.shape[axis] for axis in b_free]
    inner = prod(a.shape[axis] for axis in a_axes)
    left = build.reshape(build.transpose(a, [*a_free, *a_axes]), (prod(rows), inner))
    right = build.reshape(build.transpose(b, [*b_axes, *b_free]), (inner, prod(columns)))
    return build.reshape(_product(left, right), (*rows, *columns))


@implements(np.dot)
def dot(a: Any, b: Any) -> Tracer:
    if is_hollow(a) or is_hollow(b):
        raise Unsupported  # an empty list takes the other's dtype
    a, b = _promoted(a, b)
    if not (a.ndim and b.ndim):
        if a.dtype.kind in "fc":
            raise Unsupported  # BLAS scales the array, and for it 0 times NaN is 0
        return Tracer(a, in_order=False) * Tracer(b)
    return result(_contract(a, b, [a.ndim - 1], [max(b.ndim - 2, 0)]))


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Tracer:
    a, b = _promoted(a, b)
    if not (a.ndim and b.ndim):
        raise Unsupported
    return result(_contract(a, b, [a.ndim - 1], [b.ndim - 1]))


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Tracer:
    a, b = _promoted(a, b)
    a_axes, b_axes = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    pairs = normalize_axis_tuple(integers(a_axes), a.ndim), normalize_axis_tuple(integers(b_axes), b.ndim)
    return Tracer(_contract(a, b, *pairs))


@implements(np.outer)
def outer(a: Any, b: Any) -> Any:
    return np.multiply.outer(lift(a).ravel(), lift(b).ravel())


@implements(np.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(Tracer(x, in_order=False), axis, -1) for x in _promoted(x1, x2))
    if a.dtype.char in "eFDG" or a.shape[-1] != b.shape[-1]:
        raise Unsupported
    return (a * b).sum(-1, a.dtype)


@implements(np.cross)
def cross(a: Any, b: Any) -> Any:
    a, b = (Tracer(x) for x in _promoted(a, b))
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise Unsupported
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return Tracer(lift(np.stack(parts, -1)).node)


def _labels(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """One letter for each axis of each operand and of the result, with the ellipses spelled out."""
    if subscripts.count("...") * 3 != subscripts.count("."):
        raise Unsupported
    inputs, arrow, output = (part.replace(" ", "") for part in subscripts.partition("->"))
    terms = inputs.split(",")
    if len(terms) != len(ranks) or not set(inputs + output) <= set(string.ascii_letters + ".,"):
        raise Unsupported
    hidden = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks)]
    spare = string.digits[: max(hidden)]
    if not arrow:
        output = "..." + "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden)]
    output = output.replace("...", spare)
    is_simple = all(len(set(term)) == len(term) == rank and "." not in term for term, rank in zip(terms, ranks))
    if not is_simple or len(set(output)) != len(output) or not set(spare) <= set(output) <= set("".join(terms)):
        raise Unsupported
    return terms, output


@implements(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Tracer:
    if type(subscripts) is not str:
        raise Unsupported
    factors = _promoted(*operands)
    terms, output = _labels(subscripts, [x.ndim for x in factors])
    summed = [label for label in dict.fromkeys("".join(terms)) if label not in output]
    if factors[0].dtype.char == "e" or (len(factors) == 1 and not summed) or (len(factors) > 2 and optimize):
        raise Unsupported  # half floats add up wider, a permutation is a view, and NumPy finds a cheaper order
    if optimize and not output:  # NumPy then returns a scalar or an array, according to the order that it finds
        raise Unsupported

    lengths = [dict(zip(term, x.shape)) for term, x in zip(terms, factors)]
    is_product = len(factors) == 2 and summed and set(terms[0]) & set(terms[1]) == set(summed)
    if is_product and all(lengths[0][label] == lengths[1][label] for label in summed):
        a_axes, b_axes = ([term.index(label) for label in summed] for term in terms)
        product = _contract(factors[0], factors[1], a_axes, b_axes)
        remaining = [label for label in "".join(terms) if label not in summed]
        return result(build.transpose(product, [remaining.index(label) for label in output]), in_order=False)

    if optimize and len(factors) == 2 and not set(summed) <= set(terms[0]) & set(terms[1]):
        raise Unsupported  # NumPy sums one factor first, which is cheaper, and treats infinities otherwise
    order = [*output, *summed]
    aligned = []
    for term, x, own in zip(terms, factors, lengths):
        moved = build.transpose(x, [term.index(label) for label in order if label in term])
        aligned.append(Tracer(build.reshape(moved, tuple([own.get(label, 1) for label in order])), in_order=False))
    products = functools.reduce(operator.mul, aligned)
    return products.sum(tuple(range(len(output), len(order))), products.dtype) if summed else products
