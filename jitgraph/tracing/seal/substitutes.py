"""What traced code gets in place of the functions that would see through a proxy or a traced array."""

from __future__ import annotations

import abc
import copy
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from jitgraph.tracing.context import abandon
from jitgraph.tracing.seal.objects import Class, Instance, Super
from jitgraph.tracing.seal.proxy import Proxy, class_of, handler_of
from jitgraph.tracing.tracer import Tracer
from jitgraph.tracing.values import is_value

if TYPE_CHECKING:
    from jitgraph.tracing.seal.admission import Seal

_MAPPED = ("filename", "offset", "mode", "_mmap")
_CLASS_BASED_CHECKS = (type.__instancecheck__, abc.ABCMeta.__instancecheck__)


class Substitute(Class):
    """A function or class of which only the call is replaced."""

    def find(self, name: str) -> Any:
        return self.read(name)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return SUBSTITUTES[id(self.real)](self.seal, *args, **kwargs)


def _classes(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_classes, value))
    if type(value) is not Proxy:
        return value
    real = handler_of(value).pinned()
    if type(real).__module__ not in ("typing", "types") and type(real).__instancecheck__ not in _CLASS_BASED_CHECKS:
        handler_of(value).refuse("tests for an instance of")
    return real


def _ask_class(seal: Seal, value: Any, question: Callable[[type], Any]) -> Any:
    """What `question` says of the class of `value`. Which arrays are memmaps is not tracked."""
    answer = question(kind := class_of(value))
    if seal.has_memmap and kind is np.ndarray and question(np.memmap) is not answer:
        abandon("it asks whether an array is a memmap")
    return answer


def _issubclass(seal: Seal, kind: Any, classes: Any) -> bool:
    try:
        return issubclass(handler_of(kind).pinned() if type(kind) is Proxy else kind, _classes(classes))
    except TypeError as error:
        seal.trace.note(error)
        raise


def _type(seal: Seal, *args: Any) -> Any:
    if len(args) != 1:
        abandon("it creates a class")
    return _ask_class(seal, args[0], seal.admit_constant)


def _hasattr(seal: Seal, value: Any, name: str) -> bool:
    if issubclass(type(value), Tracer):
        return _ask_class(seal, value, lambda kind: hasattr(kind, name) or (kind is np.memmap and name in _MAPPED))
    if type(value) is Proxy and name.startswith("__array") and not hasattr(handler_of(value).real, name):
        return False
    return hasattr(value, name)


def _getattr(seal: Seal, value: Any, name: str, *default: Any) -> Any:
    if default and issubclass(type(value), Tracer) and not _hasattr(seal, value, name):
        return default[0]
    return getattr(value, name, *default)


def _callable(seal: Seal, value: Any) -> bool:
    return callable(handler_of(value).real if type(value) is Proxy else value)


def _hash(seal: Seal, value: Any) -> int:
    return hash(value) if is_value(value) else abandon("it takes the hash of an object")


def _super(seal: Seal, *args: Any) -> Super:
    if not args:
        frame = sys._getframe(3)  # above `Substitute.call` and `Proxy.__call__`
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    handler = handler_of(args[1]) if type(args[1]) is Proxy else None
    if not isinstance(handler, Instance) or isinstance(handler, Class):
        abandon("it calls super() outside an ordinary method")
    return Super(handler_of(args[0]).pinned(), handler)


def _copy(seal: Seal, value: Any) -> Any:
    return abandon("it copies an object") if type(value) is Proxy else copy.copy(value)


def _deepcopy(seal: Seal, value: Any) -> Any:
    items = tuple(value.values()) if type(value) is dict else tuple(value) if type(value) is list else value
    is_shallow = issubclass(type(value), Tracer) or is_value(items)
    return copy.copy(value) if is_shallow else abandon("it copies an object")


def _filtering(function: Callable[..., None]) -> Callable[..., None]:
    return lambda seal, *args, **kwargs: seal.settings.filter_warnings(function, *args, **kwargs)


SUBSTITUTES: dict[int, Callable[..., Any]] = {
    id(isinstance): lambda seal, value, classes: _ask_class(seal, value, lambda kind: _issubclass(seal, kind, classes)),
    id(issubclass): _issubclass,
    id(type): _type,
    id(hasattr): _hasattr,
    id(getattr): _getattr,
    id(callable): _callable,
    id(hash): _hash,
    id(super): _super,
    id(copy.copy): _copy,
    id(copy.deepcopy): _deepcopy,
    id(np.errstate): lambda seal, **modes: seal.settings.errstate(**modes),
    id(np.seterr): lambda seal, *args, **modes: seal.settings.seterr(*args, **modes),
    id(np.geterr): lambda seal: seal.settings.geterr(),
    id(warnings.catch_warnings): lambda seal, **options: seal.settings.catch_warnings(**options),
    id(warnings.simplefilter): _filtering(warnings.simplefilter),
    id(warnings.filterwarnings): _filtering(warnings.filterwarnings),
}
