"""Warps, with OpenCV's conventions: a matrix maps the input's (x, y) to the output's, and pixel centres are whole."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from jitgraph.image.geometry import pad
from jitgraph.image.pixels import (
    Color,
    Pair,
    along,
    choose,
    image_axes,
    image_size,
    restore,
    size_pair,
    transform,
    working_type,
)


@transform
def warp_affine(
    img: np.ndarray, matrix: ArrayLike, size: Pair | None = None, method: str = "bilinear", fill: Color = 0
) -> np.ndarray:
    """`cv2.warpAffine` with a 2x3 matrix. `size` is (height, width); `method` is nearest or bilinear."""
    forward = _matrix(matrix, (2, 3))
    inverse = np.linalg.inv(np.concatenate([forward, np.array([[0.0, 0.0, 1.0]])]))
    x, y = [_linear(row, img, size) for row in (inverse[0], inverse[1])]
    return _sample(img, x, y, method, fill)


@transform
def warp_perspective(
    img: np.ndarray, matrix: ArrayLike, size: Pair | None = None, method: str = "bilinear", fill: Color = 0
) -> np.ndarray:
    """`cv2.warpPerspective` with a 3x3 matrix. `size` is (height, width); `method` is nearest or bilinear."""
    inverse = np.linalg.inv(_matrix(matrix, (3, 3)))
    x, y, depth = [_linear(row, img, size) for row in inverse]
    with np.errstate(divide="ignore", invalid="ignore"):  # the horizon lies outside every image, and is filled
        return _sample(img, x / depth, y / depth, method, fill)


@transform
def rotate(
    img: np.ndarray, degrees: float, method: str = "bilinear", fill: Color = 0, expand: bool = False
) -> np.ndarray:
    """Turn anticlockwise about the centre, as `scipy.ndimage.rotate`. With `expand` no corner is cut off."""
    height, width = size = image_size(img)
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    if expand:
        size = int(height * abs(cosine) + width * abs(sine) + 0.5), int(width * abs(cosine) + height * abs(sine) + 0.5)
    middle_y, middle_x = (size[0] - 1) / 2, (size[1] - 1) / 2
    x = _linear(np.array([cosine, -sine, (width - 1) / 2 - cosine * middle_x + sine * middle_y]), img, size)
    y = _linear(np.array([sine, cosine, (height - 1) / 2 - sine * middle_x - cosine * middle_y]), img, size)
    return _sample(img, x, y, method, fill)


def _matrix(matrix: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    values = np.asarray(matrix, np.float64)
    if values.shape != shape:
        raise ValueError(f"the matrix must have shape {shape}, not {values.shape}")
    return values


def _linear(coefficients: np.ndarray, img: np.ndarray, size: Pair | None) -> np.ndarray:
    """`a * x + b * y + c` at each pixel of the output."""
    height, width = image_size(img) if size is None else size_pair(size, "size")
    dtype = np.float64 if img.dtype.itemsize == 8 else np.float32
    a, b, c = coefficients.astype(dtype)
    return a * np.arange(width, dtype=dtype) + (b * np.arange(height, dtype=dtype)[:, None] + c)


def _sample(img: np.ndarray, x: np.ndarray, y: np.ndarray, method: str, fill: Color) -> np.ndarray:
    """The image at these coordinates. A frame of `fill` round it stands for everything outside."""
    choose("method", method, ("nearest", "bilinear"))
    height, width = image_size(img)
    framed = pad(img, 1, fill=fill)
    # Unlike `clip`, these turn NaN into a number.
    x, y = np.fmin(np.fmax(x + 1, 0), width + 1), np.fmin(np.fmax(y + 1, 0), height + 1)

    def at(row: np.ndarray, column: np.ndarray) -> np.ndarray:
        return framed[(*along(image_axes(img)[0], row.astype(np.int32)), column.astype(np.int32))]

    if method == "nearest":
        return at(np.rint(y), np.rint(x))

    def between(first: np.ndarray, second: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        first, second = first.astype(working_type(img.dtype)), second.astype(working_type(img.dtype))
        return first + (second - first) * (fraction if img.ndim == 2 else fraction[..., None])

    left, top = np.floor(x), np.floor(y)
    upper, lower = [between(at(row, left), at(row, np.ceil(x)), x - left) for row in (top, np.ceil(y))]
    return restore(between(upper, lower, y - top), img.dtype)
