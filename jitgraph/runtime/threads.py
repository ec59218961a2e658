"""How many threads kernels may use."""

from __future__ import annotations

import contextlib
import math
import operator
import os
from pathlib import Path

import numpy as np

MOST_THREADS = 256
CGROUP_ROOT = Path("/sys/fs/cgroup")

limit = np.zeros(1, np.int64)
"""The pool's native code reads it for each launch. It is 0 until first asked for."""


def get_num_threads() -> int:
    """The most threads that one call uses, the calling thread included."""
    if not limit[0]:
        setting = os.environ.get("JITGRAPH_NUM_THREADS", "").strip()
        if setting and not (setting.isdecimal() and int(setting)):
            raise ValueError(f"JITGRAPH_NUM_THREADS must be a positive whole number, not {setting!r}")
        set_num_threads(int(setting) if setting else usable_cpus())
    return int(limit[0])


def set_num_threads(count: int) -> None:
    """Use at most `count` threads for a call, up to 256. No result depends on it."""
    if operator.index(count) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    limit[0] = min(count, MOST_THREADS)


def usable_cpus() -> int:
    """The CPUs that the process may run on, or its container's quota if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas()])


def _quotas() -> list[int]:
    groups = {CGROUP_ROOT, CGROUP_ROOT / "cpu"}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            own = Path(line.split(":", 2)[2].lstrip("/"))
            groups |= {root / part for root in (CGROUP_ROOT, CGROUP_ROOT / "cpu") for part in (own, *own.parents)}
    quotas = []
    for group in groups:
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroup versions 2 and 1
            with contextlib.suppress(OSError, ValueError):
                quota, period = map(int, " ".join([(group / name).read_text() for name in names]).split())
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return quotas
