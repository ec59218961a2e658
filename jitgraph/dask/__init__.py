"""Running a function over a chunked Dask array, with the overlap between tiles worked out from its graph."""

from jitgraph.dask.halos import NotTileable
from jitgraph.dask.tiles import map_tiles

__all__ = ["NotTileable", "map_tiles"]
