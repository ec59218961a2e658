"""Which rows of a buffer a loop reads while it computes one row of its own."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler.index import Index, Variable
from jitgraph.compiler.loops import Term
from jitgraph.ir import nodes

_MOST_EVALUATED = 1 << 22


def sliding(index: Index, row: Variable) -> tuple[int, int] | None:
    """The least and the greatest of `index - row`, unless that depends on data."""
    distance = indices.combine([(index, 1), (indices.of(row), -1)])
    if distance.is_linear:
        return distance.bounds
    values = None if distance.lookups else _values(distance, row)
    return None if values is None else (int(values.min()), int(values.max()))


def roll_of(index: Index, row: Variable) -> int:
    """The shift of an index that is `(row + shift) % row.extent`, taken the short way round."""
    return (int(indices.evaluate(index, {row: 0})) + row.extent // 2) % row.extent - row.extent // 2


def rolling(index: Index, row: Variable, extent: int) -> tuple[int, int] | None:
    """As `sliding`, for rows that wrap round at `extent`."""
    if row.extent != extent or index.variables != row.variables or index.lookups:
        return None
    shift = roll_of(index, row)
    return (shift, shift) if index == indices.remainder(indices.of(row).shifted(shift), extent) else None


def listed(reads: Sequence[Index], row: Variable) -> np.ndarray | None:
    """For each row, the first and the last that it reads, if constant tables are all that they depend on."""
    found = [values for index in set(reads) if (values := _values(index, row)) is not None]
    if len(found) < len(set(reads)):
        return None
    every = np.concatenate(found, axis=1)
    return np.stack([every.min(axis=1), every.max(axis=1)], axis=1).astype(np.int64)


def _values(index: Index, row: Variable) -> np.ndarray | None:
    """A matrix with, for each row, the values that `index` takes."""
    variables = [row, *(index.variables - {row})]
    extents = [variable.extent for variable in variables]
    if prod(extents) > _MOST_EVALUATED:
        return None
    known: dict[Any, Any] = dict(zip(variables, np.ix_(*map(np.arange, extents))))
    for lookup in index.lookups:
        known[lookup] = _table_entries(lookup.term, known)
        if known[lookup] is None:
            return None
    return np.broadcast_to(indices.evaluate(index, known), extents).reshape(row.extent, -1)


def _table_entries(term: Term, known: dict[Any, Any]) -> np.ndarray | None:
    while term.op == "same":
        (term,) = term.operands
    if term.op != "load" or term.operands or not isinstance(term.detail.buffer.node, nodes.Constant):
        return None
    buffer, position = term.detail
    if buffer.is_temporary or not indices.variables_of(position) <= known.keys():
        return None
    return buffer.node.array[tuple([indices.evaluate(index, known) for index in position])].astype(np.int64)
