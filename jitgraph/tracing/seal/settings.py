"""NumPy's floating-point error modes, its print options and the warning filters, as traced code sees them.

Kernels report no floating-point errors. So a trace admits the modes that stop nothing, and code that changes a
setting has no effect as long as it changes it back.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy._core.umath import _extobj_contextvar

from jitgraph.tracing.context import abandon
from jitgraph.tracing.guards import Guards
from jitgraph.tracing.values import is_value

_QUIET = frozenset({"ignore", "warn"})


def errors_are_quiet() -> bool:
    return _QUIET.issuperset(np.geterr().values())


class Settings:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._outer = np.geterr()
        self._modes: dict[str, Any] = dict(self._outer)
        self._warning_scopes = 0
        self.are_quiet = _QUIET.issuperset(self._modes.values())
        # `np.geterr` takes a microsecond, so the guard first compares the object in which NumPy keeps the modes.
        is_same = f"{guards.constant(_extobj_contextvar.get)}() is {guards.constant(_extobj_contextvar.get())}"
        guards.require(f"{is_same} or {guards.constant(errors_are_quiet)}() is {self.are_quiet}")

    @property
    def are_restored(self) -> bool:
        return self._modes == self._outer

    def guard_print_options(self) -> None:
        self._guards.require(
            f"{self._guards.constant(np.get_printoptions)}() == {self._guards.constant(np.get_printoptions())}"
        )

    def geterr(self) -> dict[str, Any]:
        self._guards.require(f"{self._guards.constant(np.geterr)}() == {self._guards.constant(self._outer)}")
        return dict(self._modes)

    def seterr(self, all: str | None = None, **modes: str | None) -> dict[str, Any]:
        before = self.geterr()
        self._change(all, modes)
        return before

    def _change(self, default: str | None, modes: dict[str, str | None]) -> None:
        new = {kind: modes.get(kind) or default or mode for kind, mode in self._modes.items()}
        if not (_QUIET.issuperset(new.values()) and modes.keys() <= new.keys()):
            abandon("it asks NumPy to raise or report floating-point errors")
        self._modes = new

    @contextlib.contextmanager
    def errstate(self, *, all: str | None = None, **modes: str | None) -> Iterator[None]:
        before = self._modes
        self._change(all, modes)
        try:
            yield
        finally:
            self._modes = before

    @contextlib.contextmanager
    def catch_warnings(self, *, action: str | None = None, category: Any = Warning) -> Iterator[None]:
        with warnings.catch_warnings():
            self._warning_scopes += 1
            try:
                if action is not None:
                    self.filter_warnings(warnings.simplefilter, action, category)
                yield
            finally:
                self._warning_scopes -= 1

    def filter_warnings(self, function: Callable[..., None], action: str, *args: Any, **kwargs: Any) -> None:
        if action != "ignore" or not self._warning_scopes or not is_value((*args, *kwargs.values())):
            abandon("it changes the warning filters")
        function(action, *args, **kwargs)
