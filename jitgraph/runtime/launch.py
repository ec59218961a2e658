"""How a kernel's work is shared out: over how many threads, in what strips, and in how many launches."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from jitgraph.compiler import Kernel
from jitgraph.runtime import pool
from jitgraph.runtime.kernels import address_of

# In the compiler's units of work, of which a core does some 200 in a nanosecond.
_WORTH_THE_GIL = 400_000
_WORTH_A_THREAD = 600_000
_WORTH_A_STRIP = 400_000
_BETWEEN_INTERRUPTS = 4_000_000_000
_STRIP_PER_WARM_UP = 16


def launch_of(kernel: Kernel, is_interruptible: bool) -> Callable[..., bool]:
    """A function that takes the kernel's arrays, runs it, and says whether a check failed."""
    address, work, units = address_of(kernel.source), max(kernel.work, 1), kernel.units
    strip = max(_WORTH_A_STRIP * units // work, _STRIP_PER_WARM_UP * kernel.warm_up, 1)
    seats = 0 if work < _WORTH_THE_GIL else max(work // _WORTH_A_THREAD, 1)
    # Python handles an interrupt only between launches, so a long kernel gets several.
    span = max(_BETWEEN_INTERRUPTS * units // work, 4 * strip) if is_interruptible else units
    part = functools.partial(pool.launcher, address, strip, seats, kernel.scratch_bytes, kernel.numbers)
    first, staff = part(range(units)[:span]), pool.pool().staff
    if seats <= 1 and span >= units:
        return first

    def launch(*arrays: np.ndarray) -> bool:
        staff()
        failed, done = first(*arrays), span
        while done < units and not failed:
            failed, done = part(range(done, units)[:span])(*arrays), done + span
        return failed

    return launch
