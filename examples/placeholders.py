"""The placeholder tutorial and its exercises: a band of an image, its four corners and back, and greyscale.

python examples/placeholders.py [PHOTO]
"""

import sys

import numpy as np
import skimage.data

import jitgraph as tf
from jitgraph.image import read, write

# A placeholder stands for data that arrives later. None is a length that may differ from one run to the next.
x = tf.placeholder("float", [None, 3])
with tf.Session() as session:
    print(session.run(x * 2, feed_dict={x: [[1, 2, 3], [4, 5, 6]]}))

image = tf.placeholder("uint8", [None, None, 3])
height, width = tf.shape(image)[0], tf.shape(image)[1]
band = tf.slice(image, [height // 4, 0, 0], [height // 2, -1, -1])

middle, centre = height // 2, width // 2
top = [tf.slice(image, [0, 0, 0], [middle, centre, -1]), tf.slice(image, [0, centre, 0], [middle, -1, -1])]
bottom = [tf.slice(image, [middle, 0, 0], [-1, centre, -1]), tf.slice(image, [middle, centre, 0], [-1, -1, -1])]
rejoined = tf.concat([tf.concat(top, 1), tf.concat(bottom, 1)], 0)

pictures = {
    "band": band,
    "top_left": top[0],
    "top_right": top[1],
    "bottom_left": bottom[0],
    "bottom_right": bottom[1],
    "rejoined": rejoined,
    "grey_green": image[:, :, 1],
    "grey_mean": tf.reduce_mean(image, axis=2),
}

photo = read(sys.argv[1], rgb=True) if len(sys.argv) > 1 else skimage.data.astronaut()
with tf.Session() as session:
    results = session.run(pictures, feed_dict={image: photo})
for name, result in results.items():
    write(f"{name}.png", result)
    print(f"wrote {name}.png, of shape {result.shape}")
print("the corners make up the photograph:", np.array_equal(results["rejoined"], photo))
