"""The placeholder and variables tutorials, and the lessons beside them."""

import numpy as np

from .common import accumulator, attempt, once, picture, started


def case_tutorial_three_values(tf):
    """Double a "float" placeholder whose shape is the bare integer 3."""
    x = tf.placeholder("float", 3)
    return x.shape.as_list(), once(tf, x * 2, {x: [1, 2, 3]})


def case_tutorial_any_length(tf):
    """Shape None accepts any length and, in fact, any rank."""
    x = tf.placeholder("float", None)
    return [once(tf, x * 2, {x: v}) for v in ([1, 2, 3], [1, 2, 3, 4, 5], 7, [[1], [2]], [])]


def case_tutorial_rows_of_three(tf):
    """Double a matrix with any number of rows and three columns."""
    x = tf.placeholder("float", [None, 3])
    return once(tf, x * 2, {x: [[1, 2, 3], [4, 5, 6]]})


def case_tutorial_image_band(tf):
    """Cut 3000 rows out of an image, starting at row 1000."""
    data = picture(4100, 2)
    image = tf.placeholder("uint8", [None, None, 3])
    band = tf.slice(image, [1000, 0, 0], [3000, -1, -1])
    out = once(tf, band, {image: data})
    return band.shape.as_list(), out.shape, out[0], np.array_equal(out, data[1000:4000])


def case_tutorial_image_too_short(tf):
    """The same cut on an image with fewer than 4000 rows."""
    image = tf.placeholder("uint8", [None, None, 3])
    return once(tf, tf.slice(image, [1000, 0, 0], [3000, -1, -1]), {image: picture(1200, 2)})


def case_tutorial_corners(tf):
    """Split an odd-sized image in four with run-time bounds, then rejoin it."""
    data = picture(3, 5)
    image = tf.placeholder("uint8", [None, None, 3])
    h, w = tf.shape(image)[0] // 2, tf.shape(image)[1] // 2
    top = [tf.slice(image, [0, 0, 0], [h, w, -1]), tf.slice(image, [0, w, 0], [h, -1, -1])]
    low = [tf.slice(image, [h, 0, 0], [-1, w, -1]), tf.slice(image, [h, w, 0], [-1, -1, -1])]
    whole = tf.concat([tf.concat(top, 1), tf.concat(low, 1)], 0)
    parts, out = once(tf, [top + low, whole], {image: data})
    return [p.shape for p in parts], np.array_equal(out, data)


def case_tutorial_grey_one_channel(tf):
    """Take the green channel by tf.slice and by indexing."""
    image = tf.placeholder("uint8", [None, None, 3])
    return once(tf, [tf.slice(image, [0, 0, 1], [-1, -1, 1]), image[:, :, 1]], {image: picture(2, 2)})


def case_tutorial_grey_mean(tf):
    """Average the channels of bright uint8 pixels in four ways."""
    image = tf.placeholder("uint8", [None, None, 3])
    ways = {
        "reduce_mean": tf.reduce_mean(image, axis=2),
        "cast_first": tf.cast(tf.reduce_mean(tf.cast(image, tf.float32), 2), tf.uint8),
        "reduce_sum": tf.reduce_sum(image, axis=2),
        "add_then_divide": (image[:, :, 0] + image[:, :, 1] + image[:, :, 2]) / 3,
    }
    return once(tf, ways, {image: [[[255, 255, 255], [200, 100, 50], [10, 20, 32]]]})


def case_tutorial_counter(tf):
    """Two runs give 9, then 36."""
    _, product = accumulator(tf, tf.constant(3))
    with tf.Session() as sess:
        sess.run(tf.initialize_all_variables())
        return sess.run([product]), sess.run([product])


def case_tutorial_two_sessions(tf):
    """The second session starts again from zero."""
    _, product = accumulator(tf, tf.constant(3))
    seen = []
    for _ in range(2):
        with started(tf) as sess:
            seen += [sess.run([product]), sess.run([product, product])]
    return seen


def case_tutorial_duplicate_fetch(tf):
    """A node fetched twice runs once."""
    _, product = accumulator(tf, tf.constant(3))
    with started(tf) as sess:
        return [sess.run([product] * n) for n in (1, 2, 2)]


def case_tutorial_placeholder(tf):
    """Feeding 5 gives 25, and not feeding fails."""
    step = tf.placeholder(tf.int32)
    _, product = accumulator(tf, step)
    return once(tf, product, {step: 5}), attempt(once, tf, product)


def case_lesson_old_spellings(tf):
    """Which pre-1.0 names still exist."""
    found = {n: hasattr(tf, n) for n in ("mul", "sub", "neg", "pack", "div", "initialize_all_variables")}
    found["train.SummaryWriter"] = hasattr(tf.train, "SummaryWriter")
    return found


def case_lesson_constants(tf):
    """Print a symbolic tensor, then evaluate it and its consumer."""
    three = tf.constant(3)
    total = tf.add(tf.constant(2), three)
    return str(total), once(tf, [total, tf.multiply(total, three)])


def case_lesson_transpose_flip_rotate(tf):
    """Transpose, mirror and rotate an image that is held in a variable."""
    data = picture(2, 3)
    image = tf.Variable(data, name="image")
    swapped = tf.transpose(image, perm=[1, 0, 2])
    return once(
        tf,
        {
            "transposed": swapped,
            "mirrored": tf.reverse_sequence(image, [3] * 2, 1, batch_dim=0),
            "clockwise": tf.reverse_sequence(swapped, [2] * 3, 1, batch_dim=0),
            "upside_down": tf.reverse(image, [0]),
        },
    )


def case_lesson_op_added_in_session(tf):
    """The graph may grow after the session has already run."""
    v = tf.Variable([[1, 2]])
    with started(tf) as sess:
        return sess.run(v), sess.run(tf.transpose(v))


def case_lesson_reverse_sequence_lengths(tf):
    """Partial, excessive and floating-point sequence lengths."""

    def flip(lengths):
        return once(tf, tf.reverse_sequence([[1, 2, 3], [4, 5, 6]], lengths, 1, batch_dim=0))

    return {"partial": flip([2, 0]), "too_long": attempt(flip, [4, 3]), "floats": attempt(flip, np.full(2, 3.0))}


def case_lesson_cifar_record(tf):
    """Unpack a label byte and three colour planes, crop, and standardise."""
    record = tf.placeholder(tf.uint8, [3073])
    label = tf.cast(record[0], tf.int32)
    planes = tf.reshape(tf.slice(record, [1], [-1]), [3, 32, 32])
    image = tf.cast(tf.transpose(planes, [1, 2, 0]), tf.float32)
    crop = tf.image.resize_image_with_crop_or_pad(image, 24, 24)
    ready = tf.expand_dims(tf.image.per_image_standardization(crop), 0)
    got, batch = once(tf, [label, ready], {record: (np.arange(3073) * 11 + 7) % 251})
    return got, batch.shape, batch[0, 0, :2]


def case_lesson_cifar_inference(tf):
    """Run a narrow two-convolution, three-dense classifier with fixed weights."""

    def parameters(shape):
        values = np.sin(np.arange(np.prod(shape))).reshape(shape) / 4
        return (
            tf.get_variable("w", shape, initializer=tf.constant_initializer(values)),
            tf.get_variable("b", shape[-1:], initializer=tf.constant_initializer(0.1)),
        )

    image = tf.placeholder(tf.float32, [32, 32, 3])
    net = tf.expand_dims(image, 0)
    for i, shape in enumerate([[5, 5, 3, 4], [5, 5, 4, 4]]):
        with tf.variable_scope(f"conv{i}"):
            w, b = parameters(shape)
            net = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(net, w, [1, 1, 1, 1], "SAME"), b))
            net = tf.nn.max_pool(net, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    net = tf.reshape(net, [1, -1])
    for i, width in enumerate([12, 8, 10]):
        with tf.variable_scope(f"dense{i}"):
            w, b = parameters([net.get_shape()[1].value, width])
            net = tf.matmul(net, w) + b
            net = net if i == 2 else tf.nn.relu(net)
    outputs = [net, tf.nn.softmax(net), tf.argmax(net, 1), tf.nn.in_top_k(net, [0], 1)]
    return once(tf, outputs, {image: picture(32, 32) / 255})
