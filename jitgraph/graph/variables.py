"""Variables, and the operations that write them.

A variable leads two lives. In a graph, each session holds a value for it. Inside a decorated function it is a
`State`, with one value of its own. Both start from the initial value, and neither affects the other.

A graph must not keep alive a variable that only decorated functions use. So it holds one for good only once graph
code has used it. Until then it holds one that a program could still ask for without a reference to it, by name
or through a collection, and lets go when its own value is first used.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from jitgraph.graph import dtypes, errors, nest, shapes
from jitgraph.graph.building import apply, as_tensor, is_symbolic
from jitgraph.graph.control_flow import cond
from jitgraph.graph.graphs import Graph, GraphKeys, defaults, get_default_graph, get_default_session
from jitgraph.graph.operators import Operand
from jitgraph.graph.ops.indexing import Key, subscript
from jitgraph.graph.session import Session
from jitgraph.graph.stages import is_set
from jitgraph.graph.tensors import Operation, Read, Storage, Tensor, Write, graph_of, unchanged
from jitgraph.tracing import State, in_call

unfused_call: contextvars.ContextVar[str | None] = contextvars.ContextVar("unfused_call", default=None)
"""The function that a session is calling on real arrays. It must not take a variable's own value for the session's."""


def refuse_unfused(function: str) -> NoReturn:
    raise TypeError(f"{function} uses variables and needs data to go on, so it cannot join a graph; use tf.cond")


class Variable(Operand, State):
    """A value that lasts from one run, or one call of a decorated function, to the next.

    Inside a decorated function it acts as an array, and `assign` takes effect when the call succeeds. Elsewhere it
    acts as a tensor. `numpy` and `load` read and set the value that decorated functions use.
    """

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        collections: Iterable[Any] | None = None,
        validate_shape: bool = True,
        *,
        name: str | None = None,
        dtype: Any = None,
        shape: Any = None,
        use_resource: bool | None = None,
    ) -> None:
        with get_default_graph().building.changed(block=None, control_inputs=()):
            initial = as_tensor(initial_value() if callable(initial_value) else initial_value, dtype)
        graph, declared = graph_of([initial]), initial.static if validate_shape else None
        if shape is not None:
            declared = shapes.as_static(shape)
            shapes.merge(initial.static, declared, role="a variable and its initial value")
        elif validate_shape and not shapes.is_complete(declared):
            raise ValueError(f"an initial value needs a known shape, not {initial.shape}; or pass validate_shape=False")
        if initial.op.block is not None:
            raise ValueError("a variable in a cond or while_loop needs a function, such as a lambda, as initial value")
        is_findable = bool(name or collections or initial.op.placed or graph.building.prefix or defaults.graphs)

        self.trainable = trainable is None or bool(trainable)
        self.collections = {GraphKeys.GLOBAL_VARIABLES} if collections is None else set(collections)
        self.collections |= {GraphKeys.TRAINABLE_VARIABLES} if self.trainable else set()
        self._in_graph = False
        self._label = full_name = graph.unique_name(name or "Variable")
        with graph.building.changed(block=None, control_inputs=()):
            if not initial.op.placed:
                initial.op.place(f"{full_name}/initial_value/", graph, kept=False)
            self.op = Storage(initial, declared).place(f"{full_name}/", graph, kept=False)
            self._initializer = Write("Assign", self.op, [initial], declared, unchanged)
            self._initializer.place(f"{full_name}/Assign/", graph, kept=False).initialises = True
        graph.declare(self)
        if is_findable:
            graph.keep(self)

    __hash__ = object.__hash__

    def _first_value(self) -> np.ndarray:
        if not self._in_graph:
            self.graph.release(self)
        with Session(graph=self.graph, backend="interpreter") as session:
            session.run(self._initializer)
            return np.asarray(session.run(self.op.tensor))

    def stored(self) -> np.ndarray:
        if function := unfused_call.get():
            refuse_unfused(function)
        return State.stored(self)

    def _join_graph(self) -> Storage:
        self._in_graph = True
        self.graph.keep(self)
        return self.op

    def as_graph_element(self) -> Tensor:
        return self._join_graph().tensor

    def as_tensor(self) -> Tensor:
        return self._read() if self.graph.building.control_inputs else self.as_graph_element()

    def _read(self) -> Tensor:
        return Read(self._join_graph()).place("read").outputs[0]

    @property
    def name(self) -> str:
        return self.op.tensor.name

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def dtype(self) -> Any:
        return self.op.tensor.dtype.dtype if in_call() else self.op.tensor.dtype

    @property
    def shape(self) -> Any:
        return self.read_value().shape if in_call() else self.get_shape()

    def get_shape(self) -> shapes.TensorShape:
        return self.op.tensor.shape

    @property
    def initial_value(self) -> Tensor:
        return self.op.initial_value

    @property
    def initializer(self) -> Operation:
        self._join_graph()
        return self._initializer

    def initialized_value(self) -> Tensor:
        """The variable's value, or its initial value in a session where it has none yet."""
        return cond(is_variable_initialized(self), self._read, lambda: self.initial_value)

    def read_value(self) -> Any:
        return super().read_value() if in_call() else self._read()

    value = read_value

    def eval(self, session: Session | None = None) -> Any:
        return self.as_graph_element().eval(session=session)

    def load(self, value: Any, session: Session | None = None) -> None:
        """Set the variable now: in `session` or the default session, or if there is none, its own value."""
        if (session := session or get_default_session()) is None or in_call():
            State.assign(self, value)
        else:
            session.load({self: value})

    def assign(self, value: Any, use_locking: bool = False, name: str | None = None) -> Any:
        """Inside a decorated function, replace the value. Elsewhere, an operation that does so in a session.

        As long as no graph code has used the variable, a number or an array also replaces its own value at once.
        """
        return self._assign(State.assign, "Assign", value, name)

    def assign_add(self, delta: Any, use_locking: bool = False, name: str | None = None) -> Any:
        return self._assign(State.assign_add, "AssignAdd", delta, name)

    def assign_sub(self, delta: Any, use_locking: bool = False, name: str | None = None) -> Any:
        return self._assign(State.assign_sub, "AssignSub", delta, name)

    def _assign(self, update: Callable[[State, Any], Any], type: str, value: Any, name: str | None) -> Any:
        if in_call():
            return update(self, value)
        is_graph_code = self._in_graph or name or defaults.graphs or defaults.sessions or is_symbolic(value)
        if is_graph_code or self.dtype is dtypes.string or not self.shape.is_fully_defined():
            return write(type, self, value, name)
        op = _assignment(type, self.op, value).place(None, self.graph, kept=False)
        op.owner = self
        with contextlib.suppress(errors.InvalidArgumentError):  # an initial value that needs a feed is no own value
            update(self, value)
        return op.outputs[0]

    def __getitem__(self, key: Any) -> Any:
        """Outside a decorated function the result has an `assign`, for an operation that writes that part."""
        if in_call():
            return self.read_value()[key]
        part = subscript(self, key)
        vars(part)["assign"] = functools.partial(_write_part, self.op, key)
        return part

    def __getattr__(self, name: str) -> Any:
        """An array's attributes, such as `T`, show its own value, which a graph would take for a constant."""
        if not name.startswith("_") and hasattr(np.ndarray, name) and not in_call():
            raise AttributeError(_not_here(self, f".{name}"))
        return super().__getattr__(name)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        if not in_call():
            return super().__array_function__(function, types, args, kwargs)
        leaves = [x.read_value() if isinstance(x, Variable) else x for x in nest.flatten((args, kwargs))]
        args, kwargs = nest.refill((args, kwargs), leaves)
        return function(*args, **kwargs)

    def __jitgraph_defer__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        return NotImplemented  # a decorated function that is given no tensor runs at once

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new variable, which starts from this one's own value."""
        return Variable, (self.numpy(), self.trainable)

    def __repr__(self) -> str:
        tensor = self.op.tensor
        return f"<tf.Variable {tensor.name!r} shape={tensor.shape} dtype={tensor.dtype.name}>"


def _by_context(name: str, outside: Callable[..., Any]) -> None:
    inside = getattr(State, name)
    setattr(Variable, name, lambda *args, **kwargs: (inside if in_call() else outside)(*args, **kwargs))


def _not_here(variable: Variable, use: str) -> str:
    remedy = "use tf's operations and Session.run, or call its numpy() for the value that decorated functions use"
    return f"{variable.name!r} is a variable, which supports {use} only inside a decorated function; {remedy}"


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(variable: Variable, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(_not_here(variable, name))

    return refuse


# Every operator that an array has is the array's inside a decorated function, and the tensor's elsewhere.
for _name in vars(State).keys() & vars(np.ndarray).keys() - vars(Variable).keys() - {"__setstate__"}:
    if _name.startswith("__") and callable(vars(State)[_name]):
        _by_context(_name, getattr(Operand, _name, None) or _refusal(_name))


def _assignment(type: str, storage: Storage, value: Any, validate_shape: bool = True) -> Write:
    variable = storage.tensor
    new = as_tensor(value, variable.dtype)
    if not validate_shape:
        variable.static = shapes.either(variable.static, new.static)
    if not shapes.compatible(variable.static, new.static):
        raise ValueError(f"cannot assign the shape {new.shape} to {storage.name!r}, of shape {variable.shape}")

    def modify(old: Any, change: Any) -> Any:
        shapes.merge(old.shape, change.shape, role="a variable and its increment")
        return old + change if type == "AssignAdd" else old - change

    shape = shapes.merge(variable.static, new.static)
    return Write(type, storage, [new], shape, unchanged if type == "Assign" else modify)


def _write_part(storage: Storage, key: Any, value: Any, name: str | None = None) -> Tensor:
    index, variable = Key(key), storage.tensor

    def compute(old: np.ndarray, part: np.ndarray, *values: np.ndarray) -> np.ndarray:
        new = old.copy()
        new[index.given(values)] = part
        return new

    inputs = [as_tensor(value, variable.dtype), *index.tensors]
    return Write("StridedSliceAssign", storage, inputs, variable.static, compute, on_host=True).place(name).outputs[0]


def storage_of(ref: Any) -> Storage:
    """The variable that an operation is to write. It may be given as its tensor, found by name."""
    if isinstance(ref, Operand) and isinstance(op := ref.as_graph_element().op, Storage):
        return op
    raise TypeError(f"only a variable can be assigned to, not {ref!r}; did `=` or `+=` overwrite its name?")


def write(type: str, ref: Any, value: Any, name: str | None, validate_shape: bool = True) -> Tensor:
    storage = storage_of(ref)
    return _assignment(type, storage, value, validate_shape).place(name).outputs[0]


def is_variable_initialized(variable: Variable) -> Tensor:
    return apply("IsVariableInitialized", is_set, [as_tensor(variable)], (), None, dtype=dtypes.bool, on_host=True)
