"""`np.uint8(t)` must fuse, and yet `t.dtype.type is np.uint8` must hold.

So traced code gets the real class, except at the places where it loads the class only to call it. A call that
this misses asks the traced array for its data, which is slower and still right.
"""

from __future__ import annotations

import dis
import functools
import types
from typing import Any

import numpy as np

from jitgraph.tracing.context import abandon
from jitgraph.tracing.functions.creation import convert_by_type

_CALLS = ("CALL", "PRECALL", "KW_NAMES")


def is_array_class(value: Any) -> bool:
    return type(value) is type and issubclass(value, np.number | np.bool_ | np.ndarray)


@functools.lru_cache(maxsize=1024)
def _callee_spans(code: types.CodeType, table: bytes) -> frozenset[int]:
    """The code units that load something which is called next.

    The instruction that uses an expression is the next one whose source starts at the same place and ends later.
    `table` keeps apart functions that are equal but for their layout.
    """
    latest: dict[tuple[Any, Any], dis.Positions] = {}
    callees = set()
    for instruction in dis.get_instructions(code):
        span = instruction.positions
        if span is None or span.col_offset is None:
            continue
        before = latest.get((span.lineno, span.col_offset))
        if before and before != span and instruction.opname.startswith(_CALLS):
            callees.add(tuple(before))
        latest[span.lineno, span.col_offset] = span
    return frozenset(unit for unit, span in enumerate(code.co_positions()) if span in callees)


def adapted(value: Any, frame: types.FrameType) -> Any:
    """`value` as the instruction that `frame` is running should see it."""
    if not is_array_class(value) or frame.f_lasti // 2 not in _callee_spans(frame.f_code, frame.f_code.co_linetable):
        return value
    if issubclass(value, np.ndarray):
        abandon("it calls np.ndarray")
    return functools.partial(convert_by_type, value)
