"""The namespaces in which later versions of TensorFlow 1 file the top-level names again, such as `tf.math`."""

from __future__ import annotations

import sys
import types
from typing import Any

from jitgraph.graph import initializers, layers, nn, ops
from jitgraph.graph.graphs import set_random_seed
from jitgraph.graph.missing import missing
from jitgraph.graph.ops import effects, elementwise, reductions


def _namespace(name: str, *families: types.ModuleType, **members: Any) -> Any:
    module = types.ModuleType(f"jitgraph.{name}")
    members |= {member: getattr(family, member) for family in families for member in family.__all__}
    vars(module).update(members, __all__=sorted(members), __getattr__=missing(f"{name}."))
    return module


def nothing_to_do(*arguments: Any) -> None:
    """Graphs are all there is, and nothing is logged."""


def _xavier_initializer(uniform: bool = True, *arguments: Any, **options: Any) -> initializers.Initializer:
    return (initializers.glorot_uniform if uniform else initializers.glorot_normal)(*arguments, **options)


math = _namespace(
    "math",
    elementwise,
    reductions,
    **{name: getattr(nn, name) for name in ("top_k", "in_top_k", "softmax", "log_softmax", "softplus", "l2_normalize")},
    segment_sum=ops.segment_sum,
    unsorted_segment_sum=ops.unsorted_segment_sum,
)
bitwise = _namespace(
    "bitwise",
    **{name: getattr(ops, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")},
    left_shift=ops.left_shift,
    right_shift=ops.right_shift,
)
linalg = _namespace(
    "linalg",
    **{name: getattr(ops, name) for name in ("matmul", "tensordot", "einsum", "trace", "cholesky", "norm", "eye")},
    matrix_transpose=ops.matrix_transpose,
    diag=ops.matrix_diag,
    diag_part=ops.matrix_diag_part,
    det=ops.matrix_determinant,
    inv=ops.matrix_inverse,
    solve=ops.matrix_solve,
)
random = _namespace(
    "random",
    uniform=ops.random_uniform,
    normal=ops.random_normal,
    truncated_normal=ops.truncated_normal,
    shuffle=ops.random_shuffle,
    categorical=ops.categorical,
    set_random_seed=set_random_seed,
)
debugging = _namespace(
    "debugging",
    **{name: getattr(ops, name) for name in effects.__all__ if name.lower().startswith(("assert", "check"))},
)
logging = _namespace("logging", set_verbosity=nothing_to_do, DEBUG=10, INFO=20, WARN=30, ERROR=40, FATAL=50)
contrib = _namespace(
    "contrib",
    layers=_namespace(
        "contrib.layers",
        flatten=layers.flatten,
        l2_regularizer=lambda scale: lambda weights: scale * nn.l2_loss(weights),
        xavier_initializer=_xavier_initializer,
        xavier_initializer_conv2d=_xavier_initializer,
    ),
)
compat = _namespace("compat", v1=sys.modules["jitgraph"])
