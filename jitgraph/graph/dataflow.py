"""From a graph with state to pure steps over numbered slots. This is where the commit semantics live.

    v = Variable(1)                     slot 0 <- load v
    write = assign_add(v, 2)            slot 2 <- AssignAdd(slot 0, slot 1)
    with control_dependencies([write]):
        after = v * 10                  slot 4 <- Mul(slot 2, slot 3)
    before = v * 10                     slot 6 <- Mul(slot 0, slot 5)
                                        store v <- slot 2

Operations are taken in the order in which they were built, which is also the order in which writes apply.
"""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jitgraph.graph import errors, shapes
from jitgraph.graph.tensors import (
    Block,
    Constant,
    Control,
    Operation,
    Placeholder,
    Read,
    Storage,
    Tensor,
    Write,
    unchanged,
)


class Step(NamedTuple):
    op: Operation
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def needed(
    wanted: Iterable[Tensor | Operation],
    given: Container[Tensor],
    block: Block | None,
    seen: set[Operation] | None = None,
) -> list[Operation]:
    """The operations of `block` that `wanted` depend on, up to the tensors `given` and what was `seen` before."""
    found, seen, pending = [], set() if seen is None else seen, list(wanted)
    while pending:
        element = pending.pop()
        op = element.op if isinstance(element, Tensor) else element
        if op not in seen and op.block is block and element not in given:
            seen.add(op)
            found.append(op)
            pending += op.inputs
            pending += op.control_inputs
    return found


def _last_writes(order: Sequence[Operation], given: Container[Tensor]) -> Mapping[Read, Operation]:
    """For each read that depends on writes to its variable, the last of them."""
    read = {op.storage for op in order if isinstance(op, Read)}
    writers = [op for op in order if not read.isdisjoint(op.writes)]
    if not writers:
        return {}
    # Sets of writers are integers, with a bit for each.
    numbers = {op: number for number, op in enumerate(writers)}
    writers_of: dict[Storage, int] = collections.defaultdict(int)
    last_user = {operand: op for op in order for operand in op.operands}
    reached: dict[Operation, int] = {}
    found = {}
    for op in order:
        mask = 0
        for operand in (*[tensor.op for tensor in op.inputs if tensor not in given], *op.control_inputs):
            mask |= reached.get(operand, 0)
        if isinstance(op, Read) and (before := mask & writers_of[op.storage]):
            found[op] = writers[before.bit_length() - 1]
        if op in numbers:
            mask |= 1 << numbers[op]
            for storage in op.writes:
                writers_of[storage] |= 1 << numbers[op]
        reached[op] = mask
        for operand in op.operands:  # a mask is as long as the graph, so keeping them all would be quadratic
            if last_user[operand] is op:
                reached.pop(operand, None)
    return found


class Dataflow:
    """What one kind of run computes. The first slots hold the tensors `given`."""

    def __init__(
        self,
        wanted: Sequence[Tensor | Operation],
        given: Sequence[Tensor],
        block: Block | None,
        initialised: Container[Storage],
    ) -> None:
        self.steps: list[Step] = []
        self.constants: dict[int, np.ndarray] = {}
        self.loads: dict[Storage, int] = {}
        self.stores: dict[Storage, int] = {}
        self._given = frozenset(given)
        self._slots = {tensor: slot for slot, tensor in enumerate(given)}
        self._counter = itertools.count(len(given))
        self._written: dict[tuple[Operation, Storage], int] = {}

        ops = needed(wanted, self._given, block)
        self.unborn = self._find_unborn(ops, initialised)
        """The variables that have no value yet, and that an initial value reads. It gets their initial values."""
        self.ops = sorted(set(ops), key=operator.attrgetter("position"))
        self._last_writes = _last_writes(self.ops, self._given)
        for op in self.ops:
            for tensor, slot in zip(op.outputs, self._resolve(op)):
                self._slots.setdefault(tensor, slot)
        self.results = [self._slots[element] if isinstance(element, Tensor) else None for element in wanted]
        self.size = next(self._counter)

    def _find_unborn(self, ops: list[Operation], initialised: Container[Storage]) -> set[Storage]:
        """Also adds to `ops` what their initial values need."""
        unborn: set[Storage] = set()
        seen: set[Operation] = set()
        roots = [op.inputs[0] for op in ops if isinstance(op, Write) and op.initialises]
        while roots:
            reached = needed(roots, self._given, None, seen)
            found = [op for op in reached if isinstance(op, Storage) and op not in initialised]
            ops += reached
            unborn.update(found)
            roots = [storage.initial_value for storage in found]
        return unborn

    def _load(self, storage: Storage) -> int:
        if storage not in self.loads:
            self.loads[storage] = next(self._counter)
        return self.loads[storage]

    def _resolve(self, op: Operation) -> Sequence[int]:
        """The slots of an operation's outputs. Only an operation with work to do becomes a step."""
        if isinstance(op, Constant):
            self.constants[slot := next(self._counter)] = op.value
            return [slot]
        if isinstance(op, Placeholder) and op.outputs[0] not in self._given:
            wanted = f"{op.outputs[0].dtype.name} and shape {shapes.show(op.outputs[0].static)}"
            raise errors.InvalidArgumentError(None, op, f"feed the placeholder {op.name!r} a value of dtype {wanted}")
        if isinstance(op, Storage):
            return [self._slots[op.initial_value] if op in self.unborn else self._load(op)]
        if isinstance(op, Read) and op in self._last_writes:
            return [self._written[self._last_writes[op], op.storage]]
        if op.compute is None:
            return []
        inputs, variables = [self._slots[tensor] for tensor in op.inputs], op.writes
        if op.modifies:
            inputs[:0] = [self.stores[v] if v in self.stores else self._load(v) for v in variables]
        if op.compute is unchanged and shapes.covers(op.outputs[0].static, op.inputs[0].static):
            outputs = inputs
        else:
            count = len(op.outputs) + (len(variables) if isinstance(op, Control) else 0)  # its writes are no tensors
            outputs = [next(self._counter) for _ in range(count)]
            self.steps.append(Step(op, tuple(inputs), tuple(outputs)))
        for storage, slot in zip(variables, outputs[len(outputs) - len(variables) :]):
            self.stores[storage] = self._written[op, storage] = slot
        return outputs
