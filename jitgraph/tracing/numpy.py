"""NumPy for code that runs in a `Trace` with no seal: `numpy.zeros(3)` and `numpy.asarray(t)` give traced arrays.

NumPy's own protocols report only calls that have a traced argument in the right place. Outside a trace, these
functions are NumPy's.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from jitgraph.tracing.context import active
from jitgraph.tracing.dispatch import call


def __getattr__(name: str) -> Any:
    member = getattr(np, name)
    is_function = callable(member) and not isinstance(member, type | np.ufunc)
    return functools.partial(call, member) if is_function and active.trace else member
