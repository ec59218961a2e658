"""TensorFlow's top-level names. Every public name in this module is one of `jitgraph`'s."""

# mypy: implicit-reexport
# ruff: noqa: F401, F403
from jitgraph.graph import errors, initializers, layers, nn, summary, train
from jitgraph.graph import missing as _missing
from jitgraph.graph import namespaces as _namespaces
from jitgraph.graph.control_flow import case, cond, foldl, foldr, map_fn, scan, while_loop
from jitgraph.graph.dtypes import *
from jitgraph.graph.graphs import *
from jitgraph.graph.namespaces import bitwise, compat, contrib, debugging, dtypes, linalg, logging, math, random
from jitgraph.graph.ops.draws import *
from jitgraph.graph.ops.effects import *
from jitgraph.graph.ops.elementwise import *
from jitgraph.graph.ops.indexing import *
from jitgraph.graph.ops.layout import *
from jitgraph.graph.ops.linalg import *
from jitgraph.graph.ops.reductions import *
from jitgraph.graph.ops.sources import *
from jitgraph.graph.scopes import AUTO_REUSE, VariableScope, get_variable, get_variable_scope, variable_scope
from jitgraph.graph.session import ConfigProto, InteractiveSession, Session
from jitgraph.graph.shapes import TensorShape
from jitgraph.graph.state_ops import *
from jitgraph.graph.tensors import Operation, Tensor
from jitgraph.graph.variables import Variable, is_variable_initialized

newaxis = None
OpError = errors.OpError
disable_eager_execution = disable_v2_behavior = _namespaces.nothing_to_do

constant_initializer = initializers.constant
zeros_initializer = initializers.zeros
ones_initializer = initializers.ones
random_uniform_initializer = initializers.random_uniform
random_normal_initializer = initializers.random_normal
truncated_normal_initializer = initializers.truncated_normal
variance_scaling_initializer = initializers.variance_scaling
glorot_uniform_initializer = initializers.glorot_uniform
glorot_normal_initializer = initializers.glorot_normal

# The spellings from before TensorFlow 1.0. Those of plain operations are beside their newer names.
scalar_summary = summary.scalar
histogram_summary = summary.histogram
merge_summary = summary.merge
merge_all_summaries = summary.merge_all

__getattr__ = _missing.missing("")
