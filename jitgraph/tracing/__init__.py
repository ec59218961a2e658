"""Turning NumPy code into graphs: traced arrays, NumPy's functions on them, the seal, and the decorator."""

from jitgraph.tracing import methods
from jitgraph.tracing.context import Cause, TraceError, current, release_frames
from jitgraph.tracing.explanation import Explanation
from jitgraph.tracing.function import Function, PlainWarning, function
from jitgraph.tracing.recording import Graph, call_sealed, whole_graph
from jitgraph.tracing.signature import TensorSpec, as_dtype, convert
from jitgraph.tracing.state import State, in_call, transact
from jitgraph.tracing.trace import Trace
from jitgraph.tracing.tracer import Tracer

__all__ = [
    "Cause",
    "Explanation",
    "Function",
    "Graph",
    "PlainWarning",
    "State",
    "TensorSpec",
    "Trace",
    "TraceError",
    "Tracer",
    "as_dtype",
    "call_sealed",
    "convert",
    "current",
    "function",
    "in_call",
    "methods",
    "release_frames",
    "transact",
    "whole_graph",
]
