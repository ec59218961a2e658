"""Adjusting, compositing and normalising levels. Floats run from 0 to 1, and are not clipped."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jitgraph.image.color import from_hsv, luma, to_hsv
from jitgraph.image.pixels import (
    Color,
    as_float,
    as_unit,
    channel_count,
    from_unit,
    image_axes,
    image_size,
    peak,
    restore,
    transform,
)


@transform
def brightness(img: np.ndarray, factor: float) -> np.ndarray:
    """Multiply every channel, as Pillow's `ImageEnhance.Brightness`: 0 is black, and 1 changes nothing."""
    return restore(as_float(img) * factor, img.dtype)


@transform
def contrast(img: np.ndarray, factor: float) -> np.ndarray:
    """Scale the distance from each image's mean grey, as Pillow's `ImageEnhance.Contrast`."""
    values = as_float(img)
    means = values.mean(axis=image_axes(img), keepdims=True)
    gray = means if channel_count(img) == 1 else luma(means)[..., None]
    gray = gray if img.dtype.kind == "f" else np.floor(gray + 0.5)
    return restore(gray + (values - gray) * factor, img.dtype)


@transform
def saturation(img: np.ndarray, factor: float) -> np.ndarray:
    """Scale the distance from each pixel's grey, as Pillow's `ImageEnhance.Color`."""
    values = as_float(img)
    gray = luma(values)[..., None]
    return restore(gray + (values - gray) * factor, img.dtype)


@transform
def hue(img: np.ndarray, turns: float) -> np.ndarray:
    """Add to the hue of scikit-image's HSV: a third of a turn makes red green."""
    sixths, purity, value = to_hsv(as_float(img))
    return restore(from_hsv(sixths + 6 * turns, purity, value), img.dtype)


def _not_negative(exponent: Any) -> Any:
    if isinstance(exponent, np.ndarray | np.generic):
        # A branch on data would break the trace. `choose` refuses an entry of 1 here, and fuses.
        try:
            return np.choose(~np.greater_equal(exponent, 0), [exponent])
        except ValueError:
            pass
    elif exponent >= 0:
        return exponent
    raise ValueError(f"the exponent must not be negative, but is {exponent}")


@transform
def gamma(img: np.ndarray, exponent: float) -> np.ndarray:
    """Raise levels from 0 to 1 to a power, as `skimage.exposure.adjust_gamma`. Negative floats count as 0."""
    exponent = _not_negative(exponent)
    unit = as_unit(img)
    return from_unit((np.maximum(unit, 0) if img.dtype.kind == "f" else unit) ** exponent, img.dtype)


@transform
def lookup(img: np.ndarray, table: ArrayLike) -> np.ndarray:
    """Replace each level by its entry in `table`, as `cv2.LUT`. The result has the table's dtype.

    The table has a row for every level of an integer image; floats take the nearest of rows spread from 0 to 1. A
    column for each channel gives each its own table, and several columns for a grey image make a colour map.
    """
    entries, channels = np.asarray(table), channel_count(img)
    if entries.ndim not in (1, 2) or entries.size == 0 or (entries.ndim == 2 and channels not in (1, entries.shape[1])):
        raise ValueError(f"an image of shape {img.shape} cannot use a table of shape {entries.shape}")
    if img.dtype.kind == "f":
        last = len(entries) - 1
        img = np.fmin(np.fmax(as_float(img) * last + 0.5, 0), last).astype(np.int32)
    elif len(entries) != peak(img.dtype) + 1:
        raise ValueError(f"a table for {img.dtype} must have {peak(img.dtype) + 1} rows, not {len(entries)}")
    if entries.ndim == 1 or img.ndim == 2:
        return entries[img]
    return entries[img[..., 0]] if channels == 1 else entries[img, np.arange(channels)]


@transform
def equalize(img: np.ndarray) -> np.ndarray:
    """Flatten the histogram of each channel of each image, as `cv2.equalizeHist`. Floats count as 16-bit levels."""
    height, width = image_size(img)
    levels = from_unit(np.fmax(as_float(img), 0), np.dtype(np.uint16)) if img.dtype.kind == "f" else img
    bins = peak(levels.dtype) + 1
    # Each plane has its own range of bins, so that one count serves them all.
    planes = [1 if axis in image_axes(img) else length for axis, length in enumerate(img.shape)]
    count = math.prod(planes)
    slots = levels if count == 1 else levels + (np.arange(count, dtype=np.int32) * bins).reshape(planes)
    histogram = np.zeros(count * bins, np.int64)
    np.add.at(histogram, slots, 1)
    below = histogram.reshape(count, bins).cumsum(axis=1)
    darkest = np.where(below > 0, below, height * width).min(axis=1, keepdims=True)
    others = height * width - darkest
    shares = np.where(others > 0, (below - darkest) / np.maximum(others, 1), np.arange(bins) / (bins - 1))
    return from_unit(shares, img.dtype).ravel()[slots]


@transform
def alpha_composite(top: np.ndarray, bottom: np.ndarray | Color) -> np.ndarray:
    """Lay `top`, whose last channel is its alpha, over an image or a colour, as Pillow's `Image.alpha_composite`.

    A `bottom` with as many channels as `top` has alpha too, and so has the result. Colours are not premultiplied.
    """
    front, colors, white = as_float(top), channel_count(top) - 1, peak(top.dtype)
    if colors not in (1, 3):
        raise ValueError(f"the top image must have 2 or 4 channels, the last being alpha, but has shape {top.shape}")
    if isinstance(bottom, str):
        raise TypeError(f"the bottom must be an image, or a colour such as (255, 255, 255), not {bottom!r}")
    is_image = isinstance(bottom, np.ndarray) and bottom.ndim > 1
    back = np.asarray(bottom)
    if is_image and (back.dtype != top.dtype or image_size(back) != image_size(top)):
        raise ValueError(
            f"the images must have one size and dtype, but are {top.dtype}{top.shape} and {back.dtype}{back.shape}"
        )
    back = (back[..., None] if back.ndim in (0, 2) else back).astype(front.dtype)
    if back.shape[-1] not in (1, colors, colors + 1):
        raise ValueError(f"the bottom must have {colors} or {colors + 1} channels, not {back.shape[-1]}")
    alpha = front[..., colors:] * (1 / white)
    if back.shape[-1] <= colors:
        result = restore(back + (front[..., :colors] - back) * alpha, top.dtype)
        return result[..., 0] if colors == 1 and result.ndim == 3 else result
    coverage = alpha + back[..., colors:] * (1 / white) * (1 - alpha)
    share = alpha / np.where(coverage == 0, 1, coverage)
    blend = back[..., :colors] + (front[..., :colors] - back[..., :colors]) * share
    return restore(np.concatenate([blend, coverage * white], axis=-1), top.dtype)


@transform
def normalize(img: np.ndarray, mean: ArrayLike = 0.0, std: ArrayLike = 1.0) -> np.ndarray:
    """`(img / white - mean) / std` as float32 CHW, or NCHW for a batch: the input of most networks."""
    values = as_float(img).astype(np.float32)
    center, spread = np.asarray(mean, np.float64), np.asarray(std, np.float64)
    if not {center.shape, spread.shape} <= {(), (1,), (channel_count(img),)}:
        raise ValueError(
            f"mean and std need one value, or one for each channel of an image of shape {img.shape}, "
            f"but have shapes {center.shape} and {spread.shape}"
        )
    values = values * (1 / (peak(img.dtype) * spread)).astype(np.float32) - (center / spread).astype(np.float32)
    return values[None] if img.ndim == 2 else np.moveaxis(values, -1, -3)
