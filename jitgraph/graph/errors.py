"""`tf.errors`: how a run fails. Mistakes that show while a graph is being built are `TypeError` and `ValueError`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jitgraph.graph.missing import missing

if TYPE_CHECKING:
    from jitgraph.graph.tensors import Operation


class OpError(Exception):
    """A failed run. `op` is the operation at fault, if there is one."""

    def __init__(self, node_def: object = None, op: Operation | None = None, message: str = "") -> None:
        self.node_def, self.op, self.message = node_def, op, message
        super().__init__(message if op is None else f"{message}\n  in {op.describe()}")

    def __reduce__(self) -> tuple[type, tuple[None, None, str]]:
        return type(self), (None, None, str(self))


class InvalidArgumentError(OpError, ValueError):
    """An operation got a value or shape that it cannot use, or a placeholder was not fed."""


class FailedPreconditionError(OpError):
    """A variable was read before it was initialised."""


class NotFoundError(OpError):
    """A checkpoint lacks a variable."""


class DataLossError(OpError):
    """A checkpoint is damaged."""


class OutOfRangeError(OpError):
    """A `py_func` raised `StopIteration`: its input is exhausted."""


class UnknownError(OpError):
    """A `py_func` raised an exception, which is this one's cause."""


__getattr__ = missing("errors.")
