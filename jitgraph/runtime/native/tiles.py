"""The values of the kernel language, in LLVM: tiles of lanes by channels, and how one is rearranged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from jitgraph.ops.lanes import Lanes
from jitgraph.runtime import machine
from jitgraph.runtime.native.shuffles import constants, shuffle

I32, I64 = ir.IntType(32), ir.IntType(64)


class Pattern(NamedTuple):
    """Lane `l` of channel `c` lies at `stride * l + channels[c]`."""

    lanes: int = 1
    stride: int = 0
    channels: tuple[int, ...] = (0,)
    interleaved: bool = False

    @property
    def form(self) -> Form:
        return Form(len(self.channels), self.lanes, self.interleaved)

    @property
    def offsets(self) -> list[int]:
        return [self.stride * lane + self.channels[channel] for channel, lane in self.form.elements]


class Form(NamedTuple):
    """The shape of a tile. It has one vector of `lanes` for each channel, which if interleaved holds a mix of all."""

    channels: int = 1
    lanes: int = 1
    interleaved: bool = False

    @property
    def elements(self) -> list[tuple[int, int]]:
        """The channel and lane of each element, in the order in which the vectors hold them."""
        if self.interleaved:
            return [(channel, lane) for lane in range(self.lanes) for channel in range(self.channels)]
        return [(channel, lane) for channel in range(self.channels) for lane in range(self.lanes)]

    def place(self, channel: int, lane: int) -> int:
        """Where the vectors hold an element. An axis of length 1 is broadcast."""
        channel, lane = channel % self.channels, lane % self.lanes
        return lane * self.channels + channel if self.interleaved else channel * self.lanes + lane


def broadcast(*forms: Form) -> Form:
    return Form(*map(max, zip(*forms)))


class Tile(NamedTuple):
    parts: list[Lanes]
    form: Form

    @property
    def dtype(self) -> np.dtype:
        return self.parts[0].dtype

    def to(self, form: Form) -> Tile:
        if form == self.form:
            return self
        channels, lanes, interleaved = self.form
        is_large = channels * lanes * self.dtype.itemsize > 4 * machine.vector_bytes()
        if interleaved and form == (channels, lanes, False) and channels % 2 == 0 and is_large:
            # A transposition takes n log n shuffles in rounds of even and odd channels, and n squared at once.
            pairs, half = list(zip(self.parts[::2], self.parts[1::2])), Form(channels // 2, lanes, True)
            halves = [
                Tile([shuffle(pair, range(odd, 2 * lanes, 2)) for pair in pairs], half).planar() for odd in (0, 1)
            ]
            return Tile([part for both in zip(halves[0].parts, halves[1].parts) for part in both], form)
        return arranged(self.parts, [self.form.place(*element) for element in form.elements], form)

    def planar(self) -> Tile:
        return self.to(self.form._replace(interleaved=False))

    def map(self, rule: Callable[..., Lanes], *others: Tile) -> Tile:
        form = broadcast(self.form, *[other.form for other in others])
        return Tile([rule(*parts) for parts in zip(*[tile.to(form).parts for tile in (self, *others)])], form)


def arranged(vectors: Sequence[Lanes], places: Sequence[int], form: Form) -> Tile:
    """A tile of the elements of `vectors` at `places`."""
    return Tile(
        [shuffle(vectors, places[start : start + form.lanes]) for start in range(0, len(places), form.lanes)], form
    )


def offsets(builder: ir.IRBuilder, pattern: Pattern, dtype: np.dtype) -> Tile:
    values, lanes = pattern.offsets, pattern.lanes
    runs = [values[start : start + lanes] for start in range(0, len(values), lanes)]
    return Tile([Lanes(builder, constants(run, 8 * dtype.itemsize), dtype) for run in runs], pattern.form)


def fold(rule: Callable[[Lanes, Lanes], Lanes], tile: Tile) -> Tile:
    """Combine the lanes of each channel, pairwise."""
    parts = tile.planar().parts
    while (half := parts[0].count // 2) > 0:
        parts = [rule(shuffle([part], range(half)), shuffle([part], range(half, 2 * half))) for part in parts]
    return Tile(parts, tile.form._replace(lanes=1))
