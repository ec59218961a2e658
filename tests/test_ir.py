import gc
import pickle

import numpy as np
import pytest

from jitgraph import ir
from jitgraph.interpreter import Interpreter, RunFailed
from jitgraph.ir import build, nodes

X = build.input(0, (4, 6), "f4")


def test_equal_expressions_are_one_node():
    assert build.apply("add", X, X) is build.apply("add", X, X)


def test_a_pickled_node_is_interned_again():
    total = build.reduce("add", X, [1])
    assert pickle.loads(pickle.dumps(total)) is total


def test_constants_are_told_apart_by_dtype_and_bits():
    assert len({build.constant(value) for value in (0.0, -0.0, 0, False, np.float32(0))}) == 5


def test_the_printer_shows_only_what_is_needed():
    build.apply("negative", X)
    doubled = build.apply("multiply", X, build.full(X.shape, 2, "f4"))
    assert ir.show([build.reduce("add", doubled, [1])]).splitlines() == [
        "%0 = input slot=0 strides=(24, 4) : float32[4, 6]",
        "%1 = multiply %0 2.0 : float32[4, 6]",
        "%2 = reduce add %1 axes=(1,) : float32[4, 1]",
        "return %2",
    ]


@pytest.mark.parametrize(
    "node",
    [
        build.slice(X, (2, 0), (1, 1), (3, 6)),
        build.slice(X, (0, 2), (1, -1), (4, 4)),
        build.reshape(X, (5, 5)),
        build.broadcast(X, (8, 6)),
        build.window(X, 1, 7),
        build.pad(X, 0, 1, 1, "constant"),
        build.apply("add", X, build.transpose(X, (1, 0))),
        build.apply("add", X, build.cast(X, "f8")),
        build.concat([X, build.transpose(X, (1, 0))], 0),
        build.update(X, build.slice_axis(X, 0, 0, 2), (3, 0), (1, 1)),
        build.gather(X, [X]),
        build.reduce("argmin", X, [0, 1]),
        build.matmul(X, X),
        build.check(X, X, ValueError, "no"),
    ],
    ids=repr,
)
def test_the_verifier_refuses(node):
    with pytest.raises(ir.InvalidGraph):
        ir.verify([node])


def test_reading_back_a_write_needs_no_copy():
    row = build.input(1, (1, 6), "f4")
    written = build.update(X, row, (2, 0), (1, 1))
    assert build.slice_axis(written, 0, 2, 1) is row
    assert build.slice_axis(written, 0, 0, 2) is build.slice_axis(X, 0, 0, 2)


def test_a_deep_graph_is_walked_and_freed_without_recursion():
    gc.collect()
    before, node = len(nodes._interned), X
    for _ in range(100_000):
        node = build.apply("negative", node)
    ir.verify([node])
    assert (Interpreter([node])({X: np.ones(X.shape, "f4")})[0] == 1).all()
    del node
    assert len(nodes._interned) <= before


def test_a_failure_names_its_node():
    picked = build.gather(X, [build.constant([1, 4])])
    with pytest.raises(RunFailed) as failure:
        Interpreter([picked])({X: np.ones(X.shape, "f4")})
    assert failure.value.node is picked
    assert isinstance(failure.value.cause, IndexError)
