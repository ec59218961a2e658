"""Operations in the forms that the recorded TensorFlow programs do not cover."""

import pickle

import numpy as np
import pytest

import jitgraph as tf
from tests.graph.programs.common import started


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
        (lambda: tf.foldl(tf.subtract, [1, 2], 10, parallel_iterations=1, back_prop=False), 7),
        (lambda: tf.scan(tf.add, [1, 2], None, 1, False), [1, 3]),
        (lambda: tf.map_fn(tf.square, [1, 2], infer_shape=False), [1, 4]),
        (lambda: tf.stack([[1, 2], [3, 4]], tf.constant(1)), [[1, 3], [2, 4]]),
        (lambda: tf.unstack([[1, 2]], axis=tf.rank([0]))[1], [2]),
        (lambda: tf.one_hot([1], 2, axis=tf.constant(0)), [[0], [1]]),
        (lambda: tf.sort([[2], [1]], tf.constant(0)), [[1], [2]]),
        (lambda: tf.boolean_mask([[1, 2], [3, 4]], [False, True], axis=-1), [[2], [4]]),
        (lambda: tf.segment_sum([1, 2], np.uint8([255, 255]))[255], 3),
        (lambda: tf.count_nonzero([["a", ""]], 1, keep_dims=True), [[1]]),
        (lambda: tf.eye(1, batch_shape=tf.constant([2])), [[[1]], [[1]]]),
        (lambda: tf.expand_dims([1, 2], [1]), [[1], [2]]),
        (lambda: tf.decode_raw([b"\1\0", b"\0\2"], tf.int16, little_endian=False), [[256], [2]]),
        (lambda: tf.decode_raw(np.zeros(0, object), tf.uint8), []),
        (lambda: tf.image.convert_image_dtype(np.uint16([65535, 32768]), tf.float16), [1, 0.5]),
        (lambda: tf.image.convert_image_dtype(np.float16([1, 0.5]), tf.uint16), [65535, 32767]),
        (lambda: tf.unique([7, 7, 5]).idx, [0, 0, 1]),
        (lambda: tf.nn.bias_add([[1]], [2], "NHWC"), [[3]]),
        (lambda: tf.nn.conv1d(tf.ones([1, 4, 1]), tf.ones([2, 1, 1]), 2, "VALID", data_format="NWC"), [[[2], [2]]]),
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


def test_a_scatter_spreads_a_single_number():
    v = tf.Variable([[0, 0], [0, 0]])
    with started(tf) as session:
        assert session.run(tf.scatter_add(v, [1, 1], 2)).tolist() == [[0, 0], [4, 4]]


def test_an_initializers_array_takes_the_variables_dtype():
    assert tf.get_variable("v", [2], initializer=lambda shape, dtype: np.zeros(shape)).dtype == tf.float32


def test_a_moving_average_is_applied_in_a_branch(backend):
    x, training = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.bool)
    mean, averages = tf.reduce_mean(x), tf.train.ExponentialMovingAverage(0.5)

    def update():
        with tf.control_dependencies([averages.apply([mean])]):
            return tf.identity(mean)

    centre = tf.cond(training, update, lambda: averages.average(mean))
    with started(tf) as session:
        assert [session.run(centre, {x: [6, 10], training: flag}) for flag in (True, False, True, False)] == [
            8,
            4,
            8,
            6,
        ]


def test_converting_an_image_there_and_back_is_one_kernel():
    x, pixels = tf.placeholder(tf.uint8, [None]), np.arange(256, dtype=np.uint8)
    y, session = tf.image.convert_image_dtype(tf.image.convert_image_dtype(x, tf.float32), tf.uint8), tf.Session()
    (executable,) = session.explain(y, {x: pixels}).executables
    assert len(executable.kernels()) == 1
    np.testing.assert_array_equal(session.run(y, {x: pixels}), pixels)
