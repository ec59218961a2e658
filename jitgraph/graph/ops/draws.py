"""Random operations. Each has a NumPy generator in each session, and draws from it once a run."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import amount, as_tensor, integers, known, known_shape, name_functions, vector
from jitgraph.graph.dtypes import FLOAT, REAL, DType, as_dtype
from jitgraph.graph.shapes import Static
from jitgraph.graph.tensors import Compute, Random, Tensor

if TYPE_CHECKING:
    from numpy.random import Generator

__all__ = [
    "categorical", "multinomial", "random_crop", "random_normal", "random_shuffle", "random_uniform",
    "truncated_normal",
]  # fmt: skip


def _draw(
    type: str,
    compute: Compute,
    inputs: Sequence[Tensor],
    deciding: Sequence[Tensor],
    result: tuple[DType, Static],
    seed: int | None,
    name: str | None,
) -> Tensor:
    """A random operation. Its draws repeat in every session if it, or its graph, has a seed."""
    op = Random(type, [*inputs, *deciding], [result], compute, deciding=len(deciding), on_host=True).place(name)
    unseeded = seed is None and op.graph.seed is None
    op.seeds = None if unseeded else ((op.graph.seed or 0) % 2**64, (op.position if seed is None else seed) % 2**64)
    return op.outputs[0]


def _precision(dtype: np.dtype) -> Any:
    """The nearest type that a generator draws in."""
    return np.promote_types(dtype, np.float32)


def _uniform(generator: Generator, low: np.ndarray, high: np.ndarray, shape: list[int]) -> np.ndarray:
    if low.dtype.kind != "f":
        return generator.integers(low, high, shape, low.dtype)
    values = (generator.random(shape, _precision(low.dtype)) * (high - low) + low).astype(low.dtype)
    return np.where(values == high, low, values)  # rounding can reach the limit, which is excluded


def _normal(generator: Generator, mean: np.ndarray, stddev: np.ndarray, shape: list[int]) -> np.ndarray:
    return generator.standard_normal(shape, _precision(mean.dtype)) * stddev + mean


def _truncated(generator: Generator, mean: np.ndarray, stddev: np.ndarray, shape: list[int]) -> np.ndarray:
    values = generator.standard_normal(math.prod(np.atleast_1d(shape)), _precision(mean.dtype))
    outliers = np.flatnonzero(abs(values) > 2)
    while outliers.size:
        values[outliers] = generator.standard_normal(outliers.size, values.dtype)
        outliers = outliers[abs(values[outliers]) > 2]
    return values.reshape(shape) * stddev + mean


def _bell(type: str, compute: Compute, default_name: str) -> Callable[..., Tensor]:
    def bell(
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = dtypes.float32,
        seed: int | None = None,
        name: str | None = None,
    ) -> Tensor:
        lengths, moments = integers(shape), [as_tensor(value, dtype, FLOAT) for value in (mean, stddev)]
        result = (as_dtype(dtype), known_shape(lengths))
        return _draw(type, compute, moments, [lengths], result, seed, name or default_name)

    return bell


random_normal = _bell("RandomStandardNormal", _normal, "random_normal")
truncated_normal = _bell("TruncatedNormal", _truncated, "truncated_normal")


def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Numbers in [minval, maxval)."""
    if maxval is None and as_dtype(dtype).is_integer:
        raise ValueError("random integers need a maxval")
    lengths, limits = integers(shape), [as_tensor(x, dtype, REAL) for x in (minval, 1 if maxval is None else maxval)]
    result = (as_dtype(dtype), known_shape(lengths))
    return _draw("RandomUniform", _uniform, limits, [lengths], result, seed, name or "random_uniform")


def random_shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """`value` with its first axis in a random order."""
    x = as_tensor(value)

    def compute(generator: Generator, x: np.ndarray) -> np.ndarray:
        return generator.permutation(x) if x.ndim else x

    return _draw("RandomShuffle", compute, [x], [], (x.dtype, x.static), seed, name)


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    x, lengths = as_tensor(value), vector(size, "size")

    def compute(generator: Generator, x: np.ndarray, size: list[int]) -> np.ndarray:
        if len(size) != x.ndim or any(count > length for count, length in zip(size, x.shape)):
            raise ValueError(f"cannot crop {size} out of shape {x.shape}")
        starts = generator.integers(0, np.subtract(x.shape, size), endpoint=True)
        return x[tuple([slice(start, start + count) for start, count in zip(starts, size)])]

    return _draw("RandomCrop", compute, [x], [lengths], (x.dtype, known_shape(lengths)), seed, name or "random_crop")


def multinomial(
    logits: Any, num_samples: Any, seed: int | None = None, name: str | None = None, output_dtype: Any = None
) -> Tensor:
    """For each row of `logits`, classes drawn with the probabilities of its softmax."""
    x, count = as_tensor(logits, None, FLOAT), amount(num_samples, "num_samples")

    def compute(generator: Generator, x: np.ndarray, count: int) -> np.ndarray:
        weights = np.exp(x - x.max(1, keepdims=True), dtype=np.float64)
        return np.reshape([generator.choice(len(row), count, p=row / row.sum()) for row in weights], (len(x), count))

    shape = (shapes.with_rank(x.static, 2, "logits")[0], known(count))
    return _draw("Multinomial", compute, [x], [count], (as_dtype(output_dtype or dtypes.int64), shape), seed, name)


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    return multinomial(logits, num_samples, seed, name, dtype)


name_functions(globals())
