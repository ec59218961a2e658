import numpy as np
import pytest

import jitgraph
from jitgraph import image


class _Interpreted:
    """`jitgraph.image` on the interpreter, so that conventions can be checked widely without compiling."""

    def __getattr__(self, name):
        return jitgraph.function(getattr(image, name), backend="interpreter", strict=True)


@pytest.fixture(scope="session")
def interpreted():
    return _Interpreted()


@pytest.fixture
def noise():
    """Makes seeded images that span their dtype's range."""
    rng = np.random.default_rng(0)

    def make(*shape, dtype=np.uint8):
        if np.dtype(dtype).kind == "f":
            return rng.random(shape).astype(dtype)
        return rng.integers(0, np.iinfo(dtype).max + 1, shape, dtype)

    return make


@pytest.fixture(scope="session")
def assert_close():
    """Checks shape and values. Integers may differ by `levels` from a reference that is first saturated."""

    def check(actual, expected, levels=0.51, tolerance=2e-5):
        expected = np.asarray(expected, np.float64)
        assert actual.shape == expected.shape
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
        else:
            top = np.iinfo(actual.dtype).max
            np.testing.assert_allclose(actual, np.clip(expected, 0, top), rtol=0, atol=levels + top * 2e-6)

    return check
