"""The parameters of a kernel.

Whatever depends on the size of an array is a parameter, so that another size gives the same source. Parameters
are told apart by where they are used and never by value: two that are equal at one size differ at the next.
"""

from __future__ import annotations

import collections
from collections.abc import Hashable

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.index import Variable
from jitgraph.compiler.loops import Buffer


def type_name(dtype: np.dtype) -> str:
    return "boolean" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


class Signature:
    def __init__(self) -> None:
        self.arrays: dict[Buffer, str] = {}
        self.numbers: list[tuple[str, str, np.generic]] = []  # name, annotation, value
        self.patterns: dict[str, str] = {}
        self.scratch_bytes = 0
        self._names: dict[Hashable, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def fresh(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}{self._counts[stem] - 1}"

    def array(self, buffer: Buffer, stem: str) -> str:
        if buffer not in self.arrays:
            self.arrays[buffer] = self.fresh(stem)
        return self.arrays[buffer]

    def ring(self, buffer: Buffer, size: int) -> str:
        """A part of the thread's scratch memory. Its argument is its offset there."""
        if buffer not in self._names:
            name = self._names[buffer] = self.fresh("ring")
            self.numbers.append((name, f"Ring({type_name(buffer.dtype)})", np.int64(self.scratch_bytes)))
            self.scratch_bytes += size * buffer.dtype.itemsize
        return self._names[buffer]

    def integer(self, stem: str, value: int, use: Hashable = None) -> str:
        """An extent, pitch or offset. Asking again for the same `use` gives the same parameter."""
        if use is None or use not in self._names:
            self._names[use] = self.fresh(stem)
            self.numbers.append((self._names[use], "int", np.int64(value)))
        return self._names[use]

    def extent(self, variable: Variable) -> str:
        is_baked = variable.extent <= tuning.CHANNELS
        return str(variable.extent) if is_baked else self.integer("extent", variable.extent, variable)

    def number(self, value: np.generic) -> str:
        self.numbers.append((self.fresh("number"), type_name(value.dtype), value))
        return self.numbers[-1][0]

    def pattern(self, lanes: int, stride: int, channels: tuple[int, ...], interleaved: bool) -> str:
        """The name of a constant that says where the elements of a tile lie."""
        fields = [f"lanes={lanes}", f"stride={stride}"] * (lanes > 1)
        fields += [f"channels={channels}"] * (channels != (0,)) + ["interleaved=True"] * (
            interleaved and len(channels) > 1
        )
        definition = f"Pattern({', '.join(fields)})"
        if definition not in self.patterns:
            self.patterns[definition] = self.fresh("tile")
        return self.patterns[definition]

    def header(self) -> list[str]:
        constants = [f"{name} = {definition}" for definition, name in self.patterns.items()]
        parameters = [f"{name}: Array({type_name(buffer.dtype)})" for buffer, name in self.arrays.items()]
        parameters += [f"{name}: {annotation}" for name, annotation, _ in self.numbers]
        lines = ["    first: int, last: int,"]
        for parameter in parameters:
            if len(lines[-1]) + len(parameter) > 108:
                lines.append("   ")
            lines[-1] += f" {parameter},"
        return [*constants, "", "def kernel(", *lines, "):"]

    def packed_numbers(self) -> bytes:
        """Eight bytes for each number, in the order of the parameters."""
        return b"".join([value.tobytes().ljust(8, b"\0") for _, _, value in self.numbers])
