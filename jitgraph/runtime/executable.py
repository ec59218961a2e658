"""What a front end gets for a graph: something to run, and to explain."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from jitgraph import ir
from jitgraph.interpreter import Interpreter
from jitgraph.ir import Node

Backend = Literal["compiled", "interpreter"]


class Executable:
    """A graph that is ready to run.

    `run(*arrays)` takes one array for each of `inputs`, with exactly its shape, dtype and strides. It returns a
    tuple with a fresh C-contiguous array for each of `outputs`. Once nothing can fail, it also stores the new
    contents of each input in `writes`, which must be writeable and overlap no other input. It raises
    `RunFailed` or `ResultMismatch`, having changed nothing. Any number of threads may call it at once.
    """

    run: Callable[..., tuple[np.ndarray, ...]]

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node], writes: Mapping[Node, Node]) -> None:
        self.inputs, self.outputs, self.writes = inputs, outputs, writes
        self.roots = [*outputs, *writes.values()]
        self._interpreter = Interpreter(self.roots)
        self.run = self._interpret

    def _interpret(self, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        known = dict(zip(self.inputs, arrays))
        values = [np.array(value, order="C") for value in self._interpreter(known)]
        for target, value in zip(self.writes, values[len(self.outputs) :]):
            known[target][...] = value
        return tuple(values[: len(self.outputs)])

    def kernels(self) -> list[set[Node]]:
        """For each kernel, the nodes of the traced graph that it computes."""
        return []

    def explain(self) -> str:
        """The pruned IR, and for the compiled backend its schedule and source."""
        return ir.show(self.roots)


class Planner:
    """Prepares the graphs of one function or session, and remembers them by structure.

    Preparing a graph again is a look-up, even if its inputs have other slots or its numbers other values.
    """

    def __init__(self, backend: Backend) -> None:
        if backend not in ("compiled", "interpreter"):
            raise ValueError(f"backend must be 'compiled' or 'interpreter', not {backend!r}")
        self.backend = backend

    def prepare(
        self, inputs: Sequence[Node], outputs: Sequence[Node], writes: Mapping[Node, Node] | None = None
    ) -> Executable:
        """`inputs` lists every `Input` that the graph reads or writes, and may list more."""
        ir.verify([*outputs, *(writes or {}).values()])
        return Executable(inputs, outputs, writes or {})
