"""Immutable values, which a trace may bake in as long as a guard compares them."""

from __future__ import annotations

import collections
import enum
import functools
import operator
import types
from typing import Any

import numpy as np

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented), object})
_HARMLESS_CLASSES = _ATOMS | {list, tuple, dict, set, frozenset, slice, np.ndarray, np.dtype}
_HARMLESS_CLASSES |= {
    collections.OrderedDict,
    collections.defaultdict,
    collections.deque,
    collections.Counter,
    types.SimpleNamespace,
}
_NAMED_TUPLE_MEMBERS = frozenset(vars(collections.namedtuple("Bare", "")))


def is_value(value: Any) -> bool:
    """Whether `value` cannot change, and using it can have no effect."""
    kind = type(value)
    if kind in _ATOMS or value is np._NoValue:
        return True
    if kind is tuple or kind is frozenset:
        return all(map(is_value, value))
    if kind is slice:
        return is_value((value.start, value.stop, value.step))
    if issubclass(kind, type):
        from_numpy = value.__module__.startswith("numpy") and issubclass(value, np.generic | np.dtype)
        is_exception = value.__module__ == "builtins" and issubclass(value, BaseException)
        is_bare = is_named_tuple(value) or (issubclass(value, enum.Enum) and _is_bare_enum(value))
        return value in _HARMLESS_CLASSES or from_numpy or is_exception or is_bare
    if issubclass(kind, enum.Enum):
        return _is_bare_enum(kind)
    return issubclass(kind, np.number | np.bool_ | np.dtype)


def _code_in(kind: type) -> dict[str, Any]:
    code = (
        types.FunctionType,
        property,
        types.DynamicClassAttribute,
        functools.cached_property,
        classmethod,
        staticmethod,
    )
    return {name: member for name, member in vars(kind).items() if isinstance(member, code)}


@functools.lru_cache(maxsize=256)
def _is_bare_enum(kind: type[enum.Enum]) -> bool:
    """Whether the members are immutable and have no code of their own, which would run outside the seal."""
    added = [
        name
        for base in kind.__mro__
        if base.__module__ not in ("enum", "builtins")
        for name, member in _code_in(base).items()
        if name not in kind.__members__ and getattr(member, "__module__", None) != "enum"
    ]
    public = [name for member in kind for name in vars(member) if not name.startswith("_")]
    values = tuple([member.value for member in kind])
    return kind is np._CopyMode or (bool(values) and not added and not public and is_value(values))


def fingerprint(value: Any) -> Any:
    """A hashable key that, unlike `==`, tells 1 from 1.0 and 0.0 from -0.0, and finds NaN equal to itself."""
    kind = type(value)
    if kind is tuple or kind is list or kind is frozenset:
        return kind, *map(fingerprint, value)
    if kind is slice:
        return kind, fingerprint((value.start, value.stop, value.step))
    if kind is float or kind is complex:
        return kind, value if value and value == value and kind is float else np.array(value).tobytes()
    if kind is range:
        return kind, value.start, value.stop, value.step
    return (value.dtype, value.tobytes()) if issubclass(kind, np.generic) else (kind, value)


def same(value: Any, expected: Any) -> bool:
    """Whether `value` is as good as the immutable `expected`."""
    kind = type(expected)
    if type(value) is not kind:
        return False
    if kind is tuple:
        return len(value) == len(expected) and (
            all(map(operator.is_, value, expected)) or all(map(same, value, expected))
        )
    return value == expected if kind is int or kind is str else fingerprint(value) == fingerprint(expected)


def is_named_tuple(kind: type) -> bool:
    """Whether `kind` is a named tuple with no code of its own, which would run outside the seal."""
    if not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return False
    return kind.__bases__ == (tuple,) and _code_in(kind).keys() <= _NAMED_TUPLE_MEMBERS
