"""The seal: traced code can read the outside world, under guard, and cannot affect it."""

from jitgraph.tracing.seal.admission import Seal
from jitgraph.tracing.seal.callables import BoundInlined, Inlined
from jitgraph.tracing.seal.pictures import is_picture, with_pixels

__all__ = ["BoundInlined", "Inlined", "Seal", "is_picture", "with_pixels"]
