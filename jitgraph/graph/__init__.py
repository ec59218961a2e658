"""TensorFlow 1's way of working: build a graph of deferred operations, then run parts of it in a session."""

__all__: list[str] = []


def public(name: str) -> object:
    """What `jitgraph.<name>` means."""
    if name not in __all__:
        raise AttributeError(f"module 'jitgraph' has no attribute {name!r}")
    return globals()[name]
