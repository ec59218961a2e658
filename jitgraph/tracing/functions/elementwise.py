"""Ufuncs, `where` and `astype`. NumPy resolves the dtypes; every cast and broadcast is made explicit here."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.ir import Node, Shape, build, nodes
from jitgraph.ops import OPS
from jitgraph.tracing.context import Unsupported, current
from jitgraph.tracing.dispatch import call, implements
from jitgraph.tracing.handover import destination, mutate, prepare
from jitgraph.tracing.selection import Selection, is_lazy, shared_mask
from jitgraph.tracing.tracer import NUMERIC, Tracer, lift, result

BOOL = np.dtype(bool)
WEAK = (int, float, complex)
"""Python's numbers take the precision of the arrays that they meet."""

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_POWERS = {2.0: "square", 0.5: "sqrt", -1.0: "reciprocal", 1.0: "positive"}


def operand(value: Any) -> Any:
    """A traced array, or a Python number."""
    kind = type(value)
    return value if kind is Tracer or kind in WEAK else lift(value)


def common_dtype(*operands: Any) -> np.dtype:
    return np.result_type(*[x if type(x) in WEAK else x.dtype for x in operands])


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    distinct = set(shapes) - {()}
    return np.broadcast_shapes(*shapes) if len(distinct) > 1 else next(iter(distinct), ())


def stretch(node: Node, shape: Shape) -> Node:
    """`node` broadcast to `shape`, which it must fit."""
    if node.shape != shape and broadcast_shapes([node.shape, shape]) != shape:
        raise ValueError(f"could not broadcast an array of shape {node.shape} to shape {shape}")
    return build.broadcast(node, shape)


@functools.lru_cache(maxsize=1024)
def _bits(integer: int, dtype: np.dtype) -> bytes:
    return np.array(integer, dtype).tobytes()


def pointwise(rule: Callable[..., Node], operands: Sequence[Any], dtypes: Sequence[np.dtype]) -> Tracer:
    """Apply `rule` to the operands' nodes, cast to `dtypes` and broadcast together."""
    chosen = shared_mask(operands) if Selection in map(type, operands) else None
    in_order, shapes, items = True, [], []
    for x in operands:
        if type(x) not in WEAK:
            if chosen is not None and is_lazy(x):
                x = x.whole
            else:
                in_order &= x.in_order
                x = x.node
            shapes.append(x.shape)
        items.append(x)
    shape = shapes[0] if len(shapes) == 1 else broadcast_shapes(shapes)
    for position, (x, dtype) in enumerate(zip(items, dtypes)):
        if type(x) is int:
            items[position] = nodes.Full((), shape, dtype, _bits(x, dtype))
        elif type(x) in WEAK:
            items[position] = build.full(shape, x, dtype)
        elif x.dtype is not dtype or x.shape != shape:
            items[position] = build.broadcast(build.cast(x, dtype), shape)
    node = rule(*items)
    return result(node, in_order) if chosen is None else Selection(node, chosen)


@functools.lru_cache(maxsize=4096)
def _resolve(ufunc: np.ufunc, kinds: tuple[Any, ...], **options: Any) -> tuple[np.dtype, ...]:
    """The dtypes of the loop that NumPy picks."""
    loop = ufunc.resolve_dtypes(kinds, **options)
    if any(dtype.kind not in NUMERIC for dtype in loop):
        raise Unsupported
    return loop


def _power(base: Node, exponent: Node) -> Node:
    known = exponent.value if isinstance(exponent, nodes.Full) else None
    if base.dtype.kind == "f" and known is not None:  # the shortcuts of NumPy's own loop
        if known == 0:
            return build.full(base.shape, 1, base.dtype)
        takes_root = base.shape and base.dtype.char != "e"  # which differs at -0.0 and -inf
        if float(known) in _POWERS and (takes_root or known != 0.5):
            return build.apply(_POWERS[float(known)], base)
    if base.dtype.kind == "i" and (known is None or known < 0):
        allowed = build.apply("greater_equal", exponent, build.full(base.shape, 0, base.dtype))
        exponent = build.check(exponent, allowed, ValueError, "Integers to negative integer powers are not allowed.")
    return build.apply("power", base, exponent)


def _compare_across_signs(ufunc: np.ufunc, a: Node, b: Node) -> Node:
    """int64 against uint64, which no dtype holds both of."""
    signed, if_negative = (a, ufunc(-1, 0)) if a.dtype.kind == "i" else (b, ufunc(0, -1))
    negative = build.apply("less", signed, build.full(a.shape, 0, signed.dtype))
    otherwise = build.apply(ufunc.__name__, build.cast(a, np.uint64), build.cast(b, np.uint64))
    return build.apply("where", negative, build.full(a.shape, if_negative, BOOL), otherwise)


@functools.lru_cache(maxsize=4096)
def _rule(ufunc: np.ufunc, loop: tuple[np.dtype, ...]) -> Callable[..., Node]:
    name, uniform = ufunc.__name__, len(set(loop[:-1])) == 1
    if ufunc is np.power:
        return _power
    if ufunc in _COMPARISONS and not uniform:
        return functools.partial(_compare_across_signs, ufunc)
    if name in OPS and OPS[name].function is ufunc and uniform:
        return lambda *operands: nodes.Map(operands, operands[0].shape, loop[-1], name)

    def leave_to_numpy(*operands: Node) -> Node:
        current().spend("calls to NumPy")
        handover, _ = prepare(ufunc, [Tracer(x) for x in operands], {})
        return build.call(handover, operands, [(operands[0].shape, loop[-1])])[0]

    return leave_to_numpy


def apply(ufunc: np.ufunc, inputs: Sequence[Any], out: np.dtype | None = None, **options: Any) -> Tracer:
    """A ufunc with one result. `out` is the dtype that the result must be castable to."""
    operands = [operand(x) for x in inputs]
    kinds: list[Any] = [type(x) if type(x) in WEAK else x.dtype for x in operands]
    if ufunc in _COMPARISONS and int in map(type, operands):
        number, array = operands if type(operands[0]) is int else operands[::-1]
        if type(array) not in WEAK and array.dtype.kind in "iu":
            limits = np.iinfo(array.dtype)
            if not limits.min <= number <= limits.max:  # every element compares as 0 does
                if options:
                    raise Unsupported
                sign = 1 if number > 0 else -1
                answer = ufunc(sign, 0) if operands[0] is number else ufunc(0, sign)
                return pointwise(lambda x: build.full(x.shape, answer, BOOL), [array], [array.dtype])
            kinds = [array.dtype] * 2
    loop = _resolve(ufunc, (*kinds, out), **options)
    return pointwise(_rule(ufunc, loop), operands, loop)


@implements("__call__")
def call_ufunc(
    ufunc: np.ufunc, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    # Under the rules that are stricter still, `resolve_dtypes` crashes on a Python number.
    if ufunc.signature or ufunc.nout != 1 or casting not in ("same_kind", "unsafe", "safe"):
        raise Unsupported
    if len(inputs) == ufunc.nin + 1 and out is None:
        *inputs, out = inputs  # type: ignore[assignment]
    (out,) = out if type(out) is tuple else (out,)
    options: dict[str, Any] = {} if casting == "same_kind" else {"casting": casting}
    if dtype is not None:
        options["signature"] = (None,) * ufunc.nin + (np.dtype(dtype),)
    if out is None:  # what `where` leaves out is then undefined, so it may as well be computed
        value = apply(ufunc, inputs, **options)
        return value if where is True else select(_mask(where), value, value)
    if destination(out).is_scalar:
        raise TypeError("return arrays must be of ArrayType")
    value = astype(apply(ufunc, inputs, out.dtype, **options), out.dtype, copy=False)
    overwrite(out, value if where is True else select(_mask(where), value, out))
    return out


def _mask(where: Any) -> Tracer:
    return astype(lift(where), BOOL, casting="safe", copy=False)


def overwrite(target: Tracer, value: Tracer) -> None:
    """Store all of `value`, cast to the dtype of `target` and broadcast to its shape."""
    value = astype(value, target.dtype, copy=False)
    if is_lazy(target) and is_lazy(value) and shared_mask([target, value]):
        target.whole = stretch(value.whole, target.whole.shape)
    else:
        target.write(stretch(value.node, target.shape))


@implements("outer")
def outer(ufunc: np.ufunc, a: Any, b: Any, /) -> Any:
    if ufunc.nin != 2 or ufunc.signature:
        raise Unsupported
    a, b = lift(a), lift(b)
    return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)


@implements("at")
def at(ufunc: np.ufunc, a: Any, /, *args: Any) -> None:
    if ufunc is np.add and len(args) == 2 and type(args[1]) is int and type(args[0]) is Tracer:
        target, (indices, amount) = destination(a), args
        if target.ndim == 1 and target.size and target.dtype.kind in "iu" and indices.dtype.kind in "iu":
            counts = astype(Tracer(build.histogram(indices.node, target.size)), target.dtype)
            return overwrite(target, target + counts * amount)
    return mutate(ufunc.at, a, *args)


@implements(np.divmod)
def divmod_(a: Any, b: Any, /) -> tuple[Any, Any]:
    return apply(np.floor_divide, (a, b)), apply(np.remainder, (a, b))


@implements(np.where)
def select(condition: Any, /, *choices: Any) -> Tracer:
    if not choices:
        return call(np.nonzero, condition)
    if len(choices) != 2:
        raise Unsupported
    x, y = map(operand, choices)
    dtype = common_dtype(x, y)
    chosen = pointwise(functools.partial(build.apply, "where"), [lift(condition), x, y], [BOOL, dtype, dtype])
    return lift(chosen)


@implements(np.astype)
def astype(
    x: Any, dtype: Any, order: str = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
) -> Tracer:
    dtype = np.dtype(dtype)
    is_usual_order = order in ("K", "C", "F", None) or (order == "A" and copy)
    if dtype.kind not in NUMERIC or casting == "same_value" or not is_usual_order:
        raise Unsupported
    if casting != "unsafe" and not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"Cannot cast array data from {x.dtype!r} to {dtype!r} according to the rule {casting!r}")
    if not copy and dtype == x.dtype:
        return in_layout(x, order)
    if is_lazy(x) and (order != "F" or x.ndim == 1):
        return Selection(build.cast(x.whole, dtype), x.chosen)
    in_order = order == "C" or x.ndim < 2 or (order == "K" and x.in_order)
    return Tracer(build.cast(x.node, dtype), in_order, x.is_scalar)


def in_layout(x: Tracer, order: str | None) -> Tracer:
    """`x` itself if NumPy has it in that order, and otherwise a copy."""
    if order not in ("C", "F") or (is_lazy(x) and x.ndim == 1):
        return x
    layout = x.layout()
    if layout and (layout.c_contiguous if order == "C" else layout.f_contiguous):
        return x
    copy = Tracer(x.node, order == "C")
    return copy if layout else copy.may_alias(x)


@implements(np.clip)
def clip(a: Any, a_min: Any = ..., a_max: Any = ..., *, min: Any = None, max: Any = None) -> Tracer:
    if (a_min is ...) != (a_max is ...) or not (a_min is ... or min is max is None):
        raise Unsupported
    a, low, high = lift(a), min if a_min is ... else a_min, max if a_max is ... else a_max
    if a.dtype.kind in "iu":  # a Python integer beyond the dtype's range is no bound
        limits = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    bounds = {op: operand(bound) for op, bound in (("maximum", low), ("minimum", high)) if bound is not None}
    dtype = common_dtype(a, *bounds.values())
    if dtype.kind == "c" or (dtype.kind == "b" and not bounds):
        raise Unsupported

    def rule(x: Node, *limits: Node) -> Node:
        for op, limit in zip(bounds, limits):
            x = build.apply(op, x, limit)
        return x

    return pointwise(rule, [a, *bounds.values()], [dtype] * 3)


def require(value: Tracer, condition: Any, error: type[Exception], message: str) -> Tracer:
    """`value`, in a run that fails unless `condition` holds for every element."""

    def rule(x: Node, holds: Node) -> Node:
        return current().may_fail(build.check(x, holds, error, message))

    return pointwise(rule, [value, condition], [value.dtype, BOOL])
