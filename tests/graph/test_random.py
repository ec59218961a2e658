"""Random operations, initialisers, and the layers that use them."""

import numpy as np
import pytest

import jitgraph as tf
from tests.graph.programs.common import once, picture, started, wave


def test_seeds_repeat_across_sessions_and_not_across_runs():
    seeded, unseeded = tf.random_normal([4], seed=1), tf.random_normal([4])
    tf.set_random_seed(-7)
    ops = [seeded, tf.random_normal([4]), tf.random_normal([4]), unseeded]
    one, two = tf.Session(), tf.Session()
    one.explain(ops)
    first, second, again = np.array(one.run(ops)), np.array(one.run(ops)), np.array(two.run(ops))
    assert (first == again).all(1).tolist() == [True, True, True, False]
    assert len(np.unique([first, second])) == 32


@pytest.mark.parametrize(
    ("make", "mean", "deviation", "low", "high"),
    [
        (lambda shape: tf.random_uniform(shape, 2, 4), 3, 3**-0.5, 2, 4),
        (lambda shape: tf.random_uniform(shape, 0, 2, tf.int32), 0.5, 0.5, 0, 2),
        (lambda shape: tf.random_uniform(shape, dtype=tf.float16), 0.5, 12**-0.5, 0, 1),
        (lambda shape: tf.random_normal(shape, 1, 2, tf.float64), 1, 2, -99, 99),
        (lambda shape: tf.truncated_normal(shape, stddev=2), 0, 2 * 0.8796, -4, 4),
        (tf.glorot_uniform_initializer(), 0, (2 / 500) ** 0.5, -((6 / 500) ** 0.5), (6 / 500) ** 0.5),
        (tf.contrib.layers.xavier_initializer(False), 0, (2 / 500) ** 0.5, -1, 1),
        (tf.initializers.he_normal(), 0, (2 / 200) ** 0.5, -1, 1),
        (lambda shape: tf.multinomial(np.log([[1, 3.0]]), shape[0] * shape[1]), 0.75, 0.1875**0.5, 0, 2),
    ],
)
def test_distributions(make, mean, deviation, low, high):
    tf.set_random_seed(0)
    draws = once(tf, make([200, 300])).astype(float)
    assert abs(draws.mean() - mean) < 0.02 * deviation and draws.std() == pytest.approx(deviation, rel=0.02)
    assert low <= draws.min() and draws.max() < high


def test_rearrangements_keep_their_elements(backend):
    tf.set_random_seed(0)
    data, session = picture(2, 3), tf.Session()
    made = [tf.random_shuffle(data), tf.image.random_flip_left_right(data), tf.random_crop(data, [2, 2, 3])]
    runs = [session.run(made) for _ in range(20)]
    for results, options in zip(zip(*runs), [(data, data[::-1]), (data, data[:, ::-1]), (data[:, :2], data[:, 1:])]):
        assert {result.tobytes() for result in results} == {option.tobytes() for option in options}


def test_dropout(backend):
    x, keep = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32)
    y, ones = tf.nn.dropout(x, keep, seed=0), np.ones(4000)
    kept = once(tf, y, {x: ones, keep: 0.25})
    assert set(kept) == {0, 4} and kept.mean() == pytest.approx(1, abs=0.1)
    assert once(tf, y, {x: ones, keep: 1}).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="keep_prob"):
        once(tf, y, {x: ones, keep: 0})


def test_layers():
    def network(x, training):
        x = tf.layers.conv2d(x, 2, 1, padding="same", activation=tf.nn.relu)
        x = tf.layers.flatten(tf.layers.max_pooling2d(x, 2, 2))
        return tf.layers.dense(tf.layers.dropout(tf.layers.dense(x, 3, tf.tanh), training=training), 1, use_bias=False)

    x, data = tf.placeholder(tf.float32, [None, 2, 2, 3]), wave(5, 2, 2, 3)
    with tf.variable_scope("net"):
        y = network(x, False)
    with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
        again = network(x, tf.placeholder_with_default(False, []))
    names = ["conv2d/kernel", "conv2d/bias", "dense/kernel", "dense/bias", "dense_1/kernel"]
    assert [v.op.name for v in tf.trainable_variables()] == [f"net/{name}" for name in names]
    got, shared, (w, _, hidden, _, last) = started(tf).run([y, again, tf.trainable_variables()], {x: data})
    want = np.tanh(np.maximum(data @ w[0, 0], 0).max((1, 2)) @ hidden) @ last
    np.testing.assert_allclose([got, shared], [want, want], atol=1e-5)
