"""Loads and stores whose lanes are far apart, or wherever their indices say."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from jitgraph.ops.arithmetic import lesser
from jitgraph.ops.lanes import Lanes, element_type, splat
from jitgraph.runtime import machine
from jitgraph.runtime.native.memory import BYTE, Array
from jitgraph.runtime.native.shuffles import REGISTER, joined, permute, reinterpreted, shuffle, split
from jitgraph.runtime.native.tiles import I32, I64, Form, Pattern, Tile, arranged, offsets

_WORD = np.dtype(np.uint32)


def _each(lanes: Lanes) -> list[ir.Value]:
    builder = lanes.builder
    return [builder.sext(builder.extract_element(lanes.value, I32(lane)), I64) for lane in range(lanes.count)]


def _with_pattern(pattern: Pattern, index: Tile) -> Tile:
    return index.map(Lanes.__add__, offsets(index.parts[0].builder, pattern, index.dtype))


def _spread(array: Array, index: Lanes, dtype: np.dtype) -> Lanes:
    """One `dtype` from each index. Separate loads are twice as fast as the gather instruction of a Zen core."""
    builder, element = array.builder, element_type(dtype)
    vector = ir.Constant(ir.VectorType(element, index.count), None)
    for lane, offset in enumerate(_each(index)):
        value = builder.load(builder.bitcast(array.shifted(offset).pointer, element.as_pointer()), align=1)
        vector = builder.insert_element(vector, value, I32(lane))
    return Lanes(builder, vector, dtype)


def _words(array: Array, index: Lanes, remaining: ir.Value) -> Lanes:
    """The 32 bits from each index on. At the end of the buffer it reads an earlier word, and shifts."""
    size = array.stored.itemsize
    last = index.holding(splat(array.builder, array.builder.sub(remaining, I64(4 // size)), index.count), np.int64)
    last = lesser(last, last.like(2 ** (index.bits - 1) - 1)).convert(index.dtype)
    start = lesser(index, last)
    return _spread(array, start, _WORD) >> ((index - start) * (8 * size)).convert(_WORD)


def runs(array: Array, pattern: Pattern, starts: Sequence[ir.Value]) -> Tile:
    """For each lane, the pattern's channels from that lane's start."""
    span = max(pattern.channels) + 1
    size = 1 << (span - 1).bit_length()
    rows = [array.shifted(start).read_part(span, size) for start in starts]
    whole = Tile(split(joined(rows), len(starts)), Form(size, len(starts), interleaved=True))
    return array.decoded(_chosen(whole, pattern))


def _chosen(whole: Tile, pattern: Pattern) -> Tile:
    form = Form(len(pattern.channels), whole.form.lanes, pattern.interleaved)
    whole = whole if form.interleaved else whole.planar()
    return arranged(whole.parts, [whole.form.place(pattern.channels[c], lane) for c, lane in form.elements], form)


def gather(array: Array, pattern: Pattern, index: Tile, remaining: ir.Value | None) -> Tile:
    """Read at `index` plus the pattern. The buffer has `remaining` elements from this pointer on, if that is given."""
    dtype, span = array.stored, max(pattern.channels) + 1
    if pattern.lanes == index.form.channels == 1 < index.form.lanes:
        if dtype.itemsize < 4 and span * dtype.itemsize <= 4 and remaining:
            words = _words(array, index.parts[0], remaining)
            if not pattern.interleaved:
                parts = [(words >> 8 * dtype.itemsize * channel).convert(dtype) for channel in pattern.channels]
                return array.decoded(Tile(parts, Form(len(parts), words.count)))
            form = Form(4 // dtype.itemsize, words.count, interleaved=True)
            return array.decoded(_chosen(Tile(split(reinterpreted(words, dtype), words.count), form), pattern))
        if 1 < span <= 2 * len(pattern.channels):
            return runs(array, pattern, _each(index.parts[0]))
    return array.decoded(_with_pattern(pattern, index).map(lambda lanes: _spread(array, lanes, dtype)))


def _pick_all(registers: Sequence[Lanes], index: Lanes) -> Lanes:
    """`permute` for any number of indices."""
    count = registers[0].count
    if index.count < count:
        padded = shuffle([index], [lane % index.count for lane in range(count)])
        return shuffle([permute(registers, padded)], range(index.count))
    return joined([permute(registers, part) for part in split(index, count)])


def gather_near(array: Array, pattern: Pattern, index: Tile, remaining: ir.Value) -> Tile:
    """A gather whose indices usually rise slowly. Each register's worth is then picked from four whole ones."""
    builder, dtype, lanes = array.builder, array.stored, index.form.lanes
    if not machine.has("avx512vbmi") or lanes < 8:
        return gather(array, pattern, index, remaining)
    count, narrow = REGISTER // dtype.itemsize, np.dtype(f"u{dtype.itemsize}")
    every = _with_pattern(pattern, index)
    if count >= len(every.parts) * lanes:
        groups = [joined(every.parts)]
    else:
        groups = [group for part in every.parts for group in split(part, min(count, lanes))]
    latest = builder.sub(remaining, I64(4 * count))
    starts, far = [], builder.icmp_signed("<", latest, I64(0))
    for group in groups:
        first = builder.sub(builder.sext(builder.extract_element(group.value, I32(0)), I64), I64(max(pattern.channels)))
        first = builder.select(builder.icmp_signed("<", first, I64(0)), I64(0), first)
        starts.append(builder.select(builder.icmp_signed("<", first, latest), first, latest))
    distances = [
        g - Lanes(builder, splat(builder, s, g.count), np.int64).convert(g.dtype) for g, s in zip(groups, starts)
    ]
    beyond = distances[0]
    for distance in distances[1:]:
        beyond |= distance
    far = builder.or_(far, ((beyond & -4 * count) != 0).any())
    with builder.if_else(far, likely=False) as (slow, fast):
        with slow:
            gathered, gathered_in = (
                gather(array._replace(dtype=dtype), pattern, index, remaining).to(every.form),
                builder.block,
            )
        with fast:
            picked = []
            for start, distance in zip(starts, distances):
                window = [array.shifted(start).shifted(part * count).read(count) for part in range(4)]
                picked.append(_pick_all(window, distance.convert(narrow)))
            parts, picked_in = split(joined(picked), lanes)[: every.form.channels], builder.block
    results = [builder.phi(part.value.type) for part in parts]
    for result, one, other in zip(results, gathered.parts, parts):
        result.add_incoming(one.value, gathered_in)
        result.add_incoming(other.value, picked_in)
    return array.decoded(Tile([Lanes(builder, result, dtype) for result in results], every.form))


def scatter(array: Array, pattern: Pattern, index: Tile, value: Tile) -> None:
    index = _with_pattern(pattern, index)
    value = value.to(index.form).map(lambda lanes: lanes.convert(array.stored))
    for places, part in zip(index.parts, value.parts):
        for lane, offset in enumerate(_each(places)):
            element = array.builder.extract_element(part.value, I32(lane))
            array.builder.store(element, array.shifted(offset).pointer, align=1)


def tally(counts: Array, bins: Tile) -> None:
    builder = counts.builder
    for offset in [offset for part in bins.parts for offset in _each(part)]:
        pointer = counts.shifted(offset).pointer
        builder.store(builder.add(builder.load(pointer), element_type(counts.dtype)(1)), pointer)


def lookup(table: Array, byte: Tile) -> Tile:
    """`table[byte]`, for a table of at least 256 elements.

    AVX-512 picks from 256 bytes in three instructions, so a table of wider elements is split into planes of bytes.
    """
    size, count = table.stored.itemsize, byte.form.channels * byte.form.lanes
    if not machine.has("avx512vbmi") or count < 8 * size:
        return gather(table, Pattern(), byte.map(lambda lanes: lanes.convert(np.int32)), I64(256))
    # LLVM moves the splitting out of the loop.
    chunks = [reinterpreted(table.shifted(k * REGISTER // size).read(REGISTER // size), BYTE) for k in range(4 * size)]
    planes = [
        [shuffle(chunks, [size * (REGISTER * k + lane) + p for lane in range(REGISTER)]) for k in range(4)]
        for p in range(size)
    ]
    index = joined(byte.parts)
    picked = [_pick_all(plane, index) for plane in planes]
    while len(picked) > 1:  # zip bytes into halves, and those into words
        wider = np.dtype(f"u{2 * picked[0].dtype.itemsize}")
        pairs = [place for lane in range(index.count) for place in (lane, lane + index.count)]
        picked = [reinterpreted(shuffle(pair, pairs), wider) for pair in zip(picked[::2], picked[1::2])]
    parts = split(picked[0].view(table.stored), byte.form.lanes)[: byte.form.channels]
    return table.decoded(Tile(parts, byte.form))
