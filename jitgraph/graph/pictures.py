"""A graph as a picture, and what `Session.explain` returns."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from jitgraph.drawing import Picture, inline
from jitgraph.graph import shapes
from jitgraph.graph.graphs import Graph
from jitgraph.graph.program import Program
from jitgraph.graph.stages import Plan, Segment
from jitgraph.graph.tensors import Constant, Operation, Storage, Tensor
from jitgraph.ir import nodes

if TYPE_CHECKING:
    import graphviz


def _lines(op: Operation) -> Iterator[str]:
    yield op.name
    if isinstance(op, Constant) and op.value.size <= 4:
        shown = str(op.value.tolist() if op.value.dtype == object else op.value).replace("\n", "")
        yield f"{op.outputs[0].dtype.name} {shown}"
    else:
        yield " ".join([op.type, *[f"{x.dtype.name} {shapes.show(x.static)}" for x in op.outputs[:1]]])


def draw_graph(
    graph: Graph,
    pruned: Container[Operation] = (),
    wanted: Container[Operation] = (),
    boxes: Mapping[Operation, str] | None = None,
) -> graphviz.Digraph:
    """Every operation, with those that are `pruned` in grey."""
    picture, boxes = Picture(), boxes or {}
    for op in graph.get_operations():
        role = "state" if isinstance(op, Storage) else "work" if op.sources or op.control_inputs else "source"
        picture.vertex(op, _lines(op), "pruned" if op in pruned else "result" if op in wanted else role, boxes.get(op))
        for source in op.sources:
            picture.edge(source.op, op, is_pruned=op in pruned or source.op in pruned)
        for earlier in op.control_inputs:
            picture.edge(earlier, op, is_pruned=op in pruned, is_order=True)
    return picture.finish()


def _names(ops: Sequence[Operation], most: int = 40) -> str:
    more = f", and {len(ops) - most} more" if len(ops) > most else ""
    return ", ".join(repr(op.name) for op in ops[:most]) + more or "none"


class RunExplanation:
    """How a run would go. Print it to see each stage's IR, schedule and source, or `draw` it."""

    def __init__(
        self, graph: Graph, program: Program, wanted: Sequence[Tensor | Operation], fed: Sequence[Tensor]
    ) -> None:
        self._graph, self._programs = graph, list(program.nested())
        self._wanted = {graph.as_operation(element) for element in wanted}
        live = {op for inner in self._programs for op in inner.flow.ops} | {tensor.op for tensor in fed}
        live |= {storage for op in live for storage in op.writes}
        live |= {x.op for op in live for block in op.blocks for x in block.parameters}
        self._live = live
        self.pruned = [op for op in graph.get_operations() if op not in live]
        """The operations that the run does not need."""
        self.written = list(program.flow.stores)
        """The variables that it commits."""
        self.executables = [plan.executable for plan in self._plans()]

    def _plans(self) -> list[Plan]:
        segments = [stage for program in self._programs for stage in program.stages if isinstance(stage, Segment)]
        return [plan for segment in segments for plan in segment.plans.values()]

    def __str__(self) -> str:
        parts = [f"pruned: {_names(self.pruned)}\ncommits: {_names(self.written)}"]
        for stage in [stage for program in self._programs for stage in program.stages]:
            if not isinstance(stage, Segment):
                parts.append(f"between kernels: {stage.op.describe()}")
                continue
            traced = _names([step.op for step, is_folded in stage.steps if not is_folded])
            texts = [plan.executable.explain() for plan in stage.plans.values()] or ["not reached by this run"]
            parts += [f"traced together: {traced}\n{textwrap.indent(text, '  ')}" for text in texts]
        return "\n\n".join(parts)

    __repr__ = __str__

    def draw(self) -> graphviz.Digraph:
        """The whole graph, with a box round the operations of each kernel, and the pruned ones in grey."""
        boxes, counter = {}, itertools.count()
        for plan in self._plans():
            kernels = {node: number for kernel, number in zip(plan.executable.kernels(), counter) for node in kernel}
            for op, results in plan.built:
                work = [node.operands[0] if isinstance(node, nodes.Reshape) else node for node in results]
                if numbers := [kernels[node] for node in work + results if node in kernels]:
                    boxes[op] = f"kernel {numbers[0]}"
        pruned = set(self._graph.get_operations()) - self._live
        return draw_graph(self._graph, pruned, self._wanted, boxes)

    def _repr_svg_(self) -> str | None:
        return inline(self.draw)
