"""A plan as one straight-line Python function, which allocates buffers and launches kernels.

def run(v0):
    v1 = empty(c0, c1)
    if c2(v0, v1): fail(v0)
    return (v1,)
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitgraph.compiler import HandOver, Kernel, Plan
from jitgraph.compiler.loops import Buffer
from jitgraph.compiler.lower import held_by
from jitgraph.interpreter import RunFailed, evaluate
from jitgraph.ir import Node, nodes
from jitgraph.runtime import pool
from jitgraph.runtime.kernels import address_of

# In the compiler's units of work, of which a core does some 200 in a nanosecond.
_WORTH_THE_GIL = 400_000
_WORTH_A_THREAD = 1_000_000
_WORTH_A_STRIP = 400_000
_BETWEEN_INTERRUPTS = 4_000_000_000
_STRIP_PER_WARM_UP = 12

allocate = np.empty

Run = Callable[..., tuple[np.ndarray, ...]]


class CheckFailed(Exception):
    """A kernel met bad data. It does not know where: the interpreter finds that out."""


def assemble(plan: Plan, inputs: Sequence[Node], targets: Sequence[tuple[Node, Any]]) -> Callable[..., Run]:
    """A factory that takes a failure handler and values for the last few inputs, and gives a function of the others.

    The last roots of the plan are not returned, but stored into `targets`: each an input and an index into it.
    """
    return _Assembler(plan, inputs).factory(targets)


def _launch(kernel: Kernel) -> Callable[..., bool]:
    address, work = address_of(kernel.source), max(kernel.work, 1)
    least_strip = max(_WORTH_A_STRIP * kernel.units // work, _STRIP_PER_WARM_UP * kernel.warm_up, 1)
    seats = 0 if work < _WORTH_THE_GIL else max(min(work // _WORTH_A_THREAD, kernel.units), 1)
    # Python handles an interrupt only between launches, so a long kernel gets several.
    span = max(_BETWEEN_INTERRUPTS * kernel.units // work, 2 * least_strip, min(seats, 16))
    parts = [
        pool.launcher(
            address,
            range(first, min(first + span, kernel.units)),
            least_strip,
            seats,
            kernel.scratch_bytes,
            kernel.numbers,
        )
        for first in range(0, kernel.units, span)
    ]
    if seats <= 1 and len(parts) == 1:
        return parts[0]
    staff = pool.pool().staff

    def launch(*arrays: np.ndarray) -> bool:
        staff()
        return any(part(*arrays) for part in parts)

    return launch


def _by_numpy(node: Node, *operands: Any) -> Any:
    with np.errstate(all="ignore"):
        return evaluate(node, *operands)


def owned(value: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """`value`, copied unless it is a fresh C-contiguous array already."""
    is_fresh = value.flags.c_contiguous and value.flags.writeable
    is_fresh = is_fresh and not any(np.may_share_memory(value, other) for other in others)
    return value if is_fresh else np.array(value, order="C")


@functools.lru_cache(maxsize=512)
def _code(source: str) -> Any:
    return compile(source, "<jitgraph plan>", "exec")


class _Assembler:
    def __init__(self, plan: Plan, inputs: Sequence[Node]) -> None:
        self.plan, self.inputs = plan, inputs
        self.namespace: dict[str, Any] = {"empty": allocate, "packed": np.ascontiguousarray, "owned": owned}
        self.names: dict[Node | Buffer, str] = {node: f"v{slot}" for slot, node in enumerate(inputs)}
        self.lines: list[tuple[str, list[str]]] = []  # with the values that each mentions
        self.allocated: dict[Node, tuple[int, ...]] = {}
        self.result_shapes = {held_by(root): root.shape for root in plan.roots}

    def constant(self, value: Any) -> str:
        name = f"c{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def assign(self, key: Node | Buffer, expression: str, reads: list[str]) -> str:
        name = self.names[key] = f"v{len(self.inputs) + len(self.lines)}"
        self.lines.append((f"{name} = {expression}", [name, *reads]))
        return name

    def value(self, node: Node, shape: tuple[int, ...] | None = None) -> tuple[str, str]:
        """The name that holds a node, and an expression for it as an array of `shape`, by default its own."""
        if node not in self.names:
            self.names[node] = self.constant(evaluate(node))
        name, shape = self.names[node], node.shape if shape is None else shape
        return name, name if self.allocated.get(
            node, node.shape
        ) == shape else f"{name}.reshape({self.constant(shape)})"

    def array(self, buffer: Buffer) -> str:
        node, key = buffer.node, buffer if buffer.strides is None else buffer.node
        if key not in self.names and (node.operands or key is buffer):
            shape = (self.plan.layouts[buffer].size,) if key is buffer else self.result_shapes.get(node, node.shape)
            if key is node:
                self.allocated[node] = shape
            return self.assign(key, f"empty({self.constant(shape)}, {self.constant(node.dtype)})", [])
        name = self.names[key] if key is buffer else self.value(node)[0]
        if key is node and node.operands and node not in self.allocated and buffer not in self.names:
            return self.assign(buffer, f"packed({name})", [name])  # NumPy made it, in a layout of its own choosing
        return self.names.get(buffer, name)

    def factory(self, targets: Sequence[tuple[Node, Any]]) -> Callable[..., Run]:
        for step in self.plan.steps:
            if isinstance(step, HandOver):
                operands = [self.value(operand) for operand in step.node.operands]
                function = self.constant(functools.partial(_by_numpy, step.node))
                self.assign(
                    step.node, f"{function}({', '.join(text for _, text in operands)})", [n for n, _ in operands]
                )
            else:
                arrays = [self.array(buffer) for buffer in step.buffers]
                launch = f"{self.constant(_launch(step))}({', '.join(arrays)})"
                self.lines.append((f"if {launch}: raise CheckFailed" if step.can_fail else launch, arrays))
        results: list[str] = []
        returned = set()
        for root in self.plan.roots:
            name, text = self.value(held_by(root), root.shape)
            if held_by(root) not in self.allocated or name in returned:
                others = [f"v{slot}" for slot in range(len(self.inputs))] + results
                text = f"owned({text}, {', '.join(others)})"
                name = self.assign(Buffer(root, root.shape), text, [name, *others])
            elif text != name:
                returned.add(name)
                name = self.assign(Buffer(root, root.shape), text, [name])
            returned.add(name)
            results.append(name)
        return self._define(results, targets)

    def _define(self, results: list[str], targets: Sequence[tuple[Node, Any]]) -> Callable[..., Run]:
        parameters = [f"v{slot}" for slot in range(len(self.inputs))]
        last_use = {name: number for number, (_, names) in enumerate(self.lines) for name in names}
        body = []
        for number, (line, names) in enumerate(self.lines):
            finished = {name for name in names if last_use[name] == number and name[0] == "v"} - {*results, *parameters}
            body += [line] + [f"del {', '.join(sorted(finished))}"] * bool(finished)
        kept = len(results) - len(targets)
        stores = [
            f"{self.names[target]}[{self.constant(where)}] = {name}"
            for (target, where), name in zip(targets, results[kept:])
        ]
        given = [name for name, node in zip(parameters, self.inputs) if node.slot >= 0]  # type: ignore[attr-defined]
        lines = [
            f"def factory({', '.join(['explain_failure', *parameters[len(given) :]])}):",
            f"    def run({', '.join(given)}):",
            "        try:",
            *[f"            {line}" for line in body or ["pass"]],
            "        except (CheckFailed, RunFailed) as failure:",
            f"            explain_failure({', '.join(['failure', *given])})",
            *[f"        {line}" for line in stores],
            f"        return ({''.join(name + ', ' for name in results[:kept])})",
            "    return run",
        ]
        self.namespace |= {"CheckFailed": CheckFailed, "RunFailed": RunFailed}
        exec(_code("\n".join(lines)), self.namespace)
        return self.namespace.pop("factory")
