"""The namespaces in which later versions of TensorFlow 1 file the top-level names again, such as `tf.math`."""

from __future__ import annotations

import sys
import types
from typing import Any

from jitgraph.graph import dtypes as element_types
from jitgraph.graph import initializers, layers, nn, ops
from jitgraph.graph.graphs import set_random_seed
from jitgraph.graph.missing import missing
from jitgraph.graph.ops import effects, elementwise, reductions


def _namespace(name: str, *families: dict[str, Any], **members: Any) -> Any:
    module = types.ModuleType(f"jitgraph.{name}")
    for family in families:
        members |= family
    vars(module).update(members, __all__=sorted(members), __getattr__=missing(f"{name}."))
    return module


def _from(module: types.ModuleType, *names: str) -> dict[str, Any]:
    """Some of a module's names, or by default all that it exports."""
    return {name: getattr(module, name) for name in names or module.__all__}


def nothing_to_do(*arguments: Any) -> None:
    """Graphs are all there is, and nothing is logged."""


def _xavier_initializer(uniform: bool = True, *arguments: Any, **options: Any) -> initializers.Initializer:
    return (initializers.glorot_uniform if uniform else initializers.glorot_normal)(*arguments, **options)


math = _namespace(
    "math",
    _from(elementwise),
    _from(reductions),
    _from(ops, "segment_sum", "unsorted_segment_sum"),
    _from(nn, "top_k", "in_top_k", "softmax", "log_softmax", "softplus", "softsign", "l2_normalize", "zero_fraction"),
)
bitwise = _namespace(
    "bitwise", _from(ops, "bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift")
)
dtypes = _namespace("dtypes", _from(element_types), _from(ops, "cast", "complex", "saturate_cast"))
linalg = _namespace(
    "linalg",
    _from(ops, "matmul", "matrix_transpose", "tensordot", "einsum", "trace", "cholesky", "norm", "eye"),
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
    _from(ops, *[name for name in effects.__all__ if name.lower().startswith("assert")]),
    _from(ops, "check_numerics", "is_finite", "is_inf", "is_nan"),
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
