"""Every operation with an exact result gives NumPy's bits, for every dtype."""

import functools

import numpy as np
import pytest

from jitgraph.interpreter import evaluate
from jitgraph.ir import build
from jitgraph.ops import OPS
from tests.ops.support import DTYPES, FLOATS, assert_same_bits, edge_pairs, edge_values, random_bits, run_kernels
from tests.ops.test_transcendental import TRANSCENDENTAL

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def exact_names(dtype):
    """Whatever the other module does not test, so that no row of the table goes untested."""
    inexact = TRANSCENDENTAL if dtype.kind == "f" else ()
    return [name for name, op in OPS.items() if dtype.kind in op.kinds and name not in inexact]


def operands_of(name, a, b, condition, natural):
    if name == "where":
        return condition, a, b
    return (a, natural) if name == "power" else (a, b)[: OPS[name].function.nin]


@functools.cache
def arrays(dtype):
    rng, count = np.random.default_rng(0), 4000
    pairs = [edge_pairs(dtype), random_bits(rng, dtype, 2 * count).reshape(2, -1)]
    if dtype.kind == "f":
        # Quotients of every size that are whole, or nearly so.
        for divisor in rng.normal(size=count).astype(dtype), random_bits(rng, dtype, count):
            multiple = divisor * np.rint(2 ** rng.uniform(-1, 60, count)).astype(dtype)
            pairs += [(multiple, divisor), (np.nextafter(multiple, 0), -divisor)]
    else:
        pairs.append((random_bits(rng, dtype, count), rng.integers(-70, 70, count).astype(dtype)))
    a, b = np.concatenate(pairs, axis=1)
    return a, b, rng.random(a.size) < 0.5, np.where(b < 0, ~b, b) if dtype.kind == "i" else b


@functools.cache
def results(dtype):
    def outputs(*inputs):
        return {name: build.apply(name, *operands_of(name, *inputs)) for name in exact_names(dtype)}

    return run_kernels(outputs, *arrays(dtype))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rows_match_numpy(dtype):
    for name, actual in results(dtype).items():
        operands = operands_of(name, *arrays(dtype))
        expected = OPS[name].function(*operands)
        if name in ("minimum", "maximum", "fmin", "fmax") and dtype.kind == "f":
            actual, expected = actual + 0, expected + 0  # which of 0 and -0 NumPy picks depends on the CPU
        assert_same_bits(actual, expected, np.broadcast_to(name, actual.shape), *operands)


def test_every_row_is_tested():
    tested = {(name, dtype.kind) for dtype in DTYPES for name in exact_names(dtype)}
    tested |= {(name, "f") for name in TRANSCENDENTAL}
    assert tested == {(name, kind) for name, op in OPS.items() for kind in op.kinds}


def cast_inputs(source):
    rng = np.random.default_rng(1)
    parts = [edge_values(source), random_bits(rng, source, 500)]
    if source.kind != "b":
        # Each side of every integer type's limits, and integers that a float rounds on a tie or just past one.
        powers = 2 ** np.arange(64, dtype=np.uint64)
        parts += [near.astype(source) for near in (powers, powers - 1, powers + (powers >> 24) + 1)]
    if source.kind == "f":
        parts += [np.nextafter(parts[2], 0), parts[2] * 2, rng.uniform(0, 300, 500).astype(source)]
    values = np.concatenate(parts)
    return values if source.kind == "b" else np.concatenate([values, -values])


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(source):
    values = cast_inputs(source)
    casts = run_kernels(lambda x: {target: build.cast(x, target) for target in DTYPES if target != source}, values)
    for target, actual in casts.items():
        defined = np.ones(values.shape, bool)
        if source.kind == "f" and target.kind in "iu":
            whole, info = np.trunc(values), np.iinfo(target)
            defined = (whole >= float(info.min)) & (whole < float(info.max + 1))
        assert_same_bits(actual[defined], values[defined].astype(target), values[defined])
        node = build.cast(build.input(0, values.shape, source), target)
        assert_same_bits(actual, evaluate(node, values), values)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_float_that_does_not_fit_wraps_or_is_the_minimum(dtype):
    values = np.array([-1.5, 256, 300.9, 3e9, np.inf, np.nan], dtype)
    casts = run_kernels(lambda x: {target: build.cast(x, target) for target in ("u1", "i4")}, values)
    assert casts["u1"].tolist() == [255, 0, 44, 0, 0, 0]
    assert casts["i4"].tolist() == [-1, 256, 300] + [-(2**31)] * 3
