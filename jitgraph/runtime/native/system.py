"""What the thread pool's source needs beyond the kernel language: raw memory, atomics and calls to C."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types

from jitgraph.ops.lanes import call_intrinsic
from jitgraph.runtime import machine
from jitgraph.runtime.native.bridge import builtin
from jitgraph.runtime.native.tiles import I64


def _word(builder: ir.IRBuilder, address: ir.Value, slot: ir.Value) -> ir.Value:
    return builder.gep(builder.inttoptr(address, I64.as_pointer()), [slot])


def _read(builder: ir.IRBuilder, address: ir.Value, slot: ir.Value) -> ir.Value:
    return builder.load_atomic(_word(builder, address, slot), "acquire", 8)


def _write(builder: ir.IRBuilder, address: ir.Value, slot: ir.Value, value: ir.Value) -> ir.Value:
    builder.store_atomic(value, _word(builder, address, slot), "release", 8)
    return value


def _exchange(builder: ir.IRBuilder, address: ir.Value, slot: ir.Value, value: ir.Value) -> ir.Value:
    return builder.atomic_rmw("xchg", _word(builder, address, slot), value, "seq_cst")


def _fetch_add(builder: ir.IRBuilder, address: ir.Value, slot: ir.Value, value: ir.Value) -> ir.Value:
    return builder.atomic_rmw("add", _word(builder, address, slot), value, "seq_cst")


def _replace(builder: ir.IRBuilder, address: ir.Value, slot: ir.Value, old: ir.Value, new: ir.Value) -> ir.Value:
    """1 if the word held `old` and now holds `new`."""
    return builder.zext(
        builder.extract_value(builder.cmpxchg(_word(builder, address, slot), old, new, "seq_cst"), 1), I64
    )


def _call(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> ir.Value:
    return builder.call(builder.inttoptr(address, ir.FunctionType(I64, [I64] * len(arguments)).as_pointer()), arguments)


def _pause(builder: ir.IRBuilder) -> ir.Value:
    if machine.IS_X86:
        call_intrinsic(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return I64(0)


NAMES: dict[str, Any] = {
    emit.__name__[1:]: builtin(emit.__name__[1:], lambda *_: types.int64, emit)
    for emit in (_read, _write, _exchange, _fetch_add, _replace, _call, _pause)
}
