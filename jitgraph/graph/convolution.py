"""Convolution and pooling, as products and reductions of sliding windows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jitgraph.graph import ops, shapes
from jitgraph.graph.building import alike, apply, as_tensor, either_name, known_shape, vector
from jitgraph.graph.dtypes import FLOAT, REAL
from jitgraph.graph.ops.reductions import lowest
from jitgraph.graph.shapes import Lengths, Static
from jitgraph.graph.tensors import Tensor

Pair = tuple[int, int]


def check_format(data_format: str | None) -> None:
    if data_format not in (None, "NHWC", "NWC", "channels_last"):
        raise ValueError(f"the channels must come last, unlike in the data_format {data_format!r}; use tf.transpose")


def spatial(setting: Any, role: str, data_format: str | None = None) -> Pair:
    """A setting for height and width, from one number, two, or one for each of the four axes."""
    check_format(data_format)
    values = [int(value) for value in np.atleast_1d(1 if setting is None else setting)]
    if len(values) == 4 and values[0] == values[3] == 1:
        values = values[1:3]
    if len(values) not in (1, 2) or min(values) < 1:
        raise ValueError(f"{role} must be [1, height, width, 1] with positive numbers, not {setting}")
    return values[0], values[-1]


class Sliding(NamedTuple):
    """How a window moves over the height and width of a batch of images."""

    strides: Pair
    padding: Any
    dilations: Pair = (1, 1)

    def span(self, axis: int, taps: int) -> int:
        return (taps - 1) * self.dilations[axis] + 1

    def margins(self, axis: int, length: int, taps: int) -> Pair:
        if self.padding == "SAME":
            missing = max(self.span(axis, taps) - (length % self.strides[axis] or self.strides[axis]), 0)
            return missing // 2, missing - missing // 2
        return (0, 0) if self.padding == "VALID" else tuple(self.padding[axis + 1])

    def positions(self, axis: int, length: int | None, taps: int | None) -> int | None:
        if length is None or taps is None:
            return None
        room = length + sum(self.margins(axis, length, taps)) - self.span(axis, taps)
        if room < 0:
            raise ValueError(f"a window of {self.span(axis, taps)} does not fit a length of {length}")
        return room // self.strides[axis] + 1

    def shape(self, images: Static, window: Lengths, channels: int | None) -> Lengths:
        if self.padding not in ("SAME", "VALID") and np.shape(self.padding) != (4, 2):
            raise ValueError(f"padding must be 'SAME', 'VALID' or four pairs of widths, not {self.padding!r}")
        batch, *lengths, _ = shapes.with_rank(images, 4, "a batch of images")
        return (batch, *[self.positions(axis, lengths[axis], window[axis]) for axis in (0, 1)], channels)

    def windows(self, images: Any, window: Sequence[int], fill: Any = 0) -> Any:
        """A view with the axes: batch, row, column, channel, row in the window, column in the window."""
        margins = [self.margins(axis, images.shape[axis + 1], window[axis]) for axis in (0, 1)]
        padded = np.pad(images, [(0, 0), *margins, (0, 0)], constant_values=fill)
        view = sliding_window_view(padded, [self.span(axis, window[axis]) for axis in (0, 1)], (1, 2))
        return view[:, :: self.strides[0], :: self.strides[1], :, :: self.dilations[0], :: self.dilations[1]]


def _correlate(sliding: Sliding, images: Any, filters: Any) -> Any:
    height, width, channels, count = filters.shape
    windows = sliding.windows(images, (height, width))
    patches = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, height * width * channels)
    return (patches @ filters.reshape(-1, count)).reshape(*windows.shape[:3], count)


def _correlate_channels(sliding: Sliding, images: Any, filters: Any) -> Any:
    windows = sliding.windows(images, filters.shape[:2])
    summed = (windows[..., None, :, :] * filters.transpose(2, 3, 0, 1)).sum((-2, -1))
    return summed.reshape(*summed.shape[:3], filters.shape[2] * filters.shape[3])


def _convolution(type: str, sliding: Sliding, input: Any, filter: Any, name: str | None, depthwise: bool) -> Tensor:
    def rule(images: Static, filters: Static) -> Lengths:
        filters = shapes.with_rank(filters, 4, "the filter")
        shape = sliding.shape(images, filters, shapes.size(filters[2:]) if depthwise else filters[3])
        if images and not shapes.compatible(images[3:], filters[2:3]):
            raise ValueError(f"images of shape {shapes.show(images)} do not suit a filter of {shapes.show(filters)}")
        return shape

    compute = functools.partial(_correlate_channels if depthwise else _correlate, sliding)
    return apply(type, compute, alike([input, filter], REAL), rule, name)


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """Correlate [batch, height, width, in] with a filter of shape [height, width, in, out]."""
    sliding = Sliding(spatial(strides, "strides", data_format), padding, spatial(dilations, "dilations"))
    return _convolution("Conv2D", sliding, input, either_name(filter, filters), name, depthwise=False)


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: str, name: str | None = None) -> Tensor:
    return conv2d(value, filters, 1, padding, dilations=rate, name=name)


def conv1d(value: Any, filters: Any, stride: Any, padding: str, *, data_format: Any = None, name: Any = None) -> Tensor:
    """Correlate [batch, width, in] with a filter of shape [width, in, out]."""
    strides = spatial([1, np.max(stride)], "stride", data_format)
    return ops.squeeze(conv2d(ops.expand_dims(value, 1), ops.expand_dims(filters, 0), strides, padding), 1, name)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Correlate each channel with its own filters, of shape [height, width, in, multiplier]."""
    sliding = Sliding(spatial(strides, "strides", data_format), padding, spatial(rate, "rate"))
    return _convolution("DepthwiseConv2dNative", sliding, input, filter, name or "depthwise", depthwise=True)


def conv2d_transpose(
    value: Any,
    filter: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The adjoint of the `conv2d` from `output_shape` to the shape of `value`."""
    forward, lengths = Sliding(spatial(strides, "strides", data_format), padding), vector(output_shape, "output_shape")

    def compute(x: Any, filters: Any, shape: list[int]) -> Any:
        convolved = forward.shape(tuple(shape), filters.shape, filters.shape[3])
        shapes.merge(x.shape, convolved, role="the input and the convolution of output_shape")
        (batch, height, width, channels), (down, across) = x.shape, forward.strides
        spaced = np.pad(x[:, :, None, :, None], [(0, 0), (0, 0), (0, down - 1), (0, 0), (0, across - 1), (0, 0)])
        spaced = spaced.reshape(batch, height * down, width * across, channels)
        margins = [
            (taps - 1 - forward.margins(axis, length, taps)[0], max(length + taps - spaced.shape[axis + 1], 0))
            for axis, (length, taps) in enumerate(zip(shape[1:3], filters.shape))
        ]
        padded = np.pad(spaced, [(0, 0), *margins, (0, 0)])
        padded = padded[:, : shape[1] + filters.shape[0] - 1, : shape[2] + filters.shape[1] - 1]
        return _correlate(Sliding((1, 1), "VALID"), padded, filters[::-1, ::-1].transpose(0, 1, 3, 2))

    inputs = alike([value, filter], FLOAT)
    name = name or "conv2d_transpose"
    return apply("Conv2DBackpropInput", compute, inputs, known_shape(lengths), name, deciding=[lengths])


def _largest(sliding: Sliding, images: Any, window: Pair) -> Any:
    return sliding.windows(images, window, lowest(images.dtype)).max((-2, -1))


def _average(sliding: Sliding, images: Any, window: Pair) -> Any:
    inside = np.ones((1, *images.shape[1:3], 1), images.dtype)  # padding does not count
    return sliding.windows(images, window).sum((-2, -1)) / sliding.windows(inside, window).sum((-2, -1))


def _pooling(type: str, pool: Callable[[Sliding, Any, Pair], Any], kinds: str) -> Callable[..., Tensor]:
    def pooling(
        value: Any = None,
        ksize: Any = None,
        strides: Any = None,
        padding: Any = None,
        data_format: str | None = "NHWC",
        name: str | None = None,
        input: Any = None,
    ) -> Tensor:
        images, window = as_tensor(either_name(value, input), None, kinds), spatial(ksize, "ksize", data_format)
        sliding = Sliding(spatial(strides, "strides"), padding)

        def rule(images: Static) -> Lengths:
            return sliding.shape(images, window, shapes.length_of(images, -1))

        return apply(type, lambda images: pool(sliding, images, window), [images], rule, name)

    return pooling


max_pool = _pooling("MaxPool", _largest, REAL)
avg_pool = _pooling("AvgPool", _average, FLOAT)
