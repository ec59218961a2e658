"""The operations that TensorFlow has at its top level. Each is a dtype rule, a static-shape rule and NumPy code."""

# ruff: noqa: F403
from jitgraph.graph.ops.draws import *
from jitgraph.graph.ops.effects import *
from jitgraph.graph.ops.elementwise import *
from jitgraph.graph.ops.indexing import *
from jitgraph.graph.ops.indexing import subscript as subscript
from jitgraph.graph.ops.layout import *
from jitgraph.graph.ops.linalg import *
from jitgraph.graph.ops.reductions import *
from jitgraph.graph.ops.sources import *
