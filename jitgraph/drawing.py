"""Pictures of graphs through Graphviz (the `graphviz` extra): fused kernels in boxes, and pruned nodes in grey."""

from __future__ import annotations

import importlib.util
import shutil
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from jitgraph import ir
from jitgraph.ir import Node, nodes, printer
from jitgraph.runtime import Executable

if TYPE_CHECKING:
    import graphviz

_LONGEST_LINE = 60
_MOST_INLINE = 1500  # vertices and edges, beyond which Graphviz would hold up a notebook for many seconds
_STYLES = {
    "work": {"fillcolor": "white"},
    "source": {"fillcolor": "#dbeafe"},
    "state": {"fillcolor": "#ede9fe"},
    "result": {"fillcolor": "#dcfce7", "penwidth": "2"},
    "pruned": {"style": "rounded,dashed", "color": "#9ca3af", "fontcolor": "#9ca3af"},
}


def _label(lines: Iterable[str]) -> str:
    """Text that Graphviz shows as it is, and reads no escape, entity or markup in."""
    cut = [line if len(line) <= _LONGEST_LINE else f"...{line[3 - _LONGEST_LINE :]}" for line in lines]
    shown = ["".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in cut]
    return "\\n".join(line.replace("&", "&amp;").replace("<", "&lt;").replace("\\", "&#92;&#92;") for line in shown)


class Picture:
    """A drawing in progress. Vertices get numbers for names, so that users' text appears only in labels."""

    def __init__(self) -> None:
        import graphviz

        font = {"fontname": "Helvetica", "fontsize": "10"}
        box = {"shape": "box", "style": "rounded,filled", "height": "0.3", "margin": "0.1,0.04"}
        spacing = {"ranksep": "0.3", "nodesep": "0.2"}
        self._graph = graphviz.Digraph(graph_attr=font | spacing, node_attr=font | box, edge_attr={"arrowsize": "0.6"})
        self._names: dict[Hashable, str] = {}
        self._boxes: dict[str, Any] = {}

    def _name(self, vertex: Hashable) -> str:
        return self._names.setdefault(vertex, f"n{len(self._names)}")

    def vertex(self, vertex: Hashable, lines: Iterable[str], role: str, box: str | None = None) -> None:
        if box is not None and box not in self._boxes:
            style = {"label": _label([box]), "labeljust": "l", "style": "rounded,filled"}
            colours = {"color": "#f59e0b", "fillcolor": "#fef3c7"}
            self._boxes[box] = type(self._graph)(f"cluster{len(self._boxes)}", graph_attr=style | colours)
        (self._graph if box is None else self._boxes[box]).node(self._name(vertex), _label(lines), **_STYLES[role])

    def edge(self, source: Hashable, target: Hashable, *, is_pruned: bool = False, is_order: bool = False) -> None:
        style = "dotted" if is_order else "dashed" if is_pruned else "solid"
        self._graph.edge(self._name(source), self._name(target), style=style, color="#9ca3af" if is_pruned else "black")

    def finish(self) -> graphviz.Digraph:
        for box in self._boxes.values():
            self._graph.subgraph(box)
        return self._graph


def inline(draw: Callable[[], graphviz.Digraph]) -> str | None:
    """A `_repr_svg_`. With None, a notebook shows text in its place."""
    if not (importlib.util.find_spec("graphviz") and shutil.which("dot")):
        return None
    picture = draw()
    return picture.pipe(format="svg", encoding="utf-8") if len(picture.body) <= _MOST_INLINE else None


def draw_executables(executables: Sequence[Executable], traced: Sequence[Node] = ()) -> graphviz.Digraph:
    """The IR of `executables`, and whatever else was `traced` as pruned."""
    roots = {root: None for executable in executables for root in executable.roots}
    kernels = [kernel for executable in executables for kernel in executable.kernels()]
    boxes = {node: f"kernel {number}" for number, kernel in enumerate(kernels) for node in kernel}
    live, picture = set(ir.prune(roots)), Picture()
    traced = [node for node in traced if not isinstance(node, nodes.Reshape)]  # one that cancelled out was not pruned
    drawn = [node for node in ir.prune([*roots, *traced]) if node in roots or not isinstance(node, nodes.Full)]
    for node in drawn:
        numbers = [str(operand.value) for operand in node.operands if isinstance(operand, nodes.Full)]
        role = "pruned" if node not in live else "result" if node in roots else "work" if node.operands else "source"
        picture.vertex(node, [" ".join([printer.label(node), *numbers]), printer.type_of(node)], role, boxes.get(node))
        for operand in node.operands:
            if not isinstance(operand, nodes.Full):
                picture.edge(operand, node, is_pruned=node not in live)
    return picture.finish()
