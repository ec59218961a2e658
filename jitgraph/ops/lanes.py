"""A vector of numbers under construction in LLVM, with Python's operators.

Rules are ordinary Python over this class, so one definition serves every dtype and vector width:

    def square_plus_one(x): return x * x + 1      ->      fmul <16 x float>, fadd <16 x float>

Operators are the machine's, not NumPy's: integers wrap, floats round once and are never contracted, and a
shift or division outside its domain is undefined. Python numbers take the dtype of the other operand.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

Operand: TypeAlias = "Lanes | int | float"
BOOL = np.dtype(bool)


def element_type(dtype: np.dtype) -> ir.Type:
    """The LLVM type of one lane. Booleans are single bits until they are stored."""
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)


def call_intrinsic(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic or a C symbol, declaring it on first use."""
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(result, [a.type for a in arguments]), name)
    return builder.call(function, arguments)


def splat(builder: ir.IRBuilder, scalar: ir.Value, count: int) -> ir.Value:
    """A vector with `scalar` in every lane."""
    index = ir.IntType(32)
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, index(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(index, count), None))


@contextlib.contextmanager
def _seldom(builder: ir.IRBuilder, condition: ir.Value) -> Iterator[None]:
    """A branch so unlikely that LLVM gives up no register of the usual path for it, even if it loops or calls."""
    before = builder.block
    with builder.if_then(condition):
        before.terminator.set_weights([1, 1 << 20])
        yield


def _arithmetic(integer: str, floating: str | None = None, reflected: bool = False) -> Callable[..., Lanes]:
    def method(self: Lanes, other: Operand) -> Lanes:
        pair = self.value, self.like(other).value
        emit = getattr(self.builder, floating or integer if self.dtype.kind == "f" else integer)
        return self.holding(emit(*(pair[::-1] if reflected else pair)))

    return method


def _comparison(symbol: str) -> Callable[..., Any]:
    def method(self: Lanes, other: Operand) -> Lanes:
        builder = self.builder
        if self.dtype.kind == "f":
            emit = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            emit = builder.icmp_signed if self.dtype.kind == "i" else builder.icmp_unsigned
        return self.holding(emit(symbol, self.value, self.like(other).value), BOOL)

    return method


class Lanes:
    """An LLVM vector and the NumPy dtype of its lanes."""

    __slots__ = ("builder", "value", "dtype")
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to the reflected operator

    def __init__(self, builder: ir.IRBuilder, value: ir.Value, dtype: DTypeLike) -> None:
        self.builder, self.value, self.dtype = builder, value, np.dtype(dtype)

    @property
    def count(self) -> int:
        return int(self.value.type.count)

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def suffix(self) -> str:
        """How LLVM spells this type in the name of an intrinsic."""
        return f"v{self.count}{self.value.type.element.intrinsic_name}"

    @property
    def has_fma(self) -> bool:
        """Whether `multiply_add` rounds once. Whoever creates the module sets its `has_fma` for the target."""
        return bool(self.builder.module.has_fma)

    def holding(self, value: ir.Value, dtype: DTypeLike | None = None) -> Lanes:
        return Lanes(self.builder, value, self.dtype if dtype is None else dtype)

    def like(self, other: Operand, dtype: DTypeLike | None = None) -> Lanes:
        """`other` in every lane, unless it is a vector already."""
        if isinstance(other, Lanes):
            return other
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        number = float(other) if dtype.kind == "f" else int(other)
        return self.holding(splat(self.builder, element_type(dtype)(number), self.count), dtype)

    def intrinsic(self, name: str, *others: Operand) -> Lanes:
        """Apply `llvm.<name>`, whose operands and result all have this type."""
        values = [self.like(other).value for other in (self, *others)]
        return self.holding(call_intrinsic(self.builder, f"llvm.{name}.{self.suffix}", self.value.type, *values))

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", reflected=True)
    __and__ = __rand__ = _arithmetic("and_")
    __or__ = __ror__ = _arithmetic("or_")
    __xor__ = __rxor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __rshift__(self, other: Operand) -> Lanes:
        shift = self.builder.ashr if self.dtype.kind == "i" else self.builder.lshr
        return self.holding(shift(self.value, self.like(other).value))

    def __neg__(self) -> Lanes:
        return self.holding(self.builder.fneg(self.value)) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __abs__(self) -> Lanes:
        return self.intrinsic("fabs") if self.dtype.kind == "f" else (self < 0).select(-self, self)

    def __bool__(self) -> bool:
        raise TypeError("lanes have no truth value while code is being built; use select")

    def quotient(self, other: Operand) -> Lanes:
        """Integer division that rounds towards zero."""
        divide = self.builder.sdiv if self.dtype.kind == "i" else self.builder.udiv
        return self.holding(divide(self.value, self.like(other).value))

    def multiply_add(self, factor: Operand, addend: Operand) -> Lanes:
        """`self * factor + addend`, rounded once on a CPU that has the instruction and twice on any other."""
        return self.intrinsic("fmuladd", factor, addend)

    def select(self, if_true: Operand, if_false: Operand) -> Lanes:
        """Choose lane by lane. At least one of the choices must be a vector."""
        model = if_true if isinstance(if_true, Lanes) else if_false
        assert isinstance(model, Lanes)
        return model.holding(self.builder.select(self.value, model.like(if_true).value, model.like(if_false).value))

    def view(self, dtype: DTypeLike) -> Lanes:
        """The same bits as another dtype of the same size."""
        target = ir.VectorType(element_type(np.dtype(dtype)), self.count)
        return self.holding(self.builder.bitcast(self.value, target), dtype)

    def convert(self, dtype: DTypeLike) -> Lanes:
        """The machine's conversion. A float that does not fit the integer type gives an arbitrary lane."""
        dtype, builder = np.dtype(dtype), self.builder
        if dtype.kind == "b":
            return self != 0
        source, signed = self.dtype, self.dtype.kind == "i"
        target = ir.VectorType(element_type(dtype), self.count)
        if target == self.value.type:
            return self.holding(self.value, dtype)
        wider = source.kind == "b" or dtype.itemsize > source.itemsize
        if source.kind == "f" and dtype.kind == "f":
            emit = builder.fpext if wider else builder.fptrunc
        elif source.kind == "f":
            emit = builder.fptosi if dtype.kind == "i" else builder.fptoui
        elif dtype.kind == "f":
            emit = builder.sitofp if signed else builder.uitofp
        else:
            emit = (builder.sext if signed else builder.zext) if wider else builder.trunc
        return self.holding(emit(self.value, target), dtype)

    def any(self) -> ir.Value:
        """Whether any lane of a boolean vector is set, as a scalar."""
        return call_intrinsic(self.builder, f"llvm.vector.reduce.or.{self.suffix}", ir.IntType(1), self.value)

    def rarely(self, slow: Callable[[], Lanes], usual: Lanes) -> Lanes:
        """`self.select(slow(), usual)`, with `slow` behind a branch that is skipped when no lane needs it."""
        builder = self.builder
        condition, before = self.any(), builder.block
        with _seldom(builder, condition):
            mended = self.select(slow(), usual)
            after = builder.block
        return usual._joined(before, mended.value, after)

    def rarely_call(self, name: str, operands: Sequence[Lanes], usual: Lanes) -> Lanes:
        """`usual`, except that each lane which is set gets the C library's function `name` of `operands`.

        The calls are one loop over the set bits of the mask, so the code is small whatever the lane count.
        """
        builder, element, mask = self.builder, usual.value.type.element, ir.IntType(self.count)
        condition, before = self.any(), builder.block
        with _seldom(builder, condition):
            entry, loop, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
            lanes = builder.bitcast(self.value, mask)
            builder.branch(loop)
            builder.position_at_end(loop)
            pending, partial = builder.phi(mask), builder.phi(usual.value.type)
            lane = builder.cttz(pending, ir.IntType(1)(True))
            arguments = [builder.extract_element(operand.value, lane) for operand in operands]
            symbol = name + "f" if usual.bits == 32 else name
            mended = builder.insert_element(partial, call_intrinsic(builder, symbol, element, *arguments), lane)
            remaining = builder.and_(pending, builder.sub(pending, mask(1)))
            for variable, first, later in (pending, lanes, remaining), (partial, usual.value, mended):
                variable.add_incoming(first, entry)
                variable.add_incoming(later, loop)
            builder.cbranch(builder.icmp_unsigned("!=", remaining, mask(0)), loop, done)
            builder.position_at_end(done)
        return usual._joined(before, mended, done)

    def _joined(self, own_block: ir.Block, other: ir.Value, other_block: ir.Block) -> Lanes:
        result = self.builder.phi(self.value.type)
        result.add_incoming(self.value, own_block)
        result.add_incoming(other, other_block)
        return self.holding(result)
