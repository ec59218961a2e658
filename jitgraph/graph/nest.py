"""Nested lists, tuples and dicts, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

CONTAINERS = (list, tuple, dict)


def flatten(structure: Any) -> list[Any]:
    if not isinstance(structure, CONTAINERS):
        return [structure]
    leaves = []
    for item in structure.values() if isinstance(structure, dict) else structure:
        if isinstance(item, CONTAINERS):
            leaves += flatten(item)
        else:
            leaves.append(item)
    return leaves


def _refill(structure: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(structure, dict):
        filled = structure.copy()  # keeps the type, and a defaultdict's factory
        filled.update([(key, _refill(item, leaves)) for key, item in structure.items()])
        return filled
    if not isinstance(structure, CONTAINERS):
        return next(leaves)
    items = [_refill(item, leaves) if isinstance(item, CONTAINERS) else next(leaves) for item in structure]
    return items if type(structure) is list else getattr(structure, "_make", type(structure))(items)


def refill(structure: Any, leaves: Iterable[Any]) -> Any:
    """`structure` with other leaves."""
    return _refill(structure, iter(leaves))


def flatten_like(model: Any, structure: Any) -> list[Any]:
    """The leaves of `structure`, in the order of `model`'s. They must nest alike; lists and tuples count as one."""
    if isinstance(model, dict) and isinstance(structure, dict) and model.keys() == structure.keys():
        return [leaf for key in model for leaf in flatten_like(model[key], structure[key])]
    if isinstance(model, (list, tuple)) and isinstance(structure, (list, tuple)) and len(model) == len(structure):
        return [leaf for pair in zip(model, structure) for leaf in flatten_like(*pair)]
    if isinstance(model, CONTAINERS) or isinstance(structure, CONTAINERS):
        raise ValueError(f"{model!r} and {structure!r} must have the same structure")
    return [structure]
