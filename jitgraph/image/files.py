"""Reading and writing JPEG, PNG, TIFF and WebP, on Pillow. What Pillow would lose silently is refused instead."""

from __future__ import annotations

import contextlib
import io
import os
import struct
import uuid
from pathlib import Path
from typing import Any

import numpy as np

try:
    from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
    from PIL.ExifTags import Base as Tag
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("image files need Pillow: pip install 'jitgraph[image]'", name="PIL") from missing

FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jfif": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
UNFINISHED = ".jitgraph-{}.part"
"""The name of a file while it is being written."""
DEFAULT_QUALITY = 90
_BAND_PIXELS = 1 << 18

PathLike = str | os.PathLike[str]


class ImageFileError(ValueError):
    """A file that cannot be read, or an array that cannot be written, without losing part of it."""

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def read(path: PathLike, *, rgb: bool = False) -> np.ndarray:
    """The picture in a file, upright, as HW (grey) or HWC (grey and alpha, RGB, RGBA) with the file's bit depth.

    With `rgb` there are always three channels: grey is repeated, and transparency is laid over white.
    """
    return read_with_profile(path, rgb=rgb)[0]


def read_with_profile(path: PathLike, *, rgb: bool = False) -> tuple[np.ndarray, bytes | None]:
    """`read`, and the file's ICC profile."""
    with open(path, "rb") as file:
        try:
            picture = Image.open(file, formats=list(dict.fromkeys(FORMATS.values())))
            _refuse_losses(picture)
            _turn_upright(picture)
            pixels = _as_rgb(picture) if rgb else to_array(picture)
            return _as_tiff_describes(pixels, getattr(picture, "tag_v2", {})), picture.info.get("icc_profile")
        except UnidentifiedImageError:
            raise ImageFileError(path, "damaged, or not a JPEG, PNG, TIFF or WebP image that Pillow reads") from None
        except Image.DecompressionBombError as error:
            raise ImageFileError(path, f"too large: {error} The limit is twice PIL.Image.MAX_IMAGE_PIXELS.") from None
        except NotImplementedError as error:
            raise ImageFileError(path, str(error)) from None
        except MemoryError:
            raise
        except Exception as error:  # decoders report bad data with many classes
            raise ImageFileError(path, f"damaged: {error}") from error


def _refuse_losses(picture: Any) -> None:
    # Phones store previews and depth maps as further frames of a JPEG, which Pillow then calls MPO.
    if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
        raise NotImplementedError(f"holds {picture.n_frames} frames or pages; save each as a file of its own")
    deep_png = picture.format == "PNG" and ";16" in picture.tile[0].args
    deep_tiff = picture.format == "TIFF" and max(picture.tag_v2.get(Tag.BitsPerSample, [1])) > 8
    if (deep_png or deep_tiff) and (not _is_deep(picture) or picture.has_transparency_data):
        raise NotImplementedError(
            "has 16-bit colour or transparency, which Pillow would cut to 8 bits; read it with tifffile or OpenCV"
        )
    if deep_tiff and picture.mode in ("I", "F") and picture.tag_v2.prefix == b"MM" and picture.use_load_libtiff:
        raise NotImplementedError("has compressed big-endian samples, which Pillow misreads; read it with tifffile")


def _turn_upright(picture: Image.Image) -> None:
    """As viewers do, ignore an EXIF block that is damaged."""
    picture.load()
    with contextlib.suppress(SyntaxError, struct.error):
        picture.getexif()
    picture.info.pop("exif", None)  # Pillow would write it anew, which fails on a tag of the wrong type
    ImageOps.exif_transpose(picture, in_place=True)


def _is_deep(picture: Image.Image) -> bool:
    return picture.mode.startswith(("I", "F"))


def _as_tiff_describes(pixels: np.ndarray, tags: Any) -> np.ndarray:
    """Pillow gives every wide integer as int32 and signed bytes as unsigned, and leaves 16-bit negatives inverted."""
    signed = tags.get(Tag.SampleFormat, [1])[0] == 2
    if signed or pixels.dtype == np.int32:
        return pixels.astype(f"{'int' if signed else 'uint'}{tags[Tag.BitsPerSample][0]}")
    return ~pixels if pixels.dtype == np.uint16 and tags.get(Tag.PhotometricInterpretation) == 0 else pixels


def to_array(picture: Image.Image) -> np.ndarray:
    """The colours that a Pillow image shows: palettes are looked up, and other colour spaces become RGB."""
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
    if not _is_deep(picture):
        mode = "L" if picture.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" if picture.has_transparency_data else ""
        picture = picture if picture.mode == mode else picture.convert(mode)
    # `np.array(picture)` makes three whole copies, which take as long as decoding a JPEG. A band stays in the cache.
    (width, height), empty = picture.size, np.asarray(picture.crop((0, 0, 0, 0)))
    pixels = np.empty((height, width, *empty.shape[2:]), empty.dtype.newbyteorder("="))
    rows = _BAND_PIXELS // max(width, 1) + 1
    for top in range(0, height, rows):
        pixels[top : top + rows] = picture.crop((0, top, width, min(top + rows, height)))
    return pixels


def _as_rgb(picture: Image.Image) -> np.ndarray:
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        picture = picture.convert("RGB")
    pixels = to_array(picture)
    return np.stack([pixels] * 3, axis=-1) if pixels.ndim == 2 else pixels


def write(path: PathLike, img: Any, *, quality: int = DEFAULT_QUALITY, profile: bytes | None = None) -> None:
    """Save an image in the format that the extension names. The file appears whole or not at all.

    Two or four channels are saved as grey or RGB with alpha. Floats run from 0 to 1 and become 8 bits, except that
    a grey TIFF keeps them as float32. `quality`, from 1 to 100, is for JPEG and WebP. An ICC `profile` is embedded
    if it describes the image's colour space.
    """
    path = Path(path)
    check_quality(quality)
    if (kind := FORMATS.get(path.suffix.lower())) is None:
        raise ImageFileError(path, f"the name must end in one of {', '.join(FORMATS)}")
    pixels = to_array(img) if isinstance(img, Image.Image) else np.asarray(img)
    picture = Image.fromarray(_storable(pixels, kind, path))
    options: dict[str, Any] = {"quality": quality} if kind in ("JPEG", "WEBP") else {}
    if profile and profile[16:20] == (b"RGB " if picture.mode.startswith("RGB") or kind == "WEBP" else b"GRAY"):
        options["icc_profile"] = profile
    unfinished = path.with_name(UNFINISHED.format(uuid.uuid4().hex))
    try:
        picture.save(unfinished, kind, **options)
        unfinished.replace(path)
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, str(path)) from None  # the temporary name would only puzzle
        raise ImageFileError(path, f"cannot be saved as {kind}: {error}") from error
    finally:
        unfinished.unlink(missing_ok=True)


def check_quality(quality: int) -> None:
    if not 1 <= quality <= 100:
        raise ValueError(f"quality must be from 1 to 100, not {quality}")


def _storable(pixels: np.ndarray, kind: str, path: Path) -> np.ndarray:
    """`pixels` in a shape and dtype that Pillow writes faithfully in this format."""
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    grey = pixels.ndim == 2
    if not (grey or (pixels.ndim == 3 and pixels.shape[2] <= 4)) or pixels.size == 0:
        raise ImageFileError(path, f"an image must be HW, or HWC with up to 4 channels, but has shape {pixels.shape}")
    if kind == "JPEG" and not grey and pixels.shape[2] != 3:
        raise ImageFileError(path, "JPEG has no transparency; save as PNG, TIFF or WebP, or use alpha_composite first")
    match pixels.dtype.name:
        case "uint8":
            return pixels
        case "bool":
            return pixels * np.uint8(255)
        case "uint16" if grey and kind in ("PNG", "TIFF"):
            return pixels.astype(np.uint16, copy=False)
        case "uint16":
            raise ImageFileError(
                path, "Pillow keeps 16 bits only in a grey PNG or TIFF; save one of those, or convert(img, np.uint8)"
            )
        case "float16" | "float32" | "float64" if grey and kind == "TIFF":
            return pixels.astype(np.float32, copy=False)
        case "float16" | "float32" | "float64":
            low, high = pixels.min(), pixels.max()
            if not -1 <= low <= high <= 2:  # sharpening overshoots a little; more than this is another scale
                raise ImageFileError(path, f"floats must run from 0 to 1, not {low:g} to {high:g}; scale or clip them")
            return (np.clip(pixels, 0, 1, dtype=np.float32) * 255 + 0.5).astype(np.uint8)
    raise ImageFileError(path, f"cannot save {pixels.dtype} pixels; use astype to make them uint8, uint16 or float")
