"""Each loop gets flat addresses, as few levels as they allow, and the shape of its vectors.

    for y < h, x < w, c < 3:  out[y, x, c] = 2 * a[y, x, c]      ->      for i < 3 * h * w, 32 lanes:  out[i] = 2 * a[i]

A value in a vector loop is a tile of lanes by channels. Its channels are either interleaved, as pixels are in
memory, or planar, with a vector each. The loop takes whichever needs fewer shuffles.
"""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from math import prod

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.index import Index, Lookup, Operation, Variable
from jitgraph.compiler.layout import Address, Layout, address_of, lay_out, layout_of
from jitgraph.compiler.loops import Access, Buffer, Loop, Term
from jitgraph.compiler.schedule import Group
from jitgraph.ops import OPS

_FREE, _GATHER_WORK = ("number", "same"), 32
_SHORT_LANES = (32, 16, 8, 4, 1)


@dataclass(eq=False)
class Nest:
    """A loop as it will be written."""

    loop: Loop
    terms: list[Term]
    addresses: dict[Access, Address]
    read: set[Buffer]
    written: set[Buffer]
    """These two cover every nest of the kernel."""
    lanes: int = 1
    interleaved: bool = False

    @functools.cached_property
    def work(self) -> int:
        """An estimate of its time, in instructions weighted by the bytes that they handle."""
        cost = sum([(OPS[t.op].cost if t.op in OPS else t.op not in _FREE) * t.dtype.itemsize for t in self.terms])
        for address in self.addresses.values():
            is_scattered = any(
                isinstance(atom, Lookup) and self.loop.lane in atom.variables for atom, _ in address.flat.terms
            )
            cost += 2 * address.buffer.dtype.itemsize + _GATHER_WORK * is_scattered
        return self.loop.size * cost * (1 if self.lanes > 4 else 8)

    @functools.cached_property
    def channel_values(self) -> list[dict[Variable, int]]:
        channels = self.loop.channels
        return [dict(zip(channels, values)) for values in itertools.product(*[range(c.extent) for c in channels])]


def vectorise(kernel: Group, layouts: dict[Buffer, Layout], target: tuning.Target) -> dict[Loop, Nest]:
    """The nest for each loop of a group. It adds the layouts of the buffers that the group writes."""
    nests = {}
    loops = {loop: (group, stage) for group, stage in kernel.members() for loop in stage.loops}
    read: set[Buffer] = set()
    written = {buffer for _, stage in kernel.members() for buffer in stage.writes()}
    for loop, (group, stage) in loops.items():
        terms = loop.terms()
        interleaved = _prefers_interleaved(loop, terms, layouts)
        for store in loop.stores:
            buffer = store.access.buffer
            if buffer not in layouts and buffer.is_temporary:
                layouts[buffer] = lay_out(loop, store.access, group.rings.get(buffer), interleaved)
        loads = [term.detail for term in terms if term.op == "load"]
        read.update([access.buffer for access in loads], [s.access.buffer for s in loop.stores if s.fold == "count"])
        accesses = loads + [store.access for store in loop.stores]
        addresses = {access: address_of(group, stage, loop, access, layouts) for access in accesses}
        nest = nests[loop] = Nest(loop, terms, addresses, read, written)
        _collapse(nest, group.depth if len(loops) > 1 else 0)
        nest.interleaved = interleaved and bool(nest.loop.channels)
    # One width serves the kernel's main loops, or rows of nearly equal length would multiply its variants.
    main = [nests[stage.loops[0]].loop for _, stage in kernel.members()]
    extents = [loop.lane.extent for loop in main if loop.lane]
    for nest in nests.values():
        if nest.loop.lane:
            own = nest.loop.lane.extent
            extent = min([own] + [other for other in extents if 2 * other > own])
            widest = _widest(nest, target)
            nest.lanes = next(lanes for lanes in (widest, *_SHORT_LANES) if lanes <= min(extent, widest))
    return nests


def _prefers_interleaved(loop: Loop, terms: list[Term], layouts: dict[Buffer, Layout]) -> bool:
    if not loop.channels or not loop.lane:
        return True
    if loop.is_tiled:
        return _transposes_last(loop, terms, layouts)
    channels, count = set(loop.channels), prod([channel.extent for channel in loop.channels])
    score = 0  # the bytes that planar order would shuffle, less those that interleaved order would
    varying: dict[Term, set[str]] = {}

    def weigh(access: Access) -> set[str]:
        nonlocal score
        used = indices.variables_of(access.position)
        kinds = {kind for kind, holds in (("lane", loop.lane in used), ("channel", channels & used)) if holds}
        if len(kinds) == 2 and (not access.buffer.is_temporary or access.buffer in layouts):
            strides = layout_of(access.buffer, layouts).strides
            step = max(abs(s) for index, s in zip(access.position, strides) if channels & index.variables)
            score += access.buffer.dtype.itemsize * (1 if step <= count else -1)
        return kinds

    for term in terms:
        if term.op == "pick" or (term.op == "within" and channels & term.detail[0].variables):
            return False
        kinds = set().union(*[varying[operand] for operand in term.operands])
        if term.op == "load":
            kinds |= weigh(term.detail)
        elif len(kinds) == 2 and term.op != "same":
            score -= sum([operand.dtype.itemsize for operand in term.operands if varying[operand] == {"lane"}])
        varying[term] = kinds
    for store in loop.stores:
        weigh(store.access)
    return score > 0


def _transposes_last(loop: Loop, terms: list[Term], layouts: dict[Buffer, Layout]) -> bool:
    """Whether a loop over tiles reads so many transposed arrays that it is cheaper to transpose its results."""
    if len(loop.channels) > 1 or any(store.value.dtype == bool for store in loop.stores):  # masks shuffle badly
        return False
    score = -len(loop.stores)
    for buffer, position in [term.detail for term in terms if term.op == "load"]:
        strides = layout_of(buffer, layouts).strides
        steps = [abs(stride) for index, stride in zip(position, strides) if loop.channels[0] in index.variables]
        score += 1 if steps == [1] else -1
    return score > 0 and all(term.op not in ("pick", "within", "index") for term in terms)


def _collapse(nest: Nest, shared: int) -> None:
    """Merge neighbouring loops wherever every address runs on from one into the next."""
    loop, pinned = nest.loop, set(nest.loop.outer[:shared])
    if loop.block:
        pinned |= {loop.block.run, loop.block.variable}
    for address in nest.addresses.values():
        pinned.update(*[atom.variables for atom, _ in address.flat.terms if isinstance(atom, Operation)])
    for term in nest.terms:
        if term.op in ("index", "within"):
            pinned |= term.detail[0].variables
        elif term.op == "pick":
            pinned.add(term.detail[0])
    coefficients = {access: dict(address.flat.terms) for access, address in nest.addresses.items()}
    outer, lane, channels, reducing = list(loop.outer), loop.lane, list(loop.channels), list(loop.reducing)

    def merged(a: Variable, b: Variable) -> Variable | None:
        if a in pinned or b in pinned or (a in reducing) != (b in reducing):
            return None
        if any(c.get(a, 0) != c.get(b, 0) * b.extent for c in coefficients.values()):
            return None
        both = Variable(a.extent * b.extent)
        for c in coefficients.values():
            if a in c:
                del c[a]
                c[both] = c.pop(b)
        if a in reducing:
            reducing[:] = [both if variable is a else variable for variable in reducing if variable is not b]
        return both

    while lane and channels and (both := merged(lane, channels[0])):
        lane, channels = both, channels[1:]
    while lane and outer and (both := merged(outer[-1], lane)):
        lane, outer = both, outer[:-1]
    for place in range(len(outer) - 1, 0, -1):
        if both := merged(outer[place - 1], outer[place]):
            outer[place - 1 : place + 1] = [both]
    folded = [variable for variable in reducing if variable is not lane and variable not in channels]
    for place in range(len(folded) - 1, 0, -1):
        if both := merged(folded[place - 1], folded[place]):
            folded[place - 1 : place + 1] = [both]
    nest.loop = Loop(outer, lane, channels, reducing, loop.block, stores=loop.stores)
    for access, address in nest.addresses.items():
        nest.addresses[access] = address._replace(flat=Index(tuple(coefficients[access].items()), address.flat.offset))


def _widest(nest: Nest, target: tuning.Target) -> int:
    """Enough lanes to keep a few registers in flight, which hides latency and the cost of the loop itself."""
    loop, varying = nest.loop, set[Term]()
    registers = 4 if loop.reducing else 2
    for term in nest.terms:
        atoms = nest.addresses[term.detail].flat.terms if term.op == "load" else ()
        is_source = term.op in ("index", "within") or any(loop.lane in a.variables for a, _ in atoms)
        if is_source or not varying.isdisjoint(term.operands):
            varying.add(term)
        if term.op in OPS and OPS[term.op].cost > 12 and registers == 2:
            registers = 4
        if any(isinstance(a, Lookup) and a.term in varying and a.term.dtype.itemsize > 1 for a, _ in atoms):
            registers = 1
    # A conversion to 64 bits is often just on the way out, and should not decide for the rest.
    tiles = [term for term in varying if term.op not in ("same", "cast", "within") or term.dtype.itemsize < 8]
    itemsize = max([term.dtype.itemsize for term in tiles or nest.terms])
    channels = prod([channel.extent for channel in loop.channels])
    strides = [c for address in nest.addresses.values() for atom, c in address.flat.terms if atom is loop.lane]
    if max(map(abs, strides), default=0) > tuning.SHORT_AXIS:
        registers, itemsize = 1, max(itemsize, 4)
    elif loop.reducing and channels == tuning.PRODUCT_ROWS and not nest.interleaved:
        registers = 4 if target.vector_bytes == 64 else 2  # for each row, which fills most of the CPU's
    elif channels > 1:  # each has registers of its own, which is enough unless chains are long or vectors short
        wants_more = registers == 4 or (registers == 2 and target.vector_bytes < 64)
        registers = 2 if wants_more and channels <= tuning.CHANNELS and not loop.reducing else 1
    return min(64, max(registers * target.vector_bytes // itemsize, 4))
