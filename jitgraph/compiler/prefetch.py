"""A kernel of several stages fetches its next rows while it computes, rather than waiting for them afterwards.

Such a kernel touches memory in bursts, one stage reading and another writing, which defeats the CPU's own
prefetcher. So each of its heavier loops asks for a share of the next row of every large array.
"""

from __future__ import annotations

from typing import NamedTuple

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.loops import Buffer, Loop
from jitgraph.compiler.schedule import Group
from jitgraph.compiler.vectorise import Nest, work

RATE_BITS = 8


class Stream(NamedTuple):
    """At the kernel's row `t`, the row to fetch starts at `start + pitches @ (*batch, t)`."""

    buffer: Buffer
    start: int
    pitches: list[int]
    length: int


class Share(NamedTuple):
    """At lane `x`, a loop fetches `count` elements from `start + (x * rate >> RATE_BITS)` in the stream's row."""

    stream: int
    start: int
    rate: int
    count: int  # type: ignore[assignment]


def prefetches(group: Group, nests: dict[Loop, Nest]) -> tuple[list[Stream], dict[Nest, list[Share]]]:
    main = {stage: nests[stage.loops[0]] for stage in reversed(group.stages)}
    rows = {stage: nest for stage, nest in main.items() if nest.loop.lane and len(nest.loop.outer) == group.depth}
    if len(main) < 2 or not rows:
        return [], {}
    furthest: dict[Buffer, Stream] = {}
    for stage, nest in rows.items():
        for buffer, flat, _ in nest.addresses.values():
            stream = None if buffer.strides is None else _stream(buffer, flat, nest.loop, group.stages[stage].lead)
            if stream and (buffer not in furthest or stream.start > furthest[buffer].start):
                furthest[buffer] = stream
    streams = list(furthest.values())[: tuning.PREFETCHED_ARRAYS]
    # Work for each element of a row, so that the choice does not change with the size.
    weights = {nest: work(nest) // nest.loop.lane.extent // nest.loop.outer[-1].extent for nest in rows.values()}  # type: ignore[union-attr]
    hosts = [nest for nest, weight in weights.items() if 3 * weight >= max(weights.values())]
    shares: dict[Nest, list[Share]] = {}
    for place, nest in enumerate(hosts):
        assert nest.loop.lane
        for number, (_, _, _, length) in enumerate(streams):
            ratio = length / nest.loop.lane.extent
            count = -(-min(max(round(ratio), 1), tuning.CHANNELS) * nest.lanes // len(hosts))
            share = Share(number, length * place // len(hosts), int(ratio / len(hosts) * 2**RATE_BITS), count)
            shares.setdefault(nest, []).append(share)
    return streams, shares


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
