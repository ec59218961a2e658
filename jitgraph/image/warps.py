"""Warps, with OpenCV's conventions: a matrix maps the input's (x, y) to the output's, and pixel centres are whole."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jitgraph.image.geometry import pad
from jitgraph.image.pixels import (
    Color,
    Pair,
    along,
    as_float,
    choose,
    fill_levels,
    image_axes,
    image_size,
    restore,
    size_pair,
    transform,
    weighted,
)


@transform
def warp_affine(
    img: np.ndarray, matrix: ArrayLike, size: Pair | None = None, method: str = "bilinear", fill: Color = 0
) -> np.ndarray:
    """`cv2.warpAffine` with a 2x3 matrix. `size` is (height, width); `method` is nearest or bilinear."""
    forward = _matrix(matrix, (2, 3))
    inverse = np.linalg.inv(forward[:, :2])
    x, y = [_linear((a, b, -(a * forward[0, 2] + b * forward[1, 2])), img, size) for a, b in inverse]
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


def _linear(coefficients: Iterable[Any], img: np.ndarray, size: Pair | None) -> np.ndarray:
    """`a * x + b * y + c` at each pixel of the output."""
    height, width = image_size(img) if size is None else size_pair(size, "size")
    dtype = np.float64 if img.dtype.itemsize == 8 else np.float32
    a, b, c = [coefficient.astype(dtype) for coefficient in coefficients]
    return a * np.arange(width, dtype=dtype) + (b * np.arange(height, dtype=dtype)[:, None] + c)


def _sample(img: np.ndarray, x: np.ndarray, y: np.ndarray, method: str, fill: Color) -> np.ndarray:
    """The image at these coordinates, with `fill` all round it."""
    choose("method", method, ("nearest", "bilinear"))
    (height, width), (rows, _) = image_size(img), image_axes(img)
    if method == "nearest":
        row, column = _within(np.rint(y) + 1, height + 1), _within(np.rint(x) + 1, width + 1)
        return pad(img, 1, fill=fill)[along(rows, row.astype(np.int32), column.astype(np.int32))]

    def times(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return weighted(values, weight if img.ndim == 2 else weight[..., None], is_finite=img.dtype.kind != "f")

    def total(terms: list[np.ndarray]) -> np.ndarray:
        return sum(terms[1:], terms[0])

    pixels, columns = as_float(img), _neighbors(x, width)
    lines = [
        (total([times(pixels[along(rows, row, column)], weight) for column, weight in columns]), share)
        for row, share in _neighbors(y, height)
    ]
    values = total([times(line, share) for line, share in lines])
    if any(levels := fill_levels(fill, img)):
        values = values + times(np.array(levels, values.dtype), 1 - _coverage(x, width) * _coverage(y, height))
    return restore(values, img.dtype)


def _within(values: np.ndarray, highest: int) -> np.ndarray:
    return np.fmin(np.fmax(values, 0), highest)  # unlike `clip`, this turns NaN into a number


def _neighbors(position: np.ndarray, length: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The two lines of the image that are nearest to each position, with weights that fade to 0 outside it."""
    first = _within(np.floor(position), max(length - 2, 0))
    return [
        (first.astype(np.int32) + step, np.fmax(1 - np.abs(position - first - step), 0))
        for step in range(2 if length > 1 else 1)
    ]


def _coverage(position: np.ndarray, length: int) -> np.ndarray:
    """The sum of those weights, but exactly 1 inside the image."""
    return _within(np.minimum(position + 1, length - position), 1)
