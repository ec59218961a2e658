"""Stages are grouped into kernels that run row by row, with a small ring in place of each temporary.

A kernel counts the rows of its last stage. At row `t`, an earlier stage computes its own row `t + lead`, which
is the furthest ahead that any reader looks. A strip starts early enough to fill the rings.

    blurred[y] = gray[y - 1] + gray[y] + gray[y + 1]      ->      gray has lead 1, lag -1 and a ring of 3 rows

A reader that moves at another pace, as in a resize, is fed by a group of its own, which runs as far as it needs.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler import reach, tuning
from jitgraph.compiler.index import Position, Variable
from jitgraph.compiler.loops import Buffer, HandOver, Stage

_MOST_ROWS = 1 << 28


class Timing(NamedTuple):
    """For rows `first` to `last` of the group, a stage computes its rows `first + lag` to `last + lead`."""

    lead: int = 0
    lag: int = 0
    is_cyclic: bool = False
    """Whether rows beyond either end wrap round, for readers that roll."""


class Ring(NamedTuple):
    axes: tuple[int, ...]
    """The buffer's axes that the kernel's outer loops walk. The last is the row, and the others need no room."""
    height: int
    is_cyclic: bool = False
    is_fed: bool = False
    """Whether a `Feed` fills it. Its height is then a power of two, and a parameter."""


class Feed(NamedTuple):
    group: Group
    rows: np.ndarray
    """For each row of the reader, the first and last rows of the group that it needs."""
    height: int


@dataclass(eq=False)
class Group:
    """Stages that count the same rows, the last to run first."""

    stages: dict[Stage, Timing]
    depth: int
    """How many outer variables the stages share. The last of them is the row."""
    rings: dict[Buffer, Ring] = field(default_factory=dict)
    feeds: dict[Stage, Feed] = field(default_factory=dict)
    clock: Variable = field(default_factory=lambda: Variable(_MOST_ROWS))
    """Counts rows from the earliest that a strip can start at. It numbers the slots of cyclic rings."""

    @property
    def root(self) -> Stage:
        return next(iter(self.stages))

    @property
    def warm_up(self) -> int:
        return max(lead - lag for lead, lag, _ in self.stages.values())

    def members(self) -> Iterator[tuple[Group, Stage]]:
        """Every stage in running order, those of feeds too, with the group that it is in."""
        for stage in reversed(self.stages):
            if stage in self.feeds:
                yield from self.feeds[stage].group.members()
            yield self, stage

    @property
    def ring_bytes(self) -> int:
        own = [
            ring.height * buffer.dtype.itemsize * prod(n for a, n in enumerate(buffer.shape) if a not in ring.axes)
            for buffer, ring in self.rings.items()
        ]
        return sum(own + [feed.group.ring_bytes for feed in self.feeds.values()])


def schedule(steps: list[Stage | HandOver]) -> list[Group | HandOver]:
    return _Scheduler(steps).kernels[::-1]


class _Scheduler:
    def __init__(self, steps: list[Stage | HandOver]) -> None:
        self.kernels: list[Group | HandOver] = []  # the last to run comes first
        self.turn: dict[Stage, int] = {}
        self.home: dict[Stage, Group] = {}
        self.weight: collections.Counter[int] = collections.Counter()
        self.reads: dict[Buffer, list[tuple[Stage, Position]]] = collections.defaultdict(list)
        self.handed_over: dict[object, int] = {}
        stages = [step for step in steps if isinstance(step, Stage)]
        self.writers = collections.Counter([buffer for stage in stages for buffer in stage.writes()])
        for step in reversed(steps):
            if isinstance(step, HandOver):
                self.handed_over |= dict.fromkeys(step.node.operands, len(self.kernels))
                self.kernels.append(step)
            else:
                self._place(step)

    def _place(self, stage: Stage) -> None:
        terms, buffers = [term for loop in stage.loops for term in loop.terms()], stage.writes()
        readers = {reader for buffer in buffers for reader, _ in self.reads[buffer]}
        turn = max(map(self.turn.__getitem__, readers), default=-1)
        homes = {self.home[reader] for reader in readers if self.turn[reader] == turn}
        is_movable = all(self.writers[b] == 1 and self.handed_over.get(b.node, -1) < turn for b in buffers)
        home = None
        weight = len(terms) + tuning.TERMS_A_LOOP * len(stage.loops)
        if is_movable and len(homes) == 1 and self.weight[turn] + weight <= tuning.KERNEL_TERMS:
            (group,), kernel = homes, self.kernels[turn]
            assert isinstance(kernel, Group)
            room = tuning.RING_BYTES - kernel.ring_bytes
            home = self._join(group, stage, group is kernel, room) or self._feed(group, stage, readers, room)
        if not home:
            turn, home = len(self.kernels), Group({stage: Timing()}, len(stage.outer))
            self.kernels.append(home)
        self.turn[stage], self.home[stage] = turn, home
        self.weight[turn] += weight
        for term in terms:
            if term.op == "load" and term.detail.buffer not in buffers:
                self.reads[term.detail.buffer].append((stage, term.detail.position))

    def _join(self, group: Group, stage: Stage, is_kernel: bool, room: int) -> Group | None:
        """Add a stage to a group, with rows as small as all its stages allow."""
        lowest = 1 if is_kernel and not group.feeds else group.depth
        for depth in range(min(group.depth, len(stage.outer)), lowest - 1, -1):
            trial = dataclasses.replace(group, stages=dict(group.stages), rings=dict(group.rings))
            if depth < group.depth:
                trial = Group({group.root: Timing()}, depth)
            pending = [member for member in (*group.stages, stage) if member not in trial.stages]
            if all(any(self._add(trial, member, wraps, is_kernel) for wraps in (False, True)) for member in pending):
                if trial.ring_bytes - group.ring_bytes > room:
                    return None
                group.stages, group.depth, group.rings = trial.stages, trial.depth, trial.rings
                return group
        return None

    def _rows_read(self, group: Group, stage: Stage) -> dict[Buffer, tuple[tuple[int, ...], list]] | None:
        """For each buffer of a stage, the axes that the group walks, and the group's readers with the rows they read.

        None unless each reads the batch that it is in.
        """
        shared, found = stage.outer[: group.depth], {}
        batches = [[v.extent for v in member.outer[: group.depth - 1]] for member in (stage, group.root)]
        if not 0 < group.depth <= len(stage.outer) or batches[0] != batches[1]:
            return None
        for buffer, position in stage.writes().items():
            if not all(indices.of(variable) in position for variable in shared):
                return None
            *batch, row = axes = tuple([position.index(indices.of(variable)) for variable in shared])
            reads = [(reader, at) for reader, at in self.reads[buffer] if reader in group.stages]
            if any(at[axis] != indices.of(v) for reader, at in reads for axis, v in zip(batch, reader.outer)):
                return None
            found[buffer] = axes, [(reader, at[row]) for reader, at in reads]
        return found

    def _add(self, group: Group, stage: Stage, is_cyclic: bool, is_kernel: bool) -> bool:
        rows_read = self._rows_read(group, stage)
        if not rows_read:
            return False
        extent = stage.outer[group.depth - 1].extent
        ahead, first, oldest = [], [], collections.defaultdict(list)
        for buffer, (_, reads) in rows_read.items():
            for reader, index in dict.fromkeys(reads):
                (lead, lag, wraps), row = group.stages[reader], reader.outer[group.depth - 1]
                found = reach.rolling(index, row, extent) if is_cyclic else None if wraps else reach.sliding(index, row)
                if found is None:
                    return False
                ahead.append(lead + found[1])
                first.append(lag + found[0])
                oldest[buffer].append(lead + found[0])
        timing, rings = Timing(max(ahead), min(first), is_cyclic), {}
        for buffer, (axes, reads) in rows_read.items():
            if buffer.is_temporary and len(reads) == len(self.reads[buffer]):
                rings[buffer] = Ring(axes, timing.lead - min(oldest[buffer], default=timing.lead) + 1, is_cyclic)
            elif not is_kernel or timing != Timing() or extent != group.root.outer[group.depth - 1].extent:
                return False  # a buffer that outlives the kernel needs each row computed exactly once
        if timing.lead - timing.lag >= min(tuning.RING_ROWS, max(extent // 2, 2 * tuning.CHANNELS)):
            return False
        group.stages[stage] = timing
        group.rings |= rings
        return True

    def _feed(self, group: Group, stage: Stage, readers: set[Stage], room: int) -> Group | None:
        """Start a group that feeds one stage, if the rows which that reads are known and move steadily on."""
        rows_read, reader = self._rows_read(group, stage), next(iter(readers))
        if not rows_read or len(readers) > 1 or reader in group.feeds or any(not b.is_temporary for b in rows_read):
            return None
        every = [index for _, reads in rows_read.values() for _, index in reads]
        rows = reach.listed(every, reader.outer[group.depth - 1])
        if rows is None or np.maximum(-np.diff(rows[:, 0]), 0).sum() > tuning.RING_ROWS:
            return None
        height = 1 << int(np.ptp(rows, axis=1).max()).bit_length()
        rings = {buffer: Ring(axes, height, is_fed=True) for buffer, (axes, _) in rows_read.items()}
        feeding = Group({stage: Timing()}, group.depth, rings)
        if feeding.ring_bytes > room or not rows[-1, 0] > rows[0, 0] or height > 4 * tuning.RING_ROWS:
            return None
        group.feeds[reader] = Feed(feeding, rows, height)
        return feeding
