"""TensorFlow 1 programs give TensorFlow's answers."""

import json

import numpy as np
import pytest

import jitgraph
from tests.graph.programs import EXPECTED, PROGRAMS
from tests.graph.programs.common import attempt

ANSWERS = json.loads(EXPECTED.read_text())


def differences(got, want, path="result"):
    if not isinstance(want, dict):
        if isinstance(got, (Exception, np.ndarray)) or got != want:
            yield f"{path} is {got!r}, not {want!r}"
    elif "raises" in want:
        if not any(kind.__name__ in want["raises"] for kind in type(got).__mro__):
            yield f"{path} is {got!r}, not a {want['raises']}"
    elif ("numpy_scalar" if isinstance(got, np.generic) else type(got).__name__) != want["type"]:
        yield f"{path} is {got!r}, not a {want['type']}"
    elif "value" in want:
        value = np.array(want["value"], want["dtype"]).reshape(want["shape"])
        is_close = np.array_equal if value.dtype.kind != "f" else lambda a, b: np.allclose(a, b, 1e-5, 1e-6, True)
        if (got.dtype, got.shape) != (value.dtype, value.shape) or not is_close(got, value):
            yield f"{path} is {got!r}, not {value!r}"
    else:
        items = want["items"] if isinstance(want["items"], dict) else dict(enumerate(want["items"]))
        assert len(got) == len(items), path
        for key, item in items.items():
            yield from differences(got[key], item, f"{path}[{key!r}]")


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, backend):
    got, want = attempt(PROGRAMS[name], jitgraph), ANSWERS[name]["result"]
    if isinstance(got, Exception) and "raises" not in want:
        raise got
    found = list(differences(got, want))
    assert not found, "\n".join(found)
