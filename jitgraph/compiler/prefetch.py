"""Kernels ask for memory before they need it, wherever the CPU's own prefetcher would not."""

from __future__ import annotations

from typing import NamedTuple

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.accesses import Statements, is_streamed
from jitgraph.compiler.layout import Address
from jitgraph.compiler.loops import Buffer, Loop
from jitgraph.compiler.schedule import Group
from jitgraph.compiler.signature import Signature
from jitgraph.compiler.vectorise import Nest

_RATE_BITS = 8
_HEAVY = 7  # work for each byte moved, beyond which the CPU cannot look far enough ahead by itself


def ahead(statements: Statements) -> None:
    """A kernel of one stage asks for what lies some way on. Only light work on one long run needs no help."""
    nest, furthest = statements.nest, dict[Buffer, Address]()
    rows, folded = nest.loop.outer, set(nest.loop.reducing) - statements.in_tile
    is_heavy = nest.work > _HEAVY * nest.loop.size * sum([a.buffer.dtype.itemsize for a in nest.addresses.values()])
    for address in sorted(nest.addresses.values(), key=lambda address: address.flat.offset):
        stride, variables = statements.stride(address), address.flat.variables
        is_walked = 0 < abs(stride) <= tuning.SHORT_AXIS and not address.flat.lookups and nest.lanes > 4
        moves_on = not variables.isdisjoint(rows) if rows else is_heavy or stride != 1
        if is_walked and moves_on and variables.isdisjoint(folded):
            furthest[address.buffer] = address
    for buffer, address in list(furthest.items())[: tuning.PREFETCHED_ARRAYS]:
        place = f"{statements.offset(address).text} + {tuning.PREFETCHED_AHEAD // buffer.dtype.itemsize}"
        line = f"prefetch({statements.array(buffer)}, {place}, {abs(statements.stride(address)) * nest.lanes})"
        if buffer not in nest.written:
            statements.in_lanes.append(line)
        elif statements.may_stream(address):
            statements.in_lanes.extend([f"if not {statements.streams(buffer)}:", f"    {line}"])


class Stream(NamedTuple):
    """At the kernel's row `t`, the row to fetch starts at `start + pitches @ (*batch, t)`."""

    buffer: Buffer
    start: int
    pitches: list[int]
    length: int


class NextRows:
    """A kernel of several stages touches memory in bursts, one stage reading and another writing.

    So each of its heavier loops asks for a share of the next row of every large array, while it computes.
    """

    def __init__(self, group: Group, nests: dict[Loop, Nest]) -> None:
        self.group, furthest, weights = group, dict[Buffer, Stream](), {}
        self.last = nests[group.root.loops[0]]
        for stage, timing in reversed(group.stages.items()) if len(group.stages) > 1 else ():
            nest = nests[stage.loops[0]]
            if nest.loop.lane and len(nest.loop.outer) == group.depth:
                # For each element of a row, so that the choice does not change with the size.
                weights[nest] = nest.work // nest.loop.lane.extent // nest.loop.outer[-1].extent
                for buffer, flat, _ in nest.addresses.values():
                    stream = None if buffer.is_temporary else _stream(buffer, flat, nest.loop, timing.lead)
                    if stream and (buffer not in furthest or stream.start > furthest[buffer].start):
                        furthest[buffer] = stream
        self.streams = list(furthest.values())[: tuning.PREFETCHED_ARRAYS]
        self.hosts = [nest for nest, weight in weights.items() if 3 * weight >= max(weights.values())]

    def locate(self, signature: Signature) -> list[str]:
        """The lines that find the rows to fetch at row `t`."""
        lines, counters = [], [f"batch{place}" for place in range(self.group.depth - 1)] + ["t"]
        for number, (buffer, start, pitches, _) in enumerate(self.streams):
            # What is streamed out must not be fetched, so all its requests go to the first row.
            moves = not (buffer in self.group.root.writes() and is_streamed(buffer, self.last))
            terms = [f"{signature.integer('pitch', pitch * moves)} * {name}" for pitch, name in zip(pitches, counters)]
            lines.append(f"ahead{number} = {' + '.join([*terms, signature.integer('start', start * moves)])}")
        return lines

    def ask(self, statements: Statements) -> None:
        nest, signature, shares = statements.nest, statements.signature, len(self.hosts)
        for number, (buffer, _, _, length) in enumerate(self.streams if nest in self.hosts else ()):
            assert nest.loop.lane
            ratio = length / nest.loop.lane.extent
            start = signature.integer("start", length * self.hosts.index(nest) // shares)
            rate = signature.integer("rate", int(ratio / shares * 2**_RATE_BITS))
            place = f"ahead{number} + {start} + ({statements.names[nest.loop.lane]} * {rate} >> {_RATE_BITS})"
            count = -(-min(max(round(ratio), 1), tuning.CHANNELS) * nest.lanes // shares)
            statements.in_lanes.append(f"prefetch({statements.array(buffer)}, {place}, {count})")


def _stream(buffer: Buffer, flat: indices.Index, loop: Loop, lead: int) -> Stream | None:
    """An access as a straight line through the middle of the array, where no boundary bends it."""
    assert loop.lane
    stride, row = dict(flat.terms).get(loop.lane, 0), loop.outer[-1]
    if flat.lookups or not 0 < stride <= tuning.CHANNELS or row not in flat.variables:
        return None
    middle = dict.fromkeys(flat.variables, 0) | {row: row.extent // 2}
    here = int(indices.evaluate(flat, middle))
    pitches = [int(indices.evaluate(flat, middle | {v: middle.get(v, 0) + 1})) - here for v in loop.outer]
    return Stream(buffer, here + pitches[-1] * (lead + 1 - row.extent // 2), pitches, stride * loop.lane.extent)
