"""Further workloads, written after the compiler was tuned, to show whether its rules carry over."""

import numpy
import numpy as np

from benchmarks.workloads import Workload, f32, pixels, plane, rgb, to_bytes

WORKLOADS: dict[str, Workload] = {}

TO_XYZ = numpy.array([[0.4340, 0.2127, 0.0178], [0.3762, 0.7152, 0.1095], [0.1898, 0.0722, 0.8727]], f32)


def workload(make_args):
    def register(fn):
        WORKLOADS[fn.__name__] = Workload(fn, "more", make_args)
        return fn

    return register


def extreme_3x3(choose, x):
    p = np.pad(x, 1, mode="edge")
    v = choose(choose(p[:-2], p[1:-1]), p[2:])
    return choose(choose(v[:, :-2], v[:, 1:-1]), v[:, 2:])


@workload(rgb)
def rgb_to_lab(img):
    x = img.astype(np.float32) / 255
    xyz = np.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92) @ TO_XYZ
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * f[..., 1] - 16, 500 * (f[..., 0] - f[..., 1]), 200 * (f[..., 1] - f[..., 2])], axis=-1)


@workload(rgb)
def rgb_to_cmyk(img):
    ink = 1 - img.astype(np.float32) / 255
    black = ink.min(axis=-1, keepdims=True)
    return to_bytes(255 * np.concatenate([(ink - black) / np.maximum(1 - black, 1e-3), black], axis=-1))


@workload(lambda rng, h, w: (pixels(rng, h, w),))
def top_hat(gray):
    return gray - extreme_3x3(np.maximum, extreme_3x3(np.minimum, gray))


@workload(lambda rng, h, w: (rng.integers(0, 4096, (h // 2 * 2, w // 2 * 2), dtype=numpy.uint16),))
def develop_raw(raw):
    x = np.maximum(raw.astype(np.float32) - 64, 0) / 4031
    color = np.stack([1.9 * x[::2, ::2], (x[::2, 1::2] + x[1::2, ::2]) / 2, 1.6 * x[1::2, 1::2]], axis=-1)
    return to_bytes(255 * np.sqrt(color))


@workload(lambda rng, h, w: (pixels(rng, h // 2 * 2, w // 2 * 2), pixels(rng, h // 2, w // 2, 2)))
def nv12_to_rgb(luma, chroma):
    y = 298 * (luma.astype(np.int32) - 16) + 128
    full = np.repeat(np.repeat(chroma.astype(np.int32) - 128, 2, axis=0), 2, axis=1)
    u, v = full[..., 0], full[..., 1]
    color = np.stack([y + 409 * v, y - 100 * u - 208 * v, y + 516 * u], axis=-1)
    return np.clip(color >> 8, 0, 255).astype(np.uint8)


@workload(lambda rng, h, w: (rng.random((4, h // 16 * 2, w // 16 * 2, 24), dtype=f32),))
def relu_max_pool(x):
    n, h, w, c = x.shape
    return np.maximum(x - 0.5, 0).reshape(n, h // 2, 2, w // 2, 2, c).max(axis=(2, 4))


@workload(rgb)
def pyramid_down(img):
    p = np.pad(img.astype(np.int32), ((2, 2), (2, 2), (0, 0)), mode="reflect")
    v = p[:-4:2] + 4 * p[1:-3:2] + 6 * p[2:-2:2] + 4 * p[3:-1:2] + p[4::2]
    total = v[:, :-4:2] + 4 * v[:, 1:-3:2] + 6 * v[:, 2:-2:2] + 4 * v[:, 3:-1:2] + v[:, 4::2]
    return ((total + 128) >> 8).astype(np.uint8)


@workload(plane)
def rotate_bilinear(img):
    h, w = img.shape
    down, across = np.arange(h, dtype=np.float32)[:, None] - h / 2, np.arange(w, dtype=np.float32) - w / 2
    y = np.clip(0.9375 * down + 0.34375 * across + h / 2, 0, h - 2)
    x = np.clip(0.9375 * across - 0.34375 * down + w / 2, 0, w - 2)
    i, j = y.astype(np.int32), x.astype(np.int32)
    fy, fx = y - np.floor(y), x - np.floor(x)
    return (img[i, j] * (1 - fx) + img[i, j + 1] * fx) * (1 - fy) + (
        img[i + 1, j] * (1 - fx) + img[i + 1, j + 1] * fx
    ) * fy


@workload(lambda rng, h, w: tuple(rng.uniform(0.5, 2, h * w // 2) for _ in range(3)))
def option_prices(spot, strike, years):
    def normal(d):
        t = 1 / (1 + 0.33267 * np.abs(d))
        tail = 0.3989423 * np.exp(-d * d / 2) * t * (0.4361836 + t * (0.9372980 * t - 0.1201676))
        return np.where(d > 0, 1 - tail, tail)

    spread = 0.3 * np.sqrt(years)
    d = (np.log(spot / strike) + 0.065 * years) / spread
    return spot * normal(d) - strike * np.exp(-0.02 * years) * normal(d - spread)


@workload(lambda rng, h, w: (rng.random((h // 2, w)),))
def total_variation(u):
    dx, dy = np.roll(u, -1, axis=1) - u, np.roll(u, -1, axis=0) - u
    size = np.sqrt(dx * dx + dy * dy + 1e-6)
    px, py = dx / size, dy / size
    return u + 0.1 * (px - np.roll(px, 1, axis=1) + py - np.roll(py, 1, axis=0))


@workload(lambda rng, h, w: (rng.random((61, h // 8, w // 8), dtype=f32),))
def diffuse_volume(u):
    for _ in range(2):
        p = np.pad(u, 1, mode="edge")
        faces = p[:-2, 1:-1, 1:-1] + p[2:, 1:-1, 1:-1] + p[1:-1, :-2, 1:-1] + p[1:-1, 2:, 1:-1]
        u = 0.4 * u + 0.1 * (faces + p[1:-1, 1:-1, :-2] + p[1:-1, 1:-1, 2:])
    return u


@workload(lambda rng, h, w: (rng.random((h + w, 3), dtype=f32), rng.random(h + w, dtype=f32)))
def gravity(positions, masses):
    apart = positions[None, :, :] - positions[:, None, :]
    squared = (apart * apart).sum(axis=-1) + 0.01
    return (apart * (masses / (squared * np.sqrt(squared)))[..., None]).sum(axis=1)
