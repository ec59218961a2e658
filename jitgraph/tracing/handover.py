"""Calls that NumPy makes itself, between kernels.

They need no shape rules: the call is made once while tracing, and the types of what it returns are recorded.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jitgraph.ir import build
from jitgraph.runtime import ResultMismatch
from jitgraph.tracing.context import abandon, current
from jitgraph.tracing.tracer import LARGEST_CONSTANT, NUMERIC, Tracer, Viewer, is_traced, lift
from jitgraph.tracing.values import fingerprint, is_named_tuple, is_value

DATA_DEPENDENT = frozenset(
    """nonzero flatnonzero argwhere where unique unique_all unique_counts unique_inverse unique_values
    extract compress trim_zeros setdiff1d setxor1d intersect1d union1d roots real_if_close eig eigvals
    lstsq""".split()  # noqa: SIM905
)
"""Functions whose results have a shape or dtype that the data decides."""

STEADY = frozenset(
    """sort argsort partition argpartition cumsum cumprod median percentile quantile nanmedian nanpercentile interp
    searchsorted digitize isin convolve correlate einsum cov corrcoef inv solve det setitem accumulate at""".split()  # noqa: SIM905
)
"""Functions whose results' types follow from their operands' types, so that an unused call can be dropped."""


class _Operand:
    """The place of a traced array among the arguments."""

    def __init__(self, is_scalar: bool) -> None:
        self.is_scalar = is_scalar


_ARRAY, _SCALAR = _Operand(False), _Operand(True)


@dataclass(unsafe_hash=True)
class Handover:
    """A NumPy call with holes for its traced operands. It is equal from one trace to the next, so plans are found."""

    function: Callable[..., Any]
    arguments: Any = field(compare=False)
    keywords: dict[str, Any] = field(compare=False)
    key: Any
    mutates: bool
    """The function writes to its first argument, so it gets a copy, which is the result."""
    count: int = field(default=1, compare=False)

    @property
    def __name__(self) -> str:
        owner = getattr(self.function, "__self__", None)
        return f"{owner.__name__}.{self.function.__name__}" if isinstance(owner, np.ufunc) else self.function.__name__

    def __repr__(self) -> str:
        return self.__name__

    def invoke(self, operands: Sequence[np.ndarray]) -> Any:
        supply = iter(operands)
        arguments = _filled(self.arguments, supply)
        keywords = {name: _filled(value, supply) for name, value in self.keywords.items()}
        with np.errstate(all="ignore"):
            if not self.mutates:
                return self.function(*arguments, **keywords)
            target = arguments[0].copy()
            self.function(target, *arguments[1:], **keywords)
            return target

    def __call__(self, *operands: np.ndarray) -> tuple[Any, ...]:
        results = tuple(_parts(self.invoke(operands)))
        if len(results) != self.count:
            raise ResultMismatch(f"{self} returned {len(results)} arrays in place of {self.count}")
        return results


def _hollowed(value: Any, operands: list[Tracer]) -> Any:
    if type(value) in (list, tuple):
        return type(value)([_hollowed(item, operands) for item in value])
    if is_traced(value) or type(value) is np.ndarray:
        is_scalar = type(value) is Tracer and value.is_scalar
        operands.append(value if is_scalar else lift(value))
        return _SCALAR if is_scalar else _ARRAY
    if type(value) is slice:
        parts = (value.start, value.stop, value.step)
        return slice(*[None if part is None else operator.index(part) for part in parts])
    if not is_value(value):
        abandon("it passes NumPy an object that is neither an array nor a number")
    return value


def _filled(value: Any, supply: Iterator[np.ndarray]) -> Any:
    if type(value) in (list, tuple):
        return type(value)([_filled(item, supply) for item in value])
    if type(value) is _Operand:
        return next(supply)[()] if value.is_scalar else next(supply)
    return value


def _parts(returned: Any) -> Iterator[Any]:
    if isinstance(returned, list | tuple):
        for item in returned:
            yield from _parts(item)
    else:
        yield returned


def _rebuilt(returned: Any, supply: Iterator[Any]) -> Any:
    if not isinstance(returned, list | tuple):
        return next(supply)
    items = [_rebuilt(item, supply) for item in returned]
    return type(returned)(*items) if is_named_tuple(type(returned)) else type(returned)(items)


def prepare(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], mutates: bool = False
) -> tuple[Handover, list[Tracer]]:
    operands: list[Tracer] = []
    arguments = _hollowed(tuple(args), operands)
    keywords = {name: _hollowed(value, operands) for name, value in kwargs.items()}
    return Handover(function, arguments, keywords, fingerprint((arguments, *keywords.items())), mutates), operands


def hand_over(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    *,
    mutates: bool = False,
    breaks: str = "",
) -> Any:
    """What `function(*args, **kwargs)` returns, traced. `breaks` is a reason why the data decides its shape."""
    trace = current()
    handover, operands = prepare(function, args, kwargs, mutates)
    sources, name = [operand.node for operand in operands], function.__name__
    is_static = not any(map(trace.sources, sources))
    if not breaks and (name in DATA_DEPENDENT or not (trace.trusts_shapes or mutates)):
        breaks = f"the shape of what {name} returns depends on the data"
    if breaks:
        trace.depend_on(sources, breaks)
    examples = trace.examples(sources)
    returned = handover.invoke(examples)
    parts = list(_parts(returned))
    arrays = [part for part in parts if type(part) is np.ndarray or isinstance(part, np.generic)]
    if any(array.dtype.kind not in NUMERIC for array in arrays):
        abandon(f"{name} makes an array that does not hold numbers")
    if len(arrays) < len(parts):
        if not all(type(part) is np.ndarray or is_value(part) for part in parts):
            abandon(f"{name} returns a {type(returned).__name__}")
        trace.depend_on(sources, f"{name} returns a Python value")
        trace.made_text |= type(returned) is str
    if len(arrays) < len(parts) or (is_static and sum(array.nbytes for array in arrays) <= LARGEST_CONSTANT):
        results = [trace.constant(part) if type(part) is np.ndarray else None for part in parts]
    else:
        trace.spend("calls to NumPy")
        handover.count = len(parts)
        recorded = build.call(handover, sources, [(part.shape, part.dtype) for part in parts])
        trace.remember(recorded, [np.asarray(part) for part in parts])
        if not is_static and (name not in STEADY or any(x.is_scalar and x.dtype.kind in "iu" for x in operands)):
            trace.witnesses += recorded
        results = list(map(trace.may_fail, recorded))

    in_order = all(operand.in_order for operand in operands)
    traced: dict[int, Any] = {}
    # `diag_indices` returns one array several times. Two scalars may be one object by chance, as `np.True_` is.
    identities = [id(part) if type(part) is np.ndarray else position for position, part in enumerate(parts)]
    for identity, part, node in zip(identities, parts, results):
        if node is not None and type(part) is not np.ndarray:
            part = Tracer(node, is_scalar=True)
        elif node is not None:
            shared = [(x, example) for x, example in zip(operands, examples) if np.may_share_memory(part, example)]
            if shared and part is shared[0][1]:
                part = shared[0][0]
            else:
                is_writeable = part.flags.writeable
                part = Tracer(node, in_order and part.flags.c_contiguous and not shared)
                part.is_writeable = is_writeable
                for operand, _ in shared:
                    part.may_alias(operand)
                if shared and len(operands) == 1 and type(returned) is np.ndarray:
                    part.buffer.viewer = Viewer(lambda array: handover.invoke([array]), operands[0])
        traced.setdefault(identity, part)
    return _rebuilt(returned, map(traced.get, identities))


def mutate(function: Callable[..., Any], target: Any, *args: Any, **kwargs: Any) -> None:
    """Trace a NumPy function that writes to its first argument."""
    target = destination(target)
    target.write(hand_over(function, (target, *args), kwargs, mutates=True).node)


def destination(target: Any) -> Tracer:
    if not issubclass(type(target), Tracer):
        abandon("it writes to an array that is not traced")
    return target
