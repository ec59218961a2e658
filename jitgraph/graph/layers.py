"""`tf.layers`: an operation together with its variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitgraph.graph import initializers, nn, ops, shapes
from jitgraph.graph.building import as_tensor, is_symbolic
from jitgraph.graph.control_flow import cond
from jitgraph.graph.convolution import spatial
from jitgraph.graph.dtypes import FLOAT
from jitgraph.graph.missing import missing
from jitgraph.graph.scopes import get_variable, variable_scope
from jitgraph.graph.tensors import Tensor
from jitgraph.graph.variables import Variable

__all__ = ["average_pooling2d", "conv2d", "dense", "dropout", "flatten", "max_pooling2d"]


def _weighted(
    default_name: str,
    product: Callable[[Tensor, Variable], Tensor],
    inputs: Any,
    window: tuple[int, ...],
    width: int,
    activation: Callable[[Tensor], Tensor] | None = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = initializers.zeros,
    kernel_regularizer: Any = None,
    bias_regularizer: Any = None,
    *,
    trainable: bool = True,
    name: str | None = None,
    reuse: Any = None,
) -> Tensor:
    x = as_tensor(inputs, None, FLOAT)  # an integer kernel would start as zeros
    if (channels := shapes.length_of(x.static, -1)) is None:
        raise ValueError(f"a layer needs to know the last length of {x!r}; declare it, or use set_shape")
    if not (activation is None or callable(activation)):
        raise TypeError(f"activation must be a function, such as tf.nn.relu, not {activation!r}")
    with variable_scope(name or (default_name if reuse else None), default_name, reuse=reuse):
        shape = [*window, channels, width]
        y = product(x, get_variable("kernel", shape, x.dtype, kernel_initializer, kernel_regularizer, trainable))
        if use_bias:
            y = nn.bias_add(y, get_variable("bias", [width], x.dtype, bias_initializer, bias_regularizer, trainable))
        return y if activation is None else activation(y)


def dense(inputs: Any, units: int, *args: Any, **options: Any) -> Tensor:
    """`activation(inputs @ kernel + bias)`."""
    return _weighted("dense", ops.matmul, inputs, (), units, *args, **options)


def conv2d(
    inputs: Any,
    filters: int,
    kernel_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Any = 1,
    **options: Any,
) -> Tensor:
    def product(x: Tensor, kernel: Variable) -> Tensor:
        return nn.conv2d(x, kernel, strides, padding.upper(), data_format=data_format, dilations=dilation_rate)

    return _weighted("conv2d", product, inputs, spatial(kernel_size, "kernel_size"), filters, **options)


def max_pooling2d(
    inputs: Any, pool_size: Any, strides: Any, padding: str = "valid", data_format: Any = None, name: Any = None
) -> Tensor:
    return nn.max_pool(inputs, pool_size, strides, padding.upper(), data_format, name)


def average_pooling2d(
    inputs: Any, pool_size: Any, strides: Any, padding: str = "valid", data_format: Any = None, name: Any = None
) -> Tensor:
    return nn.avg_pool(inputs, pool_size, strides, padding.upper(), data_format, name)


def flatten(inputs: Any, name: str | None = None) -> Tensor:
    """All axes but the first as one."""
    x = as_tensor(inputs)
    width = shapes.size(x.static and x.static[1:])
    return ops.reshape(x, [ops.shape(x)[0], -1 if width is None else width], name or "flatten")


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: str | None = None,
) -> Tensor:
    def drop() -> Tensor:
        return nn.dropout(inputs, None, noise_shape, seed, name, rate)

    if is_symbolic(training):
        return cond(training, drop, lambda: inputs)
    return drop() if training else ops.identity(inputs, name)  # a `cond` would split the run


__getattr__ = missing("layers.")
