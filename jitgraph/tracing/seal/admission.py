"""The one way into a sealed trace.

Immutable values pass, arrays become inputs, containers are copied, and everything else is met through a proxy.
Each admission records the guard under which a later call would have read the same.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jitgraph.ir import Node
from jitgraph.tracing.context import Abandoned, Cause, release_frames
from jitgraph.tracing.guards import Guards, as_tuple
from jitgraph.tracing.seal import allowed, bytecode, callables, objects
from jitgraph.tracing.seal.proxy import Handler, attributes_of
from jitgraph.tracing.seal.settings import Settings
from jitgraph.tracing.seal.substitutes import SUBSTITUTES, Substitute
from jitgraph.tracing.state import State
from jitgraph.tracing.trace import Trace
from jitgraph.tracing.tracer import NUMERIC, Tracer, lift
from jitgraph.tracing.values import is_named_tuple, is_value

LARGEST_CONTAINER = 2000  # items that each need a guard of their own

_MAPPINGS = (dict, collections.OrderedDict)
_BY_TYPE: dict[type, type[Handler]] = {
    types.FunctionType: callables.PythonFunction,
    functools.partial: callables.Partial,
    functools._lru_cache_wrapper: callables.Cached,
}
_MATCHABLE = (Mapping, Sequence, int, float, set, frozenset)
_INDEXERS = frozenset(map(id, (np.mgrid, np.ogrid, np.r_, np.c_, np.s_, np.index_exp)))


def _items(container: Any) -> tuple[Any, ...]:
    return (*container, *container.values()) if type(container) in _MAPPINGS else tuple(container)


def _can_copy(value: Any) -> bool:
    if type(value) is set:  # a copy may iterate in another order
        return is_value(_items(value)) and all(map(operator.is_, value, set(iter(value))))
    return type(value) in (list, *_MAPPINGS) and (len(value) <= LARGEST_CONTAINER or is_value(_items(value)))


class Seal:
    """With `freezes`, arrays are admitted as snapshots: the owner of the trace keeps no guards."""

    def __init__(self, trace: Trace, freezes: bool = False) -> None:
        self.trace, self.freezes = trace, freezes
        self.guards = Guards()
        self.handlers: list[Handler] = []
        self.arrays: dict[Node, tuple[Tracer, str]] = {}
        """The traced array and the path of each input."""
        self.origins: dict[int, tuple[Any, str]] = {}
        """The outside object and its path, by the id of what stands for it."""
        self.classes: dict[type, None] = {}
        """Those in which the code may have found a member missing."""
        self.has_memmap = self.reads_pictures = False
        self.settings = Settings(self.guards)
        self._admitted: dict[int, tuple[Any, str]] = {}
        self._peers: dict[Any, list[str]] = collections.defaultdict(list)
        self._copies: list[tuple[Any, tuple[Any, ...], Cause]] = []
        self._globals: dict[int, callables.Globals] = {}
        self._cells: dict[int, tuple[types.CellType, Any, str, types.CodeType]] = {}

    def admit_constant(self, value: Any) -> Any:
        """Admit something that later calls cannot find changed, such as a builtin, or a class that is guarded."""
        if id(value) in self._admitted:
            return self._admitted[id(value)][0]
        if is_value(value) or allowed.is_pure(value):
            return value
        return self.admit(value, self.guards.constant(value))

    def admit(self, value: Any, path: str) -> Any:
        """What stands for `value`, which the guards find at `path`."""
        guards, kind = self.guards, type(value)
        if id(value) in self._admitted:
            inside, first = self._admitted[id(value)]
            guards.require(f"{path} is {first}")
            return inside
        if is_value(value):
            guards.require_value(path, value)
            return value
        if issubclass(kind, Tracer):
            return value
        if allowed.is_pure(value) or kind in (np.iinfo, np.finfo):
            guards.require_identity(path, value)
            return value
        if kind is tuple or is_named_tuple(kind):
            guards.require_identity(f"type({path})", kind)
            return tuple.__new__(kind, self._admit_all(tuple(value), path))
        if handler := self._shared_handler(value):
            guards.require_identity(path, value)
            return self._enter(value, path, self._proxy(handler, value, path))

        guards.require_identity(f"type({path})", kind)
        is_method = issubclass(kind, types.MethodType | callables.BoundInlined)
        if not is_method:  # the code may ask whether two objects are one
            self._peers[value.__code__ if kind is types.FunctionType else kind].append(path)
        if kind in (np.ndarray, np.memmap):
            guards.require(f"{path}.dtype == {guards.constant(value.dtype)}")
            if value.dtype.kind in NUMERIC:
                return self._enter(value, path, self._admit_array(value, path))
        if issubclass(kind, State):
            if not self.freezes:
                layout = guards.constant((value._value.shape, value._value.dtype))
                guards.require(f"({path}._value.shape, {path}._value.dtype) == {layout}")
            return self._enter(value, path, value)
        if _can_copy(value):
            return self._admit_container(value, path)
        if issubclass(kind, callables.Inlined):
            return self._enter(value, path, self._proxy(callables.Decorated, value, path))
        is_opaque = issubclass(kind, np.ndarray | np.generic | types.BuiltinFunctionType)
        default = Handler if is_opaque else objects.Instance
        handler = callables.Method if is_method else _BY_TYPE.get(kind, default)
        return self._enter(value, path, self._proxy(handler, value, path))

    @staticmethod
    def _shared_handler(value: Any) -> type[Handler] | None:
        """The handler for an object that the whole program shares, and that is guarded by its identity."""
        kind = type(value)
        if id(value) in SUBSTITUTES:
            return Substitute
        if issubclass(kind, types.ModuleType):
            return callables.Readable
        if id(value) in _INDEXERS:
            return callables.NumPyIndexer
        if kind in (types.FunctionType, types.BuiltinFunctionType, type, np.ufunc, type(np.sum)):
            if allowed.is_pure_numpy(value):
                return callables.NumPyFunction
            if allowed.numpy_name(value):
                return Handler
        return objects.Class if issubclass(kind, type) else None

    def _proxy(self, handler: type[Handler], value: Any, path: str) -> Any:
        self.handlers.append(handler(self, value, path))
        return self.handlers[-1].proxy

    def _enter(self, value: Any, path: str, inside: Any) -> Any:
        self._admitted[id(value)] = inside, path
        self.origins[id(inside)] = value, path
        return inside

    def _admit_all(self, items: tuple[Any, ...], expression: str) -> tuple[Any, ...]:
        if len(items) > 4 and is_value(items):
            self.guards.require(f"same(tuple({expression}), {self.guards.constant(items)})")
            return items
        return tuple(map(self.admit, items, self.guards.unpack(expression, len(items))))

    def _admit_array(self, array: np.ndarray, path: str) -> Tracer:
        if self.freezes:
            tracer = lift(array)
            tracer.is_writeable = False
            return tracer
        shape, strides = self.guards.constant(array.shape), self.guards.constant(array.strides)
        self.guards.require(f"{path}.shape == {shape} and {path}.strides == {strides}")
        tracer = self.trace.input(np.asarray(array))
        if type(array) is not np.ndarray:
            self.has_memmap = True
            path = self.guards.read(f"{self.guards.constant(np.asarray)}({path})")
        self.arrays[tracer.node] = tracer, path
        return tracer

    def _admit_container(self, value: Any, path: str) -> Any:
        copy = self._enter(value, path, type(value)())
        items = self._admit_all(tuple(value), path)
        if type(value) in _MAPPINGS:
            copy.update(zip(items, self._admit_all(tuple(value.values()), f"{path}.values()")))
        else:
            (copy.extend if type(value) is list else copy.update)(items)
        self._copies.append((copy, _items(copy), Cause.here(f"it changes a {type(value).__name__} from outside")))
        return copy

    def globals_for(self, real: dict[str, Any], path: str) -> callables.Globals:
        if id(real) in self._globals:
            self.guards.require(f"{path} is {self._globals[id(real)].path}")
        else:
            self._globals[id(real)] = callables.Globals(self, real, path)
        return self._globals[id(real)]

    def cell_for(self, real: types.CellType, path: str, name: str, code: types.CodeType) -> types.CellType:
        try:
            contents = real.cell_contents
        except ValueError:  # the enclosing function has not assigned it yet
            contents = Handler(self, real, path).proxy
        else:
            contents = self.admit(contents, self.guards.attribute(path, "cell_contents"))
        return self._cells.setdefault(id(real), (types.CellType(contents), contents, name, code))[0]

    @contextlib.contextmanager
    def closed(self) -> Iterator[None]:
        """The scope in which admitted code runs. Leaving it raises `Abandoned` if the code had any effect."""
        trace, callers_error = self.trace, sys.exception()
        was_sealed, trace.sealed = trace.sealed, True
        try:
            with np.errstate(all="ignore"):
                yield
            self._drop_constructed()
            if trace.abandoned:
                raise Abandoned
            if trace.error:
                raise trace.error
            if cause := self._find_effect():
                trace.abandon(cause)
        except (Exception, Abandoned) as error:
            release_frames(error, until=callers_error)
            self._drop_constructed()
            self._drop_stored()
            raise
        finally:
            trace.sealed = was_sealed

    def _drop_constructed(self) -> None:
        """Empty the objects that the code made, so that a generator in one runs its `finally` inside the seal."""
        for handler in self.handlers:
            if type(handler) is objects.Local:
                handler.own.clear()

    def _drop_stored(self) -> None:
        """The same for what a failed trace stored in its copies of containers, globals and cells."""
        for container in (*[copy for copy, _, _ in self._copies], *self._globals.values()):
            container.clear()
        for cell, contents, _, _ in list(self._cells.values()):
            cell.cell_contents = contents

    def _find_effect(self) -> Cause | None:
        if not self.settings.are_restored:
            return Cause.here("it changes NumPy's floating-point error modes")
        for namespace in list(self._globals.values()):
            if cause := namespace.find_store():
                return cause
        for cell, contents, name, code in self._cells.values():
            if not callables.unchanged(cell.cell_contents, contents):
                return bytecode.store_site([code], name, f"it assigns to the nonlocal {name}")
        for copy, before, cause in self._copies:
            after = _items(copy)
            if len(after) != len(before) or not all(map(operator.is_, after, before)):
                return cause
        for handler in self.handlers:
            if handler.path and attributes_of(handler.proxy):
                return Cause.here(f"it sets an attribute of {handler.description}")
        codes = [code for namespace in self._globals.values() for code in namespace.codes]
        for code in filter(bytecode.matches_structure, codes):
            if subject := next((handler for handler in self.handlers if issubclass(handler.kind, _MATCHABLE)), None):
                return Cause(f"a match statement may meet {subject.description}", code.co_filename, code.co_firstlineno)
        return None

    def finish_guards(self) -> None:
        """Classes must have gained no member, and objects that were different objects must be so again."""
        if self.trace.made_text:
            self.settings.guard_print_options()
        for kind in self.classes:
            self.guards.require(f"len({self.guards.constant(vars(kind))}) == {len(vars(kind))}")
        for paths in self._peers.values():
            if len(paths) > 3:
                self.guards.require(f"len(set(map(id, {as_tuple(paths)}))) == {len(paths)}")
            elif len(paths) > 1:
                self.guards.require(" is not ".join(paths if len(paths) == 2 else [*paths, paths[0]]))

    def release(self) -> None:
        """Cut the reference cycles, so that the caller's arrays and objects are freed without the collector."""
        for part in (*self.handlers, *self._globals.values()):
            vars(part).clear()
        for namespace in self._globals.values():
            namespace.clear()
        vars(self).clear()
