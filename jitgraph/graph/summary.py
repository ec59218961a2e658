"""`tf.summary`: event files for TensorBoard, written with its own library (the `tensorboard` extra)."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import apply, as_tensor, listed
from jitgraph.graph.graphs import Graph, GraphKeys, get_collection
from jitgraph.graph.missing import missing
from jitgraph.graph.shapes import Rule, Static
from jitgraph.graph.tensors import Compute, Constant, Tensor

__all__ = ["FileWriter", "histogram", "merge", "merge_all", "scalar"]

_BUCKETS = 30
_LARGEST_SHOWN = 30  # elements of a constant


def _reference(tensor: Tensor) -> str:
    """How a `GraphDef` names an input."""
    return _node_name(tensor.op.name) + (f":{tensor.value_index}" if tensor.value_index else "")


def _node_name(name: str) -> str:
    """A `GraphDef` gives ":" and "^" meanings of their own, and must be valid UTF-8."""
    escaped = name.replace("%", "%25").replace(":", "%3A").replace("^", "%5E")
    return escaped.encode(errors="backslashreplace").decode()


def graph_def(graph: Graph) -> Any:
    from tensorboard.compat.proto import graph_pb2
    from tensorboard.compat.tensorflow_stub.dtypes import as_dtype

    definition = graph_pb2.GraphDef()
    for op in graph.get_operations():
        node = definition.node.add(name=_node_name(op.name), op=op.type, input=map(_reference, op.sources))
        node.input.extend(f"^{_node_name(other.name)}" for other in op.control_inputs)
        for tensor in op.outputs:
            node.attr["dtype"].type = as_dtype(tensor.dtype.name).as_datatype_enum
            shape = node.attr["_output_shapes"].list.shape.add(unknown_rank=tensor.static is None)
            for length in tensor.static or ():
                shape.dim.add(size=-1 if length is None else length)
        if isinstance(op, Constant) and op.value.size <= _LARGEST_SHOWN:
            node.attr["value"].s = str(op.value).encode()
    return definition


class FileWriter:
    """Writes a graph and summaries to a new event file in `logdir`, for `tensorboard --logdir`."""

    def __init__(
        self,
        logdir: str | os.PathLike[str],
        graph: Any = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
    ) -> None:
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        self._writer = EventFileWriter(os.fspath(logdir), max_queue, flush_secs, filename_suffix or "")
        self._closed = False
        if graph is not None or graph_def is not None:
            self.add_graph(graph_def if graph is None else graph)

    def _add(self, step: Any, **content: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        if self._closed:
            raise RuntimeError("this FileWriter is closed")
        self._writer.add_event(Event(wall_time=time.time(), step=0 if step is None else int(step), **content))
        self.flush()  # many programs never close their writer

    def add_graph(self, graph: Any, global_step: Any = None) -> None:
        definition = graph.as_graph_def() if isinstance(graph, Graph) else graph
        if not hasattr(definition, "SerializeToString"):
            raise TypeError(f"expected a graph, such as session.graph, not {type(graph).__name__}")
        self._add(global_step, graph_def=definition.SerializeToString())

    def add_summary(self, summary: bytes, global_step: Any = None) -> None:
        """Record what a run gave for a summary."""
        from tensorboard.compat.proto.summary_pb2 import Summary

        if not isinstance(summary, bytes):
            raise TypeError(f"expected what Session.run gives for one summary, not {type(summary).__name__}")
        self._add(global_step, summary=Summary.FromString(summary))

    def get_logdir(self) -> str:
        return self._writer.get_logdir()

    def flush(self) -> None:
        if not self._closed:
            self._writer.flush()

    def close(self) -> None:
        self._closed = True
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _summary(type: str, content: Compute, shape: Static | Rule, name: str, value: Any, collections: Any) -> Tensor:
    if not isinstance(name, str):
        raise TypeError(f"a summary takes its name first, and then a tensor, but got {name!r} first")

    def compute(x: np.ndarray) -> bytes:
        from tensorboard.compat.proto.summary_pb2 import Summary

        return Summary(value=[{"tag": result.op.name, **content(x)}]).SerializeToString()

    result = apply(type, compute, [as_tensor(value, None, dtypes.REAL)], shape, name, dtype=dtypes.string)
    for key in [GraphKeys.SUMMARIES] if collections is None else collections:
        result.graph.add_to_collection(key, result)
    return result


def _one_number(shape: Static) -> Static:
    if shapes.size(shape) not in (1, None):
        raise ValueError(f"expected one number, not the shape {shapes.show(shape)}; reduce it, or make a histogram")
    return ()


def scalar(name: str, tensor: Any, collections: Any = None) -> Tensor:
    return _summary("ScalarSummary", lambda x: {"simple_value": x.item()}, _one_number, name, tensor, collections)


def _histogram(values: np.ndarray) -> dict[str, Any]:
    x = values.astype(float).ravel()
    if not np.isfinite(x).all():
        raise ValueError("a histogram cannot hold NaN or infinite values; tf.check_numerics finds where they start")
    if not x.size:
        return {"histo": {}}
    limits = np.unique(np.linspace(x.min(), x.max(), _BUCKETS + 1)[1:])  # close values leave room for fewer buckets
    counts = np.bincount(np.searchsorted(limits, x))
    moments = {"min": x.min(), "max": x.max(), "num": x.size, "sum": x.sum(), "sum_squares": np.sum(x * x)}
    return {"histo": {**moments, "bucket_limit": limits.tolist(), "bucket": counts.tolist()}}


def histogram(name: str, values: Any, collections: Any = None) -> Tensor:
    return _summary("HistogramSummary", _histogram, (), name, values, collections)


def merge(inputs: Iterable[Any], *, name: str | None = None) -> Tensor:
    """Protocol buffers merge when their bytes are joined."""

    def join(*parts: np.ndarray) -> bytes:
        return b"".join(part.item() for part in parts)

    parts = [as_tensor(part, dtypes.string) for part in listed(inputs, "inputs")]
    return apply("MergeSummary", join, parts, (), name, dtype=dtypes.string)


def merge_all(key: str = GraphKeys.SUMMARIES, scope: str | None = None) -> Tensor | None:
    summaries = get_collection(key, scope)
    return merge(summaries) if summaries else None


__getattr__ = missing("summary.")
