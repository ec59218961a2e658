"""Each typical mistake gets an error that says what is wrong: while building if the shapes show it, else in the run."""

import re

import numpy as np
import pytest

import jitgraph as tf


def floats(*shape):
    return tf.placeholder(tf.float32, shape, name="x")


def ints(x):
    return tf.to_int32(x)


def same(x):
    return x


# Each row builds on placeholders with the listed shapes.
CLASHES = [
    (lambda a, b: tf.stack([a, b]), [(2,), (3,)], "are stacked must have the same shape, not (2,) and (3,)"),
    (lambda a, b: tf.concat([a, b], 0), [(2, 3), (2, 4)], "cannot join the shapes (2, 3) and (2, 4) along axis 0"),
    (lambda a, b: tf.add_n([a, b]), [(2,), (1,)], "same shape, not (2,) and (1,)"),
    (lambda a: tf.unstack(a, 3), [(2,)], "num and the length of axis 0 must be equal, not 3 and 2"),
    (lambda a: tf.fill([2], a), [(2,)], "the value must have rank 0"),
    (lambda a, b: tf.tensordot(a, b, 1), [(2, 3), (4, 2)], "the summed axes of (2, 3) and (4, 2)"),
    (lambda a, b: tf.einsum("ij,jk->ik", a, b), [(2, 1), (3, 2)], "the lengths of axis 'j' must be equal, not 1 and 3"),
    (tf.trace, [(3,)], "expected a matrix"),
    (tf.matrix_solve, [(2, 2), (2,)], "expected a matrix"),
    (lambda a, b: tf.gather_nd(a, ints(b)), [(2,), (1, 2)], "vectors of 2 indices are too long for the shape (2,)"),
    (lambda a, b: tf.boolean_mask(a, b > 0), [(2, 3), (3,)], "the matching axes of (2, 3) and the mask"),
    (lambda a, b: tf.segment_sum(a, ints(b)), [(3,), (2,)], "the matching axes of (3,) and segment_ids"),
    (lambda a, b: tf.unsorted_segment_sum(a, ints(b), 2), [(3,), (2,)], "the matching axes of (3,) and segment_ids"),
    (lambda a, b: tf.dynamic_partition(a, ints(b), 2), [(3,), (2,)], "the matching axes of (3,) and partitions"),
    (lambda a: tf.scatter_update(tf.Variable(tf.zeros([3, 2])), [0, 1], a), [(2,)], "not (2, 2) and (2,)"),
    (lambda a: tf.summary.scalar("loss", a), [(2,)], "expected one number, not the shape (2,); reduce it"),
    (tf.nn.softmax_cross_entropy_with_logits_v2, [(2,), (2, 2)], "tf.one_hot turns classes into such labels"),
    (tf.nn.softmax_cross_entropy_with_logits_v2, [(2, 1), (2, 3)], "need labels of that shape, not (2, 1)"),
    (tf.nn.bias_add, [(2, 3), (1,)], "the length of the bias must be equal, not 3 and 1"),
    (lambda a, b: tf.nn.in_top_k(a, ints(b), 1), [(2, 3), (2, 3)], "tf.argmax turns one-hot labels into classes"),
    (
        lambda a, b: tf.nn.sparse_softmax_cross_entropy_with_logits(logits=a, labels=ints(b)),
        [(2, 3), (2, 3)],
        "scores of shape (2, 3) need classes of (2,), not (2, 3)",
    ),
    (lambda a, b: tf.nn.sigmoid_cross_entropy_with_logits(logits=a, labels=b), [(2, 1), (2,)], "logits and labels"),
    (lambda a, b: tf.nn.conv2d(a, b, 1, "SAME"), [(1, 4, 4, 3), (2, 2, 1, 5)], "do not suit a filter"),
    (lambda a: tf.nn.max_pool(a, 2, 2, "SAME"), [(4, 4, 3)], "a batch of images must have rank 4"),
    (tf.image.per_image_standardization, [(4, 4)], "give a grey image its channel"),
    (tf.image.rgb_to_grayscale, [(4, 4, 4)], "expected 3 channel(s) on the last axis, but the shape is (4, 4, 4)"),
    (tf.image.grayscale_to_rgb, [(4, 4, 3)], "expected 1 channel(s)"),
    (lambda a: tf.cond(a > 0, lambda: 1, lambda: 2), [(2,)], "one boolean, not of shape (2,); use tf.reduce_all"),
    (lambda a: tf.case([(a > 0, lambda: 1)], lambda: 2), [(2,)], "one boolean, not of shape (2,)"),
    (lambda a: tf.while_loop(lambda x: x < 0, same, [a]), [(2,)], "one boolean, not of shape (2,)"),
    (lambda a, b: tf.map_fn(sum, (a, b)), [(2,), (3,)], "the lengths of elems must be equal, not 2 and 3"),
]


@pytest.mark.parametrize(("build", "shapes", "message"), CLASHES)
def test_known_shapes_that_clash_fail_the_building(build, shapes, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        build(*[floats(*shape) for shape in shapes])


@pytest.mark.parametrize(("build", "shapes", "message"), CLASHES)
def test_fed_shapes_that_clash_fail_the_run(build, shapes, message):
    feeds = {tf.placeholder(tf.float32): np.ones(shape) for shape in shapes}
    result, session = build(*feeds), tf.Session(backend="interpreter")
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{re.escape(message)}.*\n.*{re.escape(__file__)}"):
        session.run(result, feeds)


def test_a_clash_is_found_after_a_good_run_and_every_time():
    x = tf.placeholder(tf.float32)
    y, session = tf.boolean_mask(x, [True, False]), tf.Session()
    assert session.run(y, {x: [1, 2]}) == [1]
    for _ in range(2):
        with pytest.raises(tf.errors.InvalidArgumentError, match="matching axes"):
            session.run(y, {x: [1, 2, 3]})


@pytest.mark.parametrize(
    "build",
    [
        tf.add_n,
        tf.control_dependencies,
        tf.variables_initializer,
        tf.report_uninitialized_variables,
        lambda x: tf.Assert(True, x),
        lambda x: tf.Print(x, x),
        lambda x: tf.py_func(same, x, tf.float32),
    ],
)
def test_a_tensor_in_the_place_of_a_list_is_not_taken_apart(build):
    with pytest.raises(TypeError, match=r"'v:0'.* in brackets"):
        build(tf.Variable([1.0, 2.0], name="v"))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.constant([1, None]), TypeError, "only numbers or only text"),
        (lambda: tf.constant(1) * 0.5, TypeError, "expected int32, but got a Python float"),
        (lambda: tf.sqrt(tf.constant(4, name="four")), TypeError, "'four:0' is int32; convert it with tf.cast"),
        (lambda: tf.placeholder(tf.float32, [None, 6 / 2]), TypeError, "is not a static shape"),
        (lambda: tf.reshape(floats(6), [2, 6 / 2]), TypeError, "divide lengths with //"),
        (lambda: tf.reshape(floats(6), [None, tf.constant(3)]), TypeError, "unknown length"),
        (lambda: tf.zeros(floats(None).shape[0]), TypeError, "unknown length"),
        (lambda: tf.zeros([-1, 3]), ValueError, "only a reshape can work out the -1"),
        (lambda: floats(None).shape[0] * 2, TypeError, "use tf.shape(x)[axis]"),
        (lambda: range(tf.constant(3)), TypeError, "has no value until the graph runs"),
        (lambda: float(floats()), TypeError, "has no value until the graph runs"),
        (lambda: floats(2).set_shape([3]), ValueError, "set_shape must have the same shape, not (2,) and (3,)"),
        (lambda: tf.strided_slice(floats(2, 2), [0, 0], [1]), ValueError, "begin, end and strides must be equal"),
        (lambda: tf.einsum("ij,jk", floats(2, 2)), ValueError, "has 2 operand(s), but got 1"),
        (lambda: tf.cond(floats() > 0, floats(), floats()), TypeError, "a branch must be a function"),
        (lambda: tf.while_loop(same, same, [1, 2], [[]]), ValueError, "a shape for each of 2 loop variables"),
        (lambda: tf.Session().run(tf.no_op), TypeError, "the function no_op; call it"),
        (lambda: tf.Session().run(tf.py_func(lambda: 1, [], [tf.int32] * 2)), ValueError, "Tout lists 2"),
        (lambda: tf.subtract(1), TypeError, "subtract() missing"),
        (lambda: tf.nn.max_pool(size=2), TypeError, "max_pool() got"),
        (lambda: tf.constant(1).numpy(), TypeError, "fetch it with Session.run"),
        (lambda: tf.assign(tf.Variable(0) + 1, 2), TypeError, "did `=` or `+=` overwrite its name?"),
        (lambda: tf.scatter_add(tf.Variable(0), 0, 1), ValueError, "a scalar variable has no rows"),
        (lambda: tf.assert_equal(1, 2, "oops"), TypeError, "data must be a list; put 'oops' in brackets"),
        (
            lambda: tf.cond(floats() == 1, floats, floats),
            TypeError,
            "not Python's False; compare tensors with tf.equal",
        ),
        (lambda: tf.case([(floats() != 1, floats)]), TypeError, "not Python's True"),
        (lambda: tf.stack(floats(2), floats(2)), TypeError, "axis must be one integer, not <tf.Tensor"),
        (lambda: tf.concat(floats(2), floats(2)), TypeError, "axis must be one integer, not <tf.Tensor"),
        (lambda: tf.expand_dims([1]), TypeError, "axis must be one integer, not None"),
        (lambda: tf.image.convert_image_dtype([1.0], tf.bool), TypeError, "holds integers or floats, not bool"),
        (lambda: tf.argmax(floats(2, 3), [1]), TypeError, "axis must be one integer, not [1]"),
        (lambda: tf.sort(floats(2), ints(floats())), TypeError, "axis must be known when the graph is built"),
        (lambda: tf.nn.softmax(floats(2, 3), 2), ValueError, "axis 2 is out of range for rank 2"),
        (lambda: tf.cumsum(floats(2, 3), 2), ValueError, "axis 2 is out of range for rank 2"),
        (lambda: tf.tile([1], 2), ValueError, "multiples must be a list with an integer for each axis"),
        (lambda: tf.slice([1], 0, 1), ValueError, "begin must be a list"),
        (lambda: tf.transpose([[1]], 1), ValueError, "perm must be a list"),
        (lambda: tf.image.resize_images(floats(4, 4, 1), 2, 2), ValueError, "size, which is [height, width], must"),
        (lambda: tf.one_hot([1], [3]), ValueError, "depth must be one integer, but its shape is (1,)"),
        (lambda: tf.one_hot([1], -1), ValueError, "depth cannot be negative"),
        (lambda: tf.pad([1], [[-1, 0]]), ValueError, "a negative width; crop with a slice"),
        (lambda: tf.range([1, 2]), ValueError, "each of start, limit and delta must have rank 0"),
        (lambda: tf.range(0, 1, 0.25, tf.int32), TypeError, "expected integer elements"),
        (lambda: tf.nn.bias_add([[1]], [1], "NCHW"), ValueError, "the channels must come last"),
        (lambda: tf.layers.max_pooling2d(floats(1, 2, 2, 1), 2, 2, "same", "channels_first"), ValueError, "come last"),
        (lambda: tf.layers.dense(ints(floats(2, 3)), 4), TypeError, "expected floating-point elements"),
        (lambda: tf.layers.dense(floats(2, None), 4), ValueError, "needs to know the last length of <tf.Tensor 'x:0'"),
        (lambda: tf.layers.dense(floats(2, 3), 4, "relu"), TypeError, "activation must be a function"),
        (lambda: tf.get_variable("v", [2], initializer=lambda shape, dtype: [1.0]), ValueError, "and its initializer"),
        (lambda: tf.train.ExponentialMovingAverage(0.9).apply([tf.Variable(1)]), TypeError, "only floats"),
        (lambda: tf.summary.scalar(floats(), "loss"), TypeError, "takes its name first"),
        # TensorFlow has other arguments in these places, which must not be taken for a name or for `reverse`.
        (lambda: tf.matmul([[1]], [[1]], False, False, True), TypeError, "positional arguments"),
        (lambda: tf.matrix_inverse([[1.0]], True), TypeError, "positional argument"),
        (lambda: tf.strided_slice([1], [0], [1], [1], 1), TypeError, "positional arguments"),
    ],
)
def test_a_wrong_argument_is_explained(build, error, message):
    with pytest.raises(error, match=re.escape(message)):
        build()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tf.segment_sum([1, 2], [-1, 0]), "segment_ids cannot be negative"),
        (lambda: tf.decode_raw([b"ab", b"c"], tf.uint8), "the lengths of the strings must be equal, not 2 and 1"),
        (lambda: tf.decode_raw(b"abc", tf.int16), "3 bytes are not a whole number of int16 values"),
        (lambda: tf.map_fn(tf.range, [1, 2, 1]), "results of the same shapes, not (1,) and (2,)"),
        (lambda: tf.image.resize_images(tf.ones([2, 2, 1]), [0, 2]), "a positive height and width, not [0, 2]"),
        (lambda: tf.summary.histogram("weights", [1.0, np.nan]), "cannot hold NaN"),
    ],
)
def test_wrong_data_is_explained(build, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message)):
        tf.Session(backend="interpreter").run(build())
