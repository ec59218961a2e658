"""The ways to store a node. Each makes the loops that fill a buffer, and turns the node's requests into loads."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence

from jitgraph.compiler import elements, regions, tuning
from jitgraph.compiler import index as indices
from jitgraph.compiler.index import Index, Position, Variable
from jitgraph.compiler.internal import BlockCount, BlockReduce, Packed, needs_numpy
from jitgraph.compiler.loops import Access, Block, Buffer, HandOver, Loop, Stage, Store, Term
from jitgraph.compiler.ranges import Ranges
from jitgraph.compiler.regions import Request, Roles, Span, spread
from jitgraph.compiler.requests import Margin, Requester, Requests
from jitgraph.compiler.traffic import Traffic
from jitgraph.ir import Node, Shape, build, nodes

_WITHOUT_EXPRESSION = (*nodes.VIEWS, nodes.Pad, BlockReduce, BlockCount, Packed)


def held_by(root: Node) -> Node:
    """The node whose buffer holds a root. In C order a reshape is free."""
    return root.operands[0] if isinstance(root, nodes.Reshape) else root


class Stager(Requester):
    def __init__(self, roots: Sequence[Node], order: Sequence[Node], ranges: Ranges, traffic: Traffic) -> None:
        super().__init__(order)
        self.ranges, self.traffic = ranges, traffic
        self.uses = collections.Counter([*roots, *[operand for node in order for operand in node.operands]])
        self.results = {held_by(root) for root in roots}
        self.for_numpy: set[Node] = set()
        self.underlays: set[Node] = set()  # computed straight into the buffer of the update that overwrites them
        self.steps: list[Stage | HandOver] = []  # the last to run comes first
        self.turn: dict[Loop, int] = {}  # each loop's place in `steps`
        self.joinable: dict[tuple, Loop] = {}

    def is_fusible(self, node: Node) -> bool:
        """Whether an element of `node` is an expression of its own."""
        if not node.operands or isinstance(node, _WITHOUT_EXPRESSION) or needs_numpy(node) or node in self.assembled:
            return False
        return not isinstance(node, nodes.Reduce) or self.traffic.is_unrolled(node)

    def is_costly(self, node: Node) -> bool:
        return self.traffic[node].cost > tuning.TRIVIAL_COST

    def compute(self, term: Term, node: Node, at: Position, loop: Loop) -> Term:
        """Make `term` an element of `node`, worked out within `loop`."""
        if self.is_fusible(node):
            elements.define(term, node, at, loop, self.demand, self.ranges)
            return term
        if not self.is_costly(node) and not loop.stores:
            self.copies.add(loop)
        return term.define("same", (self.demand(loop, node, at),))

    def hand_over(self, node: Node, requests: Requests) -> None:
        self.steps.append(HandOver(node))
        self.for_numpy.update(node.operands)
        _load(requests, self.whole_buffer(node))

    def store(self, node: Node, requests: Requests, reason: str, whole: bool = False) -> None:
        """Store the part of a node that is asked for, or the `whole` of it."""
        readers = list(requests)
        is_all = whole or isinstance(node, BlockReduce)
        spans = regions.whole(node.shape) if is_all else regions.needed(node.shape, readers)
        shape = tuple([span.count for span in spans])
        buffer = self.whole_buffer(node) if whole else Buffer(node, shape)
        if isinstance(node, (nodes.Reduce, BlockReduce)) and not self.is_fusible(node):
            self._fold(node, buffer, spans, readers, reason)
        else:
            pace = self.traffic[node].pace
            roles = regions.result_roles(shape, pace) if whole else regions.map_roles(shape, pace, readers)
            loop = self._loop_for(node, readers, reason, shape, roles)
            term = requests.pop((loop, loop.position), None) or Term("", node.dtype)
            value = self.compute(term, node, spread(loop.position, spans), loop)
            loop.stores.append(Store(Access(buffer, loop.position), value))
        _load(requests, buffer, spans)

    def _fold(
        self, node: nodes.Reduce | BlockReduce, buffer: Buffer, spans: list[Span], readers: list[Request], reason: str
    ) -> None:
        (x,), shared = node.operands, None
        if isinstance(node, BlockReduce):
            axes, lane = (node.axis,), node.lane
        else:
            axes, lane = node.axes, self.traffic.lane_axis(node)  # type: ignore[assignment]
            shared = self.traffic.shared_axis(node, lane)
        spans = [Span(0, 1, x.shape[axis]) if axis in axes else span for axis, span in enumerate(spans)]
        shape = tuple([span.count for span in spans])
        if shared is not None and shape[shared] > tuning.PRODUCT_ROWS and shape[lane] > 1:
            roles = regions.product_roles(shape, lane, shared)
        else:
            order = regions.reading_order(buffer.shape, readers[0]) if buffer.is_temporary else range(x.ndim)
            roles = regions.reduction_roles(shape, self.traffic[x].pace, order, lane, axes)
        loop = self._loop_for(node, readers, reason, shape, roles, axes)
        if isinstance(node, BlockReduce) and not loop.block:
            loop.block = Block(Variable(node.shape[node.axis]), loop.reducing[0], node.block)
            loop.outer.append(loop.block.run)
        run = indices.of(loop.block.run if loop.block else None)
        place = tuple([run if axis in axes else index for axis, index in enumerate(loop.position)])
        loop.stores.append(Store(Access(buffer, place), self.demand(loop, x, spread(loop.position, spans)), node.op))

    def _loop_for(
        self, node: Node, readers: list[Request], reason: str, shape: Shape, roles: Roles, reduced: Shape = ()
    ) -> Loop:
        """A new loop, or one of the same form that `node` can share with its siblings.

        Temporaries share a loop if the same loops read them, and results if nothing reads them before it has run.
        """
        turns = frozenset([self.turn[loop] for loop, _ in readers])
        block = node.block if isinstance(node, BlockReduce) else 0
        key = (shape, roles, reduced, block, None if node in self.results or block else turns)
        loop = None if node in self.for_numpy or node in self.underlays else self.joinable.get(key)
        if loop and self.weight[loop] < tuning.STAGE_TERMS // 2:
            alongside = None if reduced else (loop, loop.position)
            if all(self.turn[reader[0]] < self.turn[loop] or reader == alongside for reader in readers):
                return loop
        loop = regions.make_loop(shape, roles, reduced)
        if node not in self.underlays:
            self.joinable[key] = loop
        self._add([loop], reason)
        return loop

    def store_with_margins(self, node: Node, margin: Margin, plain: Requests | None = None) -> None:
        """Store a node with room at both ends of one axis, and fill that room after each row.

        Given the node's `plain` requests, the stage computes it for them too. Otherwise it is one more reader.
        """
        requests, axis, length = list(margin.requests | (plain or {})), margin.axis, node.shape[margin.axis]
        lows, highs = zip(*[at[axis].bounds for _, at in margin.requests])
        before, after = max(-min(lows), 0), max(max(highs) + 1 - length, 0)
        spans = regions.needed(node.shape, requests)
        spans[axis] = Span(0, 1, length)
        shape = tuple([span.count for span in spans])
        order = regions.reading_order(shape, requests[0])
        loop = regions.make_loop(shape, regions.natural_roles(shape, self.traffic[node].pace, order, axis))
        buffer = Buffer(node, build.replaced(shape, axis, before + length + after))

        def place(index: Index) -> Access:
            return Access(buffer, build.replaced(loop.position, axis, index.shifted(before)))

        loops = [loop]
        for start, count in ((-before, before), (length, after)):
            if count:
                loops.append(edge := Loop(loop.outer, Variable(count) if count > 1 else None, loop.channels))
                index = indices.of(edge.lane).shifted(start)
                mirrored = Term("", node.dtype).load(*place(indices.remap(index, length, margin.mode)))
                edge.stores.append(Store(place(index), self.demand(edge, margin.fill, ()) if margin.fill else mirrored))
        self._add(loops, "its rows are padded")
        at = spread(loop.position, spans)
        value = self.demand(loop, node, at) if plain is None else self.compute(Term("", node.dtype), node, at, loop)
        loop.stores.append(Store(place(loop.position[axis]), value))
        spans[axis] = Span(-before, 1, buffer.shape[axis])
        _load(margin.requests, buffer, spans)
        _load(plain or {}, buffer, spans)

    def assemble(self, node: Node, requests: Requests) -> None:
        """Write each piece of a concatenation or an update into its place."""
        buffer, first, origin, steps = self.whole_buffer(node), node.operands[0], (0,) * node.ndim, (1,) * node.ndim
        if isinstance(node, nodes.Concat):
            starts = itertools.accumulate([part.shape[node.axis] for part in node.operands], initial=0)
            pieces = [(part, build.replaced(origin, node.axis, at), steps) for part, at in zip(node.operands, starts)]
        else:
            assert isinstance(node, nodes.Update)
            pieces = [(first, origin, steps), (node.operands[1], node.starts, node.steps)]
            if self.uses[first] == 1 and first.operands and not needs_numpy(first):
                self.underlays.add(pieces.pop(0)[0])
                self.buffers[first] = buffer
        for piece, start, step in reversed(pieces):
            self._copy(piece, buffer, start, step, "it is assembled from pieces")
        _load(requests, buffer)

    def pack(self, node: Packed, requests: Requests) -> None:
        buffer = self.whole_buffer(node)
        self._copy(node.operands[0], buffer, (0,) * node.ndim, (1,) * node.ndim, "it would be read across its rows")
        _load(requests, buffer)

    def _copy(self, piece: Node, buffer: Buffer, start: Shape, step: Shape, reason: str) -> None:
        loop = regions.make_loop(piece.shape, regions.result_roles(piece.shape, self.traffic[piece].pace))
        self._add([loop], reason)
        place = tuple(map(Index.scaled, loop.position, step, start))
        loop.stores.append(Store(Access(buffer, place), self.demand(loop, piece, loop.position)))

    def count(self, node: BlockCount, requests: Requests) -> None:
        """For each run of the operand, clear a row of bins and then tally into it."""
        (x,), buffer = node.operands, self.whole_buffer(node)
        run, bins = Variable(node.shape[0]), Variable(node.shape[1])
        clear = Loop([run], bins, [])
        zero = Term("number", node.dtype, (), node.dtype.type(0))
        clear.stores.append(Store(Access(buffer, (indices.of(run), indices.of(bins))), zero))
        loop = regions.make_loop(x.shape, regions.natural_roles(x.shape, (0,) * x.ndim), range(x.ndim))
        (outermost,) = loop.position[0].variables
        loop.outer, loop.block = [run], Block(run, outermost, node.block)
        self._add([clear, loop], "it is a histogram")
        row = Access(buffer, (indices.of(run), indices.ZERO))
        loop.stores.append(Store(row, self.demand(loop, x, loop.position), "count"))
        _load(requests, buffer)

    def _add(self, loops: list[Loop], reason: str) -> None:
        self.turn |= dict.fromkeys(loops, len(self.steps))
        self.steps.append(Stage(loops, reason))


def _load(requests: Requests, buffer: Buffer, spans: Sequence[Span] = ()) -> None:
    for (_, at), term in requests.items():
        term.load(buffer, tuple(map(Span.place, spans, at)) if spans else at)
