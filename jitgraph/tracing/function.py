"""The decorator. A call tries the last plan, then the other plans for its signature, and only then traces."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import operator
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import numpy as np

from jitgraph.ir import Node
from jitgraph.runtime import Backend, Planner, ResultMismatch, RunFailed
from jitgraph.tracing.bound import Bound
from jitgraph.tracing.context import Cause, TraceError, active
from jitgraph.tracing.explanation import Explanation
from jitgraph.tracing.guards import MISS, Guards, Plan
from jitgraph.tracing.recording import Graph, Outcome, Recording, call_sealed, whole_graph
from jitgraph.tracing.seal import Inlined, is_picture, with_pixels
from jitgraph.tracing.signature import Arguments, TensorSpec, conforming
from jitgraph.tracing.state import transact
from jitgraph.tracing.trace import Trace
from jitgraph.tracing.tracer import Buffer, Tracer

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")

SIGNATURES = 256  # that a function keeps plans for
VARIANTS = 16  # plans for one signature, which differ in what the function read besides its arguments
PATIENCE = 3  # abandoned traces in a row, after which each try is followed by a longer run of plain calls


class PlainWarning(UserWarning):
    """A decorated function runs as plain NumPy, and so no faster."""


class _Listing(Trace):
    """A trace that keeps every node, so that a picture can show what was pruned."""

    def __init__(self) -> None:
        super().__init__()
        self.built: list[Node] = []

    def register(self, buffer: Buffer) -> None:
        super().register(buffer)
        self.built.append(buffer.node)


def _no_plan(args: Any, kwargs: Any) -> Any:
    return MISS


def _signature_of(value: Any) -> Any:
    """A cheap key under which to file plans. The guards, not this, decide whether one fits."""
    kind = type(value)
    if kind is np.ndarray:
        return value.shape, value.dtype
    if kind in (tuple, list) and len(value) <= 8:
        return tuple([item.shape if type(item) is np.ndarray else _scalar_key(item) for item in value])
    return _scalar_key(value)


def _scalar_key(value: Any) -> Any:
    return value if type(value) in (int, float, str, bool) and value == value else type(value)


def _all_leaves(args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """What the arguments hold. A caller's containers may hold themselves, or nest too deeply for recursion."""
    values, found, seen = [*args, *kwargs.values()], [], set()
    for value in values:
        if type(value) not in (list, tuple, dict):
            found.append(value)
        elif id(value) not in seen:
            seen.add(id(value))
            values.extend(value.values() if type(value) is dict else value)
    return found


class Function(Inlined, Generic[P, R]):
    """A function that is traced, fused and compiled when it is called. Make one with `function`."""

    __name__: str
    __qualname__: str

    def __init__(
        self,
        fn: Callable[P, R],
        *,
        backend: Backend = "compiled",
        strict: bool = False,
        input_signature: Sequence[TensorSpec] | None = None,
    ) -> None:
        if not callable(fn):
            raise TypeError(f"function takes a function, not a {type(fn).__name__}; give its options by keyword")
        self.__name__ = self.__qualname__ = type(fn).__name__
        functools.update_wrapper(self, fn, updated=("__dict__",) if type(fn) is types.FunctionType else ())
        self.backend, self.strict, self.input_signature = backend, strict, input_signature
        self._planner = Planner(backend)
        self._conform = None if input_signature is None else conforming(fn, input_signature)
        self._latest: Plan = _no_plan
        self._plans: collections.OrderedDict[Any, tuple[Plan, ...]] = collections.OrderedDict()
        self._abandoned = 0
        self._has_warned = self._was_broken = False
        self._trusts_shapes = True

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            returned = self._latest(args, kwargs)
            return self._dispatch(args, kwargs) if returned is MISS else returned
        except ResultMismatch:
            self._trusts_shapes, self._latest = False, _no_plan
            self._plans.clear()
            failed = False
        except RunFailed:
            failed = True  # the plain function raises NumPy's own error, from the line at fault
        if not failed:
            return self(*args, **kwargs)
        return transact(self.__wrapped__, *self._conformed(args, kwargs))

    def _conformed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        if self.read_picture:
            args, kwargs = with_pixels(self.read_picture, args, kwargs)
        return self._conform(args, kwargs) if self._conform else (args, kwargs)

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._conform:  # plans are for converted arguments, so one that fits as they are needs no conversion
            if (returned := self._divert(args, kwargs)) is not MISS:
                return returned
            args, kwargs = self._conform(args, kwargs)
        key = (*map(_signature_of, args), *map(_signature_of, kwargs.values()))
        for plan in self._plans.get(key, ()):
            if (returned := plan(args, kwargs)) is not MISS:
                self._latest = plan
                return returned
        if (returned := self._divert(args, kwargs)) is not MISS:
            return returned
        return transact(self._trace_and_run, (key, args, kwargs), {})

    def _divert(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Pillow images are read, calls on graph tensors are deferred, and calls on traced arrays join their trace."""
        if self.read_picture and any(map(is_picture, (*args, *kwargs.values()))):
            args, kwargs = with_pixels(self.read_picture, args, kwargs)
            return self.__call__(*args, **kwargs)
        for kind in dict.fromkeys(map(type, _all_leaves(args, kwargs))):
            if hasattr(kind, "__jitgraph_defer__"):
                tensor: Any = next(value for value in _all_leaves(args, kwargs) if type(value) is kind)
                if (deferred := tensor.__jitgraph_defer__(self, args, kwargs)) is not NotImplemented:
                    return deferred
            if active.trace and issubclass(kind, Tracer):
                return call_sealed(self, *args, **kwargs)
        return MISS

    def _recording(self, trace: Trace, stops_at_break: bool) -> Recording:
        trace.trusts_shapes = self._trusts_shapes
        return Recording(
            self.__wrapped__, self._planner, trace, stops_at_break=stops_at_break, is_eager=self._was_broken
        )

    def _trace_and_run(self, key: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._recording(Trace(), self.strict) as recording:
            recording.record(args, kwargs)
            outcome, cause, raised = recording.outcome, recording.cause, recording.error is not None
            self._was_broken = recording.saw_data
            if self.strict and outcome != "whole" and not raised:
                raise self._not_whole(outcome, cause)
            plan, lasting = recording.plans()
        if outcome == "plain":
            assert cause
            return self._run_plain(key, lasting, cause, raised, args, kwargs)
        assert plan
        self._keep(key, lasting)
        self._abandoned = 0
        returned = plan(args, kwargs)  # the guards fail only if another thread changed what the trace read
        return self.__wrapped__(*args, **kwargs) if returned is MISS else returned

    def _run_plain(
        self, key: Any, plan: Plan | None, cause: Cause, raised: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if raised:  # an error that NumPy raises too comes out as itself, and says nothing about later calls
            returned = self.__wrapped__(*args, **kwargs)
            if self.strict:
                raise self._not_whole("plain", cause)
        if not self._has_warned:
            self._has_warned = True
            message = f"{self.__name__} runs as plain NumPy: {cause.reason}"
            warnings.warn_explicit(message, PlainWarning, cause.filename, cause.line)
        self._keep(key, plan)
        self._abandoned += 1
        if self._abandoned >= PATIENCE:
            self._latest = self._resting_plan(args, kwargs)
        return returned if raised else self.__wrapped__(*args, **kwargs)

    def _not_whole(self, outcome: Outcome, cause: Cause | None) -> TraceError:
        return TraceError(f"{self.__name__} does not trace whole: {cause}. Without strict=True it runs {outcome}")

    def _keep(self, key: Any, plan: Plan | None) -> None:
        if plan is None:
            return
        self._latest = plan
        self._plans[key] = (plan, *self._plans.pop(key, ())[: VARIANTS - 1])
        with contextlib.suppress(KeyError):  # another thread got there first
            while len(self._plans) > SIGNATURES:
                self._plans.popitem(last=False)

    def _resting_plan(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan:
        """Runs plain for a while, whatever the shapes and values: each trace has met another reason or shape."""
        guards = Guards()
        kinds = guards.constant([*map(type, args), *map(type, kwargs.values())])
        calls = guards.constant(itertools.repeat(True, 8 ** min(self._abandoned - PATIENCE + 1, 6)))
        guards.require(f"[*map(type, args), *map(type, kwargs.values())] == {kinds} and next({calls})")
        arguments = f"*{guards.constant(self._conform)}(args, kwargs)" if self._conform else "args, kwargs"
        return guards.plan([f"return {guards.constant(transact)}({guards.constant(self.__wrapped__)}, {arguments})"])

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """How a call with these arguments would run. Nothing is changed, but a `functools.cache` may fill."""
        trace = _Listing()
        with self._recording(trace, stops_at_break=False) as recording:
            transact(recording.record, self._conformed(args, kwargs), {})
            if recording.outcome == "broken":
                with contextlib.suppress(RunFailed):
                    recording.finish_segment()
            executables = {"broken": trace.executables, "plain": []}.get(recording.outcome)
            return Explanation(
                self.__name__,
                recording.outcome,
                recording.cause and str(recording.cause),
                [recording.executable] if executables is None else executables,
                trace.built,
            )

    def trace(self, /, *args: Any, **kwargs: Any) -> Graph:
        """The graph for these arguments, neither planned nor run. Raises `TraceError` unless it is whole."""
        trace = Trace()
        trace.trusts_shapes = self._trusts_shapes
        return whole_graph(self.__wrapped__, *self._conformed(args, kwargs), trace)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self: Function[Concatenate[Any, Q], R], instance: object, owner: type | None = None) -> Bound[Q, R]: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        binds = instance is not None and isinstance(self.__wrapped__, types.FunctionType | Function)
        return Bound(self, instance) if binds else self

    def __repr__(self) -> str:
        return f"<jitgraph.function {self.__qualname__}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @functools.cached_property
    def _original(self) -> Callable[..., Any]:
        """The function under a name by which pickle finds it, now that its own name is the decorator's."""
        fn: Any = self.__wrapped__
        twin = types.FunctionType(fn.__code__, fn.__globals__, fn.__name__, fn.__defaults__, fn.__closure__)
        twin.__kwdefaults__, twin.__doc__, twin.__module__ = fn.__kwdefaults__, fn.__doc__, self.__module__
        twin.__qualname__ = f"{self.__qualname__}._original"
        vars(twin).update(vars(fn))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling the function leaves it to the pickler to choose between its name and its code.
        is_named = type(self.__wrapped__) is types.FunctionType and _named(self.__module__, self.__qualname__) is self
        options = {"backend": self.backend, "strict": self.strict, "input_signature": self.input_signature}
        return _restore, (type(self), self._original if is_named else self.__wrapped__, options)


def _named(module: str, qualname: str) -> Any:
    try:
        named = operator.attrgetter(qualname)(sys.modules[module])
    except (KeyError, AttributeError):
        return None
    return getattr(named, "__func__", named)  # a class method is found bound


def _restore(kind: type[Function[P, R]], fn: Callable[P, R], options: dict[str, Any]) -> Function[P, R]:
    owner = _named(getattr(fn, "__module__", ""), getattr(fn, "__qualname__", "").removesuffix("._original"))
    if isinstance(owner, Function) and vars(owner).get("_original") is fn:
        return owner
    restored = kind.__new__(kind)
    Function.__init__(restored, fn, **options)
    restored.__qualname__ = restored.__qualname__.removesuffix("._original")
    return restored


@overload
def function(
    fn: Callable[P, R],
    *,
    backend: Backend = "compiled",
    strict: bool = False,
    input_signature: Sequence[TensorSpec] | None = None,
) -> Function[P, R]: ...
@overload
def function(
    *, backend: Backend = "compiled", strict: bool = False, input_signature: Sequence[TensorSpec] | None = None
) -> Callable[[Callable[P, R]], Function[P, R]]: ...
def function(
    fn: Callable[P, R] | None = None,
    *,
    backend: Backend = "compiled",
    strict: bool = False,
    input_signature: Sequence[TensorSpec] | None = None,
) -> Any:
    """Make a NumPy function faster, and leave what it does unchanged.

    backend: "compiled" runs fused kernels; "interpreter" runs the traced graph with NumPy, node by node.
    strict: raise `TraceError` where the function would not trace whole, in place of running it more slowly.
    input_signature: a `TensorSpec` for each leading argument, which is then converted and checked as a feed is.
    """
    decorate = functools.partial(Function, backend=backend, strict=strict, input_signature=input_signature)
    return decorate if fn is None else decorate(fn)
