"""Operations that rearrange elements. A shape rule that also checks its arguments is applied again to each run's."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import (
    alike,
    apply,
    as_tensor,
    either_name,
    fixed,
    integers,
    is_symbolic,
    known,
    known_shape,
    one_axis,
    stacked,
    vector,
)
from jitgraph.graph.dtypes import as_dtype
from jitgraph.graph.operators import Operand
from jitgraph.graph.shapes import Static, axes_of
from jitgraph.graph.tensors import Operation, Tensor, unchanged

__all__ = [
    "broadcast_to", "concat", "decode_raw", "ensure_shape", "expand_dims", "meshgrid", "pack", "pad", "reshape",
    "reverse", "reverse_sequence", "reverse_v2", "roll", "split", "squeeze", "stack", "tile", "transpose", "unpack",
    "unstack",
]  # fmt: skip


def _reshaped(shape: Static, lengths: list[int | None] | None) -> Static:
    if lengths is None:
        return None
    if lengths.count(-1) > 1 or any(length is not None and length < -1 for length in lengths):
        raise ValueError(f"{lengths} is not a shape: only one length may be -1, and none lower")
    count, given = shapes.size(shape), shapes.size(tuple([length for length in lengths if length != -1]))
    if count is None or given is None:
        return tuple([None if length == -1 else length for length in lengths])
    result = tuple([count // max(given, 1) if length == -1 else length for length in lengths])
    if shapes.size(result) != count:
        raise ValueError(f"cannot reshape the {count} elements of shape {shapes.show(shape)} to {lengths}")
    return result


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    x, lengths = as_tensor(tensor), vector(shape, "the new shape")
    static = _reshaped(x.static, known(lengths))
    return apply("Reshape", lambda x, to: x.reshape(_reshaped(x.shape, to)), [x], static, name, deciding=[lengths])


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    x = as_tensor(x)
    merged = shapes.merge(x.static, shapes.as_static(shape), role="a tensor and the argument of ensure_shape")
    return apply("EnsureShape", unchanged, [x], merged, name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    x, axis = as_tensor(input), fixed(either_name(axis, dim), "axis")
    axis = one_axis(axis[0] if isinstance(axis, list) and len(axis) == 1 else axis)
    return apply("ExpandDims", lambda x: np.expand_dims(x, axis), [x], shapes.insert(x.static, axis, 1), name)


def _squeezed(shape: Static, axis: Any) -> Static:
    if shape is None or (axis is None and None in shape):
        return None
    axes = [i for i, length in enumerate(shape) if length == 1] if axis is None else axes_of(axis, len(shape))
    if any(shape[i] not in (1, None) for i in axes):
        raise ValueError(f"cannot squeeze axis {axis} of shape {shapes.show(shape)}: its length is not 1")
    return tuple([length for i, length in enumerate(shape) if i not in axes])


def squeeze(input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    x, axis = as_tensor(input), fixed(either_name(axis, squeeze_dims), "axis")
    axis = None if axis == [] else axis
    return apply("Squeeze", lambda x: x.reshape(_squeezed(x.shape, axis)), [x], _squeezed(x.static, axis), name)


def transpose(a: Any, perm: Any = None, name: str | None = "transpose") -> Tensor:
    x = as_tensor(a)
    if perm is None:
        return apply("Transpose", np.transpose, [x], x.static and x.static[::-1], name)
    order = vector(perm, "perm")
    axes, shape = known(order), None
    if axes is not None:
        lengths = shapes.with_rank(x.static, len(axes), f"a tensor that is transposed by {axes}")
        if None not in axes and len(axes_of(axes, len(axes))) < len(axes):
            raise ValueError(f"{axes} is not a permutation")
        shape = tuple([None if axis is None else lengths[axis] for axis in axes])
    return apply("Transpose", np.transpose, [x], shape, name, deciding=[order])


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Flip the listed axes. Before TensorFlow 1.0, `axis` had a boolean for each axis, which works too."""
    if not is_symbolic(axis) and np.asarray(axis).dtype == bool:
        axis = np.flatnonzero(axis)
    x, axis = as_tensor(tensor), fixed(axis, "axis")
    if x.static is not None:
        axes_of(axis, len(x.static))
    return apply("ReverseV2", lambda x: np.flip(x, axes_of(axis, x.ndim)), [x], x.static, name)


reverse_v2 = reverse


def _reverse_prefixes(x: Any, lengths: list[int], seq_axis: int, batch_axis: int) -> Any:
    rows = np.moveaxis(x, (batch_axis, seq_axis), (0, 1))
    count, longest = rows.shape[:2]
    if len(lengths) != count or not all(0 <= length <= longest for length in lengths):
        raise ValueError(f"seq_lengths must be {count} numbers from 0 to {longest}, for an input of shape {x.shape}")
    if all(length == longest for length in lengths):
        return np.flip(x, seq_axis)
    ends, places = np.array(lengths)[:, None], np.arange(longest)
    picked = rows[np.arange(count)[:, None], np.where(places < ends, ends - 1 - places, places)]
    return np.moveaxis(picked, (0, 1), (batch_axis, seq_axis))


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """For each `i` along `batch_axis`, reverse the first `seq_lengths[i]` elements along `seq_axis`."""
    x = as_tensor(input)
    axes = one_axis(either_name(seq_axis, seq_dim), x.static), one_axis(either_name(batch_axis, batch_dim), x.static, 0)

    def compute(x: Any, lengths: list[int]) -> Any:
        return _reverse_prefixes(x, lengths, *axes)

    return apply("ReverseSequence", compute, [x], x.static, name, deciding=[integers(seq_lengths)])


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    x = as_tensor(input)
    return apply("Roll", np.roll, [x], x.static, name, deciding=[integers(shift), integers(axis)])


def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """Join tensors along `axis`. Before TensorFlow 1.0 the axis came first, which works too."""
    if isinstance(values, int):
        values, axis = axis, values
    parts, axis = alike([values] if isinstance(values, Operand) else values), one_axis(axis)

    def rule(*parts: Static) -> Static:
        length = shapes.total(*[shapes.length_of(part, axis) for part in parts])
        joined = [shapes.splice(part, axis, length) for part in parts]
        try:
            return shapes.merge(*joined)
        except ValueError:
            shown = " and ".join(dict.fromkeys(map(shapes.show, parts)))
            raise ValueError(f"cannot join the shapes {shown} along axis {axis}: the others must match") from None

    return apply("ConcatV2", lambda *arrays: np.concatenate(arrays, axis), parts, rule, name)


def stack(values: Any, axis: Any = 0, name: str = "stack") -> Tensor:
    return stacked(list(values), one_axis(axis), name)


def unstack(value: Any, num: int | None = None, axis: Any = 0, name: str | None = "unstack") -> list[Tensor]:
    x, axis = as_tensor(value), one_axis(axis)
    role = f"num and the length of axis {axis}"
    count = shapes.common_length([num, shapes.length_of(x.static, axis)], role)
    if count is None:
        raise ValueError(f"axis {axis} of shape {shapes.show(x.static)} has no known length; pass num")

    def compute(x: Any) -> Any:
        rows = np.moveaxis(x, axis, 0)
        shapes.common_length([count, rows.shape[0]], role)
        return [rows[index, ...] for index in range(count)]

    op = Operation("Unpack", [x], [(x.dtype, shapes.splice(x.static, axis))] * count, compute)
    return list(op.place(name).outputs)


pack, unpack = stack, unstack


def _part_lengths(length: int | None, sizes: Any) -> list[Any]:
    if isinstance(sizes, int):
        if sizes < 1 or (length or 0) % sizes:
            raise ValueError(f"a length of {length} does not split into {sizes} equal parts")
        return [None if length is None else length // sizes] * sizes
    given = shapes.total(*[size for size in sizes if size != -1])
    rest = None if length is None or given is None else length - given
    parts: list[Any] = [rest if size == -1 else size for size in sizes]
    if rest is not None and (sum(parts) != length or min(parts) < 0):
        raise ValueError(f"a length of {length} does not split into {sizes}")
    return parts


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    """Cut into equal parts, or parts of the listed lengths. Before TensorFlow 1.0 the axis came first."""
    if isinstance(value, int):
        value, axis = axis, value
    x, axis, sizes = as_tensor(value), one_axis(axis), integers(num_or_size_splits)
    items = known(sizes) or [None] * (num or 0)
    if not items:
        raise ValueError("the number of parts must be positive, and known when the graph is built; pass num")

    def compute(x: Any, sizes: Any) -> Any:
        return np.split(x, list(itertools.accumulate(_part_lengths(x.shape[axis], sizes)))[:-1], axis)

    lengths = _part_lengths(shapes.length_of(x.static, axis), items)
    results = [(x.dtype, shapes.splice(x.static, axis, length)) for length in lengths]
    return list(Operation("Split", [x, sizes], results, compute, deciding=1).place(name).outputs)


def _tiled(shape: Static, counts: Static) -> Static:
    if counts is None:
        return shape and (None,) * len(shape)
    lengths = shapes.with_rank(shape, len(counts), f"a tensor that is tiled by {list(counts)}")
    return tuple([shapes.size(pair) for pair in zip(lengths, counts)])


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    x, counts = as_tensor(input), vector(multiples, "multiples")

    def compute(x: Any, counts: list[int]) -> Any:
        _tiled(x.shape, tuple(counts))
        return np.tile(x, counts)

    return apply("Tile", compute, [x], _tiled(x.static, known_shape(counts)), name, deciding=[counts])


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    lengths = integers(shape)
    return apply("BroadcastTo", np.broadcast_to, [as_tensor(input)], known_shape(lengths), name, deciding=[lengths])


def meshgrid(*args: Any, indexing: Any = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    vectors = alike(args)
    lengths = [shapes.size(vector.static) for vector in vectors]
    shape = tuple(lengths[1::-1] + lengths[2:] if indexing == "xy" else lengths)
    results = [(vector.dtype, shape) for vector in vectors]
    op = Operation("Meshgrid", vectors, results, lambda *arrays: np.meshgrid(*arrays, indexing=indexing))
    return list(op.place(name).outputs)


def _padded(shape: Static, widths: list[list[int | None]] | None) -> Static:
    if widths is None:
        return shape and (None,) * len(shape)
    lengths = shapes.with_rank(shape, len(widths), f"a tensor that is padded by {widths}")
    if any(width is not None and width < 0 for pair in widths for width in pair):
        raise ValueError(f"the paddings {widths} have a negative width; crop with a slice")
    return tuple([shapes.total(length, *pair) for length, pair in zip(lengths, widths)])


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    """Extend each axis by a pair of widths. `mode` is "CONSTANT", "REFLECT" or "SYMMETRIC"."""
    x, widths = as_tensor(tensor), integers(paddings)
    style: Any = mode.lower()
    if style not in ("constant", "reflect", "symmetric"):
        raise ValueError(f"mode must be 'CONSTANT', 'REFLECT' or 'SYMMETRIC', not {mode!r}")
    shapes.merge(widths.static, (None, 2), role="paddings and a list of pairs")

    def compute(x: Any, fill: Any, widths: list[Any]) -> Any:
        _padded(x.shape, widths)
        if style != "constant" and any(max(pair) > n - (style == "reflect") for pair, n in zip(widths, x.shape)):
            raise ValueError(f"the shape {x.shape} is too small to mirror by {widths}")
        return np.pad(x, widths, constant_values=fill) if style == "constant" else np.pad(x, widths, style)

    inputs = [x, as_tensor(constant_values, x.dtype)]
    return apply("Pad", compute, inputs, _padded(x.static, known(widths)), name, deciding=[widths])


def decode_raw(input_bytes: Any, out_type: Any, little_endian: bool = True, name: str | None = None) -> Tensor:
    """The bytes of each string as a vector of numbers."""
    x, dtype = as_tensor(input_bytes, dtypes.string), as_dtype(out_type)
    stored = dtype.dtype.newbyteorder("<" if little_endian else ">")

    def compute(texts: np.ndarray) -> np.ndarray:
        length = shapes.common_length(map(len, texts.flat), "the lengths of the strings") or 0
        if length % dtype.size:
            raise ValueError(f"{length} bytes are not a whole number of {dtype.name} values")
        return np.frombuffer(b"".join(texts.flat), stored).reshape(*texts.shape, length // dtype.size)

    return apply("DecodeRaw", compute, [x], shapes.insert(x.static, -1, None), name, dtype=dtype)
