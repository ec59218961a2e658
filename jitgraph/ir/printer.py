"""The IR as text, one node a line:

%0 = input slot=0 strides=(4,) : float32[8]
%1 = multiply %0 2.0 : float32[8]
return %1
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from jitgraph.ir import nodes
from jitgraph.ir.nodes import Node
from jitgraph.ir.walk import prune


def label(node: Node) -> str:
    """What a node does, in a word or two."""
    if isinstance(node, nodes.Call):
        return f"call {getattr(node.function, '__name__', type(node.function).__name__)}"
    kind, op = type(node).__name__.lower(), getattr(node, "op", "")
    return op if op and node.operands[0].shape == node.shape else f"{kind} {op}".strip()


def type_of(node: Node) -> str:
    return f"{node.dtype}[{', '.join(map(str, node.shape))}]"


def names(outputs: Sequence[Node]) -> dict[Node, str]:
    """The name under which `show` mentions each node. A filled array goes by its value."""
    order = prune(outputs)
    numbered = [node for node in order if not isinstance(node, nodes.Full)]
    filled = {node: str(node.value) for node in order if isinstance(node, nodes.Full)}
    return filled | {node: f"%{number}" for number, node in enumerate(numbered)}


def show(outputs: Sequence[Node]) -> str:
    name, lines = names(outputs), []
    for node in name:
        if isinstance(node, nodes.Full):
            continue
        fields = zip([field.name for field in dataclasses.fields(node)][3:], node.attributes)
        details = [f"{field}={value!r}" for field, value in fields if field not in ("op", "data", "function")]
        words = [label(node), *[name[operand] for operand in node.operands], *details]
        lines.append(f"{name[node]} = {' '.join(words)} : {type_of(node)}")
    return "\n".join([*lines, "return " + ", ".join(name[output] for output in outputs)])
