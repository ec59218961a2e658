"""From source to the address of its machine code: from memory, from the disk cache, or else through Numba."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import threading
from pathlib import Path

import llvmlite

from jitgraph.runtime import cache, machine
from jitgraph.runtime.counters import counters

_addresses: dict[str, int] = {}
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compilation that no thread will finish
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@functools.cache
def _toolchain() -> bytes:
    """A digest of everything but the source that decides the machine code."""
    package = Path(__file__).parent.parent
    numba = importlib.util.find_spec("numba")
    assert numba and numba.origin
    files = [*sorted(package.glob("ops/*.py")), *sorted(package.glob("runtime/native/*.py")), Path(machine.__file__)]
    files.append(Path(numba.origin).with_name("_version.py"))
    settings = repr((llvmlite.__version__, machine.cpu(), machine.ARRAY_DATA_OFFSET)).encode()
    return hashlib.sha256(b"".join([settings, *[file.read_bytes() for file in files]])).digest()


def address_of(source: str, is_kernel: bool = True) -> int:
    outcome = "cache_hits"
    if source not in _addresses:
        with _lock:
            if source not in _addresses:
                key = hashlib.sha256(_toolchain() + source.encode()).hexdigest()[:40]
                code = cache.read(key)
                if code is None:
                    from jitgraph.runtime.native import build

                    code, outcome = build.object_code(source, f"jitgraph_{key}"), "compilations"
                    cache.write(key, code)
                _addresses[source] = machine.load(f"jitgraph_{key}", code)
    counters[outcome] += is_kernel
    return _addresses[source]
