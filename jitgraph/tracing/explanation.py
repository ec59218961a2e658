"""What `Function.explain` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jitgraph.ir import Node
from jitgraph.runtime import Executable

if TYPE_CHECKING:
    from jitgraph.tracing.recording import Outcome

_MEANINGS = {
    "whole": "traces whole: later calls check the guards and skip the body",
    "broken": "is broken: the body runs on every call, and what lies between its breaks is fused",
    "plain": "runs plain, as undecorated NumPy",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """How a call would run. Print it to see the graph, the schedule and the generated source."""

    name: str
    outcome: Outcome
    reason: str | None
    """Why the call is not whole, with the file and line that are responsible."""
    executables: list[Executable]
    """The graph of a whole call, or the segments of a broken one that are large enough to plan."""
    traced: list[Node]
    """Every array that the body made, needed or not."""

    def __str__(self) -> str:
        import textwrap

        parts = [f"{self.name} {_MEANINGS[self.outcome]}" + (f"\nreason: {self.reason}" if self.reason else "")]
        for number, executable in enumerate(self.executables, 1):
            text = executable.explain()
            parts.append(f"segment {number}\n{textwrap.indent(text, '  ')}" if self.outcome == "broken" else text)
        return "\n\n".join(parts)

    __repr__ = __str__

    def draw(self) -> Any:
        """The graph as a `graphviz.Digraph`, with what was pruned in grey."""
        from jitgraph.drawing import draw_executables

        return draw_executables(self.executables, self.traced)

    def _repr_svg_(self) -> str | None:
        from jitgraph.drawing import inline

        return inline(self.draw) if self.executables else None
