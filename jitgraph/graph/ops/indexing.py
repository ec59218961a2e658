"""Operations that pick elements: slices, gathers, masks and sorts."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import alike, amount, apply, as_tensor, checking, integers, known, one_axis, vector
from jitgraph.graph.dtypes import INTEGER, NUMBER, REAL, as_dtype
from jitgraph.graph.operators import Operand
from jitgraph.graph.ops.checks import require, require_below
from jitgraph.graph.shapes import Rule, Static
from jitgraph.graph.tensors import Operation, Tensor

__all__ = [
    "argsort", "boolean_mask", "dynamic_partition", "gather", "gather_nd", "one_hot", "segment_sum", "select",
    "sequence_mask", "slice", "sort", "strided_slice", "unique", "unsorted_segment_sum", "where", "where_v2",
]  # fmt: skip


def _block(shape: Static, begin: Sequence[Any] | None, size: Sequence[Any] | None) -> Static:
    listed = [items for items in (shape, begin, size) if items is not None]
    if len({len(items) for items in listed}) > 1 or any((count or 0) < -1 for count in size or ()):
        raise ValueError(f"cannot take a slice of size {size} at {begin} from shape {shapes.show(shape)}")
    if not listed:
        return None
    unknown = (None,) * len(listed[0])
    rests = [None if n is None or i is None else max(n - i, 0) for n, i in zip(shape or unknown, begin or unknown)]
    return tuple([rest if count == -1 else count for rest, count in zip(rests, size or unknown)])


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """`size[i]` elements of each axis, from `begin[i]` onwards; -1 takes the rest. The block must fit."""
    x, bounds = as_tensor(input_), [vector(begin, "begin"), vector(size, "size")]

    def compute(x: Any, begin: list[int], size: list[int]) -> Any:
        counts: Any = _block(x.shape, begin, size)
        if not all(0 <= start <= length - count for start, count, length in zip(begin, counts, x.shape)):
            raise ValueError(f"a slice of size {size} at {begin} does not fit in the shape {x.shape}")
        return x[(*[builtins.slice(start, start + count) for start, count in zip(begin, counts)], ...)]

    return apply("Slice", compute, [x], _block(x.static, *map(known, bounds)), name, deciding=bounds)


def _subscripted(shape: Static, key: Sequence[Any]) -> Static:
    if shape is None:
        return None
    spare = len(shape) - sum(item is not None and item is not ... for item in key)
    if spare < 0:
        raise ValueError(f"too many indices for shape {shapes.show(shape)}")
    lengths, result = iter(shape), list[int | None]()
    for item in key if any(item is ... for item in key) else [*key, ...]:
        if item is None:
            result.append(1)
        elif item is ...:
            result += [next(lengths) for _ in range(spare)]
        elif isinstance(item, builtins.slice):
            length, bounds = next(lengths), (item.start, item.stop, item.step)
            bounds = tuple([known(bound) if isinstance(bound, Tensor) else bound for bound in bounds])
            is_open = bounds.count(None) > (item.start, item.stop, item.step).count(None)
            result.append(None if length is None or is_open else len(range(length)[builtins.slice(*bounds)]))
        elif (length := next(lengths)) is not None and isinstance(item, int) and not -length <= item < length:
            raise ValueError(f"index {item} is out of range for an axis of length {length}")
    return tuple(result)


class Key:
    """What stands in brackets: integers, slices, None and `...`, where any integer may be a scalar tensor."""

    def __init__(self, key: Any) -> None:
        self.tensors: list[Tensor] = []
        self.items = [self._admit(item) for item in (key if isinstance(key, tuple) else [key])]

    def _admit(self, item: Any) -> Any:
        if isinstance(item, builtins.slice):
            return builtins.slice(*map(self._admit, (item.start, item.stop, item.step)))
        if isinstance(item, Operand) and not (index := integers(item)).static:
            self.tensors.append(index)
            return index
        if item is None or item is ...:
            return item
        if not isinstance(item, (int, np.integer)) and item is not shapes.UNKNOWN:
            raise TypeError(f"only integers, slices, None and ... can index a tensor, not {item!r}; use tf.gather")
        return operator.index(item)

    def given(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """The index for NumPy, once the values of the tensors are known."""
        pending = iter(values)

        def resolve(item: Any) -> Any:
            if isinstance(item, builtins.slice):
                return builtins.slice(*map(resolve, (item.start, item.stop, item.step)))
            return operator.index(next(pending)) if isinstance(item, Tensor) else item

        return tuple([resolve(item) for item in self.items])


def subscript(x: Any, key: Any, name: str | None = None) -> Tensor:
    """`x[key]`, for a `Key` or a boolean mask."""
    if isinstance(key, (Operand, np.ndarray)) and key.dtype.kind == "b":
        return boolean_mask(x, key)
    x, index = as_tensor(x), Key(key)
    shape, name = _subscripted(x.static, index.items), name or "strided_slice"
    return apply("StridedSlice", lambda x, *values: x[index.given(values)], [x], shape, name, deciding=index.tensors)


def strided_slice(input_: Any, begin: Any, end: Any, strides: Any = None, *, name: str | None = None) -> Tensor:
    starts, stops = list(begin), list(end)
    steps = [1] * len(starts) if strides is None else list(strides)
    shapes.common_length(map(len, (starts, stops, steps)), "the lengths of begin, end and strides")
    return subscript(input_, tuple(map(builtins.slice, starts, stops, steps)), name or "StridedSlice")


def gather(
    params: Any, indices: Any, validate_indices: Any = None, name: str | None = None, axis: Any = None
) -> Tensor:
    """`np.take`, except that a negative index is out of range."""
    x, places, axis = as_tensor(params), as_tensor(indices, None, INTEGER), one_axis(axis, default=0)

    def compute(x: Any, places: Any) -> Any:
        return np.take(x, require_below(places, x.shape[axis], "indices"), axis)

    shape = None if places.static is None else shapes.splice(x.static, axis, *places.static)
    return apply("GatherV2", compute, [x, places], shape, name)


def gather_nd(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """Each vector along the last axis of `indices` indexes the leading axes of `params`."""
    x, places = as_tensor(params), as_tensor(indices, None, INTEGER)

    def compute(x: Any, places: Any) -> Any:
        return x[tuple([require_below(places[..., i], x.shape[i], "indices") for i in range(places.shape[-1])])]

    def rule(x: Static, places: Static) -> Static:
        if (depth := shapes.length_of(places, -1)) is None or x is None or places is None:
            return None
        if depth > len(x):
            raise ValueError(f"vectors of {depth} indices are too long for the shape {shapes.show(x)}")
        return places[:-1] + x[depth:]

    return apply("GatherNd", compute, [x, places], rule, name)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: Any = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """A new axis that is `on_value` at each index. An index outside [0, depth) gives a row of `off_value`."""
    places, count, axis = as_tensor(indices, None, INTEGER), amount(depth, "depth"), one_axis(axis, default=-1)
    given = [value for value in (on_value, off_value) if value is not None]
    dtype = as_dtype(dtype or (alike(given)[0].dtype if given else dtypes.float32))
    values = [as_tensor(usual if value is None else value, dtype) for value, usual in [(on_value, 1), (off_value, 0)]]

    def compute(on: Any, off: Any, places: Any, count: int) -> Any:
        return np.moveaxis(np.where(places[..., None] == np.arange(count), on, off), -1, axis)

    shape = shapes.insert(places.static, axis, known(count))
    return apply("OneHot", compute, [*values, places], shape, name or "one_hot", deciding=[count])


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None) -> Tensor:
    counts = as_tensor(lengths, None, INTEGER)
    width = [] if maxlen is None else [amount(maxlen, "maxlen")]

    def compute(counts: Any, longest: int | None = None) -> Any:
        return np.arange(counts.max(initial=0) if longest is None else longest) < counts[..., None]

    shape = shapes.insert(counts.static, -1, known(width[0]) if width else None)
    dtype = as_dtype(dtype)
    return apply("SequenceMask", compute, [counts], shape, name, dtype=dtype, deciding=width, on_host=not width)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Choose between `x` and `y`, which broadcast; a vector `condition` chooses rows. Alone, its true coordinates."""
    return _where(condition, x, y, name, vector_picks_rows=True)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`where`, with a `condition` that broadcasts as in NumPy."""
    return _where(condition, x, y, name, vector_picks_rows=False)


select = where


def _where(condition: Any, x: Any, y: Any, name: str | None, vector_picks_rows: bool) -> Tensor:
    if x is None and y is None:
        mask = as_tensor(condition)
        return apply("Where", np.argwhere, [mask], (None, mask.shape.rank), name, dtype=dtypes.int64, on_host=True)
    if x is None or y is None:
        raise ValueError("where needs both x and y, or neither")
    mask, choices = as_tensor(condition, dtypes.bool), alike([x, y])

    def aligned(mask: Static, chosen: Static) -> Static:
        return mask + (1,) * (len(chosen) - 1) if vector_picks_rows and mask and chosen and len(mask) == 1 else mask

    def compute(x: Any, y: Any, mask: Any) -> Any:
        return np.where(mask.reshape(aligned(mask.shape, shapes.broadcast(x.shape, y.shape))), x, y)

    chosen = shapes.broadcast(*[choice.static for choice in choices])
    return apply("Select", compute, [*choices, mask], shapes.broadcast(aligned(mask.static, chosen), chosen), name)


def _grouping(role: str, length: int | None = None, axis: int = 0) -> Rule:
    """For labels that span some axes of the data, from `axis` onwards, which become one axis of `length`."""

    def rule(x: Static, labels: Static) -> Static:
        if x is None or labels is None:
            return None
        first = shapes.position(axis, len(x)) if axis else 0
        last = first + len(labels)
        shapes.merge(x[first:last], labels, role=f"the matching axes of {shapes.show(x)} and {role}")
        return (*x[:first], length, *x[last:])

    return rule


def boolean_mask(tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: Any = None) -> Tensor:
    inputs, axis = [as_tensor(tensor), as_tensor(mask, dtypes.bool)], one_axis(axis, default=0)

    def compute(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return x[(builtins.slice(None),) * (axis + x.ndim if axis < 0 else axis) + (mask,)]

    return apply("BooleanMask", compute, inputs, _grouping("the mask", axis=axis), name, on_host=True)


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct elements of a vector, in order of first appearance, and where each element is among them."""
    x = as_tensor(x)

    def compute(x: np.ndarray) -> Any:
        values, first, inverse = np.unique(x, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return values[order], np.argsort(order)[inverse]

    results = [(x.dtype, (None,)), (as_dtype(out_idx), shapes.with_rank(x.static, 1, "x"))]
    return Unique(*Operation("Unique", [x], results, compute, on_host=True).place(name).outputs)


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    x, labels = as_tensor(data), as_tensor(partitions, None, INTEGER)

    def compute(x: np.ndarray, labels: np.ndarray) -> Any:
        require_below(labels, num_partitions, "partitions")
        return [x[labels == label] for label in range(num_partitions)]

    rule = _grouping("partitions")
    results = [(x.dtype, rule(x.static, labels.static))] * num_partitions
    op = Operation("DynamicPartition", [x, labels], results, checking(compute, rule, 2), on_host=True)
    return list(op.place(name).outputs)


def _segment_sums(x: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, *x.shape[labels.ndim :]), x.dtype)
    np.add.at(sums, labels[labels >= 0], x[labels >= 0])
    return sums


def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    def compute(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        require(labels, labels >= 0, "segment_ids cannot be negative; unsorted_segment_sum drops such rows")
        return _segment_sums(x, labels, int(labels.max()) + 1 if labels.size else 0)

    inputs = [as_tensor(data, None, NUMBER), as_tensor(segment_ids, None, INTEGER)]
    return apply("SegmentSum", compute, inputs, _grouping("segment_ids"), name, on_host=True)


def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """The sum of the rows that have each label. Rows with a negative label are dropped."""
    inputs = [as_tensor(data, None, NUMBER), as_tensor(segment_ids, None, INTEGER)]
    count = amount(num_segments, "num_segments")
    rule = _grouping("segment_ids", known(count))
    return apply("UnsortedSegmentSum", _segment_sums, inputs, rule, name, deciding=[count], on_host=True)


def ordering(x: Any, axis: int, direction: str) -> Any:
    """`np.argsort` in either direction, with ties in their original order."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}")
    keys = x if direction == "ASCENDING" else -x if x.dtype.kind == "f" else ~x
    return np.argsort(keys, axis, kind="stable")


def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    x = as_tensor(values, None, REAL)
    axis = one_axis(axis, x.static)
    return apply("Argsort", lambda x: ordering(x, axis, direction), [x], x.static, name, dtype=dtypes.int32)


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    x = as_tensor(values, None, REAL)
    axis = one_axis(axis, x.static)
    return apply("Sort", lambda x: np.take_along_axis(x, ordering(x, axis, direction), axis), [x], x.static, name)
