"""Operations in the forms that the recorded TensorFlow programs do not cover."""

import pickle

import numpy as np
import pytest

import jitgraph as tf


@pytest.mark.parametrize(
    ("build", "want"),
    [
        (lambda: tf.reverse([[1, 2], [3, 4]], [tf.constant(1)]), [[2, 1], [4, 3]]),
        (lambda: tf.tensordot([[1, 2]], [[3, 4]], [1, 1]), [[11]]),
        (lambda: tf.dtypes.cast([1.5], tf.dtypes.int32), [1]),
        (lambda: tf.debugging.is_nan([np.nan, 0.0]), [True, False]),
        (lambda: tf.math.softsign(1.0), 0.5),
        (lambda: tf.scan(tf.add, [1, 2, 3], reverse=True), [6, 5, 3]),
        (lambda: tf.scan(tf.add, np.zeros((0, 2), "i")), []),
        (lambda: tf.foldr(tf.subtract, [1, 2, 10]), 7),
    ],
)
def test_value(build, want):
    assert tf.Session(backend="interpreter").run(build()).tolist() == want


@pytest.mark.parametrize("name", ["subtract", "reduce_sum", "random_normal", "assert_equal", "scatter_add", "nn.relu"])
def test_a_function_from_a_table_has_its_name(name):
    function = eval(f"tf.{name}")
    assert function.__name__ == name.removeprefix("nn.") and pickle.loads(pickle.dumps(function)) is function


def test_dropout_that_is_switched_off_does_not_split_a_run():
    x = tf.placeholder(tf.float32, [None])
    y, session = tf.layers.dropout(x * 2, training=False) + 1, tf.Session()
    (executable,) = session.explain(y, {x: np.ones(50)}).executables
    assert len(executable.kernels()) == 1 and session.run(y, {x: np.ones(50)}).tolist() == [3] * 50
    assert set(session.run(tf.layers.dropout(x, seed=1, training=True), {x: np.ones(50)})) == {0, 2}
