"""Sessions: the variables' values, the runs that have been prepared, and the commit step."""

from __future__ import annotations

import contextlib
import os
import threading
import types
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jitgraph.graph import nest, shapes
from jitgraph.graph.building import checked_array, is_symbolic
from jitgraph.graph.graphs import Graph, defaults, get_default_graph, pushed
from jitgraph.graph.program import Context, Program
from jitgraph.graph.stages import Segment, Unset, remember
from jitgraph.graph.tensors import Operation, Storage, Tensor
from jitgraph.runtime import Backend, Planner

if TYPE_CHECKING:
    from jitgraph.graph.pictures import RunExplanation

REQUESTS_KEPT = 256


def _element(graph: Graph, spelling: Any, role: str) -> Tensor | Operation:
    if isinstance(spelling, (np.ndarray, np.generic)):
        causes = "did a run's result overwrite the name of a tensor, or was a decorated function given no tensor?"
        raise TypeError(f"cannot {role} a NumPy value; {causes}")
    element = graph.as_graph_element(spelling)
    if graph.as_operation(element).block is not None:
        raise ValueError(f"cannot {role} {element.name!r}, which is inside a cond or while_loop")
    return element


def _fed_tensor(graph: Graph, key: Any) -> Tensor:
    try:
        element = _element(graph, key, "feed")
    except ValueError as error:
        raise TypeError(f"cannot use {key!r} as a key of feed_dict: {error}") from None
    if not isinstance(element, Tensor):
        raise TypeError(f"cannot feed the operation {element.name!r}; its first tensor is '{element.name}:0'")
    return element


def _feeds(feed_dict: object) -> Mapping[Any, Any]:
    if feed_dict is None or isinstance(feed_dict, Mapping):
        return feed_dict or {}
    remedy = "write run([first, second], {placeholder: value})"
    raise TypeError(f"feed_dict must be a dict, not {type(feed_dict).__name__}; {remedy}")


class _Request:
    """The runs that have the same fetches and the same keys in their feeds."""

    def __init__(self, graph: Graph, context: Context, fetches: Sequence[Any], keys: Sequence[Any]) -> None:
        self.fed = [_fed_tensor(graph, key) for key in keys]
        self.roles = [f"the value fed to {tensor.name!r} (built at {tensor.op.origin})" for tensor in self.fed]
        self.wanted = [_element(graph, fetch, "fetch") for fetch in fetches]
        self.program = Program(context, self.wanted, self.fed)
        flow = self.program.flow

        # No result may share memory with a feed, a variable or another result. Variables are never changed in
        # place, so they may share it with constants and with each other.
        fresh = {slot for stage in self.program.stages if isinstance(stage, Segment) for slot in stage.outputs}
        shareable = fresh | flow.constants.keys() | set(flow.loads.values())
        self.stores = [(storage, slot, slot not in shareable) for storage, slot in flow.stores.items()]
        fresh -= set(flow.stores.values())
        self.results = []
        for slot in flow.results:
            self.results.append((slot, slot not in fresh))
            fresh.discard(slot)

    def admit(self, feed_dict: Mapping[Any, Any]) -> list[np.ndarray]:
        arrays = []
        for tensor, role, value in zip(self.fed, self.roles, feed_dict.values()):
            try:
                arrays.append(array := checked_array(value, tensor.dtype, role))
            except TypeError:
                if is_symbolic(value):
                    raise TypeError(f"{role} is a tensor; feed a number, a list or a NumPy array") from None
                raise
            if array.shape != tensor.static and not shapes.covers(tensor.static, array.shape):
                is_one_row = shapes.covers(tensor.static, (1, *array.shape))
                remedy = "feed [value] for a batch of one" if is_one_row else "declare None for a length that varies"
                raise ValueError(f"{role} has shape {array.shape}, but must have {tensor.shape}; {remedy}")
        return arrays

    def run(self, arrays: list[np.ndarray], values: dict[Storage, np.ndarray]) -> list[Any]:
        slots = self.program.run(arrays, values)
        results: list[Any] = []
        for slot, is_shared in self.results:
            if slot is None:
                results.append(None)
            else:
                value = slots[slot]
                results.append(value[()] if not value.ndim else value.copy() if is_shared else value)
        if self.stores:
            changes = {}
            for storage, slot, is_borrowed in self.stores:
                value = slots[slot]
                if type(value) is not Unset:
                    changes[storage] = value.copy() if is_borrowed else value
                elif value.storage is not storage:  # otherwise the write was in a branch that was not taken
                    value.fail()
            values.update(changes)  # the commit: one call into C, which neither a signal nor a thread can split
        return results


class ConfigProto(types.SimpleNamespace):
    """Accepted so that programs run unchanged. Its settings have no effect: see `jitgraph.set_num_threads`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"gpu_options": types.SimpleNamespace(), **settings})


class Session:
    """Runs parts of a graph, and holds its own value for each variable. Threads may share one."""

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: Any = None, *, backend: Backend = "compiled"
    ) -> None:
        if target != "":
            raise ValueError(f"a session runs in this process, so target must be '', not {target!r}; try graph=...")
        self.graph = graph or get_default_graph()
        self._values: dict[Storage, np.ndarray] = {}
        self._context = Context(Planner(backend), {}, self._values)
        self._requests: dict[tuple[Any, ...], _Request] = {}
        self._writing = threading.RLock()
        self._blocks = contextlib.ExitStack()
        self._closed = False
        _sessions.add(self)

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """Compute `fetches`, and then commit what they wrote. A run that fails changes no variable.

        `fetches` are tensors, variables, operations or names, in any nesting of lists, tuples and dicts, and the
        result nests alike, with None for an operation. `feed_dict` gives values to any tensors, or their names.
        """
        if feed_dict is not None and type(feed_dict) is not dict:
            feed_dict = _feeds(feed_dict)
        is_nested = isinstance(fetches, nest.CONTAINERS)
        key = (tuple(nest.flatten(fetches)) if is_nested else (fetches,), tuple(feed_dict) if feed_dict else ())
        try:
            request = self._requests[key]
        except (KeyError, TypeError):
            request = None
        if request is None:
            request = self._prepare(*key)
        arrays = request.admit(feed_dict) if feed_dict else []
        if request.stores:
            with self._writing:
                results = request.run(arrays, self._values)
        else:
            results = request.run(arrays, self._values)
        return nest.refill(fetches, results) if is_nested else results[0]

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this session is closed; use it inside its `with` block, or open another")

    def _prepare(self, fetches: tuple[Any, ...], keys: tuple[Any, ...]) -> _Request:
        self._check_open()
        request = _Request(self.graph, self._context, fetches, keys)
        if not request.program.flow.unborn:  # or it is right only until those variables are initialised
            remember(self._requests, (fetches, keys), request, REQUESTS_KEPT)
        return request

    def explain(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> RunExplanation:
        """What a run would compute and how. It is found by a trial run, which commits nothing and uses up no draws."""
        from jitgraph.graph.pictures import RunExplanation

        self._check_open()
        context, feeds = self._context._replace(generators={}), _feeds(feed_dict)
        request = _Request(self.graph, context, nest.flatten(fetches), list(feeds))
        request.program.run(request.admit(feeds), self._values)
        return RunExplanation(self.graph, request.program, request.wanted, request.fed)

    def load(self, values: Mapping[Any, Any]) -> None:
        """Set several variables in one commit, without adding to the graph. Values are checked as feeds are."""
        self._check_open()
        request = _Request(self.graph, self._context, (), list(values))
        changes: dict[Any, np.ndarray] = {x.op: array.copy() for x, array in zip(request.fed, request.admit(values))}
        if not all(isinstance(op, Storage) for op in changes):
            raise TypeError("only variables can be loaded")
        with self._writing:
            self._values.update(changes)

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this the session that `Tensor.eval` and `Operation.run` use, without closing it afterwards."""
        with pushed(defaults.sessions, self):
            yield self

    def close(self) -> None:
        """Free the variables' values."""
        with self._writing:
            self._closed = True
            self._requests.clear()
            self._values.clear()
        self._blocks.close()

    def __enter__(self) -> Self:
        self._blocks.enter_context(self.graph.as_default())
        return self._blocks.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self.close()


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _renew_locks() -> None:
    for session in _sessions:
        session._writing = threading.RLock()  # a thread that held the old one does not exist in a forked child


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)


class InteractiveSession(Session):
    """A session that is the default from its creation until it is closed."""

    def __init__(
        self, target: str = "", graph: Graph | None = None, config: Any = None, *, backend: Backend = "compiled"
    ) -> None:
        super().__init__(target, graph, config, backend=backend)
        self._blocks.enter_context(self.as_default())
        if graph is not None:
            self._blocks.enter_context(graph.as_default())
