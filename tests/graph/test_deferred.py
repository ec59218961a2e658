"""NumPy functions and decorated functions, applied to graph tensors."""

import numpy as np
import pytest

import jitgraph as tf
from tests.graph.programs.common import picture, started, wave

WEIGHTS = np.float32([0.25, 0.5, 0.25])


@tf.function
def smoothed(image, gain=1.0):
    padded = np.pad(image @ WEIGHTS, 1, "edge")
    return {"rows": (padded[2:, 1:-1] + padded[:-2, 1:-1]) * gain, "peak": padded.max()}


def test_a_decorated_function_fuses_with_the_graph(backend):
    x, data = tf.placeholder(tf.uint8, [None, 7, 3]), picture(5, 7)
    result, want = smoothed(tf.to_float(x), gain=2.0), smoothed.__wrapped__(data.astype("f"), 2.0)
    assert (result["rows"].shape, result["peak"].shape, result["rows"].dtype) == ([None, 7], [], tf.float32)
    session = tf.Session()
    np.testing.assert_allclose(session.run(-result["rows"], {x: data}), -want["rows"])
    assert len(session.explain(-result["rows"], {x: data}).executables) == 1


@pytest.mark.parametrize(
    ("function", "static"),
    [
        (np.sqrt, [None, 3]),
        (lambda x: np.add(x, np.ones((2, 3))), [None, 3]),
        (lambda x: np.mean(x, axis=0), [3]),
        (lambda x: np.concatenate([x, x]), [None, 3]),
        (lambda x: np.sort(x, 0), [None, 3]),
        (lambda x: np.maximum.reduce(x, 1), [None]),
        (lambda x: np.where(x > 0.5, x, 0), [None, 3]),
        (lambda x: np.nonzero(x > 0.5)[0], [None]),
        (tf.function(lambda x: x[:100]), [None, 3]),
        (tf.function(lambda x: x[1000:]), [None, 3]),
        (tf.function(lambda x: x[x > 0.5] if x.max() > 0 else x[0]), None),
    ],
)
def test_numpy_rules_apply(function, static):
    x, data = tf.placeholder(tf.float32, [None, 3]), abs(wave(2, 3))
    y = function(x)
    np.testing.assert_array_equal(tf.Session(backend="interpreter").run(y, {x: data}), function(data), strict=True)
    assert y.shape.is_compatible_with(static) and (static is None or y.shape.rank == len(static))


def test_a_length_that_depends_on_the_aspect_is_unknown():
    x = tf.placeholder(tf.float32, [None, None])
    assert tf.function(lambda x: np.zeros((64 * x.shape[0] // x.shape[1], 64)))(x).shape == [None, 64]


def test_an_unknown_rank_is_accepted(backend):
    x = tf.placeholder(tf.int32)
    y = np.abs(x)
    assert (y.shape.rank, y.dtype, tf.Session().run(y, {x: -2})) == (None, tf.int32, 2)
    assert np.add(x, np.ones(5)).dtype == tf.float64


def test_an_input_signature_applies():
    double = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec([None], tf.float32)])
    assert double(tf.constant([1, 2])).dtype == tf.float32


def test_writes_to_an_argument_stay_inside(backend):
    @tf.function
    def cleared(x):
        x[0] = 0
        return x

    x, data = tf.placeholder(tf.float32, [2]), np.ones(2, "f")
    results = tf.Session().run([cleared(x), x + 0], {x: data})
    np.testing.assert_array_equal([*results, data], [[0, 1], [1, 1], [1, 1]])


def test_it_uses_the_sessions_variables(backend):
    total, gain = tf.Variable(0), tf.Variable(10)

    @tf.function
    def accumulate(x):
        return total.assign_add(x * gain)

    both = [accumulate(tf.constant(1)), accumulate(tf.constant(2))]
    with started(tf) as session:
        assert session.run(both) == [10, 30]
        assert (session.run(total), total.numpy()) == (30, 0)


def test_a_function_with_effects_is_refused():
    with pytest.raises(TypeError, match="py_func"):
        tf.function(lambda x: print(x) or x)(tf.constant(1))


def test_an_error_in_the_function_comes_out_when_it_is_built():
    with pytest.raises(ValueError, match="broadcast"):
        np.add(tf.placeholder(tf.float32, [None, 3]), np.ones(2))


def test_image_transforms_take_tensors(backend):
    x, data = tf.placeholder(tf.uint8, [None, None, 3]), picture(4, 6)
    y = tf.image.rot90(tf.image.flip_left_right(x))
    assert y.shape == [None, None, 3]
    np.testing.assert_array_equal(tf.Session().run(y, {x: data}), np.rot90(data[:, ::-1]))


def run_on_a_branch_that_no_probe_takes(branch):
    x = tf.placeholder(tf.int32, [2])
    y = tf.function(lambda x: branch(x) if x.max() > 100 else x)(x)
    with started(tf) as session:
        return session.run(y, {x: [1, 201]})


def test_a_rare_branch_gives_its_value():
    assert run_on_a_branch_that_no_probe_takes(lambda x: x[1:] * 2.0).tolist() == [402]


@pytest.mark.parametrize(("branch", "message"), [(lambda x: x / 2, "dtype was fixed"), (lambda x: (x, x), "not 2")])
def test_a_rare_branch_with_other_results_fails_the_run(branch, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run_on_a_branch_that_no_probe_takes(branch)


@pytest.mark.parametrize("use", [lambda v, x: x * v, lambda v, x: v.assign(x)])
def test_a_rare_branch_cannot_use_a_variables_own_value(use):
    v = tf.Variable([3, 4])
    with pytest.raises(tf.errors.InvalidArgumentError, match="uses variables"):
        run_on_a_branch_that_no_probe_takes(lambda x: use(v, x))
    assert v.numpy().tolist() == [3, 4]
