"""A group of stages as the Python source of one kernel.

A kernel does units `first` to `last` of its work: rows, or for a single long row, vectors. The last vector of a
row overlaps the one before it, so that no loop needs a remainder and no access passes the end.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.accesses import Statements, is_streamed
from jitgraph.compiler.expressions import Code
from jitgraph.compiler.folds import Fold
from jitgraph.compiler.index import Variable
from jitgraph.compiler.loops import Buffer
from jitgraph.compiler.prefetch import RATE_BITS, prefetches
from jitgraph.compiler.schedule import Feed, Group
from jitgraph.compiler.signature import Signature
from jitgraph.compiler.vectorise import Layout, Nest, vectorise, work
from jitgraph.ir import build, nodes

_LONG_ROW = 1 << 14


class Kernel(NamedTuple):
    source: str
    buffers: list[Buffer]
    """The arrays that it takes, in order."""
    numbers: bytes
    """Its other arguments, packed."""
    arguments: list[tuple[str, np.generic]]
    units: int
    warm_up: int
    """The extra units that each strip computes."""
    work: int
    scratch_bytes: int
    """For each thread."""
    can_fail: bool
    group: Group


def emit(group: Group, layouts: dict[Buffer, Layout], target: tuning.Target) -> Kernel:
    return _Emitter(group, layouts, target).kernel()


def _warm_up(group: Group) -> int:
    """A feed's rows count in proportion to how many of them go into one of the reader's."""
    fed = [(_warm_up(g) + height // 2) * len(rows) // int(np.ptp(rows) + 1) for g, rows, height in group.feeds.values()]
    return group.warm_up + max(fed, default=0)


def _indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


class _Emitter:
    def __init__(self, group: Group, layouts: dict[Buffer, Layout], target: tuning.Target) -> None:
        self.group, self.layouts, self.target = group, layouts, target
        self.nests = vectorise(group, layouts, target)
        self.signature = Signature()
        self.names: dict[Variable, str] = {}
        self.streams, self.shares = prefetches(group, self.nests)
        self.before_rows: list[str] = []
        self.can_fail = False

    def kernel(self) -> Kernel:
        root = self.nests[self.group.root.loops[0]]
        shared = root.loop.outer if len(self.nests) == 1 else root.loop.outer[: self.group.depth]
        lane, extents = root.loop.lane, [variable.extent for variable in shared]
        if len(self.nests) == 1 and lane and lane not in root.loop.reducing and (not shared or lane.extent > _LONG_ROW):
            extents.append(lane.extent // root.lanes)
            self._name_batch(shared)
            body = self._nest(root, len(shared), is_chunked=True)
        else:
            body = self._rows(len(shared)) if shared else self._nest(root, 0)
        body = ["failed = 0", *self._batches(extents, body), "return failed"]
        return Kernel(
            "\n".join(self.signature.header() + _indented(body)) + "\n",
            list(self.signature.arrays),
            self.signature.packed_numbers(),
            [(name, value) for name, _, value in self.signature.numbers],
            prod(extents),
            _warm_up(self.group),
            sum(map(work, self.nests.values())),
            self.signature.scratch_bytes,
            self.can_fail,
            self.group,
        )

    def _name_batch(self, variables: list[Variable]) -> None:
        self.names |= {variable: f"batch{number}" for number, variable in enumerate(variables)}

    def _extent(self, variable: Variable) -> str:
        if variable.extent <= tuning.CHANNELS:
            return str(variable.extent)
        return self.signature.integer("extent", variable.extent, variable)

    def _batches(self, extents: list[int], body: list[str]) -> list[str]:
        """Run `body` from `top` to `bottom` for each batch that the strip touches."""
        if len(extents) < 2:
            return ["top, bottom = first, last"] * len(extents) + body
        *batch, height = [self.signature.integer("extent", extent) for extent in extents[1:]]
        lines = [f"batch0, top = quotient(first, {height}), modulo(first, {height})"]
        for number, extent in reversed(list(enumerate(batch, 1))):
            lines.append(f"batch0, batch{number} = quotient(batch0, {extent}), modulo(batch0, {extent})")
        lines += [f"bottom = min({height}, top + last - first)", "first += bottom - top"]
        return ["while first < last:", *_indented(lines + body)]

    def _rows(self, depth: int) -> list[str]:
        body, warm_up = self._stages(self.group, depth, "t", "top"), self.group.warm_up
        for number, (buffer, start, pitches, _) in enumerate(self.streams):
            # What is streamed out must not be fetched, so all its requests go to the first row.
            factor = int(not (buffer in self.group.root.writes() and is_streamed(buffer)))
            counters = [f"batch{place}" for place in range(depth - 1)] + ["t"]
            terms = [f"{self.signature.integer('pitch', pitch * factor)} * {c}" for pitch, c in zip(pitches, counters)]
            body.insert(
                number, f"ahead{number} = {' + '.join([*terms, self.signature.integer('start', start * factor)])}"
            )
        return self.before_rows + _for("t", f"top - {warm_up}" if warm_up else "top", "bottom", 1, body)

    def _stages(self, group: Group, depth: int, t: str, top: str) -> list[str]:
        """What a group does at its row `t`, in a strip that began at `top`."""
        lines, warm_up = [], group.warm_up
        if any(timing.is_cyclic for timing in group.stages.values()):
            self.names[group.clock] = self.signature.fresh("clock")
            lines.append(f"{self.names[group.clock]} = {t} + {warm_up}")
        for stage, (lead, lag, is_cyclic) in reversed(group.stages.items()):
            nests = [self.nests[loop] for loop in stage.loops]
            *batch, row = nests[0].loop.outer[:depth]
            self._name_batch(batch)
            self.names[row] = name = self.signature.fresh("y") if lead or is_cyclic else t
            body = self._feed(group.feeds[stage], depth, name) if stage in group.feeds else []
            body += [line for nest in nests for line in self._nest(nest, depth)]
            conditions = [f"{t} >= {top} - {lead - lag}".removesuffix(" - 0")] * (lead - lag < warm_up)
            if stage is not group.root and not is_cyclic:
                conditions.append(f"within({name}, {self._extent(row)})")
            if name != t:
                ahead = str(lead) if abs(lead) <= tuning.SHORT_AXIS else self.signature.integer("lead", lead)
                lines.append(
                    f"{name} = ({t} + {ahead}) % {self._extent(row)}" if is_cyclic else f"{name} = {t} + {ahead}"
                )
            lines += [f"if {' and '.join(conditions)}:", *_indented(body)] if conditions else body
        return lines

    def _feed(self, feed: Feed, depth: int, row: str) -> list[str]:
        """Run a group until its ring holds what a row needs. It starts afresh if that is behind it, or far ahead."""
        table = self.signature.array(Buffer(build.constant(feed.rows), feed.rows.shape, (2, 1)), "table")
        tile, warm_up = self.signature.pattern(1, 0, (0,), False), feed.group.warm_up
        low, high, t, top = map(self.signature.fresh, ("low", "high", "t", "top"))
        height = self.signature.integer("height", feed.height)
        self.before_rows.append(f"{t} = {top} = {1 << 62}")
        return [
            f"{low}, {high} = integer(load({table}, 2 * {row}, {tile})), integer(load({table}, 2 * {row} + 1, {tile}))",
            f"if {low} < max({top}, {t} - {height}) or {low} > {t} + {warm_up}:",
            f"    {t}, {top} = {low} - {warm_up}, {low}",
            f"while {t} <= {high}:",
            *_indented([*self._stages(feed.group, depth, t, top), f"{t} += 1"]),
        ]

    def _nest(self, nest: Nest, depth: int, is_chunked: bool = False) -> list[str]:
        loop = nest.loop
        loops = loop.nesting[depth:]
        for variable in loops:
            self.names[variable] = self.signature.fresh("x" if variable is loop.lane else "k")
        statements = Statements(nest, self.names, loops, self.signature, self.layouts, self.target)
        self.can_fail |= statements.checks
        kept = len([variable for variable in loops if variable not in loop.reducing])
        folds = [Fold(store, nest, statements) for store in loop.stores] if loop.reducing else []
        values = [fold.result for fold in folds] or [statements.stored(store.value) for store in loop.stores]
        overlap, skew = "", None
        if any(
            isinstance(store.access.buffer.node, nodes.Input) and store.access.buffer.strides is not None
            for store in loop.stores
        ):
            # Writing in place: every load comes before any store, and no lane may be computed twice.
            values = [statements.bind(statements.value(store.value)) for store in loop.stores]
            overlap = statements.overlap if nest.lanes > 1 else ""
        elif not is_chunked:
            skew = statements.skew(loop.stores[0].access)
        stores = [
            line
            for s, value in zip(loop.stores, values)
            if value
            for line in statements.store(s.access, value, overlap)
        ]
        if len(self.group.stages) == 1 and not self.group.feeds:
            statements.prefetch_ahead()
        for number, start, rate, count in self.shares.get(nest, ()):
            array, x = statements.array(self.streams[number].buffer), self.names[loop.lane]  # type: ignore[index]
            place = f"{self.signature.integer('start', start)} + ({x} * {self.signature.integer('rate', rate)} >> {RATE_BITS})"
            statements.levels[statements.depth[loop.lane]].append(
                f"prefetch({array}, ahead{number} + {place}, {count})"
            )  # type: ignore[index]
        body = [line for fold in folds for line in fold.step]
        for level in range(len(loops), -1, -1):
            if level == kept:
                body = [line for fold in folds for line in fold.start] + body + stores
            body = statements.levels[level] + body
            if level:
                body = self._loop(nest, loops[level - 1], body, folds * (level == len(loops)), is_chunked, skew)
        return body

    def _loop(
        self, nest: Nest, variable: Variable, body: list[str], folds: list[Fold], is_chunked: bool, skew: Code | None
    ) -> list[str]:
        name, extent = self.names[variable], self._extent(variable)
        step = nest.lanes if variable is nest.loop.lane else 1
        start, stop, lines, position = "0", extent, [], f"{name}_step"
        if is_chunked and variable is nest.loop.lane:
            start, stop = f"{step} * top", "stop"
            lines.append(f"stop = {step} * bottom if {step} * (bottom + 1) <= {extent} else {extent}")
        elif skew and step > 1:
            start, position = f"-{skew.text}", f"max({position}, 0)"
        elif nest.loop.block and variable is nest.loop.block.variable:
            run, size = self.names[nest.loop.block.run], self.signature.integer("block", nest.loop.block.size)
            start, extent = f"{size} * {run}", self.signature.fresh("stop")
            lines.append(f"{extent} = {start} + {size} if {start} + 2 * {size} <= {stop} else {stop}")
            stop = extent
        counter = f"{name}_step" if step > 1 else name
        if step > 1:
            body = [f"{name} = min({position}, {extent} - {step})", *body]
        blocked = [fold for fold in folds if len(fold.parts) > 1]
        for level in range(len(blocked[0].parts) - 1 if blocked else 0, 0, -1):
            run, size = f"{name}_run{level}", step * blocked[0].run
            body = [
                *[f"{fold.parts[level]} = {fold.identity}" for fold in blocked],
                *_for(counter, run, f"min({run} + {size}, {stop})", step, body),
                *[f"{fold.parts[level - 1]} = {fold.parts[level - 1]} + {fold.parts[level]}" for fold in blocked],
            ]
            counter, step = run, size
        return lines + _for(counter, start, stop, step, body)


def _for(counter: str, start: str, stop: str, step: int, body: list[str]) -> list[str]:
    return [f"for {counter} in range({start}, {stop}{f', {step}' * (step > 1)}):", *_indented(body)]
