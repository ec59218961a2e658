"""Neighbourhood filters over the two image axes. Channels, and the images of a batch, are filtered independently.

The linear filters mirror the image at its borders as SciPy's default mode does, repeating the edge pixel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from jitgraph.image.pixels import Pair, along, as_float, image_axes, listed, padded, restore, size_pair, transform

Sigma = float | Sequence[float]


def _windows(values: np.ndarray, axis: int, length: int, mode: str = "symmetric") -> np.ndarray:
    """The neighbours of each element along `axis`, as a new last axis. An even window reaches further back."""
    return sliding_window_view(padded(values, axis, length // 2, (length - 1) // 2, mode), length, axis)


def _neighbors(values: np.ndarray, axis: int) -> list[np.ndarray]:
    """The elements before, at and after each one along `axis`."""
    extended = padded(values, axis, 1, 1, "edge")
    return [extended[along(axis, slice(shift, shift + values.shape[axis]))] for shift in range(3)]


def _gaussian(values: np.ndarray, sigma: Sigma) -> np.ndarray:
    sigmas = listed(sigma, 2)
    if len(sigmas) != 2 or not all(0 <= width < np.inf for width in sigmas):
        raise ValueError(f"sigma must be a number that is not negative, or (rows, columns) of them, not {sigma}")
    for axis, width in zip(image_axes(values), sigmas):
        if radius := int(4 * width + 0.5):
            weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2)
            values = _windows(values, axis, 2 * radius + 1) @ (weights / weights.sum()).astype(values.dtype)
    return values


@transform
def gaussian_blur(img: np.ndarray, sigma: Sigma) -> np.ndarray:
    """`scipy.ndimage.gaussian_filter` with its defaults. `sigma` is one number, or (rows, columns)."""
    return restore(_gaussian(as_float(img).copy(), sigma), img.dtype)


@transform
def unsharp_mask(img: np.ndarray, sigma: Sigma = 1.0, amount: float = 1.0) -> np.ndarray:
    """`img + amount * (img - gaussian_blur(img, sigma))`, as `skimage.filters.unsharp_mask`."""
    values = as_float(img)
    return restore(values + amount * (values - _gaussian(values, sigma)), img.dtype)


@transform
def box_blur(img: np.ndarray, size: Pair = 3) -> np.ndarray:
    """The mean of a (height, width) neighbourhood, as `scipy.ndimage.uniform_filter`."""
    height, width = size_pair(size, "size")
    total = as_float(img)
    for axis, length in zip(image_axes(img), (height, width)):
        total = _windows(total, axis, length).sum(axis=-1)
    return restore(total * (1 / (height * width)), img.dtype)


@transform
def convolve(img: np.ndarray, kernel: ArrayLike) -> np.ndarray:
    """`scipy.ndimage.convolve` with a 2-D kernel. It is a true convolution: `cv2.filter2D` does not flip the kernel."""
    values = as_float(img)
    weights = np.asarray(kernel, values.dtype)
    if weights.ndim != 2 or weights.size == 0:
        raise ValueError(f"the kernel must have two axes and at least one weight, but has shape {weights.shape}")
    rows, columns = image_axes(img)
    for axis, length in zip((columns, rows), weights.shape[::-1]):
        values = padded(values, axis, (length - 1) // 2, length // 2, "symmetric")
    windows = sliding_window_view(values, weights.shape[1], columns)
    terms = [windows[along(rows, slice(i, i + img.shape[rows]))] @ row for i, row in enumerate(weights[::-1, ::-1])]
    return restore(sum(terms[1:], terms[0]), img.dtype)


@transform
def sobel_gradients(img: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The signed slopes (down, across) as floats: `scipy.ndimage.sobel` along each image axis."""

    def slope(axis: int, other: int) -> np.ndarray:
        before, _, after = _neighbors(as_float(img), axis)
        before, middle, after = _neighbors(after - before, other)
        return before + 2 * middle + after

    rows, columns = image_axes(img)
    return slope(rows, columns), slope(columns, rows)


@transform
def sobel(img: np.ndarray) -> np.ndarray:
    """The strength of edges: the length of `sobel_gradients`, in the image's dtype."""
    down, across = sobel_gradients(img)
    return restore(np.sqrt(down * down + across * across), img.dtype)


def _extreme(img: np.ndarray, size: Pair, pick: Callable[..., np.ndarray]) -> np.ndarray:
    for axis, length in zip(image_axes(img), size_pair(size, "size")):
        img = pick(_windows(img, axis, length, "edge"), axis=-1)
    return img


@transform
def erode(img: np.ndarray, size: Pair = 3) -> np.ndarray:
    """The least value in a (height, width) rectangle, as `cv2.erode`. Any dtype."""
    return _extreme(img, size, np.min)


@transform
def dilate(img: np.ndarray, size: Pair = 3) -> np.ndarray:
    """The greatest value in a (height, width) rectangle, as `cv2.dilate`. Any dtype."""
    return _extreme(img, size, np.max)


def _least(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.minimum(np.minimum(a, b), c)


def _middle(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _greatest(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(a, b), c)


@transform
def median3x3(img: np.ndarray) -> np.ndarray:
    """The median of each 3x3 neighbourhood, as `cv2.medianBlur`. Any dtype."""
    rows, columns = image_axes(img)
    # With each column of three sorted, only three of the nine values can still be the median.
    column = _neighbors(img, rows)
    lows, middles, highs = [_neighbors(rank(*column), columns) for rank in (_least, _middle, _greatest)]
    return _middle(_greatest(*lows), _middle(*middles), _least(*highs))
