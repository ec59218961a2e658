"""Conditions on a run's data."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitgraph.tracing import Tracer
from jitgraph.tracing.functions.elementwise import require as require_traced


def require(value: Any, condition: Any, message: str) -> Any:
    """For use in a `compute`: `value`, or a failed run if `condition`, of the same shape, is false anywhere."""
    if isinstance(value, Tracer):
        return require_traced(value, condition, ValueError, message)
    if not np.all(condition):
        raise ValueError(message)
    return value


def require_below(indices: Any, limit: int, role: str) -> Any:
    """Unlike NumPy, TensorFlow does not count a negative index from the end."""
    return require(indices, (indices >= 0) & (indices < limit), f"{role} must lie in [0, {limit})")
