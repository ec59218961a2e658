"""Nodes that only the compiler makes, and the line between what kernels compute and what NumPy does."""

from __future__ import annotations

import numpy as np

from jitgraph.ir import Node, nodes
from jitgraph.ops import OPS

KERNEL_DTYPES = frozenset(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]))


@nodes.primitive
class Machine(Node):
    """An elementwise function of the kernel language that has no NumPy name, such as an unchecked conversion."""

    op: str


@nodes.primitive
class BlockReduce(Node):
    """A fold over each run of `block` elements of `axis`. The last run takes the remainder too."""

    op: str
    axis: int
    block: int
    lane: int
    """The axis that vectors run along."""


@nodes.primitive
class BlockCount(Node):
    """A histogram for each run of `block` along the first axis. Each has a spare bin, for lanes that must not count."""

    block: int


@nodes.primitive
class Packed(Node):
    """A copy in C order, which is always stored."""


def is_unaligned_field(node: Node) -> bool:
    """Whether an input's strides are not whole elements, in which kernels count."""
    return isinstance(node, nodes.Input) and any(stride % node.dtype.itemsize for stride in node.strides)


def needs_numpy(node: Node) -> bool:
    """Whether `node` is computed between kernels. Matmuls and histograms that suit kernels are expanded first."""
    if node.dtype not in KERNEL_DTYPES or isinstance(node, (nodes.Result, nodes.Matmul, nodes.Histogram)):
        return True
    if isinstance(node, nodes.Map):
        dtype = node.operands[-1].dtype
        return dtype not in KERNEL_DTYPES or dtype.kind not in OPS[node.op].kinds
    return bool(node.operands) and node.operands[0].dtype not in KERNEL_DTYPES
