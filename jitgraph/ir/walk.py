"""Traversals. None recurses, since a graph can be 100,000 nodes deep."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Protocol, Self, TypeVar

from jitgraph.ir.nodes import Node


class _HasOperands(Protocol):
    @property
    def operands(self) -> tuple[Self, ...]: ...


_Vertex = TypeVar("_Vertex", bound=_HasOperands)


def prune(roots: Iterable[_Vertex], skip: Container[_Vertex] = ()) -> list[_Vertex]:
    """What `roots` need and nothing else, each after its operands, in an order that the structure alone decides.

    The walk leaves out whatever is in `skip`, and does not look behind it.
    """
    order: list[_Vertex] = []
    seen: set[_Vertex] = set()
    stack = [(None, iter(roots))]
    while stack:
        parent, pending = stack[-1]
        for vertex in pending:
            if vertex not in seen and vertex not in skip:
                seen.add(vertex)
                stack.append((vertex, iter(vertex.operands)))  # type: ignore[arg-type]
                break
        else:
            stack.pop()
            if parent is not None:
                order.append(parent)
    return order


def rewrite(roots: Sequence[Node], rule: Callable[[Node], Node]) -> dict[Node, Node]:
    """What each node becomes when `rule` is applied to all, operands first. It must keep shapes and dtypes."""
    new: dict[Node, Node] = {}
    for node in prune(roots):
        new[node] = rule(node.with_operands(tuple([new[operand] for operand in node.operands])))
    return new
