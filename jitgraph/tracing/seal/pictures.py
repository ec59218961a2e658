"""Pillow images as arguments. Their pixels enter a trace as an array that the guards read afresh on each call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitgraph.tracing.seal.proxy import Proxy, class_of, handler_of


def is_picture(value: Any) -> bool:
    """Whether `value` is a Pillow image, or stands for one. Pillow need not be installed."""
    return hasattr(class_of(value), "getbands")


def pixels(read: Callable[[Any], Any], picture: Any) -> Any:
    """`read(picture)`, which is traced if the image came from outside the seal."""
    if type(picture) is not Proxy:
        return read(picture)
    handler = handler_of(picture)
    seal, guards, real, path = handler.seal, handler.seal.guards, handler.real, handler.path
    if not path:
        handler.refuse()
    seal.reads_pictures = True
    # These come first, so that the plans for other sizes copy no pixels.
    guards.require(f"({path}.size, {path}.mode) == {guards.constant((real.size, real.mode))}")
    try:
        return seal.admit(read(real), guards.read(f"{guards.constant(read)}({path})"))
    except Exception as error:
        seal.trace.note(error)
        raise


def with_pixels(
    read: Callable[[Any], Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments, with an array in place of each Pillow image."""

    def converted(value: Any) -> Any:
        return pixels(read, value) if is_picture(value) else value

    return tuple(map(converted, args)), {name: converted(value) for name, value in kwargs.items()}
