"""Variable scopes, in which `get_variable` makes and shares variables by name."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from jitgraph.graph import dtypes, initializers, shapes
from jitgraph.graph.building import as_tensor
from jitgraph.graph.dtypes import as_dtype
from jitgraph.graph.graphs import GraphKeys, get_default_graph
from jitgraph.graph.tensors import Tensor
from jitgraph.graph.variables import Variable

AUTO_REUSE = "AUTO_REUSE"
"""As `reuse`: share the variables that exist, and make the others."""


@dataclasses.dataclass(eq=False)
class VariableScope:
    """A prefix for variables' names, and the defaults of `get_variable`."""

    name: str = ""
    reuse: Any = False
    initializer: Any = None
    regularizer: Callable[[Variable], Any] | None = None
    dtype: Any = dtypes.float32

    def reuse_variables(self) -> None:
        self.reuse = True

    def full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


def get_variable_scope() -> VariableScope:
    building = get_default_graph().building
    building.variable_scope = building.variable_scope or VariableScope()
    return building.variable_scope


@contextlib.contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Callable[[Variable], Any] | None = None,
    *,
    reuse: Any = None,
    dtype: Any = None,
) -> Iterator[VariableScope]:
    """Enter a scope within the current one, or go back to an earlier one. It is also a name scope."""
    graph, outer = get_default_graph(), get_variable_scope()
    if name_or_scope is None:
        if default_name is None:
            raise TypeError("variable_scope needs a name, a scope or a default_name")
        names = (f"{default_name}_{number}" if number else default_name for number in itertools.count())
        name_or_scope = next(name for name in names if outer.full_name(name) not in graph.entered_scopes)
    if isinstance(name_or_scope, VariableScope):
        scope, label = dataclasses.replace(name_or_scope), name_or_scope.name.rpartition("/")[2]
    else:
        scope, label = dataclasses.replace(outer, name=outer.full_name(name_or_scope)), name_or_scope
    settings = {"initializer": initializer, "regularizer": regularizer, "dtype": dtype, "reuse": reuse or None}
    vars(scope).update({name: value for name, value in settings.items() if value is not None})
    graph.entered_scopes.add(scope.name)
    try:
        with graph.building.changed(variable_scope=scope), graph.name_scope(label or graph.building.prefix):
            yield scope
    finally:  # so that the same default names come up again, to be reused, when this scope is entered again
        graph.entered_scopes -= {name for name in graph.entered_scopes if name.startswith(f"{scope.name}/")}


def _shared(variable: Variable, reuse: Any, shape: shapes.Static, dtype: Any) -> Variable:
    if not reuse:
        raise ValueError(f"{variable.op.describe()} already exists; to share it, pass reuse=True or tf.AUTO_REUSE")
    if not variable.get_shape().is_compatible_with(shape) or dtype not in (None, variable.dtype):
        raise ValueError(f"cannot share {variable!r} with the shape {shapes.show(shape)} and dtype {dtype!r}")
    return variable


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Callable[[Variable], Any] | None = None,
    trainable: bool | None = None,
    collections: Any = None,
    *,
    validate_shape: bool = True,
    use_resource: bool | None = None,
) -> Variable:
    """The variable of this name in the current variable scope, which is made unless the scope reuses."""
    graph, scope, lengths = get_default_graph(), get_variable_scope(), shapes.as_static(shape)
    name = scope.full_name(name)
    if name in graph.shared_variables:
        return _shared(graph.shared_variables[name], scope.reuse, lengths, dtype)
    if scope.reuse and scope.reuse != AUTO_REUSE:
        raise ValueError(f"there is no variable {name!r} to reuse; to make it if need be, pass reuse=tf.AUTO_REUSE")

    def fitted(value: Any, dtype: Any) -> Tensor:
        x = as_tensor(value, dtype)
        shapes.merge(lengths, x.static, role=f"the variable {name!r} and its initializer")
        return x

    def initial_value() -> Tensor:
        recipe, wanted = scope.initializer if initializer is None else initializer, as_dtype(dtype or scope.dtype)
        if recipe is not None and not callable(recipe):
            return fitted(recipe, dtype)
        if lengths is None or None in lengths:
            raise ValueError(f"the new variable {name!r} needs a known shape, not {shapes.show(lengths)}")
        make: Any = recipe or (initializers.glorot_uniform if wanted.is_floating else initializers.zeros)
        is_uncalled = inspect.isfunction(make) and make.__module__ == initializers.__name__
        with graph.name_scope(f"{name}/Initializer/"):
            return fitted((make() if is_uncalled else make)(list(lengths), dtype=wanted), wanted)

    with graph.name_scope(None):
        variable = Variable(initial_value, trainable, collections, validate_shape, name=name)
    graph.shared_variables[name] = variable
    if (regularizer := regularizer or scope.regularizer) and (loss := regularizer(variable)) is not None:
        graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable
