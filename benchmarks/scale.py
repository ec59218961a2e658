"""Measures jitgraph at scale: long graphs, long-lived processes, and an array of more than 2^31 elements.

python -m benchmarks.scale                  everything; `huge` needs 9 GB of memory
python -m benchmarks.scale chains huge      some groups (chains, memory, huge)
python -m benchmarks.scale memory --times 10

Each figure comes from a new process with an empty kernel cache.
"""

import argparse
import gc
import multiprocessing
import os
import random
import tempfile
import time

import numpy as np
import psutil

import jitgraph
from jitgraph.runtime.executable import MOST_NODES

STEPS = [lambda a, x: a + x, lambda a, x: a * 0.5, lambda a, x: a - 0.25, lambda a, x: abs(a), lambda a, x: x - a]
HUGE = (46_400, 46_400)
PATIENCE = 120
"""Seconds after which a measurement counts as failed."""


def chain(length, pattern, interface):
    """The time from nothing to a first result."""
    order = [number % len(STEPS) for number in range(length)]
    if pattern == "irregular":
        random.Random(0).shuffle(order)
    program = bytes(order)

    def body(x):
        a = x
        for step in program:
            a = STEPS[step](a, x)
        return a

    x = np.random.default_rng(0).random(1000, np.float32)
    start, cpu_start = time.perf_counter(), time.process_time()
    if interface == "decorator":
        got = jitgraph.function(body, strict=length < MOST_NODES)(x)
    else:
        placeholder = jitgraph.placeholder(jitgraph.float32, x.shape)
        got = jitgraph.Session().run(body(placeholder), {placeholder: x})
    elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    assert np.array_equal(got, body(x)), "the result is wrong"
    return f"{elapsed:.2f} s ({cpu:.2f} s of CPU), {jitgraph.stats()['compilations']} kernels compiled"


def smooth(x):
    return (x[:-2] + x[1:-1] * 2 + x[2:]) * 0.25


def runner(interface):
    if interface == "decorator":
        return jitgraph.function(smooth, strict=True)
    placeholder, session = jitgraph.placeholder(jitgraph.float32, [None]), jitgraph.Session()
    result = smooth(placeholder)
    return lambda x: session.run(result, {placeholder: x})


def resident_megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def growth(count, kind, interface):
    """Caches may fill during the first half of the work, so that the second half shows what leaks."""
    run, x = runner(interface), np.ones(1000 + count, np.float32)

    def make_and_drop(number):
        with jitgraph.Graph().as_default():
            runner(interface)(x[:1000])

    step = {
        "calls": lambda number: run(x[:1000]),
        "shapes": lambda number: run(x[: 1000 + number]),
        "functions": make_and_drop,
    }[kind]
    sizes = []
    for half in (range(count // 2), range(count // 2, count)):
        for number in half:
            step(number)
        sizes.append(resident_megabytes())
    return f"{sizes[1] - sizes[0]:+.1f} MB over the second half, to {sizes[1]:.0f} MB"


ON_HUGE = {
    "pointwise": lambda x: x * 3 + 1,
    "reversed copy": lambda x: x.ravel()[::-1].copy(),
    "stencil": lambda x: np.maximum(x[:-1, 1:], x[1:, :-1]) - x[1:, 1:],
    "sum": lambda x: x.sum(),
    "argmax": lambda x: x.argmax(),
}


def huge(name):
    """The data's period is odd, so that an index that wraps at a power of two reads other values."""
    x = np.resize(np.random.default_rng(0).integers(0, 255, 1_000_003, np.uint8), HUGE)
    x[-1, -7] = 255
    start = time.perf_counter()
    got = jitgraph.function(ON_HUGE[name], strict=True)(x)
    elapsed = time.perf_counter() - start
    want = ON_HUGE[name](x)
    assert (got.shape, got.dtype) == (want.shape, want.dtype), "the shape or dtype is wrong"
    assert np.array_equal(got, want), "the result is wrong"
    return f"right on {x.size:,} elements, {elapsed:.2f} s"


def huge_grid(height):
    """A grid that is never stored can be larger than memory."""
    rows, columns = np.arange(height), np.arange(HUGE[1])
    start = time.perf_counter()
    got = jitgraph.function(lambda a, b: ((a[:, None] + b).sum(), (a[:, None] + b).argmax()), strict=True)(
        rows, columns
    )
    count = rows.size * columns.size
    assert got == (rows.sum() * columns.size + columns.sum() * rows.size, count - 1), "the result is wrong"
    return f"right on {count:,} elements, {time.perf_counter() - start:.2f} s"


def groups(times):
    interfaces = ("decorator", "session")
    counts = {"calls": 100_000, "shapes": 5_000, "functions": 1_000}
    return {
        "chains": [
            (chain, length * times, pattern, interface)
            for length in (4_000, 40_000)
            for pattern in ("repeating", "irregular")
            for interface in interfaces
        ],
        "memory": [(growth, counts[kind] * times, kind, interface) for kind in counts for interface in interfaces],
        "huge": [*[(huge, name) for name in ON_HUGE], (huge_grid, HUGE[0] * times)],
    }


def in_new_process(patience, measure, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["JITGRAPH_CACHE_DIR"] = cache
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            result = pool.apply_async(measure, arguments)
            result.wait(patience)
            assert result.ready(), f"no result within {patience} s"
            return result.get()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", default=list(groups(1)))
    parser.add_argument("--times", type=int, default=1, help="multiplies the counts of operations, calls and so on")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(groups(1)):
        parser.error(f"there is no group {unknown.pop()!r}")
    has_failed = False
    for group in options.groups:
        for measure, *arguments in groups(options.times)[group]:
            try:
                outcome = in_new_process(PATIENCE * options.times, measure, *arguments)
            except Exception as error:
                outcome, has_failed = f"FAILED {type(error).__name__}: {error}", True
            print(f"{group:8}{' '.join(map(str, arguments)):28}{outcome}", flush=True)
    raise SystemExit(has_failed)


if __name__ == "__main__":
    main()
