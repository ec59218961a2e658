"""The variables tutorial: a value that lasts from run to run, and belongs to its session.

python examples/variables.py
"""

import jitgraph as tf

step = tf.placeholder_with_default(3, [])
total = tf.Variable(0)
bumped = tf.add(total, step)
square = tf.mul(bumped, tf.assign(total, bumped))
initialise = tf.initialize_all_variables()

with tf.Session() as session:
    session.run(initialise)
    print("three runs:", *[session.run(square) for _ in range(3)])

for number in (1, 2):
    with tf.Session() as session:
        session.run(initialise)  # each session starts from zero
        first = session.run(square)
        twice = session.run([square, square])  # a node runs once, however often it is fetched
        print(f"session {number}:", first, *twice)

with tf.Session() as session:
    session.run(initialise)
    print("with a step of 5:", session.run(square, feed_dict={step: 5}))
