"""Filters, against the libraries whose conventions they follow."""

import cv2
import numpy as np
import pytest
import skimage.filters
from scipy import ndimage

from jitgraph import image


@pytest.fixture(
    params=[((19, 23, 3), np.uint8), ((19, 23), np.uint16), ((19, 23, 4), np.float32), ((2, 3), np.float32)], ids=str
)
def img(request, noise):
    shape, dtype = request.param
    return noise(*shape, dtype=dtype)


@pytest.mark.parametrize("sigma", [0, 0.1, 0.6, 1, 3.3, (2, 0.5)], ids=str)
def test_gaussian_blur_is_scipys(interpreted, assert_close, img, sigma):
    assert_close(interpreted.gaussian_blur(img, sigma), ndimage.gaussian_filter(img.astype(float), sigma, axes=(0, 1)))


@pytest.mark.parametrize("size", [1, 3, 4, (2, 11)], ids=str)
def test_box_blur_is_scipys(interpreted, assert_close, img, size):
    assert_close(interpreted.box_blur(img, size), ndimage.uniform_filter(img.astype(float), size, axes=(0, 1)))


@pytest.mark.parametrize("shape", [(3, 3), (1, 5), (4, 2)], ids=str)
def test_convolve_is_scipys(interpreted, noise, assert_close, img, shape):
    kernel = noise(*shape, dtype=float) - 0.35
    assert_close(interpreted.convolve(img, kernel), ndimage.convolve(img.astype(float), kernel, axes=(0, 1)))


def test_unsharp_mask_is_scikit_images(interpreted, assert_close, img):
    channels = 2 if img.ndim == 3 else None
    expected = skimage.filters.unsharp_mask(img.astype(float), 1.5, 0.8, preserve_range=True, channel_axis=channels)
    assert_close(interpreted.unsharp_mask(img, 1.5, 0.8), expected)


def test_sobel_is_scipys(interpreted, assert_close, img):
    planes = np.atleast_3d(img).astype(float).transpose(2, 0, 1)
    expected = [np.dstack([ndimage.sobel(plane, axis) for plane in planes]).reshape(img.shape) for axis in (0, 1)]
    assert_close(np.array(interpreted.sobel_gradients(img)), expected)
    assert_close(interpreted.sobel(img), np.hypot(*expected))


@pytest.mark.parametrize("size", [(3, 3), (2, 5), (9, 4)], ids=str)
def test_morphology_is_opencvs(interpreted, img, size):
    np.testing.assert_array_equal(interpreted.erode(img, size), cv2.erode(img, np.ones(size)))
    np.testing.assert_array_equal(interpreted.dilate(img, size), cv2.dilate(img, np.ones(size)))


def test_masks_can_be_eroded(interpreted, noise):
    mask = noise(12, 14) > 30
    np.testing.assert_array_equal(
        interpreted.erode(mask), ndimage.binary_erosion(mask, np.ones((3, 3)), border_value=1)
    )


def test_median_is_opencvs(interpreted, img):
    np.testing.assert_array_equal(interpreted.median3x3(img), cv2.medianBlur(img, 3))


def test_bad_arguments(noise):
    with pytest.raises(ValueError, match="sigma must be"):
        image.gaussian_blur(noise(5, 5), -1)
    with pytest.raises(ValueError, match="two axes"):
        image.convolve(noise(5, 5), [1, 2, 1])
    with pytest.raises(TypeError, match="uint8, uint16 or float, not int32"):
        image.box_blur(noise(5, 5, dtype=np.int32))
    with pytest.raises(ValueError, match=r"has shape \(5,\)"):
        image.erode(noise(5))
    with pytest.raises(TypeError, match=r"image\.read loads a file"):
        image.sobel("photo.jpg")
