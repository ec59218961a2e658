"""Products of matrices, and other linear algebra."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitgraph.graph import shapes
from jitgraph.graph.building import alike, apply, as_tensor, fixed
from jitgraph.graph.dtypes import INEXACT, NUMBER
from jitgraph.graph.shapes import Lengths, Static, axes_of
from jitgraph.graph.tensors import Tensor

__all__ = [
    "batch_matmul", "cholesky", "diag", "diag_part", "einsum", "matmul", "matrix_determinant", "matrix_diag",
    "matrix_diag_part", "matrix_inverse", "matrix_solve", "matrix_transpose", "tensordot", "trace",
]  # fmt: skip


def _matrices(shape: Static, transposed: bool = False) -> Static:
    if shape is not None and len(shape) < 2:
        raise ValueError(f"expected a matrix or a stack of them, not shape {shapes.show(shape)}; use tf.expand_dims")
    return (*shape[:-2], shape[-1], shape[-2]) if shape and transposed else shape


def _product(a: Static, b: Static) -> Static:
    if a is None or b is None:
        return None
    if not shapes.compatible(a[-1:], b[-2:-1]):
        raise ValueError(f"cannot multiply matrices of shapes {shapes.show(a)} and {shapes.show(b)}")
    return (*(shapes.broadcast(a[:-2], b[:-2]) or ()), a[-2], b[-1])


def matmul(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, *, name: str | None = None) -> Tensor:
    def rule(a: Static, b: Static) -> Static:
        return _product(_matrices(a, transpose_a), _matrices(b, transpose_b))

    def compute(a: Any, b: Any) -> Any:
        return (np.swapaxes(a, -1, -2) if transpose_a else a) @ (np.swapaxes(b, -1, -2) if transpose_b else b)

    return apply("MatMul", compute, alike([a, b], NUMBER), rule, name)


batch_matmul = matmul


def _without(shape: Lengths, axes: list[int]) -> Lengths:
    dropped = axes_of(axes, len(shape))
    return tuple([length for axis, length in enumerate(shape) if axis not in dropped])


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    axes = fixed(axes, "axes")
    sides = [range(-axes, 0), range(axes)] if isinstance(axes, int) else axes
    left, right = [np.atleast_1d(side).tolist() for side in sides]

    def rule(a: Static, b: Static) -> Static:
        if a is None or b is None:
            return None
        result = _without(a, left) + _without(b, right)
        role = f"the summed axes of {shapes.show(a)} and {shapes.show(b)}"
        shapes.merge(tuple([a[axis] for axis in left]), tuple([b[axis] for axis in right]), role=role)
        return result

    return apply("Tensordot", lambda a, b: np.tensordot(a, b, (left, right)), alike([a, b], NUMBER), rule, name)


def einsum(equation: str, *inputs: Any, name: str | None = None) -> Tensor:
    sources, arrow, target = equation.replace(" ", "").partition("->")
    if len(terms := sources.split(",")) != len(inputs):
        raise ValueError(f"{equation!r} has {len(terms)} operand(s), but got {len(inputs)}")

    def rule(*operands: Static) -> Static:
        if "." in sources:
            return None
        lengths: dict[str, int | None] = {}
        for labels, shape in zip(terms, operands):
            for label, length in zip(labels, shapes.with_rank(shape, len(labels), f"operand {labels!r}")):
                lengths[label] = shapes.common_length([lengths.get(label), length], f"the lengths of axis {label!r}")
        kept = target if arrow else sorted(label for label in lengths if sources.count(label) == 1)
        return tuple([lengths.get(label) for label in kept])

    return apply("Einsum", lambda *arrays: np.einsum(equation, *arrays), alike(inputs, NUMBER), rule, name or "einsum")


def matrix_transpose(a: Any, name: str | None = "matrix_transpose") -> Tensor:
    x = as_tensor(a)
    return apply("Transpose", lambda x: np.swapaxes(x, -1, -2), [x], _matrices(x.static, transposed=True), name)


def matrix_diag(diagonal: Any, name: str | None = None) -> Tensor:
    x = as_tensor(diagonal, None, NUMBER)
    shape = x.static and (*x.static, x.static[-1])
    return apply("MatrixDiag", lambda x: np.where(np.eye(x.shape[-1], dtype=bool), x[..., None], 0), [x], shape, name)


def _diagonal(x: Any) -> Any:
    places = np.arange(min(x.shape[-2:]))
    return x[..., places, places]


def matrix_diag_part(input: Any, name: str | None = None) -> Tensor:
    x = as_tensor(input)
    shape = _matrices(x.static)
    shape = shape and (*shape[:-2], None if None in shape[-2:] else min(shape[-2:]))  # type: ignore[type-var]
    return apply("MatrixDiagPart", _diagonal, [x], shape, name)


def diag(diagonal: Any, name: str | None = None) -> Tensor:
    x = as_tensor(diagonal)
    shapes.with_rank(x.static, 1, "the diagonal")
    return matrix_diag(x, name or "Diag")


def diag_part(input: Any, name: str | None = None) -> Tensor:
    x = as_tensor(input)
    shapes.with_rank(x.static, 2, "the matrix")
    return matrix_diag_part(x, name or "DiagPart")


def _batch(shape: Static) -> Static:
    matrices = _matrices(shape)
    return matrices and matrices[:-2]


def trace(x: Any, name: str | None = None) -> Tensor:
    x = as_tensor(x, None, NUMBER)
    return apply("Trace", lambda x: _diagonal(x).sum(-1), [x], _batch, name)


def matrix_determinant(input: Any, name: str | None = None) -> Tensor:
    x = as_tensor(input, None, INEXACT)
    return apply("MatrixDeterminant", np.linalg.det, [x], _batch, name, on_host=True)


def matrix_inverse(input: Any, *, name: str | None = None) -> Tensor:
    x = as_tensor(input, None, INEXACT)
    return apply("MatrixInverse", np.linalg.inv, [x], _matrices, name, on_host=True)


def cholesky(input: Any, name: str | None = None) -> Tensor:
    x = as_tensor(input, None, INEXACT)
    return apply("Cholesky", np.linalg.cholesky, [x], _matrices, name, on_host=True)


def matrix_solve(matrix: Any, rhs: Any, *, name: str | None = None) -> Tensor:
    def rule(a: Static, b: Static) -> Static:
        return _product(_matrices(a), _matrices(b))

    return apply("MatrixSolve", np.linalg.solve, alike([matrix, rhs], INEXACT), rule, name, on_host=True)
