"""NumPy functions and decorated functions, applied to graph tensors.

The call becomes one operation, which is traced with the rest of its run, and so fuses with it. It has no shape
rule, so its results' dtypes and static shapes come from tracing it now, with several lengths for each unknown one.
A variable that it uses is the session's.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph import nest, shapes
from jitgraph.graph.building import checked_array
from jitgraph.graph.dtypes import as_dtype
from jitgraph.graph.shapes import Static
from jitgraph.graph.tensors import Operation, Results, Tensor
from jitgraph.graph.variables import Variable, refuse_unfused, storage_of, unfused_call
from jitgraph.runtime import RunFailed
from jitgraph.tracing import Trace, TraceError, Tracer, call_sealed, current, transact

Guess = Callable[[Static], tuple[int, ...]]

_LARGEST_RANDOM = 1 << 18  # elements of an example


class _Call:
    """A call with holes where its tensors were."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.function, self.structure = function, (tuple(args), dict(kwargs))
        self.name = getattr(function, "__name__", "function")
        self.leaves = [x.copy() if isinstance(x, np.ndarray) else x for x in nest.flatten(self.structure)]
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, Tensor)]

    def arguments(self, arrays: Sequence[Any]) -> Any:
        supply = iter(arrays)
        return nest.refill(self.structure, [next(supply) if isinstance(x, Tensor) else x for x in self.leaves])

    def traced(self, arrays: Sequence[Any]) -> Any:
        args, kwargs = self.arguments(arrays)
        return call_sealed(self.function, *args, **kwargs)

    def unfused(self, results: Results, *arrays: np.ndarray) -> list[np.ndarray]:
        """Call it on a run's data, which may lead it down a branch that no probe took."""
        token = unfused_call.set(self.name)
        try:
            values = _arrays_in(transact(self.function, *self.arguments([array.copy() for array in arrays])))
        finally:
            unfused_call.reset(token)
        if len(values) != len(results):
            raise ValueError(f"{self.name} must return {len(results)} array(s) on every branch, not {len(values)}")
        role = f"the result of {self.name}, whose dtype was fixed when the graph was built,"
        return [checked_array(value, dtype, role) for value, (dtype, _) in zip(values, results)]


class _Probe(NamedTuple):
    returned: Any
    results: Results
    read: list[Any]
    written: list[Any]
    needs_data: bool
    calls_numpy: bool


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, (Tracer, np.ndarray, np.generic, int, float, complex))


def _arrays_in(returned: Any) -> list[Any]:
    return list(filter(_is_array, nest.flatten(returned)))


def _example(tensor: Tensor, guess: Guess) -> np.ndarray:
    """Data for the calls that NumPy must make while tracing. Zeros suit an index, but not a matrix to invert."""
    shape = guess(tensor.static)
    if tensor.dtype.is_floating and np.prod(shape, dtype=float) <= _LARGEST_RANDOM:
        return np.asarray(np.random.default_rng(0).random(shape), tensor.dtype.dtype)
    return np.broadcast_to(np.zeros((), tensor.dtype.dtype), shape)


def _probe(call: _Call, guess: Guess) -> _Probe:
    def stand_in(tensor: Tensor) -> Tracer:
        return trace.wrap(trace.input(_example(tensor, guess)).node)

    breaks = []
    with Trace(lambda _, cause: breaks.append(cause), None, lambda v: stand_in(storage_of(v).tensor)) as trace:
        returned = call.traced([stand_in(tensor) for tensor in call.tensors])
        arrays = [x if isinstance(x, Tracer) else np.asarray(x) for x in _arrays_in(returned)]
        results = [(as_dtype(x.dtype), x.shape) for x in arrays]
    states = list(trace.state_inputs), list(trace.assigned)
    return _Probe(returned, results, *states, bool(breaks), bool(trace.spent("calls to NumPy")))


def _guess(rank: int, length: int, growth: int = 0) -> Guess:
    """Takes `rank` for an unknown rank, and `length` for an unknown length. With `growth`, each axis has its own."""

    def guess(shape: Static) -> tuple[int, ...]:
        lengths = (None,) * rank if shape is None else shape
        return tuple([length + growth * (len(lengths) - axis) if n is None else n for axis, n in enumerate(lengths)])

    return guess


def _guesses(call: _Call, probes: list[_Probe]) -> Iterator[Guess]:
    """The guesses to try. `probes` grows meanwhile by those that worked, which makes the fallbacks needless."""
    statics: list[Any] = [x.static for x in call.tensors] + [x.shape for x in call.leaves if type(x) is np.ndarray]
    lengths = sorted({length for shape in statics for length in shape or () if length})  # some must match these
    if None in statics:
        yield from (_guess(rank, n) for rank in (3, 2, 1, 4, 0) for n in (3, 4, 12, *lengths) if not probes)
    elif any(None in tensor.static for tensor in call.tensors):  # type: ignore[operator]
        yield from [_guess(0, 120), _guess(0, 24, 24), _guess(0, 3), _guess(0, 1)]
        yield from (_guess(0, length) for length in lengths if len(probes) < 2)
        if probes and not (probes[0].calls_numpy or probes[0].needs_data):  # so that tracing is all that it costs
            yield _guess(0, 5040 if all(tuple(shape).count(None) <= 2 for shape in statics) else 240)
    else:
        yield _guess(0, 1)


def _results(call: _Call) -> tuple[_Probe, Results]:
    """The first probe that worked, and what all of those agree on."""
    probes: list[_Probe] = []
    failures = []
    for guess in _guesses(call, probes):
        try:
            probes.append(_probe(call, guess))
        except TraceError as error:
            raise TypeError(f"{error}. To run any Python function in a graph, use tf.py_func") from None
        except (ValueError, IndexError, ArithmeticError, AssertionError, RunFailed) as error:
            failures.append(error)
    if not probes:
        failures[0].add_note(f"while applying {call.name} to {call.tensors}; a more complete static shape may help")
        raise failures[0]
    first = probes[0]._replace(needs_data=any(probe.needs_data for probe in probes))
    if any([dtype for dtype, _ in probe.results] != [dtype for dtype, _ in first.results] for probe in probes):
        raise ValueError(f"the number or the dtypes of the results of {call.name} depend on a length that is unknown")
    is_exact = all(shapes.is_complete(tensor.static) for tensor in call.tensors) and not first.needs_data
    is_confirmed = len(probes) > 1 and not first.needs_data  # a guessed length counts only if other guesses agree
    results = []
    for options in zip(*[probe.results for probe in probes]):
        shape = None if any(x.static is None for x in call.tensors) else shapes.either(*[s for _, s in options])
        if shape and not is_exact:
            shape = tuple([length if length and is_confirmed else None for length in shape])
        results.append((options[0][0], shape))
    return first, results


def defer(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The tensors that stand for what `function(*args, **kwargs)` returns."""
    call = _Call(function, args, kwargs)
    probe, results = _results(call)
    only_read: list[Variable] = [variable for variable in probe.read if variable not in probe.written]
    variables = [*probe.written, *only_read]
    if probe.needs_data and variables:
        refuse_unfused(call.name)

    def traced(*arrays: Any) -> list[Any]:
        trace, starts = current(), dict(zip(variables, arrays))
        trace.state_source, trace.state_inputs, trace.assigned = starts.__getitem__, {}, {}
        returned = _arrays_in(call.traced(arrays[len(variables) :]))
        return [*returned, *[trace.wrap(trace.read_state(variable)) for variable in probe.written]]

    writes = [storage_of(variable) for variable in probe.written]
    results = [*results, *[(storage.tensor.dtype, storage.tensor.static) for storage in writes]]
    inputs = [*[variable.as_tensor() for variable in only_read], *call.tensors]
    compute = functools.partial(call.unfused, results) if probe.needs_data else traced
    op = Operation("Call", inputs, results, compute, on_host=probe.needs_data)
    op.writes = writes
    outputs = iter(op.place(call.name).outputs)
    if probe.returned is None:
        return op
    return nest.refill(probe.returned, [next(outputs) if _is_array(x) else x for x in nest.flatten(probe.returned)])
