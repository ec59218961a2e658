"""`tf.initializers`: recipes for initial values, which are called with a shape and a dtype."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, ops
from jitgraph.graph.missing import missing
from jitgraph.graph.tensors import Tensor

_TRUNCATED_DEVIATION = 0.8796256610342398
"""The standard deviation of a standard normal distribution that is cut off at -2 and 2."""


class Initializer:
    def __init__(self, make: Callable[[Any, Any], Tensor], dtype: Any) -> None:
        self._make, self.dtype = make, dtype

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return self._make(shape, dtype or self.dtype)


def zeros(dtype: Any = dtypes.float32) -> Initializer:
    return Initializer(ops.zeros, dtype)


def ones(dtype: Any = dtypes.float32) -> Initializer:
    return Initializer(ops.ones, dtype)


def constant(value: Any = 0, dtype: Any = dtypes.float32) -> Initializer:
    return Initializer(lambda shape, dtype: ops.constant(np.asarray(value), dtype, shape), dtype)


def _random(draw: Callable[..., Tensor], first: Any, second: Any, seed: int | None, dtype: Any) -> Initializer:
    return Initializer(lambda shape, dtype: draw(shape, first, second, dtype, seed), dtype)


def random_uniform(minval: Any = 0, maxval: Any = None, seed: Any = None, dtype: Any = dtypes.float32) -> Initializer:
    return _random(ops.random_uniform, minval, maxval, seed, dtype)


def random_normal(mean: Any = 0.0, stddev: Any = 1.0, seed: Any = None, dtype: Any = dtypes.float32) -> Initializer:
    return _random(ops.random_normal, mean, stddev, seed, dtype)


def truncated_normal(mean: Any = 0.0, stddev: Any = 1.0, seed: Any = None, dtype: Any = dtypes.float32) -> Initializer:
    return _random(ops.truncated_normal, mean, stddev, seed, dtype)


def _fans(shape: Sequence[int]) -> dict[str, float]:
    lengths = [int(length) for length in shape] or [1]
    inputs, outputs = (lengths * 2)[-2:]
    window = math.prod(lengths[:-2])
    return {"fan_in": window * inputs, "fan_out": window * outputs, "fan_avg": window * (inputs + outputs) / 2}


def variance_scaling(
    scale: float = 1.0,
    mode: str = "fan_in",
    distribution: str = "truncated_normal",
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> Initializer:
    """Random values whose variance is `scale` over the number of a weight's inputs, its outputs, or their mean."""
    if mode not in _fans([]) or distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
        raise ValueError(f"unknown mode {mode!r} or distribution {distribution!r}")

    def make(shape: Any, dtype: Any) -> Tensor:
        deviation = math.sqrt(scale / max(_fans(shape)[mode], 1))
        if distribution == "uniform":
            return ops.random_uniform(shape, -math.sqrt(3) * deviation, math.sqrt(3) * deviation, dtype, seed)
        if distribution == "untruncated_normal":
            return ops.random_normal(shape, 0, deviation, dtype, seed)
        return ops.truncated_normal(shape, 0, deviation / _TRUNCATED_DEVIATION, dtype, seed)

    return Initializer(make, dtype)


def glorot_uniform(seed: int | None = None, dtype: Any = dtypes.float32) -> Initializer:
    return variance_scaling(1, "fan_avg", "uniform", seed, dtype)


def glorot_normal(seed: int | None = None, dtype: Any = dtypes.float32) -> Initializer:
    return variance_scaling(1, "fan_avg", "truncated_normal", seed, dtype)


def he_uniform(seed: int | None = None) -> Initializer:
    return variance_scaling(2, "fan_in", "uniform", seed)


def he_normal(seed: int | None = None) -> Initializer:
    return variance_scaling(2, "fan_in", "truncated_normal", seed)


__all__ = [
    "constant", "glorot_normal", "glorot_uniform", "he_normal", "he_uniform", "ones", "random_normal",
    "random_uniform", "truncated_normal", "variance_scaling", "zeros",
]  # fmt: skip
__getattr__ = missing("initializers.")
