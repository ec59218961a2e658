"""Tiles to and from memory. No access reaches before the first element that it is asked for, or past the buffer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from llvmlite import ir

from jitgraph.ops.lanes import Lanes, call_intrinsic, element_type, splat
from jitgraph.runtime import machine
from jitgraph.runtime.native.tiles import (
    I32,
    I64,
    Form,
    Pattern,
    Tile,
    arranged,
    broadcast,
    constants,
    offsets,
    shuffle,
)

BYTE = np.dtype(np.uint8)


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


def store(array: Array, pattern: Pattern, value: Tile) -> None:
    builder, wanted = array.builder, pattern.offsets
    value = value.map(lambda lanes: lanes.convert(array.stored))
    source = {offset: value.form.place(*element) for offset, element in zip(wanted, pattern.form.elements)}
    low, span = min(wanted), max(wanted) - min(wanted) + 1
    size = pattern.lanes if wanted == list(range(low, low + span)) else _chunk(array.stored, span)
    for start in range(0, span, size):
        start = low + min(start, span - size)
        run = range(start, start + size)
        if known := [source[offset] for offset in run if offset in source]:
            chunk = shuffle(value.parts, [source.get(offset, known[0]) for offset in run])
            pointer = array.shifted(start).vector_pointer(size)
            if len(known) == size:
                builder.store(chunk.value, pointer, align=1)
            else:
                mask = constants(builder, [offset in source for offset in run], ir.IntType(1))
                name = f"llvm.masked.store.{chunk.suffix}.p0"
                call_intrinsic(builder, name, ir.VoidType(), chunk.value, pointer, I32(1), mask)


def _each(lanes: Lanes) -> list[ir.Value]:
    return [lanes.builder.extract_element(lanes.value, I32(lane)) for lane in range(lanes.count)]


def _with_pattern(pattern: Pattern, index: Tile) -> Tile:
    return index.map(Lanes.__add__, offsets(index.parts[0].builder, pattern, index.dtype))


def gather(array: Array, pattern: Pattern, index: Tile, remaining: ir.Value) -> Tile:
    """Read at `index` plus the pattern. The buffer has `remaining` elements from this pointer on."""
    builder, index = array.builder, _with_pattern(pattern, index)

    def gathered(lanes: Lanes) -> Lanes:
        vector = ir.Constant(ir.VectorType(element_type(array.stored), lanes.count), None)
        for lane, offset in enumerate(_each(lanes)):
            vector = builder.insert_element(vector, builder.load(array.shifted(offset).pointer, align=1), I32(lane))
        return Lanes(builder, vector, array.stored)

    return array.decoded(index.map(gathered))


def scatter(array: Array, pattern: Pattern, index: Tile, value: Tile) -> None:
    index = _with_pattern(pattern, index)
    value = value.to(index.form).map(lambda lanes: lanes.convert(array.stored))
    for places, part in zip(index.parts, value.parts):
        for offset, element in zip(_each(places), _each(part)):
            array.builder.store(element, array.shifted(offset).pointer, align=1)


def lookup(table: Array, byte: Tile) -> Tile:
    """`table[byte]`, for a table of at least 256 elements."""
    return gather(table, Pattern(), byte.map(lambda lanes: lanes.convert(np.int32)), I64(256))
