"""The commit step: which value a read sees, and what a failed, interrupted or concurrent run leaves."""

import _thread
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jitgraph as tf
from tests.graph.programs.common import started

ACTIONS = st.tuples(st.sampled_from(["read", "set", "add", "cond", "loop"]), st.booleans(), st.sets(st.integers(0, 9)))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(ACTIONS, min_size=1, max_size=8), st.sets(st.integers(0, 9), min_size=1))
def test_reads_and_writes_follow_the_model(actions, chosen):
    """Writes that run apply in the order built. A read sees the last write that it depends on."""
    tf.reset_default_graph()
    variables, nodes, ancestors = [tf.Variable(0), tf.Variable(0)], [], []
    for number, (kind, which, after) in enumerate(actions):
        v, direct = variables[which], {earlier for earlier in after if earlier < number}
        ancestors.append(direct.union(*[ancestors[earlier] for earlier in direct]))

        def add(v=v, number=number):
            return tf.assign_add(v, 2**number)

        with tf.control_dependencies([nodes[earlier] for earlier in direct]):
            if kind == "loop":
                nodes.append(tf.while_loop(lambda _: True, lambda _, add=add: add(), [0], maximum_iterations=2))
            elif kind == "set":
                nodes.append(tf.assign(v, 1000 * number))
            else:
                nodes.append(
                    v + 0 if kind == "read" else add() if kind == "add" else tf.cond(tf.constant(True), add, add)
                )

    fetched = sorted({number % len(nodes) for number in chosen})
    final, results = [0, 0], {}
    for number in sorted(set(fetched).union(*[ancestors[number] for number in fetched])):
        kind, which, _ = actions[number]
        if kind == "read":
            writes = [n for n in ancestors[number] if actions[n][0] != "read" and actions[n][1] == which]
            results[number] = results[max(writes)] if writes else 0
        else:
            step = 2**number * (2 if kind == "loop" else 1)
            results[number] = final[which] = 1000 * number if kind == "set" else final[which] + step

    with tf.Session(backend="interpreter") as session:
        session.run(tf.global_variables_initializer())
        assert session.run([nodes[number] for number in fetched]) == [results[number] for number in fetched]
        assert session.run(variables) == final


def test_a_loop_reads_earlier_iterations_writes(backend):
    v = tf.Variable(1)

    def body(total):
        with tf.control_dependencies([tf.assign(v, v * 2)]):
            return total + v

    loop = tf.while_loop(lambda _: v < 10, body, [0])
    with started(tf) as session:
        assert (session.run(loop), session.run(v)) == (2 + 4 + 8 + 16, 16)


def test_a_branch_that_is_not_taken_leaves_a_variable_alone(backend):
    v, flag = tf.Variable(1), tf.placeholder(tf.bool)
    y = tf.cond(flag, lambda: tf.assign_add(v, 1), lambda: 0)
    with tf.Session() as session:
        assert session.run(y, {flag: False}) == 0
        assert not session.run(tf.is_variable_initialized(v))
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(y, {flag: True})
        v.load(1)
        session.run(y, {flag: False, v: 50})
        assert session.run(v) == 1


def test_feeding_what_a_branch_uses_cuts_off_its_inputs(backend):
    inner, v = tf.placeholder(tf.int32) + 1, tf.Variable(5)
    y = tf.cond(inner > 0, lambda: inner + v, lambda: 0)
    assert started(tf).run(y, {inner: 2}) == 7


def test_what_a_block_builds_stays_inside():
    made = []
    tf.cond(tf.constant(True), lambda: made.append(tf.constant(1)) or 1, lambda: 2)
    for use in (lambda: made[0] + 1, lambda: tf.Session().run(made[0])):
        with pytest.raises(ValueError, match="inside a cond"):
            use()


def test_a_variable_made_in_a_loop_is_initialised_outside(backend):
    loop = tf.while_loop(lambda i: i < 5, lambda i: i + tf.get_variable("w", [], tf.int32, tf.ones_initializer), [0])
    assert started(tf).run(loop) == 5


def test_assigning_an_uninitialised_variable_fails():
    with pytest.raises(tf.errors.FailedPreconditionError, match="'source'"):
        tf.Session().run(tf.assign(tf.Variable(0), tf.Variable(1, name="source")).op)


def test_a_failure_late_in_a_loop_commits_nothing(backend):
    v = tf.Variable(3)
    loop = tf.while_loop(lambda _: True, lambda _: 6 // tf.assign_sub(v, 1), [0])
    with started(tf) as session:
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(loop)
        assert session.run(v) == 3


def test_an_interrupt_commits_nothing_and_frees_the_session(backend):
    v = tf.Variable(0)
    increment = tf.assign_add(v, 1)

    def body(i):
        with tf.control_dependencies([tf.assign_add(v, 1)]):
            return tf.py_func(lambda i: i + 1 if i < 5 else _thread.interrupt_main() or i, [i], tf.int32)

    endless = tf.while_loop(lambda _: True, body, [0])
    with started(tf) as session, ThreadPoolExecutor(1) as other:
        with pytest.raises(KeyboardInterrupt):
            session.run(endless)
        assert other.submit(session.run, increment).result(60) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_write_can_write():
    v, entered, finish = tf.Variable(0), threading.Event(), threading.Event()
    slow = tf.assign(v, tf.py_func(lambda: entered.set() or finish.wait(60), [], tf.int32))
    session = started(tf)
    child = multiprocessing.get_context("fork").Process(target=v.load, args=(5, session), daemon=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(session.run, slow)
        entered.wait(60)
        child.start()
        finish.set()
    child.join(60)
    assert (child.exitcode, session.run(v)) == (0, 1)


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def test_threads_lose_no_update_and_see_whole_commits(backend, eager_switching):
    up, down = tf.Variable(0), tf.Variable(0)
    step, session = tf.group(tf.assign(up, up + 1), tf.assign_sub(down, 1)), started(tf)

    def work(_):
        return {sum(session.run([up, down])) for _ in range(300) if session.run(step) is None}

    with ThreadPoolExecutor(8) as pool:
        assert set().union(*pool.map(work, range(8))) == {0}
    assert session.run(up) == 2400


def test_threads_build_under_their_own_scopes(eager_switching):
    barrier = threading.Barrier(4)

    def build(number):
        with tf.name_scope(f"t{number}"):
            barrier.wait(60)
            return [tf.constant(1).name for _ in range(100)] + [tf.no_op("shared/").name for _ in range(100)]

    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(build, range(4)))
    assert all(name.startswith(f"t{number}/") for number in range(4) for name in names[number][:100])
    assert len(set().union(*names)) == 800
