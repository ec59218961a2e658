"""Race `Session.run` against TensorFlow's, and against the decorator: `python -m benchmarks.tensorflow_race --help`.

Both libraries run the same programs, each in a process of its own, so TensorFlow may live in another environment.
Results are compared first. A time is the median, over alternating rounds, of each round's median run.
"""

import argparse
import functools
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

ROUND_SECONDS = 0.15
REST_SECONDS = 0.05  # lets the other process's threads stop spinning


def photograph_program(build):
    def program(tf, photo):
        image = tf.placeholder("uint8", [None, None, 3])
        return build(tf, image, *photo.shape[:2]), {image: photo}

    return program


def corners(tf, image, height, width):
    middle, centre = tf.shape(image)[0] // 2, tf.shape(image)[1] // 2
    return [
        tf.slice(image, [0, 0, 0], [middle, centre, -1]),
        tf.slice(image, [0, centre, 0], [middle, -1, -1]),
        tf.slice(image, [middle, 0, 0], [-1, centre, -1]),
        tf.slice(image, [middle, centre, 0], [-1, -1, -1]),
    ]


def rejoined(tf, *arguments):
    parts = corners(tf, *arguments)
    return tf.concat([tf.concat(parts[:2], 1), tf.concat(parts[2:], 1)], 0)


def mirrored(tf, image, height, width):
    return tf.reverse_sequence(image, [width] * height, 1, batch_dim=0)


def chain(tf, photo):
    x = tf.placeholder(tf.float32, [None, None])
    y = tf.sqrt(tf.abs(x * x - 0.5 * x + 2)) * 0.25
    return tf.maximum(tf.tanh(y) + x / (1 + x), 0.5), {x: photo[..., 1] / np.float32(255)}


def classifier(tf, photo):
    """The CIFAR-10 tutorial's network at batch 128, with the same weights in both libraries."""
    random = np.random.default_rng(0)

    def parameter(*shape):
        return tf.Variable(random.normal(0, 0.04, shape).astype(np.float32))

    net = images = tf.placeholder(tf.float32, [None, 24, 24, 3])
    for channels in (3, 64):
        net = tf.nn.conv2d(net, parameter(5, 5, channels, 64), [1, 1, 1, 1], "SAME")
        net = tf.nn.max_pool(tf.nn.relu(tf.nn.bias_add(net, parameter(64))), [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    net = tf.reshape(net, [-1, 2304])
    for inputs, outputs in [(2304, 384), (384, 192)]:
        net = tf.nn.relu(tf.matmul(net, parameter(inputs, outputs)) + parameter(outputs))
    logits = tf.matmul(net, parameter(192, 10)) + parameter(10)
    return logits, {images: random.normal(size=(128, 24, 24, 3)).astype(np.float32)}


def counter(tf, photo):
    """The variables tutorial: a read, an addition, an assign and a product."""
    total = tf.Variable(0)
    bumped = tf.add(total, 3)
    return tf.multiply(bumped, tf.assign(total, bumped)), {}


def fed_counter(tf, photo):
    step = tf.placeholder(tf.int32, [])
    return [tf.assign_add(tf.Variable(0), step)], {step: 5}


IMAGE_BUILDERS = {
    "band": lambda tf, image, height, width: tf.slice(image, [height // 5, 0, 0], [3 * height // 5, -1, -1]),
    "corners": corners,
    "rejoined": rejoined,
    "grey_channel": lambda tf, image, *size: tf.slice(image, [0, 0, 1], [-1, -1, 1]),
    "grey_mean": lambda tf, image, *size: tf.cast(tf.reduce_mean(tf.cast(image, tf.float32), 2), tf.uint8),
    "transposed": lambda tf, image, *size: tf.transpose(image, [1, 0, 2]),
    "mirrored": mirrored,
    "clockwise": lambda tf, image, height, width: mirrored(tf, tf.transpose(image, [1, 0, 2]), width, height),
    "upside_down": lambda tf, image, *size: tf.reverse(image, [0]),
}
LARGE = {name: photograph_program(build) for name, build in IMAGE_BUILDERS.items()} | {"chain": chain}
PROGRAMS = LARGE | {"classifier": classifier, "counter": counter, "fed_counter": fed_counter}


def round_time(run):
    times, end = [], time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def alternate(timers, rounds):
    times = [[] for _ in timers]
    for _ in range(rounds):
        for timer, record in zip(timers, times):
            time.sleep(REST_SECONDS)
            record.append(timer())
    return [statistics.median(record) for record in times]


def serve(library, folder):
    """Answer each line of input: a program's name prepares it and saves its results, and "time" times it."""
    tf, photo = importlib.import_module(library), np.load(folder / "photo.npy")
    tf.disable_v2_behavior()
    run = None
    for request in map(str.strip, sys.stdin):
        if request != "time":
            tf.reset_default_graph()
            fetches, feeds = PROGRAMS[request](tf, photo)
            session = tf.Session()
            session.run(tf.global_variables_initializer())
            run = functools.partial(session.run, fetches, feeds)
            np.savez(folder / f"{library}.npz", *(results if isinstance(results := run(), list) else [results]))
        print(round_time(run) if request == "time" else 0, flush=True)


class Peer:
    def __init__(self, python, library, folder):
        self.results, self.log = folder / f"{library}.npz", folder / f"{library}.log"
        command = [python, os.path.abspath(__file__), "--serve", library, str(folder)]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[1]), "PYTHONSAFEPATH": "1"}
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, env=environment, text=True, bufsize=1, **pipes)

    def ask(self, request="time"):
        print(request, file=self.process.stdin)
        if not (answer := self.process.stdout.readline()):
            sys.exit(f"{self.log.stem} stopped; see --tensorflow-python\n{self.log.read_text()[-1000:]}")
        return float(answer)


def race_tensorflow(names, photo, python, rounds):
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "photo.npy"), photo)
        peers = [Peer(sys.executable, "jitgraph", Path(folder)), Peer(python, "tensorflow.compat.v1", Path(folder))]
        print(f"{'ms':14}{'jitgraph':>10}{'TensorFlow':>12}{'ratio':>8}")
        with peers[0].process, peers[1].process:
            for name in names:
                for peer in peers:
                    peer.ask(name)
                with np.load(peers[0].results) as ours, np.load(peers[1].results) as theirs:
                    for key in theirs:
                        np.testing.assert_allclose(ours[key], theirs[key], 1e-4, 1e-4, err_msg=name, strict=True)
                mine, other = alternate([peer.ask for peer in peers], rounds)
                ratios[name] = other / mine
                print(f"{name:14}{mine * 1e3:10.4f}{other * 1e3:12.4f}{other / mine:8.2f}", flush=True)
    if LARGE.keys() <= ratios.keys():
        print(f"geometric mean of the first {len(LARGE)}: {statistics.geometric_mean(map(ratios.get, LARGE)):.2f}")


def race_decorator(rounds):
    import jitgraph as tf
    from benchmarks.workloads import WORKLOADS

    print(f"{'ms, 1080x1920':16}{'Session':>10}{'decorator':>12}{'ratio':>8}")
    for name in ("grayscale", "gaussian_blur", "edges", "softmax", "polynomial"):
        function = tf.function(WORKLOADS[name].fn, strict=True)
        arguments = WORKLOADS[name].make_args(np.random.default_rng(0), 1080, 1920)
        feeds = {tf.placeholder(array.dtype, [None, *array.shape[1:]]): array for array in arguments}
        runs = [functools.partial(tf.Session().run, function(*feeds), feeds), functools.partial(function, *arguments)]
        np.testing.assert_array_equal(runs[0](), runs[1]())
        session, decorator = alternate([functools.partial(round_time, run) for run in runs], rounds)
        print(f"{name:16}{session * 1e3:10.3f}{decorator * 1e3:12.3f}{session / decorator:8.2f}", flush=True)


def count_on_threads(threads=8, runs=5000):
    import jitgraph as tf

    total = tf.Variable(0)
    increment, session = tf.assign_add(total, 1), tf.Session()
    session.run(total.initializer)
    workers = [threading.Thread(target=lambda: [session.run(increment) for _ in range(runs)]) for _ in range(threads)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(f"{threads} threads made {threads * runs} increments, and the variable holds {session.run(total)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*PROGRAMS, "decorator", "threads"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, metavar="NAME", help=", ".join(parts))
    parser.add_argument("--tensorflow-python", default=sys.executable, help="a Python that has TensorFlow installed")
    parser.add_argument("--size", nargs=2, type=int, default=[5000, 3500], metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve[0], Path(options.serve[1]))
    if names := [name for name in options.only if name in PROGRAMS]:
        import skimage.data

        photo, (height, width) = skimage.data.astronaut(), options.size
        photo = np.pad(photo, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]
        race_tensorflow(names, photo, options.tensorflow_python, options.rounds)
    if "decorator" in options.only:
        race_decorator(options.rounds)
    if "threads" in options.only:
        count_on_threads()


if __name__ == "__main__":
    main()
