"""Variables, sessions, names, control flow and checkpoints."""

import os
import tempfile

import numpy as np

from .common import attempt, once, started


def case_var_uninitialised(tf):
    """Read a variable that was never initialised."""
    v = tf.Variable(1, name="count")
    with tf.Session() as sess:
        return sess.run(v + 1)


def case_var_assign_initialises(tf):
    """assign can stand in for the initialiser; assign_add cannot."""
    v = tf.Variable(1)
    with tf.Session() as sess:
        return attempt(sess.run, tf.assign_add(v, 1)), sess.run(tf.assign(v, 5)), sess.run(v)


def case_var_created_after_initialiser(tf):
    """The initialiser covers only the variables that existed when it was built."""
    init = tf.global_variables_initializer()
    late = tf.Variable(1)
    with tf.Session() as sess:
        sess.run(init)
        return sess.run(tf.is_variable_initialized(late)), attempt(sess.run, late)


def case_var_from_variable(tf):
    """One variable starts from another, plainly or through initialized_value."""
    a = tf.Variable(2)
    return once(tf, [tf.Variable(a * 3), tf.Variable(a.initialized_value() + 1)])


def case_var_from_variable_reinitialised(tf):
    """Re-running a dependent initialiser alone, after its source has changed."""
    a = tf.Variable(2)
    b = tf.Variable(a * 3)
    with started(tf) as sess:
        sess.run(tf.assign(a, 10))
        sess.run(b.initializer)
        return sess.run([a, b])


def case_var_random_initial_value(tf):
    """A random tensor is drawn once per run; a variable keeps its draw."""
    noise = tf.random_uniform([8], seed=1)
    v = tf.Variable(noise)
    with started(tf) as sess:
        return (
            np.array_equal(sess.run(v), sess.run(v)),
            np.array_equal(sess.run(noise), sess.run(noise)),
            bool(sess.run(noise - noise).any()),
        )


def case_var_copies_its_inputs(tf):
    """Editing an array after it became an initial or an assigned value."""
    first, second = np.ones(16, np.float32), np.ones(16, np.float32)
    v, x = tf.Variable(first), tf.placeholder(tf.float32, [16])
    first[0] = 50
    with started(tf) as sess:
        initial = sess.run(v)[0]
        sess.run(tf.assign(v, x).op, {x: second})
        second[0] = 60
        return initial, sess.run(v)[0]


def case_var_augmented_assignment(tf):
    """v += 1 rebinds the Python name and writes nothing."""
    v = name = tf.Variable(1)
    name += 1
    with started(tf) as sess:
        return sess.run(name), sess.run(name), sess.run(v)


def case_assign_shape_mismatch(tf):
    """A wrong shape fails at build or at run time; scalars do not broadcast."""
    v, x = tf.Variable([1, 2]), tf.placeholder(tf.int32)
    return {
        "static": attempt(tf.assign, v, [1, 2, 3]),
        "scalar": attempt(tf.assign, v, 0),
        "add_scalar": attempt(tf.assign_add, v, 1),
        "dynamic": attempt(once, tf, tf.assign(v, x), {x: [1, 2, 3]}),
    }


def case_assign_wrong_type(tf):
    """Assigning a float to an int variable, and assigning to a constant."""
    v = tf.Variable(0)
    return attempt(tf.assign, v, 1.5), attempt(tf.assign, v, tf.constant(1.0)), attempt(tf.assign, tf.constant(1), 2)


def case_assign_growing_variable(tf):
    """A variable declared with validate_shape=False can grow on every run."""
    v = tf.Variable([1], validate_shape=False)
    grow = tf.assign(v, tf.concat([v, [0]], 0), validate_shape=False)
    with started(tf) as sess:
        return v.shape.ndims, sess.run(grow), sess.run(grow), sess.run(tf.shape(v))


def case_assign_then_failure(tf):
    """A write precedes a failing op."""
    v, zero = tf.Variable(0), tf.placeholder(tf.int32)
    failing = tf.assign(v, 7) // zero
    with started(tf) as sess:
        return attempt(sess.run, failing, {zero: 0}), sess.run(v)


def case_order_read_after_assign(tf):
    """Four ways of reading a variable under a control dependency on its assign."""
    seen = {}
    readers = {
        "read_value": lambda v: v.read_value(),
        "identity": tf.identity,
        "plus_one": lambda v: v + 1,
        "bare": lambda v: v,
    }
    for name, read in readers.items():
        v = tf.Variable(1.0)
        with tf.control_dependencies([tf.assign(v, 5.0)]):
            y = read(v)
        with started(tf) as sess:
            seen[name] = sess.run(y), sess.run(v)
    return seen


def case_order_read_before_assign(tf):
    """Reads that are forced to precede an in-place update."""
    v = tf.Variable([1.0, 1.0])
    reads = {"read_value": v.read_value(), "identity": tf.identity(v), "doubled": v * 2}
    with tf.control_dependencies(list(reads.values())):
        write = tf.assign_add(v, [4.0, 4.0])
    return once(tf, [reads, write])


def case_order_two_assigns(tf):
    """Two writes ordered by a control dependency; the later one stays."""
    v = tf.Variable(0)
    first = tf.assign(v, 10)
    with tf.control_dependencies([first]):
        second = tf.assign_add(v, 1)
    with started(tf) as sess:
        return sess.run([first, second]), sess.run(v)


def case_unordered_variable_with_its_assign(tf):
    """Fetch a variable, an expression of it and its update together."""
    v = tf.Variable(1.0)
    return once(tf, [v, v * 2, tf.assign(v, v + 4)])


def case_unordered_two_assigns(tf):
    """Two unordered assigns to one variable."""
    v = tf.Variable(0)
    with started(tf) as sess:
        return sess.run([tf.assign(v, 1), tf.assign(v, 2)]), sess.run(v)


def case_unordered_two_increments(tf):
    """Two unordered assign_add ops on one variable."""
    v = tf.Variable(0)
    with started(tf) as sess:
        return sess.run([tf.assign_add(v, 1), tf.assign_add(v, 10)]), sess.run(v)


def case_unordered_swap(tf):
    """Try to exchange two variables in one run."""
    a, b = tf.Variable(1), tf.Variable(2)
    with started(tf) as sess:
        sess.run(tf.group(tf.assign(a, b), tf.assign(b, a)))
        return sess.run([a, b])


def case_unordered_initialise_and_read(tf):
    """Fetch the initialiser and a read in the same run."""
    v = tf.Variable(1)
    with tf.Session() as sess:
        return sess.run([v.initializer, v + 1])


def case_session_independent(tf):
    """Two open sessions hold separate values for one variable."""
    v = tf.Variable(0)
    with started(tf) as one, started(tf) as two:
        one.run(tf.assign(v, 5))
        return one.run(v), two.run(v)


def case_session_closed(tf):
    """Closing twice is harmless; running afterwards is not."""
    c = tf.constant(1)
    sess = tf.Session()
    sess.close()
    sess.close()
    return sess.run(c)


def case_session_interactive(tf):
    """An InteractiveSession is the default until it is closed."""
    c = tf.constant(3)
    sess = tf.InteractiveSession()
    try:
        value = c.eval()
    finally:
        sess.close()
    return value, attempt(c.eval)


def case_graph_foreign_tensor(tf):
    """Fetching, feeding and combining a tensor of another graph."""
    with tf.Graph().as_default():
        foreign = tf.constant(1)
    local = tf.constant(2)
    return {
        "fetch": attempt(once, tf, foreign),
        "feed": attempt(once, tf, local, {foreign: 1}),
        "combine": attempt(lambda: local + foreign),
    }


def case_graph_as_default(tf):
    """An op joins the graph of its inputs; a session block makes its graph the default."""
    graph = tf.Graph()
    with graph.as_default():
        c = tf.constant(2)
    y = c * 3
    outside = tf.get_default_graph() is graph
    with tf.Session(graph=graph) as sess:
        return y.graph is graph, outside, tf.get_default_graph() is graph, sess.run(y)


def case_name_scope(tf):
    """Scopes nest, are uniqued on re-entry, and are ignored by get_variable."""
    made = []
    with tf.name_scope("outer"):
        with tf.name_scope("inner"):
            made.append(tf.constant(1, name="c"))
        made += [tf.Variable(0, name="v"), tf.get_variable("g", [])]
    with tf.name_scope("outer"):
        made.append(tf.constant(1, name="c"))
    return [t.name for t in made]


def case_variable_scope_reuse(tf):
    """get_variable shares only when asked to."""
    with tf.variable_scope("layer"):
        w = tf.get_variable("w", [2])
        clash = attempt(tf.get_variable, "w", [2])
    with tf.variable_scope("layer", reuse=True):
        return w.name, clash, tf.get_variable("w") is w, attempt(tf.get_variable, "other", [2])


def case_cond_branch_effects(tf):
    """An assign built inside a branch is conditional; one built outside is not."""
    flag = tf.placeholder(tf.bool, [])
    inner, outer = tf.Variable(0), tf.Variable(0)
    early = tf.assign_add(outer, 1)
    y = tf.cond(flag, lambda: tf.assign_add(inner, 1) + early, lambda: tf.constant(-1))
    with started(tf) as sess:
        return [(sess.run(y, {flag: f}), sess.run([inner, outer])) for f in (False, True)]


def case_cond_mismatched_branches(tf):
    """Branches may differ in shape but not in dtype."""
    flag = tf.placeholder(tf.bool, [])
    y = tf.cond(flag, lambda: tf.zeros([1]), lambda: tf.ones([2]))
    return once(tf, y, {flag: False}), attempt(tf.cond, flag, lambda: 1, lambda: 1.0)


def case_while_loop(tf):
    """A loop with a fed trip count, and one whose state changes shape."""
    n = tf.placeholder(tf.int32, [])
    loop = tf.while_loop(lambda i, s: i < n, lambda i, s: (i + 1, s + i), [0, 0])
    growing = attempt(tf.while_loop, lambda x: tf.size(x) < 4, lambda x: tf.concat([x, x], 0), [tf.ones([1])])
    return once(tf, loop, {n: 5}), once(tf, loop, {n: 0}), growing


def case_while_loop_assign(tf):
    """An assign inside a loop body takes effect on every iteration."""
    v = tf.Variable(0)

    def body(i):
        with tf.control_dependencies([tf.assign_add(v, 2)]):
            return i + 1

    loop = tf.while_loop(lambda i: i < 3, body, [0], parallel_iterations=1)
    with started(tf) as sess:
        return sess.run(loop), sess.run(v)


def case_saver_mismatch(tf):
    """Checkpoints match by name and check shapes."""

    def restore(prefix, value, name):
        with tf.Graph().as_default(), tf.Session() as sess:
            tf.Variable(value, name=name)
            tf.train.Saver().restore(sess, prefix)

    tf.Variable([1, 2], name="v")
    with tempfile.TemporaryDirectory() as folder, started(tf) as sess:
        prefix = tf.train.Saver().save(sess, os.path.join(folder, "model"))
        return {
            "name": attempt(restore, prefix, [0, 0], "w"),
            "shape": attempt(restore, prefix, [0], "v"),
            "file": attempt(restore, prefix + "-absent", [0, 0], "v"),
        }
