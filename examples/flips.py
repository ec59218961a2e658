"""Flip and rotate a photograph that is held in a variable.

python examples/flips.py [PHOTO]
"""

import sys

import jitgraph as tf
from jitgraph.image import read, write
from jitgraph.image.demo import sample_photograph

photo = read(sys.argv[1] if len(sys.argv) > 1 else sample_photograph(), rgb=True)
height, width, _ = photo.shape

image = tf.Variable(photo, name="image")
transposed = tf.transpose(image, perm=[1, 0, 2])
pictures = {
    "transposed": transposed,
    "mirrored": tf.reverse_sequence(image, [width] * height, seq_axis=1, batch_axis=0),
    "flipped": tf.reverse(image, [0]),
    "clockwise": tf.reverse(transposed, [1]),
    "anticlockwise": tf.reverse(transposed, [0]),
    "half_turn": tf.reverse(image, [0, 1]),
}

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for name, result in session.run(pictures).items():
        write(f"{name}.png", result)
        print(f"wrote {name}.png, of shape {result.shape}")
