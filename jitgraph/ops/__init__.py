"""The elementwise operations: one table, and the rules that compute each on a vector of lanes."""

from jitgraph.ops.table import OPS, Op

__all__ = ["OPS", "Op"]
