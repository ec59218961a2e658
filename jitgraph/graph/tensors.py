"""Operations and the tensors that flow between them.

An operation is a deferred call: `compute` is ordinary NumPy code, which a session traces or runs. The few
operations that are more than that are subclasses, and `jitgraph.graph.dataflow` gives each its meaning.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.dtypes import DType
from jitgraph.graph.graphs import Graph, get_default_graph, get_default_session
from jitgraph.graph.operators import Operand
from jitgraph.graph.shapes import Static

if TYPE_CHECKING:
    from jitgraph.graph.session import Session

Results = Sequence[tuple[DType, Static]]
Compute = Callable[..., Any]

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def _users_line() -> str:
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def session_for(session: Session | None) -> Session:
    if (session := session or get_default_session()) is None:
        raise ValueError("there is no default session; pass session=..., or use `with tf.Session():`")
    return session


class Operation:
    """A node of a graph. `compute` takes an array for each input, and returns one array or a sequence of them."""

    graph: Graph
    name: str
    position: int
    """Operations are numbered as they are built, so each comes after all that it depends on."""
    origin: str
    """The file and line of the user's code that built it."""
    placed = False
    block: Block | None = None
    control_inputs: tuple[Operation, ...] = ()
    writes: Sequence[Storage] = ()
    """The variables whose new values are its last results."""
    modifies = True
    """Whether `compute` first takes those variables' values after earlier writes."""
    blocks: Sequence[Block] = ()

    def __init__(
        self,
        type: str,
        inputs: Sequence[Tensor],
        results: Results,
        compute: Compute | None = None,
        *,
        deciding: int = 0,
        on_host: bool = False,
    ) -> None:
        self.type, self.inputs, self.compute = type, tuple(inputs), compute
        self.outputs = [Tensor(self, index, *result) for index, result in enumerate(results)]
        self.deciding = deciding
        """How many of the last inputs decide shapes. `compute` gets those as Python numbers or lists."""
        self.on_host = on_host or any(tensor.dtype is dtypes.string for tensor in (*inputs, *self.outputs))
        """Whether `compute` cannot be traced, and so runs in NumPy, between kernels, on every run."""

    def place(self, name: str | None = None, graph: Graph | None = None, *, kept: bool = True) -> Self:
        """Add the operation to the graph of its inputs, under the current scope and control dependencies."""
        graph = graph or graph_of([*self.inputs, *[storage.tensor for storage in self.writes]])
        building = graph.building
        self.control_inputs += building.control_inputs
        for op in self.operands:
            if op.placed and op.block is not None and not op.block.encloses(building.block):
                raise ValueError(f"{op.name!r} was built inside a cond or while_loop; return it from there to use it")
        self._enter(graph, graph.unique_name(name or self.type), _users_line())
        if kept:
            graph.keep(self)
        return self

    def _enter(self, graph: Graph, name: str, origin: str) -> None:
        for index, tensor in enumerate(self.inputs):
            if not tensor.op.placed:  # a literal takes its graph and its name from its first user
                tensor.op._enter(graph, f"{name}/{'xyz'[index] if index < 3 else f'input_{index}'}", origin)
        self.name, self.position = graph.register(self, name)
        self.graph, self.origin, self.block, self.placed = graph, origin, graph.building.block, True

    @property
    def operands(self) -> tuple[Operation, ...]:
        """Everything that must run first."""
        return (*[tensor.op for tensor in self.inputs], *self.control_inputs)

    @property
    def sources(self) -> list[Tensor]:
        """What a picture shows flowing in: the inputs, the variables that it writes, and its blocks' results."""
        inner = [result for block in self.blocks for result in block.results]
        return [*[storage.tensor for storage in self.writes], *self.inputs, *inner]

    def as_graph_element(self) -> Operation:
        return self

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def run(self, feed_dict: Any = None, session: Session | None = None) -> None:
        session_for(session).run(self, feed_dict)

    def describe(self) -> str:
        return f"{self.type} {self.name!r}, built at {self.origin}"

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"


class Tensor(Operand):
    """One result of an operation. It has a value only during a run."""

    dtype: DType

    def __init__(self, op: Operation, value_index: int, dtype: DType, static: Static) -> None:
        self.op, self.value_index, self.dtype, self.static = op, value_index, dtype, static

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def graph(self) -> Graph:
        return self.op.graph

    def as_tensor(self) -> Tensor:
        return self

    as_graph_element = as_tensor

    @property
    def shape(self) -> shapes.TensorShape:
        return shapes.TensorShape(self.static)

    def get_shape(self) -> shapes.TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. A run that contradicts it fails."""
        self.static = shapes.merge(self.static, shapes.as_static(shape), role="a tensor and the argument of set_shape")

    def eval(self, feed_dict: Any = None, session: Session | None = None) -> Any:
        return session_for(session).run(self, feed_dict)

    def consumers(self) -> list[Operation]:
        return [op for op in self.graph.get_operations() if self in op.inputs]

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(f"{self.name!r} has no value until the graph runs; fetch it with Session.run")

    numpy = __float__ = __int__ = __index__ = __array__

    def __str__(self) -> str:
        shape = "" if self.static is None else f"shape={shapes.show(self.static)}, "
        return f'Tensor("{self.name}", {shape}dtype={self.dtype.name})'

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={shapes.show(self.static)} dtype={self.dtype.name}>"


def graph_of(tensors: Sequence[Tensor]) -> Graph:
    """The one graph that `tensors` belong to, or the default graph if they are all literals."""
    placed = [tensor for tensor in tensors if tensor.op.placed]
    for tensor in placed[1:]:
        if tensor.graph is not placed[0].graph:
            raise ValueError(f"{tensor.name!r} and {placed[0].name!r} belong to different graphs")
    return placed[0].graph if placed else get_default_graph()


def unchanged(x: Any) -> Any:
    """The `compute` of an operation that only renames its input. A run skips it, unless it has a shape to check."""
    return x


class Constant(Operation):
    def __init__(self, value: np.ndarray) -> None:
        super().__init__("Const", [], [(dtypes.as_dtype(value.dtype), value.shape)])
        value.flags.writeable = False
        self.value = value


class Placeholder(Operation):
    def __init__(self, dtype: DType, shape: Static) -> None:
        super().__init__("Placeholder", [], [(dtype, shape)])


class Measure(Operation):
    """An operation that reads nothing of its input but the shape."""


class Random(Operation):
    """`compute` takes the session's generator for this operation, before its other arguments."""

    seeds: tuple[int, int] | None


class Storage(Operation):
    """A variable's place in each session. Its output is the variable's value at the start of a run."""

    def __init__(self, initial_value: Tensor, shape: Static) -> None:
        super().__init__("VariableV2", [], [(initial_value.dtype, shape)])
        self.tensor, self.initial_value = self.outputs[0], initial_value


class Read(Operation):
    """A variable's value after the last write that this operation depends on."""

    def __init__(self, storage: Storage) -> None:
        variable = storage.tensor
        super().__init__("ReadVariableOp", [variable], [(variable.dtype, variable.static)], unchanged)
        self.storage = storage


class Write(Operation):
    """An assignment, whose result is the variable's new value."""

    initialises = False
    owner: object = None
    """The variable, if the graph does not keep it alive."""

    def __init__(
        self,
        type: str,
        storage: Storage,
        inputs: Sequence[Tensor],
        shape: Static,
        compute: Compute,
        on_host: bool = False,
    ) -> None:
        super().__init__(type, inputs, [(storage.tensor.dtype, shape)], compute, on_host=on_host)
        self.writes, self.modifies = [storage], compute is not unchanged


class Block:
    """A branch, or a loop's condition or body: operations that run only when their `Control` calls them."""

    def __init__(self, parent: Block | None) -> None:
        self.parent = parent
        self.parameters: list[Tensor] = []
        self.results: list[Tensor] = []

    def encloses(self, block: Block | None) -> bool:
        while block is not None and block is not self:
            block = block.parent
        return block is self


class Control(Operation):
    """An operation that calls blocks.

    Its last inputs supply `captured`, the outside tensors that the blocks use. `compute` takes one function for
    each block, from its parameters to its results, and then the other inputs. The blocks do its `writes`.
    """

    captured: Sequence[Tensor]
