"""One loop nest as source.

The last vector of a row overlaps the one before it, so that no loop needs a remainder and no access passes the end.
"""

from __future__ import annotations

from jitgraph.compiler.accesses import Statements
from jitgraph.compiler.folds import Fold
from jitgraph.compiler.index import Variable


def indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]


def for_loop(counter: str, start: str, stop: str, step: int, body: list[str]) -> list[str]:
    return [f"for {counter} in range({start}, {stop}{f', {step}' * (step > 1)}):", *indented(body)]


def write_nest(statements: Statements, is_chunked: bool) -> list[str]:
    """If `is_chunked`, the lanes cover only vectors `top` to `bottom` of their row."""
    loop, loops = statements.nest.loop, list(statements.depth)
    folds = [Fold(store, statements) for store in loop.stores] if loop.reducing else []
    values = [fold.result for fold in folds] or [statements.stored(store.value) for store in loop.stores]
    overlap = skew = ""
    if any(store.access.buffer.is_argument for store in loop.stores):
        # Writing in place: every load comes before any store, and no lane may be computed twice.
        values = [statements.bind(statements.value(store.value)) for store in loop.stores]
        overlap = statements.overlap if statements.nest.lanes > 1 else ""
    elif not is_chunked:
        skew = statements.skew(loop.stores[0].access)
    stores = [statements.store(store.access, value, overlap) for store, value in zip(loop.stores, values) if value]

    kept = len([variable for variable in loops if variable not in loop.reducing])
    body = [line for fold in folds for line in fold.step]
    for level in range(len(loops), -1, -1):
        if level == kept:
            body = [line for fold in folds for line in fold.start] + body + [line for lines in stores for line in lines]
        body = statements.levels[level] + body
        if level:
            body = _loop(statements, loops[level - 1], body, folds if level == len(loops) else [], is_chunked, skew)
    return body


def _loop(
    statements: Statements, variable: Variable, body: list[str], folds: list[Fold], is_chunked: bool, skew: str
) -> list[str]:
    loop, signature = statements.nest.loop, statements.signature
    name, extent = statements.names[variable], signature.extent(variable)
    step = statements.nest.lanes if variable is loop.lane else 1
    counter = place = f"{name}_step" if step > 1 else name
    start, stop, before = "0", extent, []
    if is_chunked and variable is loop.lane:
        start, stop = f"{step} * top", "stop"
        before.append(f"stop = {step} * bottom if {step} * (bottom + 1) <= {extent} else {extent}")
    elif skew and step > 1:
        start, place = f"-{skew}", f"max({counter}, 0)"
    elif loop.block and variable is loop.block.variable:
        size = signature.integer("block", loop.block.size)
        start, stop = f"{size} * {statements.names[loop.block.run]}", signature.fresh("stop")
        before.append(f"{stop} = {start} + {size} if {start} + 2 * {size} <= {extent} else {extent}")
        extent = stop
    if step > 1:
        body = [f"{name} = min({place}, {extent} - {step})", *body]
    cascades = [fold for fold in folds if len(fold.parts) > 1]
    for level in range(len(cascades[0].parts) - 1 if cascades else 0, 0, -1):
        run, span = f"{name}_run{level}", step * cascades[0].run
        body = [
            *[f"{fold.parts[level]} = {fold.identity}" for fold in cascades],
            *for_loop(counter, run, f"min({run} + {span}, {stop})", step, body),
            *[f"{fold.parts[level - 1]} = {fold.parts[level - 1]} + {fold.parts[level]}" for fold in cascades],
        ]
        counter, step = run, span
    return before + for_loop(counter, start, stop, step, body)
