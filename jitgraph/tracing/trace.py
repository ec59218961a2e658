"""One recording: its inputs, its budgets, and the data that it had to compute along the way.

Every node can be computed from the inputs. `values` remembers those that have been, so that after a break the
rest of the graph starts from there.
"""

from __future__ import annotations

import collections
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np

from jitgraph.interpreter import Interpreter
from jitgraph.ir import Node, build, nodes, prune
from jitgraph.ops import OPS
from jitgraph.runtime import Executable, Planner, ResultMismatch, RunFailed
from jitgraph.tracing.context import Abandoned, Cause, TraceError, active, is_in_try
from jitgraph.tracing.tracer import LARGEST_CONSTANT, Buffer, Exposure, Tracer

if TYPE_CHECKING:
    from jitgraph.tracing.state import State

BUDGETS = {
    "operations": 100_000,
    "reads by position": 1000,
    "reductions": 500,
    "partial writes": 250,
    "calls to NumPy": 250,
    "breaks on small arrays": 250,
}
"""What a sealed trace may record. Beyond this the code is a Python loop over pixels or rows, and runs plain."""

SMALL = 1 << 14  # elements, below which a segment takes longer to plan than to interpret
WORTH_TRACING = 1 << 22  # elements over all operations, below which NumPy is done before a trace would be
WORTH_KEEPING = 16  # vector instructions an element, above which storing a value beats computing it twice
LOOPING = 3  # breaks at one line, after which the trace is taken to be in a loop
SPARE_BYTES = 1 << 25  # how much `values` grows before what nothing needs any more is dropped


class Trace:
    """Records what NumPy functions do to traced arrays, on this thread, while it is entered.

    `on_break(inputs, cause)` is called when the code needs data that depends on `inputs`. It may raise; if it
    returns, the data is computed from the arrays given to `input`, by `planner` if there is one.
    `state_source(state)` gives the array that a variable starts from, in place of its own value. Afterwards
    `assigned` holds the variables' new values.
    """

    def __init__(
        self,
        on_break: Callable[[list[Node], Cause], None] | None = None,
        planner: Planner | None = None,
        state_source: Callable[[State], Tracer] | None = None,
    ) -> None:
        self.on_break, self.planner, self.state_source = on_break, planner, state_source
        self.inputs: list[Node] = []
        self.values: dict[Node, np.ndarray] = {}
        self.state_inputs: dict[State, Node] = {}
        self.assigned: dict[State, Node] = {}
        self.writeability: set[Node] = set()
        """The inputs that the code wrote to, or asked whether it could."""
        self.witnesses: list[Node] = []
        """What a plan computes even if no result needs it: the data may decide its shape, or whether it fails."""
        self.exposed: dict[int, Exposure] = {}
        """By the id of the data."""
        self.made_text = False
        """Whether an array was formatted, which NumPy's print options have a say in."""
        self.trusts_shapes = True
        self.executables: list[Executable] = []
        self.sealed = False
        self.abandoned: Cause | None = None
        self.error: BaseException | None = None
        """The first exception that tracing raised, even if the traced code caught it."""
        self.fault: Exception | None = None
        """An exception from the compiler, which is reported and never worked around."""
        self._buffers: list[weakref.ref[Buffer]] = []
        self._spent: collections.Counter[str] = collections.Counter()
        self._operations = self._planned_elements = 0
        self._breaks: collections.Counter[Cause] = collections.Counter()
        self._sources: dict[Node, frozenset[Node]] = {}
        self._spare = SPARE_BYTES

    def __enter__(self) -> Self:
        self._outer, active.trace = active.trace, self
        return self

    def __exit__(self, *exception: object) -> None:
        active.trace = self._outer

    def input(self, array: np.ndarray) -> Tracer:
        """A new input, of which `array` is an example."""
        node = build.input(len(self.inputs), array.shape, array.dtype, array.strides)
        self.inputs.append(node)
        self.values[node] = array
        pitches = [abs(stride) for stride, length in zip(array.strides, array.shape) if length > 1]
        tracer = Tracer(node, pitches == sorted(pitches, reverse=True))
        tracer.buffer.origin = node
        return tracer

    def wrap(self, node: Node) -> Tracer:
        """A fresh array that holds `node`."""
        return Tracer(node)

    def constant(self, array: np.ndarray) -> Node:
        """A snapshot of `array`. One that came from this run's data is not worth hashing into the graph."""
        if self.sealed and self._breaks and array.nbytes > LARGEST_CONSTANT:
            return self.input(array.copy()).node
        return build.constant(array)

    def adopt(self, array: np.ndarray) -> None:
        """Trace a real array that the code made from exposed data. Freezing both keeps the two from drifting apart."""
        if id(array) not in self.exposed:
            array.flags.writeable = False
            tracer = self.input(array) if self._breaks else Tracer(self.constant(array), array.flags.c_contiguous)
            tracer.is_writeable = False
            self.exposed[id(array)] = Exposure(array, tracer, tracer)

    def read_state(self, state: State) -> Node:
        if state in self.assigned:
            return self.assigned[state]
        if state not in self.state_inputs:
            start = self.state_source(state) if self.state_source else self.input(state.stored())
            self.state_inputs[state] = start.node
        return self.state_inputs[state]

    def assume_writeable(self, origin: Node) -> None:
        self.writeability.add(origin)
        if not self.values[origin].flags.writeable:
            raise ValueError("assignment destination is read-only")

    def register(self, buffer: Buffer) -> None:
        self._buffers.append(weakref.ref(buffer))
        self._operations += 1
        if self._operations > BUDGETS["operations"]:
            self._overspend("operations")

    def spend(self, budget: str) -> None:
        self._spent[budget] += 1
        if self._spent[budget] > BUDGETS[budget]:
            self._overspend(budget)

    def spent(self, budget: str) -> int:
        return self._spent[budget]

    def _overspend(self, budget: str) -> None:
        if self.sealed:
            self.abandon(Cause.here(f"a Python loop makes more than {BUDGETS[budget]:,} {budget}"))

    def abandon(self, cause: Cause) -> NoReturn:
        if not self.sealed:
            raise TraceError(f"this code cannot be traced: {cause}")
        self.abandoned = self.abandoned or cause
        raise Abandoned

    def note(self, error: BaseException) -> None:
        """Remember an exception: NumPy might not have raised it, so a handler for it must not decide anything."""
        self.error = self.error or error

    def may_fail(self, node: Node) -> Node:
        """Some data makes `node` raise. Inside a `try`, that may be the very reason for computing it."""
        if self.sealed and is_in_try():
            self.witnesses.append(node)
        return node

    def sources(self, root: Node) -> frozenset[Node]:
        """The inputs that `root` depends on."""
        known = self._sources
        for node in prune([root], known):
            found = frozenset[Node]([node] if isinstance(node, nodes.Input) else [])
            for operand in node.operands:
                found = known[operand] if found <= known[operand] else found | known[operand]
            known[node] = found
        return known[root]

    def depend_on(self, roots: Iterable[Node], reason: str) -> None:
        """Declare that the code goes on according to the data in `roots`."""
        sources = frozenset[Node]().union(*map(self.sources, roots))
        if sources:
            cause = Cause.here(reason)
            self._breaks[cause] += 1
            if self.on_break:
                self.on_break([node for node in self.inputs if node in sources], cause)

    def data(self, node: Node, reason: str) -> np.ndarray:
        self.depend_on([node], reason)
        return self.examples([node])[0]

    def examples(self, roots: Sequence[Node]) -> list[np.ndarray]:
        """Read-only values of `roots` for the arrays at hand. Nothing may be concluded from them but their types."""
        missing = [root for root in dict.fromkeys(roots) if root not in self.values]
        if missing:
            if self.planner and any(map(self.sources, missing)):
                missing += self._worth_keeping(missing)
            try:
                self.remember(missing, self.compute(missing))
            except RunFailed as failure:  # NumPy would have raised it earlier, perhaps outside the present `try`
                self.note(failure)
                raise
        arrays = [self.values[root].view() for root in roots]
        for array in arrays:
            array.flags.writeable = False
        if self._spare < 0:
            self._forget(roots)
        return arrays

    def remember(self, computed: Sequence[Node], arrays: Sequence[np.ndarray]) -> None:
        self.values.update(zip(computed, arrays))
        self._spare -= sum(array.nbytes for array in arrays)

    def compute(self, roots: Sequence[Node]) -> Sequence[np.ndarray]:
        """Run the segment of the graph that lies between `roots` and what is already known."""
        order = prune(roots, self.values)
        known = self._frontier(roots, order)
        arrays = [self.values[node] for node in known]
        new = {
            node: build.input(slot, x.shape, x.dtype, x.strides) for slot, (node, x) in enumerate(zip(known, arrays))
        }
        inputs = list(new.values())
        for node in order:
            new[node] = node.with_operands(tuple([new[operand] for operand in node.operands]))
        outputs = [new[root] for root in roots]
        work = [node for node in order if node.operands and not isinstance(node, nodes.VIEWS)]
        sizes = [max(x.size for x in (node, *node.operands)) for node in work]
        if self.planner is None or max(sizes, default=0) < SMALL:
            if self.planner and known:
                self.spend("breaks on small arrays")
            return Interpreter(outputs)(dict(zip(inputs, arrays)))
        self._spent.clear()  # each segment is compiled alone
        self._planned_elements += sum(sizes)
        try:
            executable = self.planner.prepare(inputs, outputs)
            if executable not in self.executables:
                self.executables.append(executable)
            return executable.run(*arrays)
        except (RunFailed, ResultMismatch, MemoryError):
            raise
        except Exception as fault:
            self.fault = fault
            raise

    def is_worth_repeating(self) -> bool:
        """Whether fusing the segments of this broken trace saves more than it costs to trace on every call."""
        return self._planned_elements >= WORTH_TRACING

    def _frontier(self, roots: Sequence[Node], order: Sequence[Node]) -> list[Node]:
        used = [*[operand for node in order for operand in node.operands], *roots]
        return [node for node in dict.fromkeys(used) if node in self.values]

    def _live(self) -> list[Node]:
        """What the arrays that the code can still reach hold."""
        buffers = [buffer for reference in self._buffers if (buffer := reference()) is not None]
        self._buffers = [weakref.ref(buffer) for buffer in buffers]
        return [buffer.node for buffer in buffers]

    def _worth_keeping(self, roots: Sequence[Node]) -> list[Node]:
        """The live arrays to store along with `roots`. In a loop that is all of them, or the graph would grow."""
        live = dict.fromkeys(node for node in self._live() if node not in self.values and node not in roots)
        if max(self._breaks.values(), default=0) >= LOOPING:
            return [node for node in live if self.sources(node)]
        kept, costs = [], dict[Node, int]()
        for node in prune(roots, self.values):
            costs[node] = _cost(node) + max([costs.get(operand, 0) for operand in node.operands], default=0)
            if costs[node] > WORTH_KEEPING and node in live:
                kept.append(node)
                costs[node] = 0
        return kept

    def _forget(self, wanted: Sequence[Node]) -> None:
        live = [*wanted, *self._live(), *self.assigned.values()]
        needed = [*self.inputs, *self._frontier(live, prune(live, self.values))]
        self.values = {node: self.values[node] for node in needed}
        self._spare = SPARE_BYTES


def _cost(node: Node) -> int:
    if isinstance(node, nodes.Map):
        return OPS[node.op].cost if node.dtype.kind != "c" else WORTH_KEEPING + 1
    return WORTH_KEEPING + 1 if isinstance(node, nodes.Matmul | nodes.Call | nodes.Reduce | nodes.Gather) else 0
