"""What a trace read from the outside world, as straight-line code that reads it again.

    def plan(args, kwargs):
        try:
            (v0,) = args
            if not (type(v0) is c0 and v0.shape == c1 and ...): return MISS
            v1 = c3.__globals__
            v2 = v1['GAIN']
            if not (v2 is c4 or same(v2, c4)): return MISS
        except Exception:
            return MISS
        (r0,) = c5(v0)
        return r0

Every value enters as a constant, never as text, so traces that differ only in values share one compiled source.
"""

from __future__ import annotations

import functools
import keyword
import types
from collections.abc import Callable, Sequence
from typing import Any

from jitgraph.tracing.values import same

Plan = Callable[[tuple[Any, ...], dict[str, Any]], Any]

MISS = object()
"""What a plan returns when its guards do not hold."""


class Guards:
    """Collects the lines. A path is the name of the variable in which they find a value."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._namespace: dict[str, Any] = {"MISS": MISS, "same": same}
        self._variables = 0

    def constant(self, value: Any) -> str:
        name = f"c{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    def read(self, expression: str) -> str:
        path = self.variable()
        self._lines.append(f"{path} = {expression}")
        return path

    def unpack(self, expression: str, count: int) -> list[str]:
        """The paths of the items of a sequence, which must have `count` of them."""
        paths = [self.variable() for _ in range(count)]
        self._lines.append(f"{as_tuple(paths)} = {expression}")
        return paths

    def attribute(self, path: str, name: str) -> str:
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            return self.read(f"{path}.{name}")
        return self.read(f"getattr({path}, {self.constant(name)})")

    def require(self, condition: str) -> None:
        self._lines.append(f"if not ({condition}): return MISS")

    def require_identity(self, path: str, value: Any) -> None:
        self.require(f"{path} is {self.constant(value)}")

    def require_value(self, path: str, value: Any) -> None:
        expected = self.constant(value)
        self.require(f"{path} is {expected} or same({path}, {expected})")

    def plan(self, body: Sequence[str]) -> Plan:
        """A function that runs `body` if the guards hold."""
        checks = "\n        ".join(self._lines)
        actions = "\n    ".join(body)
        source = f"def plan(args, kwargs):\n    try:\n        {checks}\n    except Exception:\n        return MISS\n    {actions}"  # noqa: E501
        # A copy of the code, since Python specialises bytecode for one set of globals.
        return types.FunctionType(_compiled(source).replace(), self._namespace)


def as_tuple(expressions: Sequence[str]) -> str:
    return f"({''.join(f'{expression}, ' for expression in expressions)})"


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> types.CodeType:
    module = compile(source, "<jitgraph plan>", "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, types.CodeType))
