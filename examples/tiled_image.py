"""Find edges in an image that no one process holds, tile by tile on a Dask cluster."""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import jitgraph
from jitgraph import image
from jitgraph.dask import NotTileable, map_tiles


@jitgraph.function
def edges(scan):
    return image.sobel(image.gaussian_blur(scan, sigma=2.0)) > 0.25


if __name__ == "__main__":
    # Generated lazily here; `da.from_zarr` opens a real scan in the same way.
    scan = da.random.default_rng(0).random((6000, 6000), chunks=2000, dtype=np.float32)
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        print(f"{map_tiles(edges, scan).mean().compute():.1%} of the pixels are on an edge")

    try:
        map_tiles(lambda scan: scan - scan.mean(), scan)
    except NotTileable as refusal:
        print(refusal)
