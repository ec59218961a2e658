"""Every threshold that the compiler decides by. Costs are in vector instructions, as in the op table."""

from typing import NamedTuple


class Target(NamedTuple):
    """What a plan may assume."""

    vector_bytes: int
    has_fma: bool = True
    bakes_offsets: bool = True
    """False for a function whose slices keep moving, so that its kernels take every offset as a parameter."""


SHORT_AXIS = 16
"""An axis up to this long may be baked into a kernel. Longer extents are parameters."""
CHANNELS = 4
"""An axis up to this long is treated as channels wherever it lies."""
NEAR = 32
"""Loads this many elements apart, or fewer, are addressed from one base."""

FOLDED_ELEMENTS = 1 << 18
"""The largest table that is evaluated while planning."""
FOLDED_WIDTH = 64
"""A constant with two axes longer than this is a grid, which is computed in the loop instead."""
TABLE_COST = 16
"""A function of one byte that costs more than this becomes a look-up."""
COPIED_BY_NUMPY = 1 << 16
"""An input of up to this many elements that is returned as it is needs no kernel."""
PRODUCT_ROWS = 6
"""The rows of a product that are accumulated at once."""
SMALL_MATMUL = 1 << 12
"""Up to this many multiplications, a loop beats the call to BLAS."""

UNROLLED_TERMS = 9
"""Reductions of up to this many terms are written out, or of up to `SHORT_AXIS` if the terms are neighbours."""
SUMMED_IN_SEQUENCE = 16
"""A float accumulator takes this many terms, and is then added to a second one."""
BLOCK_ALONG = 8192
"""A longer reduction along memory is cut into blocks of this size, for threads and for accuracy."""
REDUCED_ROW = 1024
"""Shorter rows are reduced several at a time where they can be, since each ends with a fold across its lanes."""
BLOCK_ACROSS = 32
"""The same for a reduction across rows, where each term is another stream for the prefetcher."""
COUNTED_TOGETHER = 1 << 15
"""The elements that share one partial histogram."""

TRIVIAL_COST = 2
"""What costs no more than this, such as a load and a conversion, is never worth storing."""
GATHERED_SPARSELY = 8
"""An array with this many elements for each one that is gathered is computed only where it is read."""
RECOMPUTED_IN_STENCIL = 3
"""The extra work for each element that is cheaper than keeping it in a ring."""
RECOMPUTED_ELSEWHERE = 8
"""The same, where the alternative may be a whole array."""
READS_BEFORE_COPY = 2
"""An input that is read across its rows more often than this, in tiles, is transposed beforehand."""
UNTILED_READ = 6
"""What reading it an element at a time costs, in such reads."""
INDEX_DEPTH = 5
"""An array that is read through more nested divisions and clamps than this is stored."""
INLINED_PIECES = 8
"""A concatenation or a chain of updates with more pieces than this is assembled in memory."""

STAGE_TERMS = 240
KERNEL_TERMS = 600
TERMS_A_LOOP = 12
"""Compile time grows faster than a kernel does, so larger ones are cut."""
RING_BYTES = 640 * 1024
"""The rings of one kernel should stay in a core's L2 cache."""
RING_ROWS = 64
LONG_ROW = 1 << 14
"""Threads share a longer row than this, rather than taking whole rows."""
PREFETCHED_ARRAYS = 4
PREFETCHED_AHEAD = 4096
"""In bytes."""
STREAMED_BYTES = 12 << 20
"""The memory of a result this large is kept for the next, and its stores may bypass the cache."""
CACHED_BYTES = 36 << 20
"""They do not if all the arrays of its kernel fit in this much."""
STREAMED_ROW = 2048
"""Nor if its rows have fewer bytes than this, and end within a cache line."""
