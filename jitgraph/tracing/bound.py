"""A decorated function as a method."""

from __future__ import annotations

import inspect
import types
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from jitgraph.tracing.seal import BoundInlined

if TYPE_CHECKING:
    from jitgraph.tracing.explanation import Explanation
    from jitgraph.tracing.function import Function
    from jitgraph.tracing.recording import Graph

P = ParamSpec("P")
R = TypeVar("R")


class Bound(BoundInlined, Generic[P, R]):
    """A decorated method of one object. Unlike Python's bound methods, it passes the object on to `explain` too."""

    __slots__ = ()

    def __init__(self, function: Function[..., R], instance: Any) -> None:
        self.__func__, self.__self__ = function, instance

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__func__(self.__self__, *args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        return self.__func__.explain(self.__self__, *args, **kwargs)

    def trace(self, /, *args: Any, **kwargs: Any) -> Graph:
        return self.__func__.trace(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._method, name)

    @property
    def _method(self) -> types.MethodType:
        return types.MethodType(self.__func__, self.__self__)

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.__func__.__doc__

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._method)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bound) and self._method == other._method

    def __hash__(self) -> int:
        return hash(self._method)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bound, (self.__func__, self.__self__)
