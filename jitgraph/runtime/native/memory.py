"""Tiles to and from memory. No access reaches before the first element that it is asked for, or past the buffer."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from jitgraph.ops.lanes import Lanes, call_intrinsic, element_type
from jitgraph.runtime import machine
from jitgraph.runtime.native.shuffles import constants, joined, reinterpreted, shuffle, split
from jitgraph.runtime.native.tiles import I32, I64, Pattern, Tile, arranged

BYTE, _WORD = np.dtype(np.uint8), np.dtype(np.int32)


class Array(NamedTuple):
    builder: ir.IRBuilder
    pointer: ir.Value
    dtype: np.dtype

    @property
    def stored(self) -> np.dtype:
        return BYTE if self.dtype.kind == "b" else self.dtype

    def shifted(self, offset: ir.Value | int) -> Array:
        step = I64(offset) if isinstance(offset, int) else offset
        return self._replace(pointer=self.builder.gep(self.pointer, [step]))

    def vector_pointer(self, count: int) -> ir.Value:
        return self.builder.bitcast(self.pointer, ir.VectorType(element_type(self.stored), count).as_pointer())

    def read(self, count: int) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.vector_pointer(count), align=1), self.stored)

    def read_part(self, count: int, size: int) -> Lanes:
        """`count` elements at the start of a vector of `size`."""
        if count == size or not machine.has("avx512bw"):
            return shuffle([self.read(count)], [min(lane, count - 1) for lane in range(size)])
        vector = ir.VectorType(element_type(self.stored), size)
        mask = constants([lane < count for lane in range(size)], 1)
        name, zeros = f"llvm.masked.load.v{size}{vector.element.intrinsic_name}.p0", ir.Constant(vector, None)
        value = call_intrinsic(self.builder, name, vector, self.vector_pointer(size), I32(1), mask, zeros)
        return Lanes(self.builder, value, self.stored)

    def decoded(self, tile: Tile) -> Tile:
        return tile.map(lambda lanes: lanes.convert(self.dtype)) if self.dtype != self.stored else tile


def _chunk(dtype: np.dtype, span: int) -> int:
    """The elements in one access: a register's worth, or the greatest power of two that fits."""
    return min(machine.shuffle_bytes(dtype.itemsize) // dtype.itemsize, 1 << span.bit_length() - 1)


def load(array: Array, pattern: Pattern) -> Tile:
    """Read whole vectors over the span of the pattern, the last one overlapping, and shuffle."""
    wanted = pattern.offsets
    low, span = min(wanted), max(wanted) - min(wanted) + 1
    is_dense = sorted(wanted) == list(range(low, low + span))
    size = pattern.lanes if is_dense and wanted == sorted(wanted) else _chunk(array.stored, span)
    starts = [min(start, span - size) for start in range(0, span, size)]
    chunks = [array.shifted(low + start).read(size) for start in starts]
    places = [(place := offset - low) + (place // size * size - starts[place // size]) for offset in wanted]
    return array.decoded(arranged(chunks, places, pattern.form))


def load_widened(array: Array, pattern: Pattern) -> Tile:
    """Bytes as int32. One shuffle both picks a register's worth and puts zeros between them."""
    lanes, size = machine.vector_bytes() // 4, machine.shuffle_bytes(1)
    if pattern.lanes < lanes or pattern.interleaved:
        return load(array, pattern).map(lambda part: part.convert(np.int32))
    group, planes = pattern._replace(lanes=lanes).offsets, []
    low, span = min(group), max(group) - min(group) + 1
    size = size if size == 64 else _chunk(BYTE, span)
    starts = [max(min(start, span - size), 0) for start in range(0, span, size)]
    for first in range(0, pattern.lanes, lanes):
        here = array.shifted(low + first * pattern.stride)
        chunks = [here.shifted(start).read_part(min(span, size), size) for start in starts]
        places = []
        for quad in range(0, len(group), 4):  # four lanes share 16 bytes, which AVX2 fills best from one source
            wanted = [offset - low for offset in group[quad : quad + 4]]
            whole = [n for n, start in enumerate(starts) if start <= min(wanted) and max(wanted) < start + size]
            for place in wanted:
                chunk = whole[0] if whole else place // size
                places += [chunk * size + place - starts[chunk]] + [len(chunks) * size] * 3
        sources = [*chunks, chunks[0].like(0)]
        planes.append([shuffle(sources, places[k : k + 4 * lanes]) for k in range(0, len(places), 4 * lanes)])
    return Tile([joined([reinterpreted(p, np.dtype(np.int32)) for p in plane]) for plane in zip(*planes)], pattern.form)


def store(array: Array, pattern: Pattern, value: Tile, streams: ir.Value | None = None) -> None:
    builder, wanted = array.builder, pattern.offsets
    low, span = min(wanted), max(wanted) - min(wanted) + 1
    is_in_order = wanted == list(range(low, low + span))
    size, ratio = pattern.lanes if is_in_order else _chunk(array.stored, span), 1
    if not is_in_order and value.dtype.itemsize > array.stored.itemsize and machine.has("avx512vbmi"):
        # The shuffle that interleaves the channels can also pick their low bytes.
        parts, ratio = (
            [reinterpreted(part, array.stored) for part in value.parts],
            value.dtype.itemsize // array.stored.itemsize,
        )
        size = min(64 // array.stored.itemsize, 1 << (span - 1).bit_length())
    else:
        parts = [part.convert(array.stored) for part in value.parts]
    source = {offset: ratio * value.form.place(*element) for offset, element in zip(wanted, pattern.form.elements)}
    chunks = {}
    for start in range(0, span, size):
        run = range(first := low + max(min(start, span - size), 0), first + size)
        if known := [source[offset] for offset in run if offset in source]:
            chunks[run] = shuffle(parts, [source.get(offset, known[0]) for offset in run])

    def write() -> None:
        for run, chunk in chunks.items():
            pointer, mask = array.shifted(run.start).vector_pointer(size), [offset in source for offset in run]
            if all(mask):
                builder.store(chunk.value, pointer, align=1)
            else:
                arguments = chunk.value, pointer, I32(1), constants(mask, 1)
                call_intrinsic(builder, f"llvm.masked.store.{chunk.suffix}.p0", ir.VoidType(), *arguments)

    is_whole = len(source) == span and span % size == 0 and size * array.stored.itemsize >= 16
    if streams and is_whole and machine.has("avx2"):
        _stream(array.shifted(low), list(chunks.values()), streams, write)
    else:
        write()


def prefetch(array: Array, count: int) -> None:
    """Ask for `count` elements to be brought into the L2 cache. It never faults, wherever they lie."""
    start = array.builder.bitcast(array.pointer, ir.IntType(8).as_pointer())
    for line in range(0, count * array.stored.itemsize, 64):
        pointer = array.builder.gep(start, [I64(line)])
        call_intrinsic(array.builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))


def misalignment(array: Array, pattern: Pattern, streams: ir.Value) -> ir.Value:
    """The elements by which a pointer is past the alignment that streaming needs, or 0 if it is not wanted."""
    builder, size = array.builder, array.stored.itemsize
    excess = builder.and_(builder.ptrtoint(array.pointer, I64), I64(min(pattern.lanes * size, 64) - 1))
    return builder.mul(builder.udiv(excess, I64(size)), streams)


def _stream(array: Array, chunks: list[Lanes], streams: ir.Value, otherwise: Callable[[], None]) -> None:
    """Store past the cache if that is wanted and the address allows.

    It is assembly because LLVM would merge a non-temporal store of its own with the ordinary one.
    """
    builder, size = array.builder, min(chunks[0].count * array.stored.itemsize, machine.vector_bytes())
    address = builder.ptrtoint(array.pointer, I64)
    mask = builder.select(builder.icmp_signed("!=", streams, I64(0)), I64(size - 1), I64(-1))
    with builder.if_else(builder.icmp_signed("==", builder.and_(address, mask), I64(0)), likely=False) as (past, usual):
        with past:
            registers = [part for chunk in chunks for part in split(reinterpreted(chunk, _WORD), size // 4)]
            for number, register in enumerate(registers):
                signature = ir.FunctionType(ir.VoidType(), [I64, register.value.type])
                builder.asm(signature, f"vmovntps $1, {number * size}($0)", "r,v", [address, register.value], True)
        with usual:
            otherwise()
