"""What every transform shares: the layouts, the range of each dtype, and the way back from floats to integers.

Two axes are HW, three are HWC, and any further leading axes are a batch. Transforms work in floats on the image's
own scale, and return to its dtype once, at the end.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from jitgraph.tracing import Function

Pair = int | Sequence[int]
Color = float | Sequence[float]
_Body = TypeVar("_Body", bound=Callable[..., Any])
_REMEDIES = {"dask": "map_tiles runs a transform on a Dask array", "read_value": "pass its .read_value()"}


class Transform(Function):
    """A decorated function that also takes Pillow images."""

    @staticmethod
    def read_picture(picture: Any) -> np.ndarray:
        from jitgraph.image.files import to_array

        return to_array(picture)


def transform(body: _Body) -> _Body:
    return cast(_Body, Transform(body))


def image_axes(img: np.ndarray) -> tuple[int, int]:
    """The axes of the rows and of the columns."""
    if not isinstance(img, np.ndarray):
        remedy = next((text for sign, text in _REMEDIES.items() if hasattr(img, sign)), "image.read loads a file")
        raise TypeError(f"an image must be a NumPy array or a Pillow image, not {type(img).__name__}; {remedy}")
    if hasattr(img, "mask"):
        raise TypeError("a transform would lose the mask of a masked array; call .filled() on it first")
    if img.ndim < 2:
        raise ValueError(f"an image must be HW, HWC or a batch of HWC, but has shape {img.shape}")
    rows = max(img.ndim - 3, 0)
    return rows, rows + 1


def image_size(img: np.ndarray) -> tuple[int, int]:
    rows, columns = image_axes(img)
    return img.shape[rows], img.shape[columns]


def channel_count(img: np.ndarray) -> int:
    return 1 if image_axes(img)[1] == img.ndim - 1 else img.shape[-1]


def along(axis: int, *indices: Any) -> tuple[Any, ...]:
    """The NumPy index that applies `indices` to `axis` and those after it."""
    return (slice(None),) * axis + indices


def padded(img: np.ndarray, axis: int, before: int, after: int, mode: Any, **fill: Any) -> np.ndarray:
    return np.pad(img, [(before, after) if other == axis else (0, 0) for other in range(img.ndim)], mode, **fill)


def listed(value: Any, count: int) -> list[Any]:
    """The items of a sequence or an array, or one number `count` times."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return list(value) if isinstance(value, tuple | list) else [value] * count


def size_pair(value: Any, name: str) -> tuple[int, int]:
    """A positive (height, width), from that or from one number for both."""
    pair = listed(value, 2)
    if len(pair) != 2 or not all(isinstance(length, numbers.Integral) and int(length) > 0 for length in pair):
        raise ValueError(f"{name} must be a positive integer, or (height, width) of them, not {value!r}")
    return int(pair[0]), int(pair[1])


def choose(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def peak(dtype: np.dtype) -> int:
    """The value of white."""
    if dtype.kind == "f":
        return 1
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return 256**dtype.itemsize - 1
    raise TypeError(f"an image must be uint8, uint16 or float, not {dtype}; convert it with astype")


def working_type(dtype: np.dtype) -> type[np.floating]:
    return np.float64 if peak(dtype) == 1 and dtype.itemsize > 4 else np.float32


def as_float(img: np.ndarray) -> np.ndarray:
    image_axes(img)
    return img.astype(working_type(img.dtype), copy=False)


def as_unit(img: np.ndarray) -> np.ndarray:
    """Floats from 0 for black to 1 for white."""
    return scaled(as_float(img), 1 / peak(img.dtype))


def scaled(values: np.ndarray, factor: float) -> np.ndarray:
    return values if factor == 1 else values * factor


def weighted(values: np.ndarray, weights: np.ndarray, is_finite: bool) -> np.ndarray:
    """Their product, in which a NaN or an infinity that weighs nothing leaves no trace."""
    return (values if is_finite else np.where(weights == 0, 0, values)) * weights


def restore(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats as `dtype`. Integers round to the nearest and saturate; floats are not clipped."""
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    return np.clip(values + 0.5, 0, peak(dtype)).astype(dtype)


def from_unit(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return restore(scaled(values, peak(dtype)), dtype)


def fill_levels(fill: Color, img: np.ndarray) -> list[float]:
    """One level for all channels, or one for each, checked against the image."""
    levels = listed(fill, 1)
    if isinstance(fill, str):
        raise TypeError(f"fill must be a level or one for each channel, such as (255, 255, 255), not {fill!r}")
    if len(levels) not in (1, channel_count(img)):
        raise ValueError(f"fill has {len(levels)} values, but an image of shape {img.shape} needs {channel_count(img)}")
    if img.dtype.kind in "iu":
        limits = np.iinfo(img.dtype)
        if not all(limits.min <= level <= limits.max and level % 1 == 0 for level in levels):
            raise ValueError(f"fill must be whole numbers from {limits.min} to {limits.max} for {img.dtype}: {fill}")
    return levels


@transform
def convert(img: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The image in another dtype, rescaled so that white stays white, as scikit-image's `img_as_*` do."""
    target = np.dtype(dtype)
    values = as_float(img).astype(np.promote_types(working_type(img.dtype), working_type(target)))
    if target.kind == "f" and img.dtype.kind != "f":
        return restore(values / peak(img.dtype), target)
    return restore(scaled(values, peak(target) / peak(img.dtype)), target)
