"""A graph's structure, apart from the slots of its inputs and the values of its numbers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from jitgraph.ir import Node, build, nodes, prune


class Structure(NamedTuple):
    key: tuple[Any, ...]
    skeleton: tuple[Any, ...]
    """Less than the key: what stays the same when an integer argument moves a slice or widens a pad."""
    offsets: int
    """A hash of what does change then."""
    order: list[Node]
    inputs: list[Node]
    """Those that the graph reads or writes."""
    uses: list[tuple[Node, int]]
    """Each place where data meets a number: a node, and which of its operands the number is."""

    @property
    def numbers(self) -> list[nodes.Full]:
        return [node.operands[place] for node, place in self.uses]  # type: ignore[misc]


def structure_of(inputs: Sequence[Node], roots: Sequence[Node]) -> Structure:
    order = prune(roots)
    number = {node: count for count, node in enumerate([x for x in order if not isinstance(x, nodes.Full)])}
    used = [node for node in inputs if node in number]
    slots = {node: slot for slot, node in enumerate(used)}
    varying: set[Node] = set(used)  # what depends on no input becomes a table, so its numbers belong to the key
    key: list[Any] = [tuple([number.get(root, root) for root in roots])]
    uses = []
    for node in number:
        if isinstance(node, nodes.Input):
            key.append((slots[node], node.shape, node.dtype, node.strides))
            continue
        operands: list[Any] = [number.get(operand, operand) for operand in node.operands]
        if not varying.isdisjoint(node.operands):
            varying.add(node)
            for place, operand in enumerate(node.operands):
                if isinstance(operand, nodes.Full) and not isinstance(node, nodes.Call):
                    operands[place] = (operand.shape, operand.dtype)
                    uses.append((node, place))
        key.append((type(node), node.shape, node.dtype, *operands, *node.attributes))
    skeleton = (
        *[(x.shape, x.dtype) for x in used],
        *[getattr(x, "op", "") for x in number if isinstance(x, nodes.Map)],
    )
    offsets = hash(tuple([x.attributes for x in number if isinstance(x, (nodes.Slice, nodes.Pad, nodes.Update))]))
    return Structure(tuple(key), skeleton, offsets, order, used, uses)


def generalised(structure: Structure, changing: Collection[int]) -> tuple[list[Node], dict[Node, Node]]:
    """The graph with its inputs in slots from 0, and further inputs for the numbers that are `changing`.

    Returns those further inputs, and what each node became.
    """
    new: dict[Node, Node] = {
        node: nodes.Input((), node.shape, node.dtype, slot, node.strides)  # type: ignore[attr-defined]
        for slot, node in enumerate(structure.inputs)
    }
    inputs: list[Node] = []
    parameters = {}
    for use in sorted(changing):
        node, place = structure.uses[use]
        inputs.append(build.input(len(structure.inputs) + len(inputs), (), node.operands[place].dtype))
        parameters[node, place] = build.broadcast(inputs[-1], node.operands[place].shape)
    for node in structure.order:
        if node not in new:
            operands = [parameters.get((node, place)) or new[x] for place, x in enumerate(node.operands)]
            new[node] = node.with_operands(tuple(operands))
    return inputs, new
