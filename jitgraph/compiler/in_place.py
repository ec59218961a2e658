"""The last kernel writes straight into an argument, where that cannot be told from copying the result there later.

a[1:] *= 2      ->      for x < n - 1:  a[x + 1] = a[x + 1] * 2
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jitgraph.compiler.index import Index
from jitgraph.compiler.internal import is_unaligned_field
from jitgraph.compiler.loops import Access, Buffer, HandOver, Store
from jitgraph.compiler.schedule import Group
from jitgraph.ir import Node, Shape, nodes


class Write(NamedTuple):
    """A root of the graph that is not returned, but stored in a slice of an input once nothing can fail."""

    target: Node
    starts: Shape
    steps: Shape


def store_in_place(
    groups: Sequence[Group | HandOver], roots: Sequence[Node], writes: Sequence[Write]
) -> dict[Node, Node]:
    """Redirect the stores that allow it, and return their values by target. `writes` go with the last of `roots`."""
    last = groups[-1] if groups else None
    if not writes or not isinstance(last, Group) or len(last.root.loops) > 1 or last.root.loops[0].reducing:
        return {}
    (loop,) = last.root.loops
    terms = {member: member.terms() for _, stage in last.members() for member in stage.loops}
    # Tiles of a transposition overlap at the edge, where they would read what they have written.
    if loop.is_tiled or any(term.op == "check" for found in terms.values() for term in found):
        return {}
    buffers = [b for g in groups if isinstance(g, Group) for _, stage in g.members() for b in stage.writes()]
    stored = [buffer.node for buffer in buffers if not buffer.is_temporary]
    loads = [(member, term.detail) for member, found in terms.items() for term in found if term.op == "load"]
    loads = [(member, read) for member, read in loads if not read.buffer.is_temporary]
    if not set(stored).issuperset(roots) or any(isinstance(read.buffer.node, nodes.Result) for _, read in loads):
        return {}  # what kernels did not make may be a view of an input
    own = {store.access.buffer.node: number for number, store in enumerate(loop.stores)}
    targets, redirected = [write.target for write in writes], dict[Node, Node]()
    for (target, starts, steps), value in zip(writes, roots[-len(writes) :]):
        is_regular = value.dtype == target.dtype and not is_unaligned_field(target)
        if value in own and is_regular and targets.count(target) == roots.count(value) == stored.count(value) == 1:
            store = loop.stores[own[value]]
            place = tuple(map(Index.scaled, store.access.position, steps, starts))
            reads = [(member, read) for member, read in loads if read.buffer.node is target]
            if all(member is loop and read.position == place for member, read in reads):
                buffer = reads[0][1].buffer if reads else Buffer.whole(target)
                loop.stores[own[value]] = Store(Access(buffer, place), store.value)
                redirected[target] = value
    return redirected
