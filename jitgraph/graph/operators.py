"""Python's operators and NumPy's protocols on graph values: each builds an operation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from jitgraph.graph import shapes

if TYPE_CHECKING:
    from jitgraph.graph.dtypes import DType
    from jitgraph.graph.tensors import Tensor

# `array + tensor` reaches the tensor as a ufunc, and must mean what `tensor.__radd__(array)` does.
_REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
}


def _operator(function: str, name: str | None = None, *, reflected: bool = False) -> Callable[..., Tensor]:
    def method(*operands: Any) -> Tensor:
        from jitgraph.graph import ops  # operations are built from tensors, so they cannot be imported first

        return getattr(ops, function)(*(operands[::-1] if reflected else operands), name=name)

    return method


def _both_ways(function: str, name: str) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    return _operator(function, name), _operator(function, name, reflected=True)


def _defer(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    from jitgraph.graph.deferred import defer

    return defer(function, args, kwargs)


class Operand:
    """A tensor or a variable. As in TensorFlow 1, `==` compares identity, so that either can be a key of a feed."""

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...
        def as_tensor(self) -> Tensor: ...
        def as_graph_element(self) -> Tensor: ...
        @property
        def dtype(self) -> DType: ...

    __add__, __radd__ = _both_ways("add", "add")
    __sub__, __rsub__ = _both_ways("subtract", "sub")
    __mul__, __rmul__ = _both_ways("multiply", "mul")
    __truediv__, __rtruediv__ = _both_ways("truediv", "truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv", "floordiv")
    __mod__, __rmod__ = _both_ways("mod", "mod")
    __pow__, __rpow__ = _both_ways("pow", "pow")
    __matmul__, __rmatmul__ = _both_ways("matmul", "matmul")
    __and__, __rand__ = _both_ways("bitwise_and", "and")
    __or__, __ror__ = _both_ways("bitwise_or", "or")
    __xor__, __rxor__ = _both_ways("bitwise_xor", "xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("abs"), _operator("invert")
    __getitem__ = _operator("subscript")

    def __iter__(self) -> Iterator[Tensor]:
        tensor = self.as_tensor()
        if not tensor.static or tensor.static[0] is None:
            raise TypeError(f"cannot iterate over {self.name!r} of shape {shapes.show(tensor.static)}; use tf.map_fn")
        return (tensor[index] for index in range(tensor.static[0]))

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self.name!r} has no truth value until the graph runs; use tf.cond, tf.where or `is None`")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        is_operator = method == "__call__" and not kwargs and ufunc in _REFLECTED
        if is_operator and isinstance(args[0], (np.ndarray, np.generic)):
            return getattr(self, _REFLECTED[ufunc])(args[0])

        def call(*args: Any, **kwargs: Any) -> Any:
            return getattr(ufunc, method)(*args, **kwargs)

        call.__name__ = f"{ufunc.__name__}_{method}"
        return _defer(ufunc if method == "__call__" else call, args, kwargs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return _defer(function, args, kwargs)

    def __jitgraph_defer__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """The hook through which a decorated function hands over a call that has a tensor among its arguments."""
        return _defer(function, args, kwargs)
