"""Read CIFAR-10 binary records, and run a two-convolution classifier on them. Its weights are untrained.

python examples/cifar10.py [test_batch.bin]

With no file, the records are made of patches of a photograph, with random labels.
"""

import sys

import numpy as np
import skimage.data

import jitgraph as tf

CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
RECORD_BYTES = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
BATCH = 128


def decode(records):
    labels = tf.cast(records[:, 0], tf.int32)
    images = tf.transpose(tf.reshape(records[:, 1:], [-1, 3, 32, 32]), [0, 2, 3, 1])
    return labels, images


def parameters(name, shape):
    with tf.variable_scope(name):
        weights = tf.get_variable("weights", shape, initializer=tf.truncated_normal_initializer(stddev=0.04))
        return weights, tf.get_variable("biases", shape[-1:], initializer=tf.constant_initializer(0.1))


def classify(images):
    net = tf.image.resize_image_with_crop_or_pad(tf.cast(images, tf.float32), 24, 24)
    net = tf.image.per_image_standardization(net)
    for name in ("conv1", "conv2"):
        weights, biases = parameters(name, [5, 5, net.shape[-1], 64])
        net = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(net, weights, [1, 1, 1, 1], "SAME"), biases))
        net = tf.nn.max_pool(net, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    net = tf.reshape(net, [-1, net.shape[1:].num_elements()])
    for name, width in [("dense3", 384), ("dense4", 192)]:
        net = tf.nn.relu(tf.nn.xw_plus_b(net, *parameters(name, [net.shape[1], width])))
    return tf.nn.xw_plus_b(net, *parameters("logits", [net.shape[1], len(CLASSES)]))


def generated_records():
    photo = skimage.data.astronaut()[:256]
    planes = photo.reshape(8, 32, -1, 32, 3).transpose(0, 2, 4, 1, 3).reshape(-1, RECORD_BYTES - 1)
    labels = np.random.default_rng(0).integers(len(CLASSES), size=(len(planes), 1), dtype=np.uint8)
    return np.hstack([labels, planes])


def read_records(path):
    data = np.fromfile(path, np.uint8)
    if not data.size or data.size % RECORD_BYTES or data[::RECORD_BYTES].max() >= len(CLASSES):
        sys.exit(f"{path} is not in CIFAR-10's binary format: records of {RECORD_BYTES} bytes, the first from 0 to 9")
    return data.reshape(-1, RECORD_BYTES)


if __name__ == "__main__":
    data = read_records(sys.argv[1]) if len(sys.argv) > 1 else generated_records()

    tf.set_random_seed(0)
    records = tf.placeholder(tf.uint8, [None, RECORD_BYTES], name="records")
    labels, images = decode(records)
    logits = classify(images)
    hits = tf.count_nonzero(tf.nn.in_top_k(logits, labels, 1))

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        right = sum(session.run(hits, {records: data[start : start + BATCH]}) for start in range(0, len(data), BATCH))
        shown, truths, guesses = session.run([images, labels, tf.argmax(logits, 1)], {records: data[:BATCH]})

    tf.image.write("cifar10.png", np.hstack(shown[:8]))
    print("wrote cifar10.png, with the first records:")
    for truth, guess in zip(truths[:8], guesses):
        print(f"  labelled {CLASSES[truth]}, classified as {CLASSES[guess]}")
    print(f"{right} of {len(data)} right. The weights are untrained, so about one in ten is to be expected.")
