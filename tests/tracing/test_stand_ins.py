"""Traced code cannot tell that it holds stand-ins: not by calling a class, by catching, by matching or by asking."""

import collections
import contextlib
import enum
import functools
import os
import pickle
import types
import typing

import numpy as np
import pytest

import jitgraph
from tests.tracing.support import assert_behaves, assert_same, interpreted, whole

pytestmark = pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")


def matrix():
    return (np.arange(6.0).reshape(2, 3),)


class Channel(enum.IntEnum):
    RED, GREEN = 0, 1


class Border(enum.StrEnum):
    EDGE = "edge"


class Loud(enum.StrEnum):
    EDGE = "edge"

    def shout(self):
        print(end=self.upper())


class Layer:
    dtype = np.float32

    def __init__(self, weights):
        self.weights = weights

    @functools.cached_property
    def doubled(self):
        return self.weights * 2

    def step(self, gradient):
        self.weights -= gradient


def through_a_variable(x, kind=np.float32):
    def enclosed():
        return kind(x.sum())

    return kind(x), enclosed(), kind(*[2]), kind is np.float32


@np.errstate(divide="ignore")
def inverse(x):
    return 1 / x


def sets_a_shape(x):
    y = x + 1
    row = y[0]
    y.shape = (3, -1)
    row[1] = 9
    return y


def clears_a_channel(x):
    x[:, Channel.GREEN][0] = 9
    return np.pad(x, 1, Border.EDGE) * Channel.GREEN, Border.EDGE


def annotated(x):
    def inner(y: typing.Optional[int] = None):  # noqa: UP045
        return x + 1

    return inner()


@pytest.mark.parametrize(
    "function",
    [
        through_a_variable,
        inverse,
        sets_a_shape,
        clears_a_channel,
        annotated,
        lambda x: x.dtype.type(x > 2),
        lambda x: (np.clip(x, 1, 4, x), x.clip(2, None, x), np.sum(x, 0, None, x[0]), np.round(x / 3, 1, x)),
        lambda x: Layer.dtype(x) + Layer(x).dtype(x) + Layer(x).doubled,
        lambda x: types.SimpleNamespace(total=types.SimpleNamespace(x=x).x.sum()),
        lambda x: (Channel.RED.__class__ is Channel, Channel(1) is Channel.GREEN),
        lambda x: x * collections.Counter("aba")["a"],
    ],
)
def test_traces_whole(function):
    assert_behaves(whole(function), matrix)


def test_a_row_picked_by_the_data_is_a_view(backend):
    pick = jitgraph.function(lambda x, i: x[i.max(), 1:], backend=backend, strict=True)
    (x,) = matrix()
    for row in (0, 1, -1):
        picked = pick(x, np.array([row]))
        assert_same(picked, x[row, 1:])
        assert np.shares_memory(picked, x[row])
    with pytest.raises(IndexError):
        pick(x, np.array([2]))


def test_a_view_that_numpy_takes_is_returned_as_one():
    x = np.arange(9.0).reshape(3, 3) * (1 + 2j)
    views = lambda x: (np.diag(x[1:]), x.imag[::2], np.einsum("ii->i", x))  # noqa: E731
    function = whole(views)
    for _ in range(2):
        assert_same(function(x), views(x))
        assert all(np.shares_memory(view, x) for view in function(x))


def test_a_list_too_long_to_guard_runs_plain():
    steps = [np.negative] * 2001
    function = interpreted(lambda x: [step(x) for step in steps][-1])
    assert "too many objects" in function.explain(*matrix()).reason
    assert_behaves(function, matrix)


def test_an_attribute_is_updated_in_place():
    layer, step = Layer(np.ones(3)), whole(Layer.step)
    for _ in range(3):
        step(layer, np.ones(3))
    assert_same(layer.weights, np.full(3, -2.0))


def test_a_masked_store_keeps_the_byte_order():
    def store(x):
        y = x.copy()
        y[x > 2] = 0
        return y, np.add(x, 1, out=x.copy(), where=x > 1)

    assert_behaves(whole(store), lambda: (np.arange(4, dtype=">f4"),))


def test_a_stored_scalar_has_to_fit():
    @interpreted
    def store(counts, x):
        counts[0] = x.max()

    for value in (3.5, np.nan, np.inf, 300.0):
        assert_behaves(store, lambda value=value: (np.zeros(2, np.int8), np.array([value])))


def clears(x):
    with contextlib.suppress(AttributeError):
        x.real = 0
    return x


def joins(x):
    try:
        return "".join([Loud.EDGE])
    except TypeError:
        return None


def sums(x):
    try:
        return np.ndarray.sum(x)
    except:  # noqa: E722
        return None


def retries(x):
    while True:
        try:
            return x + len(os.getcwd())
        except:  # noqa: E722
            continue


def matches(x, settings=collections.defaultdict(int, gain=2)):  # noqa: B006
    match settings:
        case {"gain": gain}:
            return x * gain


class Sum:
    def __add__(self, other):
        return 1


class Special(Sum):
    def __radd__(self, other):
        return 2


SHRUNK = {8, 1, 2, 16, 32, 5}
SHRUNK -= {16, 32, 5}


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.clip(x, 0),
        clears,
        joins,
        sums,
        retries,
        matches,
        lambda x: Sum() + Special(),
        lambda x: (list(SHRUNK), 8 in SHRUNK),
    ],
)
def test_a_stand_in_decides_nothing(function):
    assert_behaves(interpreted(function), matrix)


def test_the_methods_of_an_enum_run_on_every_call(capsys):
    function = interpreted(lambda: Loud.EDGE.shout())
    function(), function()
    assert capsys.readouterr().out == "EDGEEDGE"


def test_a_memmap_is_known_as_one(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.float32, "w+", shape=3)
    for question in (lambda x: isinstance(x, np.memmap), lambda x: hasattr(x, "flush"), lambda x: type(x).__name__):
        assert interpreted(question)(mapped) == question(mapped)
    assert whole(lambda x: isinstance(x, np.ndarray))(mapped)


@pytest.mark.parametrize(
    "probe", [np.linalg.inv, lambda x: x[(2 - x).astype(int) - 1 + (x.sum() == 0)], lambda x: np.average(x, weights=x)]
)
def test_an_unused_value_still_raises_inside_try(probe, backend):
    def succeeds(x):
        try:
            probe(x)
        except Exception:
            return False
        return True

    function = jitgraph.function(succeeds, backend=backend)
    assert [function(np.eye(2)), function(np.zeros((2, 2)))] == [True, False]


class Factory:
    @classmethod
    @interpreted
    def make(cls, x):
        return x + 1


def test_a_class_method_is_pickled():
    assert_same(pickle.loads(pickle.dumps(Factory.make))(np.ones(2)), np.full(2, 2.0))


def test_a_member_added_to_a_class_is_seen(monkeypatch):
    function = whole(lambda x: x * getattr(Sum(), "gain", 1))
    assert_behaves(function, matrix)
    monkeypatch.setattr(Sum, "gain", 3, raising=False)
    assert_behaves(function, matrix)


@pytest.mark.parametrize(
    "values", [(np.timedelta64(1, "s"), np.timedelta64(1, "ms")), (frozenset([1]), frozenset([1.0]))]
)
def test_values_that_look_alike_are_told_apart(values):
    function = whole(lambda value: repr(value))
    assert list(map(function, values)) == list(map(repr, values))
