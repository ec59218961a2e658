"""What it costs to get to full speed: `python -m benchmarks.latency [MEASURE ...]`.

Each measure runs in new processes, with a kernel cache of its own that starts empty.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit

START = time.perf_counter()


def runner(library, name):
    """A function that takes NumPy arrays and returns one."""
    import numpy as np

    from benchmarks import workloads

    function = workloads.WORKLOADS[name].fn if isinstance(name, str) else name
    if library == "jitgraph":
        import jitgraph

        return jitgraph.function(function, strict=True)
    import jax

    jax.config.update("jax_enable_x64", True)
    workloads.np, jitted = jax.numpy, jax.jit(function)
    return lambda *arguments: np.asarray(jitted(*arguments))


def compilations():
    import jitgraph

    return jitgraph.stats()["compilations"]


def small_call(library):
    import numpy as np

    run, x = runner(library, lambda a, b: a * b + 1), np.ones(8, np.float32)
    run(x, x)
    return min(timeit.repeat(functools.partial(run, x, x), number=5000, repeat=20)) / 5000 * 1e6


def first_result(library):
    import numpy as np

    runner(library, "edges")(np.zeros((240, 330, 3), np.uint8))
    assert "--warm" not in sys.argv or "numba" not in sys.modules
    return (time.perf_counter() - START) * 1e3


def new_sizes(library):
    import numpy as np

    run, times = runner(library, "edges"), []
    for size in np.random.default_rng(0).integers(20, 600, (200 if library == "jitgraph" else 20, 2)):
        times.append(timeit.timeit(functools.partial(run, np.zeros((*size, 3), np.uint8)), number=1))
    return (statistics.median(times) * 1e3, compilations()) if library == "jitgraph" else statistics.median(times) * 1e3


def new_values(kind):
    import numpy as np

    run = runner("jitgraph", lambda x, gain: np.clip(x.astype(np.int32) * gain + 3, 0, 255).astype(np.uint8))
    image = np.zeros((240, 330, 3), np.uint8)
    values = range(300) if kind == "int" else np.linspace(0, 3, 300).tolist()
    return statistics.median(
        timeit.timeit(functools.partial(run, image, v), number=1) for v in values
    ) * 1e3, compilations()


def cold(name):
    import numpy as np

    from benchmarks.workloads import WORKLOADS

    runner("jitgraph", lambda x: x + 1)(np.ones(8))  # Numba's own start
    run, arguments = runner("jitgraph", name), WORKLOADS[name].make_args(np.random.default_rng(0), 1080, 1920)
    return timeit.timeit(lambda: run(*arguments), number=1)


def in_new_process(cache, measure, argument, *flags):
    command = [sys.executable, "-m", "benchmarks.latency", "--child", measure.__name__, argument, *flags]
    # JAX gets its persistent cache too, for every compilation however short.
    settings = {"JITGRAPH_CACHE_DIR": cache, "JAX_COMPILATION_CACHE_DIR": cache}
    settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    settings["PYTHONDONTWRITEBYTECODE"] = ""  # a checkout needs the bytecode that an installed package has
    printed = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [float(word) for word in printed.split()]


def report(measure, cache):
    child = functools.partial(in_new_process, cache)
    if measure == "call":
        (ours,), (theirs,) = child(small_call, "jitgraph"), child(small_call, "jax")
        print(f"a call on 8 elements: {ours:.2f} us, JAX {theirs:.2f} us, {theirs / ours:.1f}x")
    elif measure == "start":
        pairs = [
            [child(first_result, name, *["--warm"] * bool(n))[0] for name in ("jitgraph", "jax")] for n in range(8)
        ]
        ours, theirs = map(statistics.median, zip(*pairs[1:]))
        print(f"import to first result, warm cache: {ours:.0f} ms, JAX {theirs:.0f} ms, {theirs / ours:.1f}x")
    elif measure == "sizes":
        (ours, count), (theirs,) = child(new_sizes, "jitgraph"), child(new_sizes, "jax")
        print(f"edges at 200 sizes: {count:.0f} compilations; {ours:.1f} ms, JAX {theirs:.0f} ms, {theirs / ours:.0f}x")
    elif measure == "values":
        for kind in ("float", "int"):
            each, count = child(new_values, kind)
            print(f"300 values of a {kind} argument: {count:.0f} compilations; {each:.2f} ms a value")
    else:
        from benchmarks.workloads import WORKLOADS

        times = {name: in_new_process(f"{cache}/{name}", cold, name)[0] for name in WORKLOADS}
        worst = max(times, key=times.get)
        print(
            f"cold compilation: median {statistics.median(times.values()):.2f} s, worst {times[worst]:.2f} s ({worst})"
        )


def main():
    if sys.argv[1:2] == ["--child"]:
        result = globals()[sys.argv[2]](sys.argv[3])
        print(*result if isinstance(result, tuple) else [result])
        return
    measures = ["call", "start", "sizes", "values", "cold"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(measures)}")
    for measure in parser.parse_args().measures or measures:
        if measure not in measures:
            parser.error(f"there is no measure called {measure}")
        with tempfile.TemporaryDirectory() as cache:
            report(measure, cache)


if __name__ == "__main__":
    main()
