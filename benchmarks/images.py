"""Times `jitgraph.image` beside OpenCV and Pillow, each on its own default threads.

python benchmarks/images.py                   every group
python benchmarks/images.py pipelines sobel   some groups (alone, pipelines, shrinking) or cases
"""

import argparse
import statistics
import timeit
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import skimage.data
from PIL import Image

import jitgraph
from jitgraph import image

SIZES = {"256": (256, 256), "1080p": (1080, 1920)}
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LUMA = np.array([0.299, 0.587, 0.114])
LEVELS = np.arange(256) / 255
KERNEL = np.array([[0.1, -0.7, 0.2], [-0.6, 3.0, -0.6], [0.2, -0.7, 0.1]], np.float32)
SQUARE = np.ones((3, 3), np.uint8)
MIRROR = cv2.BORDER_REFLECT


class Case(NamedTuple):
    ours: Callable
    rival: Callable


def photograph(height, width):
    scene = cv2.resize(skimage.data.astronaut(), (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.add(scene, np.random.default_rng(0).integers(0, 8, scene.shape, np.uint8))


def byte_table(unit):
    return np.clip(unit * 255 + 0.5, 0, 255).astype(np.uint8)


def saturation_matrix(factor):
    return factor * np.eye(3) + (1 - factor) * LUMA


def opencv_convert(img):
    return cv2.addWeighted(img, 1 / 255, img, 0, 0, dtype=cv2.CV_32F)


def opencv_normalize(img):
    """Scaling each plane as it is converted is OpenCV's fastest way, well ahead of `dnn.blobFromImage`."""
    result = np.empty((3, *img.shape[:2]), np.float32)
    for plane, out, mean, std in zip(cv2.split(img), result, MEAN, STD):
        cv2.addWeighted(plane, 1 / (255 * std), plane, 0, -mean / std, out, cv2.CV_32F)
    return result


def opencv_blur(img, sigma):
    return cv2.GaussianBlur(img, (2 * int(4 * sigma + 0.5) + 1,) * 2, sigma, borderType=MIRROR)


def opencv_sharpen(img):
    return cv2.addWeighted(img, 2, opencv_blur(img, 1.0), -1, 0)


def opencv_sobel(img):
    slopes = [cv2.Sobel(img, cv2.CV_32F, *order, borderType=MIRROR) for order in ((0, 1), (1, 0))]
    return cv2.convertScaleAbs(cv2.magnitude(*slopes))


def opencv_contrast(img, factor):
    return cv2.addWeighted(img, factor, img, 0, (1 - factor) * round(cv2.mean(img)[:3] @ LUMA))


def opencv_hue(img, turns):
    table = np.dstack([(np.arange(256) + round(turns * 180)) % 180, np.arange(256), np.arange(256)]).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(img, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def opencv_composite(top, bottom):
    alpha = opencv_convert(cv2.extractChannel(top, 3))
    return cv2.blendLinear(cv2.cvtColor(top, cv2.COLOR_RGBA2RGB), bottom, alpha, 1 - alpha)


def opencv_letterbox(img, side):
    rows = round(img.shape[0] * side / img.shape[1])
    top = round((side - rows) / 2)
    fitted = cv2.resize(img, (side, rows), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(fitted, top, side - rows - top, 0, 0, cv2.BORDER_CONSTANT)


def alone(img):
    height, width = img.shape[:2]
    gray = cv2.cvtColor(img, cv2.COLOR_RGB2GRAY)
    rgba = np.dstack([img[::-1], gray])
    small, large, side = (height * 2 // 5, width * 2 // 5), (height * 3 // 2, width * 3 // 2), width * 2 // 5
    box = height // 8, width // 8, height * 3 // 4, width * 3 // 4
    inside = img[box[0] : box[0] + box[2], box[1] : box[1] + box[3]]
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 20, 1)
    tilt = np.array([[0.9, 0.1, 5], [-0.05, 1, 9], [0.1 / width, 0.1 / height, 1]])
    curve, saturate = byte_table(LEVELS**0.45), saturation_matrix(1.3)
    to_linear = np.where(LEVELS > 0.04045, ((LEVELS + 0.055) / 1.055) ** 2.4, LEVELS / 12.92).astype(np.float32)
    to_srgb = byte_table(np.where(LEVELS > 0.0031308, 1.055 * LEVELS ** (1 / 2.4) - 0.055, LEVELS * 12.92))

    def color(name, code, source=img, arrange=lambda source: source):
        transform, theirs = getattr(image, name), arrange(source)
        return name, Case(lambda: transform(source), lambda: cv2.cvtColor(theirs, code))

    def resize(name, size, method, flag):
        return name, Case(
            lambda: image.resize(img, size, method), lambda: cv2.resize(img, size[::-1], None, 0, 0, flag)
        )

    return {
        "crop": Case(lambda: image.crop(img, *box), inside.copy),
        "center_crop": Case(lambda: image.center_crop(img, box[2:]), inside.copy),
        "pad": Case(lambda: image.pad(img, 16, "symmetric"), lambda: cv2.copyMakeBorder(img, *[16] * 4, MIRROR)),
        "flip_left_right": Case(lambda: image.flip_left_right(img), lambda: cv2.flip(img, 1)),
        "flip_up_down": Case(lambda: image.flip_up_down(img), lambda: cv2.flip(img, 0)),
        "rot90": Case(lambda: image.rot90(img), lambda: cv2.rotate(img, cv2.ROTATE_90_COUNTERCLOCKWISE)),
        "letterbox": Case(lambda: image.letterbox(img, side), lambda: opencv_letterbox(img, side)),
        **dict([
            resize("resize_nearest", large, "nearest", cv2.INTER_NEAREST_EXACT),
            resize("resize_bilinear", large, "bilinear", cv2.INTER_LINEAR),
            resize("resize_bicubic", large, "bicubic", cv2.INTER_CUBIC),
            resize("resize_lanczos", large, "lanczos", cv2.INTER_LANCZOS4),
            resize("resize_shrink", small, "bilinear", cv2.INTER_AREA),
            color("rgb_to_gray", cv2.COLOR_RGB2GRAY),
            color("gray_to_rgb", cv2.COLOR_GRAY2RGB, gray),
            color("rgb_to_hsv", cv2.COLOR_RGB2HSV_FULL),
            color("hsv_to_rgb", cv2.COLOR_HSV2RGB_FULL),
            color("rgb_to_ycbcr", cv2.COLOR_RGB2YCrCb),
            color("ycbcr_to_rgb", cv2.COLOR_YCrCb2RGB, arrange=lambda source: source[..., [0, 2, 1]].copy()),
            color("rgb_to_lab", cv2.COLOR_RGB2Lab),
            color("lab_to_rgb", cv2.COLOR_Lab2RGB, cv2.cvtColor(img, cv2.COLOR_RGB2Lab)),
        ]),
        "warp_affine": Case(lambda: image.warp_affine(img, turn), lambda: cv2.warpAffine(img, turn, (width, height))),
        "warp_perspective": Case(
            lambda: image.warp_perspective(img, tilt), lambda: cv2.warpPerspective(img, tilt, (width, height))
        ),
        "rotate": Case(lambda: image.rotate(img, 20), lambda: cv2.warpAffine(img, turn, (width, height))),
        "convert": Case(lambda: image.convert(img, "float32"), lambda: opencv_convert(img)),
        "srgb_to_linear": Case(lambda: image.srgb_to_linear(img), lambda: cv2.LUT(img, to_linear)),
        "linear_to_srgb": Case(lambda: image.linear_to_srgb(img), lambda: cv2.LUT(img, to_srgb)),
        "brightness": Case(lambda: image.brightness(img, 1.2), lambda: cv2.convertScaleAbs(img, alpha=1.2)),
        "contrast": Case(lambda: image.contrast(img, 1.2), lambda: opencv_contrast(img, 1.2)),
        "saturation": Case(lambda: image.saturation(img, 1.3), lambda: cv2.transform(img, saturate)),
        "hue": Case(lambda: image.hue(img, 0.1), lambda: opencv_hue(img, 0.1)),
        "gamma": Case(lambda: image.gamma(img, 0.45), lambda: cv2.LUT(img, curve)),
        "lookup": Case(lambda: image.lookup(img, curve), lambda: cv2.LUT(img, curve)),
        "equalize": Case(lambda: image.equalize(gray), lambda: cv2.equalizeHist(gray)),
        "alpha_composite": Case(lambda: image.alpha_composite(rgba, img), lambda: opencv_composite(rgba, img)),
        "normalize": Case(lambda: image.normalize(img, MEAN, STD), lambda: opencv_normalize(img)),
        "gaussian_blur": Case(lambda: image.gaussian_blur(img, 1.0), lambda: opencv_blur(img, 1.0)),
        "gaussian_blur_wide": Case(lambda: image.gaussian_blur(img, 4.0), lambda: opencv_blur(img, 4.0)),
        "box_blur": Case(lambda: image.box_blur(img, 5), lambda: cv2.blur(img, (5, 5), borderType=MIRROR)),
        "convolve": Case(lambda: image.convolve(img, KERNEL), lambda: cv2.filter2D(img, -1, KERNEL, borderType=MIRROR)),
        "unsharp_mask": Case(lambda: image.unsharp_mask(img), lambda: opencv_sharpen(img)),
        "sobel": Case(lambda: image.sobel(gray), lambda: opencv_sobel(gray)),
        "erode": Case(lambda: image.erode(img), lambda: cv2.erode(img, SQUARE)),
        "dilate": Case(lambda: image.dilate(img), lambda: cv2.dilate(img, SQUARE)),
        "median3x3": Case(lambda: image.median3x3(img), lambda: cv2.medianBlur(img, 3)),
    }  # fmt: skip


@jitgraph.function(strict=True)
def blur_sharpen_normalize(img):
    return image.normalize(image.unsharp_mask(image.gaussian_blur(img, 1.0)), MEAN, STD)


@jitgraph.function(strict=True)
def color_grade(img):
    """Saturate and expose in linear light, which needs floats."""
    linear = image.gamma(image.convert(img, np.float32), 2.2)
    return image.convert(image.gamma(image.brightness(image.saturation(linear, 1.3), 1.1), 1 / 2.2), np.uint8)


@jitgraph.function(strict=True)
def resize_crop_normalize(img):
    return image.normalize(image.center_crop(image.resize(img, (256, 456)), 224), MEAN, STD)


def pipelines(img):
    to_linear, grade = (LEVELS**2.2).astype(np.float32), 1.1 * saturation_matrix(1.3)

    def opencv_grade():
        linear = cv2.transform(cv2.LUT(img, to_linear), grade)
        cv2.threshold(linear, 0, 0, cv2.THRESH_TOZERO, linear)
        return cv2.convertScaleAbs(cv2.pow(linear, 1 / 2.2, linear), alpha=255)

    return {
        "blur_sharpen_normalize": Case(
            lambda: blur_sharpen_normalize(img), lambda: opencv_normalize(opencv_sharpen(opencv_blur(img, 1.0)))
        ),
        "color_grade": Case(lambda: color_grade(img), opencv_grade),
        "resize_crop_normalize": Case(
            lambda: resize_crop_normalize(img),
            lambda: opencv_normalize(cv2.resize(img, (456, 256), interpolation=cv2.INTER_AREA)[16:240, 116:340]),
        ),
    }


def shrinking(img):
    picture = Image.fromarray(img)

    def case(size, method):
        resample = Image.Resampling[method.upper()]
        return Case(lambda: image.resize(img, size, method), lambda: picture.resize(size[::-1], resample))

    methods, sizes = ("bilinear", "bicubic", "lanczos"), ((540, 960), (224, 398))
    return {f"{method}_to_{size[0]}": case(size, method) for method in methods for size in sizes}


GROUPS = {
    "alone": (alone, "OpenCV", ["256", "1080p"]),
    "pipelines": (pipelines, "OpenCV", ["1080p"]),
    "shrinking": (shrinking, "Pillow", ["1080p"]),
}


def check(name, case):
    """The rivals' conventions differ in places, so this only makes sure that both do the same job."""
    ours, theirs = case.ours(), np.asarray(case.rival())
    theirs = theirs[..., [0, 2, 1]] if name == "rgb_to_ycbcr" else theirs
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
    assert np.abs(ours.astype(float) - theirs).mean() < 0.015 * np.ptp(theirs), name


def race(case, rounds):
    """Each side's best time for one call, over alternating rounds of about 10 ms."""
    calls = [max(1, int(0.01 / timeit.timeit(side, number=1))) for side in case]
    times = [[timeit.timeit(side, number=count) / count for side, count in zip(case, calls)] for _ in range(rounds)]
    return np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="groups, or parts of the names of cases")
    parser.add_argument("--size", choices=SIZES)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    for group, (make_cases, rival, sizes) in GROUPS.items():
        ratios = {}
        for size in [size for size in sizes if options.size in (None, size)]:
            for name, case in make_cases(photograph(*SIZES[size])).items():
                if options.names and not any(part == group or part in name for part in options.names):
                    continue
                check(name, case)
                ours, theirs = race(case, options.rounds)
                ratios[f"{name} at {size}"] = ratio = theirs / ours
                print(f"{name:24}{size:>6}{ours * 1e3:9.3f} ms  {rival}{theirs * 1e3:9.3f} ms{ratio:7.2f}x", flush=True)
        if ratios:
            worst, mean = min(ratios, key=ratios.get), statistics.geometric_mean(ratios.values())
            print(f"{group}: geometric mean {mean:.2f}x {rival}; least {ratios[worst]:.2f}x, {worst}\n")


if __name__ == "__main__":
    main()
