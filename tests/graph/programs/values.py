"""Fetches, feeds, dtypes and shapes."""

import collections

import numpy as np

from .common import Pair, attempt, echo, once, started


def case_fetch_scalar_and_array(tf):
    """Python types of a rank-0 and a rank-1 result."""
    return once(tf, tf.constant(3)), once(tf, tf.constant([3]))


def case_fetch_containers(tf):
    """Lists, tuples, dicts and namedtuples keep their type."""
    a, b = tf.constant(1), tf.constant(2.0)
    shapes = [[a, b], (a, b), {"b": b, "a": a}, Pair(a, b), collections.OrderedDict(z=a)]
    return [once(tf, s) for s in shapes]


def case_fetch_by_name(tf):
    """Names of a tensor, of an op, and of things that do not exist."""
    tf.constant(4, name="x")
    return {name: attempt(once, tf, name) for name in ("x:0", "x", "x:1", "y:0")}


def case_fetch_operations(tf):
    """Operations evaluate to None but still take effect."""
    v = tf.Variable(1)
    with tf.Session() as sess:
        ops = [v.initializer, tf.no_op(), tf.group(tf.assign_add(v, 1)), tf.assign_add(v, 5).op]
        return [sess.run(op) for op in ops], sess.run(v)


def case_fetch_not_a_tensor(tf):
    """None, numbers, arrays and sets cannot be fetched."""
    bad = {"none": None, "number": 3, "array": np.ones(2), "set": {tf.constant(1)}}
    return {k: attempt(once, tf, v) for k, v in bad.items()}


def case_fetch_fed_placeholder(tf):
    """Is a fetched placeholder the caller's own array?"""
    x = tf.placeholder(tf.float32)
    data = np.ones(2, np.float32)
    return once(tf, x, {x: data}) is data, once(tf, x, {x: 3})


def case_feed_python_values(tf):
    """Scalars, tuples, ranges and booleans take the placeholder's dtype."""
    return [echo(tf, tf.float32, v) for v in (2, (1, 2), range(2), True, np.array([0.1]))]


def case_feed_by_name(tf):
    """A feed key may be a tensor name but not an op name."""
    y = tf.placeholder(tf.int32, name="x") + 1
    return {key: attempt(once, tf, y, {key: 1}) for key in ("x:0", "x", "nope:0")}


def case_feed_float_to_int(tf):
    """Fractions and NaN fed to an int32 placeholder."""
    values = {"scalar": 2.7, "list": [1.9, -1.9], "array": np.array([1.9]), "nan": float("nan")}
    return {k: attempt(echo, tf, tf.int32, v) for k, v in values.items()}


def case_feed_out_of_range(tf):
    """Integers that do not fit, as Python values and as arrays."""
    return {
        "uint8_scalar": attempt(echo, tf, tf.uint8, 300),
        "uint8_list": attempt(echo, tf, tf.uint8, [300, -1]),
        "uint8_array": attempt(echo, tf, tf.uint8, np.array([300, -1])),
        "int32_scalar": attempt(echo, tf, tf.int32, 2**40),
        "int32_array": attempt(echo, tf, tf.int32, np.array([2**40 + 1])),
    }


def case_feed_unit_image_to_uint8(tf):
    """An image scaled to [0, 1] fed to a uint8 placeholder."""
    return echo(tf, "uint8", np.array([[[0.2, 0.9, 1.0]]], np.float32), [None, None, 3])


def case_feed_wrong_rank(tf):
    """A vector where a matrix is declared, and a scalar where a vector is."""
    return attempt(echo, tf, "float", [1, 2, 3], [None, 3]), attempt(echo, tf, "float", 1, [1])


def case_feed_ragged(tf):
    """Rows of different lengths."""
    return echo(tf, "float", [[1, 2], [3]])


def case_feed_none(tf):
    """None as the value of a float and of an int placeholder."""
    return attempt(echo, tf, tf.float32, None), attempt(echo, tf, tf.int32, None)


def case_feed_text(tf):
    """Numeric and non-numeric strings fed to a float placeholder."""
    return attempt(echo, tf, tf.float32, "1.5"), attempt(echo, tf, tf.float32, "abc")


def case_feed_tensor_as_value(tf):
    """A symbolic tensor is not a feed value."""
    return echo(tf, tf.float32, tf.constant(1.0))


def case_feed_intermediate(tf):
    """Feeding an inner tensor cuts off everything above it."""
    inner = tf.placeholder(tf.int32) * 2
    return once(tf, inner + 1, {inner: 10})


def case_feed_variable_and_assign(tf):
    """Feed a variable in a run that also assigns it."""
    v = tf.Variable(1)
    with started(tf) as sess:
        return attempt(sess.run, tf.assign(v, v + 1), {v: 10}), sess.run(v)


def case_feed_assign_output(tf):
    """Feeding the output of an assign skips the write."""
    v = tf.Variable(1)
    write = tf.assign(v, 5)
    with started(tf) as sess:
        return attempt(sess.run, write + 1, {write: 10}), sess.run(v)


def case_feed_unused(tf):
    """An unneeded feed is allowed, though its shape is still checked."""
    x, c = tf.placeholder(tf.int32, [2]), tf.constant(1)
    return once(tf, c, {x: [1, 2]}), attempt(once, tf, c, {x: [1]})


def case_feed_missing_needed(tf):
    """A needed placeholder is left unfed."""
    return once(tf, tf.placeholder(tf.float32, [None, 3], name="rows") * 2)


def case_feed_missing_shape_only(tf):
    """Only the shape of an unfed, fully shaped placeholder is needed."""
    return once(tf, tf.shape(tf.placeholder(tf.float32, [2, 3])))


def case_placeholder_with_default(tf):
    """Default, override, default again, and an override of the wrong rank."""
    x = tf.placeholder_with_default([1, 2], [None])
    y = x * 2
    with tf.Session() as sess:
        return sess.run(y), sess.run(y, {x: [5, 6, 7]}), sess.run(y), attempt(sess.run, y, {x: 1})


def case_placeholder_default_is_computed(tf):
    """The default may be an expression; shape is a required argument."""
    a = tf.placeholder(tf.int32, [])
    b = tf.placeholder_with_default(a + 1, [])
    return once(tf, b, {a: 1}), once(tf, b + 0, {b: 7}), attempt(tf.placeholder_with_default, 1)


def case_dtype_of_variables(tf):
    """Variable dtypes, as declared and as fetched."""
    made = [tf.Variable(0), tf.Variable(0.0), tf.Variable(0, dtype=tf.float32), tf.Variable(np.zeros(1))]
    return [v.dtype.name for v in made], once(tf, made)


def case_dtype_spellings(tf):
    """Strings, Python types and NumPy types as a dtype."""
    specs = {
        "'float'": "float",
        "'double'": "double",
        "'int'": "int",
        "'uint8'": "uint8",
        "float": float,
        "int": int,
        "bool": bool,
        "np.float64": np.float64,
    }
    return {k: attempt(lambda s=s: tf.placeholder(s).dtype.name) for k, s in specs.items()}


def case_dtype_python_scalar(tf):
    """A Python number takes the dtype of the tensor next to it."""
    return once(tf, [2 * tf.constant(1.5), tf.constant(np.float64(1)) * 0.1, tf.constant(200, tf.uint8) * 2])


def case_dtype_float_times_int_tensor(tf):
    """A Python float, whole or not, and a float array against an int32 tensor."""
    x = tf.constant(3)
    return [attempt(lambda k=k: once(tf, x * k)) for k in (0.5, 2.0, np.array([0.5]))]


def case_dtype_literal_out_of_range(tf):
    """Literals that do not fit the uint8 tensor they meet."""
    x = tf.constant(10, tf.uint8)
    return attempt(lambda: once(tf, x + 300)), attempt(lambda: once(tf, x * -1))


def case_dtype_numpy_operand(tf):
    """A float64 array on either side of a float32 tensor."""
    x, other = tf.constant([1.0]), np.array([2.0])
    return once(tf, [x * other, other * x]), attempt(lambda: once(tf, tf.multiply(other, x)))


def case_int_division(tf):
    """Every integer division operator, with a negative dividend."""
    a, b = tf.constant([7, -7]), tf.constant(2)
    return once(
        tf,
        {
            "/": a / b,
            "//": a // b,
            "%": a % b,
            "div": tf.div(a, b),
            "uint8/": tf.constant(7, tf.uint8) / 2,
            "int16/": tf.constant(7, tf.int16) / 2,
        },
    )


def case_division_by_zero(tf):
    """Integer and floating-point division by a fed zero."""
    i, f = tf.placeholder(tf.int32), tf.placeholder(tf.float32)
    ways = {"int//": 1 // i, "int%": 1 % i, "int/": 1 / i, "float/": 1 / f}
    return {k: attempt(once, tf, y, {i: 0, f: 0}) for k, y in ways.items()}


def case_overflow_wraps_each_op(tf):
    """Intermediate results wrap at their own width."""
    u, i = tf.placeholder(tf.uint8), tf.placeholder(tf.int32)
    return once(tf, [(u + u) // 2, u - 201, (i + 1) // 2], {u: 200, i: 2**31 - 1})


def case_reduce_int_mean(tf):
    """Rounding and overflow of an int32 mean."""
    x = tf.placeholder(tf.int32, [None])
    return [once(tf, tf.reduce_mean(x), {x: v}) for v in ([1, 2], [-1, -2], [2**31 - 1] * 2)]


def case_reduce_empty(tf):
    """Reductions over no elements."""
    x = tf.placeholder(tf.float32, [None])
    return once(tf, [tf.reduce_sum(x), tf.reduce_mean(x), tf.reduce_max(x)], {x: []})


def case_float32_accuracy(tf):
    """Arithmetic rounds to float32 at each op, yet a long mean stays accurate."""
    x = tf.placeholder(tf.float32, [None])
    mean = once(tf, tf.reduce_mean(x), {x: np.full(10**6, 0.1, np.float32)})
    return once(tf, (x + 1e-8) - x, {x: [1.0]}), bool(abs(mean - 0.1) < 1e-4)


def case_cast_and_round(tf):
    """Casts truncate or wrap; round goes to the even neighbour."""
    x = tf.placeholder(tf.float32)
    ways = [
        tf.cast(x, tf.int32),
        tf.round(x),
        tf.saturate_cast(x * 200, tf.uint8),
        tf.cast(tf.constant([300, -1]), tf.uint8),
    ]
    return once(tf, ways, {x: [0.5, 1.5, 2.5, -1.7]})


def case_tensor_comparison(tf):
    """Ordering is elementwise, == is identity, and truth testing fails."""
    x = tf.constant([1, 2])
    return once(tf, [x > 1, tf.equal(x, 1)]), x == x, attempt(bool, x > 1)


def case_shape_static(tf):
    """Static shapes carry None through common ops."""
    x = tf.placeholder(tf.float32, [None, 3])
    made = [
        x * 2,
        tf.transpose(x),
        tf.reduce_sum(x, 0),
        tf.reshape(x, [-1]),
        tf.concat([x, x], 1),
        x + tf.zeros([5, 1]),
        x[:, :2],
    ]
    return [t.shape.as_list() for t in made]


def case_shape_dynamic(tf):
    """tf.shape, size and rank, and their use as a reshape argument."""
    x = tf.placeholder(tf.float32, [None, 3])
    flipped = tf.reshape(x, [-1, tf.shape(x)[0]])
    return once(tf, [tf.shape(x), tf.size(x), tf.rank(x), flipped], {x: [[1, 2, 3], [4, 5, 6]]})


def case_shape_from_fed_value(tf):
    """A result's shape can depend on fed values rather than fed shapes."""
    n = tf.placeholder(tf.int32, [])
    y = tf.slice(tf.range(9), [1], [n])
    with tf.Session() as sess:
        return [sess.run([y, tf.zeros([n])], {n: k}) for k in (1, 3)]


def case_shape_broadcast(tf):
    """A None dimension can broadcast; clashes fail as early as they are known."""
    a, b = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [None])
    return {
        "ok": once(tf, a + b, {a: [1], b: [1, 2]}),
        "dynamic": attempt(once, tf, a + b, {a: [1, 2, 3], b: [1, 2]}),
        "static": attempt(lambda: tf.zeros([2]) + tf.zeros([3])),
    }


def case_slice_by_indexing(tf):
    """Bracket slices clamp as in NumPy; a single index does not."""
    x = tf.placeholder(tf.int32, [None])
    feeds = {x: [0, 1, 2]}
    return once(tf, [x[1:99], x[::-1], x[-1], x[None, ...]], feeds), attempt(once, tf, x[7], feeds)
