"""Handlers for modules, classes and instances. They follow Python's rules, and run any Python code sealed."""

from __future__ import annotations

import collections
import enum
import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jitgraph.tracing.context import abandon
from jitgraph.tracing.seal.callables import Inlined, replayed_call
from jitgraph.tracing.seal.proxy import (
    ABSENT,
    BINARY,
    Handler,
    Proxy,
    attributes_of,
    class_of,
    distrust_handler,
    find_member,
    handler_of,
)
from jitgraph.tracing.state import State
from jitgraph.tracing.values import is_value

if TYPE_CHECKING:
    from jitgraph.tracing.seal.admission import Seal

_METHODS = (types.FunctionType, Inlined, functools._lru_cache_wrapper)
_PROPERTIES = (property, types.DynamicClassAttribute)
_HEAP_TYPE = 1 << 9
_CONTAINERS: dict[type, Callable[[Any], Any]] = {
    dict: lambda mapping: dict(dict.items(mapping)),
    types.MappingProxyType: dict,
    list: list.copy,
    collections.deque: lambda items: list(collections.deque.__iter__(items)),
    set: lambda items: dict.fromkeys(set.__iter__(items)),
    tuple: lambda items: tuple(tuple.__iter__(items)),
}
_READERS = ("__getitem__", "__len__", "__iter__", "__contains__", "get", "keys", "values", "items", "index", "count")


def _has_python_getter(member: Any) -> bool:
    return isinstance(getattr(type(member), "__get__", None), types.FunctionType) and not isinstance(member, Inlined)


class Instance(Handler):
    """An object whose attributes can be read."""

    def __init__(self, seal: Seal, real: Any, path: str) -> None:
        super().__init__(seal, real, path)
        seal.classes.update(dict.fromkeys(base for base in self.kind.__mro__ if base.__flags__ & _HEAP_TYPE))

    def definition(self, classes: tuple[type, ...], name: str) -> Any:
        """The admitted definition of `name` in the first of `classes` that has one."""
        base, member = find_member(classes, name)
        guards = self.seal.guards
        key = guards.constant(name)
        for earlier in classes[: classes.index(base)]:
            guards.require(f"{key} not in {guards.constant(vars(earlier))}")
        return self.seal.admit(member, guards.read(f"{guards.constant(vars(base))}[{key}]"))

    def bound(self, classes: tuple[type, ...], name: str) -> Any:
        """What `name`, as one of `classes` defines it, gives for this object."""
        member = find_member(classes, name)[1]
        if member is object.__init__:
            return lambda: None
        definition = self.definition(classes, name)
        if isinstance(member, _PROPERTIES):
            return handler_of(definition).read("fget")(self.proxy)
        if isinstance(member, _METHODS):
            return functools.partial(definition, self.proxy)
        if isinstance(member, staticmethod | classmethod):
            function = handler_of(definition).read("__func__")
            return function if isinstance(member, staticmethod) else functools.partial(function, self.get("__class__"))
        if hasattr(type(member), "__get__"):
            self.refuse(f"reads the attribute {name} of")
        return definition

    def find(self, name: str) -> Any:
        classes = self.kind.__mro__
        lookup = find_member(classes, "__getattribute__")[0]
        if name.startswith("__array") or lookup.__module__ not in ("builtins", "types", "collections", "_thread"):
            self.refuse()
        member = find_member(classes, name)[1]
        if isinstance(member, _PROPERTIES):
            return self.bound(classes, name)
        if find_member(classes, name)[0] in _CONTAINERS and name in _READERS:
            return functools.partial(self.special, name)
        is_own = name in getattr(self.real, "__dict__", ())
        has_fallback = member is ABSENT and hasattr(self.kind, "__getattr__")
        if has_fallback or _has_python_getter(member):
            guards = self.seal.guards
            guards.require(f"({guards.constant(name)} in getattr({self.path}, '__dict__', ())) is {is_own}")
            if has_fallback and not is_own:
                return self.bound(classes, "__getattr__")(name)
            if not is_own or hasattr(member, "__set__"):
                self.refuse(f"reads the attribute {name} of")
        return self.read(name)

    def set(self, name: str, value: Any) -> None:
        """`self.weights -= step` changes the array, and then stores the same array again."""
        classes, guards = self.kind.__mro__, self.seal.guards
        member = find_member(classes, name)[1]
        is_slot = isinstance(member, types.MemberDescriptorType)
        is_stored = is_slot or (name in getattr(self.real, "__dict__", ()) and not hasattr(member, "__set__"))
        is_ordinary = find_member(classes, "__setattr__")[0] in (object, types.SimpleNamespace)
        if not (is_stored and is_ordinary and self._attributes.get(name, ABSENT) is value):
            super().set(name, value)
        if not is_slot:
            guards.require(f"{guards.constant(name)} in {self.path}.__dict__")

    def contents(self, base: type) -> Any:
        """The items of an object whose class extends a builtin container, admitted as that container."""
        if "[]" not in self._attributes:
            copy, guards = _CONTAINERS[base], self.seal.guards
            path = guards.read(f"{guards.constant(copy)}({self.path})")
            self._attributes["[]"] = self.seal.admit(copy(self.real), path)
        if type(self._attributes["[]"]) is Proxy:
            abandon(f"it reads {self.description} that holds too many objects to guard")
        return self._attributes["[]"]

    def special(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        classes = self.kind.__mro__
        base, member = find_member(classes, name)
        if name[2:-2] in BINARY and type(args[0]) is Proxy and self.kind in class_of(args[0]).__mro__[1:]:
            self.refuse("mixes a subclass with")  # Python would ask the subclass first
        if name == "__exit__" and args[1] is not None:
            distrust_handler()
        if isinstance(member, _METHODS):
            if name not in self._attributes:
                self._attributes[name] = self.bound(classes, name)
            return self._attributes[name](*args, **kwargs)
        if base in _CONTAINERS and name in _READERS:
            if name == "__getitem__" and hasattr(self.kind, "__missing__") and args[0] not in self.contents(base):
                self.refuse("looks up a missing key in")
            return getattr(self.contents(base), name)(*args, **kwargs)
        if name == "__ne__" and base is object:
            equal = self.special("__eq__", *args)
            return equal if equal is NotImplemented else not equal
        if base in (int, str, float) and all(is_value(x) or isinstance(self.real, class_of(x)) for x in args):
            return member(self.pinned(), *[handler_of(x).pinned() if type(x) is Proxy else x for x in args])
        return super().special(name, *args)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(find_member(self.kind.__mro__, "__call__")[1], _METHODS):
            self.refuse("calls")
        return self.special("__call__", *args, **kwargs)


class Local(Instance):
    """An object that the traced code constructed, and so may change. `real` is only an empty example of it."""

    def __init__(self, seal: Seal, kind: type) -> None:
        super().__init__(seal, object.__new__(kind), "")
        self.own = attributes_of(self.proxy)

    def pinned(self) -> Any:
        self.refuse()

    def get(self, name: str) -> Any:
        classes = self.kind.__mro__
        member = find_member(classes, name)[1]
        if name in ("__class__", "__dict__"):
            return self.own if name == "__dict__" else super().get(name)
        if name in self.own and not isinstance(member, _PROPERTIES):
            return self.own[name]
        if name.startswith("__array"):
            self.refuse()
        if type(member) is functools.cached_property:
            return self.own.setdefault(name, self.definition(classes, name).func(self.proxy))
        if member is not ABSENT:
            return self.bound(classes, name)
        if hasattr(self.kind, "__getattr__"):
            return self.bound(classes, "__getattr__")(name)
        raise AttributeError(f"{self.kind.__name__!r} object has no attribute {name!r}")

    def set(self, name: str, value: Any) -> None:
        classes = self.kind.__mro__
        member = find_member(classes, name)[1]
        if find_member(classes, "__setattr__")[0] is not object:
            self.special("__setattr__", name, value)
        elif isinstance(member, property):
            handler_of(self.definition(classes, name)).read("fset")(self.proxy, value)
        elif hasattr(member, "__set__") and not isinstance(member, types.MemberDescriptorType):
            Handler.set(self, name, value)
        else:
            self.own[name] = value

    def delete(self, name: str) -> None:
        if name not in self.own or find_member(self.kind.__mro__, "__delattr__")[0] is not object:
            super().delete(name)
        del self.own[name]


class Class(Instance):
    def find(self, name: str) -> Any:
        member = find_member(self.real.__mro__, name)[1]
        if _has_python_getter(member) and not isinstance(member, (*_PROPERTIES, functools.cached_property)):
            self.refuse(f"reads the attribute {name} of")
        return self.read(name)

    def special(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name in ("__or__", "__ror__"):
            return (self.proxy, *args)  # as good as a union for `isinstance`
        return super().special(name, *args, **kwargs)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        kind = self.real
        if isinstance(kind, enum.EnumMeta) and len(args) == 1:
            return replayed_call(self, args, kwargs)
        is_ordinary = (
            find_member(self.kind.__mro__, "__call__")[0] is type
            and all(base.__flags__ & _HEAP_TYPE for base in kind.__mro__[:-1])
            and all(find_member(kind.__mro__, name)[0] is object for name in ("__new__", "__del__", "__getattribute__"))
        )
        if not is_ordinary or issubclass(kind, State | Inlined):
            abandon(f"it creates a {kind.__name__}")
        instance = Local(self.seal, kind)
        self.seal.handlers.append(instance)
        instance.bound(kind.__mro__, "__init__")(*args, **kwargs)
        return instance.proxy


class Super:
    """What `super()` returns."""

    def __init__(self, after: type, instance: Instance) -> None:
        classes = instance.kind.__mro__
        object.__setattr__(self, "lookup", functools.partial(instance.bound, classes[classes.index(after) + 1 :]))

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, "lookup")(name)
