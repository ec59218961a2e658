"""Comparing a decorated function with the plain one."""

import functools
import warnings

import numpy as np

import jitgraph

interpreted = functools.partial(jitgraph.function, backend="interpreter")
whole = functools.partial(jitgraph.function, backend="interpreter", strict=True)


def attempt(function, args):
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*args)
        except Exception as error:
            return error


def assert_same(got, expected, exact=True):
    """Equal in type, dtype, shape and value. Unless `exact`, floats may differ in their last bits."""
    assert type(got) is type(expected), f"got {got!r}, expected {expected!r}"
    if isinstance(expected, tuple | list):
        assert len(got) == len(expected)
        for pair in zip(got, expected):
            assert_same(*pair, exact)
    elif isinstance(expected, np.ndarray | np.generic | float):
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if not exact and expected.dtype.kind in "fc":
            np.testing.assert_allclose(got, expected, rtol=2e-5, atol=2e-5)
        elif not exact and expected.dtype == np.uint8:
            off = np.abs(got.astype(int) - expected)
            assert off.max(initial=0) <= 1 and off.sum() <= 1 + 0.02 * off.size
        else:
            np.testing.assert_array_equal(got, expected)
    elif not isinstance(expected, Exception):
        assert got == expected


def assert_behaves(decorated, make_args, exact=True):
    """The call that traces, and the one that finds the plan, both do what the plain function does."""
    for _ in range(2):
        ours, theirs = make_args(), make_args()
        assert_same(attempt(decorated, ours), attempt(decorated.__wrapped__, theirs), exact)
        assert_same(ours, theirs, exact)
