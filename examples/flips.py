"""Flip and rotate a photograph that is held in a variable.

python examples/flips.py [PHOTO]
"""

import sys

import skimage.data

import jitgraph as tf
from jitgraph.image import read, write

photo = read(sys.argv[1], rgb=True) if len(sys.argv) > 1 else skimage.data.astronaut()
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
