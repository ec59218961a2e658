"""Resizing, with Pillow's conventions: pixels are squares, and a filter widens by the factor that it shrinks by.

Each axis is one pass, in which an output line is a weighted sum of a window of input lines. The windows' starts and
weights depend on shapes alone, so they are worked out when planning.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jitgraph.image.geometry import pad
from jitgraph.image.pixels import (
    Color,
    Pair,
    along,
    choose,
    image_axes,
    image_size,
    peak,
    restore,
    size_pair,
    transform,
    weighted,
    working_type,
)


class _Filter(NamedTuple):
    weight: Callable[[np.ndarray], np.ndarray]
    """Of a sample, given its distance, which is less than `radius`."""
    radius: int


def _triangle(distance: np.ndarray) -> np.ndarray:
    return 1 - distance


def _catmull_rom(distance: np.ndarray) -> np.ndarray:
    near = (1.5 * distance - 2.5) * distance * distance + 1
    return np.where(distance < 1, near, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2)


def _lanczos(distance: np.ndarray) -> np.ndarray:
    return np.sinc(distance) * np.sinc(distance / 3)


_FILTERS = {"bilinear": _Filter(_triangle, 1), "bicubic": _Filter(_catmull_rom, 2), "lanczos": _Filter(_lanczos, 3)}
_MANY_TAPS = 10
"""Below this, each number of taps is a kernel of its own. So the numbers are even, and the same for both passes."""


@transform
def resize(img: np.ndarray, size: Pair, method: str = "bilinear") -> np.ndarray:
    """The image at (height, width), antialiased, as Pillow's `Image.resize` gives it to within one level.

    `method` is nearest, bilinear, bicubic or lanczos. Channels are resized independently.
    """
    choose("method", method, ("nearest", *_FILTERS))
    height, width = size_pair(size, "size")
    old_height, old_width = image_size(img)
    if not (old_height and old_width):
        raise ValueError(f"cannot resize an image of shape {img.shape}, which has no pixels")
    passes = [(axis, length) for axis, length in zip(image_axes(img), (height, width)) if length != img.shape[axis]]
    if method == "nearest":
        result = img.copy()
        for axis, length in passes:
            result = result[along(axis, _nearest_lines(img.shape[axis], length))]
        return result

    # Pillow saturates between its passes, so where a filter can overshoot, their order is part of the result.
    overshoots = method != "bilinear" and img.dtype.kind != "f"
    if overshoots and old_height - height <= max(0, 2 * (old_width - width)):
        passes.reverse()
    kernel = _FILTERS[method]
    counts = [2 * math.ceil(kernel.radius * max(img.shape[axis] / length, 1)) for axis, length in passes]
    values = img.astype(working_type(img.dtype))
    for position, ((axis, length), count) in enumerate(zip(passes, counts)):
        if position and overshoots:
            values = np.clip(values, 0, peak(img.dtype))
        taps = max(count, min(max(counts), _MANY_TAPS))
        values = _resample(values, axis, length, kernel, taps, is_finite=img.dtype.kind != "f")
    return restore(values, img.dtype)


def _nearest_lines(old: int, new: int) -> np.ndarray:
    # Pillow steps along by repeated addition, and its rounding decides which line a tie goes to.
    step = old / new
    return np.cumsum(np.where(np.arange(new) == 0, step / 2, step)).astype(np.int32)


def _resample(values: np.ndarray, axis: int, new: int, kernel: _Filter, taps: int, is_finite: bool) -> np.ndarray:
    """One pass. Of each window of `taps` lines, those beyond the filter's reach weigh nothing."""
    old = values.shape[axis]
    stretch, taps = max(old / new, 1), min(taps, old)
    centers = (np.arange(new) + 0.5) * (old / new) - 0.5
    starts = np.clip(np.floor(centers - kernel.radius * stretch) + 1, 0, old - taps)
    distances = np.abs(starts - centers + np.arange(taps)[:, None]) / stretch
    weights = np.where(distances < kernel.radius, kernel.weight(distances), 0)
    weights = (weights / weights.sum(axis=0)).astype(values.dtype)
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - axis - 1))
    windows = np.moveaxis(sliding_window_view(values, taps, axis)[along(axis, starts.astype(np.int32))], -1, axis)
    return weighted(windows, weights, is_finite).sum(axis=axis)


@transform
def letterbox(img: np.ndarray, size: Pair, method: str = "bilinear", fill: Color = 0) -> np.ndarray:
    """The image resized to fit (height, width) with its proportions kept, and centred, as Pillow's `ImageOps.pad`."""
    height, width = size_pair(size, "size")
    old_height, old_width = image_size(img)
    rows, columns = height, width
    if old_width * height > width * old_height:
        rows = max(round(old_height / old_width * width), 1)
    elif old_height:
        columns = max(round(old_width / old_height * height), 1)
    top, left = round((height - rows) / 2), round((width - columns) / 2)
    margins = (top, height - rows - top), (left, width - columns - left)
    return pad(resize(img, (rows, columns), method), margins, fill=fill)
