"""Record TensorFlow's answers to the programs that have none yet."""

import json

import numpy as np
import tensorflow.compat.v1 as tf

from . import EXPECTED, PROGRAMS
from .common import attempt


def encode(value):
    if isinstance(value, Exception):
        return {"raises": [type(value).__name__]}
    if isinstance(value, bytes):
        return {"type": "bytes", "items": list(value)}
    if isinstance(value, (np.ndarray, np.generic)):
        kind = "ndarray" if isinstance(value, np.ndarray) else "numpy_scalar"
        items = [float(str(item)) if value.dtype.kind == "f" else item.item() for item in value.flat]
        return {"type": kind, "dtype": value.dtype.name, "shape": value.shape, "value": items}
    if isinstance(value, dict):
        return {"type": type(value).__name__, "items": {key: encode(item) for key, item in value.items()}}
    if isinstance(value, (list, tuple)):
        return {"type": type(value).__name__, "items": [encode(item) for item in value]}
    return value


tf.disable_v2_behavior()
answers = json.loads(EXPECTED.read_text())
for name in [name for name in PROGRAMS if name not in answers]:
    tf.reset_default_graph()
    if isinstance(result := attempt(PROGRAMS[name], tf), Exception):
        print(f"{name} raises {result!r}")
    answers[name] = {"result": encode(result)}
EXPECTED.write_text("{\n" + ",\n".join(f' "{name}": {json.dumps(answers[name])}' for name in PROGRAMS) + "\n}\n")
