"""Branches and loops. Each branch or body is a block, which is compiled on its own and driven from Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, nest, shapes
from jitgraph.graph.building import as_tensor, either_name, integers, is_symbolic, name_functions
from jitgraph.graph.dataflow import needed
from jitgraph.graph.graphs import Graph
from jitgraph.graph.ops import constant, convert_to_tensor, identity
from jitgraph.graph.tensors import (
    Block,
    Compute,
    Control,
    Operation,
    Placeholder,
    Read,
    Results,
    Storage,
    Tensor,
    graph_of,
)

BlockCall = Callable[..., list[np.ndarray]]

_LENGTHS = "the lengths of elems"


def _result(value: Any, dtype: Any = None) -> Tensor:
    if value is None:
        raise ValueError("a branch or a loop's body must return a value, not None")
    if isinstance(value, Operation):
        with value.graph.control_dependencies([value]):
            return constant(True)
    return convert_to_tensor(value, None if is_symbolic(value) else dtype)


def _build(graph: Graph, parameters: Results, function: Callable[[list[Tensor]], Iterable[Tensor]]) -> Block:
    """The block of the operations that `function` builds."""
    block = Block(graph.building.block)
    with graph.as_default(), graph.building.changed(block=block, control_inputs=()):
        block.parameters = [Placeholder(*parameter).place("parameter").outputs[0] for parameter in parameters]
        block.results = [identity(result, "result") for result in function(list(block.parameters))]
    return block


def _control(
    type: str,
    graph: Graph,
    blocks: Sequence[Block],
    inputs: Sequence[Tensor],
    results: Results,
    drive: Compute,
    name: str,
) -> list[Tensor]:
    """The operation that calls `blocks`. It waits for everything outside them that they use or wait for."""
    ops = [op for block in blocks for op in needed(block.results, (), block)]
    captured = list(dict.fromkeys(x for op in ops for x in op.inputs if x.op.block is not op.block))
    awaited = dict.fromkeys(other for op in ops for other in op.control_inputs if other.block is not op.block)
    with graph.control_dependencies(awaited):
        supplied = captured
        if any(isinstance(x.op, Storage) for x in captured):
            # The blocks see the variables as they are after everything else that the operation waits for.
            start = Operation("NoOp", [*inputs, *captured], []).place(f"{name}start/", graph)
            with graph.control_dependencies([start]):
                supplied = [
                    Read(x.op).place(f"{name}read/").outputs[0] if isinstance(x.op, Storage) else x for x in captured
                ]
        op = Control(type, [*inputs, *supplied], results, drive, on_host=True)
        op.blocks, op.captured = blocks, captured
        op.writes = list(dict.fromkeys(storage for inner in ops for storage in inner.writes))
        return list(op.place(name, graph).outputs)


def _switch(type: str, inputs: list[Tensor], choose: Compute, branches: Sequence[Any], strict: bool, name: str) -> Any:
    """Run the one of `branches` whose number `choose` gives for the values of `inputs`."""
    graph, returned = graph_of(inputs), list[Any]()

    def build(branch: Callable[[], Any]) -> Block:
        if not callable(branch):
            raise TypeError(f"a branch must be a function that builds its operations, such as a lambda, not {branch!r}")

        def results(parameters: list[Tensor]) -> Iterable[Tensor]:
            value = branch()
            returned.append(value[0] if not strict and isinstance(value, (list, tuple)) and len(value) == 1 else value)
            return map(_result, nest.flatten_like(returned[0], returned[-1]))

        return _build(graph, [], results)

    with graph.name_scope(name) as scope:
        blocks, results = [build(branch) for branch in branches], []
    for options in zip(*[block.results for block in blocks]):
        if len({option.dtype for option in options}) > 1:
            raise ValueError(f"the branches must give one dtype, not {' and '.join(x.dtype.name for x in options)}")
        results.append((options[0].dtype, shapes.either(*[option.static for option in options])))
    outputs = _control(type, graph, blocks, inputs, results, lambda calls, *values: calls[choose(*values)](), scope)
    return nest.refill(returned[0], outputs)


def _check_condition(shape: shapes.Static) -> None:
    if shapes.size(shape) not in (1, None):
        remedy = "use tf.reduce_all or tf.where"
        raise ValueError(f"a condition must be one boolean, not of shape {shapes.show(shape)}; {remedy}")


def _predicate(value: Any) -> Tensor:
    predicate = as_tensor(value, dtypes.bool)
    _check_condition(predicate.static)
    return predicate


def _guard(value: Any) -> Tensor:
    """The predicate of a branch. A Python bool is most likely `x == 1`, which would always take the same branch."""
    if isinstance(value, bool):
        remedy = "compare tensors with tf.equal or tf.not_equal, or use Python's `if`"
        raise TypeError(f"a branch needs a tensor as its condition, not Python's {value}; {remedy}")
    return _predicate(value)


def _holds(flag: np.ndarray) -> bool:
    if flag.ndim:
        _check_condition(flag.shape)
    return flag.item()


def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """What `true_fn` built if `pred` is true, otherwise what `false_fn` built. Only that branch runs."""
    branches = [either_name(true_fn, fn1), either_name(false_fn, fn2)]
    return _switch("If", [_guard(pred)], lambda flag: 0 if _holds(flag) else 1, branches, strict, name or "cond")


def case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The branch of the first true predicate, or failing that `default`."""
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)

    def choose(*flags: np.ndarray) -> int:
        true = [index for index, flag in enumerate(flags) if _holds(flag)]
        if (exclusive and len(true) > 1) or (default is None and not true):
            raise ValueError(f"exactly one predicate must be true, but {len(true)} are")
        return true[0] if true else len(flags)

    branches = [branch for _, branch in pairs] + ([] if default is None else [default])
    return _switch("Case", [_guard(predicate) for predicate, _ in pairs], choose, branches, strict, name)


def _kept_shapes(state: Sequence[Tensor], invariants: Results) -> Sequence[Tensor]:
    for value, (dtype, shape) in zip(state, invariants):
        if value.dtype is not dtype:
            raise TypeError(f"a loop variable starts as {dtype.name}, but the body makes it {value.dtype.name}")
        if not shapes.compatible(shape, value.static):
            change = f"a loop variable must keep the shape {shapes.show(shape)}, but it has {value.shape}"
            raise ValueError(f"{change}; pass shape_invariants with None for each length that may change")
    return state


def _advance(model: Any, value: Any, invariants: Results) -> Sequence[Tensor]:
    """The next state of a loop, from what its body returned. A shape that is not known now is checked on each run."""
    state = [_result(item, dtype) for item, (dtype, _) in zip(nest.flatten_like(model, value), invariants)]
    state = [identity(x, "next") for x in _kept_shapes(state, invariants)]
    for x, (_, shape) in zip(state, invariants):
        x.set_shape(shape)
    return state


def _invariants(model: Any, given: Any) -> list[shapes.Static]:
    if isinstance(model, dict):
        return [shape for key in model for shape in _invariants(model[key], given[key])]
    if isinstance(model, (list, tuple)):
        if not isinstance(given, (list, tuple)) or len(given) != len(model):
            raise ValueError(f"shape_invariants must have a shape for each of {len(model)} loop variables, not {given}")
        return [shape for pair in zip(model, given) for shape in _invariants(*pair)]
    return [shapes.as_static(given)]


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)`. Iterations run in order."""
    if not isinstance(loop_vars, (list, tuple)) or not loop_vars:
        raise TypeError("loop_vars must be a list or tuple with at least one value")
    start = [as_tensor(value) for value in nest.flatten(loop_vars)]
    statics = [x.static for x in start] if shape_invariants is None else _invariants(loop_vars, shape_invariants)
    invariants = [(x.dtype, shape) for x, shape in zip(start, statics)]
    limit, returned = integers(-1 if maximum_iterations is None else maximum_iterations), []

    def step(state: list[Tensor]) -> Sequence[Tensor]:
        value = body(*nest.refill(loop_vars, state))
        is_bare = len(loop_vars) == 1 and not (isinstance(value, (list, tuple)) and len(value) == 1)
        returned.append([value] if is_bare else value)
        return _advance(loop_vars, returned[0], invariants)

    def drive(calls: Sequence[BlockCall], limit: np.ndarray, *start: np.ndarray) -> list[np.ndarray]:
        (test, advance), state = calls, list(start)
        for _ in itertools.count() if maximum_iterations is None else range(limit):
            if not _holds(*test(*state)):
                break
            state = advance(*state)
        return state

    graph = graph_of(_kept_shapes(start, invariants))
    with graph.name_scope(name or "while") as scope:
        test = _build(graph, invariants, lambda state: [_predicate(cond(*nest.refill(loop_vars, state)))])
        blocks = [test, _build(graph, invariants, step)]
    outputs = _control("While", graph, blocks, [limit, *start], invariants, drive, scope)
    result = nest.refill(loop_vars, outputs)
    if return_same_structure:
        return result
    if len(result) == 1:
        return result[0]
    # As in TensorFlow, it is the body that chooses between a list and a tuple.
    return type(returned[0])(result) if {type(result), type(returned[0])} <= {list, tuple} else result


class _Rows:
    """The nested tensors that `map_fn`, `scan` and the folds go through, a row of each at a time."""

    def __init__(self, elems: Any) -> None:
        self.model = elems if is_symbolic(elems) or isinstance(elems, (tuple, dict)) else as_tensor(elems)
        self.tensors = [as_tensor(value) for value in nest.flatten(self.model)]
        self.count = shapes.common_length([shapes.length_of(x.static, 0) for x in self.tensors], _LENGTHS)
        self.parameters = [(x.dtype, shapes.splice(x.static, 0)) for x in self.tensors]

    def of(self, arrays: Sequence[np.ndarray], reverse: bool = False) -> Iterator[list[np.ndarray]]:
        if len(arrays) > 1:
            shapes.common_length(map(len, arrays), _LENGTHS)
        indices = range(len(arrays[0]))
        return ([array[index, ...] for array in arrays] for index in (reversed(indices) if reverse else indices))

    def stacked(self, block: Block) -> Results:
        """The types of the results of `block` for every row."""
        return [(x.dtype, shapes.insert(x.static, 0, self.count)) for x in block.results]


def _stack(history: Sequence[Sequence[np.ndarray]], block: Block) -> list[np.ndarray]:
    if not history:
        return [np.zeros([0, *[length or 0 for length in x.static or ()]]) for x in block.results]
    try:
        return [np.stack(column) for column in zip(*history)]
    except ValueError:
        shown = " and ".join(dict.fromkeys(", ".join(str(x.shape) for x in row) for row in history))
        raise ValueError(f"every row must give results of the same shapes, not {shown}; pad them") from None


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """The stacked results of `fn` on each row of `elems`. Their dtype is whatever `fn` gives."""
    rows, returned = _Rows(elems), []

    def step(row: list[Tensor]) -> Iterable[Tensor]:
        returned.append(fn(nest.refill(rows.model, row)))
        return map(_result, nest.flatten(returned[0]))

    def drive(calls: Sequence[BlockCall], *arrays: np.ndarray) -> list[np.ndarray]:
        return _stack([calls[0](*row) for row in rows.of(arrays)], block)

    graph = graph_of(rows.tensors)
    with graph.name_scope(name or "map") as scope:
        block = _build(graph, rows.parameters, step)
    return nest.refill(returned[0], _control("Map", graph, [block], rows.tensors, rows.stacked(block), drive, scope))


def _accumulate(type: str, fn: Callable[..., Any], elems: Any, initializer: Any, reverse: bool, name: str) -> Any:
    """Replace a state by `fn(state, row)` for each row. A "Scan" gives every state, and a "Fold" the last."""
    rows, is_scan = _Rows(elems), type == "Scan"
    model = rows.model if initializer is None else initializer
    start = [] if initializer is None else [as_tensor(value) for value in nest.flatten(initializer)]
    invariants = [(x.dtype, x.static) for x in start] or rows.parameters

    def step(parameters: list[Tensor]) -> Iterable[Tensor]:
        state, row = parameters[: len(invariants)], parameters[len(invariants) :]
        return _advance(model, fn(nest.refill(model, state), nest.refill(rows.model, row)), invariants)

    def drive(calls: Sequence[BlockCall], *arrays: np.ndarray) -> list[np.ndarray]:
        state, history = list(arrays[: len(start)]), []
        for row in rows.of(arrays[len(start) :], reverse):
            state = calls[0](*state, *row) if state else row
            if is_scan:
                history.append(state)
        if is_scan:
            return _stack(history[::-1] if reverse else history, block)
        if not state:
            raise ValueError("an empty sequence needs an initializer")
        return state

    graph = graph_of([*start, *rows.tensors])
    with graph.name_scope(name) as scope:
        block = _build(graph, [*invariants, *rows.parameters], step)
    results = rows.stacked(block) if is_scan else [(x.dtype, x.static) for x in block.results]
    return nest.refill(model, _control(type, graph, [block], [*start, *rows.tensors], results, drive, scope))


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value that `fn(accumulated, row)` takes, starting from `initializer` or the first row."""
    return _accumulate("Scan", fn, elems, initializer, reverse, name or "scan")


def _folding(default_name: str, reverse: bool) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        """The last value that `fn(accumulated, row)` takes, starting from `initializer` or the first row taken."""
        return _accumulate("Fold", fn, elems, initializer, reverse, name or default_name)

    return fold


foldl = _folding("foldl", reverse=False)
foldr = _folding("foldr", reverse=True)

name_functions(globals())
