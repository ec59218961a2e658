"""A variable's two lives: in sessions, and in decorated functions."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import jitgraph as tf
from tests.graph.programs.common import started


class Counter:
    def __init__(self, **options):
        self.count = tf.Variable(options.pop("start", 0), **options)

    @tf.function(strict=True, backend="interpreter")
    def bump(self, step):
        return self.count.assign_add(step)


def test_its_own_value_is_apart_from_each_sessions(backend):
    counter = Counter()
    assert counter.bump(np.int32(2)) == 2
    with started(tf) as session:
        assert session.run(counter.count.assign_add(10)) == 10
        assert counter.bump(np.int32(1)) == 3
        assert (session.run(counter.count), counter.count.numpy()) == (10, 3)


@pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")
@pytest.mark.parametrize("is_plain", [False, True])
def test_it_acts_as_an_array_inside_a_call(backend, is_plain):
    v = tf.Variable([1.0, 2.0])

    @tf.function(backend=backend, strict=not is_plain)
    def use(w, x):
        if is_plain:
            print(end="")
        w.assign(w * x + np.sum(v) + v[0] + np.ones(v.shape, v.dtype))
        return np.concatenate([v, x]), v == x, len(v)

    joined, equal, length = use(v, np.float32([1, 9]))
    assert (joined.tolist(), equal.tolist(), length, v.numpy().tolist()) == ([6, 23, 1, 9], [False, False], 2, [6, 23])
    assert tf.get_default_graph().get_operations() == [v.initial_value.op, v.op, v.initializer]


def test_assign_and_load_set_its_own_value():
    counter = Counter()
    counter.count.assign(5)
    counter.count.assign_sub(1)
    assert counter.bump(np.int32(1)) == 5
    counter.count.load(20)
    assert counter.bump(np.int32(1)) == 21
    assert started(tf).run(counter.count) == 0


def test_assign_only_builds_an_operation_once_graph_code_has_used_it():
    v = tf.Variable(0)
    tf.global_variables_initializer()
    v.assign(5)
    assert v.numpy() == 0


def test_a_symbolic_initial_value_is_evaluated_on_demand():
    assert tf.Variable(tf.Variable(tf.ones([2])) * 3).numpy().tolist() == [3, 3]


def test_it_is_not_mistaken_for_data_outside_a_call():
    for use in (float, np.asarray, bool, len):
        with pytest.raises(TypeError, match="Variable:0"):
            tf.reset_default_graph()
            use(tf.Variable(1.0))


@pytest.mark.parametrize(
    ("options", "is_used"),
    [({}, False), ({}, True), ({"name": "count"}, True), ({"start": lambda: tf.zeros([], tf.int32)}, True)],
)
def test_it_is_freed_with_its_owner(options, is_used):
    counter = Counter(**options)
    if is_used:
        counter.count.assign(3)
        counter.bump(np.int32(1))
    references = [weakref.ref(counter.count), weakref.ref(counter.count.op)]
    del counter
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert tf.global_variables() == []


def test_the_graph_keeps_what_a_program_can_still_reach(backend):
    tf.Variable(1, name="named")
    with tf.name_scope("scoped"):
        tf.Variable(2)
    results = [tf.Variable(3) + 1, tf.Variable(4).assign_add(1)]
    gc.collect()
    assert started(tf).run(["named:0", "scoped/Variable:0", *results]) == [1, 2, 4, 5]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda owner: pickle.loads(pickle.dumps(owner))])
def test_a_copy_starts_from_its_own_value(duplicate):
    counter = Counter(dtype=tf.int64)
    counter.bump(np.int64(4))
    twin = duplicate(counter)
    assert (twin.bump(np.int64(1)), counter.count.numpy(), twin.count.dtype) == (5, 4, tf.int64)


@pytest.mark.parametrize("use", [lambda v: v.T, lambda v: v.sum(), np.asarray, float, len])
def test_graph_code_cannot_take_its_own_value_for_the_sessions(use):
    with pytest.raises((AttributeError, TypeError), match="only inside a decorated function"):
        use(tf.Variable([1.0]))


def test_it_has_an_arrays_attributes_in_a_decorated_function():
    v = tf.Variable([[1, 2]])
    assert tf.function(lambda: v.T + v.sum(), strict=True, backend="interpreter")().tolist() == [[4], [5]]


def test_any_false_value_makes_it_untrainable():
    variables = [tf.Variable(1, trainable) for trainable in (None, 1, 0, np.False_)]
    assert tf.trainable_variables() == variables[:2]
