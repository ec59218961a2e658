"""What the seal learns from bytecode, and the few instructions that it replaces in a clone's.

`np.uint8(t)` must fuse, and yet `t.dtype.type is np.uint8` must hold. So traced code holds the real class, and only
its calls are redirected: by `adapted` where a global or a proxy supplies the class, and otherwise by rewriting

    kind(t)           as    _call(kind, t)
    t.dtype.type(u)   as    _call_type(t.dtype, u)

A call that both miss asks the traced array for its data, which is slower and still right.

A bare `except:` would swallow the abandonment of the trace, and in a loop that retries it would do so for ever. Its
first instruction becomes one that asks `Builtins` for something, which abandons the trace again.

Every replacement is as long as what it replaces, so that jumps, handlers and line numbers stay valid.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from jitgraph.tracing.context import Cause, abandon
from jitgraph.tracing.functions.creation import convert_by_type

_Fact = TypeVar("_Fact")

_CALLS = ("CALL", "CALL_KW", "PRECALL", "KW_NAMES")
_VARIABLES = ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF")
_LARGEST_ARGUMENT = 255


def _per_code(function: Callable[[types.CodeType], _Fact]) -> Callable[[types.CodeType], _Fact]:
    """A cache that keeps apart code objects which are equal but for where they were written."""
    cached = functools.lru_cache(maxsize=1024)(lambda code, *place: function(code))
    return lambda code: cached(code, code.co_filename, code.co_qualname, code.co_linetable)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of `code` and of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def store_site(codes: list[types.CodeType], name: str, reason: str) -> Cause:
    """The line that assigns to a global or a cell."""
    for code in codes:
        for instruction in _instructions(code):
            if instruction.argval == name and instruction.opname in ("STORE_GLOBAL", "STORE_DEREF", "DELETE_GLOBAL"):
                return Cause(reason, code.co_filename, (instruction.positions and instruction.positions.lineno) or 0)
    return Cause(reason, codes[0].co_filename, codes[0].co_firstlineno)


@_per_code
def matches_structure(code: types.CodeType) -> bool:
    """Whether `code` has a pattern that looks at the class of its subject, which no proxy can intercept."""
    return any(instruction.opname.startswith("MATCH_") for instruction in _instructions(code))


def is_array_class(value: Any) -> bool:
    return type(value) is type and issubclass(value, np.number | np.bool_ | np.ndarray)


def _converter(kind: type) -> Callable[..., Any]:
    if issubclass(kind, np.ndarray):
        abandon("it calls np.ndarray")
    return functools.partial(convert_by_type, kind)


def _call(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    return (_converter(callee) if is_array_class(callee) else callee)(*args, **kwargs)


def _call_type(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _call(owner.type, *args, **kwargs)


@_per_code
def _callees(code: types.CodeType) -> frozenset[int]:
    """The offsets of the code units that load something which is called next.

    The instruction that uses an expression is the next one whose source starts at the same place and ends later.
    """
    latest: dict[tuple[Any, Any], dis.Positions] = {}
    callees = set()
    for instruction in dis.get_instructions(code):
        span = instruction.positions
        if span is None or span.col_offset is None:
            continue
        before = latest.get((span.lineno, span.col_offset))
        if before and before != span and instruction.opname in _CALLS:
            callees.add(tuple(before))
        latest[span.lineno, span.col_offset] = span
    return frozenset(2 * unit for unit, span in enumerate(code.co_positions()) if span in callees)


def adapted(value: Any, frame: types.FrameType) -> Any:
    """`value` as the instruction that `frame` is running should see it."""
    return _converter(value) if is_array_class(value) and frame.f_lasti in _callees(frame.f_code) else value


class Builtins(dict[str, Any]):
    """A clone's `__builtins__`. Names are found through its globals, so only `LOAD_BUILD_CLASS` misses here."""

    def __missing__(self, name: str) -> NoReturn:
        abandon("a bare except catches an error" if sys.exception() else "it defines a class")


@_per_code
def rewritten(code: types.CodeType) -> types.CodeType:
    """The code that a clone runs."""
    constants = [rewritten(item) if isinstance(item, types.CodeType) else item for item in code.co_consts]
    units = bytearray(code.co_code)

    def replace(start: int, stop: int, *instructions: tuple[str, int]) -> None:
        if all(argument <= _LARGEST_ARGUMENT for _, argument in instructions):
            padding = [("NOP", 0)] * ((stop - start) // 2 - len(instructions))
            units[start:stop] = b"".join(bytes([dis.opmap[name], arg]) for name, arg in (*instructions, *padding))

    call, call_type = ("LOAD_CONST", len(constants)), ("LOAD_CONST", len(constants) + 1)
    for first, second in itertools.pairwise(dis.get_instructions(code)):
        load, null = (first, second) if sys.version_info >= (3, 13) else (second, first)
        is_method = first.opname == "LOAD_METHOD" or (
            first.opname == "LOAD_ATTR" and sys.version_info >= (3, 12) and (first.arg or 0) % 2
        )
        if null.opname == "PUSH_NULL" and load.opname in _VARIABLES and load.offset in _callees(code):
            replace(first.offset, second.offset + 2, call, (load.opname, load.arg or 0))
        elif is_method and first.argval == "type" and (first.arg or 0) <= _LARGEST_ARGUMENT:
            replace(first.offset, second.offset, call_type, ("SWAP", 2))
        elif (first.opname, second.opname) == ("PUSH_EXC_INFO", "POP_TOP"):
            replace(second.offset, second.offset + 2, ("LOAD_BUILD_CLASS", 0))
    return code.replace(co_code=bytes(units), co_consts=(*constants, _call, _call_type))
