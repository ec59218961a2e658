"""Functions of variables: the assigns, the standard collections, and the operations that initialise them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, ops, shapes
from jitgraph.graph.building import apply, as_tensor, checking, listed, name_functions
from jitgraph.graph.graphs import GraphKeys, get_collection
from jitgraph.graph.ops.checks import require_below
from jitgraph.graph.shapes import Static
from jitgraph.graph.tensors import Operation, Tensor, Write
from jitgraph.graph.variables import Variable, is_variable_initialized, storage_of, write
from jitgraph.tracing import in_call

__all__ = [
    "all_variables", "assign", "assign_add", "assign_sub", "global_variables", "global_variables_initializer",
    "initialize_all_variables", "initialize_local_variables", "initialize_variables", "local_variables",
    "local_variables_initializer", "report_uninitialized_variables", "scatter_add", "scatter_sub", "scatter_update",
    "trainable_variables", "variables_initializer",
]  # fmt: skip


def assign(ref: Any, value: Any, validate_shape: bool = True, use_locking: Any = None, name: str | None = None) -> Any:
    """An operation that replaces a variable's value when its run commits. Its result is the new value."""
    return ref.assign(value) if in_call() else write("Assign", ref, value, name, validate_shape)


def assign_add(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    return ref.assign_add(value) if in_call() else write("AssignAdd", ref, value, name)


def assign_sub(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    return ref.assign_sub(value) if in_call() else write("AssignSub", ref, value, name)


def _scattered(variable: Static, places: Static, rows: Static) -> Static:
    """Only a single number is spread, since NumPy would take a number for each row as one for each column."""
    if variable == ():
        raise ValueError("a scalar variable has no rows to scatter to; use tf.assign")
    if variable and places is not None and rows:
        role = f"the rows of {shapes.show(variable)} at indices of {shapes.show(places)} and their updates"
        shapes.merge(places + variable[1:], rows, role=role)
    return variable


def _scatter(type: str, change: Callable[[np.ndarray, np.ndarray, np.ndarray], None]) -> Callable[..., Tensor]:
    def compute(old: np.ndarray, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        new = old.copy()
        change(new, require_below(places, len(old), "indices"), rows)
        return new

    def scatter(ref: Any, indices: Any, updates: Any, use_locking: Any = None, name: str | None = None) -> Tensor:
        storage = storage_of(ref)
        inputs = [as_tensor(indices, None, dtypes.INTEGER), as_tensor(updates, storage.tensor.dtype)]
        shape = _scattered(storage.tensor.static, *[x.static for x in inputs])
        op = Write(type, storage, inputs, shape, checking(compute, _scattered, 3), on_host=True)
        return op.place(name).outputs[0]

    return scatter


scatter_update = _scatter("ScatterUpdate", np.ndarray.__setitem__)
scatter_add = _scatter("ScatterAdd", np.add.at)
scatter_sub = _scatter("ScatterSub", np.subtract.at)


def global_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    return ops.group([variable.initializer for variable in listed(var_list, "var_list")], name=name)


def global_variables_initializer() -> Operation:
    """An operation that initialises the variables that have been made so far."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


all_variables = global_variables
initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer


def report_uninitialized_variables(var_list: Iterable[Variable] | None = None, name: str | None = None) -> Tensor:
    """The names of the variables that have no value in the session."""
    variables = global_variables() + local_variables() if var_list is None else listed(var_list, "var_list")

    def compute(*flags: np.ndarray) -> np.ndarray:
        return np.array([v.op.name.encode() for v, flag in zip(variables, flags) if not flag], object)

    flags = [is_variable_initialized(variable) for variable in variables]
    return apply("ReportUninitialized", compute, flags, (None,), name, dtype=dtypes.string)


name_functions(globals())
