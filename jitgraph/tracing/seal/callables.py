"""Handlers for what can be called. A Python function runs as a clone, whose globals and closure are admitted."""

from __future__ import annotations

import builtins
import enum
import functools
import sys
import types
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from jitgraph.tracing import dispatch
from jitgraph.tracing.context import Cause, abandon, untraced
from jitgraph.tracing.seal.bytecode import Builtins, adapted, is_array_class, rewritten, store_site
from jitgraph.tracing.seal.pictures import is_picture, pixels, with_pixels
from jitgraph.tracing.seal.proxy import Handler, Proxy, distrust_handler, handler_of
from jitgraph.tracing.tracer import leaves
from jitgraph.tracing.values import is_value, same

if TYPE_CHECKING:
    from jitgraph.tracing.seal.admission import Seal

_SHARED = (type, types.ModuleType, types.FunctionType, enum.Enum, np.ufunc, type(typing.Optional))
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray)
_UNDER_ERRSTATE = np.errstate()(len).__code__
"""The code of a function that is decorated with `np.errstate`."""


class Inlined:
    """A decorated function. Traced code that calls one traces its body instead."""

    __wrapped__: Callable[..., Any]
    _conform: Callable[[tuple[Any, ...], dict[str, Any]], tuple[tuple[Any, ...], dict[str, Any]]] | None
    read_picture: Callable[[Any], np.ndarray] | None = None
    """A subclass sets this to be given Pillow images as the arrays that it makes of them."""


class BoundInlined:
    """A decorated function as the method of an object."""

    __slots__ = ("__func__", "__self__")


def unchanged(value: Any, original: Any) -> bool:
    return value is original or (is_value(original) and same(value, original))


def _is_watched(value: Any) -> bool:
    """Whether each load of a global with this value has to be seen."""
    return is_array_class(value) or (type(value) is type and issubclass(value, BaseException))


class Globals(dict[str, Any]):
    """A module's globals as clones see them. Each name is admitted when first read; stores stay in this dict."""

    def __init__(self, seal: Seal, real: dict[str, Any], path: str) -> None:
        super().__init__(__builtins__=Builtins(__import__=self._import), __name__=real.get("__name__"))
        self.seal, self.real, self.path = seal, real, path
        self.admitted = dict(self)
        self.codes: list[types.CodeType] = []

    def __missing__(self, name: str) -> Any:
        value = self._admit(name)
        if _is_watched(value):
            distrust_handler()
            if value in (SystemExit, KeyboardInterrupt):  # they would leave the trace as a signal does, writes unmade
                abandon(f"it uses {value.__name__}")
            return adapted(value, sys._getframe(1))
        self[name] = value
        return value

    def _admit(self, name: str) -> Any:
        if name not in self.admitted:
            guards = self.seal.guards
            key = guards.constant(name)
            if name in self.real:
                self.admitted[name] = self.seal.admit(self.real[name], guards.read(f"{self.path}[{key}]"))
            else:
                guards.require(f"{key} not in {self.path}")
                if name not in vars(builtins):
                    raise NameError(f"name {name!r} is not defined")
                self.admitted[name] = self.seal.admit_constant(vars(builtins)[name])
        return self.admitted[name]

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        return self.seal.admit_constant(builtins.__import__(name, self.real, None, fromlist, level))

    def find_store(self) -> Cause | None:
        for name in {**self.admitted, **self}.keys() - {"__warningregistry__"}:
            if name in self:
                is_intact = (name in self.admitted or name in self.real) and unchanged(self[name], self._admit(name))
            else:
                is_intact = _is_watched(self.admitted[name])
            if not is_intact:
                return store_site(self.codes, name, f"it assigns to the global {name}")
        return None


class Readable(Handler):
    def find(self, name: str) -> Any:
        return self.read(name)


class PythonFunction(Readable):
    """Guarded by its code, not its identity, so that a fresh lambda finds the plan of the last one."""

    @functools.cached_property
    def clone(self) -> types.FunctionType:
        seal, guards, real, path = self.seal, self.seal.guards, self.real, self.path
        guards.require_identity(f"{path}.__code__", real.__code__)
        namespace = seal.globals_for(real.__globals__, guards.attribute(path, "__globals__"))
        code = rewritten(real.__code__)
        namespace.codes.append(code)
        cells = real.__closure__ or ()
        paths = guards.unpack(f"{path}.__closure__", len(cells)) if cells else []
        closure = tuple([seal.cell_for(*place, code) for place in zip(cells, paths, code.co_freevars)])
        clone = types.FunctionType(code, namespace, real.__name__, None, closure)
        # With no defaults, adding some later cannot change a call that worked.
        clone.__defaults__ = real.__defaults__ and self.read("__defaults__")
        clone.__kwdefaults__ = real.__kwdefaults__ and self.read("__kwdefaults__")
        return clone

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.real.__code__ is not _UNDER_ERRSTATE:
            return self.clone(*args, **kwargs)
        cells = dict(zip(_UNDER_ERRSTATE.co_freevars, self.clone.__closure__ or ()))
        modes = {kind: getattr(cells["self"].cell_contents, f"_{kind}") for kind in ("all", *np.geterr())}
        with self.seal.settings.errstate(**modes):
            return cells["func"].cell_contents(*args, **kwargs)


class Method(Readable):
    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.get("__func__")(self.get("__self__"), *args, **kwargs)


class Partial(Readable):
    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.get("func")(*self.get("args"), *args, **{**self.get("keywords"), **kwargs})


class Decorated(Readable):
    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        self.seal.guards.require_identity(f"{self.path}._conform", self.real._conform)
        if self.real.read_picture:
            args, kwargs = with_pixels(self.real.read_picture, args, kwargs)
        if self.real._conform:
            try:
                args, kwargs = self.real._conform(args, kwargs)
            except Exception as error:
                self.seal.trace.note(error)
                raise
        return self.get("__wrapped__")(*args, **kwargs)


def replayed_call(handler: Handler, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Make a call that only looks something up, and have the guards make it again."""
    seal = handler.seal

    def outside(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(outside, value))
        if type(value) is Proxy and isinstance(handler_of(value).real, _SHARED):
            return handler_of(value).pinned()
        return value if is_value(value) else handler.refuse("passes an array or an object to")

    args, kwargs = outside(args), {name: outside(value) for name, value in kwargs.items()}
    call = functools.partial(handler.pinned(), *args, **kwargs)
    return seal.admit(untraced(call), seal.guards.read(f"{seal.guards.constant(call)}()"))


class Cached(Readable):
    """`functools.cache`. The first call's effects happen once whether or not the trace is abandoned."""

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.real.cache_info().maxsize == 0:
            return self.get("__wrapped__")(*args, **kwargs)
        return replayed_call(self, args, kwargs)


class NumPyFunction(Handler):
    def find(self, name: str) -> Any:
        member = getattr(self.real, name)
        if type(self.real) is np.ufunc and name in ("reduce", "accumulate", "reduceat", "outer", "at"):
            return functools.partial(dispatch.call, member)
        return member if is_value(member) else self.refuse(f"reads the attribute {name} of")

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        for value in leaves((*args, *kwargs.values())):
            if type(value) is np.ndarray:
                self.seal.trace.adopt(value)
            elif type(value) is Proxy and self.real in _CONVERSIONS and args and value is args[0] and is_picture(value):
                args = (pixels(np.asarray, value), *args[1:])
        return dispatch.call(self.real, *args, **kwargs)


class NumPyIndexer(Handler):
    """`np.mgrid`, `np.r_` and their like."""

    def special(self, name: str, /, *args: Any) -> Any:
        if name != "__getitem__":
            return super().special(name, *args)
        if self.real is np.s_ or self.real is np.index_exp:
            return self.real[args[0]]
        return dispatch.call(self.real if self.real in dispatch.IMPLEMENTATIONS else self.real.__getitem__, *args)
