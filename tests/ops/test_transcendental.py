"""The transcendental functions are within 4 ULP everywhere, and exact where users count on it."""

import functools
import itertools

import numpy as np
import pytest

from jitgraph.ir import build
from jitgraph.ops import OPS
from tests.ops.support import FLOATS, assert_same_bits, edge_pairs, edge_values, random_bits, run_kernels

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
)
BINARY = ("power", "float_power", "arctan2", "hypot", "logaddexp", "logaddexp2")
TRANSCENDENTAL = UNARY + BINARY
LITERAL_EXPONENTS = (2.2, 1 / 2.2, -2.49, 1.5, 7, -30.1)
COUNT = 4000


@pytest.fixture(params=FLOATS, ids=str)
def dtype(request):
    return request.param


def widened(x):
    if np.finfo(np.longdouble).nmant <= np.finfo(x.dtype).nmant:
        pytest.skip("long double is no wider than float64 here")
    return x.astype(np.float64 if x.dtype == np.float32 else np.longdouble)


def assert_accurate(actual, true, *operands, scale=0):
    """Zeros, infinities and NaN must match. The ULP is that of `true`, or of `scale` where that is larger."""
    info, rounded = np.finfo(actual.dtype), true.astype(actual.dtype)
    special = (true == 0) | ~np.isfinite(rounded)
    assert_same_bits(actual[special], rounded[special], *[x[special] for x in operands])
    _, exponent = np.frexp(np.maximum(np.maximum(abs(true), scale), info.smallest_normal))
    errors = np.where(special, 0, np.ldexp(abs(actual - true), info.nmant + 1 - exponent))
    worst = errors.argmax()
    assert errors[worst] <= 4, f"{[x[worst] for x in operands]} gives {actual[worst]!r}, not {true[worst]}"


def sample(rng, dtype):
    """Random bits, the ranges where each function works hardest, and the places where each loses precision."""
    info, signs = np.finfo(dtype), rng.choice([-1, 1], COUNT)
    limits = np.array([info.maxexp, info.maxexp + 1, info.minexp, info.minexp - info.nmant])
    half_pi = np.arccos(np.longdouble(0))
    parts = [
        random_bits(rng, dtype, 2 * COUNT),
        *[rng.uniform(-reach, reach, COUNT) for reach in (1, 2.5, 20, 1.1 * info.maxexp)],
        signs * 2 ** rng.uniform(-60, 60, COUNT),
        1 + signs * 2 ** rng.uniform(-info.nmant, 0, COUNT),
        np.rint(2 ** rng.uniform(0, 40, COUNT)) * half_pi,
        rng.choice(limits, COUNT) * rng.choice([1, np.log(2)], COUNT) + rng.uniform(-1, 1, COUNT),
        rng.uniform(0, 4, COUNT) * info.smallest_normal,
    ]
    return np.concatenate([part.astype(dtype) for part in parts])


@functools.cache
def arrays(dtype):
    """Operands that are unrelated, that are of one size, and whose power can be any float."""
    rng = np.random.default_rng(0)
    a = sample(rng, dtype)
    in_range = rng.uniform(-1.2, 1.05, a.size) * np.finfo(dtype).maxexp / np.log2(abs(a))
    in_range = np.where(a < 0, np.rint(in_range), in_range).astype(dtype)
    return np.concatenate([edge_pairs(dtype), (a, rng.permutation(a)), (a, sample(rng, dtype)), (a, in_range)], axis=1)


def unary(x):
    """Every function of one operand. All tests share this graph, so that it compiles once."""
    return run_kernels(lambda a: {name: build.apply(name, a) for name in UNARY}, x)


def binary(x, y):
    names = [name for name in BINARY if name != "float_power" or x.dtype == np.float64]  # it has no float32 loop
    return run_kernels(lambda a, b: {name: build.apply(name, a, b) for name in names}, x, y)


@functools.cache
def unary_sample(dtype):
    x = np.concatenate([edge_values(dtype), sample(np.random.default_rng(1), dtype)])
    return x, unary(x)


@functools.cache
def binary_results(dtype):
    return binary(*arrays(dtype))


def binary_cases(name, x, y):
    """One function on a few operands, repeated to a length that needs no new kernel."""
    return binary(np.resize(x, 10_000), np.resize(y, 10_000))[name][: x.size]


@pytest.mark.parametrize("name", UNARY)
def test_unary_accuracy(name, dtype):
    x, results = unary_sample(dtype)
    assert_accurate(results[name], OPS[name].function(widened(x)), x)


@pytest.mark.parametrize(
    ("name", "dtype"), [pair for pair in itertools.product(BINARY, FLOATS) if pair != ("float_power", "f4")], ids=str
)
def test_binary_accuracy(name, dtype):
    a, b = arrays(dtype)
    true = OPS[name].function(widened(a), widened(b))
    # A negative operand cancels against the logarithm that is added to it, in NumPy too.
    cancels = name.startswith("logaddexp") and dtype == np.float64
    scale = np.maximum(-2 * np.maximum(a, b).astype(true.dtype), 0) if cancels else 0
    assert_accurate(binary_results(dtype)[name], true, a, b, scale=scale)


def test_powers_with_a_literal_exponent(dtype):
    x, _ = unary_sample(dtype)
    results = run_kernels(
        lambda a: {y: build.apply("power", a, build.full(a.shape, y, dtype)) for y in LITERAL_EXPONENTS}, x
    )
    for y, actual in results.items():
        exponent = np.full_like(x, y)
        assert_accurate(actual, widened(x) ** widened(exponent), x, exponent)


def test_a_lane_does_not_depend_on_its_neighbours(dtype):
    x, results = unary_sample(dtype)
    order = np.random.default_rng(2).permutation(x.size)[:10_007]
    for name, shuffled in unary(x[order]).items():
        assert_same_bits(shuffled, results[name][order], x[order])
    a, b = arrays(dtype)
    order = np.random.default_rng(3).permutation(a.size)[:10_007]
    for name, shuffled in binary(a[order], b[order]).items():
        assert_same_bits(shuffled, binary_results(dtype)[name][order], a[order], b[order])


def test_ranges(dtype):
    x, results = unary_sample(dtype)
    finite = {name: values[np.isfinite(x)] for name, values in results.items()}
    assert all(abs(finite[name]).max() == 1 for name in ("sin", "cos", "tanh"))
    assert finite["cosh"].min() == 1
    assert results["exp"][x <= 0].max() == results["exp"][x >= 0].min() == 1
    assert results["expm1"][x <= 0].min() == -1
    assert np.nanmax(abs(binary_results(dtype)["arctan2"])) == dtype.type(np.pi)


def test_exact_unary_cases(dtype):
    info = np.finfo(dtype)
    twos = range(info.minexp - info.nmant, info.maxexp)
    tens = range(-30, 31)
    roots = range(-255, 256) if dtype == np.float32 else range(-200_000, 200_000, 43)
    cases = {
        "exp": {0: 1},
        "exp2": {k: 2.0**k for k in twos},
        "log": {1: 0, np.e: 1} if dtype == np.float64 else {1: 0},
        "log2": {2.0**k: k for k in twos},
        "log10": {float(f"1e{k}"): k for k in tens},
        "cbrt": {k**3: k for k in roots},
        "sin": {np.pi / 2: 1, -np.pi / 2: -1},
        "cos": {0: 1, 1e-9: 1, np.pi: -1, 2 * np.pi: 1},
        "arcsin": {1: np.pi / 2},
        "arccos": {1: 0, 0: np.pi / 2, -1: np.pi},
        "arctan": {1: np.pi / 4, np.inf: np.pi / 2},
        "cosh": {0: 1},
        "tanh": {20: 1, -1e30: -1},
    }
    x = np.array([operand for pairs in cases.values() for operand in pairs], dtype)
    results, start = unary(np.resize(x, 20_000)), 0
    for name, pairs in cases.items():
        part = slice(start, start := start + len(pairs))
        assert_same_bits(results[name][part], np.array(list(pairs.values()), dtype), x[part])


def test_exact_powers(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(x, y, x**y) for x in range(-150, 151) for y in range(54) if abs(x**y) <= limit]
    cases += [(x**root, y / root, x**y) for root in (2, 4) for x in range(60) for y in (1, 3)]
    cases += [(2, y, 2.0**y) for y in range(-149, 128)] + [(27, 1 / 3, 3), (10, -2, 0.01)]
    anything = np.concatenate([edge_values(dtype), random_bits(np.random.default_rng(4), dtype, 1000)])
    cases += [case for x in anything for case in ((x, 1, x), (x, 0, 1), (1, x, 1))]
    x, y, expected = np.array(cases, dtype).T
    assert_same_bits(binary_cases("power", x, y), expected, x, y)


def test_other_exact_binary_cases(dtype):
    triples = [(m * m - n * n, 2 * m * n, m * m + n * n) for m in range(50) for n in range(m)]
    eighths = [(0, 1, 0), (1, 1, np.pi / 4), (1, 0, np.pi / 2), (1, -1, 3 * np.pi / 4), (0, -1, np.pi)]
    for name, cases in ("hypot", triples), ("arctan2", eighths), ("logaddexp2", [(k, k, k + 1) for k in range(-9, 9)]):
        a, b, expected = np.array(cases, dtype).T
        assert_same_bits(binary_cases(name, a, b), expected, a, b)
