"""Image transforms that fuse with each other and with the code around them, and the means to run them on files."""

import importlib
from typing import TYPE_CHECKING

from jitgraph.image.color import (
    gray_to_rgb,
    hsv_to_rgb,
    lab_to_rgb,
    linear_to_srgb,
    rgb_to_gray,
    rgb_to_hsv,
    rgb_to_lab,
    rgb_to_ycbcr,
    srgb_to_linear,
    ycbcr_to_rgb,
)
from jitgraph.image.filters import (
    box_blur,
    convolve,
    dilate,
    erode,
    gaussian_blur,
    median3x3,
    sobel,
    sobel_gradients,
    unsharp_mask,
)
from jitgraph.image.geometry import center_crop, crop, flip_left_right, flip_up_down, pad, rot90
from jitgraph.image.pixels import convert
from jitgraph.image.resampling import letterbox, resize
from jitgraph.image.tone import (
    alpha_composite,
    brightness,
    contrast,
    equalize,
    gamma,
    hue,
    lookup,
    normalize,
    saturation,
)
from jitgraph.image.warps import rotate, warp_affine, warp_perspective

if TYPE_CHECKING:
    from jitgraph.graph.image_ops import *  # noqa: F403
    from jitgraph.image.files import ImageFileError as ImageFileError
    from jitgraph.image.files import read as read
    from jitgraph.image.files import write as write
    from jitgraph.image.folders import apply as apply

__all__ = [
    "alpha_composite", "box_blur", "brightness", "center_crop", "contrast", "convert", "convolve", "crop", "dilate",
    "equalize", "erode", "flip_left_right", "flip_up_down", "gamma", "gaussian_blur", "gray_to_rgb", "hsv_to_rgb",
    "hue", "lab_to_rgb", "letterbox", "linear_to_srgb", "lookup", "median3x3", "normalize", "pad", "resize",
    "rgb_to_gray", "rgb_to_hsv", "rgb_to_lab", "rgb_to_ycbcr", "rot90", "rotate", "saturation", "sobel",
    "sobel_gradients", "srgb_to_linear", "unsharp_mask", "warp_affine", "warp_perspective", "ycbcr_to_rgb",
]  # fmt: skip

_NEED_PILLOW = {"read": "files", "write": "files", "ImageFileError": "files", "apply": "folders"}


def _find(name: str) -> object:
    """The names whose modules are imported on first use: those for files, and TensorFlow's."""
    if name in _NEED_PILLOW:
        return getattr(importlib.import_module(f"jitgraph.image.{_NEED_PILLOW[name]}"), name)
    if not name.startswith("_") and name not in ("demo", *_NEED_PILLOW.values()):
        tensorflow = importlib.import_module("jitgraph.graph.image_ops")
        if name in tensorflow.__all__:
            return getattr(tensorflow, name)
        importlib.import_module("jitgraph.graph.missing").missing("image.")(name)
    raise AttributeError(f"module 'jitgraph.image' has no attribute {name!r}")


if not TYPE_CHECKING:  # a type checker should flag a misspelt name

    def __getattr__(name):
        globals()[name] = value = _find(name)
        return value


def __dir__() -> list[str]:
    return sorted({*__all__, *_NEED_PILLOW, *importlib.import_module("jitgraph.graph.image_ops").__all__})
