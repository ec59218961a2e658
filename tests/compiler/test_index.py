import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jitgraph.compiler import index as indices

Y, X = indices.Variable(7), indices.Variable(12)
GRID = dict(zip((Y, X), np.indices((7, 12))))
SMALL = st.integers(-13, 13)


def linear(a, b, offset):
    return indices.combine([(indices.of(Y), a), (indices.of(X), b)], offset), a * GRID[Y] + b * GRID[X] + offset


def remapped(pair, length, mode):
    index, values = pair
    reach = int(np.abs(values).max())
    return indices.remap(index, length, mode), np.pad(np.arange(length), reach, mode)[values + reach]


def grow(pairs):
    divisors = st.integers(1, 13)
    return st.one_of(
        st.builds(lambda p, d: (indices.quotient(p[0], d), p[1] // d), pairs, divisors),
        st.builds(lambda p, d: (indices.remainder(p[0], d), p[1] % d), pairs, divisors),
        st.builds(lambda p, q, k: (indices.combine([(p[0], k), (q[0], 1)]), k * p[1] + q[1]), pairs, pairs, SMALL),
        st.builds(remapped, pairs, divisors, st.sampled_from(["edge", "reflect", "symmetric", "wrap"])),
    )


PAIRS = st.recursive(st.builds(linear, SMALL, SMALL, SMALL), grow, max_leaves=4)


@given(PAIRS)
def test_simplifying_keeps_the_value_and_bounds_hold(pair):
    index, values = pair
    low, high = index.bounds
    assert (indices.evaluate(index, GRID) == values).all()
    assert low <= values.min() and values.max() <= high


@given(PAIRS, st.integers(0, 8))
def test_substituting_a_narrower_variable(pair, start):
    index, values = pair
    part = indices.Variable(4)
    moved = indices.substitute(index, {X: indices.of(part).shifted(start)})
    assert (indices.evaluate(moved, {Y: GRID[Y][:, :4], part: GRID[X][:, :4]}) == values[:, start : start + 4]).all()


@pytest.mark.parametrize("divisor", [2, 5, 12])
def test_a_quotient_and_its_remainder_join_again(divisor):
    flat = linear(12, 1, 0)[0]
    assert indices.combine([(indices.quotient(flat, divisor), divisor), (indices.remainder(flat, divisor), 1)]) == flat
