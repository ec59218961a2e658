"""Colour spaces and adjustments, against the libraries whose conventions they follow."""

import cv2
import numpy as np
import pytest
import skimage
from PIL import Image, ImageEnhance

from jitgraph import image

WHITE = {np.uint8: 255, np.uint16: 65535, np.float32: 1, np.float64: 1}


@pytest.fixture(params=WHITE)
def white(request):
    return request.param(WHITE[request.param])


@pytest.fixture
def img(noise, white):
    """Random colours, and every corner and middle of the colour cube, where channels tie."""
    img = noise(12, 27, 3, dtype=white.dtype)
    img[0] = np.indices((3, 3, 3)).reshape(3, -1).T / 2 * white
    return img


def test_gray_and_ycbcr_are_pillows(interpreted, noise, assert_close):
    img = noise(20, 30, 3)
    picture = Image.fromarray(img)
    assert_close(interpreted.rgb_to_gray(img), picture.convert("L"), levels=1)
    assert_close(interpreted.gray_to_rgb(img[..., 0]), picture.getchannel(0).convert("RGB"))
    assert_close(interpreted.rgb_to_ycbcr(img), picture.convert("YCbCr"), levels=1)
    assert_close(interpreted.ycbcr_to_rgb(img), Image.merge("YCbCr", picture.split()).convert("RGB"), levels=1)


def test_ycbcr_at_every_depth(interpreted, assert_close, img):
    if img.dtype != np.float64:
        expected = cv2.cvtColor(img, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]  # OpenCV's factors have three digits
        assert_close(interpreted.rgb_to_ycbcr(img), expected, levels=1 + 20 * (img.itemsize == 2), tolerance=4e-4)
    assert_close(interpreted.ycbcr_to_rgb(interpreted.rgb_to_ycbcr(img)), img, levels=1)


def test_hsv_is_scikit_images(interpreted, assert_close, img, white):
    unit = img.astype(float) / white
    assert_close(interpreted.rgb_to_hsv(img), skimage.color.rgb2hsv(unit) * white)
    assert_close(interpreted.hsv_to_rgb(img), skimage.color.hsv2rgb(unit) * white)
    turned = skimage.color.rgb2hsv(unit)
    turned[..., 0] = (turned[..., 0] - 0.3) % 1
    assert_close(interpreted.hue(img, -0.3), skimage.color.hsv2rgb(turned) * white)


def test_lab_is_scikit_images(interpreted, img, white):
    expected = skimage.color.rgb2lab(img.astype(float) / white)
    lab = interpreted.rgb_to_lab(img)
    decoded = lab if white == 1 else lab / white * [100, 255, 255] - [0, 128, 128]
    np.testing.assert_allclose(decoded, expected, atol=0.51 if white == 255 else 0.02)
    back = interpreted.lab_to_rgb(lab) / white
    np.testing.assert_allclose(back, skimage.color.lab2rgb(decoded), atol=0.004)


def test_lab_bytes_are_opencvs(interpreted, noise, assert_close):
    img = noise(20, 30, 3)
    assert_close(interpreted.rgb_to_lab(img), cv2.cvtColor(img, cv2.COLOR_RGB2Lab), levels=2)


def test_the_srgb_curve_is_scikit_images(interpreted, assert_close, img, white):
    linear = interpreted.srgb_to_linear(img)
    assert_close(linear, skimage.color.rgb2xyz(img / white) @ skimage.color.colorconv.rgb_from_xyz.T)
    assert_close(interpreted.linear_to_srgb(linear, img.dtype), img)


@pytest.mark.parametrize("factor", [0, 0.6, 1, 1.7])
@pytest.mark.parametrize(
    ("name", "enhancer"),
    [("brightness", ImageEnhance.Brightness), ("contrast", ImageEnhance.Contrast), ("saturation", ImageEnhance.Color)],
)
def test_adjustments_are_pillows(interpreted, noise, assert_close, name, enhancer, factor):
    img = noise(20, 30, 3)
    assert_close(getattr(interpreted, name)(img, factor), enhancer(Image.fromarray(img)).enhance(factor), levels=1)


def test_gamma_is_scikit_images(interpreted, assert_close, img, white):
    assert_close(interpreted.gamma(img, 0.45), skimage.exposure.adjust_gamma(img.astype(float) / white, 0.45) * white)


def test_convert_is_scikit_images(interpreted, assert_close, img):
    for dtype, reference in (np.uint16, skimage.img_as_uint), (np.float64, skimage.img_as_float64):
        assert_close(interpreted.convert(img, dtype), reference(img), levels=1)
    assert_close(interpreted.convert(img, np.uint8), skimage.img_as_ubyte(img), levels=1)


def test_lookup_is_opencvs(interpreted, noise):
    img, table = noise(9, 11, 3), noise(256, 3)
    np.testing.assert_array_equal(interpreted.lookup(img, table[:, 0]), cv2.LUT(img, table[:, 0].copy()))
    np.testing.assert_array_equal(interpreted.lookup(img, table), cv2.LUT(img, table[None]))
    np.testing.assert_array_equal(
        interpreted.lookup(img[..., 0], table), cv2.applyColorMap(img[..., 0], table[:, None])
    )
    np.testing.assert_array_equal(interpreted.lookup(np.array([[-1, 0.4, 2, np.nan]]), [5, 6, 7]), [[5, 6, 7, 5]])


def test_equalize_is_opencvs(interpreted, noise, assert_close):
    img = noise(30, 40, 3) // 3 + 20
    img[..., 2] = 77
    expected = np.dstack([cv2.equalizeHist(img[..., channel]) for channel in range(3)])
    assert_close(interpreted.equalize(img), expected, levels=1)
    assert_close(interpreted.equalize(img * np.uint16(257)) / 257, expected, tolerance=0.51)
    assert_close(interpreted.equalize(img / 255) * 255, expected, tolerance=0.51)


def test_alpha_composite_is_pillows(interpreted, noise, assert_close):
    top, bottom = noise(20, 30, 4), noise(20, 30, 4)
    top[:5, :, 3] = bottom[:, :5, 3] = 0
    over, under = Image.fromarray(top), Image.fromarray(bottom)
    assert_close(interpreted.alpha_composite(top, bottom), Image.alpha_composite(under, over), levels=1)
    for backdrop, picture in (
        (bottom[..., :3], under.convert("RGB")),
        ((9, 8, 7), Image.new("RGB", (30, 20), (9, 8, 7))),
    ):
        expected = Image.alpha_composite(picture.convert("RGBA"), over).convert("RGB")
        assert_close(interpreted.alpha_composite(top, backdrop), expected, levels=1)


def test_normalize(interpreted, assert_close, img, white):
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    result = interpreted.normalize(img, mean, std)
    assert result.dtype == np.float32
    assert_close(result, ((img / white - mean) / std).transpose(2, 0, 1))
    assert_close(interpreted.normalize(img[..., 0]), img[None, ..., 0] / white)


@pytest.mark.parametrize("name", ["rgb_to_gray", "rgb_to_hsv", "rgb_to_lab", "ycbcr_to_rgb"])
def test_a_fourth_channel_is_not_taken_for_alpha(noise, name):
    with pytest.raises(ValueError, match=r"three channels.*\(5, 6, 4\)"):
        getattr(image, name)(noise(5, 6, 4))


def test_bad_arguments(noise):
    img = noise(5, 6, 3)
    with pytest.raises(ValueError, match="256 rows, not 10"):
        image.lookup(img, np.arange(10))
    with pytest.raises(ValueError, match="2 or 4 channels"):
        image.alpha_composite(img, img)
    with pytest.raises(ValueError, match="one size and dtype"):
        image.alpha_composite(noise(5, 6, 4), img / 255)
    with pytest.raises(ValueError, match="one for each channel"):
        image.normalize(img, (0.5, 0.5))
    with pytest.raises(ValueError, match="must not be negative"):
        image.gamma(img, -1)
