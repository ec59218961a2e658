"""Functions from well-known packages, decorated with no edit, against themselves undecorated.

    python -m benchmarks.packages [--only TEXT] [--size 1080x1920]

Needs scikit-image, SciPy, Matplotlib and colour-science. Each result is checked before it is timed.
"""

import argparse
import importlib
import math
import sys
import time
import warnings

import numpy as np

import jitgraph


def cases(height, width):
    """Each function's full name, and its arguments."""
    rng = np.random.default_rng(0)
    rgb8 = rng.integers(0, 256, (height, width, 3), np.uint8)
    rgb, other = rng.random((2, height, width, 3), np.float32)
    rgba = rng.random((height, width, 4), np.float32)
    gray, gray2 = rng.random((2, height, width), np.float32)
    wide, wide2 = rng.random((2, height, width, 3))
    plane = rng.random((height, width))
    lab, lab2 = (
        (x - np.float32([0, 0.5, 0.5])) * np.float32([60, 40, 40]) + np.float32([30, 0, 0]) for x in (rgb, other)
    )
    flat, flat2 = plane.ravel(), rng.random(plane.size)
    by_module = {
        "skimage.color": {
            "rgb2gray": [rgb8],
            "rgb2hsv": [rgb],
            "hsv2rgb": [rgb],
            "rgb2xyz": [rgb],
            "xyz2rgb": [rgb],
            "rgb2lab": [rgb8],
            "lab2rgb": [lab],
            "rgb2luv": [rgb],
            "lab2lch": [lab],
            "lch2lab": [lab],
            "rgb2yuv": [rgb8],
            "rgb2ycbcr": [rgb8],
            "ycbcr2rgb": [rgb * 200],
            "rgb2hed": [rgb],
            "rgba2rgb": [rgba],
            "gray2rgb": [gray],
            "deltaE_cie76": [lab, lab2],
            "deltaE_ciede94": [lab, lab2],
            "deltaE_ciede2000": [lab, lab2],
            "deltaE_cmc": [lab, lab2],
        },
        "skimage.exposure": {
            "adjust_gamma": [gray, 0.7],
            "adjust_log": [gray],
            "adjust_sigmoid": [gray],
            "rescale_intensity": [rgb8, (20, 220)],
        },
        "skimage.util": {
            "img_as_float32": [rgb8],
            "img_as_ubyte": [rgb],
            "invert": [rgb],
            "compare_images": [gray, gray2],
        },
        "skimage.metrics": {"mean_squared_error": [rgb, other], "normalized_root_mse": [rgb, other]},
        "skimage.transform": {"downscale_local_mean": [gray, (2, 2)], "integral_image": [gray]},
        "skimage.measure": {"block_reduce": [gray, (2, 2), np.max]},
        "matplotlib.colors": {"rgb_to_hsv": [rgb], "hsv_to_rgb": [rgb]},
        "scipy.special": {"softmax": [gray, -1], "log_softmax": [gray, -1]},
        "scipy.integrate": {"trapezoid": [plane], "simpson": [plane]},
        "scipy.spatial.distance": {"canberra": [flat, flat2], "braycurtis": [flat, flat2], "chebyshev": [flat, flat2]},
        "scipy.spatial": {"minkowski_distance": [wide, wide2]},
        "scipy.constants": {"convert_temperature": [plane, "Celsius", "Fahrenheit"]},
        "scipy.signal": {"gausspulse": [plane / 1000], "square": [flat * 100], "chirp": [flat, 1, 1, 20]},
        "colour": {
            "XYZ_to_Lab": [wide],
            "XYZ_to_xyY": [wide],
            "RGB_to_HSV": [wide],
            "RGB_to_YCbCr": [wide],
            "XYZ_to_Oklab": [wide],
        },
        "colour.models": {
            "eotf_sRGB": [wide],
            "oetf_BT709": [wide],
            "eotf_ST2084": [wide],
            "log_encoding_SLog3": [wide],
        },
    }
    return {f"{module}.{name}": args for module, functions in by_module.items() for name, args in functions.items()}


def agree(got, expected):
    if type(got) is not type(expected) or np.shape(got) != np.shape(expected):
        return False
    got, expected = np.asarray(got), np.asarray(expected)
    tolerance = 1 if expected.dtype.kind in "iu" else 1e-4 * np.abs(expected).max()
    return got.dtype == expected.dtype and np.allclose(got, expected, 0, tolerance, equal_nan=True)


def best_times(functions, args, rounds):
    best = [math.inf] * len(functions)
    for _ in range(rounds):
        for position, function in enumerate(functions):
            start = time.perf_counter()
            function(*args)
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="run the functions whose names contain this")
    parser.add_argument("--size", default="1080x1920")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Function | Outcome | Plain, ms | Decorated, ms | Speed-up | Reason |\n|---|---|--:|--:|--:|---|")
    ratios, wrong = [], []
    for name, args in cases(*map(int, options.size.split("x"))).items():
        if options.only not in name:
            continue
        module, _, attribute = name.rpartition(".")
        plain = getattr(importlib.import_module(module), attribute)
        decorated, expected = jitgraph.function(plain), plain(*args)
        if not all(agree(decorated(*args), expected) for _ in range(2)):
            wrong.append(name)
        before, after = best_times([plain, decorated], args, options.rounds)
        ratios.append(before / after)
        explanation = decorated.explain(*args)
        reason = (explanation.reason or "").rpartition(" (")[0]
        times = f"{before * 1e3:.1f} | {after * 1e3:.1f} | {before / after:.1f}x"
        print(f"| `{name}` | {explanation.outcome} | {times} | {reason} |", flush=True)
    mean = math.exp(np.mean(np.log(ratios)))
    print(f"\n{len(ratios)} functions: geometric mean {mean:.1f}x, least {min(ratios):.2f}x")
    if wrong:
        sys.exit(f"wrong results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
