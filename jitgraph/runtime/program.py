"""A plan as one straight-line Python function, which allocates buffers and launches kernels.

def run(v0):
    v1 = empty(c0, c1)
    if c2(v0, v1): raise CheckFailed
    return (v1,)
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from jitgraph.compiler import HandOver, Kernel, Plan, Write
from jitgraph.compiler.loops import Buffer
from jitgraph.compiler.stages import held_by
from jitgraph.interpreter import RunFailed, evaluate, region
from jitgraph.ir import Node, Shape, nodes
from jitgraph.runtime import buffers
from jitgraph.runtime.launch import launch_of

Run = Callable[..., tuple[np.ndarray, ...]]

allocate = np.empty


class CheckFailed(Exception):
    """A kernel met bad data. It does not know where: the interpreter finds that out."""


def assemble(
    plan: Plan, inputs: Sequence[Node], parameters: Sequence[Node], writes: Sequence[Write]
) -> Callable[..., Run]:
    """A factory that takes a failure handler and the values of `parameters`, and gives a function of `inputs`."""
    assembler = _Assembler(plan, [*inputs, *parameters])
    for step in plan.steps:
        assembler.hand_over(step.node) if isinstance(step, HandOver) else assembler.launch(step)
    kept = len(plan.roots) - len(writes)
    results = [assembler.result(root) for root in plan.roots[:kept]]
    stores = []
    for (target, starts, steps), root in zip(writes, plan.roots[kept:]):
        if target not in plan.in_place:
            # NumPy copes with one overlapping assignment, but a second must not see the first.
            value = assembler.result(root, is_owned=len(writes) > 1 and not isinstance(root, nodes.Full))
            stores.append(
                f"{assembler.names[target]}[{assembler.constant(region(starts, steps, root.shape))}] = {value}"
            )
    given, fixed = ([assembler.names[node] for node in group] for group in (inputs, parameters))
    lines = [
        f"def factory({_listed(['explain_failure', *fixed])}):",
        f"    def run({_listed(given)}):",
        "        try:",
        *[f"            {line}" for line in assembler.body() or ["pass"]],
        "        except (CheckFailed, RunFailed) as failure:",
        f"            explain_failure(failure, {_listed(given)})",
        *[f"        {line}" for line in stores],
        f"        return ({_listed(results)})",
        "    return run",
    ]
    exec(_code("\n".join(lines)), assembler.namespace)
    return assembler.namespace.pop("factory")


def owned(value: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """`value`, copied unless it is a fresh C-contiguous array already."""
    is_fresh = value.flags.c_contiguous and value.flags.writeable
    is_fresh = is_fresh and not any(np.may_share_memory(value, other) for other in others)
    return value if is_fresh else np.array(value, order="C")


def _by_numpy(node: Node, *operands: Any) -> Any:
    with np.errstate(all="ignore"):
        if isinstance(node, nodes.Matmul) and buffers.is_large(node.shape, node.dtype) and not node.dtype.hasobject:
            return np.matmul(operands[0], operands[1], out=buffers.allocate_large(node.shape, node.dtype))
        return evaluate(node, *operands)


def _filler(node: nodes.Full) -> Callable[[], np.ndarray]:
    if any(node.data):
        return functools.partial(np.full, node.shape, node.value, node.dtype)
    return functools.partial(np.zeros, node.shape, node.dtype)  # fresh pages are zero already


def _listed(names: Iterable[str]) -> str:
    return "".join([f"{name}, " for name in names])


@functools.lru_cache(maxsize=512)
def _code(source: str) -> Any:
    return compile(source, "<jitgraph plan>", "exec")


class _Assembler:
    def __init__(self, plan: Plan, inputs: Sequence[Node]) -> None:
        self.plan = plan
        self.namespace: dict[str, Any] = {"CheckFailed": CheckFailed, "RunFailed": RunFailed, "owned": owned}
        self.namespace |= {"empty": allocate, "large": buffers.allocate_large, "contiguous": np.ascontiguousarray}
        self.names: dict[Hashable, str] = {node: f"v{slot}" for slot, node in enumerate(inputs)}
        self.visible = list(self.names.values())  # the arrays that the caller has, or will get
        self.lines: list[tuple[str, list[str]]] = []  # each with the values that it mentions
        self.allocated: dict[Node, Shape] = {}
        self.result_shapes = {held_by(root): root.shape for root in plan.roots}

    def constant(self, value: Any) -> str:
        name = f"c{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def assign(self, key: Hashable, expression: str, reads: Sequence[str] = ()) -> str:
        name = self.names[key] = f"t{len(self.lines)}"
        self.lines.append((f"{name} = {expression}", [name, *reads]))
        return name

    def value(self, node: Node, shape: Shape) -> str:
        """The name of a node's elements as an array of `shape`."""
        if node not in self.names:
            self.names[node] = self.constant(evaluate(node))
        name = self.names[node]
        if self.allocated.get(node, node.shape) == shape:
            return name
        return self.assign(None, f"{name}.reshape({self.constant(shape)})", [name])

    def hand_over(self, node: Node) -> None:
        operands = [self.value(operand, operand.shape) for operand in node.operands]
        self.assign(node, f"{self.constant(functools.partial(_by_numpy, node))}({_listed(operands)})", operands)

    def launch(self, kernel: Kernel) -> None:
        arrays = list(map(self._array, kernel.buffers))
        writes_arguments = kernel is self.plan.steps[-1] and self.plan.in_place
        call = f"{self.constant(launch_of(kernel, is_interruptible=not writes_arguments))}({_listed(arrays)})"
        self.lines.append((f"if {call}: raise CheckFailed" if kernel.can_fail else call, arrays))

    def _array(self, buffer: Buffer) -> str:
        node = buffer.node
        if buffer in self.names:
            return self.names[buffer]
        if buffer.is_temporary:
            return self._allocate(buffer, (self.plan.layouts[buffer].size,), node.dtype)
        if not node.operands:
            return self.value(node, node.shape)
        if node in self.names:  # NumPy made it, in a layout of its own choosing
            return self.assign(buffer, f"contiguous({self.names[node]})", [self.names[node]])
        self.allocated[node] = self.result_shapes.get(node, node.shape)
        self.names[node] = self._allocate(buffer, self.allocated[node], node.dtype)
        return self.names[node]

    def _allocate(self, buffer: Buffer, shape: Shape, dtype: np.dtype) -> str:
        function = "large" if buffers.is_large(shape, dtype) else "empty"
        return self.assign(buffer, f"{function}({self.constant(shape)}, {self.constant(dtype)})")

    def result(self, root: Node, is_owned: bool = True) -> str:
        if is_owned and isinstance(root, nodes.Full):
            self.visible.append(self.assign(None, f"{self.constant(_filler(root))}()"))
            return self.visible[-1]
        holder = held_by(root)
        name = self.value(holder, root.shape)
        if is_owned and (holder not in self.allocated or self.names[holder] in self.visible):
            name = self.assign(None, f"owned({name}, {_listed(self.visible)})", [name])
        self.visible += [name] + [self.names[holder]] * (holder in self.allocated)
        return name

    def body(self) -> list[str]:
        """The lines so far, with each temporary dropped after its last use."""
        last_use = {name: number for number, (_, names) in enumerate(self.lines) for name in names}
        body, visible = [], set(self.visible)
        for number, (line, names) in enumerate(self.lines):
            finished = {name for name in names if last_use[name] == number and name[0] == "t"} - visible
            body += [line] + [f"del {_listed(sorted(finished))}"] * bool(finished)
        return body
