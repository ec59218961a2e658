"""Running graphs: plans, the kernel cache, the thread pool, and the modules that call Numba."""

from jitgraph.interpreter import ResultMismatch, RunFailed
from jitgraph.runtime.counters import counters, stats
from jitgraph.runtime.executable import Backend, Executable, Planner
from jitgraph.runtime.threads import get_num_threads, set_num_threads

__all__ = [
    "Backend",
    "Executable",
    "Planner",
    "ResultMismatch",
    "RunFailed",
    "counters",
    "get_num_threads",
    "set_num_threads",
    "stats",
]
