"""What `jitgraph demo` runs: a photograph developed in six steps, compiled and interpreted."""

from __future__ import annotations

import importlib.util
import itertools
import time
import timeit
from pathlib import Path

import numpy as np

from jitgraph import image
from jitgraph.runtime import get_num_threads
from jitgraph.tracing import function

SAMPLE = "hubble_deep_field.jpg"


def develop(photo: np.ndarray) -> np.ndarray:
    """Lift the shadows, sharpen, enrich the colours, add a glow, darken the corners, and return to bytes."""
    x = np.sqrt(image.convert(photo, np.float32))
    x = image.unsharp_mask(x, sigma=1.0, amount=1.2)
    x = image.saturation(x * x * (2.2 - 1.2 * x), 1.6)
    x = x + 0.6 * image.gaussian_blur(np.maximum(x - 0.6, 0), sigma=2.0)
    down, across = [np.linspace(-1, 1, length, dtype=np.float32) for length in photo.shape[:2]]
    vignette = 1 - 0.25 * (down[:, None] ** 2 + across**2)
    return image.convert(x * vignette[..., None], np.uint8)


def sample_photograph() -> Path:
    package = importlib.util.find_spec("skimage")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("give a photograph, or install the sample one: pip install 'jitgraph[examples]'")
    return Path(package.origin).parent / "data" / SAMPLE


def run(photo: str | None, output: str | None) -> None:
    """Develop a photograph, save it under a name that is not taken, and print both backends' times."""
    source = Path(photo) if photo else sample_photograph()
    names = (Path(f"jitgraph-demo{f'-{number}' if number else ''}.jpg") for number in itertools.count())
    target = Path(output) if output else next(name for name in names if not name.exists())
    if target.exists() and target.samefile(source):
        raise FileExistsError(f"{target} is the photograph itself; choose another output")
    from jitgraph.image.files import read_with_profile

    pixels, profile = read_with_profile(source, rgb=True)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"{source} holds {pixels.dtype} measurements; the demo needs a photograph of 8 or 16 bits")
    print(f"{source.name}: {pixels.shape[1]} x {pixels.shape[0]} pixels")
    compiled, interpreted = function(develop, strict=True), function(develop, backend="interpreter", strict=True)

    start = time.perf_counter()
    result = compiled(pixels)
    first = time.perf_counter() - start
    image.write(target, result, profile=profile)
    difference = np.abs(interpreted(pixels).astype(np.int16) - result).max()
    slow = timeit.timeit(lambda: interpreted(pixels), number=1)
    fast = min(timeit.repeat(lambda: compiled(pixels), number=1, repeat=10))
    print(f"interpreter {slow * 1000:8.1f} ms")
    print(f"compiled    {fast * 1000:8.1f} ms  {slow / fast:.1f}x as fast, on {get_num_threads()} threads")
    print(f"first call  {first * 1000:8.1f} ms  with tracing, and compiling what was not cached")
    print(f"wrote {target}; the backends differ by at most {difference} of 255 levels")
