"""NumPy's functions on traced arrays, by family. Importing a family registers it."""

from jitgraph.tracing.functions import (
    creation,
    elementwise,
    indexing,
    joining,
    numerics,
    products,
    reductions,
    shapes,
)

__all__ = ["creation", "elementwise", "indexing", "joining", "numerics", "products", "reductions", "shapes"]
