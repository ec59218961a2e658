"""Each optimisation happens where it should, and keeps NumPy's answer."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import jitgraph

RANDOM = np.random.default_rng(0)
BYTES = RANDOM.integers(0, 256, (70, 130, 3), np.uint8)
PLANE = RANDOM.random((70, 130), np.float32)


def explained(function, *arguments):
    """Check a function's result, and what it does to its arguments, bit for bit. Returns its explanation."""
    compiled = jitgraph.function(function, strict=True)
    ours, theirs = ([np.copy(argument) for argument in arguments] for _ in range(2))
    got, want = compiled(*ours), function(*theirs)
    for a, b in zip([got, *ours], [want, *theirs]):
        np.testing.assert_array_equal(a, b, strict=True)
        assert b is None or np.asarray(a).tobytes() == np.asarray(b).tobytes()
    return str(compiled.explain(*arguments))


def test_only_what_is_needed_is_computed():
    assert "sqrt" not in explained(lambda x: (np.sqrt(x), x + 1)[1], PLANE)


def test_exact_float_arithmetic_narrows_to_16_bits():
    def smoothed(image):
        x = image.astype(np.float32)
        return ((x[:-2] + 2 * x[1:-1] + x[2:]) / 4 + 0.5).astype(np.uint8)

    assert "f32" not in explained(smoothed, BYTES).split("Source:")[1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -x,
        lambda x: x * -2,
        lambda x: (x - 3) * 0,
        lambda x: (x - 128) * (x - 3),
        lambda x: -x + -x,
        lambda x: -x - x * 0,
        lambda x: np.pad(-x, 1, constant_values=-0.0) * 0.5,
        lambda x: (-x).sum(axis=-1),
    ],
)
def test_narrowing_keeps_the_sign_of_zero(function):
    explained(lambda image: function((image & 3).astype(np.float32)), BYTES)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_a_costly_function_of_a_byte_is_a_table(dtype):
    source = explained(lambda image: ((image / 255) ** 2.2 * 255).astype(dtype), BYTES).split("Source:")[1]
    assert "lookup(" in source and "power" not in source


@pytest.mark.parametrize("divisor", [255, 127.5, 3, 0.1, 58.395, 7e5, -255])
def test_dividing_a_byte_keeps_every_bit(divisor):
    explained(lambda x: x.astype(np.float32) / divisor, np.arange(512).astype(np.uint8))


@pytest.mark.parametrize("ufunc", [np.minimum, np.maximum])
@pytest.mark.parametrize("limit", [False, True, 0, 3, 255])
def test_a_limit_is_dropped_only_if_it_cannot_bind(ufunc, limit):
    explained(lambda x: ufunc(x > 99 if type(limit) is bool else x | 3, limit), BYTES)


def test_an_index_that_is_proven_in_range_is_not_checked():
    table = np.arange(100.0)
    assert "fails(" not in explained(lambda t, x: t[np.clip(x.astype(int) - 20, 0, 99)], table, BYTES)
    assert "fails(" in explained(lambda t, x: t[x.astype(np.int8)], table, BYTES // 3)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("shape", [(70, 130), (1, 40), (40, 1), (2, 2)])
def test_stencil_chains_run_through_rings(mode, shape):
    def twice(x):
        for _ in range(2):
            p = np.pad(np.sqrt(x), 2, mode)
            x = p[:-4, 2:-2] + p[4:, 2:-2] * p[2:-2, :-4] + p[2:-2, 4:]
        return x

    text = explained(twice, PLANE[: shape[0], : shape[1]].copy())
    assert shape != PLANE.shape or (text.count("def kernel") == 1 and text.count("in a ring of 5 rows") == 2)


@pytest.mark.parametrize(
    "array", [PLANE, BYTES, BYTES[..., 0].copy(), PLANE.astype(float)], ids=lambda a: f"{a.dtype}{a.ndim}"
)
def test_a_transposition_reads_tiles(array):
    text = explained(lambda x: np.swapaxes(x, 0, 1).copy(), array)
    assert "load_across(" in text and "gather" not in text


def cross(x):
    x = np.pad(x, [(1, 1), (1, 1)] + [(0, 0)] * (x.ndim - 2), "edge")
    return x[:-2, 1:-1] + x[2:, 1:-1] - x[1:-1, :-2] * x[1:-1, 2:]


def crossed_in_place(x):
    x[...] = cross(x)


@pytest.mark.parametrize("array", [PLANE, BYTES], ids=["plane", "pixels"])
@pytest.mark.parametrize("function", [cross, crossed_in_place, lambda x: cross(x - x.max(0))])
def test_an_input_that_is_read_across_its_rows_is_transposed_once(function, array):
    reason = "would be read across its rows"
    assert reason not in explained(function, array)
    assert explained(function, np.asfortranarray(array)).count(reason) == 1
    assert explained(lambda x: function(np.rot90(x)), array).count(reason) == (function is not crossed_in_place)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.T * 2,
        lambda x: x.T.max(1),
        lambda x: cross(x.T[:20, :20]),
        lambda x: cross(x.T).T,
        lambda x: cross(x.T) + np.sort(x.T),
    ],
    ids=["read once", "reduced", "cropped", "turned back", "handed over"],
)
def test_other_transposed_inputs_are_not_copied(function):
    assert "packed" not in explained(function, PLANE)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_a_function_of_transposed_arrays_is_transposed_last(dtype):
    planes = np.moveaxis(BYTES, 2, 0).astype(dtype, order="C")
    assert "interleaved=True" in explained(lambda a, b, c: a.T * b.T - c.T, *planes)


def test_rows_read_at_another_pace_come_from_a_ring():
    def halved(x):
        x = np.sqrt(x)
        x = np.pad(x[2:] + x[1:-1] * x[:-2], ((1, 1), (0, 0)), "reflect")
        return x[:-2:2] + 2 * x[1:-1:2] + x[2::2]

    def stretched(x):
        rows = (np.arange(150) * 0.45).astype(int)
        return np.sqrt(x)[rows] + np.sqrt(x)[rows + 1]

    for function in (halved, stretched):
        text = explained(function, PLANE)
        assert text.count("def kernel") == 1 and "while t0 <= high0" in text


def test_merged_axes_need_no_division():
    assert "quotient(index" not in explained(lambda x: x[1:, 1:].ravel() * 2, PLANE)
    assert "gather" not in explained(lambda x: x[:35, :65].repeat(2, 0).repeat(2, 1) + x, PLANE)


@pytest.mark.parametrize("step", [0.3, 1.7, 3.9, 40])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_resampled_columns(step, dtype):
    row = RANDOM.integers(0, 256, (20, 1000, 3)).astype(dtype)
    columns = np.minimum(np.arange(300) * step, 999).astype(int)
    explained(lambda x, at: x[:, at], row, columns)
    explained(lambda x, at: x[:, at, 1], row, columns)


def doubled(a):
    a[1:, 3:] *= 2


def shifted(a):
    a[:, 1:] += a[:, :-1]


def both(a, b):
    a += b
    b -= a * 3
    return a + b


def test_a_write_is_done_in_place_only_where_it_is_safe():
    assert "source0" not in explained(doubled, PLANE)
    assert "source0" in explained(shifted, PLANE)
    explained(both, *RANDOM.random((2, 300_001)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [(3_000_001, None), ((1500, 2001), None), ((100_000, 30), 0), ((3, 700_000), 1), ((900, 900, 3), (0, 1))],
)
def test_sums_are_as_accurate_as_pairwise_ones(dtype, shape, axis):
    ones = np.full(shape, 0.1, dtype)
    total = jitgraph.function(lambda x: x.sum(axis), strict=True)(ones)
    exact = np.longdouble(dtype(0.1)) * (ones.size // total.size)
    assert np.abs(total - exact).max() <= 6 * np.finfo(dtype).eps * exact


def test_a_long_sum_for_each_of_many_outputs_is_accurate_too():
    total = jitgraph.function(lambda a, b: (a[:, None] * b).sum(1), strict=True)(
        np.ones(2000, "f4"), np.full(10**5, 0.1, "f4")
    )
    assert np.abs(total - 1e4).max() <= 6 * np.finfo("f4").eps * 1e4


@pytest.mark.parametrize("hole", [0, 8191, 8192, 49_152, 50_999])
@pytest.mark.parametrize(
    "view", [np.ravel, lambda x: x.reshape(17, -1), lambda x: x.reshape(-1, 3), lambda x: x.reshape(170, 100, 3)[:, 1:]]
)
def test_a_long_argmax_finds_the_first(hole, view):
    values = RANDOM.integers(0, 9, 51_000).astype(np.float32)
    for extreme in (4, 10, -1, np.nan):
        values[[hole, -1]] = extreme
        explained(lambda x: np.stack([view(x).argmax(), (view(x) * 2).argmin()]), values)


def test_windows_of_any_length_share_a_kernel():
    def filtered(x, taps):
        return sliding_window_view(np.pad(x, ((0, 0), (20, 20)), "edge"), len(taps), 1) @ taps

    texts = [explained(filtered, np.round(PLANE * 9), np.arange(n, dtype=np.float32)) for n in (11, 17, 30)]
    assert len({text.split("def kernel")[1] for text in texts}) == 1


@pytest.mark.parametrize("width", [2048, 2051])
def test_large_results_bypass_the_cache_and_are_never_shared(width):
    plane = RANDOM.random((1600, width), np.float32)
    compiled = jitgraph.function(lambda x: x[1:, 1:] + x[:-1, :-1], strict=True)
    kept = compiled(plane)[5:]
    for _ in range(3):
        assert np.array_equal(compiled(-plane), -plane[1:, 1:] - plane[:-1, :-1])
    assert np.array_equal(kept, plane[6:, 1:] + plane[5:-1, :-1])


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (
            lambda x, gain: (x.astype(np.float32) * gain + 1).clip(0, 255).astype(np.uint8),
            np.linspace(0, 3, 60).tolist(),
        ),
        (lambda x, gamma: (x / 255) ** gamma, np.linspace(2.05, 2.95, 60).tolist()),
        (lambda x, k: x.astype(np.int32) * k // (k + 1), range(60)),
        (lambda x, k: x[:, k:] - x[:, :-k], range(1, 60)),
    ],
)
def test_a_number_that_keeps_changing_stops_recompiling(function, values):
    compiled, kernels = jitgraph.function(function, strict=True), set()
    for value in values:
        np.testing.assert_array_equal(compiled(BYTES, value), function(BYTES, value), strict=True)
        kernels.update(compiled.explain(BYTES, value).executables[0].sources())
    assert len(kernels) <= 2


def test_more_than_two_billion_elements():
    ramp = np.arange(50_000, dtype=np.int32)
    grid = np.broadcast_to(np.uint8(1), (2**31 + 9,))
    tail = jitgraph.function(lambda x: np.broadcast_to(x, (2**20, 50_000)).ravel()[-40:] + 1, strict=True)(ramp)
    assert np.array_equal(tail, ramp[-40:] + 1)
    assert jitgraph.function(lambda x: x.sum(), strict=True)(grid) == 2**31 + 9
    assert jitgraph.function(lambda x: (x[:, None] + x).argmax(), strict=True)(ramp) == 50_000**2 - 1


@pytest.mark.parametrize("fill", [0.0, -0.0, 2.5])
def test_a_filled_result_is_fresh_on_every_call(fill):
    compiled = jitgraph.function(lambda x: (np.full_like(x, fill), np.full_like(x, fill)), strict=True)
    for _ in range(2):
        first, second = compiled(PLANE)
        assert first.tobytes() == np.full_like(PLANE, fill).tobytes() and not np.shares_memory(first, second)
        first += 1


@pytest.mark.parametrize(("width", "streams"), [(20, False), (32, True), (1001, True)])
def test_a_huge_result_bypasses_the_cache_unless_its_rows_are_short_and_ragged(width, streams):
    x = RANDOM.integers(0, 9, (5_000_000 // width, width), np.int32)
    assert f"streams0={streams:d}" in explained(lambda x, row: x + row, x, x[0])


@pytest.mark.parametrize("shape", [(3000, 20), (10, 12, 9, 50), (9000, 2, 2)])
def test_short_rows_are_reduced_together(shape):
    x = RANDOM.integers(-99, 99, shape, np.int32)
    explained(lambda x: np.stack([x.max(), x.argmin(), x.sum()]), x)
    text = explained(lambda x: (x * x + 1).max()[None], x).partition("Optimised IR")[2]
    assert re.search(r"= reshape .*\d{4}]", text) and "is read" not in text


@pytest.mark.parametrize(("rows", "depth", "columns"), [(3, 5000, 3), (5000, 15, 3), (4, 4, 5000)])
def test_a_thin_product_needs_no_blas(rows, depth, columns):
    a, b = [RANDOM.integers(-9, 9, shape).astype(np.float32) for shape in [(rows, depth), (depth, columns)]]
    assert "NumPy:" not in explained(lambda a, b: a @ b + 1, a, b)


@pytest.mark.parametrize(
    "stretched", [lambda x: np.broadcast_to(x.T, (50, *x.T.shape)), lambda x: sliding_window_view(x.T, 20, 0)]
)
def test_an_input_that_is_larger_than_its_memory_is_not_copied(stretched):
    x = stretched(BYTES[..., 0].copy())
    compiled = jitgraph.function(lambda x: cross(np.moveaxis(x, 0, -1)).sum(-1) + cross(x).max(), strict=True)
    np.testing.assert_array_equal(compiled(x), compiled.__wrapped__(x))
    assert "packed" not in str(compiled.explain(x))


@pytest.mark.parametrize(
    "source", [lambda x: np.ones(3), lambda x: x[None], lambda x: np.broadcast_to(x, (3, *x.shape)) + 1]
)
@pytest.mark.parametrize("shape", [(), (2,), (100,)])
def test_an_index_is_checked_even_if_the_source_is_the_same_everywhere(source, shape):
    compiled, x = jitgraph.function(lambda x, i: source(x)[i], strict=True), np.arange(3.0)
    np.testing.assert_array_equal(compiled(x, np.full(shape, -1)), source(x)[np.full(shape, -1)])
    with pytest.raises(IndexError):
        compiled(x, np.full(shape, 5))


def test_a_write_to_an_argument_that_is_never_read_is_explained():
    def put(target, x):
        target[...] = x + 1

    assert "input 0 is written in place" in explained(put, PLANE, PLANE)
    assert "cluster" in jitgraph.function(put).explain(PLANE.copy(), PLANE).draw().source


@pytest.mark.parametrize("dtype", [np.uint8, bool])
@pytest.mark.parametrize("channels", [2, 3, 4, 5, 8])
def test_bytes_that_spread_over_wide_vectors_compile(dtype, channels):
    a, b = [RANDOM.integers(0, 3, shape).astype(dtype) for shape in [(128, 3), (128, channels)]]
    explained(lambda a, b: a[:, :, None] * ~b[:, None, :], a, b)
    explained(lambda b: np.stack([~b.ravel()[::2]] * channels, -1), b)


def test_a_clamped_index_may_stop_varying_when_its_loop_is_cut():
    def padded(x):
        picked = np.pad(x, (3, 2), "edge")[[-4, 0, 1, -7, -2]]
        return np.pad(np.pad(picked, (3, 0), "edge"), 4, "wrap")

    explained(padded, np.arange(3))


def test_only_an_array_takes_a_root_for_a_power():
    explained(lambda x: np.stack([x[0] ** 0.5, x[1] ** 0.5]), np.array([-np.inf, -0.0]))
