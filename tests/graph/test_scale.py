"""Deep graphs, and memory over many runs."""

import gc
import tracemalloc

import numpy as np

import jitgraph as tf
from jitgraph.graph import session as sessions
from jitgraph.graph import stages


def test_a_deep_chain_needs_no_recursion():
    x = y = tf.placeholder(tf.int32, [None])
    for _ in range(3000):
        y = y + 1
    assert tf.Session().run(y, {x: [1, 2]}).tolist() == [3001, 3002]


def test_a_deep_chain_of_ordered_writes():
    v = last = tf.Variable(0)
    for _ in range(2000):
        with tf.control_dependencies([last]):
            last = tf.assign(v, v + 1)
    with tf.Session(backend="interpreter") as session:
        v.load(0)
        assert session.run(last) == 2000


def test_a_shared_shape_expression_is_not_expanded():
    length = tf.constant(1)
    for _ in range(50):
        length = tf.reduce_prod([length] * 100)
    assert tf.Session(backend="interpreter").run(tf.zeros([length])).shape == (1,)


def growth(work, rounds):
    """The bytes that a second batch of rounds adds to what a first one left."""
    tracemalloc.start()
    try:
        sizes = []
        for batch in (range(rounds), range(rounds, 2 * rounds)):
            for number in batch:
                work(number)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
        return sizes[1] - sizes[0]
    finally:
        tracemalloc.stop()


def test_memory_is_flat_over_shapes_and_fetches(monkeypatch):
    monkeypatch.setattr(stages, "SIGNATURES_KEPT", 4)
    monkeypatch.setattr(sessions, "REQUESTS_KEPT", 4)
    x = tf.placeholder(tf.float32, [None])
    parts, session = [x * number for number in range(200)], tf.Session(backend="interpreter")
    assert growth(lambda number: session.run(parts[0], {x: np.ones(number, "f")}), 100) < 30_000
    assert growth(lambda number: session.run(parts[number], {x: [1]}), 100) < 30_000


def test_memory_is_flat_over_dropped_variables():
    assert growth(lambda _: tf.Variable(np.zeros(1000), name="v").assign_add(np.ones(1000)), 200) < 50_000


def test_a_run_drops_what_its_later_stages_do_not_need():
    x = y = tf.placeholder(tf.float64)
    for _ in range(20):
        y = tf.py_func(np.negative, [y], tf.float64)
    data = np.ones(100_000)
    tracemalloc.start()
    try:
        tf.Session().run(y, {x: data})
        assert tracemalloc.get_traced_memory()[1] < 6 * data.nbytes
    finally:
        tracemalloc.stop()
