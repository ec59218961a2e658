"""Inputs that find faults in elementwise rules, and a way to put them through a kernel."""

import numpy as np

from jitgraph import ir, runtime
from jitgraph.ir import build

FLOATS = [np.dtype(np.float32), np.dtype(np.float64)]
DTYPES = [np.dtype(code) for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")] + FLOATS


def run_kernels(make_outputs, *arrays):
    """The values of the dict of nodes that `make_outputs` builds from the inputs, each computed by a kernel."""
    arrays = [np.ascontiguousarray(array) for array in arrays]
    inputs = [build.input(slot, array.shape, array.dtype) for slot, array in enumerate(arrays)]
    outputs = make_outputs(*inputs)
    before = runtime.stats()
    executable = runtime.Planner("compiled").prepare(inputs, list(outputs.values()))
    values = executable.run(*arrays)
    after = runtime.stats()
    assert after["compilations"] + after["cache_hits"] > before["compilations"] + before["cache_hits"]
    computed = {node for node in outputs.values() if isinstance(node, ir.nodes.Map | ir.nodes.Cast)}
    assert computed <= set().union(*executable.kernels())
    return dict(zip(outputs, values))


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        tiny = [0, info.smallest_subnormal, info.smallest_normal / 2, info.smallest_normal, info.eps]
        ordinary = [0.1, 0.3, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5, 2, 2.2, 2.5, 3, 7, 10, 255.5, 256, 1e10]
        huge = [1 / info.eps - 0.5, 1 / info.eps + 1, info.max / 3, info.max / 2, info.max, np.inf, np.nan]
        sizes = np.array(tiny + ordinary + huge, dtype)
    else:
        info = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, 10, 100, info.bits - 1, info.bits, info.bits + 1]
        sizes = np.array([*small, info.max // 2, info.max // 2 + 1, info.max - 1, info.max, info.min], dtype)
    return np.concatenate([sizes, -sizes])


def edge_pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(edge_values(dtype), edge_values(dtype))]


def random_bits(rng, dtype, count):
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    values = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        values[np.isnan(values)] = np.nan  # the C library treats signalling NaNs in its own way
    return values


def assert_same_bits(actual, expected, *operands):
    """Any NaN matches any other, since their signs and payloads differ between CPUs."""
    assert actual.dtype == expected.dtype
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected)) | np.isnan(actual) & np.isnan(expected)
    first = same.argmin()
    assert same.all(), f"{[x[first] for x in operands]} gives {actual[first]!r}, not {expected[first]!r}"
