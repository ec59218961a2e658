"""The parts of a run: segments, which are traced and fused, and single operations that run in NumPy between them.

A stage is called with the run's list of slots, and fills those of its outputs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from jitgraph import ir
from jitgraph.graph import errors, shapes
from jitgraph.graph.dataflow import Step
from jitgraph.graph.tensors import Compute, Measure, Operation, Storage
from jitgraph.runtime import Executable, Planner, ResultMismatch, RunFailed, counters
from jitgraph.tracing import Cause, Trace, TraceError, Tracer

SIGNATURES_KEPT = 64


class Unset:
    """Stands for the value of an uninitialised variable. It may be passed along, but any use fails the run."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def fail(self, *arguments: Any, **options: Any) -> NoReturn:
        remedy = "first run its initializer, or a tf.global_variables_initializer() that was built after it"
        message = f"the variable {self.storage.name!r} is not initialised in this session; {remedy}"
        raise errors.FailedPreconditionError(None, self.storage, message)

    shape = ndim = property(fail)
    copy = fail


def is_set(value: np.ndarray | Unset) -> bool:
    """The one `compute` that can be given an uninitialised variable."""
    return not isinstance(value, Unset)


def remember(cache: dict[Any, Any], key: Any, value: Any, limit: int) -> None:
    """Add to a cache that threads share without a lock, and drop its oldest entries beyond `limit`."""
    cache[key] = value
    for old in list(cache)[:-limit]:
        cache.pop(old, None)


def evaluate(op: Operation, compute: Compute, arguments: Sequence[Any], adopt: Callable[[Any, np.dtype], Any]) -> Any:
    """Call an operation on arrays or on tracers, and hold its results to their static dtypes and shapes."""
    try:
        if op.deciding:
            arguments = [*arguments[: -op.deciding], *[array.tolist() for array in arguments[-op.deciding :]]]
        returned = compute(*arguments)
    except errors.OpError:
        raise
    except (ValueError, TypeError, IndexError, ArithmeticError, RunFailed, TraceError) as error:
        raise errors.InvalidArgumentError(None, op, str(error)) from error
    results = []
    for tensor, value in zip(op.outputs, returned if isinstance(returned, (list, tuple)) else [returned]):
        results.append(result := adopt(value, tensor.dtype.dtype))
        if not shapes.covers(tensor.static, result.shape):
            message = f"expected the shape {shapes.show(tensor.static)}, but got {shapes.show(result.shape)}"
            raise errors.InvalidArgumentError(None, op, message)
    return results


def as_array(value: Any, dtype: np.dtype) -> np.ndarray:
    return value.fail() if isinstance(value, Unset) else np.asarray(value, dtype)


class HostStage:
    """An operation that cannot be traced, or whose result's shape depends on the run's data."""

    def __init__(self, step: Step, compute: Compute) -> None:
        self.op, self.inputs, self.outputs = step
        self.compute = compute

    def __call__(self, slots: list[Any]) -> None:
        arguments = [slots[slot] for slot in self.inputs]
        if self.compute is not is_set:
            for argument in arguments:
                if isinstance(argument, Unset):
                    argument.fail()
        with np.errstate(all="ignore"):
            results = evaluate(self.op, self.compute, arguments, as_array)
        for slot, value in zip(self.outputs, results):
            slots[slot] = value


class Plan(NamedTuple):
    executable: Executable
    built: list[tuple[Operation, list[ir.Node]]]
    """The results of each operation, in order."""

    def owners(self) -> dict[ir.Node, Operation]:
        """The operation that first built each node."""
        owners: dict[ir.Node, Operation] = {}
        for op, results in self.built:
            owners.update(dict.fromkeys(ir.prune(results, owners), op))
        return owners


def _as_tracer(trace: Trace, value: Any, dtype: np.dtype) -> Tracer:
    if not isinstance(value, Tracer):
        return trace.wrap(ir.build.constant(np.asarray(value, dtype)))
    return trace.wrap(ir.build.cast(value.node, dtype))


def _refuse_break(inputs: list[ir.Node], cause: Cause) -> NoReturn:
    raise TraceError(f"{cause}; call this function through tf.py_func")


def traced_inputs(step: Step, is_folded: bool) -> int:
    """How many of a step's first inputs are tracers. The rest are folded. A `Measure` reads the shape of a tracer."""
    return 0 if is_folded and not isinstance(step.op, Measure) else len(step.inputs) - step.op.deciding


class Segment:
    """Steps that are traced together, once for each signature of their inputs."""

    def __init__(self, planner: Planner, constants: dict[int, np.ndarray]) -> None:
        self.planner, self.constants = planner, constants
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self.steps: list[tuple[Step, bool]] = []
        """Each step, and whether it decides a shape. Those are computed in NumPy, while tracing."""
        self.plans: dict[tuple[Any, ...], Plan] = {}

    def __call__(self, slots: list[Any]) -> None:
        arrays = [slots[slot] for slot in self.inputs]
        signature = tuple([(array.shape, array.strides) for array in arrays])
        if (plan := self.plans.get(signature)) is None:
            plan = self._trace(arrays)
            remember(self.plans, signature, plan, SIGNATURES_KEPT)
        try:
            results = plan.executable.run(*arrays)
        except RunFailed as failure:
            raise errors.InvalidArgumentError(None, plan.owners().get(failure.node), str(failure)) from None
        except ResultMismatch as failure:
            remedy = "a NumPy function's result changes shape with the data; call it through tf.py_func"
            raise errors.InvalidArgumentError(None, None, f"{remedy} ({failure})") from None
        for slot, value in zip(self.outputs, results):
            slots[slot] = value

    def _trace(self, arrays: Sequence[np.ndarray]) -> Plan:
        counters["traces"] += 1
        built = []
        with Trace(_refuse_break) as trace, np.errstate(all="ignore"):
            nodes = {slot: trace.input(array).node for slot, array in zip(self.inputs, arrays)}
            folded: dict[int, np.ndarray] = {}
            as_tracer = functools.partial(_as_tracer, trace)

            def traced(slot: int) -> Tracer:
                return trace.wrap(nodes[slot] if slot in nodes else ir.build.constant(self.constants[slot]))

            def concrete(slot: int) -> np.ndarray:
                return folded[slot] if slot in folded else self.constants[slot]

            for step, is_folded in self.steps:
                (op, inputs, outputs), count = step, traced_inputs(step, is_folded)
                assert op.compute is not None
                arguments = [*map(traced, inputs[:count]), *map(concrete, inputs[count:])]
                if is_folded:
                    folded.update(zip(outputs, evaluate(op, op.compute, arguments, as_array)))
                else:
                    results = [x.node for x in evaluate(op, op.compute, arguments, as_tracer)]
                    nodes.update(zip(outputs, results))
                    built.append((op, results))
        executable = self.planner.prepare(list(trace.inputs), [nodes[slot] for slot in self.outputs])
        return Plan(executable, built)
