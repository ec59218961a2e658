"""A plan as text: the optimised graph, the schedule with the reason for each stored value, and the source."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from jitgraph.compiler import HandOver, Kernel, Plan
from jitgraph.ir import Node, nodes, printer, prune


def describe(plan: Plan) -> str:
    names = printer.names(plan.roots)
    schedule: list[str] = []
    sources: list[str] = []
    for step in plan.steps:
        if isinstance(step, HandOver):
            if not isinstance(step.node, nodes.Result):
                schedule.append(f"NumPy: {names[step.node]} = {printer.label(step.node)}")
            continue
        title = f"kernel {len(sources)}"
        schedule.append(f"{title}: {step.units} units of work, {step.scratch_bytes} bytes of rings a thread")
        for group, stage in step.group.members():
            for buffer in stage.writes():
                ring = group.rings.get(buffer)
                place = f"in a ring of {ring.height} row{'s' * (ring.height > 1)}" if ring else "whole"
                if buffer.is_argument:
                    schedule.append(f"  input {buffer.node.attributes[0]} is written in place")
                else:
                    schedule.append(f"  {names[buffer.node]} is stored {place}, because {stage.reason}")
        arguments = [f"{name}={value}" for name, value in step.arguments]
        comment = textwrap.fill(
            f"{title}, with {', '.join(arguments)}", 116, initial_indent="# ", subsequent_indent="#   "
        )
        sources.append(f"{comment}\n{step.source}")
    sections = [
        "Optimised IR:\n" + printer.show(plan.roots),
        "Schedule:\n" + "\n".join(schedule or ["nothing to compute"]),
    ]
    return "\n\n".join(sections + ["Source:\n" + "\n".join(sources)] * bool(sources))


def fused_nodes(plan: Plan, roots: Sequence[Node], became: dict[Node, Node]) -> list[set[Node]]:
    """For each kernel, the nodes under `roots` that it computes: those that it stores, and those inlined there."""
    kernels = [step for step in plan.steps if isinstance(step, Kernel)]
    stages = [(number, stage) for number, kernel in enumerate(kernels) for _, stage in kernel.group.members()]
    home = {buffer.node: number for number, stage in stages for buffer in stage.writes() if buffer.node.operands}
    home |= {value: len(kernels) - 1 for value in plan.in_place.values()}
    by_numpy = {step.node for step in plan.steps if isinstance(step, HandOver)}
    for node in reversed(prune(plan.roots)):
        if node in home:
            home |= {x: home[node] for x in node.operands if x not in home and x not in by_numpy}
        elif isinstance(node, nodes.Reshape) and node.operands[0] in home:
            home[node] = home[node.operands[0]]
    fused: list[set[Node]] = [set() for _ in kernels]
    inherited: dict[Node, int | None] = {}
    for node in reversed(prune(roots)):
        image = became.get(node)
        number = None if image in by_numpy else home.get(image, inherited.get(node))  # type: ignore[arg-type]
        inherited |= dict.fromkeys(node.operands, number)
        if number is not None and node.operands:
            fused[number].add(node)
    return fused
