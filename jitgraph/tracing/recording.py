"""One sealed run of a function's body, and the plan that it leaves for later calls."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jitgraph.ir import Node, nodes, prune
from jitgraph.runtime import Executable, Planner, counters
from jitgraph.runtime.program import owned
from jitgraph.tracing.context import Abandoned, Cause, TraceError, abandon, current
from jitgraph.tracing.guards import Plan, as_tuple
from jitgraph.tracing.results import Results
from jitgraph.tracing.seal import Seal
from jitgraph.tracing.state import State, snapshot, stage, transact
from jitgraph.tracing.trace import Trace

Outcome = Literal["whole", "broken", "plain"]
Run = Callable[..., Sequence[np.ndarray]]

LARGEST_PINNED = 4096  # bytes of a captured array, up to which comparing it on each call is cheaper than a break
_IDLE = (nodes.Input, nodes.Constant, nodes.Full, nodes.Call, nodes.Result, *nodes.VIEWS)


class Graph(NamedTuple):
    """A whole trace."""

    inputs: dict[Node, np.ndarray]
    """Each input, and the array that it stands for: an argument, a captured array or a variable's value."""
    outputs: list[Node]
    """The computed arrays that the function returns, and then the new values of the variables that it assigns."""
    writes: dict[Node, Node]


def _can_store(target: np.ndarray, *others: np.ndarray) -> bool:
    """Whether writing to `target` changes each of its elements once, and no other array."""
    if not (target.flags.c_contiguous or target.flags.f_contiguous):
        extent = target.itemsize
        for stride, length in sorted((abs(stride), n) for stride, n in zip(target.strides, target.shape) if n > 1):
            if stride < extent:
                return False
            extent += stride * (length - 1)
    return not any(np.may_share_memory(target, other) for other in others)


def _run_with_states(
    run: Run, read: Sequence[State], written: Sequence[State], *arrays: np.ndarray
) -> Sequence[np.ndarray]:
    """The states' values are the last inputs, and their new values the last outputs."""
    outputs = run(*arrays, *snapshot(read))
    if written:
        stage(written, outputs[-len(written) :])
    return outputs


class Recording:
    """Runs `function` sealed, which has no effect. `outcome` and `cause` then say how that went.

    With `stops_at_break`, the first need for data ends the trace. `is_eager` expects a break, so that what is
    computed on the way is compiled from the start.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        planner: Planner,
        trace: Trace,
        *,
        stops_at_break: bool = False,
        is_eager: bool = False,
    ) -> None:
        self.function, self.planner, self.trace, self.stops_at_break = function, planner, trace, stops_at_break
        trace.on_break, trace.planner = self._on_break, planner if is_eager else None
        self.seal = Seal(trace)
        self.outcome: Outcome = "whole"
        self.cause: Cause | None = None
        self.error: BaseException | None = None
        """The exception that ended the trace, if one did. The plain function may well raise it too."""
        self.saw_data = False
        self.writes: dict[Node, Node] = {}
        self._arguments: set[Node] = set()
        self._pinned: set[Node] = set()

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *exception: object) -> None:
        self.seal.release()
        vars(self.trace).clear()
        self.error = None

    def record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        counters["traces"] += 1
        trace = self.trace
        try:
            with trace:
                self._run(args, kwargs)
        except (Exception, Abandoned) as error:
            if trace.fault:
                raise trace.fault from None
            if trace.abandoned is None:
                self.error = trace.error or error
            if trace.abandoned is not self.cause or self.error:
                self.outcome, self.cause = "plain", trace.abandoned or Cause.of(trace.error or error)
        if self.cause and self.cause.line == 0 and (code := getattr(inspect.unwrap(self.function), "__code__", None)):
            self.cause = Cause(self.cause.reason, code.co_filename, code.co_firstlineno)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        seal, guards = self.seal, self.seal.guards
        with seal.closed():
            guards.require(f"tuple(kwargs) == {guards.constant(tuple(kwargs))}" if kwargs else "not kwargs")
            args = tuple(map(seal.admit, args, guards.unpack("args", len(args))))
            if kwargs:
                paths = guards.unpack("kwargs.values()", len(kwargs))
                kwargs = dict(zip(kwargs, map(seal.admit, kwargs.values(), paths)))
            self._arguments = set(seal.arrays)
            if not seal.settings.are_quiet:
                abandon("NumPy is set to raise or report floating-point errors")
            self.results = Results(seal, seal.admit_constant(self.function)(*args, **kwargs))
            self._guard_writes()
        seal.finish_guards()

    def _on_break(self, inputs: list[Node], cause: Cause) -> None:
        arrays, values, guards = self.seal.arrays, self.trace.values, self.seal.guards
        if all(x in arrays and x not in self._arguments and values[x].nbytes <= LARGEST_PINNED for x in inputs):
            for node in inputs:
                if node not in self._pinned:
                    guards.require(f"{arrays[node][1]}.tobytes() == {guards.constant(values[node].tobytes())}")
            self._pinned.update(inputs)
            return
        if self.outcome == "whole":
            self.outcome, self.cause, self.saw_data = "broken", cause, True
        if self.stops_at_break:
            self.trace.abandon(self.cause or cause)
        self.trace.planner = self.planner

    def _guard_writes(self) -> None:
        arrays, values, guards = self.seal.arrays, self.trace.values, self.seal.guards
        for node, (tracer, path) in arrays.items():
            if node in self.trace.writeability:
                guards.require(f"{path}.flags.writeable is {values[node].flags.writeable}")
                others = [other for other in arrays if other is not node]
                is_separate = _can_store(values[node], *[values[other] for other in others])
                paths = as_tuple([path, *[arrays[other][1] for other in others]])
                guards.require(f"{guards.constant(_can_store)}{paths} is {is_separate}")
                if not is_separate:
                    abandon("it writes to an array that may overlap another")
                if tracer.node is not node:
                    self.writes[node] = tracer.node

    @functools.cached_property
    def outputs(self) -> list[Node]:
        """The results, then the witnesses that nothing else needs, then the variables' new values."""
        results, assigned = self.results.outputs, list(self.trace.assigned.values())
        witnesses = self.trace.witnesses if self.outcome == "whole" else []
        needed = set(prune([*results, *assigned, *self.writes.values()])) if witnesses else set()
        return [*results, *[node for node in dict.fromkeys(witnesses) if node not in needed], *assigned]

    @functools.cached_property
    def inputs(self) -> list[Node]:
        states = list(self.trace.state_inputs.values())
        return [*[node for node in self.trace.inputs if node not in states], *states]

    @functools.cached_property
    def executable(self) -> Executable:
        return self.planner.prepare(self.inputs, self.outputs, self.writes)

    def _is_all_numpy(self) -> bool:
        """Whether NumPy would do all the work, which the plain function asks of it with less ado."""
        if not self.trace.spent("calls to NumPy"):
            return self.executable.is_too_large
        graph = prune([*self.outputs, *self.writes.values()])
        return all(isinstance(node, _IDLE) for node in graph) and any(isinstance(node, nodes.Call) for node in graph)

    def finish_segment(self) -> list[np.ndarray]:
        """The outputs and then the written arrays of a broken trace, computed from what its breaks left."""
        trace, roots = self.trace, [*self.outputs, *self.writes.values()]
        pending = [node for node in dict.fromkeys(roots) if node not in trace.values]
        with trace:
            values = trace.values | dict(zip(pending, trace.compute(pending) if pending else ()))
        given = [trace.values[node] for node in trace.inputs]
        arrays: list[np.ndarray] = []
        for node in roots:
            arrays.append(owned(values[node], *given, *arrays))
        return arrays

    def plans(self) -> tuple[Plan | None, Plan | None]:
        """The plan for this call, unless it is plain, and the plan for later ones, unless they must trace again."""
        if self.outcome == "whole":
            plan = self._plain_plan() if self._is_all_numpy() else self._plan(self._whole_run())
            return plan, plan
        if self.outcome == "broken":
            plan = self._plan(self._finished_run())
            return plan, None if self.trace.is_worth_repeating() else self._plain_plan()
        # Guards that copy the pixels of a Pillow image would make the function slower than it is undecorated.
        return None, None if self.saw_data or self.seal.reads_pictures else self._plain_plan()

    def _whole_run(self) -> Run:
        return self.executable.run if self.outputs or self.writes else lambda *arrays: ()

    def _finished_run(self) -> Run:
        """Makes the writes of this broken trace and gives its outputs, so it is good for one call."""
        computed, count = self.finish_segment(), len(self.outputs)
        stores = [(self.trace.values[node], value) for node, value in zip(self.writes, computed[count:])]

        def run(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            for target, value in stores:
                target[...] = value
            return computed[:count]

        return run

    def _plan(self, run: Run) -> Plan:
        """Checks the guards, calls `run` and builds the result."""
        guards, trace, arrays = self.seal.guards, self.trace, self.seal.arrays
        paths = [
            arrays[node][1] if node in arrays else guards.constant(trace.values[node])
            for node in self.inputs[: len(self.inputs) - len(trace.state_inputs)]
        ]
        call = f"{guards.constant(run)}({', '.join(paths)})"
        if trace.state_inputs:
            read, written = (
                as_tuple([self.seal.origins[id(state)][1] for state in states])
                for states in (trace.state_inputs, trace.assigned)
            )
            function = guards.constant(_run_with_states)
            arguments = as_tuple([guards.constant(run), read, written, *paths])
            call = function + arguments
            if trace.assigned:
                call = f"{guards.constant(transact)}({function}, {arguments}, {{}})"
        outputs = as_tuple([f"r{position}" for position in range(len(self.outputs))])
        return guards.plan([f"{outputs} = {call}", *self.results.lines])

    def _plain_plan(self) -> Plan:
        """Checks the guards, which lead to the same end, and calls the function itself."""
        guards = self.seal.guards
        return guards.plan([f"return {guards.constant(transact)}({guards.constant(self.function)}, args, kwargs)"])


def whole_graph(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], trace: Trace) -> Graph:
    """What `function` records in a new `trace`, neither planned nor run. Raises `TraceError` unless it is whole."""
    with Recording(function, Planner("interpreter"), trace, stops_at_break=True) as recording:
        transact(recording.record, (args, kwargs), {})
        if recording.outcome != "whole":
            name = getattr(function, "__name__", "the function")
            raise TraceError(f"{name} does not trace whole: {recording.cause}") from recording.error
        return Graph({node: trace.values[node] for node in recording.inputs}, recording.outputs, recording.writes)


def call_sealed(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Run a plain or decorated function on traced arrays, in the current `Trace`.

    Arrays that it captures become constants. If it cannot be traced this raises `TraceError`.
    """
    trace = current()
    seal = Seal(trace, freezes=True)

    def run() -> Any:
        with seal.closed():
            return seal.admit_constant(function)(*seal.admit_constant(args), **seal.admit_constant(kwargs))

    def outside(value: Any) -> Any:
        if id(value) in seal.origins and not isinstance(seal.origins[id(value)][0], np.ndarray):
            return seal.origins[id(value)][0]
        if type(value) in (list, tuple):
            return type(value)(map(outside, value))
        return {key: outside(item) for key, item in value.items()} if type(value) is dict else value

    earlier, trace.error = trace.error, None
    try:
        return outside(transact(run, (), {}))
    except Abandoned:
        if trace.sealed:
            raise
        cause, trace.abandoned = trace.abandoned, None
        raise TraceError(f"{getattr(function, '__name__', 'the function')} cannot be traced: {cause}") from None
    finally:
        trace.error = earlier
        seal.release()
