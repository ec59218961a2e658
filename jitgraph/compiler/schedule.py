"""Stages are grouped into kernels that run row by row, with a small ring in place of each temporary.

A kernel counts the rows of its last stage. At row `t`, an earlier stage computes its own row `t + lead`, which
is the furthest ahead that any reader looks. A strip starts early enough to fill the rings.

    blurred[y] = gray[y - 1] + gray[y] + gray[y + 1]      ->      gray has lead 1, lag -1 and a ring of 3 rows
"""

from __future__ import annotations

import collections
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.index import Index, Variable
from jitgraph.compiler.loops import Access, Buffer, HandOver, Stage


class Timing(NamedTuple):
    """For rows `first` to `last` of the kernel, a stage computes its rows `first + lag` to `last + lead`."""

    lead: int
    lag: int
    is_cyclic: bool = False
    """Whether rows beyond either end wrap round, for readers that roll."""


class Ring(NamedTuple):
    axes: tuple[int, ...]
    """The buffer's axes that the kernel's outer loops walk. The last is the row, and the others need no room."""
    height: int
    is_cyclic: bool


@dataclass(eq=False)
class Group:
    """The stages of one kernel, the last to run first."""

    stages: dict[Stage, Timing]
    depth: int
    """How many outer variables the stages share. The last of them is the row."""
    rings: dict[Buffer, Ring] = field(default_factory=dict)
    clock: Variable = field(default_factory=lambda: Variable(1 << 62))
    """Counts rows from the earliest that a strip can start at. It numbers the slots of cyclic rings."""

    @property
    def root(self) -> Stage:
        return next(iter(self.stages))

    @property
    def warm_up(self) -> int:
        return max(lead - lag for lead, lag, _ in self.stages.values())

    @property
    def ring_bytes(self) -> int:
        return sum(
            ring.height * buffer.dtype.itemsize * prod(n for a, n in enumerate(buffer.shape) if a not in ring.axes)
            for buffer, ring in self.rings.items()
        )


def schedule(steps: list[Stage | HandOver]) -> list[Group | HandOver]:
    return _Scheduler(steps).groups[::-1]


class _Scheduler:
    def __init__(self, steps: list[Stage | HandOver]) -> None:
        self.groups: list[Group | HandOver] = []  # the last to run comes first
        self.turn: dict[Stage, int] = {}
        self.weight: dict[Stage, int] = {}
        self.reads: dict[Buffer, list[tuple[Stage, Access]]] = collections.defaultdict(list)
        self.handed_over: dict[object, int] = {}
        stages = [step for step in steps if isinstance(step, Stage)]
        self.writers = collections.Counter([b for stage in stages for b in {w.buffer for w in stage.writes()}])
        for step in reversed(steps):
            if isinstance(step, HandOver):
                self.handed_over |= dict.fromkeys(step.node.operands, len(self.groups))
                self.groups.append(step)
            else:
                self._place(step)

    def _place(self, stage: Stage) -> None:
        terms = [term for loop in stage.loops for term in loop.terms()]
        self.weight[stage] = len(terms)
        buffers = {write.buffer for write in stage.writes()}
        turn = max([self.turn[reader] for buffer in buffers for reader, _ in self.reads[buffer]], default=-1)
        movable = all(self.writers[b] == 1 and self.handed_over.get(b.node, -1) < turn for b in buffers)
        group = self.groups[turn] if movable else None
        if isinstance(group, Group) and (joined := self._joined(group, stage)):
            self.groups[turn] = joined
        else:
            turn = len(self.groups)
            self.groups.append(Group({stage: Timing(0, 0)}, len(stage.outer)))
        self.turn[stage] = turn
        for term in terms:
            if term.op == "load" and term.detail.buffer not in buffers:
                self.reads[term.detail.buffer].append((stage, term.detail))

    def _joined(self, group: Group, stage: Stage) -> Group | None:
        """The group with one more stage, with rows as small as all its stages allow."""
        if sum(self.weight[member] for member in (*group.stages, stage)) > tuning.KERNEL_TERMS:
            return None
        for depth in range(min(group.depth, len(stage.outer)), 0, -1):
            same = depth == group.depth
            trial = (
                Group(dict(group.stages), depth, dict(group.rings))
                if same
                else Group({group.root: Timing(0, 0)}, depth)
            )
            pending = [member for member in (*group.stages, stage) if member not in trial.stages]
            if all(self._add(trial, member, False) or self._add(trial, member, True) for member in pending):
                return trial if trial.ring_bytes <= tuning.RING_BYTES else None
        return None

    def _add(self, group: Group, stage: Stage, is_cyclic: bool) -> bool:
        shared = stage.outer[: group.depth]
        extents, root_extents = [v.extent for v in shared], [v.extent for v in group.root.outer[: group.depth]]
        if extents[:-1] != root_extents[:-1]:
            return False
        axes: dict[Buffer, tuple[int, ...]] = {}
        windows: dict[Buffer, list[tuple[int, int, int]]] = {}  # the furthest ahead, the oldest, the first ever
        for buffer, position in stage.writes():
            if buffer in axes:
                continue
            if not all(indices.of(variable) in position for variable in shared):
                return False
            *batch, row = axes[buffer] = tuple([position.index(indices.of(variable)) for variable in shared])
            windows[buffer] = []
            for reader, (_, at) in self.reads[buffer]:
                if reader in group.stages:
                    (lead, lag, wraps), own = group.stages[reader], reader.outer[group.depth - 1]
                    reach = _roll(at[row], own, extents[-1]) if is_cyclic else None if wraps else _reach(at[row], own)
                    if reach is None or any(at[axis] != indices.of(v) for axis, v in zip(batch, reader.outer)):
                        return False
                    windows[buffer].append((lead + reach[1], lead + reach[0], lag + reach[0]))
        every = [window for found in windows.values() for window in found]
        timing = Timing(max(window[0] for window in every), min(window[2] for window in every), is_cyclic)
        rings = {}
        for buffer, found in windows.items():
            if buffer.strides is None and len(found) == len(self.reads[buffer]):
                height = timing.lead - min([window[1] for window in found], default=timing.lead) + 1
                rings[buffer] = Ring(axes[buffer], height, is_cyclic)
            elif timing != Timing(0, 0) or extents != root_extents:
                return False  # a buffer that outlives the kernel needs each row computed exactly once
        if timing.lead - timing.lag >= min(tuning.RING_ROWS, max(extents[-1] - 1, 2 * tuning.CHANNELS)):
            return False
        group.stages[stage] = timing
        group.rings |= rings
        return True


def roll_of(index: Index, row: Variable) -> int:
    """The shift of an index that is `(row + shift) % row.extent`, taken the short way round."""
    return (int(indices.evaluate(index, {row: 0})) + row.extent // 2) % row.extent - row.extent // 2


def _roll(index: Index, row: Variable, extent: int) -> tuple[int, int] | None:
    if row.extent != extent or index.variables != row.variables or index.lookups:
        return None
    shift = roll_of(index, row)
    return (shift, shift) if index == indices.remainder(indices.of(row).shifted(shift), extent) else None


def _reach(index: Index, row: Variable) -> tuple[int, int] | None:
    """The least and the greatest of `index - row`, unless that depends on data."""
    distance = indices.combine([(index, 1), (indices.of(row), -1)])
    if distance.is_linear:
        return distance.bounds
    variables = list(distance.variables)
    if distance.lookups or prod([variable.extent for variable in variables]) > 1 << 22:
        return None
    values = indices.evaluate(distance, dict(zip(variables, np.ix_(*[np.arange(v.extent) for v in variables]))))
    return int(values.min()), int(values.max())
