"""From the IR to the Python source of kernels, one module a pass. Nothing here has effects, or imports Numba."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jitgraph.compiler.emit import Kernel, emit
from jitgraph.compiler.guards import guarder
from jitgraph.compiler.in_place import Write, store_in_place
from jitgraph.compiler.layout import Layout
from jitgraph.compiler.loops import Buffer, HandOver
from jitgraph.compiler.lower import copied, lower
from jitgraph.compiler.narrow import narrow
from jitgraph.compiler.partition import partition
from jitgraph.compiler.ranges import Ranges
from jitgraph.compiler.reductions import splitter
from jitgraph.compiler.reshapes import sinker
from jitgraph.compiler.schedule import schedule
from jitgraph.compiler.simplify import simplifier
from jitgraph.compiler.tables import tabulate
from jitgraph.compiler.traffic import Traffic
from jitgraph.compiler.transposes import Orders, packer
from jitgraph.compiler.tuning import Target
from jitgraph.ir import Node, prune, rewrite

__all__ = ["HandOver", "Kernel", "Plan", "Target", "Write", "plan"]


class Plan(NamedTuple):
    roots: list[Node]
    """The roots of the optimised graph, which the steps refer to."""
    steps: list[Kernel | HandOver]
    layouts: dict[Buffer, Layout]
    """For each temporary."""
    in_place: dict[Node, Node]
    """The inputs whose writes the last kernel does itself, with what it writes."""
    became: dict[Node, Node]
    """What each node of the traced graph turned into. It is empty unless asked for."""


def plan(roots: Sequence[Node], target: Target, writes: Sequence[Write] = (), track: bool = False) -> Plan:
    """`writes` says where the last of `roots` are to be stored."""
    return _plan(roots, target, writes, track, copies={})


def _plan(roots: Sequence[Node], target: Target, writes: Sequence[Write], track: bool, copies: Orders) -> Plan:
    traced, ranges, traffic = roots, Ranges(), Traffic()
    became = {node: node for node in prune(roots)} if track else {}
    for graph_pass in (
        lambda graph: rewrite(graph, simplifier(graph)),
        *([lambda graph: rewrite(graph, packer(copies))] if copies else []),
        tabulate,
        lambda graph: rewrite(graph, sinker()),
        lambda graph: rewrite(graph, splitter(traffic)),
        lambda graph: narrow(graph, ranges),
        lambda graph: rewrite(graph, guarder(ranges, target.has_fma)),
    ):
        new = graph_pass(roots)
        roots = [new[root] for root in roots]
        became = {old: new[node] for old, node in became.items() if node in new}
    roots = list(map(copied, roots))
    stages, crosswise = lower(roots, ranges, traffic)
    if crosswise and not copies:
        return _plan(traced, target, writes, track, crosswise)
    groups = schedule(partition(stages))
    in_place = store_in_place(groups, roots, writes)
    layouts: dict[Buffer, Layout] = {}
    steps = [group if isinstance(group, HandOver) else emit(group, layouts, target) for group in groups]
    return Plan(list(roots), steps, layouts, in_place, became)
