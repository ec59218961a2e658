"""Running graphs: plans, the kernel cache, the thread pool, and the modules that call Numba."""

from jitgraph.interpreter import ResultMismatch, RunFailed
from jitgraph.runtime.counters import counters, stats
from jitgraph.runtime.executable import Backend, Executable, Planner

__all__ = ["Backend", "Executable", "Planner", "ResultMismatch", "RunFailed", "counters", "stats"]
