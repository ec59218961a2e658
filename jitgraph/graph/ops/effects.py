"""Operations that are run for what they do: groups, assertions, printing, and calls to Python."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, errors, nest
from jitgraph.graph.building import apply, as_tensor, checked_array, listed, name_functions
from jitgraph.graph.dtypes import as_dtype
from jitgraph.graph.graphs import get_default_graph
from jitgraph.graph.ops import elementwise
from jitgraph.graph.ops.checks import require
from jitgraph.graph.tensors import Operation, Tensor

__all__ = [
    "Assert", "Print", "assert_equal", "assert_greater", "assert_greater_equal", "assert_less", "assert_less_equal",
    "assert_negative", "assert_non_negative", "assert_non_positive", "assert_none_equal", "assert_positive",
    "check_numerics", "group", "no_op", "numpy_function", "py_func",
]  # fmt: skip


def no_op(name: str | None = None) -> Operation:
    return Operation("NoOp", [], []).place(name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An operation that runs all of `inputs`, which may be nested in lists."""
    members = nest.flatten(inputs)
    graph = getattr(members[0], "graph", get_default_graph()) if members else get_default_graph()
    with graph.as_default(), graph.control_dependencies(members):
        return no_op(name or "group_deps")


def _excerpt(array: np.ndarray, count: int | None) -> str:
    items = array.ravel()[: 3 if count is None else None if count < 0 else count]
    text = " ".join(item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items)
    return f"[{text}{'...' * (len(items) < array.size)}]"


def Assert(condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None) -> Operation:
    """An operation that fails the run, and shows `data`, unless `condition` is true throughout."""

    def compute(holds: np.ndarray, *arrays: np.ndarray) -> tuple[()]:
        if not holds.all():
            raise ValueError(" ".join(["assertion failed:", *[_excerpt(array, summarize) for array in arrays]]))
        return ()

    inputs = [as_tensor(condition, dtypes.bool), *map(as_tensor, listed(data, "data"))]
    return Operation("Assert", inputs, [], compute, on_host=True).place(name)


def _assertion(compare: elementwise.Binary, symbol: str) -> Callable[..., Operation]:
    def assertion(
        x: Any, y: Any, data: Any = None, summarize: int | None = None, message: str = "", name: str | None = None
    ) -> Operation:
        claim = f"{message or ''} x {symbol} y does not hold for".lstrip()
        return Assert(compare(x, y), [claim, x, y] if data is None else data, summarize, name)

    return assertion


def _sign_assertion(assertion: Callable[..., Operation]) -> Callable[..., Operation]:
    return lambda x, *args, **kwargs: assertion(x, 0, *args, **kwargs)


assert_equal = _assertion(elementwise.equal, "==")
assert_none_equal = _assertion(elementwise.not_equal, "!=")
assert_less = _assertion(elementwise.less, "<")
assert_less_equal = _assertion(elementwise.less_equal, "<=")
assert_greater = _assertion(elementwise.greater, ">")
assert_greater_equal = _assertion(elementwise.greater_equal, ">=")
assert_positive = _sign_assertion(assert_greater)
assert_negative = _sign_assertion(assert_less)
assert_non_negative = _sign_assertion(assert_greater_equal)
assert_non_positive = _sign_assertion(assert_less_equal)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, or a failed run if it has a NaN or an infinity."""
    x, failure = as_tensor(tensor, None, dtypes.FLOAT), f"{message}: the tensor has NaN or infinite values"
    return apply("CheckNumerics", lambda x: require(x, np.isfinite(x), failure), [x], x.static, name, on_host=True)


def Print(
    input_: Any, data: Sequence[Any], message: str | None = None, *, summarize: Any = None, name: str | None = None
) -> Tensor:
    """`input_`, after writing `message` and the first `summarize` elements of each of `data` to standard error."""

    def compute(x: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
        print(message or "", *[_excerpt(array, summarize) for array in arrays], sep="", file=sys.stderr)
        return x

    inputs = [as_tensor(input_), *map(as_tensor, listed(data, "data"))]
    return apply("Print", compute, inputs, inputs[0].static, name, on_host=True)


def py_func(
    func: Callable[..., Any], inp: Sequence[Any], Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Call any Python function on each run. It gets copies of `inp`, and returns values of the dtypes `Tout`."""
    is_single = not isinstance(Tout, (list, tuple))
    types = [as_dtype(dtype) for dtype in ([Tout] if is_single else Tout)]

    def compute(*arrays: np.ndarray) -> Sequence[np.ndarray]:
        try:
            returned = func(*[array.copy() if array.ndim else array[()] for array in arrays])
        except StopIteration as error:
            raise errors.OutOfRangeError(None, op, "the input is exhausted") from error
        except (TypeError, ValueError, MemoryError):
            raise
        except Exception as error:
            raise errors.UnknownError(None, op, f"{type(error).__name__}: {error}") from error
        is_bare = is_single or not isinstance(returned, (list, tuple))
        values = [] if not types else [returned] if is_bare else returned
        if len(values) != len(types):
            raise ValueError(f"the function returned {len(values)} value(s), but Tout lists {len(types)}")
        return [checked_array(x, dtype, "the result").copy() for x, dtype in zip(values, types)]

    inputs = [as_tensor(x) for x in listed(inp, "inp")]
    op = Operation("PyFunc", inputs, [(dtype, None) for dtype in types], compute, on_host=True).place(name)
    return op.outputs[0] if is_single else list(op.outputs) or op


numpy_function = py_func

name_functions(globals())
