"""The operations of `tf.image`, on an image of [height, width, channels] or on a batch of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, ops, shapes
from jitgraph.graph.building import amount, apply, as_tensor, known, known_shape, vector
from jitgraph.graph.dtypes import REAL, DType, as_dtype
from jitgraph.graph.ops.elementwise import saturated
from jitgraph.graph.shapes import Rule, Static
from jitgraph.graph.tensors import Compute, Tensor

__all__ = [
    "ResizeMethod", "adjust_brightness", "adjust_contrast", "central_crop", "convert_image_dtype",
    "crop_to_bounding_box", "grayscale_to_rgb", "pad_to_bounding_box", "per_image_standardization",
    "per_image_whitening", "random_brightness", "random_contrast", "random_flip_left_right", "random_flip_up_down",
    "resize_image_with_crop_or_pad", "resize_images", "resize_with_crop_or_pad", "rgb_to_grayscale",
    "transpose_image",
]  # fmt: skip


def _image_shape(shape: Static) -> Static:
    if shape is not None and len(shape) not in (3, 4):
        remedy = "give a grey image its channel with image[..., None]"
        raise ValueError(f"expected [height, width, channels] or a batch of those, not {shapes.show(shape)}; {remedy}")
    return shape


def _image(value: Any) -> Tensor:
    x = as_tensor(value, None, REAL)
    if _image_shape(x.static) is None:  # then each run must check the rank
        return apply("CheckImage", lambda x: x, [x], _image_shape, None)
    return x


def _channels(before: int, after: int) -> Rule:
    def rule(shape: Static) -> Static:
        if shapes.length_of(shape, -1) not in (before, None):
            raise ValueError(f"expected {before} channel(s) on the last axis, but the shape is {shapes.show(shape)}")
        return shapes.splice(shape, -1, after)

    return rule


def _sized(shape: Static, size: Static) -> Static:
    return shape and (*shape[:-3], *shapes.with_rank(size, 2, "height and width"), shape[-1])


def _framed(x: Any, top: int, left: int, height: int, width: int) -> Any:
    """The part of the plane that a box covers, with zeros outside the image."""
    x = x[..., max(top, 0) : top + height, max(left, 0) : left + width, :]
    before = (max(-top, 0), max(-left, 0))
    margins = [(before[axis], length - before[axis] - x.shape[axis - 3]) for axis, length in enumerate([height, width])]
    return np.pad(x, [(0, 0)] * (x.ndim - 3) + margins + [(0, 0)])


def _reframe(type: str, compute: Compute, image: Any, numbers: Sequence[Any]) -> Tensor:
    """An operation that takes `numbers`, of which the last two are the new height and width."""
    x, deciding = _image(image), [amount(number, "each offset and length") for number in numbers]
    shape = _sized(x.static, shapes.as_static([known(length) for length in deciding[-2:]]))
    return apply(type, compute, [x], shape, None, deciding=deciding)


def resize_image_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """The middle of the image, cropped or padded with zeros to the target size."""

    def compute(x: Any, height: int, width: int) -> Any:
        return _framed(x, int((x.shape[-3] - height) / 2), int((x.shape[-2] - width) / 2), height, width)

    return _reframe("CropOrPad", compute, image, [target_height, target_width])


resize_with_crop_or_pad = resize_image_with_crop_or_pad


def _check_box(inner: Sequence[int], top: int, left: int, outer: Sequence[int]) -> None:
    if min(top, left) < 0 or top + inner[0] > outer[0] or left + inner[1] > outer[1]:
        raise ValueError(f"a box of {tuple(inner)} at {(top, left)} does not lie inside one of {tuple(outer)}")


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    def compute(x: Any, top: int, left: int, *size: int) -> Any:
        _check_box(size, top, left, x.shape[-3:-1])
        return _framed(x, top, left, *size)

    return _reframe("CropToBox", compute, image, [offset_height, offset_width, target_height, target_width])


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    def compute(x: Any, top: int, left: int, *size: int) -> Any:
        _check_box(x.shape[-3:-1], top, left, size)
        return _framed(x, -top, -left, *size)

    return _reframe("PadToBox", compute, image, [offset_height, offset_width, target_height, target_width])


def central_crop(image: Any, central_fraction: float) -> Tensor:
    x = _image(image)
    if not 0 < central_fraction <= 1:
        raise ValueError(f"central_fraction must lie in (0, 1], not {central_fraction}")

    def margin(length: int) -> int:
        return int((length - length * central_fraction) / 2)

    def compute(x: Any) -> Any:
        height, width = x.shape[-3:-1]
        return x[..., margin(height) : height - margin(height), margin(width) : width - margin(width), :]

    size = x.static and tuple([length and length - 2 * margin(length) for length in x.static[-3:-1]])
    return apply("CentralCrop", compute, [x], _sized(x.static, size), None)


def transpose_image(image: Any) -> Tensor:
    x = _image(image)
    shape = _sized(x.static, x.static and (x.static[-2], x.static[-3]))
    return apply("Transpose", lambda x: np.swapaxes(x, -3, -2), [x], shape, None)


class ResizeMethod:
    BILINEAR, NEAREST_NEIGHBOR = 0, 1


def _resampled(x: Any, axis: int, length: int, method: int, align_corners: bool) -> Any:
    spare = align_corners and length > 1
    places = np.arange(length, dtype=np.float32) * np.float32((x.shape[axis] - spare) / (length - spare))
    is_rounded = method == ResizeMethod.NEAREST_NEIGHBOR and align_corners
    below = np.floor(places + 0.5 * is_rounded)
    first, second = (np.take(x, np.minimum(below + step, x.shape[axis] - 1).astype(int), axis) for step in (0, 1))
    if method == ResizeMethod.NEAREST_NEIGHBOR:
        return first
    first, second = first.astype(np.float32), second.astype(np.float32)
    return first + (second - first) * (places - below).reshape(-1, *[1] * (-1 - axis))


def resize_images(
    images: Any, size: Any, method: int = ResizeMethod.BILINEAR, align_corners: bool = False, *, name: str | None = None
) -> Tensor:
    """TensorFlow 1's resize, which lines up the corners of pixels and not their centres. Bilinear gives float32."""
    x, lengths = _image(images), vector(size, "size, which is [height, width],")
    if method not in (ResizeMethod.BILINEAR, ResizeMethod.NEAREST_NEIGHBOR):
        raise ValueError("method must be ResizeMethod.BILINEAR or NEAREST_NEIGHBOR; jitgraph.image.resize has others")

    def compute(x: Any, size: list[int]) -> Any:
        if len(size) != 2 or min(size) < 1:
            raise ValueError(f"size must be a positive height and width, not {size}")
        return _resampled(_resampled(x, -3, size[0], method, align_corners), -2, size[1], method, align_corners)

    dtype = dtypes.float32 if method == ResizeMethod.BILINEAR else x.dtype
    return apply("Resize", compute, [x], _sized(x.static, known_shape(lengths)), name, dtype=dtype, deciding=[lengths])


def per_image_standardization(image: Any) -> Tensor:
    """Each image with mean 0 and variance 1, as float32."""

    def compute(x: Any) -> Any:
        x, axes = x.astype(np.float32), (-3, -2, -1)
        floor = 1 / math.sqrt(math.prod(x.shape[-3:]))  # keeps a uniform image from dividing by zero
        return (x - x.mean(axes, keepdims=True)) / np.maximum(x.std(axes, keepdims=True), floor)

    x = _image(image)
    return apply("Standardize", compute, [x], x.static, "per_image_standardization", dtype=dtypes.float32)


per_image_whitening = per_image_standardization


def _converted(x: Any, target: DType) -> Any:
    """Floats span [0, 1], and integers [0, their maximum]."""
    source = as_dtype(x.dtype)
    if source.is_floating and target.is_floating:
        return x.astype(target.dtype)
    # float16 cannot hold the maximum of a wide integer, nor its reciprocal.
    if source.is_floating:
        return saturated(x.astype(np.promote_types(x.dtype, np.float32)) * (target.max + 0.5), target)
    if target.is_floating:
        return (x.astype(np.promote_types(target.dtype, np.float32)) * (1 / source.max)).astype(target.dtype)
    if source.max > target.max:
        return (x // ((source.max + 1) // (target.max + 1))).astype(target.dtype)
    return x.astype(target.dtype) * ((target.max + 1) // (source.max + 1))


def convert_image_dtype(image: Any, dtype: Any, saturate: bool = True, name: str | None = None) -> Tensor:
    """Change the dtype and rescale. Floats outside [0, 1] always saturate."""
    x, target = as_tensor(image, None, REAL), as_dtype(dtype)
    if target.kind not in REAL:
        raise TypeError(f"an image holds integers or floats, not {target.name}; use tf.cast or a comparison")
    return apply("ConvertImage", lambda x: _converted(x, target), [x], x.static, name, dtype=target)


def _in_floats(type: str, function: Compute, x: Tensor, numbers: Sequence[Any], shape: Static | Rule) -> Tensor:
    """Apply `function` to the image as floats, and convert back."""
    working = x.dtype if x.dtype.is_floating else dtypes.float32

    def compute(pixels: Any, *values: Any) -> Any:
        return _converted(function(_converted(pixels, working), *values), x.dtype)

    return apply(type, compute, [x, *[ops.cast(number, working) for number in numbers]], shape, None)


def rgb_to_grayscale(images: Any) -> Tensor:
    def weigh(x: Any) -> Any:
        return x @ np.array([[0.2989], [0.587], [0.114]], x.dtype)

    return _in_floats("RGBToGrayscale", weigh, as_tensor(images, None, REAL), [], _channels(3, 1))


def grayscale_to_rgb(images: Any) -> Tensor:
    x = as_tensor(images, None, REAL)
    return apply("GrayscaleToRGB", lambda x: np.repeat(x, 3, -1), [x], _channels(1, 3), None)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    x = as_tensor(image, None, REAL)
    return _in_floats("AdjustBrightness", np.add, x, [delta], x.static)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    def stretch(x: Any, factor: Any) -> Any:
        mean = x.mean((-3, -2), keepdims=True)
        return (x - mean) * factor + mean

    x = _image(images)
    return _in_floats("AdjustContrast", stretch, x, [contrast_factor], x.static)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    return adjust_brightness(image, ops.random_uniform([], -max_delta, max_delta, seed=seed))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_contrast(image, ops.random_uniform([], lower, upper, seed=seed))


def _random_flip(image: Any, axis: int, seed: int | None) -> Tensor:
    def compute(x: Any, draws: Any) -> Any:
        return np.where(draws[..., None, None, None] < 0.5, np.flip(x, axis), x)

    x = _image(image)
    return apply("RandomFlip", compute, [x, ops.random_uniform(ops.shape(x)[:-3], seed=seed)], x.static, None)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    return _random_flip(image, -2, seed)


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    return _random_flip(image, -3, seed)
