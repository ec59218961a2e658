"""Runs JPEGs of mixed sizes through resize, sharpen and save, with jitgraph, threaded OpenCV and pyvips.

python benchmarks/folders.py                           500 files, every contender
python benchmarks/folders.py --sizes 20                with 20 different sizes, not 500
python benchmarks/folders.py --files 5000 jitgraph     to compare peak memory

Each contender is a fresh process, timed from its first file to its last. jitgraph runs twice: with an empty kernel
cache, and with the cache that this left. Needs pyvips (pip install "pyvips[binary]"), and Linux or macOS.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

LONG_SIDE, QUALITY, DISTINCT = 640, 90, 500


def fitted(height, width):
    scale = LONG_SIDE / max(height, width)
    return round(height * scale), round(width * scale)


def make_files(folder, count, size_count):
    """Photographs of 0.5 to 6 megapixels, in no order of size. Those after the first 500 are links to them."""
    import cv2
    import skimage.data

    rng, scenes = np.random.default_rng(0), [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea()]
    grain = rng.integers(0, 12, (3000, 3000, 3), np.uint8)
    lengths = rng.permutation(np.linspace(900, 3000, size_count).round().astype(int))
    sizes = [(length, round(length * rng.choice([9 / 16, 2 / 3, 3 / 4]))) for length in lengths]
    sizes = [size if rng.random() < 0.7 else size[::-1] for size in sizes]
    for number in range(min(count, DISTINCT)):
        width, height = sizes[number % size_count]
        img = cv2.add(cv2.resize(scenes[number % 3], (width, height)), grain[:height, :width])
        cv2.imwrite(str(folder / f"{number:05}.jpg"), img, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
    for number in range(DISTINCT, count):
        os.link(folder / f"{number % DISTINCT:05}.jpg", folder / f"{number:05}.jpg")


def on_threads(process):
    def run(source, target):
        with ThreadPoolExecutor(os.cpu_count() + 1) as pool:
            list(pool.map(lambda path: process(str(path), str(target / path.name)), sorted(source.iterdir())))

    return run


def with_jitgraph():
    import jitgraph
    from jitgraph import image

    apply = image.apply

    @jitgraph.function(strict=True)
    def thumbnail(img):
        return image.unsharp_mask(image.resize(img, fitted(*img.shape[:2])), sigma=1.0)

    def run(source, target):
        for outcome in apply(thumbnail, source, target, quality=QUALITY):
            assert outcome.status == "written", outcome
        return f"{jitgraph.stats()['compilations']} compilations"

    return run


def with_opencv():
    import cv2

    def process(source, target):
        img = cv2.imread(source)
        img = cv2.resize(img, fitted(*img.shape[:2])[::-1], interpolation=cv2.INTER_AREA)
        img = cv2.addWeighted(img, 2, cv2.GaussianBlur(img, (9, 9), 1.0), -1, 0)
        cv2.imwrite(target, img, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])

    return on_threads(process)


def with_pyvips(shrink_on_load=False):
    import pyvips

    def process(source, target):
        if shrink_on_load:  # decodes at a half or a quarter of the size, so its pixels differ
            img = pyvips.Image.thumbnail(source, LONG_SIDE)
        else:
            img = pyvips.Image.new_from_file(source, access="sequential")
            img = img.resize(LONG_SIDE / max(img.height, img.width), kernel="linear")
        img = img.copy_memory()
        (img * 2 - img.gaussblur(1.0)).cast("uchar").jpegsave(target, Q=QUALITY, subsample_mode="on")

    return on_threads(process)


CONTENDERS = {
    "jitgraph": with_jitgraph,
    "opencv": with_opencv,
    "pyvips": with_pyvips,
    "pyvips-thumbnail": lambda: with_pyvips(shrink_on_load=True),
}


def measure(name, folder):
    run, source, target = CONTENDERS[name](), folder / "in", folder / "out"
    target.mkdir()
    start, busy = time.perf_counter(), time.process_time()
    note = run(source, target) or ""
    count = len(os.listdir(target))
    rate, cost = count / (time.perf_counter() - start), (time.process_time() - busy) / count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{name:18}{rate:7.1f} images/s{cost * 1e3:7.1f} ms of CPU each{peak:7.0f} MiB peak  {note}")
    shutil.rmtree(target)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("contenders", nargs="*", default=list(CONTENDERS), help=", ".join(CONTENDERS))
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--sizes", type=int, default=500, help="how many different sizes the files have")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child and options.contenders == ["files"]:
        return make_files(options.child / "in", options.files, options.sizes)
    if options.child:
        return measure(options.contenders[0], options.child)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        environment = {**os.environ, "JITGRAPH_CACHE_DIR": os.path.join(folder, "kernels")}
        # The files are made in a child too, since a process inherits its parent's peak memory.
        runs = [name for name in options.contenders for _ in range(1 + (name == "jitgraph"))]
        for name in ["files", *runs]:
            command = [sys.executable, __file__, name, "--child", folder]
            command += ["--files", str(options.files), "--sizes", str(options.sizes)]
            subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main()
