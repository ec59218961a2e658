"""The functions that generated kernels call.

Counters and offsets are Python integers. Data are tiles, which broadcast against each other and against Python
numbers. Every row of the op table is here under its NumPy name, and under its operator if it has one.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from jitgraph.compiler.internal import KERNEL_DTYPES
from jitgraph.compiler.signature import type_name
from jitgraph.ir.build import result_dtype
from jitgraph.ops import OPS, arithmetic
from jitgraph.ops.lanes import BOOL, Lanes, splat
from jitgraph.runtime.native import gathers, memory, tiles
from jitgraph.runtime.native.bridge import ArrayType, TileType, builtin, define
from jitgraph.runtime.native.memory import Array
from jitgraph.runtime.native.tiles import I32, I64, Form, Pattern, Tile

_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "&": "and_"}
_OPERATORS |= {"|": "or_", "^": "xor", "<<": "lshift", ">>": "rshift", "==": "eq", "!=": "ne", "<": "lt"}
_OPERATORS |= {"<=": "le", ">": "gt", ">=": "ge"}

NAMES: dict[str, Any] = {
    "Pattern": Pattern,
    "Array": lambda cast: ArrayType(cast.dtype),
    "Ring": lambda cast: ArrayType(cast.dtype, is_ring=True),
    "inf": np.inf,
}


def _function(name: str, typer: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    def register(emit: Callable[..., Any]) -> Any:
        NAMES[name] = builtin(name, typer, emit)
        return NAMES[name]

    return register


def lifted(builder: ir.IRBuilder, value: Any, dtype: np.dtype) -> Tile:
    """A Python number as a tile of `dtype`. A tile stays as it is."""
    if isinstance(value, Tile):
        return value
    own = "float64" if isinstance(value.type, ir.DoubleType) else "bool" if value.type.width == 1 else "int64"
    return Tile([Lanes(builder, splat(builder, value, 1), own).convert(dtype)], Form())


def _elementwise(
    name: str,
    rule: Callable[..., Lanes],
    result: Callable[[np.dtype], np.dtype] = lambda dtype: dtype,
    on_integers: tuple[types.Type, Callable[..., ir.Value]] | None = None,
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def typer(*arguments: types.Type) -> types.Type | None:
        found = [argument for argument in arguments if isinstance(argument, TileType)]
        if not found:
            return on_integers and on_integers[0]
        return TileType(result(found[-1].element), tiles.broadcast(*[tile.form for tile in found]))

    def emit(builder: ir.IRBuilder, *arguments: Any) -> Any:
        found = [argument for argument in arguments if isinstance(argument, Tile)]
        if on_integers and not found:
            return on_integers[1](builder, *arguments)
        dtypes = [BOOL] * (name == "where") + [found[-1].dtype] * len(arguments)
        first, *others = [lifted(builder, argument, dtype) for argument, dtype in zip(arguments, dtypes)]
        return first.map(rule, *others)

    _function(name, typer)(emit).rule = rule
    return typer, emit


def _op_result(name: str, dtype: np.dtype) -> np.dtype:
    return dtype if name == "where" else result_dtype(name, (dtype,) * OPS[name].function.nin)  # type: ignore[attr-defined]


for _name, _op in OPS.items():
    _definition = _elementwise(_name, _op.rule, functools.partial(_op_result, _name))
    if _op.symbol:
        define(getattr(operator, _OPERATORS[_op.symbol]), *_definition, overloads=True)


def _contractible(instruction: str) -> Callable[[Lanes, Lanes], Lanes]:
    """LLVM fuses a product into a sum only if both allow it, which only those of a dot product do."""
    return lambda a, b: a.holding(getattr(a.builder, instruction)(a.value, b.value, flags=("contract",)))


def _choose(symbol: str) -> tuple[types.Type, Callable[..., ir.Value]]:
    return types.int64, lambda builder, a, b: builder.select(builder.icmp_signed(symbol, a, b), a, b)


def _unsigned(lanes: Lanes) -> Lanes:
    return lanes.view(f"u{lanes.dtype.itemsize}")


def _quotient(a: Lanes, b: Lanes) -> Lanes:
    return _unsigned(a).quotient(_unsigned(b)).view(a.dtype)


_elementwise("product", _contractible("fmul"))
_elementwise("accumulate", _contractible("fadd"))
_elementwise("multiply_add", lambda a, b, c: a.intrinsic("fma", b, c))
_elementwise("smaller", arithmetic.lesser)
_elementwise("larger", arithmetic.greater)
_elementwise("argmin_improves", lambda new, best: ~(new >= best) & (best == best), lambda _: BOOL)
_elementwise("argmax_improves", lambda new, best: ~(new <= best) & (best == best), lambda _: BOOL)

# Index arithmetic. Dividends are never negative.
_elementwise("min", arithmetic.lesser, on_integers=_choose("<"))
_elementwise("max", arithmetic.greater, on_integers=_choose(">"))
_elementwise("quotient", _quotient, on_integers=(types.int64, ir.IRBuilder.udiv))
_elementwise("modulo", lambda a, b: a - b * _quotient(a, b), on_integers=(types.int64, ir.IRBuilder.urem))
_elementwise(
    "within",
    lambda index, length: _unsigned(index) < _unsigned(length),
    lambda _: BOOL,
    (types.boolean, lambda builder, index, length: builder.icmp_unsigned("<", index, length)),
)


def _define_cast(dtype: np.dtype) -> None:
    @_function(type_name(dtype), lambda x: TileType(dtype, getattr(x, "form", Form())))
    def cast(builder: ir.IRBuilder, x: Any) -> Tile:
        return lifted(builder, x, dtype).map(lambda lanes: arithmetic.cast(lanes, dtype))

    cast.dtype = dtype


for _dtype in KERNEL_DTYPES:
    _define_cast(_dtype)


@_function("convert", lambda x, cast: TileType(cast.typing_key.dtype, x.form))
def _convert(_: ir.IRBuilder, x: Tile, cast: Any) -> Tile:
    return x.map(lambda lanes: lanes.convert(cast.dtype))


@_function("integer", lambda x: types.int64)
def _integer(builder: ir.IRBuilder, x: Tile) -> ir.Value:
    return builder.extract_element(x.parts[0].convert(np.int64).value, I32(0))


@_function("fails", lambda valid: types.int64)
def _fails(builder: ir.IRBuilder, valid: Any) -> ir.Value:
    return builder.zext((~functools.reduce(operator.and_, lifted(builder, valid, BOOL).parts)).any(), I64)


# Shapes


@_function("offsets", lambda tile, cast: TileType(cast.typing_key.dtype, tile.pattern.form))
def _offsets(builder: ir.IRBuilder, pattern: Pattern, cast: Any) -> Tile:
    return tiles.offsets(builder, pattern, cast.dtype)


@_function("spread", lambda x, tile: TileType(x.element, tile.pattern.form))
def _spread(_: ir.IRBuilder, x: Tile, pattern: Pattern) -> Tile:
    return x.to(pattern.form)


@_function("pick", lambda x, first, count: TileType(x.element, Form(getattr(count, "literal_value", 1), x.form.lanes)))
def _pick(_: ir.IRBuilder, x: Tile, first: ir.Constant, count: ir.Constant) -> Tile:
    planes = x.planar().parts
    return Tile(
        [planes[(first.constant + k) % len(planes)] for k in range(count.constant)], Form(count.constant, x.form.lanes)
    )


@_function("stack", lambda *xs: TileType(xs[0].element, Form(sum(x.form.channels for x in xs), xs[0].form.lanes)))
def _stack(_: ir.IRBuilder, *xs: Tile) -> Tile:
    planes = [plane for x in xs for plane in x.planar().parts]
    return Tile(planes, Form(len(planes), planes[0].count))


@_function("interleave", lambda x: TileType(x.element, x.form._replace(interleaved=True)))
def _interleave(_: ir.IRBuilder, x: Tile) -> Tile:
    return x.to(x.form._replace(interleaved=True))


# Reductions


@_function("fold", lambda op, x: TileType(x.element, x.form._replace(lanes=1)))
def _fold(_: ir.IRBuilder, op: Any, x: Tile) -> Tile:
    return tiles.fold(op.rule, x)


@_function("fold_channels", lambda op, x: TileType(x.element))
def _fold_channels(_: ir.IRBuilder, op: Any, x: Tile) -> Tile:
    return Tile([functools.reduce(op.rule, x.parts)], Form())


@_function("first_place", lambda op, best, places: TileType(places.element, places.form._replace(lanes=1)))
def _first_place(_: ir.IRBuilder, op: Any, best: Tile, places: Tile) -> Tile:
    """Of the lanes that hold the best value, or a NaN, the place that comes first."""
    never = np.iinfo(places.dtype).max
    candidates = best.map(
        lambda x, top, at: ((x == top) | (x != x)).select(at, never), tiles.fold(op.rule, best), places
    )
    return tiles.fold(arithmetic.lesser, candidates)


@_function("unrepeated", lambda x, count, neutral, tile: TileType(x.element, tile.pattern.form))
def _unrepeated(builder: ir.IRBuilder, x: Tile, count: ir.Value, neutral: Tile, pattern: Pattern) -> Tile:
    """`x` with `neutral` in its first `count` lanes, which the last vector of a row shares with the one before."""
    index = np.dtype(f"i{x.dtype.itemsize}")
    lanes = tiles.offsets(builder, pattern._replace(stride=1, channels=(0,) * len(pattern.channels)), index)
    return lanes.map(lambda lane, n, a, b: (lane < n).select(a, b), lifted(builder, count, index), neutral, x)


# Memory


@_function("load", lambda array, offset, tile: TileType(array.element, tile.pattern.form))
def _load(_: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern) -> Tile:
    return memory.load(array.shifted(offset), pattern)


@_function("load_widened", lambda array, offset, tile: TileType(np.dtype(np.int32), tile.pattern.form))
def _load_widened(_: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern) -> Tile:
    return memory.load_widened(array.shifted(offset), pattern)


@_function("load_across", lambda array, offset, tile, pitch: TileType(array.element, tile.pattern.form))
def _load_across(builder: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern, pitch: ir.Value) -> Tile:
    array, starts = array.shifted(offset), [builder.mul(pitch, I64(k)) for k in range(pattern.lanes)]
    ahead = 128 // array.stored.itemsize * (1 if pattern.channels[0] < pattern.channels[-1] else -1)
    for start in starts if len(pattern.channels) > 1 else ():  # what later tiles of a transposition will read
        memory.prefetch(array.shifted(start).shifted(ahead), 1)
    return gathers.runs(array, pattern, starts)


@_function("store", lambda *_: types.none)
def _store(
    builder: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern, value: Any, *streams: ir.Value
) -> None:
    memory.store(array.shifted(offset), pattern, lifted(builder, value, array.dtype), *streams)


@_function("prefetch", lambda *_: types.none)
def _prefetch(_: ir.IRBuilder, array: Array, offset: ir.Value, count: ir.Constant) -> None:
    memory.prefetch(array.shifted(offset), count.constant)


@_function("misalignment", lambda *_: types.int64)
def _misalignment(_: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern, streams: ir.Value) -> ir.Value:
    return memory.misalignment(array.shifted(offset), pattern, streams)


def _define_gather(read: Callable[..., Tile]) -> None:
    @_function(
        read.__name__,
        lambda array, _, tile, at, *size: TileType(array.element, tiles.broadcast(tile.pattern.form, at.form)),
    )
    def _(builder: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern, at: Tile, size: Any = None) -> Tile:
        return read(array.shifted(offset), pattern, at, size and builder.sub(size, offset))


_define_gather(gathers.gather)
_define_gather(gathers.gather_near)


@_function("scatter", lambda *_: types.none)
def _scatter(builder: ir.IRBuilder, array: Array, offset: ir.Value, pattern: Pattern, at: Tile, value: Any) -> None:
    gathers.scatter(array.shifted(offset), pattern, at, lifted(builder, value, array.dtype))


@_function("tally", lambda *_: types.none)
def _tally(_: ir.IRBuilder, array: Array, offset: ir.Value, bins: Tile) -> None:
    gathers.tally(array.shifted(offset), bins)


@_function("lookup", lambda table, byte: TileType(table.element, byte.form))
def _lookup(_: ir.IRBuilder, table: Array, byte: Tile) -> Tile:
    return gathers.lookup(table, byte)
