"""What to say about a TensorFlow name that jitgraph does not have."""

from collections.abc import Callable
from typing import NoReturn

_HINTS = {
    ("Optimizer", "gradient", "Gradient", "hessians"): "Gradients and optimisers are not supported.",
    ("Queue", "queue", "Reader", "Coordinator", "_producer", "shuffle_batch", "Dataset", "data"): (
        "Read the data in Python, and feed it to a placeholder."
    ),
    ("decode_", "encode_", "read_file"): "Read and write pictures with jitgraph.image, and feed the arrays.",
    ("TensorArray", "rnn"): "tf.scan and tf.map_fn collect the results of a loop.",
    ("meta_graph", "graph_def", "GraphDef", "saved_model"): "Build the graph in code, and restore its variables.",
    ("eager",): "To run code at once, write it in NumPy and decorate it with jitgraph.function.",
}


def missing(prefix: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of the module that stands for `tf.<prefix>`."""

    def refuse(name: str) -> NoReturn:
        hints = [hint for parts, hint in _HINTS.items() if any(part in name for part in parts)]
        hint = hints[0] if hints else "docs/tensorflow.md lists the TensorFlow names that it has."
        raise AttributeError(f"jitgraph does not support tf.{prefix}{name}. {hint}")

    return refuse
