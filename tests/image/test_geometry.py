"""Cropping, resizing and warping, against the libraries whose conventions they follow."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from jitgraph import image

METHODS = ["nearest", "bilinear", "bicubic", "lanczos"]
SIZES = [(1, 1), (7, 9), (30, 20), (8, 50), (41, 53), (41, 17), (20, 53), (100, 31), (20, 140), (82, 106), (97, 131)]
AFFINE = np.array([[0.9, 0.31, -4.2], [-0.23, 1.1, 6.7]])
PERSPECTIVE = np.array([[0.9, 0.21, -3.2], [-0.13, 1.1, 4.7], [0.002, -0.003, 1.0]])


def pillow_resize(img, size, method):
    return np.asarray(Image.fromarray(img).resize(size[::-1], Image.Resampling[method.upper()]))


def test_moves_are_numpys(interpreted, noise):
    img = noise(9, 12, 3)
    np.testing.assert_array_equal(interpreted.crop(img, 2, 3, 4, 9), img[2:6, 3:])
    np.testing.assert_array_equal(interpreted.center_crop(img, (4, 6)), img[2:6, 3:9])
    np.testing.assert_array_equal(interpreted.flip_left_right(img), np.fliplr(img))
    np.testing.assert_array_equal(interpreted.flip_up_down(img), np.flipud(img))
    assert not np.shares_memory(interpreted.flip_up_down(img), img)
    for turns in range(-1, 5):
        np.testing.assert_array_equal(interpreted.rot90(img, turns), np.rot90(img, turns))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad_is_numpys(interpreted, noise, mode):
    img = noise(5, 6, 3)
    np.testing.assert_array_equal(interpreted.pad(img, ((1, 7), 2), mode), np.pad(img, ((1, 7), (2, 2), (0, 0)), mode))


def test_pad_with_a_colour(interpreted, noise):
    img = noise(5, 6, 3)
    expected = ImageOps.expand(Image.fromarray(img), 2, (9, 8, 7))
    np.testing.assert_array_equal(interpreted.pad(img, 2, fill=(9, 8, 7)), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_resize_is_within_a_level_of_pillow(interpreted, noise, assert_close, size, method):
    for img in noise(41, 53, 3), (noise(41, 53) > 127) * np.uint8(255):  # hard edges overshoot between the passes
        assert_close(interpreted.resize(img, size, method), pillow_resize(img, size, method), method != "nearest")


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_resize_keeps_depth(interpreted, noise, assert_close, method, dtype):
    img = noise(41, 53, dtype=dtype)
    for size in (17, 20), (60, 70):
        assert_close(interpreted.resize(img, size, method), pillow_resize(img, size, method), levels=1)


def test_parameters_may_be_arrays(noise):
    img = noise(9, 12, 3)
    assert image.resize(img, np.array([4, 5]), "nearest").shape == (4, 5, 3)
    assert image.pad(img, np.array([1, 2]), fill=img[0, 0])[0, 0].tolist() == img[0, 0].tolist()


def test_a_fourth_channel_is_not_taken_for_alpha(interpreted, noise):
    img = noise(20, 30, 4)
    img[..., 3] = 0
    np.testing.assert_array_equal(interpreted.resize(img, (9, 11))[..., :3], interpreted.resize(img[..., :3], (9, 11)))


def test_resize_spreads_a_nan_no_further_than_pillow(interpreted):
    img = np.ones((40, 40), np.float32)
    img[20, 20] = np.nan
    spread = np.isnan(interpreted.resize(img, (30, 17)))
    assert spread.any() and not (spread & ~np.isnan(pillow_resize(img, (30, 17), "bilinear"))).any()


@pytest.mark.parametrize("size", [(32, 32), (20, 64), (63, 20), (82, 106)], ids=str)
def test_letterbox_is_pillows_pad(interpreted, noise, assert_close, size):
    img = noise(41, 53, 3)
    expected = ImageOps.pad(Image.fromarray(img), size[::-1], Image.Resampling.BILINEAR, color=(114,) * 3)
    assert_close(interpreted.letterbox(img, size, fill=114), expected, levels=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(
    ("name", "reference", "matrix"),
    [("warp_affine", cv2.warpAffine, AFFINE), ("warp_perspective", cv2.warpPerspective, PERSPECTIVE)],
)
def test_warps_are_opencvs(interpreted, noise, assert_close, name, reference, matrix, dtype):
    img, warp = noise(41, 53, 3, dtype=dtype), getattr(interpreted, name)
    expected = reference(img, matrix, (60, 37), borderValue=(1, 0, 1))
    assert_close(warp(img, matrix, (37, 60), fill=(1, 0, 1)), expected, levels=1)
    nearest = reference(img, matrix, (53, 41), flags=cv2.INTER_NEAREST)
    assert (warp(img, matrix, method="nearest") == nearest).mean() > 0.98  # ties may go either way


def test_a_horizon_in_view_is_filled(interpreted, noise):
    matrix = np.linalg.inv([[1, 0, 0], [0, 1, 0], [0, -0.125, 1]])
    result = interpreted.warp_perspective(noise(16, 16), matrix, fill=7)
    assert (result[8] == 7).all()


def test_a_nan_fill_stays_outside(interpreted, noise):
    img = noise(8, 9, dtype=np.float32)
    np.testing.assert_array_equal(interpreted.warp_affine(img, [[1, 0, 0], [0, 1, 0]], fill=np.nan), img)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 1, 3)], ids=str)
def test_thin_images_warp(interpreted, noise, assert_close, shape):
    img, shift = noise(*shape, dtype=np.float32), np.array([[1, 0, 1.25], [0, 1, 0.5]])
    expected = cv2.warpAffine(img, shift, (8, 4), borderValue=(0.5,) * 3)
    assert_close(interpreted.warp_affine(img, shift, (4, 8), fill=0.5), expected)


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("degrees", [0, 17.5, 90, -130])
def test_rotate_is_scipys(interpreted, noise, assert_close, degrees, expand):
    img = noise(21, 34, 3, dtype=np.float64)
    expected = ndimage.rotate(img, degrees, reshape=expand, order=1, mode="grid-constant", cval=0.5)
    assert_close(interpreted.rotate(img, degrees, fill=0.5, expand=expand), expected, tolerance=1e-9)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("crop", (5, 5, 10, 3), ValueError, "does not lie within a 9x12"),
        ("crop", (-1, 0, 2, 2), ValueError, "does not lie within"),
        ("center_crop", (10,), ValueError, "pad the image first"),
        ("pad", (1, "mirror"), ValueError, "mode must be one of"),
        ("pad", (1, "constant", 300), ValueError, "from 0 to 255"),
        ("pad", (1, "constant", (1, 2)), ValueError, "fill has 2 values"),
        ("pad", ((1, 2, 3),), ValueError, "widths must be"),
        ("resize", ((0, 4),), ValueError, "positive integer"),
        ("resize", (0.5,), ValueError, "positive integer"),
        ("resize", ((4, 4), "cubic"), ValueError, "nearest, bilinear, bicubic, lanczos"),
        ("warp_affine", (np.eye(3),), ValueError, r"shape \(2, 3\)"),
        ("warp_perspective", (np.zeros((3, 3)),), np.linalg.LinAlgError, "Singular"),
    ],
)
def test_bad_arguments(noise, name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(image, name)(noise(9, 12, 3), *arguments)
