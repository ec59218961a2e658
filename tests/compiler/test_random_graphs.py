import pytest

from tests.compiler import random_graphs


@pytest.mark.parametrize("seed", range(150))
def test_compiled_equals_interpreted_and_stays_in_its_buffers(seed):
    random_graphs.check(seed)


@pytest.mark.parametrize(
    ("cpu", "features", "width"),
    [("x86-64", "", 16), ("x86-64-v3", "+avx,+avx2,+fma", 32), ("x86-64-v4", "+avx2,+fma,+avx512f,+avx512bw", 64)],
)
def test_on_other_cpus(run_python, cpu, features, width):
    from jitgraph.runtime import machine

    if not machine.has("avx512bw" if width == 64 else "avx2"):
        pytest.skip("needs a CPU that can run its code")
    script = """
        from tests.compiler import random_graphs
        for seed in range(1000, 1030):
            random_graphs.check(seed)
        print(jitgraph.runtime.machine.vector_bytes())
    """
    assert run_python(script, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features) == str(width)
