"""Memory for large arrays, kept for the next call once its array is gone.

The system hands out large blocks as fresh pages, and clearing those takes longer than most kernels do.
"""

from __future__ import annotations

import collections
import weakref
from math import prod

import numpy as np

from jitgraph.compiler import tuning

SPARE_BYTES = 256 << 20
"""The most that is kept while no array uses it."""
_ALIGNMENT = 64

_spare: collections.deque[np.ndarray] = collections.deque()  # its methods are atomic, so a finaliser may call them


def is_large(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    return prod(shape) * dtype.itemsize >= tuning.STREAMED_BYTES


def allocate_large(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Like `np.empty`, aligned to a cache line."""
    size = prod(shape) * dtype.itemsize
    block = _take(size + _ALIGNMENT)
    # Every view of the result keeps this array alive, and none refers to the block itself.
    lease = np.frombuffer(block.data, dtype, prod(shape), -block.__array_interface__["data"][0] % _ALIGNMENT)
    weakref.finalize(lease, _give_back, block).atexit = False
    return lease.reshape(shape)


def _take(size: int) -> np.ndarray:
    for _ in range(len(_spare)):
        try:
            block = _spare.pop()
        except IndexError:  # another thread was quicker
            break
        if size <= block.size <= size + size // 4:
            return block
        _spare.appendleft(block)
    return np.empty(size, np.uint8)


def _give_back(block: np.ndarray) -> None:
    if block.size <= SPARE_BYTES:
        _spare.append(block)
    while sum([spare.size for spare in _spare.copy()]) > SPARE_BYTES:
        try:
            _spare.popleft()
        except IndexError:
            break
