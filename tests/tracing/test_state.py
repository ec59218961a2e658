"""Variables in decorated functions: source order, one commit, and no lost update."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jitgraph
from jitgraph.tracing import State, transact
from tests.tracing.support import assert_same, interpreted, whole

pytestmark = pytest.mark.filterwarnings("ignore::jitgraph.PlainWarning")

DETOURS = {"whole": lambda x: None, "broken": lambda x: bool(x.sum()), "plain": lambda x: print(end="")}


@pytest.fixture(params=DETOURS)
def detour(request):
    return DETOURS[request.param]


def test_reads_and_writes_follow_source_order(backend, detour):
    total = State(np.zeros(3, np.float32))

    @jitgraph.function(backend=backend)
    def step(x):
        before = total.read_value()
        total.assign_add(x)
        detour(x)
        total.assign_sub(1)
        return before + 0, np.sqrt(total * total)[0], total.numpy()

    step.explain(np.full(3, 3.0))
    for count in range(3):
        before, after = np.full(3, 2 * count, np.float32), np.full(3, 2 * count + 2, np.float32)
        assert_same(step(np.full(3, 3.0)), (before, after[0], after))
    assert_same(total.numpy(), after)


def test_a_failed_call_commits_nothing(backend, detour):
    count = State(0)

    @jitgraph.function(backend=backend)
    def step(x, positions):
        count.assign_add(1)
        detour(x)
        return x[positions]

    for position in (0, 9, 0, 9):
        with pytest.raises(IndexError) if position else contextlib.nullcontext():
            step(np.ones(2), np.array([position]))
    assert count.numpy() == 2


def test_an_interrupt_commits_nothing_of_nested_calls():
    count = State(0)
    inner = whole(lambda: count.assign_add(1))

    @interpreted
    def outer():
        print(end="")
        assert [inner(), inner()] == [1, 2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        outer()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(inner).result(10) == 1


def test_assignments_are_checked():
    pixels = State(np.zeros(2, np.uint8))
    store = whole(lambda x: pixels.assign(x))
    store(np.array([1.0, 2.0]))
    for bad, message in [([1.5, 2], "1.5"), ([1.0, 256], "256"), ([1.0], "shape")]:
        with pytest.raises(ValueError, match=message):
            store(np.array(bad))
    assert_same(pixels.numpy(), np.uint8([1, 2]))


def test_threads_lose_no_update_and_see_no_half_commit(detour):
    up, down = State(0), State(0)
    balance = whole(lambda: up + down)

    @interpreted
    def step(x):
        up.assign(up + 1)
        detour(x)
        down.assign_sub(1)

    def work(_):
        return all(step(np.ones(2)) is None and balance() == 0 for _ in range(200))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))
    assert (up.numpy(), down.numpy()) == (1600, -1600)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fork_while_another_thread_writes():
    count, meeting = State(0), threading.Barrier(2)
    writer = threading.Thread(target=transact, args=(lambda: (count.assign(5), meeting.wait(), meeting.wait()), (), {}))
    writer.start()
    meeting.wait()
    if not (child := os.fork()):
        os._exit(int(count.assign_add(7)))
    meeting.wait()
    writer.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7 and count.numpy() == 5
