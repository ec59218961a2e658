"""The one way in for every NumPy function: its fused implementation if the arguments suit one, or else NumPy."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jitgraph.tracing.context import Unsupported, abandon, current
from jitgraph.tracing.handover import destination, hand_over
from jitgraph.tracing.tracer import is_traced, leaves

_Function = TypeVar("_Function", bound=Callable[..., Any])
_VARIADIC, _VARIADIC_KEYWORDS = 0x04, 0x08


class Implementation(NamedTuple):
    function: Callable[..., Any]
    creates: bool
    """It is used even when no argument is traced. Other functions of known values are left to NumPy."""

    def accepts(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """An implementation names only the parameters that it understands."""
        code = self.function.__code__
        if len(args) > code.co_argcount and not code.co_flags & _VARIADIC:
            return False
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return bool(code.co_flags & _VARIADIC_KEYWORDS) or all(name in names for name in kwargs)


IMPLEMENTATIONS: dict[Any, Implementation] = {}
"""By NumPy function. A ufunc's method is under its name, such as "__call__" or "reduce", and takes the ufunc first."""


def implements(*functions: Any, creates: bool = False) -> Callable[[_Function], _Function]:
    def register(implementation: _Function) -> _Function:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, Implementation(implementation, creates)))
        return implementation

    return register


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Trace `function(*args, **kwargs)`, for a function of NumPy's, a ufunc, or a ufunc's method."""
    try:
        return _call(function, args, kwargs)
    except Exception as error:
        current().note(error)
        raise


@functools.cache
def _position_of_out(function: Any) -> int | None:
    try:
        parameters = inspect.signature(function).parameters
        return list(parameters).index("out") if parameters["out"].kind is not inspect.Parameter.KEYWORD_ONLY else None
    except (KeyError, TypeError, ValueError):
        return None


def _call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    owner = function if type(function) is np.ufunc else getattr(function, "__self__", None)
    key, leading = function, ()
    if type(owner) is np.ufunc and function not in IMPLEMENTATIONS:
        key, leading = "__call__" if owner is function else function.__name__, (owner,)  # type: ignore[assignment]
    if kwargs:
        kwargs = {name: value for name, value in kwargs.items() if value is not np._NoValue}
    if len(args) > 2 and not leading and function in IMPLEMENTATIONS and _position_of_out(function) == len(args) - 1:
        args, kwargs = args[:-1], {"out": args[-1], **kwargs}
    out = kwargs.pop("out", None) if key != "__call__" else None
    if out is not None:
        is_pointwise = function is np.clip or key == "outer"
        if is_pointwise and kwargs.get("where", True) is not True:  # what it leaves out must stay as it is
            abandon(f"{function.__name__} is called with out= and where=")
        return _store(_call(function, args, kwargs), out[0] if type(out) is tuple else out, function)

    implementation = IMPLEMENTATIONS.get(key)
    if (
        implementation
        and implementation.accepts((*leading, *args), kwargs)
        and (implementation.creates or any(map(is_traced, leaves((*args, *kwargs.values())))))
    ):
        try:
            return implementation.function(*leading, *args, **kwargs)
        except Unsupported:
            pass
    if kwargs.get("out") is not None:
        abandon(f"{function.__name__} is called with out=")
    return hand_over(function, args, kwargs)


def _store(value: Any, out: Any, function: Any) -> Any:
    out = destination(out)
    # Most functions compute in the dtype of `out`, so that a cast afterwards would give other bits.
    casts = function is np.clip and np.can_cast(value.dtype, out.dtype, "same_kind")
    if value.shape != out.shape or not (value.dtype == out.dtype or casts):
        abandon(f"{function.__name__} is given an out= of another shape or dtype than its result")
    returns_scalar = not out.ndim and function in (np.choose, np.clip, np.dot, np.take)
    if returns_scalar or (function is np.dot and not out.flags.c_contiguous):
        abandon(f"{function.__name__} is given an out= that it may refuse, or not return")
    out[...] = value
    return out
