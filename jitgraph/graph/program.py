"""Cuts a dataflow into stages, and runs them.

Everything is fused into one segment, unless some operation has to run on the host. That ends a segment, which
computes only what the operation needs; the rest waits, to be fused with its users. An argument that decides a
shape is worked out while tracing if constants and other shapes fix it. If the run's data does, the operation
runs on the host, so that no value is ever part of a signature, and a new one costs no new plan.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph.dataflow import Dataflow, Step
from jitgraph.graph.stages import HostStage, Segment, Unset, as_array, evaluate, traced_inputs
from jitgraph.graph.tensors import Block, Control, Measure, Operation, Random, Storage, Tensor
from jitgraph.runtime import Planner

_LARGEST_EMBEDDED = 1024
"""A constant with more elements is an input of its segment, which saves copying and hashing it."""


class Context(NamedTuple):
    """What the programs of one session share."""

    planner: Planner
    generators: dict[Operation, np.random.Generator]
    initialised: Container[Storage]


class Program:
    """One kind of run, of the graph itself or of a block."""

    def __init__(
        self,
        context: Context,
        wanted: Sequence[Tensor | Operation],
        given: Sequence[Tensor],
        block: Block | None = None,
    ) -> None:
        self.flow = flow = Dataflow(wanted, given, block, context.initialised)
        kept = [slot for slot in (*flow.results, *flow.stores.values()) if slot is not None]
        self.stages = _Scheduler(context, flow).schedule(kept)
        last_user = {slot: stage for stage in self.stages for slot in stage.inputs}
        for slot in kept:
            last_user.pop(slot, None)
        self._schedule = [(stage, [s for s in stage.inputs if last_user.get(s) is stage]) for stage in self.stages]
        self._blank = [flow.constants.get(slot) for slot in range(len(given), flow.size)]
        self._unset = [Unset(storage) for storage in flow.loads]

    def run(self, given: list[Any], values: Mapping[Storage, Any]) -> list[Any]:
        """The slots at the end of a run that starts from the variables' `values`. Nothing is changed."""
        slots = given + self._blank
        if self._unset:
            loads = self.flow.loads
            snapshot = list(map(values.get, loads, self._unset))  # one call into C, so no commit can interleave
            for slot, value in zip(loads.values(), snapshot):
                slots[slot] = value
        for stage, finished in self._schedule:
            stage(slots)
            for slot in finished:
                slots[slot] = None
        return slots

    def nested(self) -> Iterator[Program]:
        """This program, and those of all the blocks in it."""
        yield self
        for stage in self.stages:
            if isinstance(stage, ControlStage):
                for program in stage.programs:
                    yield from program.nested()


class ControlStage:
    """A `cond` or a loop. Its first inputs and last outputs are the values of the variables that it may write."""

    def __init__(self, context: Context, step: Step) -> None:
        op, self.inputs, self.outputs = step
        assert isinstance(op, Control)
        self.op = op
        self.programs = [Program(context, b.results, [*b.parameters, *op.captured], b) for b in op.blocks]

    def __call__(self, slots: list[Any]) -> None:
        op, arguments = self.op, [slots[slot] for slot in self.inputs]
        first, last = len(op.writes), len(arguments) - len(op.captured)
        values, captured = dict(zip(op.writes, arguments)), dict(zip(op.captured, arguments[last:]))

        def call(program: Program, *parameters: Any) -> list[Any]:
            filled = program.run([*parameters, *captured.values()], values)
            for storage, slot in program.flow.stores.items():
                values[storage] = filled[slot]
                if storage.tensor in captured:  # a later iteration reads what this one wrote
                    captured[storage.tensor] = filled[slot]
            return [filled[slot] for slot in program.flow.results]  # type: ignore[index]

        assert op.compute is not None
        blocks = [functools.partial(call, program) for program in self.programs]
        own = [as_array(argument, tensor.dtype.dtype) for argument, tensor in zip(arguments[first:last], op.inputs)]
        results = evaluate(op, op.compute, [blocks, *own], as_array)
        for slot, value in zip(self.outputs, [*results, *values.values()]):
            slots[slot] = value


Stage = Segment | HostStage | ControlStage


class _Scheduler:
    def __init__(self, context: Context, flow: Dataflow) -> None:
        self.context, self.flow = context, flow
        self.embedded = {slot for slot, value in flow.constants.items() if value.size <= _LARGEST_EMBEDDED}
        self.stages: list[Stage] = []
        self.producers: dict[int, Step] = {}
        """The step behind each slot that is traced."""
        self.homes: dict[int, Segment] = {}
        """The segment that traces each of those slots, once there is one."""
        self.exported: set[int] = set()

    def schedule(self, kept: Iterable[int]) -> list[Stage]:
        fixed = set(self.flow.constants)  # the slots whose values follow from the signature
        for step in self.flow.steps:
            op, inputs, outputs = step
            if op.on_host or not fixed.issuperset(inputs[len(inputs) - op.deciding :]):
                self._materialise(inputs)
                self.stages.append(self._host_stage(step))
            else:
                self.producers.update(dict.fromkeys(outputs, step))
                if isinstance(op, Measure) or fixed.issuperset(inputs):
                    fixed.update(outputs)
        self._materialise(kept)
        return self.stages

    def _host_stage(self, step: Step) -> Stage:
        op = step.op
        if isinstance(op, Control):
            return ControlStage(self.context, step)
        assert op.compute is not None
        if isinstance(op, Random):
            generator = self.context.generators.setdefault(op, np.random.default_rng(op.seeds))
            return HostStage(step, functools.partial(op.compute, generator))
        return HostStage(step, op.compute)

    def _export(self, slot: int) -> None:
        if slot in self.homes and slot not in self.exported:
            self.exported.add(slot)
            self.homes[slot].outputs.append(slot)

    def _materialise(self, slots: Iterable[int]) -> None:
        """Make sure that `slots` hold arrays, with a new segment for what no earlier one computes."""
        slots = [slot for slot in slots if slot in self.producers]
        segment = self._segment_for([slot for slot in slots if slot not in self.homes])
        for slot in (*segment.inputs, *slots):
            self._export(slot)
        if segment.steps:
            self.stages.append(segment)

    def _segment_for(self, slots: Iterable[int]) -> Segment:
        """Walk back from `slots` as far as the arrays that earlier stages leave.

        What decides a shape is folded: each segment that needs it works it out again, while tracing.
        """
        segment = Segment(self.context.planner, self.flow.constants)
        chosen: dict[tuple[int, bool], tuple[Step, bool]] = {}
        inputs: set[int] = set()
        pending = [(slot, False) for slot in slots]
        while pending:
            slot, is_folded = pending.pop()
            step = self.producers.get(slot)
            if step is None or (not is_folded and self.homes.get(slot, segment) is not segment):
                if not is_folded and slot not in self.embedded:
                    inputs.add(slot)
            elif (key := (step.op.position, is_folded)) not in chosen:
                chosen[key] = step, is_folded
                if not is_folded:
                    self.homes.update(dict.fromkeys(step.outputs, segment))
                first_folded = traced_inputs(step, is_folded)
                pending += [(source, index >= first_folded) for index, source in enumerate(step.inputs)]
        segment.steps, segment.inputs = [chosen[key] for key in sorted(chosen)], sorted(inputs)
        return segment
