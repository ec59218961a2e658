"""Checked conversion to a declared dtype and shape, as placeholders, `input_signature` and variables do it."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jitgraph.tracing.context import active
from jitgraph.tracing.functions.elementwise import require
from jitgraph.tracing.tracer import NUMERIC, is_traced, leaves, lift

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def as_dtype(dtype: Any) -> np.dtype:
    """A NumPy dtype. As in TensorFlow, "float" is float32."""
    return np.dtype(np.float32 if isinstance(dtype, str) and dtype == "float" else dtype)


@functools.cache
def _limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (0, 1)


def _fits(number: float, dtype: np.dtype) -> bool:
    """The quick answer for a Python number, which is what small feeds usually are."""
    low, high = _limits(dtype)
    return low <= number <= high and (dtype.kind == "f" or type(number) is not float)


def convert(value: Any, dtype: Any, name: str) -> Any:
    """`value` as an array of `dtype`, with no copy if it is one. Floats may round; any other loss is refused."""
    dtype = as_dtype(dtype)
    if type(value) is np.ndarray and value.dtype == dtype:
        return value
    if type(value) in (int, float, bool) and _fits(value, dtype):
        return np.array(value, dtype)
    traced = active.trace is not None and any(map(is_traced, leaves(value)))
    try:
        array: Any = lift(value) if traced else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be an array of {dtype}: {error}") from None
    if array.dtype == object and all(type(item) is int for item in array.flat):
        array = array.astype(float)  # beyond 64 bits, which only a float can hold
    if array.dtype.kind not in NUMERIC or (array.dtype.kind == "c" and dtype.kind != "c"):
        given = f"an array of {array.dtype}" if isinstance(value, np.ndarray) else f"this {type(value).__name__}"
        raise TypeError(f"{name} must hold numbers of type {dtype}, and {given} does not")
    if type(value).__module__.startswith("numpy.ma") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked elements, which would be lost; call .filled() on it first")
    if np.can_cast(array.dtype, dtype):
        return array.astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        if dtype.kind in "fc":
            intact = np.isfinite(converted) | ~np.isfinite(array)
        else:  # the upper limit is a power of two, so that a float holds it exactly
            intact = (converted == array) & (dtype.kind == "b" or array < int(np.iinfo(dtype).max) + 1)
    advice = "round, clip or cast it yourself if that is intended"
    if traced:
        return lift(require(converted, intact, ValueError, f"{name} holds a value that is not a {dtype}; {advice}"))
    if not np.all(intact):
        raise ValueError(f"{name} holds {array[~intact].flat[0]}, which {dtype} cannot represent; {advice}")
    return converted


@dataclass(frozen=True, init=False)
class TensorSpec:
    """The dtype and shape of an argument. None stands for any length, or in place of the shape for any shape."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype
    name: str | None

    def __init__(
        self, shape: Sequence[int | None] | int | None, dtype: Any = "float32", name: str | None = None
    ) -> None:
        lengths = [shape] if isinstance(shape, int) else shape
        if lengths is not None:
            lengths = tuple([None if length is None else operator.index(length) for length in lengths])
            if any(length is not None and length < 0 for length in lengths):
                raise ValueError(f"the shape {list(lengths)} has a negative length; use None for any length")
        vars(self).update(shape=lengths, dtype=as_dtype(dtype), name=name)

    def convert(self, value: Any, name: str) -> Any:
        name = self.name or name
        array = convert(value, self.dtype, name)
        if self.shape is not None and (
            array.ndim != len(self.shape) or any(want not in (None, got) for want, got in zip(self.shape, array.shape))
        ):
            raise ValueError(f"{name} must have shape {list(self.shape)}, not {list(array.shape)}")
        return array


def conforming(function: Callable[..., Any], specs: Sequence[TensorSpec]) -> Callable[..., Arguments]:
    """What converts the arguments that an `input_signature` describes."""
    if isinstance(specs, TensorSpec) or not all(isinstance(spec, TensorSpec) for spec in specs):
        raise TypeError(f"input_signature must be a list of TensorSpec, not {specs!r}")
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    first = int(names[:1] in (["self"], ["cls"]))
    if first + len(specs) > len(names) and not any(p.kind is p.VAR_POSITIONAL for p in parameters):
        raise TypeError(f"input_signature has {len(specs)} entries, but the function takes {len(names) - first}")
    names += [str(position) for position in range(len(names), first + len(specs))]
    places = [(position, names[position], spec) for position, spec in enumerate(specs, first)]

    def conform(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        converted = list(args)
        for position, name, spec in places:
            if position < len(args):
                converted[position] = spec.convert(args[position], f"argument {name}")
            elif name in kwargs:
                kwargs = {**kwargs, name: spec.convert(kwargs[name], f"argument {name}")}
        return tuple(converted), kwargs

    return conform
