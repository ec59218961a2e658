"""From a graph of arrays to stages of loops. This is where fusion is decided.

The walk goes from the results back to the inputs. By the time it reaches a node, every loop that needs the
node has asked for it at some position. The node is then either computed on the spot for each request, which
passes the requests on to its operands, or stored by a stage of its own, which makes them loads.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from math import prod

from jitgraph.compiler import elements, regions, tuning
from jitgraph.compiler import index as indices
from jitgraph.compiler.index import Position, Variable
from jitgraph.compiler.internal import BlockCount, BlockReduce, Machine, needs_numpy
from jitgraph.compiler.loops import Access, Block, Buffer, HandOver, Loop, Stage, Store, Term
from jitgraph.compiler.ranges import Ranges
from jitgraph.compiler.regions import Span
from jitgraph.compiler.requests import Margin, Requester, Requests
from jitgraph.compiler.traffic import Traffic
from jitgraph.ir import Node, Shape, build, nodes, prune

_TRIVIAL_COST = 2


def lower(roots: Sequence[Node], ranges: Ranges, traffic: Traffic) -> list[Stage | HandOver]:
    """Steps, in running order, that leave each root and each operand of a hand-over in a whole buffer."""
    order = prune(roots)
    lowering = _Lowering(roots, order, ranges, traffic)
    for node in reversed(order):
        lowering.visit(node)
    return lowering.steps[::-1]


def held_by(root: Node) -> Node:
    """The node whose buffer holds a root. In C order a reshape is free."""
    return root.operands[0] if isinstance(root, nodes.Reshape) else root


def copied(root: Node) -> Node:
    """A large input that is itself a result is copied by a kernel rather than by NumPy."""
    x = held_by(root)
    if isinstance(x, nodes.Input) and x.size > tuning.COPIED_BY_NUMPY and not needs_numpy(x):
        return build.reshape(Machine((x,), x.shape, x.dtype, "same"), root.shape)
    return root


class _Lowering(Requester):
    def __init__(self, roots: Sequence[Node], order: Sequence[Node], ranges: Ranges, traffic: Traffic) -> None:
        super().__init__(order)
        self.ranges, self.traffic = ranges, traffic
        for node in order:
            self.traffic[node]
        self.uses = collections.Counter([*roots, *[operand for node in order for operand in node.operands]])
        self.results = {held_by(root) for root in roots}
        self.for_numpy: set[Node] = set()
        self.underlays: set[Node] = set()  # computed straight into the buffer of the update that overwrites them
        self.steps: list[Stage | HandOver] = []  # the last to run comes first
        self.turn: dict[Loop, int] = {}  # each loop's place in `steps`
        self.joinable: dict[tuple, tuple[Loop, Position]] = {}

    def visit(self, node: Node) -> None:
        is_whole = node in self.results or node in self.for_numpy or node in self.underlays
        is_view = isinstance(node, nodes.VIEWS)
        margins = list(self.margins.pop(node, {}).values())
        # A costly node is computed once, into its first buffer with margins. Any other is copied into each.
        shares = margins and not is_whole and self._is_fusible(node) and self.traffic[node].cost > _TRIVIAL_COST
        home = margins.pop(0) if shares else None
        for margin in margins:
            self._stage_with_margins(node, margin, None)
        if not node.operands and not isinstance(node, nodes.Call):
            return
        requests = self.requests.pop(node, {})
        if not (requests or is_whole or home):
            return
        if home:
            self._stage_with_margins(node, home, requests)
        elif needs_numpy(node) or (is_view and node not in self.results and node not in self.underlays):
            self.steps.append(HandOver(node))
            self.for_numpy.update(node.operands)
            self._load(requests, self.whole_buffer(node))
        elif isinstance(node, BlockCount):
            self._stage_count(node, requests)
        elif node in self.assembled:
            self._assemble(node, requests)
        elif is_whole:
            self._stage(node, requests, "it is a result" if node in self.results else "it is needed whole", whole=True)
        elif not self._is_fusible(node):
            self._stage(node, requests, "it is padded" if isinstance(node, nodes.Pad) else "it is a reduction")
        elif reason := self._waste(node, requests):
            self._stage(node, requests, reason)
        else:
            picked = _picks(requests) if self.traffic[node].cost > _TRIVIAL_COST else set()
            for (loop, at), term in requests.items():
                if term not in picked:
                    elements.define(term, node, at, loop, self.demand, self.ranges)

    def _is_fusible(self, node: Node) -> bool:
        """Whether an element of `node` is an expression of its own."""
        if isinstance(node, nodes.Reduce) and not needs_numpy(node):
            return self.traffic.is_unrolled(node)
        passes_on = isinstance(node, (*nodes.VIEWS, nodes.Pad, BlockReduce, BlockCount))
        return bool(node.operands) and not (passes_on or needs_numpy(node) or node in self.assembled)

    def _waste(self, node: Node, requests: Requests) -> str:
        """Why computing a node for each request would be worse than storing it, if it would."""
        cost = self.traffic[node].cost
        if cost <= _TRIVIAL_COST:
            return ""
        if any(self.weight[loop] > tuning.STAGE_TERMS for loop, _ in requests):
            return "the loop that reads it is full"
        if any(indices.depth_of(at) > tuning.INDEX_DEPTH for _, at in requests):
            return "its index has grown too long"
        loop, at = next(iter(requests))
        if len(requests) == 1 and at == self.visited.get(loop):
            return ""
        long = [axis for axis, length in enumerate(node.shape) if length > tuning.CHANNELS]
        places = {(loop, tuple([at[axis] for axis in long])) for loop, at in requests}
        evaluations = sum([_evaluations(*place) for place in places])
        is_gathered = any(loop.lane in lookup.variables for loop, at in places for i in at for lookup in i.lookups)
        if is_gathered and cost > 2 * _TRIVIAL_COST and prod([node.shape[a] for a in long]) <= 8 * evaluations:
            return "it is gathered from"
        spans = regions.needed(node.shape, list(requests))
        repeats = round(evaluations / prod([spans[axis].count for axis in long]))
        in_stencil = len({loop for loop, _ in places}) == 1 and bool(loop.outer)
        allowed = tuning.RECOMPUTED_IN_STENCIL if in_stencil else tuning.RECOMPUTED_ELSEWHERE
        return f"each element is read {repeats} times" if cost * (repeats - 1) > allowed else ""

    def _stage(self, node: Node, requests: Requests, reason: str, whole: bool = False) -> None:
        readers = list(requests)
        is_fold = isinstance(node, BlockReduce) or (isinstance(node, nodes.Reduce) and not self._is_fusible(node))
        spans = (
            regions.whole(node.shape) if whole or isinstance(node, BlockReduce) else regions.needed(node.shape, readers)
        )
        shape = tuple([span.count for span in spans])
        buffer = self.whole_buffer(node) if whole else Buffer(node, shape)
        if is_fold:
            assert isinstance(node, (nodes.Reduce, BlockReduce))
            self._stage_reduction(node, buffer, spans, readers, reason)
        else:
            pace = self.traffic[node].pace
            roles = regions.result_roles(shape, pace) if whole else regions.map_roles(shape, pace, readers)
            loop, at = self._loop_for(node, readers, reason, shape, roles)
            value = requests.pop((loop, at), None) or Term("", node.dtype)
            self._define(value, node, _spread(at, spans), loop)
            loop.stores.append(Store(Access(buffer, at), value))
        self._load(requests, buffer, spans)

    def _stage_reduction(
        self, node: nodes.Reduce | BlockReduce, buffer: Buffer, spans: list[Span], readers: list, reason: str
    ) -> None:
        x = node.operands[0]
        axes, lane = (
            ((node.axis,), node.lane) if isinstance(node, BlockReduce) else (node.axes, self.traffic.lane_axis(node))
        )
        spans = [Span(0, 1, x.shape[axis]) if axis in axes else span for axis, span in enumerate(spans)]
        shape = tuple([span.count for span in spans])
        order = regions.reading_order(buffer.shape, readers[0]) if readers and not buffer.strides else range(x.ndim)
        roles = regions.reduction_roles(shape, self.traffic[x].pace, order, lane, axes)
        shared = self.traffic.shared_axis(node, lane) if isinstance(node, nodes.Reduce) else None
        if shared is not None and shape[shared] > tuning.PRODUCT_ROWS and roles.lane == lane:
            outer = tuple([axis for axis in range(x.ndim) if shape[axis] > 1 and axis != lane])
            roles = regions.Roles(outer, lane, (), (shared, tuning.PRODUCT_ROWS))
        loop, at = self._loop_for(node, readers, reason, shape, roles, axes)
        if isinstance(node, BlockReduce) and not loop.block:
            loop.block = Block(Variable(node.shape[node.axis]), loop.reducing[0], node.block)
            loop.outer.append(loop.block.run)
        run = indices.of(loop.block and loop.block.run)
        place = tuple([run if axis in axes else index for axis, index in enumerate(at)])
        loop.stores.append(Store(Access(buffer, place), self.demand(loop, x, _spread(at, spans)), node.op))

    def _stage_count(self, node: BlockCount, requests: Requests) -> None:
        (x,), buffer = node.operands, self.whole_buffer(node)
        run, bins = Variable(node.shape[0]), Variable(node.shape[1])
        clear = Loop([run], bins, [])
        zero = Term("number", node.dtype, (), node.dtype.type(0))
        clear.stores.append(Store(Access(buffer, (indices.of(run), indices.of(bins))), zero))
        lane = max([axis for axis in range(x.ndim) if axis == 0 or x.shape[axis] > tuning.CHANNELS])
        roles = regions.Roles(tuple(range(lane)), lane, ())
        trailing = tuple(range(lane + 1, x.ndim))
        is_short = prod(x.shape[lane + 1 :]) <= tuning.SHORT_AXIS
        roles = roles._replace(channels=trailing) if is_short else roles._replace(outer=roles.outer + trailing)
        loop, at = regions.make_loop(x.shape, roles, range(x.ndim))
        loop.outer, loop.block = [run], Block(run, *at[0].variables, size=node.block)
        self._add([clear, loop], "it is a histogram")
        loop.stores.append(Store(Access(buffer, (indices.of(run), indices.ZERO)), self.demand(loop, x, at), "count"))
        self._load(requests, buffer)

    def _loop_for(
        self, node: Node, readers: list, reason: str, shape: Shape, roles: regions.Roles, reduced: Shape = ()
    ) -> tuple[Loop, Position]:
        """A new loop, or one of the same form that `node` can share with its siblings.

        Temporaries share a loop if the same loops read them, and results if nothing reads them before it has run.
        """
        turns = frozenset([self.turn[loop] for loop, _ in readers])
        block = node.block if isinstance(node, BlockReduce) else 0
        key = (shape, roles, reduced, block, None if node in self.results or block else turns)
        if key in self.joinable and node not in self.for_numpy and node not in self.underlays:
            loop, at = self.joinable[key]
            in_time = all(
                self.turn[reader] < self.turn[loop] or (reader, where) == (loop, at) for reader, where in readers
            )
            if in_time and self.weight[loop] < tuning.STAGE_TERMS // 2 and not (reduced and self.turn[loop] in turns):
                return loop, at
        loop, at = regions.make_loop(shape, roles, reduced)
        if node not in self.underlays:
            self.joinable[key] = loop, at
        self.visited[loop] = at
        self._add([loop], reason)
        return loop, at

    def _stage_with_margins(self, node: Node, margin: Margin, plain: Requests | None) -> None:
        """Store a node with room at both ends of one axis, and fill that room after each row.

        Given the node's `plain` requests, the stage computes it for them too. Otherwise it is one more reader.
        """
        requests, axis, length = margin.requests | (plain or {}), margin.axis, node.shape[margin.axis]
        reach = [at[axis].bounds for _, at in margin.requests]
        before, after = max(-min(reach)[0], 0), max(*[high + 1 - length for _, high in reach], 0)
        spans = regions.needed(node.shape, list(requests))
        spans[axis] = Span(0, 1, length)
        shape = tuple([span.count for span in spans])
        order = regions.reading_order(shape, next(iter(requests)))
        loop, at = regions.make_loop(shape, regions.natural_roles(shape, self.traffic[node].pace, order, axis))
        buffer = Buffer(node, build.replaced(shape, axis, before + length + after))

        def place(index: indices.Index) -> Position:
            return build.replaced(at, axis, index.shifted(before))

        loops = [loop]
        for start, count in ((-before, before), (length, after)):
            if count:
                loops.append(edge := Loop(loop.outer, Variable(count) if count > 1 else None, loop.channels))
                index = indices.of(edge.lane).shifted(start)
                copied = Term("", node.dtype).load(buffer, place(indices.remap(index, length, margin.mode)))
                value = self.demand(edge, margin.fill, ()) if margin.fill else copied
                edge.stores.append(Store(Access(buffer, place(index)), value))
        self._add(loops, "its rows are padded")
        value = Term("", node.dtype)
        if plain is not None:
            self._define(value, node, _spread(at, spans), loop)
        else:
            value = self.demand(loop, node, _spread(at, spans))
        loop.stores.append(Store(Access(buffer, place(at[axis])), value))
        spans[axis] = Span(-before, 1, buffer.shape[axis])
        for group in (margin.requests, plain or {}):
            self._load(group, buffer, spans)

    def _assemble(self, node: Node, requests: Requests) -> None:
        """Write each piece of a concatenation or an update into its place."""
        buffer, first = self.whole_buffer(node), node.operands[0]
        pieces: list[tuple[Node, list[Span]]] = []
        if isinstance(node, nodes.Concat):
            start = 0
            for part in node.operands:
                pieces.append((part, list(build.replaced(regions.whole(part.shape), node.axis, Span(start, 1, 0)))))
                start += part.shape[node.axis]
        else:
            assert isinstance(node, nodes.Update)
            if self.uses[first] == 1 and first.operands and not needs_numpy(first):
                self.underlays.add(first)
                self.buffers[first] = buffer
            else:
                pieces.append((first, regions.whole(node.shape)))
            pieces.append((node.operands[1], [Span(start, step, 0) for start, step in zip(node.starts, node.steps)]))
        for piece, spans in reversed(pieces):
            loop, at = regions.make_loop(piece.shape, regions.result_roles(piece.shape, self.traffic[piece].pace))
            self._add([loop], "it is assembled from pieces")
            loop.stores.append(Store(Access(buffer, _spread(at, spans)), self.demand(loop, piece, at)))
        self._load(requests, buffer)

    def _add(self, loops: list[Loop], reason: str) -> None:
        self.turn |= dict.fromkeys(loops, len(self.steps))
        self.steps.append(Stage(loops, reason))

    def _define(self, term: Term, node: Node, at: Position, loop: Loop) -> None:
        if self._is_fusible(node):
            elements.define(term, node, at, loop, self.demand, self.ranges)
        else:
            if self.traffic[node].cost <= _TRIVIAL_COST and not loop.stores:
                self.copies.add(loop)
            term.define("same", (self.demand(loop, node, at),))

    def _load(self, requests: Requests, buffer: Buffer, spans: Sequence[Span] = ()) -> None:
        for (_, at), term in requests.items():
            term.load(buffer, tuple(map(Span.place, spans, at)) if spans else at)


def _spread(at: Position, spans: Sequence[Span]) -> Position:
    return tuple([index.scaled(span.step, span.start) for index, span in zip(at, spans)])


def _evaluations(loop: Loop, at: Position) -> int:
    """How often a loop computes an element, given that what is invariant moves out of the inner loops."""
    used, nesting = indices.variables_of(at), loop.nesting
    while nesting and nesting[-1] not in used:
        nesting.pop()
    counted = [v for v in nesting if not (loop.block and v is loop.block.run)] + [v for v in loop.channels if v in used]
    cuts = {v: [min(max(cut, 0), v.extent) for cut in found] for v, found in loop.cuts.items()}
    return prod([(v in cuts and max(cuts[v]) - min(cuts[v])) or v.extent for v in counted])  # the rest is cut off


def _picks(requests: Requests) -> set[Term]:
    """Where a loop wants both all the channels and one of them, take the one from the all."""
    picked = set()
    for (loop, at), term in requests.items() if len(requests) > 1 else ():
        if len(loop.channels) == 1 and all(index.is_linear for index in at):
            (channel,) = loop.channels
            for k in range(channel.extent) if channel in indices.variables_of(at) else ():
                one = requests.get((loop, tuple([indices.substitute(i, {channel: indices.constant(k)}) for i in at])))
                if one:
                    picked.add(one.define("pick", (term,), (channel, k)))
    return picked
