"""The intermediate representation that every front end builds and both backends run."""

from jitgraph.ir import build, nodes
from jitgraph.ir.nodes import Node, Shape
from jitgraph.ir.printer import show
from jitgraph.ir.verifier import InvalidGraph, verify
from jitgraph.ir.walk import prune, rewrite

__all__ = ["InvalidGraph", "Node", "Shape", "build", "nodes", "prune", "rewrite", "show", "verify"]
