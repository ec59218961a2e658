"""`tf.nn`: activations, normalisation, losses and convolution."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jitgraph.graph import dtypes, ops, shapes
from jitgraph.graph.building import alike, amount, apply, as_tensor, either_name, fixed, known, name_functions, one_axis
from jitgraph.graph.convolution import (
    atrous_conv2d,
    avg_pool,
    check_format,
    conv1d,
    conv2d,
    conv2d_transpose,
    depthwise_conv2d,
    max_pool,
)
from jitgraph.graph.dtypes import FLOAT, INTEGER, NUMBER, REAL
from jitgraph.graph.missing import missing
from jitgraph.graph.ops import sigmoid, tanh
from jitgraph.graph.ops.checks import require, require_below
from jitgraph.graph.ops.elementwise import elementwise, log_one_plus_exp, logistic, unary
from jitgraph.graph.ops.indexing import ordering
from jitgraph.graph.ops.reductions import largest, mean, reduce, total, variance
from jitgraph.graph.shapes import Static, axes_of
from jitgraph.graph.tensors import Operation, Tensor

__all__ = [
    "atrous_conv2d", "avg_pool", "batch_normalization", "bias_add", "conv1d", "conv2d", "conv2d_transpose",
    "depthwise_conv2d", "dropout", "elu", "embedding_lookup", "in_top_k", "l2_loss", "l2_normalize", "leaky_relu",
    "local_response_normalization", "log_softmax", "lrn", "max_pool", "moments", "relu", "relu6", "selu", "sigmoid",
    "sigmoid_cross_entropy_with_logits", "softmax", "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2", "softplus", "softsign", "sparse_softmax_cross_entropy_with_logits",
    "swish", "tanh", "top_k", "weighted_cross_entropy_with_logits", "xw_plus_b", "zero_fraction",
]  # fmt: skip

relu = unary("Relu", lambda x: np.maximum(x, 0), REAL)
relu6 = unary("Relu6", lambda x: np.clip(x, 0, 6), REAL)
elu = unary("Elu", lambda x: np.where(x > 0, x, np.expm1(x)), FLOAT)
selu = unary("Selu", lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)), FLOAT)
swish = unary("Swish", lambda x: x * logistic(x), FLOAT)
softplus = unary("Softplus", log_one_plus_exp, FLOAT)
softsign = unary("Softsign", lambda x: x / (1 + np.abs(x)), FLOAT)


def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    return elementwise("LeakyRelu", lambda x, alpha: np.where(x > 0, x, x * alpha), [features, alpha], FLOAT, name)


def _softmax(x: Any, axis: int) -> Any:
    weights = np.exp(x - largest(x, (axis,)))
    return weights / total(weights, (axis,))


def _log_softmax(x: Any, axis: int) -> Any:
    shifted = x - largest(x, (axis,))
    return shifted - np.log(total(np.exp(shifted), (axis,)))


def _scores(logits: Any, axis: Any, dim: Any) -> tuple[Tensor, int]:
    """The logits, and the axis of their classes."""
    x = as_tensor(logits, None, FLOAT)
    return x, one_axis(either_name(axis, dim), x.static, default=-1)


def softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    x, axis = _scores(logits, axis, dim)
    return apply("Softmax", lambda x: _softmax(x, axis), [x], x.static, name)


def log_softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    x, axis = _scores(logits, axis, dim)
    return apply("LogSoftmax", lambda x: _log_softmax(x, axis), [x], x.static, name)


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """Zero each element with probability `rate`, or 1 - `keep_prob`, and scale the rest up to keep the mean."""
    if (keep_prob is None) == (rate is None):
        raise ValueError("pass either keep_prob or rate")
    x, keep = alike([x, 1 - rate if keep_prob is None else keep_prob], FLOAT)

    def compute(x: Any, keep: Any, noise: Any) -> Any:
        keep = require(keep, (keep > 0) & (keep <= 1), "keep_prob must lie in (0, 1], and rate in [0, 1)")
        return np.where(noise < keep, x / keep, 0)

    noise = ops.random_uniform(ops.shape(x) if noise_shape is None else noise_shape, dtype=x.dtype, seed=seed)
    return apply("Dropout", compute, [x, keep, noise], x.static, name or "dropout")


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    """Add a vector along the last axis, whose length it must have."""
    check_format(data_format)

    def rule(x: Static, bias: Static) -> Static:
        lengths = [shapes.length_of(x, -1), *shapes.with_rank(bias, 1, "the bias")]
        role = f"the last length of {shapes.show(x)} and the length of the bias"
        return shapes.splice(x, -1, shapes.common_length(lengths, role))

    return apply("BiasAdd", np.add, alike([value, bias], NUMBER), rule, name)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    return bias_add(ops.matmul(x, weights), biases, name=name or "xw_plus_b")


def embedding_lookup(params: Any, ids: Any, *, name: str | None = None) -> Tensor:
    return ops.gather(params, ids, name=name or "embedding_lookup")


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> TopK:
    """The `k` largest elements of each row, largest first, and their positions."""
    x, count = as_tensor(input, None, REAL), amount(k, "k")

    def compute(x: Any, count: int) -> Any:
        if not 0 <= count <= x.shape[-1]:
            raise ValueError(f"cannot take the top {count} of {x.shape[-1]} elements")
        places = ordering(x, -1, "DESCENDING")[..., :count]
        return np.take_along_axis(x, places, -1), places

    shape = shapes.splice(x.static, -1, known(count))
    op = Operation("TopKV2", [x, count], [(x.dtype, shape), (dtypes.int32, shape)], compute, deciding=1)
    return TopK(*op.place(name).outputs)


def _one_class_a_row(scores: Static, classes: Static) -> Static:
    if not shapes.compatible(rows := shapes.splice(scores, -1), classes):
        clash = f"scores of shape {shapes.show(scores)} need classes of {shapes.show(rows)}, not {shapes.show(classes)}"
        raise ValueError(f"{clash}; tf.argmax turns one-hot labels into classes")
    return shapes.merge(rows, classes)


def _picked(scores: Any, classes: Any) -> Any:
    """Each row's score for its class."""
    return np.take_along_axis(scores, classes[..., None], -1)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether fewer than `k` classes score more than each row's target. It is false for a row that is not finite."""
    scores, classes = as_tensor(predictions, None, FLOAT), as_tensor(targets, None, INTEGER)

    def compute(scores: Any, classes: Any, count: Any) -> Any:
        valid = (classes >= 0) & (classes < scores.shape[1])
        better = (scores > _picked(scores, np.where(valid, classes, 0))).sum(1)
        return (better < count) & valid & np.isfinite(scores).all(1)

    def rule(scores: Static, classes: Static, count: Static) -> Static:
        return _one_class_a_row(shapes.with_rank(scores, 2, "predictions"), classes)

    return apply("InTopKV2", compute, [scores, classes, amount(k, "k")], rule, name, dtype=dtypes.bool)


def moments(
    x: Any, axes: Any, shift: Any = None, name: str | None = None, keep_dims: bool = False, keepdims: Any = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    x, kept, name = as_tensor(x, None, FLOAT), either_name(keep_dims, keepdims), name or "moments"
    average = reduce("Mean", mean, x, axes, kept, f"{name}/mean")
    return average, reduce("Variance", variance, x, axes, kept, f"{name}/variance")


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    def compute(x: Any, mean: Any, variance: Any, offset: Any, scale: Any, epsilon: Any) -> Any:
        return (x - mean) * (scale / np.sqrt(variance + epsilon)) + offset

    values = [x, mean, variance, either_name(0, offset), either_name(1, scale), variance_epsilon]
    return elementwise("BatchNorm", compute, values, FLOAT, name or "batchnorm")


def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    def compute(x: Any) -> Any:
        squares = np.pad(x * x, [(0, 0)] * (x.ndim - 1) + [(depth_radius, depth_radius)])
        return x / (bias + alpha * sliding_window_view(squares, 2 * depth_radius + 1, -1).sum(-1)) ** beta

    return elementwise("LRN", compute, [input], FLOAT, name)


lrn = local_response_normalization


def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    axis = fixed(either_name(axis, dim), "axis")

    def compute(x: Any) -> Any:
        return x / np.sqrt(np.maximum(total(x * x, axes_of(axis, x.ndim)), epsilon))

    return elementwise("L2Normalize", compute, [x], FLOAT, name or "l2_normalize")


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    return apply("L2Loss", lambda x: np.sum(x * x) / 2, [as_tensor(t, None, FLOAT)], (), name)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    return apply("ZeroFraction", lambda x: np.mean(x == 0), [as_tensor(value)], (), name, dtype=dtypes.float32)


def softmax_cross_entropy_with_logits(
    *, labels: Any, logits: Any, dim: Any = None, name: str | None = None, axis: Any = None
) -> Tensor:
    """The arguments go by name, because TensorFlow has changed their order."""
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, name, dim)


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: Any = None, name: str | None = None, dim: Any = None
) -> Tensor:
    (scores, axis), truth = _scores(logits, axis, dim), as_tensor(labels, None, REAL)

    def rule(scores: Static, truth: Static) -> Static:
        if not shapes.compatible(scores, truth):  # numbers of classes would broadcast, and pass for probabilities
            clash = f"logits of shape {shapes.show(scores)} need labels of that shape, not {shapes.show(truth)}"
            raise ValueError(f"{clash}; tf.one_hot turns classes into such labels")
        return shapes.splice(shapes.merge(scores, truth), axis)

    def compute(scores: Any, truth: Any) -> Any:
        return -np.sum(truth.astype(scores.dtype) * _log_softmax(scores, axis), axis)

    return apply("SoftmaxCrossEntropyWithLogits", compute, [scores, truth], rule, name)


def sparse_softmax_cross_entropy_with_logits(*, labels: Any, logits: Any, name: str | None = None) -> Tensor:
    scores, classes = as_tensor(logits, None, FLOAT), as_tensor(labels, None, INTEGER)

    def compute(scores: Any, classes: Any) -> Any:
        return -_picked(_log_softmax(scores, -1), require_below(classes, scores.shape[-1], "labels"))[..., 0]

    return apply("SparseSoftmaxCrossEntropyWithLogits", compute, [scores, classes], _one_class_a_row, name)


def weighted_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, pos_weight: Any = None, name: str | None = None, targets: Any = None
) -> Tensor:
    """The logistic loss, with positive labels counting `pos_weight` times."""

    def rule(scores: Static, truth: Static, weight: Static) -> Static:
        return shapes.broadcast(shapes.merge(scores, truth, role="logits and labels"), weight)

    def compute(scores: Any, truth: Any, weight: Any) -> Any:
        tail = np.log1p(np.exp(-np.abs(scores)))
        return (1 - truth) * (np.maximum(scores, 0) + tail) + weight * truth * (np.maximum(-scores, 0) + tail)

    inputs = alike([logits, either_name(labels, targets), pos_weight], FLOAT)
    return apply("LogisticLoss", compute, inputs, rule, name or "logistic_loss")


def sigmoid_cross_entropy_with_logits(*, labels: Any, logits: Any, name: str | None = None) -> Tensor:
    return weighted_cross_entropy_with_logits(labels, logits, 1, name)


name_functions(globals())
__getattr__ = missing("nn.")
