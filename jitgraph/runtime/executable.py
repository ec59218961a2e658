"""What a front end gets for a graph: something to run, and to explain."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from jitgraph import compiler, ir
from jitgraph.compiler import Write
from jitgraph.interpreter import Interpreter, region
from jitgraph.ir import Node, nodes
from jitgraph.runtime import machine, program, report
from jitgraph.runtime.counters import counters
from jitgraph.runtime.structure import Structure, generalised, structure_of

Backend = Literal["compiled", "interpreter"]

MOST_NODES = 100_000
MOST_SOURCE_LINES = 2_500
"""A graph with more nodes, or more lines of distinct kernels, would take too long to compile and is interpreted."""
MOST_AXES = 12
"""So is one with an array of more axes, since Python limits how deeply loops can nest."""
_ELEMENTS_A_LINE = 1_000_000  # compiling a line takes about as long as NumPy does for a few times this many
_REPETITIVE_NODES = 1000  # a larger graph is an unrolled loop, whose kernels are alike but for their offsets
_PLANS_KEPT = 128


class Executable:
    """A graph that is ready to run.

    `run(*arrays)` takes one array for each of `inputs`, with exactly its shape, dtype and strides. It returns a
    tuple with a fresh C-contiguous array for each of `outputs`. Once nothing can fail, it also stores the new
    contents of each input in `writes`, which must be writeable and overlap no other input. It raises
    `RunFailed` or `ResultMismatch`, having changed nothing. Any number of threads may call it at once.
    """

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node], writes: Mapping[Node, Node]) -> None:
        self.inputs, self.outputs, self.writes = inputs, outputs, writes
        pieces = [piece for target, value in writes.items() for piece in _written_pieces(target, value)]
        self.pieces = [write for write, _ in pieces]
        self.roots = [*outputs, *[value for _, value in pieces]]
        self.replan: Callable[[], tuple[compiler.Plan, dict[Node, Node]]] | None = None
        self.is_too_large = False
        """Whether it is interpreted although it was meant to be compiled."""
        self.run: program.Run = functools.partial(_interpret, _Reference(inputs, self.roots), self.pieces)

    def kernels(self) -> list[set[Node]]:
        """For each kernel, the nodes of the traced graph that it computes."""
        if not self.replan:
            return []
        plan, became = self.replan()
        return report.fused_nodes(plan, self.roots, became)

    def sources(self) -> list[str]:
        """The Python source of each kernel."""
        steps = self.replan()[0].steps if self.replan else []
        return [step.source for step in steps if isinstance(step, compiler.Kernel)]

    def explain(self) -> str:
        """The pruned IR, and for the compiled backend its schedule and source."""
        rest = report.describe(self.replan()[0]) if self.replan else ""
        rest += "The graph has too many operations or axes to compile, so NumPy runs it." * self.is_too_large
        return f"Pruned IR:\n{ir.show(self.roots)}\n\n{rest}".rstrip()


def _written_pieces(target: Node, value: Node) -> list[tuple[Write, Node]]:
    """The regions of an input that change, in order, so that a small write does not copy the whole."""
    pieces, base = [], value
    while isinstance(base, nodes.Update):
        pieces.append((Write(target, base.starts, base.steps), base.operands[1]))
        base = base.operands[0]
    # Pieces that cover the array between them are better chosen among in one pass.
    if base is target and (len(pieces) == 1 or sum(piece.size for _, piece in pieces) < target.size):
        return pieces[::-1]
    return [(Write(target, (0,) * target.ndim, (1,) * target.ndim), value)]


class _Reference:
    """The interpreter's view of a graph, worked out only if it is needed."""

    def __init__(self, inputs: Sequence[Node], roots: Sequence[Node]) -> None:
        self.inputs, self.roots = inputs, roots

    @functools.cached_property
    def interpreter(self) -> Interpreter:
        return Interpreter(self.roots)

    def explain_failure(self, failure: Exception, *arrays: np.ndarray) -> NoReturn:
        """Raise what the traced graph raises, which names a node that the front end knows."""
        self.interpreter(dict(zip(self.inputs, arrays)))
        raise failure


def _interpret(graph: _Reference, writes: list[Write], *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    known = dict(zip(graph.inputs, arrays))
    values: list[np.ndarray] = []
    for value in graph.interpreter(known):
        values.append(program.owned(value, *arrays, *values))
    kept = len(values) - len(writes)
    for (target, starts, steps), value in zip(writes, values[kept:]):
        known[target][region(starts, steps, value.shape)] = value
    return tuple(values[:kept])


class _Prepared(NamedTuple):
    numbers: list[bytes]
    changing: frozenset[int]
    target: compiler.Target
    factory: Callable[..., program.Run] | None


class Planner:
    """Prepares the graphs of one function or session, and remembers them by structure.

    Preparing a graph again is a look-up, even if its inputs have other slots. The first plan may exploit the
    value of any number. One that is then seen to change becomes a parameter, so it causes one more plan at most.
    """

    def __init__(self, backend: Backend) -> None:
        if backend not in ("compiled", "interpreter"):
            raise ValueError(f"backend must be 'compiled' or 'interpreter', not {backend!r}")
        self.backend = backend
        self._prepared: dict[Any, _Prepared] = {}
        self._skeletons: dict[Any, Any] = {}

    def prepare(
        self, inputs: Sequence[Node], outputs: Sequence[Node], writes: Mapping[Node, Node] | None = None
    ) -> Executable:
        """`inputs` lists every `Input` that the graph reads or writes, and may list more."""
        executable = Executable(list(inputs), outputs, writes or {})
        if self.backend == "interpreter":
            ir.verify(executable.roots)
            return executable
        roots, pieces = executable.roots, executable.pieces
        structure = structure_of(inputs, [*roots, *[piece.target for piece in pieces]])
        prepared = self._prepare(structure, roots, pieces)
        if not prepared.factory:
            executable.is_too_large = True
            return executable
        numbers = structure.numbers
        parameters = [np.array(numbers[use].value) for use in sorted(prepared.changing)]
        run = prepared.factory(_Reference(structure.inputs, roots).explain_failure, *parameters)
        if len(structure.inputs) < len(inputs):
            run = functools.partial(_on_some, run, [inputs.index(node) for node in structure.inputs])
        executable.run = run
        executable.replan = functools.partial(_tracked_plan, structure, roots, pieces, prepared)
        return executable

    def _prepare(self, structure: Structure, roots: list[Node], writes: list[Write]) -> _Prepared:
        key = (structure.key, *[(write.starts, write.steps) for write in writes])
        numbers = [number.data for number in structure.numbers]
        known, changing = self._prepared.get(key), frozenset[int]()
        if known:
            changing = known.changing | {
                use for use, pair in enumerate(zip(numbers, known.numbers)) if pair[0] != pair[1]
            }
            if changing == known.changing:
                return known
        counters["plans"] += 1
        ir.verify(roots)
        is_settled = self._skeletons.setdefault(structure.skeleton, structure.offsets) == structure.offsets
        is_settled &= len(structure.order) < _REPETITIVE_NODES
        target, factory = compiler.Target(machine.vector_bytes(), machine.has_fma(), is_settled), None
        if len(structure.order) <= MOST_NODES and all(x.ndim <= MOST_AXES for x in structure.order):
            parameters, new = generalised(structure, changing)
            writes = [write._replace(target=new[write.target]) for write in writes]
            plan = compiler.plan([new[root] for root in roots], target, writes)
            sources = {step.source for step in plan.steps if isinstance(step, compiler.Kernel)}
            earned = min(sum([node.size for node in structure.order]) // _ELEMENTS_A_LINE, 7 * MOST_SOURCE_LINES)
            if sum(source.count("\n") for source in sources) <= MOST_SOURCE_LINES + earned:
                factory = program.assemble(plan, [new[node] for node in structure.inputs], parameters, writes)
        self._prepared[key] = prepared = _Prepared(numbers, changing, target, factory)
        for memory in (self._prepared, self._skeletons):
            for oldest in list(memory)[:-_PLANS_KEPT]:
                memory.pop(oldest, None)
        return prepared


def _on_some(run: program.Run, places: list[int], *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    return run(*[arrays[place] for place in places])


def _tracked_plan(
    structure: Structure, roots: list[Node], writes: list[Write], prepared: _Prepared
) -> tuple[compiler.Plan, dict[Node, Node]]:
    """The plan again, since keeping each one for the sake of `explain` would cost memory."""
    new = generalised(structure, prepared.changing)[1]
    writes = [write._replace(target=new[write.target]) for write in writes]
    plan = compiler.plan([new[root] for root in roots], prepared.target, writes, track=True)
    return plan, {old: plan.became[node] for old, node in new.items() if node in plan.became}
