"""A group of stages as the Python source of one kernel.

A kernel does units `first` to `last` of its work: rows, or for a single long row, vectors.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import prefetch, tuning
from jitgraph.compiler.accesses import Statements
from jitgraph.compiler.index import Variable
from jitgraph.compiler.layout import Layout
from jitgraph.compiler.loops import Buffer
from jitgraph.compiler.nests import for_loop, indented, write_nest
from jitgraph.compiler.schedule import Feed, Group
from jitgraph.compiler.signature import Signature
from jitgraph.compiler.vectorise import Nest, vectorise
from jitgraph.ir import build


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


class _Emitter:
    def __init__(self, group: Group, layouts: dict[Buffer, Layout], target: tuning.Target) -> None:
        self.group, self.layouts, self.target = group, layouts, target
        self.nests = vectorise(group, layouts, target)
        self.signature = Signature()
        self.names: dict[Variable, str] = {}
        self.next_rows = prefetch.NextRows(group, self.nests)
        self.before_rows: list[str] = []
        self.can_fail = False

    def kernel(self) -> Kernel:
        root = self.nests[self.group.root.loops[0]]
        shared = root.loop.outer if len(self.nests) == 1 else root.loop.outer[: self.group.depth]
        lane, extents = root.loop.lane, [variable.extent for variable in shared]
        if (
            len(self.nests) == 1
            and lane
            and lane not in root.loop.reducing
            and (not shared or lane.extent > tuning.LONG_ROW)
        ):
            extents.append(lane.extent // root.lanes)
            self._name_batch(shared)
            body = self._nest(root, len(shared), is_chunked=True)
        else:
            body = self._rows(len(shared)) if shared else self._nest(root, 0)
        body = ["failed = 0", *self._batches(extents, body), "return failed"]
        return Kernel(
            "\n".join(self.signature.header() + indented(body)) + "\n",
            list(self.signature.arrays),
            self.signature.packed_numbers(),
            [(name, value) for name, _, value in self.signature.numbers],
            prod(extents),
            _warm_up(self.group),
            sum(nest.work for nest in self.nests.values()),
            self.signature.scratch_bytes,
            self.can_fail,
            self.group,
        )

    def _name_batch(self, variables: list[Variable]) -> None:
        self.names |= {variable: f"batch{number}" for number, variable in enumerate(variables)}

    def _batches(self, extents: list[int], body: list[str]) -> list[str]:
        """Run `body` from `top` to `bottom` for each batch that the strip touches."""
        if len(extents) < 2:
            return ["top, bottom = first, last"] * len(extents) + body
        *batch, height = [self.signature.integer("extent", extent) for extent in extents[1:]]
        lines = [f"batch0, top = quotient(first, {height}), modulo(first, {height})"]
        for number, extent in reversed(list(enumerate(batch, 1))):
            lines.append(f"batch0, batch{number} = quotient(batch0, {extent}), modulo(batch0, {extent})")
        lines += [f"bottom = min({height}, top + last - first)", "first += bottom - top"]
        return ["while first < last:", *indented(lines + body)]

    def _rows(self, depth: int) -> list[str]:
        body, warm_up = self._stages(self.group, depth, "t", "top"), self.group.warm_up
        body = self.next_rows.locate(self.signature) + body
        return self.before_rows + for_loop("t", f"top - {warm_up}" if warm_up else "top", "bottom", 1, body)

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
                conditions.append(f"within({name}, {self.signature.extent(row)})")
            if name != t:
                ahead = str(lead) if abs(lead) <= tuning.SHORT_AXIS else self.signature.integer("lead", lead)
                lines.append(
                    f"{name} = ({t} + {ahead}) % {self.signature.extent(row)}"
                    if is_cyclic
                    else f"{name} = {t} + {ahead}"
                )
            lines += [f"if {' and '.join(conditions)}:", *indented(body)] if conditions else body
        return lines

    def _feed(self, feed: Feed, depth: int, row: str) -> list[str]:
        """Run a group until its ring holds what a row needs. It starts afresh if that is behind it, or far ahead."""
        table = self.signature.array(Buffer.whole(build.constant(feed.rows)), "table")
        tile, warm_up = self.signature.pattern(1, 0, (0,), False), feed.group.warm_up
        low, high, t, top = map(self.signature.fresh, ("low", "high", "t", "top"))
        height = self.signature.integer("height", feed.height)
        self.before_rows.append(f"{t} = {top} = {1 << 62}")
        return [
            f"{low}, {high} = integer(load({table}, 2 * {row}, {tile})), integer(load({table}, 2 * {row} + 1, {tile}))",
            f"if {low} < max({top}, {t} - {height}) or {low} > {t} + {warm_up}:",
            f"    {t}, {top} = {low} - {warm_up}, {low}",
            f"while {t} <= {high}:",
            *indented([*self._stages(feed.group, depth, t, top), f"{t} += 1"]),
        ]

    def _nest(self, nest: Nest, depth: int, is_chunked: bool = False) -> list[str]:
        loops = nest.loop.nesting[depth:]
        for variable in loops:
            self.names[variable] = self.signature.fresh("x" if variable is nest.loop.lane else "k")
        statements = Statements(nest, self.names, loops, self.signature, self.layouts, self.target)
        self.can_fail |= statements.checks
        if len(self.group.stages) == 1 and not self.group.feeds:
            prefetch.ahead(statements)
        else:
            self.next_rows.ask(statements)
        return write_nest(statements, is_chunked)
