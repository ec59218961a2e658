"""Loads and stores, as a scalar offset, a constant pattern, and where that is not enough a tile of indices.

image[y, x + 1, c]      ->      row0 = pitch0 * y
                                load(source0, row0 + 3 * x + 3, Pattern(lanes=16, stride=3, channels=(0, 1, 2)))
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.expressions import Code, Expressions, call, total
from jitgraph.compiler.index import Atom, Index, Lookup, Operation
from jitgraph.compiler.layout import CACHE_LINE, Address, layout_of
from jitgraph.compiler.loops import Access, Buffer
from jitgraph.compiler.vectorise import Nest
from jitgraph.ir import nodes

_WORD = 4


class _Piece(NamedTuple):
    """Neighbouring channels of an access, which one call reads or writes."""

    channels: range
    offset: Code
    pattern: str
    pitch: str = ""
    """The distance between lanes, if it is too far to be part of the pattern."""
    scattered: Code | None = None


def is_streamed(result: Buffer, nest: Nest) -> bool:
    """Whether a result had better bypass the cache. A line that two rows share would be written both ways, slowly."""
    if result.node.size * result.dtype.itemsize < tuning.STREAMED_BYTES or result in nest.read:
        return False
    footprint = sum([x.node.size * x.dtype.itemsize for x in nest.read | nest.written if not x.is_temporary])
    row = nest.loop.lane.extent * result.dtype.itemsize if nest.loop.lane else 0
    return footprint >= tuning.CACHED_BYTES and (row >= tuning.STREAMED_ROW or row % CACHE_LINE == 0)


class Statements(Expressions):
    def array(self, buffer: Buffer) -> str:
        layout = layout_of(buffer, self.layouts)
        if layout.ring:
            return self.signature.ring(buffer, layout.size)
        is_table = isinstance(buffer.node, nodes.Constant) and not buffer.is_temporary
        return self.signature.array(
            buffer, "result" if buffer in self.nest.written else "table" if is_table else "source"
        )

    def load(self, access: Access, is_widened: bool = False) -> Code:
        """If `is_widened`, every reader converts the value to 32 bits or more, which a shuffle can do in passing."""
        address = self.nest.addresses[access]
        buffer, size = address.buffer, layout_of(address.buffer, self.layouts).size
        array = self.array(buffer)
        match address.flat:
            case Index(((Lookup(term=byte), 1),), 0) if byte.dtype == np.uint8 and size >= 256:
                return call("lookup", array, self.value(byte))
        parts = []
        for _, offset, pattern, pitch, scattered in self._pieces(address):
            if scattered:
                # A gather of whole words must know where the buffer ends, and so cannot serve a tiny one.
                end = [self.signature.integer("size", size, (buffer, "size"))] if size >= _WORD else []
                function = "gather_near" if end and self._follows_table(address) else "gather"
                parts.append(call(function, array, offset, pattern, scattered, *end))
            elif pitch:
                parts.append(call("load_across", array, offset, pattern, pitch))
            else:
                widens = is_widened and buffer.dtype == np.uint8 and self.stride(address) not in (0, 1)
                parts.append(call("load_widened" if widens else "load", array, offset, pattern))
        code = parts[0] if len(parts) == 1 else call("stack", *map(self.bind, parts))
        if len(parts) > 1 and self.nest.interleaved:
            code = call("interleave", code)
        return code._replace(variables=code.variables | self._variables(address.flat))

    def store(self, access: Access, value: Code, overlap: str = "") -> list[str]:
        """Given an `overlap`, that many lanes keep what they hold."""
        address = self.nest.addresses[access]
        array, pieces = self.array(address.buffer), self._pieces(address)
        lines = []
        if overlap:
            value = call("unrepeated", value, overlap, self.load(access), self.whole_tile)
        if len(pieces) > 1:
            planes = self.tile(interleaved=False)
            lines.append(f"{(name := self.signature.fresh('v'))} = spread({value.text}, {planes})")
        for channels, offset, pattern, pitch, scattered in pieces:
            part = f"pick({name}, {channels.start}, {len(channels)})" if len(pieces) > 1 else value
            if pitch:
                ramp = self.signature.pattern(self.nest.lanes, 1, (0,), False)
                scattered = Code(f"{pitch} * offsets({ramp}, {self.index_type})")
            if scattered:
                lines.append(call("scatter", array, offset, pattern, scattered, part).text)
            else:
                streams = [self.streams(address.buffer)] if self.may_stream(address) else []
                lines.append(call("store", array, offset, pattern, part, *streams).text)
        return lines

    def tally(self, access: Access, bins: Code) -> str:
        """Add one at each of `bins`, counted from where `access` points."""
        address = self.nest.addresses[access]
        return call("tally", self.array(address.buffer), self.offset(address), bins).text

    def offset(self, address: Address) -> Code:
        """Where the first channel of an access starts."""
        return self._pieces(address)[0].offset

    def may_stream(self, address: Address) -> bool:
        """Whether a store could bypass the cache: it fills vectors of a result that the kernel does not read."""
        is_result = not address.buffer.is_temporary and not isinstance(address.buffer.node, nodes.Input)
        is_wide = self.nest.lanes >= tuning.SHORT_AXIS // 2 and self.lane not in self.nest.loop.reducing
        return is_result and is_wide and 0 < self.stride(address) <= tuning.CHANNELS

    def streams(self, buffer: Buffer) -> str:
        return self.signature.integer("streams", is_streamed(buffer, self.nest), (buffer, self.nest))

    def skew(self, access: Access) -> str:
        """How many lanes early a row must start for its stores to be aligned, as streaming stores have to be."""
        address = self.nest.addresses[access]
        if not self.may_stream(address) or self.stride(address) != 1:
            return ""
        first = self._pieces(address, along=False)[0]
        array = self.array(address.buffer)
        return call("misalignment", array, first.offset, first.pattern, self.streams(address.buffer)).text

    def stride(self, address: Address) -> int:
        return next((coefficient for atom, coefficient in address.flat.terms if atom is self.lane), 0)

    def _follows_table(self, address: Address) -> bool:
        """Whether the lanes' indices are the same in every row, as when resampling, and so likely to be close."""
        across = [atom for atom, _ in address.flat.terms if self.lane in self._variables(indices.of(atom))]
        loop = self.nest.loop
        return len(across) == 1 and bool(loop.outer) and self._variables(indices.of(across[0])).isdisjoint(loop.outer)

    def _variables(self, index: Index) -> frozenset[indices.Variable]:
        """What an index depends on now that loops have been cut and merged, which lookups do not record."""
        found: set[indices.Variable] = set()
        for atom, _ in index.terms:
            if isinstance(atom, Operation) and indices.of(atom).lookups:
                found |= self._variables(atom.left) | self._variables(atom.right)
            else:
                found |= self.value(atom.term).variables if isinstance(atom, Lookup) else atom.variables
        return frozenset(found)

    def _pieces(self, address: Address, along: bool = True) -> list[_Piece]:
        buffer, stride = address.buffer, self.stride(address)
        scalar, static, scattered = [], [], []
        for atom, coefficient in address.flat.terms:
            variables = self._variables(indices.of(atom))
            if not variables & self.in_tile:
                scalar.append((atom, coefficient))
            elif variables <= self.channels and not indices.of(atom).lookups:
                static.append((atom, coefficient))
            elif atom is not self.lane:
                scattered.append(self.scaled(atom, coefficient, (buffer, atom, coefficient)))
        pitch, is_far = "", abs(stride) > tuning.SHORT_AXIS
        if is_far and scattered:
            scattered.append(self.scaled(self.lane, stride, (buffer, stride)))  # type: ignore[arg-type]
            stride, is_far = 0, False
        factor = self.signature.integer("pitch", stride, (buffer, stride)) if is_far else str(stride)
        lane = (
            [Code(f"{factor} * {self.names[self.lane]}".removeprefix("1 * "), self.lane.variables)] if self.lane else []
        )
        if is_far and self.nest.lanes > 1:
            pitch = factor
        offsets = [int(indices.evaluate(Index(tuple(static)), v)) for v in self.nest.channel_values] if static else [0]
        spread = self.bind(total(scattered), "index") if scattered else None
        groups = _neighbours(offsets)
        pieces = []
        for group in groups:
            least = min(offsets[group.start : group.stop])
            row = (address.row, group.start) if len(groups) > 1 else address.row
            base, delta = self._base(address, scalar, address.flat.offset + least, row)
            parts = [base] * (base.text != "0") + lane * bool(stride and along) + [Code(str(delta))] * bool(delta)
            channels = tuple([offsets[k] - least for k in group])
            lanes, interleaved = self.nest.lanes if stride else 1, self.nest.interleaved and len(groups) == 1
            pattern = self.signature.pattern(lanes, 0 if is_far else stride, channels, interleaved)
            own = spread
            if spread and len(groups) > 1 and spread.variables & self.channels:
                own = call("pick", spread, str(group.start), str(len(group)))
            pieces.append(_Piece(group, total(parts), pattern, pitch, own))
        return pieces

    def _base(self, address: Address, terms: list[tuple[Atom, int]], offset: int, row: Hashable) -> tuple[Code, int]:
        """Where a row starts, and how far from there `offset` is. Nearby taps share a base, and so a register."""
        reach = tuning.NEAR if self.target.bakes_offsets else 0
        bases = self.bases.setdefault((address.buffer, tuple(terms), row), [])
        for start, base in bases:
            if abs(offset - start) <= reach:
                return base, offset - start
        is_baked = 0 <= offset <= reach and reach and row == address.row and not any(address.row)
        parts = [self.scaled(atom, coefficient, (address.buffer, coefficient)) for atom, coefficient in terms]
        parts += [] if is_baked else [Code(self.signature.integer("start", offset))]
        bases.append((0 if is_baked else offset, self.bind(total(parts), "row")))
        return bases[-1][1], offset - bases[-1][0]


def _neighbours(offsets: list[int]) -> list[range]:
    """Runs of channels that lie close together."""
    if max(offsets) - min(offsets) <= tuning.NEAR:
        return [range(len(offsets))]
    starts = [0]
    for channel, offset in enumerate(offsets):
        if abs(offset - offsets[starts[-1]]) > tuning.CHANNELS:
            starts.append(channel)
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(offsets)])]
