"""From a graph of arrays to stages of loops. This is where fusion is decided.

The walk goes from the results back to the inputs. By the time it reaches a node, every loop that needs the
node has asked for it at some position. The node is then either computed on the spot for each request, which
passes the requests on to its operands, or stored by a stage of its own, which makes them loads.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from jitgraph.compiler import index as indices
from jitgraph.compiler import regions, tuning
from jitgraph.compiler.index import Position, variables_of
from jitgraph.compiler.internal import BlockCount, Machine, Packed, needs_numpy
from jitgraph.compiler.loops import HandOver, Loop, Stage, Term
from jitgraph.compiler.ranges import Ranges
from jitgraph.compiler.requests import Requests
from jitgraph.compiler.stages import Stager, held_by
from jitgraph.compiler.traffic import Traffic
from jitgraph.compiler.transposes import Orders, read_crosswise
from jitgraph.ir import Node, build, nodes, prune


def lower(roots: Sequence[Node], ranges: Ranges, traffic: Traffic) -> tuple[list[Stage | HandOver], Orders]:
    """Steps, in running order, that leave each root and each operand of a hand-over in a whole buffer.

    With them come the inputs that these steps would rather find transposed.
    """
    order = prune(roots)
    traffic.learn(order)
    stager = Stager(roots, order, ranges, traffic)
    for node in reversed(order):
        _visit(stager, node)
    return stager.steps[::-1], read_crosswise(stager)


def copied(root: Node) -> Node:
    """A large input that is itself a result is copied by a kernel rather than by NumPy."""
    x = held_by(root)
    if isinstance(x, nodes.Input) and x.size > tuning.COPIED_BY_NUMPY and not needs_numpy(x):
        return build.reshape(Machine((x,), x.shape, x.dtype, "same"), root.shape)
    return root


def _visit(stager: Stager, node: Node) -> None:
    is_written_whole = node in stager.results or node in stager.underlays
    is_whole = is_written_whole or node in stager.for_numpy
    margins = list(stager.margins.pop(node, {}).values())
    # A costly node is computed once, into its first buffer with margins. Any other is copied into each.
    home = margins.pop(0) if margins and not is_whole and stager.is_fusible(node) and stager.is_costly(node) else None
    for margin in margins:
        stager.store_with_margins(node, margin)
    if not node.operands and not isinstance(node, nodes.Call):
        return
    requests = stager.requests.pop(node, {})
    if home:
        stager.store_with_margins(node, home, requests)
    elif not (requests or is_whole):
        return
    elif needs_numpy(node) or (isinstance(node, nodes.VIEWS) and not is_written_whole):
        stager.hand_over(node, requests)
    elif isinstance(node, BlockCount):
        stager.count(node, requests)
    elif isinstance(node, Packed):
        stager.pack(node, requests)
    elif node in stager.assembled:
        stager.assemble(node, requests)
    elif is_whole:
        stager.store(node, requests, "it is a result" if node in stager.results else "it is needed whole", whole=True)
    elif not stager.is_fusible(node):
        stager.store(node, requests, "it is padded" if isinstance(node, nodes.Pad) else "it is a reduction")
    elif stager.is_costly(node) and (reason := _waste(stager, node, requests)):
        stager.store(node, requests, reason)
    else:
        picked = _picks(requests) if len(requests) > 1 and stager.is_costly(node) else set()
        for (loop, at), term in requests.items():
            if term not in picked:
                stager.compute(term, node, at, loop)


def _waste(stager: Stager, node: Node, requests: Requests) -> str:
    """Why computing a node for each request would be worse than storing it, if it would."""
    if any(stager.weight[loop] > tuning.STAGE_TERMS for loop, _ in requests):
        return "the loop that reads it is full"
    loop, at = next(iter(requests))
    if len(requests) == 1 and at == loop.position:
        return ""
    if any(indices.depth_of(at) > tuning.INDEX_DEPTH for _, at in requests):
        return "its index has grown too long"
    # Reads that differ only in their channel share their work once channels are unrolled.
    long = [
        axis
        for axis, length in enumerate(node.shape)
        if length > tuning.CHANNELS or any(at[axis].variables.difference(loop.channels) for loop, at in requests)
    ]
    places = {(loop, tuple([at[axis] for axis in long])) for loop, at in requests}
    cost, evaluations = stager.traffic[node].cost, sum([_evaluations(*place) for place in places])
    is_gathered = any(loop.lane in lookup.variables for loop, at in places for i in at for lookup in i.lookups)
    is_dense = prod([node.shape[axis] for axis in long]) <= tuning.GATHERED_SPARSELY * evaluations
    if is_gathered and is_dense and cost > 2 * tuning.TRIVIAL_COST:
        return "it is gathered from"
    spans = regions.needed(node.shape, list(requests))
    repeats = round(evaluations / prod([spans[axis].count for axis in long]))
    in_stencil = len({loop for loop, _ in places}) == 1 and bool(loop.outer)
    allowed = tuning.RECOMPUTED_IN_STENCIL if in_stencil else tuning.RECOMPUTED_ELSEWHERE
    return f"each element is read {repeats} times" if cost * (repeats - 1) > allowed else ""


def _evaluations(loop: Loop, at: Position) -> int:
    """How often a loop computes an element, given that what is invariant moves out of the inner loops."""
    used, nesting = variables_of(at), loop.nesting
    while nesting and nesting[-1] not in used:
        nesting.pop()
    counted = [v for v in nesting if not (loop.block and v is loop.block.run)] + [v for v in loop.channels if v in used]
    cuts = {v: [min(max(cut, 0), v.extent) for cut in found] for v, found in loop.cuts.items()}
    return prod([(v in cuts and max(cuts[v]) - min(cuts[v])) or v.extent for v in counted])  # the rest is cut off


def _picks(requests: Requests) -> set[Term]:
    """Where a loop wants both all the channels and one of them, take the one from the all."""
    picked = set()
    mixed = {loop for loop, at in requests if len(loop.channels) == 1 and loop.channels[0] not in variables_of(at)}
    for (loop, at), term in requests.items():
        if loop in mixed and loop.channels[0] in variables_of(at) and all(index.is_linear for index in at):
            (channel,) = loop.channels
            for k in range(channel.extent):
                place = tuple([indices.substitute(index, {channel: indices.constant(k)}) for index in at])
                if one := requests.get((loop, place)):
                    picked.add(one.define("pick", (term,), (channel, k)))
    return picked
