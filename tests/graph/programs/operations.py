"""Each operation's dtype, static shape and value."""

import numpy as np

from .common import attempt, once, picture, through, wave

INTEGERS = np.array([[7, -7, 0], [3, -4, 12]], np.int32)


def case_unary_floats(tf):
    names = """negative abs sign square reciprocal sqrt rsqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh sigmoid log_sigmoid floor ceil round rint erf stop_gradient"""
    return through(tf, lambda x: {"all": tf.stack([getattr(tf, name)(x) for name in names.split()])}, wave(3) * 1.3)


def case_binary_floats(tf):
    names = """add subtract multiply divide truediv realdiv div div_no_nan floordiv mod floormod truncatemod pow
    maximum minimum squared_difference atan2"""

    def build(x, y):
        return {"all": tf.stack([getattr(tf, name)(x, y) for name in names.split()])}

    return through(tf, build, np.float32([2.5, -3, 1]), np.float32([-2, 2, 0.25]))


def case_binary_integers(tf):
    def build(x):
        plain = [x // 3, x % -3, tf.truncatediv(x, 3), tf.truncatemod(x, 3), x**2, abs(x), tf.sign(x), 5 - x]
        bits = [tf.bitwise.bitwise_xor(x, 5), tf.bitwise.invert(x), tf.bitwise.left_shift(x, 2)]
        return {"all": tf.stack([*plain, *bits, tf.add_n([x, x, x]), tf.clip_by_value(x, -2, 5)])}

    return through(tf, build, INTEGERS)


def case_logic(tf):
    def build(x):
        a, b = x > 0, x <= 0.5
        tests = [tf.is_nan(x), tf.is_inf(x), tf.is_finite(x), tf.not_equal(x, 1), x >= 1, x < 1, tf.cast(x, tf.bool)]
        return {"all": tf.stack([a & b, a | b, a ^ b, ~a, tf.logical_xor(a, b), *tests])}

    return through(tf, build, np.float32([0, 0.25, 1, np.nan, -np.inf]))


def case_saturate_cast(tf):
    def build(x, i):
        return {"u8": tf.saturate_cast(x, tf.uint8), "i8": tf.saturate_cast(i * 30, tf.int8), "f": tf.to_double(i)}

    return through(tf, build, np.float32([-5, 3.9, 1e10]), INTEGERS)


def case_complex_numbers(tf):
    def build(x):
        z = tf.complex(x, 2 * x)
        return {"abs": tf.abs(z * z), "real": tf.real(tf.conj(z) * z), "imag": tf.imag(z + 1j)}

    return through(tf, build, wave(3))


def case_reductions(tf):
    def build(x):
        return {
            "sum": tf.reduce_sum(x, [0, -1], keepdims=True),
            "prod": tf.reduce_prod(x, reduction_indices=1),
            "none": tf.reduce_sum(x, []),
            "min": tf.reduce_min(x, 0),
            "any": tf.reduce_any(x > 0.9, 2, keep_dims=True),
            "all": tf.reduce_all(x > -2),
            "std": tf.math.reduce_std(x, 1),
            "logsumexp": tf.reduce_logsumexp(x * 200, -1),
            "nonzero": tf.count_nonzero(x > 0, 0),
            "norm": tf.norm(x),
            "norm1": tf.norm(x, 1, axis=2),
            "argmax": tf.argmax(x),
            "argmin": tf.argmin(x, -1, output_type=tf.int32),
            "computed_axes": tf.reduce_mean(x, tf.constant([1, 2])),
            "clipped": tf.clip_by_norm(x, 1.0),
        }

    return through(tf, build, wave(2, 3, 2))


def case_scans(tf):
    def build(x):
        return {"sum": tf.cumsum(x), "rest": tf.cumsum(x, 1, True, True), "prod": tf.cumprod(x, -1, exclusive=True)}

    return through(tf, build, INTEGERS)


def case_sources(tf):
    def build(x):
        return {
            "zeros_like": tf.zeros_like(x),
            "ones_like": tf.ones_like(x, tf.bool),
            "fill": tf.fill([tf.shape(x)[0], 2], 1.5),
            "range": tf.range(tf.shape(x)[0]),
            "down": tf.range(5, 0, -2),
            "floats": tf.range(1, 2.1, 0.5),
            "linspace": tf.linspace(0.0, 1.0, 4),
            "eye": tf.eye(2, 3),
            "padded_constant": tf.constant([1, 2], shape=[2, 2]),
            "filled_constant": tf.constant(0.1, shape=[3]),
            "bare_length": tf.zeros(3, tf.int64),
            "wide": tf.constant(2**40),
            "mixed": tf.convert_to_tensor([tf.size(x), 4]),
        }

    return through(tf, build, INTEGERS)


def case_layout(tf):
    def build(x):
        return {
            "reshape": tf.reshape(x, [tf.shape(x)[0], 1, 3]),
            "expand": tf.expand_dims(x, -1),
            "squeeze": tf.squeeze(x[:, :1], [1]),
            "stack": tf.stack([x, x], 1),
            "unstack": tf.unstack(x, axis=1)[2],
            "split": tf.split(x, 3, 1)[1],
            "sizes": tf.split(x, [1, -1], axis=1)[1],
            "tile": tf.tile(x, [2, 2]),
            "pad": tf.pad(x, [[1, 0], [0, 2]], constant_values=9),
            "reflect": tf.pad(x, [[1, 1], [2, 0]], "REFLECT"),
            "symmetric": tf.pad(x, tf.constant([[0, 1], [2, 0]]), "SYMMETRIC"),
            "roll": tf.roll(x, 1, 1),
            "reverse": tf.reverse(x, [-1, 0]),
            "broadcast": tf.broadcast_to(x, [2, 2, 3]),
            "grid": tf.meshgrid(x[0], [1, 2])[1],
        }

    return through(tf, build, INTEGERS)


def case_indexing(tf):
    def build(x, i):
        return {
            "gather": tf.gather(x, [[1, 0], [1, 1]]),
            "columns": tf.gather(x, i, axis=1),
            "nd": tf.gather_nd(x, tf.stack([i // 2, i], 1)),
            "by_tensor": x[:, i[0]],
            "to_tensor": x[:, : i[0]],
            "strided": tf.strided_slice(x, [0, 2], [2, 0], [1, -1]),
            "one_hot": tf.one_hot(i - 1, 3),
            "hot_axis": tf.one_hot(i, 3, 5, -1, axis=0),
            "where": tf.where(x > 0, x, -x),
            "rows": tf.where(x[:, 2] > 0, x, x * 0),
            "broadcast": tf.where_v2(x[0] > 0, x, 1),
            "coordinates": tf.where(x > 0),
            "mask": tf.boolean_mask(x, x > 0),
            "masked_rows": x[x[:, 0] > 5],
            "lengths": tf.sequence_mask(i, 3),
            "longest": tf.sequence_mask(i),
            "unique": tf.unique(i)[0],
            "places": tf.unique(i)[1],
            "partition": tf.dynamic_partition(i, i // 2, 2)[1],
            "segments": tf.unsorted_segment_sum(i + 1, i, 4),
            "sorted_segments": tf.segment_sum(i, [0, 0, 2, 2]),
            "sort": tf.sort(x, direction="DESCENDING"),
            "argsort": tf.argsort(x, 0),
            "top": tf.nn.top_k(x, 2).values,
            "top_places": tf.nn.top_k(x, 2).indices,
        }

    return through(tf, build, INTEGERS, np.int32([2, 0, 2, 1]))


def case_indices_out_of_range(tf):
    i = tf.placeholder(tf.int32)
    picked = tf.gather([1, 2], i)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[i], logits=[[1.0, 2.0]])
    return [attempt(once, tf, y, {i: value}) for y in (picked, loss) for value in (-1, 2)]


def case_linear_algebra(tf):
    def build(x):
        square = tf.matmul(x, x, transpose_a=True) + tf.eye(3)
        return {
            "outer": tf.matmul(x, x, transpose_b=True),
            "batch": x[:, None] @ tf.ones([2, 3, 2]),
            "tensordot": tf.tensordot(x, square, 1),
            "einsum": tf.einsum("ij,kj->ik", x, square),
            "transpose": tf.matrix_transpose(x),
            "diag": tf.diag(x[0]),
            "part": tf.diag_part(square),
            "trace": tf.trace(square),
            "det": tf.matrix_determinant(square),
            "inverse": tf.linalg.inv(square),
            "cholesky": tf.cholesky(square),
            "solve": tf.matrix_solve(square, tf.transpose(x)),
        }

    return through(tf, build, wave(2, 3))


def case_activations(tf):
    names = ["relu", "relu6", "leaky_relu", "elu", "selu", "swish", "softplus", "softsign", "softmax", "log_softmax"]

    def build(x):
        mean, variance = tf.nn.moments(x, [0])
        return {
            "all": tf.stack([getattr(tf.nn, name)(x) for name in names]),
            "columns": tf.nn.softmax(x, 0),
            "normalised": tf.nn.batch_normalization(x, mean, variance, 1.0, None, 1e-3),
            "unit": tf.nn.l2_normalize(x, 1),
            "l2": tf.nn.l2_loss(x),
            "sparsity": tf.nn.zero_fraction(tf.nn.relu(x)),
            "affine": tf.nn.xw_plus_b(x, wave(3, 2), [1.0, 2.0]),
        }

    return through(tf, build, wave(2, 3) * 8)


def case_cross_entropies(tf):
    def build(x, labels):
        hot = tf.one_hot(labels, 3)
        return {
            "soft": tf.nn.softmax_cross_entropy_with_logits(labels=hot, logits=x),
            "sparse": tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=x),
            "sigmoid": tf.nn.sigmoid_cross_entropy_with_logits(labels=hot, logits=x),
            "weighted": tf.nn.weighted_cross_entropy_with_logits(hot, x, 3.0),
            "top": tf.nn.in_top_k(x, labels * 2, 2),
        }

    return through(tf, build, wave(4, 3) * 100, np.int64([0, 2, 1, 0]))


def case_convolutions(tf):
    def build(x):
        w, small = wave(3, 2, 2, 3), tf.reshape(x[:, :2, :2], [1, 2, 2, 2])
        return {
            "same": tf.nn.conv2d(x, w, [1, 2, 3, 1], "SAME"),
            "valid": tf.nn.conv2d(x, w, [1, 1, 2, 1], "VALID"),
            "explicit": tf.nn.conv2d(x, w, 3, [[0, 0], [1, 0], [0, 2], [0, 0]]),
            "atrous": tf.nn.atrous_conv2d(x, w, 2, "VALID"),
            "depthwise": tf.nn.depthwise_conv2d(x, w[..., :2], [1, 2, 2, 1], "SAME"),
            "line": tf.nn.conv1d(x[:, 0], w[0], 2, "SAME"),
            "up": tf.nn.conv2d_transpose(small, w.transpose(0, 1, 3, 2)[:, :, :1], [1, 4, 3, 1], [1, 2, 2, 1]),
            "up_valid": tf.nn.conv2d_transpose(small, w[:, :, :1, :2], [1, 6, 4, 1], [1, 2, 2, 1], "VALID"),
        }

    return through(tf, build, wave(1, 5, 4, 2))


def case_pooling(tf):
    def build(x):
        return {
            "max": tf.nn.max_pool(x - 2, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"),
            "max_valid": tf.nn.max_pool(x, 2, 2, "VALID"),
            "avg": tf.nn.avg_pool(x, [1, 3, 2, 1], [1, 2, 3, 1], "SAME"),
            "lrn": tf.nn.lrn(x[:, :1], 1, bias=1.0, alpha=0.3, beta=0.75),
        }

    return through(tf, build, wave(1, 5, 4, 3))


def case_image_geometry(tf):
    def build(batch):
        x, image = batch[0], tf.image
        return {
            "crop_and_pad": image.resize_image_with_crop_or_pad(x, 2, 7),
            "pad_and_crop": image.resize_image_with_crop_or_pad(batch, 6, 1),
            "crop": image.crop_to_bounding_box(x, 1, 2, 2, 1),
            "pad": image.pad_to_bounding_box(x[:1, :1], 1, 0, 2, 2),
            "central": image.central_crop(x, 0.5),
            "transposed": image.transpose_image(x),
            "bilinear": image.resize_images(x, [2, 5]),
            "corners": image.resize_images(x, [2, 3], align_corners=True),
            "nearest": image.resize_images(x, [3, 3], image.ResizeMethod.NEAREST_NEIGHBOR),
        }

    return through(tf, build, picture(5, 4)[None, ..., :1])


def case_image_colour(tf):
    def build(x):
        unit = tf.image.convert_image_dtype(x, tf.float32)
        return {
            "unit": unit,
            "back": tf.image.convert_image_dtype(unit, tf.uint8),
            "deep": tf.image.convert_image_dtype(x, tf.uint16),
            "grey": tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)),
            "bright": tf.image.adjust_brightness(x, 0.2),
            "contrast": tf.image.adjust_contrast(unit, 2),
            "standard": tf.image.per_image_standardization(x),
            "flat": tf.image.per_image_standardization(x * 0),
        }

    return through(tf, build, picture(2, 2))
