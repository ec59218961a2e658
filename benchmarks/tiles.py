"""Runs a stencil over a 40,000 x 40,000 float32 image (6.4 GB) on a local Dask cluster, and reports workers' memory.

The image is generated chunk by chunk, and the result is summed, so nothing touches the disk. Needs Linux or macOS.
"""

import argparse
import resource
import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import jitgraph
from jitgraph import image
from jitgraph.dask import map_tiles


@jitgraph.function(strict=True)
def edges(scan):
    return image.sobel(image.gaussian_blur(scan, 2.0))


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=40_000)
    parser.add_argument("--chunk", type=int, default=2000)
    options = parser.parse_args()
    scan = da.random.default_rng(0).random((options.side,) * 2, chunks=options.chunk, dtype=np.float32)
    tiled = map_tiles(edges, scan)
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, **workers) as cluster, Client(cluster) as client:
        addresses, start = set(client.nthreads()), time.perf_counter()
        mean = tiled.mean(dtype=np.float64).compute()
        seconds, peaks = time.perf_counter() - start, client.run(peak_bytes)
        assert set(peaks) == addresses, "a worker was restarted"
        spilled = client.run(lambda dask_worker: dask_worker.data.cumulative_metrics["disk-write", "bytes"])

        # Where four tiles meet, the result must be what one call on that neighbourhood gives.
        corner = np.s_[options.chunk - 100 : options.chunk + 100, options.chunk - 100 : options.chunk + 100]
        inside = np.s_[20:-20, 20:-20]
        np.testing.assert_array_equal(tiled[corner].compute()[inside], edges(scan[corner].compute())[inside])
    print(f"{options.side} x {options.side} in {seconds:.1f} s; mean {mean:.6f}")
    print("peak memory of the workers:", ", ".join(f"{peak / 1e9:.2f} GB" for peak in peaks.values()))
    print(f"spilled to disk: {sum(spilled.values()) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
