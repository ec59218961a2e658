"""The trace that this thread is recording, and the ways in which recording stops."""

from __future__ import annotations

import contextlib
import dis
import functools
import os
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

import numpy as np

if TYPE_CHECKING:
    from jitgraph.tracing.trace import Trace

_Returned = TypeVar("_Returned")
_OUR_FOLDERS = (
    os.path.dirname(__file__) + os.sep,
    os.path.dirname(np.__file__) + os.sep,
    contextlib.__file__,
    functools.__file__,
)


class TraceError(RuntimeError):
    """Code that had to be recorded as one graph could not be."""


class Abandoned(GeneratorExit):
    """Unwinds a sealed trace. It is no `Exception`, so that the traced code's handlers let it pass.

    Python reports any other class that comes out of the `finally` of a discarded generator as "Exception ignored".
    """


class Unsupported(Exception):
    """These arguments have no fused form, so NumPy itself must take the call."""


def _traced_frames() -> Iterator[types.FrameType]:
    """The running frames of the traced code, innermost first."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_qualname != "Recording.record":
        if not frame.f_code.co_filename.startswith(_OUR_FOLDERS):
            yield frame
        frame = frame.f_back


@functools.lru_cache(maxsize=1024)
def _tried_offsets(code: types.CodeType) -> list[range]:
    bytecode: Any = dis.Bytecode(code)
    return [range(entry.start, entry.end) for entry in bytecode.exception_entries]


def is_in_try() -> bool:
    """Whether the traced code might catch an exception that was raised here: a `with` block can, too."""
    frames = (frame for frame in _traced_frames() if frame.f_code.co_exceptiontable)
    return any(frame.f_lasti in offsets for frame in frames for offsets in _tried_offsets(frame.f_code))


class Cause(NamedTuple):
    """Why a trace is not whole, and the line of the traced code that is responsible."""

    reason: str
    filename: str
    line: int

    @classmethod
    def here(cls, reason: str) -> Cause:
        """At the innermost line of traced code. The line is 0 if none is running."""
        frame = next(_traced_frames(), None)
        return cls(reason, frame.f_code.co_filename, frame.f_lineno) if frame else cls(reason, "", 0)

    @classmethod
    def of(cls, error: BaseException) -> Cause:
        cause, entry = cls(f"tracing raised {type(error).__name__}: {error}", "", 0), error.__traceback__
        while entry:
            if not (filename := entry.tb_frame.f_code.co_filename).startswith(_OUR_FOLDERS):
                cause = cls(cause.reason, filename, entry.tb_lineno)
            entry = entry.tb_next
        return cause

    def __str__(self) -> str:
        return f"{self.reason} ({self.filename}, line {self.line})"


class _Active(threading.local):
    trace: Trace | None = None


active = _Active()


def current() -> Trace:
    trace = active.trace
    if trace is None:
        raise TraceError("a traced array was used outside the trace that made it")
    return trace


def abandon(reason: str) -> NoReturn:
    """Give up on the current trace: the code does something that a graph cannot express."""
    current().abandon(Cause.here(reason))


def release_frames(error: BaseException | None, until: BaseException | None = None) -> None:
    """Drop the local variables that an exception keeps alive, and those of the ones that it followed."""
    while error is not None and error is not until:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def untraced(function: Callable[[], _Returned]) -> _Returned:
    """Call `function` as if nothing were being traced."""
    trace, active.trace = active.trace, None
    try:
        return function()
    finally:
        active.trace = trace
