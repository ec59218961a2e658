"""`tf.train`: saving and restoring variables, and the bookkeeping of a training loop."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jitgraph.graph import checkpoints, dtypes, errors, ops, shapes
from jitgraph.graph.building import as_tensor, listed
from jitgraph.graph.checkpoints import (
    PathLike,
    checkpoint_exists,
    get_checkpoint_state,
    latest_checkpoint,
    list_variables,
    load_variable,
)
from jitgraph.graph.graphs import GraphKeys, get_collection, get_default_graph
from jitgraph.graph.missing import missing
from jitgraph.graph.operators import Operand
from jitgraph.graph.session import Session
from jitgraph.graph.state_ops import assign_sub, global_variables, trainable_variables
from jitgraph.graph.summary import FileWriter as SummaryWriter
from jitgraph.graph.tensors import Operation, Tensor
from jitgraph.graph.variables import Variable
from jitgraph.tracing import transact

__all__ = [
    "ExponentialMovingAverage", "Saver", "SummaryWriter", "checkpoint_exists", "exponential_decay",
    "get_checkpoint_state", "get_global_step", "get_or_create_global_step", "global_step", "latest_checkpoint",
    "list_variables", "load_variable",
]  # fmt: skip


def _check_session(sess: object, method: str) -> None:
    if not (sess is None or isinstance(sess, Session)):
        raise TypeError(f"{method} takes a session, or None, and then a path, but got {sess!r} first")


def _suffix(step: Any) -> str:
    if step is None:
        return ""
    if int(step) != step:  # rounding would let two checkpoints overwrite each other
        raise ValueError(f"global_step must be a whole number, not {step!r}; put anything else in the path")
    return f"-{int(step)}"


class Saver:
    """Saves and restores variables by name: all of the default graph's, a list of them, or a dict from names.

    With None for the session, it works on the variables' own values, which decorated functions use.
    """

    def __init__(
        self, var_list: Iterable[Variable] | Mapping[str, Variable] | None = None, *, max_to_keep: int | None = 5
    ) -> None:
        given = global_variables() if var_list is None else var_list
        variables = list(given.values() if isinstance(given, Mapping) else dict.fromkeys(listed(given, "var_list")))
        if not variables:
            raise ValueError("there are no variables to save; make the Saver after them")
        if not all(isinstance(variable, Variable) for variable in variables):
            raise TypeError(f"a Saver takes only variables, not {variables}")
        names = [str(name) for name in given] if isinstance(given, Mapping) else [v.op.name for v in variables]
        self._variables = dict(zip(names, variables))
        if len(self._variables) < len(variables):
            raise ValueError(f"the variables' names {names} are not distinct; pass a dict that names them")
        if max_to_keep is not None and operator.index(max_to_keep) < 0:
            raise ValueError(f"max_to_keep cannot be negative, but is {max_to_keep}; None keeps every checkpoint")
        self._max_to_keep = max_to_keep
        self._saved: dict[Path, str] = {}
        """The prefix of each file that it keeps, oldest first."""

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._saved.values())

    def save(
        self, sess: Session | None, save_path: PathLike, global_step: Any = None, *, write_meta_graph: bool = False
    ) -> str:
        """Write `<save_path>-<global_step>.npz`, and return the path to restore it by. No graph is written.

        Of the checkpoints that this saver has written, only the last `max_to_keep` stay.
        """
        _check_session(sess, "save")
        variables = list(self._variables.values())
        steps = [global_step] if isinstance(global_step, Operand) else []
        if sess is None:
            values = transact(lambda: [variable.numpy() for variable in variables + steps], (), {})
        else:
            values = sess.run(variables + steps)
        prefix = os.fspath(save_path) + _suffix(values[-1] if steps else global_step)
        arrays = [np.asarray(value, variable.op.tensor.dtype.dtype) for value, variable in zip(values, variables)]
        checkpoints.write(prefix, dict(zip(self._variables, arrays)))

        path = checkpoints.file_of(prefix).resolve()
        self._saved.pop(path, None)
        self._saved[path] = prefix
        expired = list(self._saved)[: -self._max_to_keep] if self._max_to_keep else []
        for old in expired:
            del self._saved[old]
        checkpoints.write_index(path.parent, [kept for kept in self._saved if kept.parent == path.parent])
        for old in expired:
            old.unlink(missing_ok=True)
        return prefix

    def restore(self, sess: Session | None, save_path: PathLike | None) -> None:
        """Set every variable from a checkpoint, or fail and change none. They need not be initialised."""
        _check_session(sess, "restore")
        values = checkpoints.read(save_path, list(self._variables))
        for name, variable in self._variables.items():
            value, tensor = values[name], variable.op.tensor
            if value.dtype.newbyteorder("=") != tensor.dtype.dtype or not shapes.covers(tensor.static, value.shape):
                message = f"the checkpoint's {name!r} is {value.dtype} of shape {value.shape}, unlike {variable!r}"
                raise errors.InvalidArgumentError(None, variable.op, message)
        if sess is None:
            transact(lambda: [variable.assign(values[name]) for name, variable in self._variables.items()], (), {})
        else:
            sess.load({variable: values[name] for name, variable in self._variables.items()})


def get_global_step() -> Variable | None:
    return next(iter(get_collection(GraphKeys.GLOBAL_STEP)), None)


def get_or_create_global_step() -> Variable:
    if (step := get_global_step()) is not None:
        return step
    with get_default_graph().name_scope(None):
        collections = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
        return Variable(0, trainable=False, collections=collections, name="global_step", dtype=dtypes.int64)


def global_step(sess: Session, global_step_tensor: Any) -> int:
    return int(sess.run(global_step_tensor))


def exponential_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, decay_rate: Any, staircase: bool = False, name: Any = None
) -> Tensor:
    rate = as_tensor(learning_rate, None, dtypes.FLOAT)
    periods = ops.cast(global_step, rate.dtype) / ops.cast(decay_steps, rate.dtype)
    return ops.multiply(rate, decay_rate ** (ops.floor(periods) if staircase else periods), name or "ExponentialDecay")


class ExponentialMovingAverage:
    """Keeps a shadow variable for each of some variables or tensors."""

    def __init__(self, decay: Any, num_updates: Any = None, *, name: str = "ExponentialMovingAverage") -> None:
        self.decay, self.num_updates, self.name = decay, num_updates, name
        self._averages: dict[Any, Variable] = {}

    def _shadow(self, source: Tensor | Variable) -> Variable:
        def start() -> Any:  # a function builds outside any `cond` that `apply` is called in
            return source if isinstance(source, Variable) else ops.zeros(source.shape, source.dtype)

        with source.graph.as_default(), source.graph.name_scope(None):
            return Variable(start, trainable=False, name=self.average_name(source))

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """An operation that moves each average towards its source. A tensor's average starts from zero."""
        decay, updates = self.decay, []
        if self.num_updates is not None:
            count = ops.to_float(self.num_updates)
            decay = ops.minimum(decay, (1 + count) / (10 + count))
        for source in trainable_variables() if var_list is None else listed(var_list, "var_list"):
            if not source.dtype.is_floating:
                raise TypeError(
                    f"only floats can be averaged, not {source!r}; use tf.cast, or leave it out of var_list"
                )
            if source not in self._averages:
                self._averages[source] = self._shadow(source)
            average = self._averages[source]
            updates.append(assign_sub(average, (average - source) * ops.cast(1 - decay, source.dtype)))
        return ops.group(updates, name=self.name)

    def average(self, var: Any) -> Variable | None:
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        return f"{var.op.name}/{self.name}"

    def variables_to_restore(self) -> dict[str, Variable]:
        """For a `Saver` that loads each trainable variable from its saved average."""
        shadows = set(self._averages.values())
        variables = [variable for variable in global_variables() if variable not in shadows]
        return {self.average_name(v) if v.trainable or v in self._averages else v.op.name: v for v in variables}


__getattr__ = missing("train.")
