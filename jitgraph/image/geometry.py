"""Transforms that move pixels without changing them. They take any dtype, and return new arrays, never views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

import numpy as np

from jitgraph.image.pixels import (
    Color,
    Pair,
    along,
    choose,
    fill_levels,
    image_axes,
    image_size,
    listed,
    size_pair,
    transform,
)
from jitgraph.ir.nodes import PadMode

PAD_MODES = get_args(PadMode)


@transform
def crop(img: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """`img[top : top + height, left : left + width]`, except that a box which leaves the image is refused."""
    full_height, full_width = image_size(img)
    if not (0 <= top < top + height <= full_height and 0 <= left < left + width <= full_width):
        raise ValueError(
            f"a {height}x{width} box at row {top}, column {left} does not lie within a {full_height}x{full_width} "
            "image; choose a smaller box, or pad the image first"
        )
    return img[along(image_axes(img)[0], slice(top, top + height), slice(left, left + width))].copy()


@transform
def center_crop(img: np.ndarray, size: Pair) -> np.ndarray:
    """The middle (height, width) of the image. An odd margin leaves its extra pixel at the bottom or right."""
    height, width = size_pair(size, "size")
    full_height, full_width = image_size(img)
    return crop(img, (full_height - height) // 2, (full_width - width) // 2, height, width)


@transform
def pad(img: np.ndarray, widths: Pair | Sequence[Pair], mode: str = "constant", fill: Color = 0) -> np.ndarray:
    """`np.pad` over the two image axes.

    `widths` is one number, (rows, columns) or ((top, bottom), (left, right)). `fill` is a level or a colour.
    """
    choose("mode", mode, PAD_MODES)
    rows, _ = image_axes(img)
    sides = [listed(width, 2) for width in listed(widths, 2)]
    if [len(pair) for pair in sides] != [2, 2]:
        raise ValueError(f"widths must be a number, (rows, columns) or ((top, bottom), (left, right)), not {widths}")
    if any(width < 0 for pair in sides for width in pair):
        raise ValueError(f"widths must not be negative, but are {widths}; crop makes an image smaller")
    margins: list = [(0, 0)] * rows + sides + [(0, 0)] * (img.ndim > 2)
    if mode != "constant":
        return np.pad(img, margins, mode)  # type: ignore[call-overload]
    levels = fill_levels(fill, img)
    if len(levels) == 1:
        return np.pad(img, margins, constant_values=levels[0])
    return np.stack([np.pad(img[..., c], margins[:-1], constant_values=level) for c, level in enumerate(levels)], -1)


@transform
def flip_left_right(img: np.ndarray) -> np.ndarray:
    """`np.fliplr` of each image."""
    return np.flip(img, image_axes(img)[1]).copy()


@transform
def flip_up_down(img: np.ndarray) -> np.ndarray:
    """`np.flipud` of each image."""
    return np.flip(img, image_axes(img)[0]).copy()


@transform
def rot90(img: np.ndarray, k: int = 1) -> np.ndarray:
    """`np.rot90` of each image: `k` quarter turns anticlockwise."""
    return np.rot90(img, k, image_axes(img)).copy()
