"""jitgraph: NumPy code and TensorFlow 1 style graphs, compiled to fused, threaded loops.

Every name is imported on first use, so that a program pays only for the interface that it uses.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jitgraph import dask as dask
    from jitgraph import image as image
    from jitgraph.graph.api import *  # noqa: F403
    from jitgraph.runtime import get_num_threads as get_num_threads
    from jitgraph.runtime import set_num_threads as set_num_threads
    from jitgraph.runtime import stats as stats
    from jitgraph.tracing import PlainWarning as PlainWarning
    from jitgraph.tracing import TensorSpec as TensorSpec
    from jitgraph.tracing import TraceError as TraceError
    from jitgraph.tracing import function as function

__version__ = "0.1.0"

_HOMES = {
    "function": "tracing",
    "TensorSpec": "tracing",
    "TraceError": "tracing",
    "PlainWarning": "tracing",
    "stats": "runtime",
    "get_num_threads": "runtime",
    "set_num_threads": "runtime",
}


def _find(name: str) -> object:
    if name in _HOMES:
        return getattr(importlib.import_module(f"jitgraph.{_HOMES[name]}"), name)
    if name.startswith("_") or not name.isidentifier():
        raise AttributeError(f"module 'jitgraph' has no attribute {name!r}")
    try:
        return importlib.import_module(f"jitgraph.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"jitgraph.{name}":
            raise
    return getattr(importlib.import_module("jitgraph.graph.api"), name)


if not TYPE_CHECKING:  # a type checker should flag a misspelt name

    def __getattr__(name):
        globals()[name] = value = _find(name)
        return value


def __dir__() -> list[str]:
    names = vars(importlib.import_module("jitgraph.graph.api"))
    return sorted({*_HOMES, "image", *[name for name in names if not name.startswith("_")]})
