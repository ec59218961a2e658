"""Looks for slow corners: times each NumPy name, graph op and image transform beside plain NumPy.

python -m benchmarks.sweep                                  everything: thousands of compilations
python -m benchmarks.sweep argmax pad --sizes large         the cases that use some names
python -m benchmarks.sweep --uncovered                      the supported names that have no case

A graph's rival is the interpreter backend, which calls NumPy node by node. A transform's is its undecorated body.
On a busy machine, `--cpu-time` with JITGRAPH_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1 gives steady figures.
"""

import argparse
import functools
import itertools
import json
import math
import re
import statistics
import time
import timeit
from pathlib import Path
from unittest import mock

import numpy as np
from tqdm import tqdm

import jitgraph as tf
from benchmarks.sweep_cases import CASES
from jitgraph import image
from jitgraph.graph import image_ops, ops
from jitgraph.image.pixels import Transform
from jitgraph.ops import OPS
from jitgraph.tracing.dispatch import IMPLEMENTATIONS
from scripts.numpy_coverage import name_of

SIDES = {"small": 32, "large": 2000}
CHOICES = {
    "interfaces": list(CASES),
    "sizes": list(SIDES),
    "dtypes": ["uint8", "float32", "float64"],
    "layouts": ["contiguous", "strided"],
    "forms": ["alone", "chain"],
}
FLOOR = 0.9
SPINNING = 0.15
"""Seconds for which the threads of BLAS keep a core busy after a call."""
BEYOND_NOISE = 0.03
"""Seconds. A shorter call may seem slow just because it was cold, or waited for a thread."""
NEGLIGIBLE = 2e-5
"""Seconds. On large input, a smaller loss is the fixed cost of a call that touches no data, such as a view's."""


@functools.lru_cache(maxsize=1)
def make_operands(side, dtype, layout):
    random = np.random.default_rng(0)

    def data(*shape):
        step = 2 if layout == "strided" else 1
        columns = 1 if len(shape) == 3 else len(shape) - 1  # an image skips whole pixels
        shape = tuple(length * step if axis == columns else length for axis, length in enumerate(shape))
        values = random.integers(1, 256, shape) if dtype == "uint8" else random.uniform(0.05, 0.95, shape)
        return values.astype(dtype)[(slice(None),) * columns + (slice(None, None, step),)]

    square, picture = (side, side), (round(side / 3**0.5),) * 2
    shapes = {"x": square, "y": square, "v": (side**2,), "rgb": (*picture, 3), "rgba": (*picture, 4)}
    shapes |= {"deep": (1, side // 4, side // 4, 16), "filters": (3, 3, 16, 16), "kernel": (3, 3)}
    shapes |= {"row": (side,), "w": (3, side), "table": (256,)}
    return {name: data(*shape) for name, shape in shapes.items()} | {
        "m": random.random(square) < 0.5,
        "i": random.permutation(side),
        "j": random.integers(0, side, square),
        "k": random.integers(0, 3, square),
    }


def words(expression):
    return set(re.findall(r"\w+", expression))


def consume(result):
    if isinstance(result, tuple | list):
        return [consume(part) for part in result]
    if result.dtype.name == "uint8":
        return 255 - result  # it must not wrap, since images may differ by a level
    return ~result if result.dtype.name == "bool" else result * result


def define(expression, parameters, side, form):
    """The case as a function. A chain computes the large operands first, and something of the result afterwards."""
    *statements, result = expression.split("; ")
    if form == "chain":
        statements[:0] = [f"{name} = {name} * {name}" for name in parameters if name in ("x", "v", "rgb", "deep")]
        result = f"consume({result})"
    namespace = {"np": np, "tf": tf, "image": image, "consume": consume, "n": side}
    exec(f"def case({', '.join(parameters)}): {'; '.join([*statements, f'return {result}'])}", namespace)
    return namespace["case"]


def contestants(interface, function, arguments, form):
    """Calls without arguments: jitgraph's, and its rival's."""
    if interface == "graph":
        with tf.Graph().as_default() as graph:
            tf.set_random_seed(0)
            placeholders = [tf.placeholder(array.dtype, array.shape) for array in arguments]
            fetches, feeds = function(*placeholders), dict(zip(placeholders, arguments))
        sessions = [tf.Session(graph=graph, backend=backend) for backend in ("compiled", "interpreter")]
        return [functools.partial(session.run, fetches, feeds) for session in sessions]
    ours = function if (interface, form) == ("image", "alone") else tf.function(function, strict=True)
    return [functools.partial(side, *arguments) for side in (ours, function)]


def undecorated():
    """Transforms call each other, so that unwrapping the outermost one would not be enough."""
    return mock.patch.object(Transform, "__call__", lambda self, *args, **kwargs: self.__wrapped__(*args, **kwargs))


def check(got, want, levels):
    """Integers may differ by `levels`. Floats get room for NumPy's own rounding in long sums."""
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            check(*pair, levels)
        return
    assert (got.shape, got.dtype) == (want.shape, want.dtype), f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if np.array_equal(got, want):
        return
    if want.dtype.kind in "fc":
        tolerance = np.finfo(want.dtype).eps ** 0.4
        scale = np.abs(want).max(where=np.isfinite(want), initial=0)
        assert np.allclose(got, want, tolerance, tolerance * scale / 10, equal_nan=True), "the values differ"
    else:
        assert np.abs(got.astype(float) - want).max() <= levels, "the values differ"


def race(ours, plain, rounds, clock, best=(math.inf, math.inf), rest=0):
    """The least times for a call, over alternating rounds. A slow rival that is far behind is timed only once.

    With a `rest`, each side starts once the other's threads have stopped spinning, and takes three turns.
    """

    def least(call, so_far):
        time.sleep(rest)
        calls = max(1, int(1e-3 / max(best)))
        return min(so_far, min(timeit.repeat(call, timer=clock, number=calls, repeat=3 if rest else 1)) / calls)

    for _ in range(rounds):
        best = least(ours, best[0]), best[1]
        if best[1] == math.inf or best[1] < max(5 * best[0], BEYOND_NOISE):
            with undecorated():
                best = best[0], least(plain, best[1])
    return best


def is_slow(ours, plain, size):
    return plain / ours < FLOOR and (size == "small" or ours - plain > NEGLIGIBLE)


def measure(clock, expression, interface, size, dtype, layout, form):
    """Both times, or why there are none."""
    operands = make_operands(SIDES[size], dtype, layout)
    parameters = [name for name in operands if name in words(expression)]
    function = define(expression, parameters, SIDES[size], form)
    try:
        ours, plain = contestants(interface, function, [operands[name] for name in parameters], form)
        with undecorated():
            want = plain()
    except (TypeError, ValueError) as error:
        return {"refused": str(error)}
    try:
        check(ours(), want, levels=int("image" in words(expression)))
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}
    del want
    times = race(ours, plain, 3, clock)
    if is_slow(*times, size):
        times = race(ours, plain, 4, clock, times, rest=SPINNING * (size == "large"))
    return {"ours": times[0], "plain": times[1], "slow": is_slow(*times, size)}


def describe(row):
    case = f"{row['expression']}  [{row['size']} {row['dtype']} {row['layout']} {row['form']}]"
    if "failure" in row:
        return f"FAILED {case}: {row['failure']}"
    return f"{row['plain'] / row['ours']:5.2f}x {row['ours'] * 1e3:9.3f} ms, plain {row['plain'] * 1e3:9.3f} ms  {case}"


def uncovered(interface):
    """The supported names that no case uses, under that name or another."""
    modules = {"numpy": [], "graph": [ops, tf.nn, image_ops], "image": [image]}[interface]
    supported = {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if callable(value) and name in getattr(module, "__all__", vars(tf.graph.api))
    }
    if interface == "numpy":
        supported = {name: name for name in [*OPS, *filter(None, map(name_of, IMPLEMENTATIONS))]}
    used = words(" ".join(CASES[interface]))
    covered = [value for name, value in supported.items() if name.rpartition(".")[2] in used]
    return sorted(name for name, value in supported.items() if value not in covered)


def summarise(rows, count):
    for size in SIDES:
        if timed := [row for row in rows if row["size"] == size and "slow" in row]:
            slow = sorted((row for row in timed if row["slow"]), key=lambda row: row["plain"] / row["ours"])
            mean = statistics.geometric_mean(row["plain"] / row["ours"] for row in timed)
            print(f"\n{size}: {len(slow)} of {len(timed)} cases are under {FLOOR}x; the geometric mean is {mean:.1f}x")
            print(*map(describe, slow[:count]), sep="\n")
    failures = [row for row in rows if "failure" in row]
    print(f"\n{sum('refused' in row for row in rows)} cases do not apply to their dtype, and {len(failures)} failed")
    print(*map(describe, failures), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="only the cases that use one of these names")
    for option, choices in CHOICES.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--worst", type=int, default=10, help="how many slow cases to list at the end")
    parser.add_argument("--json", type=Path, help="where to save every measurement")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds instead of elapsed ones")
    parser.add_argument("--uncovered", action="store_true", help="list the names that have no case, and stop")
    options = parser.parse_args()
    if options.uncovered:
        for interface in options.interfaces:
            print(f"{interface}: {' '.join(uncovered(interface)) or 'every name has a case'}")
        return
    rows = [
        {"expression": case, "interface": interface, "size": size, "dtype": dtype, "layout": layout, "form": form}
        for interface, size, dtype, layout, form in itertools.product(*[vars(options)[option] for option in CHOICES])
        for case in CASES[interface]
        if not options.names or words(case) & set(options.names)
    ]
    np.seterr(all="ignore")
    for row in tqdm(rows, disable=None):
        row |= measure(time.process_time if options.cpu_time else time.perf_counter, **row)
        if row.get("slow") or "failure" in row:
            tqdm.write(describe(row))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    summarise(rows, options.worst)
    raise SystemExit(any("failure" in row for row in rows))


if __name__ == "__main__":
    main()
