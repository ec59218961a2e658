"""Running: what is cached, what is shared, and how a run fails."""

import pickle
import re
import subprocess
import sys
import types

import numpy as np
import pytest

import jitgraph as tf


def traces():
    return tf.stats()["traces"]


def test_a_run_is_one_fused_kernel():
    x = tf.placeholder(tf.float32, [None, 3])
    y = tf.nn.relu(tf.reverse(x, [0]) * 2 - 1)
    (executable,) = tf.Session().explain(y, {x: np.ones((50, 3))}).executables
    assert len(executable.kernels()) == 1


def test_only_a_new_signature_is_traced(backend):
    x = tf.placeholder(tf.float32, [None])
    y, session = x * 2, tf.Session()
    before = traces()
    for data in (np.ones(4, "f"), np.zeros(4, "f"), [1, 2, 3, 4], np.arange(8, dtype="f")[::2], np.ones(5, "f")):
        np.testing.assert_array_equal(session.run(y, {x: data}), np.multiply(data, 2))
    assert traces() - before == 3


def test_a_fed_offset_costs_no_new_plan(backend):
    start = tf.placeholder(tf.int32, [])
    y, session = tf.slice(np.arange(100, dtype="f"), [start], [4]) * 2, tf.Session()
    session.run(y, {start: 0})
    before = traces()
    assert [session.run(y, {start: i})[0] for i in range(50)] == list(range(0, 100, 2))
    assert traces() == before


def test_lengths_from_shapes_and_large_constants_do_not_split_a_run():
    x = tf.placeholder(tf.uint8, [None, 2])
    y = tf.reverse_sequence(x, [2] * 2000, 1)[: tf.shape(x)[0] // 2]
    assert "between kernels" not in str(tf.Session(backend="interpreter").explain(y, {x: np.ones((2000, 2))}))


def test_a_shape_is_traced_again_in_a_later_segment(backend):
    x = tf.placeholder(tf.float32, [None])
    doubled = x * 2
    count = tf.shape(doubled)[0]
    y = tf.reshape(doubled + tf.random_uniform([count], 0, 0), [1, count])
    np.testing.assert_array_equal(tf.Session().run(y, {x: [1, 2]}), [[2, 4]])


def test_initialising_compiles_nothing():
    script = """if True:
        import sys, jitgraph as tf
        a = tf.Variable(tf.truncated_normal([300, 200]))
        tf.Variable(tf.zeros([200])), tf.Variable(a), tf.get_variable("w", [5, 5])
        tf.Session().run(tf.global_variables_initializer())
        assert tf.stats()["compilations"] == tf.stats()["cache_hits"] == 0 and "numba" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_decorator_users_do_not_import_the_graph_api():
    script = "import sys, jitgraph; jitgraph.function, jitgraph.stats; assert 'jitgraph.graph' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_results_share_no_memory(backend):
    x, c, v = tf.placeholder(tf.float32), tf.constant([1.0, 2.0]), tf.Variable([0.0, 0.0])
    doubled, data, session = x * 2, np.ones(2, "f"), tf.Session()
    view = x[: tf.placeholder_with_default(2, []) + tf.cast(x[0] * 0, tf.int32)]
    fetches = [x, c, doubled, doubled, tf.assign(v, doubled), view, tf.cond(tf.constant(True), lambda: x, lambda: c)]
    for result in session.run(fetches, {x: data}):
        assert result.flags.c_contiguous and result[0] != -1
        result[:] = -1
    session.run(v)[:] = -1
    np.testing.assert_array_equal([data, *session.run([c, v])], [[1, 1], [1, 2], [2, 2]])


def line_after():
    return f"{re.escape(__file__)}:{sys._getframe(1).f_lineno + 1}"


def test_a_failure_in_a_kernel_names_its_operation(backend):
    x = tf.placeholder(tf.int32, [None])
    line = line_after()
    quotient = tf.floordiv(7, x + 1, name="ratio")
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"by zero\n.*'ratio', built at {line}") as caught:
        tf.Session().run(quotient * 2, {x: [3, -1]})
    assert caught.value.op is quotient.op
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_clash_of_shapes_names_its_operation(backend):
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    line = line_after()
    product = tf.matmul(a, b)
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"\(2, 3\) and \(2, 3\)\n.*{line}"):
        tf.Session().run(product, {a: np.ones((2, 3)), b: np.ones((2, 3))})


def test_a_false_static_shape_fails_the_run(backend):
    x = tf.placeholder(tf.float32)
    y = tf.identity(x)
    y.set_shape([2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\(2,\), but got \(3,\)"):
        tf.Session().run(y, {x: [1, 2, 3]})


@pytest.mark.parametrize("value", [2.7, 300, -1, None, "7", np.full(2, 0.5), [[1], [2, 3]], np.nan])
def test_a_feed_that_would_be_corrupted_is_refused_by_name(value):
    x = tf.placeholder(tf.uint8, name="pixels")
    with pytest.raises((TypeError, ValueError), match="pixels:0"):
        tf.Session().run(x, {x: value})


def test_a_result_in_the_place_of_a_fetch_is_explained():
    with pytest.raises(TypeError, match="overwrite the name"):
        tf.Session().run([np.float32(1)])


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("train.AdamOptimizer", "optimisers"),
        ("gradients", "Gradients"),
        ("nn.ctc_loss", "docs"),
        ("data", "feed"),
        ("image.decode_jpeg", "jitgraph.image"),
    ],
)
def test_a_missing_name_says_so(name, hint):
    with pytest.raises(AttributeError, match=f"does not support tf.{name}.*{hint}"):
        eval(f"tf.{name}")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_infinite_imaginary_part_leaves_the_real_part_alone(backend, dtype):
    y = tf.placeholder(dtype)
    z = tf.complex(1.0, y)
    assert tf.Session(backend=backend).run(z, {y: [[np.inf, 2]]}).tolist() == [[complex(1, np.inf), 1 + 2j]]
    assert tf.Session(backend=backend).run(z, {y: -np.inf}) == complex(1, -np.inf)


def test_any_name_is_safe_to_run(backend):
    name = "'\"\n\\):\x00 import os; ☃"
    x = tf.placeholder(tf.float32, name=name)
    tf.negative(x, name=name)
    assert tf.Session().run(f"{name}_1:0", {f"{name}:0": 2}) == -2


def test_names_stay_distinct():
    asked = ["a", "a_2", "a", "a", "a_1", "A", "a_3", "a/", "a_01"]
    names = [tf.no_op(name).name for name in asked]
    assert names[:4] == ["a", "a_2", "a_1", "a_3"] and len(set(names)) == len(asked)


def test_a_finalized_graph_runs_but_does_not_grow():
    v = tf.Variable(1)
    tf.get_default_graph().finalize()
    with tf.Session() as session:
        v.load(5)
        assert session.run(v) == 5
        with pytest.raises(RuntimeError, match="finalized"):
            v + 1


@pytest.mark.parametrize("method", ["run", "explain"])
def test_a_second_fetch_in_the_place_of_the_feeds_is_explained(method):
    with pytest.raises(TypeError, match=r"must be a dict, not Tensor; write run\(\[first, second\]"):
        getattr(tf.Session(), method)(tf.constant(1), tf.constant(2))


def test_any_mapping_can_feed():
    x = tf.placeholder(tf.int32)
    assert tf.Session().run(x, types.MappingProxyType({x: 3})) == 3


@pytest.mark.parametrize(("value", "remedy"), [([1, 2, 3], "a batch of one"), ([[1, 2]], "declare None")])
def test_a_feed_of_the_wrong_shape_names_its_placeholder(value, remedy):
    line = line_after()
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    with pytest.raises(ValueError, match=rf"'x:0' \(built at {line}\).*must have \(\?, 3\).*{remedy}"):
        tf.Session().run(x, {x: value})
