"""What jitgraph has done in this process."""

import collections

counters: collections.Counter[str] = collections.Counter(traces=0, plans=0, compilations=0, cache_hits=0)


def stats() -> dict[str, int]:
    """Running totals for this process.

    traces: times that a function's body, or a session's graph, was recorded.
    plans: graphs scheduled into kernels, one for each shape signature.
    compilations: kernels that Numba compiled.
    cache_hits: kernels that were found compiled, in memory or on disk.
    """
    return dict(counters)
