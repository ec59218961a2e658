"""The decorator: its interface, its three outcomes, and its behaviour at scale."""

import copy
import gc
import inspect
import pickle
import subprocess
import sys
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest

import jitgraph
from jitgraph.tracing import Trace, call_sealed, convert
from jitgraph.tracing.function import SIGNATURES
from tests.tracing.support import assert_behaves, assert_same, interpreted, whole

X = np.arange(6.0)


@jitgraph.function(strict=True)
def scale(x: np.ndarray, gain: float = 2.0) -> np.ndarray:
    """Multiply."""
    return x * gain


def traces():
    return jitgraph.stats()["traces"]


def test_it_keeps_the_name_docstring_and_signature():
    assert (scale.__name__, scale.__doc__) == ("scale", "Multiply.")
    assert list(inspect.signature(scale).parameters) == ["x", "gain"]


def test_nested_arguments_keywords_and_decorated_callees(backend):
    @jitgraph.function(backend=backend, strict=True)
    def function(batch, *, extra):
        return {"sum": [scale(batch["a"][0], gain=3) + extra, None], "n": len(batch)}

    result = function({"a": (X, "label")}, extra=X)
    assert result["n"] == 1
    assert_same(result["sum"], [X * 4, None])


def test_arguments_and_their_views_come_back_as_themselves(backend):
    def function(x, items):
        y = x + 1
        return x, x[1:].reshape(5, 1), items, y, y[::2], y

    items = [1]
    x, view, same, y, part, again = jitgraph.function(function, backend=backend, strict=True)(X, items)
    assert x is X and view.base is X and same is items and again is y and np.shares_memory(y, part)


def test_arguments_may_hold_themselves_or_nest_deeply():
    circle, chain = [np.arange(3.0)], [np.arange(3.0)]
    circle.append({"again": circle})
    circle.append(circle)
    for _ in range(sys.getrecursionlimit()):
        chain = [np.ones(3), chain]
    assert_same(whole(lambda items: items[1]["again"][2][0] + 1)(circle), circle[0] + 1)
    with pytest.warns(jitgraph.PlainWarning):
        assert_same(interpreted(lambda items: items[0] + 1)(chain), chain[0] + 1)


def test_input_signature_converts_and_checks():
    function = whole(lambda x: x * 2, input_signature=[jitgraph.TensorSpec([None, 2], "float")])
    for _ in range(2):
        assert_same(function([[1, 2]]), np.float32([[2, 4]]))
        assert_same(function(x=np.ones((3, 2))), np.full((3, 2), 2, np.float32))
    assert_same(whole(lambda x: function(x))(np.ones((1, 2))), np.float32([[2, 2]]))
    with pytest.raises(ValueError, match=r"argument x must have shape \[None, 2\], not \[3\]"):
        function([1, 2, 3])


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(2.5, "i4"), (300, "u1"), ([-1], "u8"), (np.nan, "i8"), (2.0**63, "i8"), (1e300, "f4"), (2, "?"), (2**70, "i8")],
)
def test_a_lossy_conversion_is_refused(value, dtype):
    with pytest.raises(ValueError, match="cannot represent"):
        convert(value, dtype, "x")


@pytest.mark.parametrize("value", [None, "1.5", 1j, [object()]])
def test_what_is_not_a_real_number_is_refused(value):
    with pytest.raises(TypeError, match="must hold numbers"):
        convert(value, "float", "x")


def branches(x):
    y = np.sqrt(x) + 1
    if y.max() > 3:
        x -= 1
    return y * 2, x[x > 5].size


def prints(x):
    print(end="")
    return x


@pytest.mark.parametrize(("function", "outcome", "offset"), [(branches, "broken", 2), (prints, "plain", 1)])
def test_explain_and_strict_name_the_line(function, outcome, offset):
    x, place = X * 9, f"test_function.py, line {function.__code__.co_firstlineno + offset}"
    explanation = interpreted(function).explain(x)
    assert explanation.outcome == outcome and place in str(explanation)
    with pytest.raises(jitgraph.TraceError, match=place):
        whole(function)(x)
    assert_same(x, X * 9)


def test_explain_shows_the_pruned_graph():
    text = str(jitgraph.function(lambda x: [np.exp(x), np.sort(x), np.sqrt(x)][2]).explain(X))
    assert "whole" in text and "sqrt" in text and "= exp" not in text and "sort" not in text


def test_a_broken_function_with_little_work_is_traced_once():
    function, traces = interpreted(branches), jitgraph.stats()["traces"]
    assert_behaves(function, lambda: (np.arange(50_000.0),))
    assert jitgraph.stats()["traces"] == traces + 1


def test_a_broken_function_reuses_its_segments(monkeypatch):
    monkeypatch.setattr("jitgraph.tracing.trace.WORTH_TRACING", 1)
    function, x = jitgraph.function(branches), np.arange(50_000.0)
    assert_behaves(function, lambda: (x.copy(),))
    plans = jitgraph.stats()["plans"]
    assert_behaves(function, lambda: (x + 7,))
    assert jitgraph.stats()["plans"] == plans and function.explain(x).executables[0].kernels()
    assert_behaves(function, lambda: (x / 1e9,))


def test_a_loop_on_data_keeps_few_arrays():
    def halve(x):
        total = 0
        while x.max() > 1:
            x = x * 0.9
            total = total + x
        return total

    x = np.full(200_000, 1e9)
    tracemalloc.start()
    result = interpreted(halve)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(result, halve(x))
    assert peak < 50 * x.nbytes  # it takes 197 steps


def test_a_plain_function_warns_once_and_stops_tracing():
    function, before = interpreted(prints), traces()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for length in range(500):
            function(np.zeros(length))
    assert [warning.category for warning in caught] == [jitgraph.PlainWarning]
    assert traces() - before < 8


def test_a_failed_run_writes_nothing_twice(backend):
    def function(x, positions):
        x += 1
        return x[positions]

    decorated = jitgraph.function(function, backend=backend, strict=True)
    for position in (1, 9):
        assert_behaves(decorated, lambda position=position: (X.copy(), np.array([position])))


@pytest.mark.parametrize("broken", [False, True])
def test_a_fault_in_the_compiler_is_reported(broken, monkeypatch):
    monkeypatch.setattr(jitgraph.runtime.Planner, "prepare", lambda *args: {}["fault"])
    with pytest.raises(KeyError, match="fault"):
        interpreted(branches if broken else np.sqrt)(np.ones(50_000))


def test_a_loop_over_pixels_runs_plain():
    def invert(image):
        out = np.empty_like(image)
        for y, x in np.ndindex(image.shape):
            out[y, x] = 255 - image[y, x]
        return out

    image = np.ones((100, 100), np.uint8)
    with pytest.warns(jitgraph.PlainWarning, match="a Python loop makes more than"):
        assert_same(jitgraph.function(invert)(image), invert(image))


def test_a_chain_of_40000_operations():
    def chain(x):
        for _ in range(20_000):
            x = (x + 3) ^ 5
        return x

    assert_same(jitgraph.function(chain, strict=True)(np.arange(3)), chain(np.arange(3)))


def test_masks_and_channel_fills_are_one_kernel():
    def function(image):
        out = np.empty_like(image)
        for channel in range(3):
            out[..., channel] = image[..., 2 - channel] * channel
        out[out > 1] = np.sqrt(out[out > 1])
        return out

    (executable,) = jitgraph.function(function).explain(np.ones((200, 300, 3), np.float32)).executables
    assert len(executable.kernels()) == 1


def test_threads_call_one_function_cold_and_warm():
    function = jitgraph.function(lambda x, k: x * k + 1, strict=True)

    def work(worker):
        return all(np.array_equal(function(x := np.arange(99.0 + n % 5), worker), x * worker + 1) for n in range(60))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, [3, 5] * 4))


def test_pickle_and_copy():
    assert pickle.loads(pickle.dumps(scale)) is copy.deepcopy(scale) is scale
    gain = 3
    for pickler, function in [(cloudpickle, whole(lambda x: x * gain)), (pickle, whole(np.negative))]:
        restored = pickle.loads(pickler.dumps(function))
        assert restored.strict and restored.backend == "interpreter"
        assert_same(restored(X), function(X))


def test_a_function_of_a_script_is_pickled_by_value():
    script = """if True:
        import sys, cloudpickle, jitgraph
        @jitgraph.function(backend="interpreter")
        def power(x, n):
            return x * power(x, n - 1) if n else x
        sys.stdout.buffer.write(cloudpickle.dumps(power))"""
    power = pickle.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert_same(power(X, 2), X**3)


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
@pytest.mark.parametrize("function", [lambda x: x + 1, branches, prints])
def test_no_argument_outlives_its_call(function):
    decorated, x = interpreted(function), np.ones(50_000)
    reference = weakref.ref(x)
    gc.disable()
    try:
        decorated(x)
        del x
        assert reference() is None
    finally:
        gc.enable()


def test_memory_is_flat_over_shapes_and_dropped_functions():
    function = whole(lambda x: x + 1)

    def blocks_after(lengths):
        for length in lengths:
            function(np.zeros(length))
            whole(lambda x: x * 2)(X)
        gc.collect()
        return sys.getallocatedblocks()

    warm = blocks_after(range(2 * SIGNATURES))
    assert blocks_after(range(1000, 6000)) - warm < 2500


def test_a_trace_without_the_seal():
    causes = []
    with Trace(on_break=lambda inputs, cause: causes.append(inputs)) as trace:
        x, n = trace.input(X), trace.input(np.array(2))
        assert call_sealed(scale, np.sqrt(x))[:n].shape == (2,)
        with pytest.raises(ValueError, match="broadcast"):
            x + np.ones(4)
        with pytest.raises(jitgraph.TraceError, match="calls print"):
            call_sealed(prints, x)
    assert causes and all(inputs == [n.node] for inputs in causes)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + 1,
        lambda x: x[0],
        lambda x: np.sort(x) * 2,
        lambda x: np.concatenate([x, x.astype(np.int8).astype(np.longlong)]),
        lambda x: np.full(7, 3, "q") + x[0],
        lambda x: np.add(x, x, dtype="q"),
        lambda x: x.astype(np.int8).sum(dtype="q"),
        lambda x: np.where(x > 2, np.longlong(5), x),
        lambda x: (x > 2) * np.longlong(5),
    ],
)
def test_longlong_is_computed_as_int64_whatever_was_traced_before(function):
    decorated = jitgraph.function(function, strict=True)
    for dtype in np.longlong, np.int64:
        x = np.arange(7, dtype=dtype)
        np.testing.assert_array_equal(decorated(x), function(x), strict=True)
        assert decorated(x).dtype.type is np.int64
