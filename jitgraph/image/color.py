"""Colour spaces. RGB means three channels of sRGB, from 0 to the dtype's white; results keep the dtype."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jitgraph.image.pixels import as_float, as_unit, channel_count, from_unit, peak, restore, scaled, transform

Channels = Sequence[np.ndarray]

_RED, _GREEN, _BLUE = 0.299, 0.587, 0.114
"""The shares of luma, from ITU-R BT.601."""
_BLUE_SPAN, _RED_SPAN = 2 * (1 - _BLUE), 2 * (1 - _RED)

_RGB_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_RGB_TO_RELATIVE_XYZ = _RGB_TO_XYZ / _RGB_TO_XYZ.sum(axis=1, keepdims=True)
"""From linear RGB to shares of the D65 white."""
_TO_XYZ = tuple(map(tuple, _RGB_TO_RELATIVE_XYZ.tolist()))
_FROM_XYZ = tuple(map(tuple, np.linalg.inv(_RGB_TO_RELATIVE_XYZ).tolist()))
_LAB_KNEE = 6 / 29


def split(values: np.ndarray) -> Channels:
    if channel_count(values) != 3:
        raise ValueError(
            f"this transform needs three channels on the last axis, but the image has shape {values.shape}; "
            "choose them, as in img[..., :3], or use gray_to_rgb or alpha_composite"
        )
    return values[..., 0], values[..., 1], values[..., 2]


def merge(channels: Channels) -> np.ndarray:
    return np.stack(channels, axis=-1)


def _mixed(matrix: Sequence[Sequence[float]], channels: Channels) -> Channels:
    return [a * channels[0] + b * channels[1] + c * channels[2] for a, b, c in matrix]


def luma(values: np.ndarray) -> np.ndarray:
    return _mixed([(_RED, _GREEN, _BLUE)], split(values))[0]


@transform
def rgb_to_gray(img: np.ndarray) -> np.ndarray:
    """Luma, as Pillow's `convert("L")`. HWC becomes HW; a batch keeps one channel, or it would read as HWC."""
    gray = restore(luma(as_float(img)), img.dtype)
    return gray if img.ndim == 3 else gray[..., None]


@transform
def gray_to_rgb(img: np.ndarray) -> np.ndarray:
    """One channel repeated three times, as Pillow's `convert("RGB")`."""
    if channel_count(img) != 1:
        raise ValueError(f"a grey image must be HW or have one channel, but has shape {img.shape}")
    return merge([img if img.ndim == 2 else img[..., 0]] * 3)


def to_hsv(values: np.ndarray) -> Channels:
    """Hue in sixths of a turn from 0 to 6, saturation from 0 to 1, and value on the scale of `values`."""
    red, green, blue = split(values)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    lean = np.where(value == red, green - blue, np.where(value == green, blue - red, red - green))
    lean = lean / np.where(chroma == 0, 1, chroma)
    hue = np.where(value == red, np.where(lean < 0, lean + 6, lean), np.where(value == green, lean + 2, lean + 4))
    return hue, chroma / np.where(value == 0, 1, value), value


def from_hsv(sixths: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    """The inverse of `to_hsv`, for any hue."""
    sixths = sixths - 6 * np.floor(sixths * (1 / 6))
    # A channel is full within one sixth of its own hue, and fades to its least over the next sixth.
    fades = 2 - np.abs(sixths - 3), np.abs(sixths - 2) - 1, np.abs(sixths - 4) - 1
    return merge([value - value * saturation * np.clip(fade, 0, 1) for fade in fades])


@transform
def rgb_to_hsv(img: np.ndarray) -> np.ndarray:
    """`skimage.color.rgb2hsv`. All three channels span the dtype's range, so a turn of hue is 1, 255 or 65535."""
    hue, saturation, value = to_hsv(as_float(img))
    white = peak(img.dtype)
    return restore(merge([hue * (white / 6), scaled(saturation, white), value]), img.dtype)


@transform
def hsv_to_rgb(img: np.ndarray) -> np.ndarray:
    """The inverse of `rgb_to_hsv`."""
    hue, saturation, value = split(as_float(img))
    white = peak(img.dtype)
    return restore(from_hsv(hue * (6 / white), scaled(saturation, 1 / white), value), img.dtype)


def _neutral_chroma(dtype: np.dtype) -> float:
    return 0.5 if dtype.kind == "f" else (peak(dtype) + 1) / 2


@transform
def rgb_to_ycbcr(img: np.ndarray) -> np.ndarray:
    """JPEG's full-range YCbCr, as Pillow's `convert("YCbCr")`. Grey has a chroma of 128, 32768 or 0.5."""
    values, neutral = as_float(img), _neutral_chroma(img.dtype)
    (red, _, blue), y = split(values), luma(values)
    return restore(
        merge([y, (blue - y) * (1 / _BLUE_SPAN) + neutral, (red - y) * (1 / _RED_SPAN) + neutral]), img.dtype
    )


@transform
def ycbcr_to_rgb(img: np.ndarray) -> np.ndarray:
    """The inverse of `rgb_to_ycbcr`."""
    y, cb, cr = split(as_float(img))
    neutral = _neutral_chroma(img.dtype)
    blue, red = (cb - neutral) * _BLUE_SPAN, (cr - neutral) * _RED_SPAN
    return restore(merge([y + red, y - red * (_RED / _GREEN) - blue * (_BLUE / _GREEN), y + blue]), img.dtype)


def _decode_srgb(unit: np.ndarray) -> np.ndarray:
    return np.where(unit > 0.04045, ((np.maximum(unit, 0.04045) + 0.055) * (1 / 1.055)) ** 2.4, unit * (1 / 12.92))


def _encode_srgb(linear: np.ndarray) -> np.ndarray:
    return np.where(linear > 0.0031308, 1.055 * np.maximum(linear, 0.0031308) ** (1 / 2.4) - 0.055, linear * 12.92)


@transform
def srgb_to_linear(img: np.ndarray) -> np.ndarray:
    """Undo the sRGB curve on every channel. The result is floats from 0 to 1, since 8 bits would lose the shadows."""
    return _decode_srgb(as_unit(img))


@transform
def linear_to_srgb(img: np.ndarray, dtype: np.typing.DTypeLike | None = None) -> np.ndarray:
    """Apply the sRGB curve to every channel. The result has `dtype`, by default the image's."""
    return from_unit(_encode_srgb(as_unit(img)), img.dtype if dtype is None else np.dtype(dtype))


def _lab_encoding(dtype: np.dtype) -> tuple[float, float, float]:
    """The scale of L, then the scale and the offset of a and b."""
    return (1, 1, 0) if dtype.kind == "f" else (peak(dtype) / 100, peak(dtype) / 255, 128 * peak(dtype) / 255)


@transform
def rgb_to_lab(img: np.ndarray) -> np.ndarray:
    """CIELAB under D65, as `skimage.color.rgb2lab` for floats.

    Integers are encoded as in OpenCV and ICC profiles: the dtype's range holds L from 0 to 100, and a and b from -128
    to 127.
    """
    x, y, z = [
        np.where(share > _LAB_KNEE**3, np.cbrt(share), share * (1 / (3 * _LAB_KNEE**2)) + 4 / 29)
        for share in _mixed(_TO_XYZ, split(_decode_srgb(as_unit(img))))
    ]
    light, chroma, offset = _lab_encoding(img.dtype)
    lab = (116 * light) * y - 16 * light, (500 * chroma) * (x - y) + offset, (200 * chroma) * (y - z) + offset
    return restore(merge(lab), img.dtype)


@transform
def lab_to_rgb(img: np.ndarray) -> np.ndarray:
    """The inverse of `rgb_to_lab`. Colours that sRGB lacks are clipped."""
    lightness, a, b = split(as_float(img))
    light, chroma, offset = _lab_encoding(img.dtype)
    y = (lightness + 16 * light) * (1 / (116 * light))
    shares = [
        np.where(root > _LAB_KNEE, root * root * root, (root - 4 / 29) * (3 * _LAB_KNEE**2))
        for root in (y + (a - offset) * (1 / (500 * chroma)), y, y - (b - offset) * (1 / (200 * chroma)))
    ]
    return from_unit(_encode_srgb(np.clip(merge(_mixed(_FROM_XYZ, shares)), 0, 1)), img.dtype)
