"""Teaches Numba the types of the kernel language, and how to call a function that emits LLVM directly."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model, typeof_impl

from jitgraph.ops.lanes import Lanes, element_type
from jitgraph.runtime import machine
from jitgraph.runtime.native.memory import BYTE, Array
from jitgraph.runtime.native.tiles import Form, Pattern, Tile


class TileType(types.Type):
    def __init__(self, dtype: np.dtype, form: Form = Form()) -> None:  # noqa: B008
        self.element, self.form = np.dtype(dtype), form
        super().__init__(f"tile_{self.element}_{form.channels}x{form.lanes}{'i' * form.interleaved}")


class ArrayType(types.Type):
    def __init__(self, dtype: np.dtype, is_ring: bool = False) -> None:
        self.element, self.is_ring = np.dtype(dtype), is_ring
        super().__init__(f"{'ring' if is_ring else 'array'}_{self.element}")


class PatternType(types.Dummy):
    """A pattern is all in its type, so that it is known when the access is lowered."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        super().__init__(repr(pattern))


@register_model(TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: TileType) -> None:
        vector = ir.VectorType(element_type(tile.element), tile.form.lanes)
        super().__init__(manager, tile, ir.ArrayType(vector, tile.form.channels))


@register_model(ArrayType)
class _ArrayModel(models.PrimitiveModel):
    def __init__(self, manager: Any, array: ArrayType) -> None:
        super().__init__(
            manager, array, element_type(BYTE if array.element.kind == "b" else array.element).as_pointer()
        )


register_model(PatternType)(models.OpaqueModel)
typeof_impl.register(Pattern)(lambda pattern, context: PatternType(pattern))


def _unpacked(builder: ir.IRBuilder, value: ir.Value, numba_type: types.Type) -> Any:
    match numba_type:
        case TileType(element=dtype, form=form):
            return Tile([Lanes(builder, builder.extract_value(value, k), dtype) for k in range(form.channels)], form)
        case ArrayType(element=dtype):
            return Array(builder, value, dtype)
        case PatternType(pattern=pattern):
            return pattern
        case types.IntegerLiteral(literal_value=number):
            return value.type(number)
        case types.Function(typing_key=function):
            return function
    return value


def packed(builder: ir.IRBuilder, tile: Tile) -> ir.Value:
    value = ir.Constant(ir.ArrayType(tile.parts[0].value.type, len(tile.parts)), None)
    for k, part in enumerate(tile.parts):
        value = builder.insert_value(value, part.value, k)
    return value


def define(function: Any, typer: Callable[..., Any], emit: Callable[..., Any], overloads: bool = False) -> Any:
    """Make `function` callable in kernels.

    `typer` maps the arguments' types to the result's, or to None if it does not apply. `emit` takes the builder
    and the arguments, as tiles, arrays, patterns, functions or LLVM scalars. `overloads` is for an operator,
    which must be left alone unless one of its operands is a tile.
    """

    class Template(AbstractTemplate):
        key = function
        prefer_literal = not overloads

        def generic(self, arguments: tuple[types.Type, ...], _: object) -> Any:
            result = typer(*arguments)
            return result and signature(result, *arguments)

    def lower(context: Any, builder: ir.IRBuilder, called: Any, values: list[ir.Value]) -> ir.Value:
        builder.module.has_fma = machine.has_fma()
        result = emit(builder, *map(functools.partial(_unpacked, builder), values, called.args))
        if isinstance(result, Tile):
            return packed(builder, result)
        return context.get_dummy_value() if result is None else result

    infer_global(function, types.Function(Template))
    for pattern in [(TileType, types.Any), (types.Number, TileType), (types.Boolean, TileType)] if overloads else []:
        lower_builtin(function, *pattern)(lower)
    if not overloads:
        lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def builtin(name: str, typer: Callable[..., Any], emit: Callable[..., Any]) -> Callable[..., Any]:
    """A new function of the kernel language."""

    def function(*arguments: Any) -> None:
        raise NotImplementedError(f"{name} exists only inside kernels")

    function.__name__ = function.__qualname__ = name
    return define(function, typer, emit)
