"""What traced code holds in place of an object from outside. A handler decides what each use of it means."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from jitgraph.tracing.context import Abandoned, abandon
from jitgraph.tracing.methods import ARITHMETIC, COMPARISONS, UNARY
from jitgraph.tracing.seal.bytecode import adapted

if TYPE_CHECKING:
    from jitgraph.tracing.seal.admission import Seal

ABSENT = object()
BINARY = (*[f"{prefix}{name}" for name in ARITHMETIC for prefix in ("", "r", "i")], *COMPARISONS)
_OTHERS = """bool int float complex index round floor ceil trunc len iter next reversed contains getitem setitem delitem
enter exit str repr format hash fspath""".split()  # noqa: SIM905
_STAND_INS = re.compile(r"\b(Proxy|Super|Tracer|Selection|Flags|Flat|partial)\b")


class Proxy:
    """Its own `__dict__` holds the attributes of an object that the traced code constructed."""

    __slots__ = ("_handler", "__dict__")

    def __getattribute__(self, name: str) -> Any:
        return adapted(handler_of(self).get(name), sys._getframe(1))

    def __setattr__(self, name: str, value: Any) -> None:
        handler_of(self).set(name, value)

    def __delattr__(self, name: str) -> None:
        handler_of(self).delete(name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return handler_of(self).call(*args, **kwargs)


_SLOT = vars(Proxy)["_handler"]
handler_of: Callable[[Any], Handler] = _SLOT.__get__


def _forward(name: str) -> None:
    setattr(Proxy, name, lambda self, *args: handler_of(self).special(name, *args))


for _name in (*BINARY, *UNARY, *_OTHERS):
    _forward(f"__{_name}__")


def attributes_of(proxy: Proxy) -> dict[str, Any]:
    return object.__getattribute__(proxy, "__dict__")


def find_member(classes: tuple[type, ...], name: str) -> tuple[type, Any]:
    """The first of `classes` that defines `name`, and its definition."""
    return next(((base, vars(base)[name]) for base in classes if name in vars(base)), (object, ABSENT))


def class_of(value: Any) -> type:
    """The class that `value` has in the untraced program."""
    return handler_of(value).kind if type(value) is Proxy else value.__class__


def distrust_handler() -> None:
    """For whatever catches to call. Python raises some errors only because it was given a stand-in, and names it."""
    error = sys.exception()
    if type(error) is Abandoned or (type(error) in (TypeError, AttributeError) and _STAND_INS.search(str(error))):
        abandon(f"tracing raised {error!r}")


class Handler:
    """An object of which only the class is known. Any use that a subclass does not understand abandons the trace."""

    def __init__(self, seal: Seal, real: Any, path: str) -> None:
        self.seal, self.real, self.path, self.kind = seal, real, path, type(real)
        self.proxy = Proxy()
        _SLOT.__set__(self.proxy, self)
        self._attributes: dict[str, Any] = {}

    @functools.cached_property
    def description(self) -> str:
        if callable(self.real) and isinstance(name := getattr(self.real, "__qualname__", None), str):
            return name
        return f"an array of {self.real.dtype}" if self.kind.__name__ == "ndarray" else f"a {self.kind.__name__}"

    def refuse(self, verb: str = "uses") -> NoReturn:
        abandon(f"it {verb} {self.description}")

    def pinned(self) -> Any:
        """The object itself, which later calls must then find in the same place."""
        self.seal.guards.require_identity(self.path, self.real)
        return self.real

    def get(self, name: str) -> Any:
        if name == "__class__":
            return self.seal.admit_constant(self.kind)
        if name not in self._attributes:
            self._attributes[name] = self.find(name)
        return self._attributes[name]

    def find(self, name: str) -> Any:
        self.refuse()

    def read(self, name: str) -> Any:
        """An attribute that can be read with no effect, now and by the guards."""
        guards = self.seal.guards
        try:
            value = getattr(self.real, name)
        except AttributeError:
            guards.require(f"not hasattr({self.path}, {guards.constant(name)})")
            raise
        return self.seal.admit(value, guards.attribute(self.path, name))

    def set(self, name: str, value: Any) -> None:
        self.refuse(f"sets the attribute {name} of")

    def delete(self, name: str) -> None:
        self.refuse(f"deletes the attribute {name} of")

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        self.refuse("calls")

    def special(self, name: str, /, *args: Any) -> Any:
        """A special method, such as `__len__`. Here, only what every object inherits."""
        member = find_member(self.kind.__mro__, name)[1]
        if name == "__hash__" and member is not None and (callable(self.real) or member is object.__hash__):
            return id(self)
        if name in ("__eq__", "__ne__") and member is getattr(object, name):
            return name == "__eq__" if args[0] is self.proxy else NotImplemented
        if member is not ABSENT:
            self.refuse()
        if name[2:-2] in BINARY:
            return NotImplemented
        if name == "__bool__":
            return not hasattr(self.kind, "__len__") or len(self.proxy) > 0
        if name == "__len__" or (name == "__iter__" and not hasattr(self.kind, "__getitem__")):
            raise TypeError(f"{self.kind.__name__!r} object has no {name}")
        self.refuse()
