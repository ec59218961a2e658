"""The benchmark's functions: right at any size, fused, vectorised, and compiled once."""

import re
import tracemalloc

import numpy as np
import pytest

import jitgraph
from benchmarks.race import EVERY, disagreement
from jitgraph.runtime import machine
from jitgraph.runtime.native import build


def arguments(name, height, width):
    return EVERY[name].make_args(np.random.default_rng(0), height, width)


def sources(name, height, width):
    explanation = jitgraph.function(EVERY[name].fn, strict=True).explain(*arguments(name, height, width))
    return [source for executable in explanation.executables for source in executable.sources()]


@pytest.fixture
def threads():
    before = jitgraph.get_num_threads()
    yield jitgraph.set_num_threads
    jitgraph.set_num_threads(before)


@pytest.mark.parametrize("name", EVERY)
def test_result_is_numpys_on_any_number_of_threads(name, threads):
    given, function = arguments(name, 301, 437), EVERY[name].fn
    compiled, results = jitgraph.function(function, strict=True), []
    for count in (1, 2, 7):
        threads(count)
        results.append(compiled(*given))
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()
    expected = function(*given)
    for result in (results[0], jitgraph.function(function, backend="interpreter", strict=True)(*given)):
        assert result.dtype == expected.dtype
        assert disagreement(result, expected, is_loose=False) is None


@pytest.mark.parametrize("name", ["edges", "harris", "unsharp_mask", "heat_steps", "game_of_life", "softmax"])
def test_no_full_size_intermediate(name):
    given, compiled = arguments(name, 1080, 1920), jitgraph.function(EVERY[name].fn, strict=True)
    compiled(*given)
    tracemalloc.start()
    result = compiled(*given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.nbytes <= peak < result.nbytes + 500_000 * jitgraph.get_num_threads()
    assert len(sources(name, 1080, 1920)) == 1


@pytest.mark.parametrize("name", ["edges", "harris", "sepia", "auto_contrast", "heat_steps", "softmax"])
def test_a_new_size_gives_the_same_source(name):
    sizes = [(200, 300), (256, 256), (255, 255), (131, 640), (640, 131), (77, 78)]
    assert len({tuple(sources(name, *size)) for size in sizes}) == 1


def innermost_loops(assembly):
    lines = assembly.splitlines()
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    jumps = [(labels[line.split()[-1]], n) for n, line in enumerate(lines) if re.match(r"\s+j\w+\s+\.?L", line)]
    loops = [(start, end) for start, end in jumps if start < end]
    return ["\n".join(lines[a:b]) for a, b in loops if not any(a < c and d < b for c, d in loops)]


@pytest.mark.skipif(not machine.IS_X86, reason="reads x86 assembly")
@pytest.mark.parametrize(("name", "loops"), [("polynomial", 1), ("harris", 2), ("softmax", 3)])
def test_hot_loops_load_vectors(name, loops):
    register = {64: "zmm", 32: "ymm", 16: "xmm"}[machine.vector_bytes()]
    found = innermost_loops(build.assembly(*sources(name, 200, 300)))
    assert sum(bool(re.search(rf"p[sd]\s+-?\d*\(%r\w+,.*\), %{register}", loop)) for loop in found) >= loops
