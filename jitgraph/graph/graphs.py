"""`Graph`: the names, collections and building scopes that operations share.

A graph refers to its operations and variables weakly, and `keep` is what makes one stay. Nearly everything is
kept at once. The exception is a variable that no graph code has used yet: see `jitgraph.graph.variables`.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import re
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import graphviz

    from jitgraph.graph.scopes import VariableScope
    from jitgraph.graph.session import Session
    from jitgraph.graph.tensors import Block, Operation, Tensor
    from jitgraph.graph.variables import Variable

__all__ = [
    "Graph", "GraphKeys", "add_to_collection", "control_dependencies", "device", "get_collection",
    "get_default_graph", "get_default_session", "name_scope", "reset_default_graph", "set_random_seed",
]  # fmt: skip


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MODEL_VARIABLES = "model_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    GLOBAL_STEP = "global_step"
    SUMMARIES = "summaries"
    LOSSES = "losses"
    REGULARIZATION_LOSSES = "regularization_losses"
    UPDATE_OPS = "update_ops"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"


class Building(threading.local):
    """Where one thread's next operation goes."""

    prefix = ""
    control_inputs: tuple[Operation, ...] = ()
    block: Block | None = None
    variable_scope: VariableScope | None = None

    @contextlib.contextmanager
    def changed(self, **settings: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(before)


class Names:
    """Hands out `add`, `add_1`, `add_2` and so on, remembering one count for each stem. Case is ignored."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def _is_taken(self, key: str) -> bool:
        stem, _, number = key.rpartition("_")
        generated = re.fullmatch("[1-9][0-9]{0,17}", number) and int(number) < self._counts.get(stem, 0)
        return key in self._counts or bool(generated)

    def claim(self, name: str) -> str:
        key = name.lower()
        if not self._is_taken(key):
            self._counts[key] = 1
            return name
        number = next(n for n in itertools.count(self._counts.get(key, 1)) if f"{key}_{n}" not in self._counts)
        self._counts[key] = number + 1
        return f"{name}_{number}"


class Graph:
    """A set of operations, which a `Session` runs."""

    def __init__(self) -> None:
        self.building = Building()
        self.seed: int | None = None
        self.finalized = False
        self.shared_variables: dict[str, Variable] = {}
        """What `get_variable` has made, by name."""
        self.entered_scopes: set[str] = set()
        """The full name of every variable scope so far."""
        self._lock = threading.RLock()
        self._positions = itertools.count()
        self._names = Names()
        self._operations: weakref.WeakValueDictionary[str, Operation] = weakref.WeakValueDictionary()
        self._variables: weakref.WeakValueDictionary[int, Variable] = weakref.WeakValueDictionary()
        self._kept: dict[int, object] = {}
        self._collections: dict[Any, list[Any]] = {}

    def register(self, op: Operation, name: str) -> tuple[str, int]:
        """Give `op` its full name, or the nearest free one, and its position in the order of building."""
        if self.finalized:
            raise RuntimeError("the graph is finalized, so no operation can be added to it")
        with self._lock:
            while name in self._operations:
                name = self._names.claim(name)
            self._operations[name] = op
            return name, next(self._positions)

    def declare(self, variable: Variable) -> None:
        with self._lock:
            self._variables[variable.op.position] = variable

    def keep(self, member: object) -> None:
        self._kept[id(member)] = member

    def release(self, member: object) -> None:
        self._kept.pop(id(member), None)

    def unique_name(self, name: str) -> str:
        """A new name in the current scope. A trailing slash marks a name that is already full, and reserved."""
        if not isinstance(name, str):
            raise TypeError(f"a name must be a string, not {name!r}")
        if name.endswith("/"):
            return name[:-1]
        with self._lock:
            return self._names.claim(self.building.prefix + name)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Graph]:
        with pushed(defaults.graphs, self):
            yield self

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        prefix = self.unique_name(name) + "/" if name else ""
        with self.building.changed(prefix=prefix):
            yield prefix

    def get_name_scope(self) -> str:
        return self.building.prefix[:-1]

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
        """Make the operations built inside wait for `control_inputs`. None lifts the enclosing dependencies."""
        if control_inputs is None:
            return self.building.changed(control_inputs=())
        if hasattr(control_inputs, "as_graph_element"):
            raise TypeError(f"control_dependencies takes a list; put {control_inputs!r} in brackets")
        added = [self.as_operation(element) for element in control_inputs]
        return self.building.changed(control_inputs=(*self.building.control_inputs, *added))

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        """Everything runs on the CPU."""
        return contextlib.nullcontext()

    def finalize(self) -> None:
        self.finalized = True

    def get_operations(self) -> list[Operation]:
        with self._lock:
            return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        if (op := self._operations.get(name)) is None:
            raise KeyError(f"the graph has no operation named {name!r}")
        return op

    def get_tensor_by_name(self, name: str) -> Tensor:
        op_name, colon, index = name.rpartition(":")
        if not (colon and index.isdecimal()):
            raise ValueError(f"{name!r} is not the name of a tensor, which has the form '{name}:0'")
        outputs = self.get_operation_by_name(op_name).outputs
        if int(index) >= len(outputs):
            raise KeyError(f"there is no tensor {name!r}: the operation has {len(outputs)} output(s)")
        return outputs[int(index)]

    def as_graph_element(self, obj: Any) -> Tensor | Operation:
        """The tensor or operation of this graph that a name, a variable, a tensor or an operation stands for."""
        if isinstance(obj, str):
            try:
                return self._operations.get(obj) or self.get_tensor_by_name(obj if ":" in obj else f"{obj}:0")
            except KeyError as error:
                raise ValueError(*error.args) from None
        if not hasattr(obj, "as_graph_element"):
            given = f"the function {obj.__name__}; call it" if inspect.isroutine(obj) else type(obj).__name__
            raise TypeError(f"expected a tensor, a variable, an operation or a name, not {given}")
        element = obj.as_graph_element()
        if element.graph is not self:
            raise ValueError(f"{element.name!r} belongs to another graph")
        return element

    def as_operation(self, obj: Any) -> Operation:
        element = self.as_graph_element(obj)
        return getattr(element, "op", element)  # type: ignore[arg-type]

    def add_to_collection(self, name: Any, value: Any) -> None:
        self._collections.setdefault(name, []).append(value)

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """The values in a collection, or those whose names the pattern `scope` matches at the start."""
        with self._lock:
            variables = [variable for variable in self._variables.values() if name in variable.collections]
        values = variables + self._collections.get(name, [])
        if scope is None:
            return values
        return [value for value in values if hasattr(value, "name") and re.match(scope, value.name)]

    def as_graph_def(self) -> Any:
        """The structure of the graph, as the `GraphDef` that TensorBoard shows. Needs the `tensorboard` extra."""
        from jitgraph.graph.summary import graph_def

        return graph_def(self)

    def draw(self) -> graphviz.Digraph:
        """A picture of the graph. Needs the `graphviz` extra."""
        from jitgraph.graph.pictures import draw_graph

        return draw_graph(self)

    def _repr_svg_(self) -> str | None:
        from jitgraph.drawing import inline

        return inline(self.draw)


class _Defaults(threading.local):
    """One thread's stacks of `as_default` blocks."""

    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Session] = []


defaults = _Defaults()
_global_graph = Graph()


@contextlib.contextmanager
def pushed(stack: list[Any], item: object) -> Iterator[None]:
    stack.append(item)
    try:
        yield
    finally:  # interactive sessions close in any order, so `item` need not be on top
        del stack[len(stack) - 1 - stack[::-1].index(item)]


def get_default_graph() -> Graph:
    return defaults.graphs[-1] if defaults.graphs else _global_graph


def get_default_session() -> Session | None:
    return defaults.sessions[-1] if defaults.sessions else None


def reset_default_graph() -> None:
    """Start a new default graph. Inside `Graph.as_default` or a session's block, that block's graph still applies."""
    global _global_graph
    _global_graph = Graph()


def name_scope(
    name: str | None, default_name: str | None = None, values: Any = None
) -> contextlib.AbstractContextManager[str]:
    """Prefix the names of the operations built inside."""
    return get_default_graph().name_scope(default_name if name is None else name)


def control_dependencies(control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
    """Make the operations built inside run after `control_inputs`, and their reads see those writes."""
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().device(device_name_or_function)


def add_to_collection(name: Any, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def set_random_seed(seed: int | None) -> None:
    """Make the random operations built from now on repeat their draws in every session."""
    get_default_graph().seed = seed
