"""Moving elements within and between vectors.

LLVM can loop for ever, or abort, on a shuffle that spreads bytes over an AVX-512 register, and its optimiser can make
such a shuffle out of harmless ones. So wide shuffles of bytes are written in forms that it cannot see through.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from jitgraph.ops.lanes import Lanes, call_intrinsic, element_type
from jitgraph.runtime import machine

REGISTER = 64
"""The bytes of an AVX-512 register."""


def constants(values: Sequence[int], bits: int = 32) -> ir.Constant:
    return ir.Constant(ir.VectorType(ir.IntType(bits), len(values)), list(values))


def shuffle(vectors: Sequence[Lanes], places: Sequence[int]) -> Lanes:
    """Elements picked from vectors of one length, numbered as if they were joined."""
    dtype, count = vectors[0].dtype, len(places)
    is_run = len(set(places)) == 1 or list(places) == list(range(places[0], places[0] + count))
    if dtype.itemsize > 1 or count < REGISTER // 2 or is_run or not machine.has("avx512bw"):
        return _plain(vectors, places)
    vectors = [vector.convert(np.uint8) for vector in vectors]
    if count >= REGISTER and machine.has("avx512vbmi"):
        whole = joined(vectors)
        registers = split(_plain([whole], [k % whole.count for k in range(max(whole.count, REGISTER))]), REGISTER)
        pieces = [_permuted(registers, places[k : k + REGISTER]) for k in range(0, count, REGISTER)]
    else:
        pieces = [_opaque(_plain(vectors, places[k : k + REGISTER // 2])) for k in range(0, count, REGISTER // 2)]
    return joined(pieces).convert(dtype)


def _opaque(lanes: Lanes) -> Lanes:
    nothing = ir.InlineAsm(ir.FunctionType(lanes.value.type, [lanes.value.type]), "", "=v,0")
    call = lanes.builder.call(nothing, [lanes.value])
    set.update(call.attributes, ["readnone", "nounwind", "willreturn"])  # so it can be hoisted; llvmlite lacks the last
    return lanes.holding(call)


def _permuted(registers: Sequence[Lanes], places: Sequence[int]) -> Lanes:
    """Each step keeps the bytes that are placed already, and takes those of one more register."""
    first, *others = sorted({place // REGISTER for place in places})
    result, kept = registers[first], [place % REGISTER for place in places]
    for other in others:
        index = [REGISTER + place % REGISTER if place // REGISTER == other else k for place, k in zip(places, kept)]
        result = permute([result, registers[other]], _opaque(result.holding(constants(index, 8))))
        kept = list(range(REGISTER))
    return result if others else permute([result], _opaque(result.holding(constants(kept, 8))))


def permute(registers: Sequence[Lanes], index: Lanes) -> Lanes:
    """`joined(registers)[index]`, for one AVX-512 register of bytes, or two or four of what is as wide as `index`."""
    if len(registers) > 2:
        is_high = (index & 2 * index.count) != 0
        return is_high.select(permute(registers[2:], index), permute(registers[:2], index))
    low, *high = [register.view(index.dtype).value for register in registers]
    name = f"vpermi2var.{ {8: 'qi', 16: 'hi', 32: 'd', 64: 'q'}[index.bits] }" if high else "permvar.qi"
    result = call_intrinsic(index.builder, f"llvm.x86.avx512.{name}.512", low.type, low, index.value, *high)
    return index.holding(result).view(registers[0].dtype)


def _plain(vectors: Sequence[Lanes], places: Sequence[int]) -> Lanes:
    model, builder, count = vectors[0], vectors[0].builder, vectors[0].count
    used = sorted({place // count for place in places})
    places = [used.index(place // count) * count + place % count for place in places]
    values = [vectors[number].value for number in used]
    if places == list(range(count)):
        return model.holding(values[0])
    while len(values) > 2:
        values += values[-1:] * (len(values) % 2)
        joined = constants(range(2 * values[0].type.count))
        values = [builder.shuffle_vector(a, b, joined) for a, b in zip(values[::2], values[1::2])]
    return model.holding(builder.shuffle_vector(values[0], values[-1], constants(places)))


def joined(vectors: Sequence[Lanes]) -> Lanes:
    """The vectors end to end, with the last repeated up to a power of two."""
    count = vectors[0].count * len(vectors)
    return _plain(vectors, [min(place, count - 1) for place in range(1 << (count - 1).bit_length())])


def split(vector: Lanes, count: int) -> list[Lanes]:
    return [shuffle([vector], range(start, start + count)) for start in range(0, vector.count, count)]


def reinterpreted(lanes: Lanes, dtype: np.dtype) -> Lanes:
    vector = ir.VectorType(element_type(dtype), lanes.count * lanes.dtype.itemsize // dtype.itemsize)
    return lanes.holding(lanes.builder.bitcast(lanes.value, vector), dtype)
