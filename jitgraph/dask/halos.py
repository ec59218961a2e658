"""How far a function reaches along one axis, from its graphs at two lengths of that axis.

A tile is the same function on a shorter array, so it is right wherever the two graphs do the same thing, and the false
border at the cut has not spread. The graphs are walked side by side. Every value must be one of:

- the same in both, and independent of the axis (a filter's weights);
- `Strip`: longer in one by just what the input is, with element `i` of a tile standing for element `i + start` of the
  whole. It counts the elements at each end that a cut spoils;
- `_Merged`: a strip whose axis a reshape has joined to others for a while;
- `Rim`: a few lines at one end, which can only be put back at that end (`out[0] = x[1]`).

Anything else cannot be tiled:

    pad(x, 2)[4:] + pad(x, 2)[:-4]    Strip(before=2, after=2)
    x - x.mean()                      NotTileable: a reduction
"""

from __future__ import annotations

from collections.abc import Collection
from math import prod
from typing import Literal, NamedTuple

from jitgraph.ir import Node, nodes, prune
from jitgraph.ir.build import replaced


class NotTileable(ValueError):
    """Running the function tile by tile would not give its result on the whole array."""


class Strip(NamedTuple):
    axis: int
    before: int = 0
    after: int = 0


class _Merged(NamedTuple):
    """A strip that a reshape has merged with its neighbours, as matrix products do. Nothing may move along it."""

    strip: Strip
    outer: int
    inner: int
    """The axis is `outer` runs of the strip, in which each element has become `inner`."""


Rim = Literal["start", "end"]
_Role = Strip | _Merged | Rim | None


class Reach(NamedTuple):
    axis: int
    """Of the result."""
    growth: int
    """How much longer the result is than the input."""
    depth: int
    """The overlap that a tile needs on each side."""
    shortest: int
    """The length below which one end of a tile disturbs the other."""
    wraps: bool


class _Twins(NamedTuple):
    """The nodes in the same place in the two graphs."""

    whole: Node
    tile: Node

    @property
    def operands(self) -> tuple[_Twins, ...]:
        if type(self.whole) is not type(self.tile) or len(self.whole.operands) != len(self.tile.operands):
            raise NotTileable(SIZE_DEPENDENT)
        return tuple(map(_Twins, self.whole.operands, self.tile.operands))


SIZE_DEPENDENT = "what it computes depends on the size of the array"
HANDED_OVER = "it uses a NumPy function that may read the whole array, such as a sort or a scan"
_RESIZES = "it resizes, repeats or strides along that axis"
_MERGES = "it repeats along that axis, or merges it with another"
_COORDINATES = "it uses absolute coordinates, or a table as long as that axis"
_DISTANT = "it carries values from one end of that axis to elsewhere"


def reach(whole: Node, tile: Node, tiled: Collection[Node], length: int, cut: int) -> Reach:
    """Compare the result for `length` elements with that for `cut` fewer. `tiled` are the inputs of `whole` to cut."""
    walk = _Walk(tiled, length, cut)
    roles: dict[_Twins, _Role] = {}
    for twins in prune([_Twins(whole, tile)]):
        roles[twins] = walk.role(twins, [roles[operand] for operand in twins.operands])
    result = roles[_Twins(whole, tile)]
    if not isinstance(result, Strip):
        raise NotTileable(_MERGES if isinstance(result, _Merged) else "its result does not extend along that axis")
    growth = whole.shape[result.axis] - length
    if walk.wraps and (walk.has_borders or growth):
        raise NotTileable("it wraps round along that axis, but also treats its ends as borders")
    return Reach(result.axis, growth, max(result.before, result.after - growth), walk.shortest, walk.wraps)


class _Walk:
    def __init__(self, tiled: Collection[Node], length: int, cut: int) -> None:
        self.tiled, self.length, self.cut = tiled, length, cut
        self.shortest, self.wraps, self.has_borders = 0, False, False

    def role(self, twins: _Twins, operands: list[_Role]) -> _Role:
        whole, tile = twins
        if whole.dtype != tile.dtype or whole.ndim != tile.ndim:
            raise NotTileable(SIZE_DEPENDENT)
        changed = [axis for axis in range(whole.ndim) if whole.shape[axis] != tile.shape[axis]]
        if not changed:
            return self._short(whole, tile, operands)
        if len(changed) > 1:
            raise NotTileable("it relates every position on that axis to every other")
        (axis,) = changed
        if isinstance(whole, nodes.Reshape) and isinstance(operands[0], Strip | _Merged):
            return _reshaped(whole, axis, operands[0])
        if any(isinstance(role, _Merged) for role in operands):
            return _passed_on(whole, tile, axis, operands)
        if whole.shape[axis] - tile.shape[axis] != self.cut:
            if isinstance(whole, nodes.Full | nodes.Broadcast) and not any(operands):
                return None  # the same all along, so it can meet a merged strip
            raise NotTileable(_RESIZES)
        strip = self._long(whole, tile, axis, operands)
        self._keep_apart(whole, strip, 0)
        return strip

    def _keep_apart(self, node: Node, strip: Strip, read: int) -> None:
        """Tiles must be long enough that `read` elements at one end of `node` are not spoilt from the other."""
        growth = node.shape[strip.axis] - self.length
        self.shortest = max(self.shortest, strip.before + strip.after + read + 2 - growth)

    def _short(self, whole: Node, tile: Node, operands: list[_Role]) -> Rim | None:
        strips = [role for role in operands if isinstance(role, Strip)]
        if strips and isinstance(whole, nodes.Slice) and isinstance(tile, nodes.Slice):
            return self._rim(whole, tile, strips[0])
        if any(x.shape != y.shape for x, y in zip(whole.operands, tile.operands)):
            raise NotTileable(_why_gathered(whole))
        if whole.attributes != tile.attributes:
            raise NotTileable(SIZE_DEPENDENT + ", as a resize does")
        ends = {role for role in operands if isinstance(role, str)}
        if len(ends) > 1:
            raise NotTileable(_DISTANT)
        return ends.pop() if ends else None

    def _rim(self, whole: nodes.Slice, tile: nodes.Slice, source: Strip) -> Rim:
        first, step = whole.starts[source.axis], whole.steps[source.axis]
        lines = first, first + step * (whole.shape[source.axis] - 1)
        end = self._end(whole, tile, source.axis)
        read = max(lines) + 1 if end == "start" else whole.operands[0].shape[source.axis] - min(lines)
        self._keep_apart(whole.operands[0], source, read)
        return end

    def _end(self, whole: nodes.Slice | nodes.Update, tile: nodes.Slice | nodes.Update, axis: int) -> Rim:
        """The end of `axis` from which a region is measured."""
        if whole.steps == tile.steps and whole.starts == tile.starts:
            return "start"
        if whole.steps == tile.steps and whole.starts == replaced(tile.starts, axis, tile.starts[axis] + self.cut):
            return "end"
        raise NotTileable(SIZE_DEPENDENT)

    def _long(self, whole: Node, tile: Node, axis: int, operands: list[_Role]) -> Strip:
        strips = [role for role in operands if isinstance(role, Strip)]
        if any(role is None and x.shape != y.shape for role, x, y in zip(operands, whole.operands, tile.operands)):
            raise NotTileable(_RESIZES)
        if isinstance(whole, nodes.Update) and isinstance(tile, nodes.Update) and strips:
            return self._update(whole, tile, strips[0], operands[1])
        if isinstance(whole, nodes.Concat) and whole.attributes == tile.attributes == (axis,) and strips:
            return self._join(whole, operands)
        if any(isinstance(role, str) for role in operands):
            raise NotTileable(_DISTANT)
        if whole in self.tiled:
            return Strip(axis)
        if not strips and not isinstance(whole, nodes.Full | nodes.Broadcast):
            raise NotTileable(_COORDINATES)
        if isinstance(whole, nodes.Slice) and whole.steps[axis] != 1:
            raise NotTileable("it reverses that axis" if whole.steps[axis] < 0 else _RESIZES)
        if whole.attributes != tile.attributes:
            raise NotTileable(SIZE_DEPENDENT)
        _, before, after = _widest(axis, strips)
        match whole:
            case nodes.Slice(operands=(source,), starts=starts):
                dropped = source.shape[axis] - starts[axis] - whole.shape[axis]
                return Strip(axis, max(before - starts[axis], 0), max(after - dropped, 0))
            case nodes.Pad(operands=(source, *_)) if whole.axis == axis:
                self._keep_apart(source, strips[0], max(whole.before, whole.after))
                self.wraps |= whole.mode == "wrap"
                self.has_borders |= whole.mode != "wrap" or source.shape[axis] != self.length
                return Strip(axis, before + whole.before, after + whole.after)
            case nodes.Window() if axis == whole.ndim - 1:
                raise NotTileable(SIZE_DEPENDENT)
            case nodes.Gather() if isinstance(operands[0], Strip) and operands[0].axis < len(operands) - 1:
                raise NotTileable(_why_gathered(whole))
        return Strip(axis, before, after)

    def _update(self, whole: nodes.Update, tile: nodes.Update, base: Strip, value: _Role) -> Strip:
        axis, end = base.axis, self._end(whole, tile, base.axis)
        first = whole.starts[axis]
        stop = first + whole.steps[axis] * (whole.operands[1].shape[axis] - 1) + 1
        left_over = whole.shape[axis] - stop
        if isinstance(value, Strip):
            if value.axis != axis or end != "start" or whole.steps[axis] != 1:
                raise NotTileable(_RESIZES)
            self.has_borders |= bool(first or left_over)
            return Strip(axis, max(base.before, first + value.before), max(base.after, left_over + value.after))
        if value not in (None, end):
            raise NotTileable(_DISTANT)
        self.has_borders = True
        if end == "start":
            return Strip(axis, max(base.before, stop), base.after)
        return Strip(axis, base.before, max(base.after, whole.shape[axis] - first))

    def _join(self, whole: nodes.Concat, parts: list[_Role]) -> Strip:
        position, body = next((position, role) for position, role in enumerate(parts) if isinstance(role, Strip))
        if not (set(parts[:position]) <= {None, "start"} and set(parts[position + 1 :]) <= {None, "end"}):
            raise NotTileable(_DISTANT)
        lengths = [part.shape[whole.axis] for part in whole.operands]
        self.has_borders = True
        return Strip(whole.axis, body.before + sum(lengths[:position]), body.after + sum(lengths[position + 1 :]))


def _widest(axis: int, strips: list[Strip]) -> Strip:
    return Strip(axis, max([0, *[strip.before for strip in strips]]), max([0, *[strip.after for strip in strips]]))


def _reshaped(node: Node, axis: int, role: Strip | _Merged) -> Strip | _Merged:
    strip, outer, inner = role if isinstance(role, _Merged) else (role, 1, 1)
    old = node.operands[0].shape
    outer, odd_outer = divmod(outer * prod(old[: strip.axis]), prod(node.shape[:axis]))
    inner, odd_inner = divmod(inner * prod(old[strip.axis + 1 :]), prod(node.shape[axis + 1 :]))
    if odd_outer or odd_inner:
        raise NotTileable(_MERGES)
    strip = strip._replace(axis=axis)
    return strip if outer == inner == 1 else _Merged(strip, outer, inner)


def _passed_on(whole: Node, tile: Node, axis: int, operands: list[_Role]) -> _Merged:
    """The role of an operation on merged strips, which must treat each of their elements alike."""
    merged = [role for role in operands if isinstance(role, _Merged)]
    if (
        not isinstance(whole, nodes.Map | nodes.Cast | nodes.Matmul | nodes.Reduce | nodes.Transpose | nodes.Broadcast)
        or whole.attributes != tile.attributes
        or {role[1:] if isinstance(role, _Merged) else role for role in operands} - {None} != {merged[0][1:]}
    ):
        raise NotTileable(_MERGES)
    return merged[0]._replace(strip=_widest(axis, [role.strip for role in merged]))


def _why_gathered(node: Node) -> str:
    """Why `node` can need any part of the axis."""
    if isinstance(node, nodes.Reduce | nodes.Matmul | nodes.Histogram):
        return "it has a reduction over the whole of that axis"
    if isinstance(node, nodes.Gather):
        return "it reads computed positions along that axis, as a resize or a warp does"
    if isinstance(node, nodes.Call):
        return HANDED_OVER
    return SIZE_DEPENDENT
