"""How a loop asks for an element of a node. Views and pads only change the position, so they end here."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import NamedTuple

from jitgraph.compiler import elements, tuning
from jitgraph.compiler import index as indices
from jitgraph.compiler.index import Position
from jitgraph.compiler.internal import needs_numpy
from jitgraph.compiler.loops import Buffer, Loop, Term, looked_up
from jitgraph.compiler.regions import Request
from jitgraph.ir import Node, build, nodes

Requests = dict[Request, Term]


class Margin(NamedTuple):
    """Requests that reach past the ends of one axis of a node, through pads of one mode and fill."""

    axis: int
    mode: str
    fill: Node | None
    requests: Requests


class Requester:
    def __init__(self, order: Sequence[Node]) -> None:
        self.requests: dict[Node, Requests] = collections.defaultdict(dict)
        self.margins: dict[Node, dict[tuple, Margin]] = collections.defaultdict(dict)
        self.buffers: dict[Node, Buffer] = {}
        self.weight: collections.Counter[Loop] = collections.Counter()  # the terms of each loop so far
        self.copies: set[Loop] = set()  # loops that only move data, and are better cut at a boundary
        self.assembled = _assembled(order)

    def demand(self, loop: Loop, node: Node, at: Position) -> Term:
        """The term for an element. Unless `node` is a leaf, it is defined later."""
        filled: list[tuple[Term, Term]] = []  # the constant pads on the way: where each holds data, and its fill
        while node.operands and not needs_numpy(node) and node not in self.assembled:
            if isinstance(node, (nodes.Pad, nodes.Reshape)) and indices.depth_of(at) > tuning.INDEX_DEPTH:
                break
            if not isinstance(node, nodes.Pad):
                viewed = elements.through_view(node, at)
                if viewed is None:
                    break
                node, at = viewed
                continue
            if loop.reducing and loop.lane and loop.lane not in indices.variables_of(at) and node.size > 1:
                break  # a factor of a product, which every vector of the other one would pad again
            pad, (node, *fill) = node, node.operands
            length, index = node.shape[pad.axis], at[pad.axis].shifted(-pad.before)
            at = build.replaced(at, pad.axis, index)
            if index.within(0, length):
                continue
            if fill and index.outside(0, length):
                node, at = fill[0], ()
            elif loop not in self.copies and _suits_margin(loop, pad, index):
                key = (pad.axis, pad.mode, fill[0] if fill else None)
                requests = self.margins[node].setdefault(key, Margin(*key, {})).requests
                return _or_filled(requests.setdefault((loop, at), Term("", node.dtype)), filled)
            else:
                inside = elements.within(loop, index, length)
                filled += [(inside, self.demand(loop, value, ())) for value in fill]
                at = build.replaced(at, pad.axis, indices.remap(index, length, pad.mode))
        return _or_filled(self._request(loop, node, at), filled)

    def _request(self, loop: Loop, node: Node, at: Position) -> Term:
        if isinstance(node, nodes.Full):
            return Term("number", node.dtype, (), node.value)
        requests = self.requests[node]
        term = requests.get((loop, at))
        if term is None:
            term = requests[loop, at] = Term("", node.dtype)
            self.weight[loop] += 1
            if isinstance(node, nodes.Iota):
                term.define("index", looked_up(at), at)
            elif not node.operands:
                term.load(self.whole_buffer(node), at)
        return term

    def whole_buffer(self, node: Node) -> Buffer:
        if node not in self.buffers:
            self.buffers[node] = Buffer.whole(node)
        return self.buffers[node]


def _or_filled(term: Term, filled: list[tuple[Term, Term]]) -> Term:
    for inside, fill in reversed(filled):
        term = Term("where", term.dtype, (inside, term, fill))
    return term


def _suits_margin(loop: Loop, pad: nodes.Pad, index: indices.Index) -> bool:
    """Along the lanes, a margin in the operand's row keeps the boundary out of the reader's inner loop.

    A reader with no rows would need a padded copy of the whole array, so it is cut at the boundary instead.
    """
    x, *fill = pad.operands
    is_plain = index.is_linear and x.shape[pad.axis] > 1 and not (fill and fill[0].operands)
    return is_plain and loop.lane in index.variables and bool(loop.outer or loop.reducing)


def _assembled(order: Sequence[Node]) -> set[Node]:
    """The concatenations and updates that have too many pieces, or too scattered ones, to choose among in a loop."""
    pieces: dict[Node, int] = {}
    for node in order:
        if isinstance(node, nodes.Concat) and node.shape[node.axis] > tuning.SHORT_AXIS:
            pieces[node] = len(node.operands)
        elif isinstance(node, nodes.Update):
            pieces[node] = pieces.get(node.operands[0], 1) + (tuning.INLINED_PIECES if max(node.steps) > 1 else 1)
    return {node for node, count in pieces.items() if count > tuning.INLINED_PIECES}
