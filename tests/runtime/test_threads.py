import concurrent.futures
import os
import sys

import numpy as np
import pytest

import jitgraph
from jitgraph.runtime import threads

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
PLANE = np.random.default_rng(0).random((600, 700))


def smoothed(x):
    root = np.sqrt(x)
    return root[2:] + root[1:-1] * root[:-2]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000\n"}, [2]),
        ({"cpu.max": "max 100000\n"}, []),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [1]),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_container_quotas(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CGROUP_ROOT", tmp_path)
    assert threads._quotas() == expected
    assert threads.usable_cpus() <= min(expected, default=os.cpu_count())


def test_the_setting_is_checked(run_python):
    with pytest.raises(ValueError, match="at least 1"):
        jitgraph.set_num_threads(0)
    script = """
        import threading
        jitgraph.function(lambda x: np.sqrt(x) + 1, strict=True)(np.ones(10**7))
        print(threading.active_count())
    """
    assert run_python(script, JITGRAPH_NUM_THREADS=3) == "3"
    with pytest.raises(AssertionError, match="JITGRAPH_NUM_THREADS must be a positive whole number"):
        run_python(script, JITGRAPH_NUM_THREADS="many")


def test_eight_threads_call_one_function_cold_and_warm():
    compiled, expected = jitgraph.function(smoothed, strict=True), smoothed(PLANE)
    with concurrent.futures.ThreadPoolExecutor(8) as callers:
        assert all(callers.map(lambda _: np.array_equal(compiled(PLANE), expected), range(200)))


def test_eight_threads_compile_different_functions():
    def agrees(ufunc):
        return np.array_equal(
            jitgraph.function(lambda x: ufunc(x * 7) - x, strict=True)(PLANE), ufunc(PLANE * 7) - PLANE
        )

    with concurrent.futures.ThreadPoolExecutor(8) as callers:
        assert all(
            callers.map(agrees, [np.floor, np.ceil, np.rint, np.sqrt, np.square, np.sign, np.trunc, np.negative])
        )


@posix
def test_fork_after_use_and_during_a_compilation(run_python, tmp_path):
    script = """
        import os, threading, time
        x = np.arange(10**6, dtype=float)
        first = jitgraph.function(lambda x: np.sqrt(x) + 1, strict=True)
        first(x)
        slow = jitgraph.function(lambda x: np.tan(x) ** x + np.arcsinh(x), strict=True)
        busy = threading.Thread(target=slow, args=[x])
        busy.start()
        statuses = []
        for _ in range(3):
            time.sleep(0.03)
            if not os.fork():
                fresh = jitgraph.function(lambda x: x - 2, strict=True)
                right = np.array_equal(first(x), np.sqrt(x) + 1) and fresh(x)[5] == 3
                os._exit(0 if right and threading.active_count() == 2 else 1)
            statuses.append(os.wait()[1])
        busy.join()
        print(statuses)
    """
    assert run_python(script, JITGRAPH_CACHE_DIR=tmp_path / "empty", JITGRAPH_NUM_THREADS=2) == "[0, 0, 0]"


@posix
def test_an_interrupt_ends_a_long_run_and_commits_nothing(run_python):
    """Left alone, the run would outlast the time that a script is given."""
    script = """
        import os, signal, threading
        calls = jitgraph.Variable(0)

        @jitgraph.function(strict=True)
        def all_pairs(x):
            calls.assign_add(1)
            return np.sin(x[:, None] * x).max(axis=1)

        all_pairs(np.ones(100))
        threading.Timer(2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            all_pairs(np.ones(2_000_000))
        except KeyboardInterrupt:
            print(calls.numpy(), all_pairs(np.zeros(100)).sum(), calls.numpy())
    """
    assert run_python(script) == "1 0.0 2"


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS grants any allocation")
def test_running_out_of_memory_commits_nothing():
    calls = jitgraph.Variable(0)

    @jitgraph.function(strict=True)
    def outer_product(x):
        calls.assign_add(1)
        return x[:, None] * x

    with pytest.raises(MemoryError):
        outer_product(np.ones(10**7))
    assert outer_product(np.ones(20)).sum() == 400
    assert calls.numpy() == 1


def test_source_does_not_depend_on_the_hash_seed(run_python):
    script = """
        import hashlib
        from jitgraph import compiler
        from tests.compiler.random_graphs import Generator
        digest = hashlib.sha256()
        for seed in range(150):
            steps = compiler.plan(Generator(seed).graph(), compiler.Target(64)).steps
            digest.update("".join(step.source for step in steps if isinstance(step, compiler.Kernel)).encode())
        print(digest.hexdigest())
    """
    assert run_python(script, PYTHONHASHSEED=1) == run_python(script, PYTHONHASHSEED=2)
