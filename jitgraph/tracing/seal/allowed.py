"""The functions written in C, or belonging to NumPy, that traced code may call. Any other runs it plain."""

from __future__ import annotations

import builtins
import functools
import sys
import types
from typing import Any

import numpy as np

_BUILTINS = """abs all any bin chr divmod enumerate filter format hex iter len map max min next ord pow repr reversed
round setattr sorted sum zip""".split()  # noqa: SIM905
_PURE_MODULES = frozenset({"math", "cmath", "_operator", "itertools", "_bisect"})
_PURE = frozenset(map(id, [*[getattr(builtins, name) for name in _BUILTINS], functools.reduce, functools.partial]))

_NUMPY_MODULES = (
    "numpy",
    "numpy.linalg",
    "numpy.fft",
    "numpy.lib.scimath",
    "numpy.lib.stride_tricks",
    "numpy.lib.array_utils",
)
IMPURE = frozenset(
    """bmat asmatrix from_dlpack frombuffer fromfile fromiter frompyfunc fromregex genfromtxt get_include
    get_printoptions getbufsize geterrcall info isfortran load loadtxt may_share_memory nested_iters printoptions
    require save savetxt savez savez_compressed set_printoptions setbufsize seterrcall shares_memory show_config
    show_runtime test byte_bounds""".split()  # noqa: SIM905
)
"""NumPy's functions that have effects, or see memory or settings."""


def is_pure(value: Any) -> bool:
    """Whether `value` is a builtin that reaches its arguments only through their special methods."""
    if type(value) is types.BuiltinFunctionType and isinstance(value.__self__, types.ModuleType):
        return id(value) in _PURE or value.__self__.__name__ in _PURE_MODULES
    return id(value) in _PURE or (type(value) is type and value.__module__ in ("itertools", "operator"))


def numpy_name(value: Any) -> str | None:
    """The name under which NumPy exports this function."""
    if isinstance(value, type) or not str(getattr(value, "__module__", "")).startswith("numpy"):
        return None
    name = getattr(value, "__name__", "")
    exported = any(vars(sys.modules[home]).get(name) is value for home in _NUMPY_MODULES if home in sys.modules)
    return name if exported else None


def is_pure_numpy(value: Any) -> bool:
    if type(value) is np.ufunc:  # `frompyfunc` makes ufuncs that run Python code
        return any("O" not in loop for loop in value.types) or not value.types
    if isinstance(value, type):
        return value in (np.iinfo, np.finfo, np.ndindex)
    name = numpy_name(value)
    return name is not None and name not in IMPURE
