"""Random programs give the same bits compiled, interpreted and in plain NumPy."""

import pytest

from tests.random_programs import Generator, report


@pytest.mark.parametrize("first", range(0, 1500, 250))
def test_interpreted(first):
    for seed in range(first, first + 250):
        assert not report(seed, ["interpreter"])


@pytest.mark.parametrize("first", range(0, 120, 10))
def test_compiled(first):
    for seed in range(first, first + 10):
        assert not report(seed, ["compiled"])


def test_most_programs_trace_whole():
    """One that ran plain would agree with NumPy and prove nothing."""
    assert sum(Generator(seed).program().is_whole() for seed in range(120)) >= 100
