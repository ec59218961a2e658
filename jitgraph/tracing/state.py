"""Variables that hold their own value, and the transaction in which a call changes them.

A value is a read-only array that a commit replaces. A call that may write holds the writers' lock from its first
use of any variable to its end, so no update is lost. Its writes stay private until it has succeeded.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jitgraph.ir import Shape
from jitgraph.tracing.context import active, untraced
from jitgraph.tracing.methods import ARITHMETIC, COMPARISONS, UNARY
from jitgraph.tracing.signature import convert
from jitgraph.tracing.tracer import NUMERIC, Tracer, lift


class _Transaction(threading.local):
    pending: dict[State, np.ndarray] | None = None
    lock: Any = None
    """The writers' lock, if this thread holds it."""


_transaction = _Transaction()
_writers = threading.RLock()
_committed = operator.attrgetter("_value")


def _renew_lock() -> None:
    global _writers
    _writers = threading.RLock()  # the thread that held the old one does not exist in a forked child


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def in_call() -> bool:
    """Whether this thread is inside a decorated function, traced or plain."""
    return _transaction.pending is not None


def transact(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `function`, and pass its writes on only if it returns: to the enclosing call, or else to the variables."""
    outer = _transaction.pending
    try:
        pending = _transaction.pending = dict(outer) if outer else {}
        returned = function(*args, **kwargs)
        if outer is not None:
            outer.update(pending)
        elif pending:  # no bytecode runs during this loop, so neither a reader nor an interrupt sees half of it
            collections.deque(map(setattr, pending, itertools.repeat("_value"), pending.values()), maxlen=0)
        return returned
    finally:
        _transaction.pending = outer
        if outer is None and _transaction.lock is not None:
            lock, _transaction.lock = _transaction.lock, None
            with contextlib.suppress(RuntimeError):  # an interrupt came while this thread waited for it
                lock.release()


def _pending() -> dict[State, np.ndarray]:
    if _transaction.lock is None:
        _transaction.lock = _writers
        _writers.acquire()
    assert _transaction.pending is not None
    return _transaction.pending


def snapshot(states: Sequence[State]) -> tuple[np.ndarray, ...]:
    """The values of `states` at one moment."""
    return tuple([state.stored() for state in states]) if in_call() else tuple(map(_committed, states))


def stage(states: Sequence[State], values: Sequence[np.ndarray]) -> None:
    """Write fresh C-contiguous arrays, which nothing else refers to, in the current transaction."""
    pending = _pending()
    for state, value in zip(states, values):
        value.setflags(write=False)
        pending[state] = value


def _frozen(array: np.ndarray) -> np.ndarray:
    view = np.asarray(array, order="C").view()
    view.flags.writeable = False
    return view


class State:
    """An array that lasts from one call to the next. Its shape and dtype are fixed."""

    __array_priority__ = 100
    _label = "Variable"

    def __init__(self, value: Any, dtype: Any = None, name: str = "Variable") -> None:
        array = _frozen(np.array(value if dtype is None else convert(value, dtype, name)))
        if array.dtype.kind not in NUMERIC:
            raise TypeError(f"{name} must hold numbers, not {array.dtype}")
        self._value, self._label = array, name

    def stored(self) -> np.ndarray:
        """The read-only array that it holds, as this thread's call sees it."""
        return _pending().get(self, self._value) if in_call() else self._value

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def dtype(self) -> np.dtype:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return self._value.ndim

    def read_value(self) -> Any:
        """The present value, read-only. Later writes to the variable do not change it."""
        if active.trace is None:
            return self.stored()
        tracer = Tracer(active.trace.read_state(self))
        tracer.is_writeable = False
        return tracer

    def numpy(self) -> Any:
        """A copy of the present value; a scalar if it has no axes."""
        copy = State.read_value(self).copy()
        return copy if copy.ndim else copy[()]

    def assign(self, value: Any) -> Any:
        """Replace the value, and return the new one. The conversion to the variable's dtype must lose nothing."""
        return self._update(None, value)

    def assign_add(self, delta: Any) -> Any:
        return self._update(np.add, delta)

    def assign_sub(self, delta: Any) -> Any:
        return self._update(np.subtract, delta)

    def _update(self, ufunc: np.ufunc | None, value: Any) -> Any:
        trace = active.trace
        if trace is None and not in_call():
            return transact(State._update, (self, ufunc, value), {})
        try:
            old = State.read_value(self)
            new = convert(_unboxed(value), old.dtype, f"the value given to {self._label}")
            if ufunc is not None:
                new = ufunc(old, new)
            if new.shape != old.shape:
                raise ValueError(f"{self._label} has shape {old.shape}, and cannot take a value of shape {new.shape}")
        except Exception as error:
            if trace is not None:
                trace.note(error)
            raise
        if trace is None:
            stage([self], [np.array(new, old.dtype, order="C")])
        else:
            trace.assigned[self] = lift(new).astype(old.dtype).node
        return State.numpy(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(State.read_value(self), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*_unboxed(inputs), **{name: _unboxed(x) for name, x in kwargs.items()})

    def _first_value(self) -> np.ndarray:
        """For a subclass that does not call `__init__`: the value to start from, asked for when first needed."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name == "_value":
            return vars(self).setdefault(name, _frozen(untraced(self._first_value)))
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(State.read_value(self), name)

    def __iter__(self) -> Iterator[Any]:
        return iter(State.read_value(self))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if "_value" in attributes:
            self._value = _frozen(self._value)


def _unboxed(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unboxed, value))
    return State.read_value(value) if issubclass(type(value), State) else value


def _forward(name: str) -> None:
    setattr(State, name, lambda self, *args: getattr(State.read_value(self), name)(*_unboxed(args)))


for _name in (*ARITHMETIC, *[f"r{name}" for name in ARITHMETIC], *COMPARISONS, *UNARY):
    _forward(f"__{_name}__")
for _name in ("getitem", "len", "bool", "int", "float", "index"):
    _forward(f"__{_name}__")
