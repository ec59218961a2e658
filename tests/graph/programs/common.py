"""What the programs share."""

import collections

import numpy as np

Pair = collections.namedtuple("Pair", "left right")


def attempt(fn, *args, **kwargs):
    """Return the call's result, or the exception it raised."""
    try:
        return fn(*args, **kwargs)
    except Exception as error:
        return error


def started(tf):
    """Open a session and initialise every variable."""
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def once(tf, fetches, feeds=None):
    """Evaluate fetches in a new, initialised session."""
    with started(tf) as sess:
        return sess.run(fetches, feed_dict=feeds)


def echo(tf, dtype, value, shape=None):
    """Feed a value to a placeholder and read it back through an op."""
    x = tf.placeholder(dtype, shape)
    return once(tf, tf.identity(x), {x: value})


def picture(height, width):
    """Make a repeatable RGB image."""
    return (np.arange(height * width * 3) * 37 % 256).astype(np.uint8).reshape(height, width, 3)


def accumulator(tf, step):
    """Build the variables tutorial's graph; return the variable and the product."""
    total = tf.Variable(0)
    bumped = tf.add(total, step)
    return total, tf.multiply(bumped, tf.assign(total, bumped))


def wave(*shape):
    """Make repeatable float32 data in [-1, 1]."""
    return np.sin(np.arange(1, np.prod(shape, dtype=int) + 1) * 1.7).reshape(shape).astype(np.float32)


def through(tf, build, *arrays):
    """Build named tensors on placeholders with an unknown first length; give each one's static shape and value."""
    feeds = {tf.placeholder(array.dtype, [None, *array.shape[1:]]): array for array in arrays}
    tensors = build(*feeds)
    values = once(tf, tensors, feeds)
    return {name: (str(tensor.shape), values[name]) for name, tensor in tensors.items()}
