"""Cutting arrays into overlapping tiles, and running a traced graph on each.

The function is traced here, once for each shape of tile, and each graph is checked against the whole array's. Workers
are sent those graphs and not the function, so nothing that changes later can make them need more overlap.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

try:
    import dask.array as da
    from dask import delayed
    from dask.array.overlap import ensure_minimum_chunksize, overlap
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("map_tiles needs Dask: pip install 'jitgraph[dask]'", name="dask") from missing

from jitgraph.dask.halos import HANDED_OVER, SIZE_DEPENDENT, NotTileable, Reach, reach
from jitgraph.ir import Node, Shape, build, nodes, prune
from jitgraph.runtime import Backend, Planner, RunFailed
from jitgraph.tracing import Cause, Trace, TraceError, whole_graph

Lengths = tuple[int, ...]
"""Of a tile, along each axis that is cut."""

_CHANNELS = 4
"""An axis up to this long is joined into one chunk if it cannot be cut."""
_LARGEST_EXAMPLE = 1 << 24
_planner = functools.cache(Planner)


def map_tiles(fn: Callable[..., Any], *arrays: da.Array) -> da.Array:
    """`fn(*arrays)`, computed lazily tile by tile, and equal to the result on the whole arrays.

    `fn` returns one array. Several arrays are matched by their leading axes. Raises `NotTileable`, with the reason,
    if along an axis of several chunks `fn` needs more than a neighbourhood.
    """
    if not arrays or not all(isinstance(array, da.Array) for array in arrays):
        raise TypeError(
            f"map_tiles takes a function and one or more Dask arrays, not {[type(x).__name__ for x in arrays]}; "
            "dask.array.from_array makes one, and functools.partial gives the function its other arguments"
        )
    if any(np.isnan(array.size) for array in arrays):
        raise ValueError("map_tiles needs known chunk sizes; call compute_chunk_sizes() on the array")
    tiling = _Tiling(fn, arrays)
    cuts = {axis: cut for axis in tiling.axes if (cut := tiling.cut(axis))}
    programs = {
        lengths: tiling.program(dict(zip(cuts, lengths)), cuts)
        for lengths in itertools.product(*[set(cut.tile_lengths()) for cut in cuts.values()])
    }

    operands: list[Any] = []
    for axis, cut in cuts.items():
        operands += [da.from_array(cut.table(), (1, -1)), (f"cut {axis}", f"fields {axis}")]
    for number, array in enumerate(arrays):
        own = {axis: cut for axis, cut in cuts.items() if tiling.extends(array, axis)}
        array = array.rechunk(tuple([own[axis].chunks if axis in own else -1 for axis in range(array.ndim)]))
        depths = {axis: cut.reach.depth for axis, cut in own.items() if cut.reach.depth}
        if depths:
            array = overlap(array, depths, {axis: "periodic" if own[axis].reach.wraps else "none" for axis in depths})
        operands += [array, [f"cut {axis}" if axis in own else f"whole {number} {axis}" for axis in range(array.ndim)]]

    result = tiling.graph({}).result
    sources = {cut.reach.axis: f"cut {axis}" for axis, cut in cuts.items()}
    index = [sources.get(axis, f"new {axis}") for axis in range(result.ndim)]
    return da.blockwise(
        _run_tile,
        index,
        *operands,
        programs=delayed(programs, traverse=False),  # one copy for each worker, however many tiles there are
        axes=tuple(sources),
        token="map_tiles",
        new_axes={label: length for label, length in zip(index, result.shape) if label not in sources.values()},
        adjust_chunks={f"cut {axis}": cut.result_chunks() for axis, cut in cuts.items()},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * result.ndim, result.dtype),
        dtype=result.dtype,
    )


def _run_tile(*blocks: np.ndarray, programs: dict[Lengths, _Program], axes: Shape) -> np.ndarray:
    rows, tiles = [block[0].tolist() for block in blocks[: len(axes)]], blocks[len(axes) :]
    result = programs[tuple([length for length, _, _ in rows])](tiles)
    kept = {axis: slice(first, first + count) for axis, (_, first, count) in zip(axes, rows)}
    return result[tuple([kept.get(axis, slice(None)) for axis in range(result.ndim)])]


class _Cut:
    """How one axis is divided."""

    def __init__(self, chunks: Shape, reach: Reach) -> None:
        least = max(reach.depth, reach.shortest - reach.depth, 1 - reach.growth, 1)
        self.chunks, self.reach = ensure_minimum_chunksize(min(least, sum(chunks)), chunks), reach

    def _margins(self) -> list[int]:
        """The overlap before each tile. Reversed, it is the overlap after each."""
        return [self.reach.depth * self.reach.wraps] + [self.reach.depth] * (len(self.chunks) - 1)

    def tile_lengths(self) -> list[int]:
        return [sum(parts) for parts in zip(self._margins(), self.chunks, self._margins()[::-1])]

    def result_chunks(self) -> Shape:
        return (*self.chunks[:-1], self.chunks[-1] + self.reach.growth)

    def table(self) -> np.ndarray:
        """A row for each tile: its length, and the start and the length of the part of its result to keep."""
        return np.column_stack([self.tile_lengths(), self._margins(), self.result_chunks()])


class _SparingTrace(Trace):
    """The tracer runs some NumPy functions to learn the shapes of their results, which would take the whole array."""

    def examples(self, roots: Sequence[Node]) -> list[np.ndarray]:
        if any(node.size > _LARGEST_EXAMPLE for node in prune(filter(self.sources, roots))):
            self.abandon(Cause.here(HANDED_OVER))
        return super().examples(roots)


class _Graph:
    """The function traced on arrays of these shapes."""

    def __init__(self, fn: Callable[..., Any], shapes: Sequence[Shape], dtypes: Sequence[np.dtype]) -> None:
        @functools.wraps(fn, updated=())
        def on_copies(*tiles: np.ndarray) -> Any:
            result = fn(*[tile.copy() for tile in tiles])  # so that it may write to its arguments
            if not isinstance(result, np.ndarray | np.generic):
                raise TypeError(f"the function must return one array, not {type(result).__name__}")
            return result.copy()

        stand_ins = tuple([np.broadcast_to(np.zeros((), dtype), shape) for shape, dtype in zip(shapes, dtypes)])
        inputs, outputs, writes = whole_graph(on_copies, stand_ins, {}, _SparingTrace())
        if len(outputs) > 1 or writes:
            raise NotTileable("it writes to a Variable or to an outside array, which each tile would do again")
        self.result = outputs[0]
        self.arguments = {node: n for node, array in inputs.items() for n, x in enumerate(stand_ins) if array is x}
        self.captured = {node: array for node, array in inputs.items() if node not in self.arguments}


class _Tiling:
    """A function and the arrays that it is to run on."""

    def __init__(self, fn: Callable[..., Any], arrays: Sequence[da.Array]) -> None:
        self.fn, self.arrays = fn, arrays
        self.name = getattr(fn, "__name__", "the function")
        self.axes = {axis: own for x in arrays[::-1] for axis, own in enumerate(x.chunks) if len(own) > 1 and sum(own)}
        """The chunks of each axis that has several."""
        self._graphs: dict[tuple[Shape, ...], _Graph] = {}
        try:
            self.graph({})
        except (TraceError, NotTileable) as error:
            if error.__cause__ is not None:  # the function itself raised
                raise error.__cause__ from None
            raise NotTileable(f"{self.name} cannot be tiled: {error}") from None

    def extends(self, array: da.Array, axis: int) -> bool:
        return axis < array.ndim and array.shape[axis] == sum(self.axes[axis])

    def graph(self, lengths: dict[int, int]) -> _Graph:
        shapes = tuple([
            tuple([lengths[axis] if axis in lengths and self.extends(x, axis) else n for axis, n in enumerate(x.shape)])
            for x in self.arrays
        ])  # fmt: skip
        if shapes not in self._graphs:
            self._graphs[shapes] = _Graph(self.fn, shapes, [array.dtype for array in self.arrays])
        return self._graphs[shapes]

    def cut(self, axis: int) -> _Cut | None:
        """How to divide an axis, or None if it is to be one chunk."""
        length = sum(self.axes[axis])
        try:
            cut = _Cut(self.axes[axis], self._compare({}, axis, length + 1))
        except NotTileable:
            if length <= _CHANNELS:
                return None
            raise
        return cut if len(cut.chunks) > 1 else None

    def program(self, lengths: dict[int, int], cuts: dict[int, _Cut]) -> _Program:
        """What runs on tiles of these lengths, once each axis in turn is shown to behave as it did in `cut`."""
        done: dict[int, int] = {}
        for axis, length in lengths.items():
            if length != sum(self.axes[axis]) and self._compare(done, axis, length) != cuts[axis].reach:
                raise self._refusal(axis, SIZE_DEPENDENT)
            done[axis] = length
        return _Program(self.graph(lengths), getattr(self.fn, "backend", "compiled"))

    def _compare(self, lengths: dict[int, int], axis: int, length: int) -> Reach:
        whole, full = self.graph(lengths), sum(self.axes[axis])
        try:
            tile = self.graph(lengths | {axis: length})
            if _addresses(whole) != _addresses(tile):
                raise NotTileable(SIZE_DEPENDENT)
            return reach(whole.result, tile.result, whole.arguments, full, full - length)
        except TraceError as error:
            raise self._refusal(axis, f"it does not take other lengths of that axis ({error})") from None
        except NotTileable as error:
            raise self._refusal(axis, str(error)) from None

    def _refusal(self, axis: int, reason: str) -> NotTileable:
        return NotTileable(
            f"{self.name} cannot be tiled along axis {axis}: {reason}. "
            f"Do that step with Dask's own operations, or make the axis one chunk with rechunk({{{axis}: -1}})"
        )


def _addresses(graph: _Graph) -> list[Any]:
    return [array.__array_interface__ for array in graph.captured.values()]


class _Program:
    """A graph, and a copy of the outside arrays that it reads, in a form that pickles."""

    def __init__(self, graph: _Graph, backend: Backend) -> None:
        order = {node: position for position, node in enumerate(prune([graph.result]))}
        self.backend = backend
        self.steps = [(type(x), [order[y] for y in x.operands], x.shape, x.dtype, x.attributes) for x in order]
        self.arguments = {order[node]: number for node, number in graph.arguments.items() if node in order}
        self.captured = {order[node]: np.array(x, order="C") for node, x in graph.captured.items() if node in order}

    def __call__(self, tiles: Sequence[np.ndarray]) -> np.ndarray:
        if any(np.ma.isMaskedArray(tile) for tile in tiles):
            raise TypeError("map_tiles would lose the mask of a masked array; use dask.array.ma.filled first")
        arrays = self.captured | {position: np.asarray(tiles[number]) for position, number in self.arguments.items()}
        built: list[Node] = []
        for position, (kind, operands, shape, dtype, attributes) in enumerate(self.steps):
            if kind is not nodes.Input:
                built.append(kind(tuple([built[operand] for operand in operands]), shape, dtype, *attributes))
                continue
            array = arrays[position] = np.require(arrays[position], requirements=["A", "C"])
            if (array.shape, array.dtype) != (shape, dtype):
                raise ValueError(f"Dask promised a tile of {dtype}{shape}, but made {array.dtype}{array.shape}")
            built.append(build.input(position, shape, dtype))
        try:
            return _planner(self.backend).prepare([built[n] for n in arrays], built[-1:]).run(*arrays.values())[0]
        except RunFailed as failure:
            raise failure.cause from None
