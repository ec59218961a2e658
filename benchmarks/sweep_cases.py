"""The expressions that the sweep times, by interface. Each may use these operands, all of about the same size:

x, y    square matrices, of 1 to 255 or of 0.05 to 0.95      m       a mask of their shape, half true
v       a vector                                             j       indices of their shape, below their side
rgb     an HWC image; `rgba` has four channels               k       indices of their shape, below 3
deep    a batch of images with 16 channels

and these small ones: `i`, a permutation of the side; `row`, one row; `w`, three rows; `table`, 256 entries;
`kernel`, 3x3; `filters`, 3x3x16x16; and the side `n`. Statements before the last semicolon prepare for the expression.
"""

from jitgraph.ops import OPS


def each(template, names):
    return [template.replace("?", name) for name in names.split()]


def cases(text):
    """One to a line, or several with three spaces between them."""
    return [case for line in text.strip().splitlines() for case in line.strip().split("   ")]


UFUNCS = {name: op.function for name, op in OPS.items() if name != "where"}
REDUCTIONS = "sum prod max min mean var std argmax argmin all any count_nonzero ptp nansum nanmax nanmean linalg.norm"

NUMPY = [
    *[f"np.{name}({'x' if ufunc.nin == 1 else 'x, y'})" for name, ufunc in UFUNCS.items()],
    *each("x ? 3", "* / // % ** >"),
    *[case for axis in ("", ", axis=0", ", axis=1") for case in each(f"np.?(x{axis})", REDUCTIONS)],
    *each("np.?(rgb, axis=(0, 1))", "sum max"),
    *each("np.?(rgb, axis=2)", "sum max argmax"),
    *each("np.?(x)", """amax amin average nanmin nanprod nanstd nanvar around fix diff gradient isneginf isposinf
        nan_to_num sinc atleast_1d atleast_2d atleast_3d flip fliplr flipud imag real linalg.matrix_transpose
        matrix_transpose ravel rot90 squeeze transpose array asanyarray asarray ascontiguousarray asfortranarray copy
        ones_like zeros_like tril triu angle cumsum cumprod diag diagonal trace sort argsort median"""),
    *each("np.?(x, 2)", "round array_split split hsplit vsplit expand_dims full_like tile roll pad"),
    *each("np.?([x, y])", "column_stack concatenate dstack hstack stack vstack"),
    *each("np.?(x, y)", "divmod isclose append vecdot"),
    *each("np.?(x, row)", "dot inner matmul linalg.matmul broadcast_arrays"),
    *each("np.pad(x, 4, '?')", "edge reflect symmetric wrap"),
    *each("np.?((n, n)) + x", "zeros ones"),
    *cases("""
        np.where(m, x, y)   np.clip(x, 0.2, 100)   np.astype(x, np.int32)   x.astype(np.uint8)   np.float32(x)
        np.choose(k, [x, y, 0])   np.digitize(x, [0.2, 0.5, 50, 100])   np.select([m, x > y], [x, y])
        np.piecewise(x, [m], [lambda a: a * 2, 1])   np.polyval([1.0, 2.0, 3.0], x)   np.unravel_index(j, (n, 7))
        np.lib.stride_tricks.as_strided(x, (n // 2, n), x.strides) + 1   np.broadcast_to(row, (n, n)) + x
        np.lib.stride_tricks.sliding_window_view(x, (3, 3)).max((2, 3))   np.dsplit(rgb, 3)   np.unstack(rgb, axis=2)
        np.moveaxis(rgb, 2, 0).copy()   np.rollaxis(rgb, 2)   np.swapaxes(rgb, 0, 1).copy()   np.reshape(x.T, -1)
        x.T.copy()   x.T + y   x[::-1, ::-1].copy()   x[::2, ::2].copy()   x.flatten()   rgb[..., ::-1].copy()
        x.T + 1   x.T + y.T   z = np.pad(x.T, 1); z[2:, 1:-1] + z[:-2, 1:-1] + z[1:-1, 2:] + z[1:-1, :-2]
        z = x.copy(); np.copyto(z, y, where=m); z   z = x.copy(); np.putmask(z, m, y); z   z = x.copy(); z[m] = 0; z
        z = np.empty_like(x); z.fill(3); z   z = np.empty((n, n), x.dtype); z[...] = row; z   x[m].sum()
        z = x.copy(); z[1:-1, 1:-1] += y[2:, 2:]; z   z = x.copy(); z[i] = y; z
        np.take(x, i, 0)   np.take(x, i, 1)   np.take_along_axis(x, j, 1)   row[j]   x[j, i]   table[x.astype('u1')]
        np.concatenate([x, y], 1)   np.repeat(x, 2, 0)   np.repeat(x, 2, 1)   np.resize(x, (n + 1, n + 1))
        np.roll(x, 5, 0)   np.roll(x, 5, 1)   np.diff(x, axis=0)   np.multiply.outer(row, row)   np.outer(row, row)
        np.arange(v.size) + v   np.linspace(0, 1, v.size) + v   np.eye(n) + x   np.full((n, n), 2, x.dtype)
        np.fromfunction(lambda a, b: a + b, (n, n)) + x   np.indices((n, n)) + x   np.meshgrid(row, row)
        np.mgrid[:n, :n] + x   a, b = np.ogrid[:n, :n]; a * b + x   np.average(x, 1, row)
        np.cross(rgb, rgb[::-1])   np.einsum('ij,ij->i', x, y)   np.einsum('ij,ij', x, y)   np.dot(v, v)   row @ x
        np.tensordot(rgb, kernel, 1)   rgb @ kernel   w @ x   x @ w.T   deep @ filters[0, 0]
        np.bincount(x.astype('u1').ravel(), minlength=256)   np.convolve(v, row[:5])   np.histogram(x, 16)
        z = x.copy(); np.fill_diagonal(z, 0); z   z = x.copy(); np.place(z, m, row); z
        z = x.copy(); np.put(z, j, y); z   z = x.copy(); np.put_along_axis(z, k, y, 1); z
        z = x.copy(); z[np.nonzero(m)] = 0; z
    """),
]  # fmt: skip

GRAPH = [
    *each("tf.?(x)", """abs acos acosh asin asinh atan atanh ceil conj cos cosh erf exp expm1 floor identity imag invert
        is_finite is_inf is_nan log log1p log_sigmoid negative real reciprocal rint round rsqrt sigmoid sign sin sinh
        sqrt square stop_gradient tan tanh to_double to_float to_int32 to_int64 argmax argmin count_nonzero cumsum
        cumprod norm sort argsort transpose matrix_transpose squeeze trace diag_part matrix_diag_part ones_like
        zeros_like random_shuffle nn.elu nn.l2_loss nn.l2_normalize nn.leaky_relu nn.log_softmax nn.relu nn.relu6
        nn.selu nn.softmax nn.softplus nn.softsign nn.swish nn.top_k nn.zero_fraction"""),
    *each("tf.?(x, y)", """add atan2 bitwise_and bitwise_or bitwise_xor complex div div_no_nan divide equal floordiv
        floormod greater greater_equal left_shift less less_equal maximum minimum multiply not_equal pow realdiv
        right_shift squared_difference subtract truediv truncatediv truncatemod"""),
    *each("tf.nn.?_cross_entropy_with_logits(labels=x, logits=y)", "sigmoid softmax"),
    *each("tf.logical_?(m, x > y)", "and or xor"),
    *each("tf.?([x, y])", "add_n accumulate_n stack"),
    *[
        case
        for axis in ("", ", 0", ", 1")
        for case in each(f"tf.reduce_?(x{axis})", "sum prod max min mean std variance logsumexp")
    ],
    *each("tf.?([n, n])", "random_normal random_uniform truncated_normal ones zeros"),
    *each("tf.nn.?_pool(deep, [1, 3, 3, 1], [1, 2, 2, 1], 'SAME')", "max avg"),
    *each("tf.image.?(rgb)", """per_image_standardization random_flip_left_right random_flip_up_down rgb_to_grayscale
        transpose_image"""),
    *each("tf.image.?(rgb, 0.5)", "adjust_brightness adjust_contrast central_crop random_brightness"),
    *each("tf.image.resize_images(rgb, [n // 3, n // 3], ?)", "0 1"),
    *cases("""
        tf.logical_not(m)   tf.reduce_all(m, 0)   tf.reduce_any(m, 0)   tf.cast(x, tf.int32)   tf.scalar_mul(2, x)
        tf.saturate_cast(x, tf.uint8)   tf.clip_by_value(x, 0, 1)   tf.clip_by_norm(x, 1.0)   tf.check_numerics(x, '')
        tf.where(m, x, y)   tf.where_v2(m, x, row)   tf.boolean_mask(x, m)   tf.gather(x, i)   tf.gather(x, i, axis=1)
        tf.gather_nd(x, tf.stack([j, k], 2))   tf.one_hot(i, n)   tf.sequence_mask(i, n)
        tf.segment_sum(x, tf.range(n) // 4)   tf.unsorted_segment_sum(x, i // 4, n)   tf.dynamic_partition(x, k, 3)
        tf.slice(x, [1, 1], [n - 2, n - 2])   tf.strided_slice(x, [0, 0], [n, n], [2, 2])   tf.broadcast_to(row, [n, n])
        tf.concat([x, y], 1)   tf.expand_dims(x, 0)   tf.meshgrid(row, row)   tf.pad(x, [[2, 2], [2, 2]], 'REFLECT')
        tf.reshape(x, [-1])   tf.reverse(x, [1])   tf.reverse_sequence(x, i, 1, 0)   tf.roll(x, 5, 1)
        tf.tile(x, [1, 2])   tf.unstack(rgb, axis=2)   tf.matmul(w, x)   tf.einsum('ij,ij->i', x, y)   tf.diag(row)
        tf.tensordot(rgb, kernel, 1)   tf.matrix_diag(row)   tf.eye(n)   tf.fill([n, n], 2.0)   tf.range(n * n)
        tf.linspace(0.0, 1.0, n * n)   tf.random_crop(x, [n // 2, n // 2])   tf.multinomial(x, 1)
        tf.categorical(x, 1)   tf.ensure_shape(x, [n, n])   tf.numpy_function(np.square, [x], x.dtype)
        tf.nn.softmax_cross_entropy_with_logits_v2(x, y)   tf.unique(tf.reshape(k, [-1]))   tf.split(x, 2, 1)
        tf.cond(row[0] > 0, lambda: x + y, lambda: x - y)   tf.foldl(lambda a, b: a + b, tf.stack([x, y, x]))
        tf.while_loop(lambda c, a: c < 3, lambda c, a: (c + 1, a + y), [0, x])   tf.map_fn(tf.square, tf.stack([x, y]))
        tf.scan(lambda a, b: a + b, tf.stack([x, y]))
        tf.nn.conv2d(deep, filters, [1, 1, 1, 1], 'SAME')   tf.nn.atrous_conv2d(deep, filters, 2, 'SAME')
        tf.nn.conv1d(deep[0], filters[0], 1, 'SAME')   tf.nn.depthwise_conv2d(deep, filters[..., :1], [1] * 4, 'SAME')
        tf.nn.conv2d_transpose(deep, filters, deep.shape.as_list(), [1] * 4)   tf.nn.lrn(deep)   tf.nn.moments(x, [0])
        tf.nn.batch_normalization(x, row, row, row, row, 0.001)   tf.nn.bias_add(x, row)   tf.nn.dropout(x, 0.5)
        tf.nn.embedding_lookup(x, i)   tf.nn.in_top_k(x, i, 5)   tf.nn.xw_plus_b(w, x, row)
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=i, logits=x)
        tf.nn.weighted_cross_entropy_with_logits(x, y, 2.0)
        tf.image.convert_image_dtype(rgb, tf.uint8)   tf.image.crop_to_bounding_box(rgb, 1, 1, n // 2, n // 2)
        tf.image.grayscale_to_rgb(x[..., None])   tf.image.pad_to_bounding_box(rgb, 1, 1, n, n)
        tf.image.random_contrast(rgb, 0.5, 1.5)   tf.image.resize_with_crop_or_pad(rgb, n // 2, n)
    """),
]  # fmt: skip

IMAGE = [
    *each("image.?(rgb)", """box_blur dilate equalize erode flip_left_right flip_up_down hsv_to_rgb lab_to_rgb
        linear_to_srgb median3x3 normalize rgb_to_gray rgb_to_hsv rgb_to_lab rgb_to_ycbcr rot90 sobel sobel_gradients
        srgb_to_linear unsharp_mask ycbcr_to_rgb"""),
    *each("image.?(rgb, 1.2)", "brightness contrast gamma gaussian_blur hue rotate saturation"),
    *each("image.?(rgb, n // 3)", "center_crop letterbox"),
    *each("image.resize(rgb, n // 3, '?')", "nearest bilinear bicubic lanczos"),
    *each("image.convert(rgb, '?')", "uint8 float32"),
    *cases("""
        image.alpha_composite(rgba, rgb)   image.convolve(rgb, [[0, 1, 0], [1, -3, 1], [0, 1, 0]])
        image.crop(rgb, 1, 1, n // 2, n // 2)   image.gray_to_rgb(x)   image.lookup(rgb, table)
        image.pad(rgb, 4, 'symmetric')   image.warp_affine(rgb, [[0.9, 0.1, 2], [-0.1, 0.9, 3]])
        image.warp_perspective(rgb, [[0.9, 0.1, 2], [-0.1, 0.9, 3], [0.0001, 0, 1]])
    """),
]  # fmt: skip

CASES = {"numpy": NUMPY, "graph": GRAPH, "image": IMAGE}
