"""Later calls see what changed outside, and each effect happens once a call."""

import collections
import contextlib
import dataclasses
import enum
import functools
import gc
import math
import numbers
import random
import sys
import time
import types
import typing
import warnings

import numpy as np
import pytest
from numpy import uint8, zeros

import jitgraph
from tests.tracing.support import assert_behaves, assert_same, attempt, interpreted, whole

X = np.arange(6.0)
GAIN, TABLE, SETTINGS, LOG, COUNT = 2.0, np.arange(6.0), {"gains": [1, 2]}, [], 0
THIS = sys.modules[__name__]


def traces_of(function, *args):
    """How many traces a call takes. It must agree with the plain function."""
    before = jitgraph.stats()["traces"]
    assert_same(function(*args), function.__wrapped__(*args))
    return jitgraph.stats()["traces"] - before


def helper(x, offset=1):
    return x + offset


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(THIS, "GAIN", 3.0),
        lambda patch: patch.setattr(THIS, "GAIN", np.float32(2)),
        lambda patch: patch.setattr(THIS, "TABLE", np.ones(1, int)),
        lambda patch: patch.setitem(SETTINGS, "gains", [1, 2, 3]),
        lambda patch: patch.setattr(THIS, "helper", lambda x: x - 1),
        lambda patch: patch.setattr(helper, "__defaults__", (5,)),
        lambda patch: patch.setattr(helper, "__code__", (lambda x, offset: x * offset).__code__),
        lambda patch: patch.setattr(THIS, "sum", max, raising=False),
        lambda patch: patch.setattr(math, "tau", 1.0),
    ],
)
def test_a_change_outside_is_seen(change, monkeypatch):
    function = whole(lambda x: helper(x) * GAIN + TABLE + sum(SETTINGS["gains"]) + math.tau)
    assert [traces_of(function, X), traces_of(function, X)] == [1, 0]
    change(monkeypatch)
    assert [traces_of(function, X), traces_of(function, X)] == [1, 0]


def test_captured_arrays_and_cells_are_live(backend):
    table, scale = np.ones(6), 0.0
    function = jitgraph.function(lambda x: np.signbit(table * scale) + x * table, backend=backend, strict=True)
    traces_of(function, X)
    table[2] = 7
    assert traces_of(function, X) == 0
    scale = -0.0
    assert traces_of(function, X) == 1


def test_a_small_captured_array_may_decide_a_branch():
    taps = np.array([1, 0, 2])
    function = whole(lambda x: sum(tap * x for tap in taps if tap))
    assert [traces_of(function, X), traces_of(function, X)] == [1, 0]
    taps[1] = 5
    assert traces_of(function, X) == 1


class Mode(enum.Enum):
    UP, DOWN = 1, 2


class Base:
    offset = 1

    def __init__(self, gain):
        self.gain = gain

    def apply(self, x):
        return x * self.gain + self.offset


class Model(Base):
    mode = Mode.UP

    @property
    def twice(self):
        return 2 * self.gain

    @functools.cached_property
    def ramp(self):
        return np.arange(6) * self.gain

    @staticmethod
    def negate(x):
        return -x

    @whole
    def __call__(self, x):
        y = super().apply(x) + self.twice + getattr(self, "extra", 0)
        return y if self.mode is Mode.UP else self.negate(y)


def test_instances_share_plans_and_their_attributes_are_guarded():
    function = Model.__call__
    assert [traces_of(function, Model(2), X), traces_of(function, Model(2), X)] == [1, 0]
    for name, value in {"gain": 3, "offset": 4, "extra": 1, "mode": Mode.DOWN}.items():
        model = Model(2)
        setattr(model, name, value)
        assert traces_of(function, model, X) == 1
    assert whole(lambda x: model(x) + 1).explain(X).outcome == model.__call__.explain(X).outcome == "whole"


def test_a_cached_property_is_filled_by_one_plain_call():
    model, function = Model(2), interpreted(lambda model, x: x + model.ramp)
    with pytest.warns(jitgraph.PlainWarning):
        function(model, X)
    assert [traces_of(function, model, X), traces_of(function, model, X)] == [1, 0]


def test_fresh_lambdas_find_the_plan():
    function = whole(lambda f, x: f(x))
    assert [traces_of(function, lambda x, k=k: x * k, X) for k in (1, 1, 2, 2, 1)] == [1, 0, 1, 0, 0]


def test_identity_and_overlap_of_arguments_are_guarded(backend):
    def accumulate(a, b):
        a += 1
        return a * b, a is b

    function = jitgraph.function(accumulate, backend=backend)
    for pair in [lambda a: (a, a.copy()), lambda a: (a, a), lambda a: (a, a[:]), lambda a: (a, a.copy())]:
        assert_behaves(function, lambda pair=pair: pair(X.copy()))
    assert_behaves(function, lambda: (np.frombuffer(X.tobytes()), X.copy()))


def test_errstate_is_guarded():
    function = interpreted(lambda x: 1 / x)
    function(X)
    with np.errstate(divide="raise"), warnings.catch_warnings(action="ignore"), pytest.raises(FloatingPointError):
        function(X)


@dataclasses.dataclass(frozen=True)
class Box:
    low: np.ndarray
    high: float = 3.0


class Pair(typing.NamedTuple):
    first: np.ndarray
    second: int


@functools.cache
def ramp(length):
    return np.arange(length)


@contextlib.contextmanager
def gain_of(value):
    global GAIN
    before, GAIN = GAIN, value
    yield
    GAIN = before


def with_a_setting(x):
    with gain_of(5), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        modes = np.seterr(all="ignore")
        y = x * GAIN
        np.seterr(**modes)
    return y


def with_an_import(x):
    from numpy.linalg import norm

    return norm(x)


OPTIONS = types.SimpleNamespace(scale=functools.partial(np.multiply, 3), more=collections.defaultdict(int, one=1))


@pytest.mark.parametrize(
    "function",
    [
        with_a_setting,
        with_an_import,
        lambda x: uint8(x) + zeros(6, uint8),
        lambda x: (type(x) is np.ndarray, x.dtype.type is np.float64, isinstance(x.sum(), numbers.Real | Box)),
        lambda x: (hasattr(x.sum(), "__len__"), hasattr(x, "mask"), callable(OPTIONS), isinstance(helper, type)),
        lambda x: x.clip(Box(x / 2).low, Box(x).high),
        lambda x: Pair(x + 1, 2),
        lambda x: Base(3).apply(x) + ramp(len(x)),
        lambda x: OPTIONS.scale(x) + OPTIONS.more["one"] + Mode(2).value,
        lambda x: functools.reduce(np.maximum, [x, 2, math.sqrt(9)]),
    ],
)
def test_ordinary_python_traces_whole(function):
    assert_behaves(whole(function), lambda: (X,))


def test_a_constructed_object_is_returned_as_one():
    box = whole(lambda x: Box(x + 1))(X)
    assert type(box) is Box and type(box.low) is np.ndarray and box.high == 3


def counts(x):
    global COUNT
    COUNT += 1
    return x + COUNT


def swallows(x):
    try:  # noqa: SIM105
        print(end="!")
    except:  # noqa: E722
        pass
    return x + 1


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
def test_each_effect_happens_once_a_call(monkeypatch, capsys):
    monkeypatch.setattr(THIS, "COUNT", 0)
    monkeypatch.setattr(THIS, "LOG", [])
    model, total, steps = Base(0), 0, iter(range(99))

    def adds(x):
        nonlocal total
        total += 1

    def sets(x):
        model.gain += 1
        model.last = x + 1

    effects = [counts, swallows, adds, sets, lambda x: LOG.append(x + 1), lambda x: x + next(steps)]
    for function in map(interpreted, effects):
        assert function.explain(X).outcome == "plain"
        for _ in range(20):
            function(X)
    assert (COUNT, total, model.gain, len(LOG), next(steps), capsys.readouterr().out) == (*[20] * 5, "!" * 20)
    assert {type(array) for array in [*LOG, model.last]} == {np.ndarray}


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
@pytest.mark.parametrize(
    "source", [np.random.rand, np.random.default_rng(0).random, random.random, time.perf_counter_ns]
)
def test_random_numbers_and_time_are_not_frozen(source):
    function = interpreted(lambda x: x + source())
    assert len({function(X)[0] for _ in range(3)}) == 3


def recovers(x, positions):
    try:
        return x[positions]
    except IndexError:
        return -x


def writes_through_an_unknown_layout(x):
    y = x.reshape(2, 3).T + 1
    y.T.reshape(-1)[0] = 9
    return y


def writes_behind_exposed_data(x, kind=np.float64):
    y = x + 1
    alias = kind(y)
    y[0] = 9
    return alias


@pytest.mark.parametrize(
    "function",
    [
        lambda x: recovers(x, 9),
        lambda x: recovers(x, (x * 2).astype(int)),
        writes_through_an_unknown_layout,
        writes_behind_exposed_data,
        lambda x: np.apply_along_axis(helper, 0, x),
        lambda x: np.vectorize(helper)(x),
        lambda x: x.astype(str),
        lambda x, kind=np.float32: np.sqrt(kind(x) * 2) + x,
    ],
)
def test_what_cannot_be_traced_is_still_right(function):
    assert_behaves(interpreted(function), lambda: (X.copy(),))


def test_a_shape_that_turns_out_to_depend_on_the_data():
    function = interpreted(lambda x: len(np.bincount(x, minlength=3)))
    assert [function(np.array([0, top])) for top in (1, 7, 2, 9)] == [3, 8, 3, 10]


@pytest.mark.parametrize("text", [str, repr, lambda x: f"{x}", lambda x: str([x]), np.array2string, np.array_repr])
def test_print_options_are_guarded(text):
    thirds = np.array([1 / 3, 2 / 3])
    function = whole(lambda x: (x + 1, text(thirds), text(np.ones(2) / 7)))
    assert [traces_of(function, X), traces_of(function, X)] == [1, 0]
    with np.printoptions(precision=2):
        assert [traces_of(function, X), traces_of(function, X)] == [1, 0]


def exits(x):
    x += 1
    raise SystemExit(3)


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
def test_writes_before_an_exit_are_made():
    x = X.copy()
    with pytest.raises(SystemExit, match="3"):
        interpreted(exits)(x)
    assert_same(x, X + 1)


def suspended(x, closings):
    try:
        yield x
    finally:
        closings.assign_add(np.sign(GAIN))
        print(end="closed ")


def started(x, closings):
    generator = suspended(x, closings)
    next(generator)
    return generator


def stops_early(x, closings):
    for y in suspended(x, closings):
        return y + 1


def prints_in_the_loop(x, closings):
    for _ in suspended(x, closings):
        print(end="step ")


def prints_in_the_context(x, closings):
    with contextlib.contextmanager(suspended)(x, closings):
        print(end="inside ")


def raises_in_the_loop(x, closings):
    generator = started(x, closings)
    return generator, x + np.ones(4)


def keeps_it_in_an_object(x, closings):
    return Base(started(x, closings)).offset + x


def keeps_it_in_a_global(x, closings):
    global COUNT
    COUNT = started(x, closings)


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning", "error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "function",
    [
        started,
        stops_early,
        prints_in_the_loop,
        prints_in_the_context,
        raises_in_the_loop,
        keeps_it_in_an_object,
        keeps_it_in_a_global,
        lambda x, closings: LOG.append(started(x, closings)),
    ],
)
def test_the_finally_of_an_unfinished_generator_runs_once_and_quietly(function, monkeypatch, capsys):
    def effects(candidate):
        closings = jitgraph.Variable(0.0)
        with monkeypatch.context() as patch:
            patch.setattr(THIS, "COUNT", 0)
            patch.setattr(THIS, "LOG", [])
            attempt(candidate, (X, closings))
        gc.collect()
        return closings.numpy(), capsys.readouterr().out

    assert effects(interpreted(function)) == effects(function)


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
def test_the_exception_that_the_caller_is_handling_keeps_its_frames():
    try:
        exits(X.copy())
    except SystemExit as error:
        interpreted(swallows)(X)
        assert "x" in error.__traceback__.tb_next.tb_frame.f_locals
