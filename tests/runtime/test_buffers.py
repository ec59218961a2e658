"""The memory of a large result is used again, but only once nothing can see it."""

import numpy as np
import pytest

import jitgraph
from jitgraph.runtime import buffers

LARGE = np.zeros(4_000_000, np.float32)
shifted = jitgraph.function(lambda x, by: x + by, strict=True)


def address(array):
    return array.__array_interface__["data"][0]


def test_a_dropped_result_makes_room_for_the_next():
    first = address(shifted(LARGE, np.float32(1)))
    assert address(shifted(LARGE, np.float32(2))) == first


@pytest.mark.parametrize(
    "view", [lambda a: a[5:9], lambda a: a.reshape(2, -1).T, memoryview, lambda a: a.base, np.from_dlpack]
)
def test_any_view_keeps_a_result_intact(view):
    kept = view(shifted(LARGE, np.float32(1)))
    for _ in range(3):
        shifted(LARGE, np.float32(2))
    assert (np.asarray(kept) == 1).all()


def test_spare_memory_is_bounded():
    results = [shifted(LARGE, np.float32(1)) for _ in range(buffers.SPARE_BYTES // LARGE.nbytes + 3)]
    del results
    assert 0 < sum(block.size for block in buffers._spare) <= buffers.SPARE_BYTES
