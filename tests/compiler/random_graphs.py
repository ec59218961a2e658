"""Random graphs over every primitive, run compiled and interpreted with a guard page beside each buffer.

Run many with `python -m tests.compiler.random_graphs FIRST_SEED COUNT`. A stray access ends the process.
"""

import contextlib
import ctypes
import math
import mmap
import random
import sys
import traceback
from unittest import mock

import numpy as np

from jitgraph import compiler, ir
from jitgraph.compiler import accesses
from jitgraph.compiler.layout import layout_of
from jitgraph.compiler.vectorise import vectorise
from jitgraph.ir import build
from jitgraph.runtime import Planner, RunFailed, program

DTYPES = ["?", "u1", "u1", "u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f4", "f4", "f8"]
LENGTHS = [1, 2, 3, 3, 3, 4, 5, 7, 8, 12, 16, 17, 20, 31, 33, 40, 64, 67, 70, 130, 200]
LARGEST = 60_000
MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def guarded(shape, dtype, at_end):
    """An array that touches a page which may not be read or written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if sys.platform == "win32" or not size:
        return np.empty(shape, dtype)
    inner = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    memory[:] = 0xA5
    for start in (0, mmap.PAGESIZE + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (inner - size) * at_end
    return memory[start : start + size].view(dtype).reshape(shape)


@contextlib.contextmanager
def guard_pages(seed):
    """Plans that are made in this context get their results and temporaries from `guarded`.

    For some seeds their stores also bypass the cache, as otherwise only those of huge arrays do.
    """
    with (
        mock.patch.object(program, "allocate", lambda shape, dtype: guarded(shape, dtype, at_end=seed % 2)),
        mock.patch.object(accesses, "is_streamed", lambda result, nest: seed % 3 == 0 and result not in nest.read),
    ):
        yield


class Generator:
    """Floats hold small whole numbers and halves, so that a sum is exact in any order."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.inputs, self.arrays, self.made = [], [], []
        self.exact = True

    def shape(self):
        pick = self.random.choice
        while True:
            shape = tuple(pick(LENGTHS) for _ in range(pick([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4])))
            if len(shape) == 1 and self.random.random() < 0.2:
                shape = (pick([5000, 20_000, 33_333]),)
            if math.prod(shape) <= LARGEST:
                return shape

    def input(self, shape, dtype, low=-4, high=5):
        dtype, pick = np.dtype(dtype), self.random.choice
        order = list(range(len(shape)))
        steps = [1] * len(shape)
        if self.random.random() < 0.3:
            self.random.shuffle(order)
        if self.random.random() < 0.3:
            steps = [pick([1, 1, -1, 2, -3]) for _ in shape]
        sizes = [(n - 1) * abs(step) + 1 for n, step in zip(shape, steps)]
        base = guarded([sizes[axis] for axis in order], dtype, pick([0, 1])).transpose(np.argsort(order).astype(int))
        array = base[(*[slice(None, None, step) for step in steps], ...)]
        if dtype.itemsize == 1 and dtype.kind != "b" and low == -4:
            low, high = -128, 128
        array[...] = self.numbers.integers(low, high, shape).astype(dtype)
        self.arrays.append(array)
        self.inputs.append(build.input(len(self.inputs), shape, dtype, array.strides))
        return self.inputs[-1]

    def like(self, x):
        """Another node of the same shape and dtype."""
        roll = self.random.random()
        if roll < 0.25:
            values = [0, 1, 2, 3, 7] + [0.5, -2, -0.25] * (x.dtype.kind == "f")
            return build.full(x.shape, self.random.choice(values), x.dtype)
        fitting = [y for y in self.made if y.ndim == x.ndim and all(a in (1, b) for a, b in zip(y.shape, x.shape))]
        if roll < 0.75 and fitting:
            return build.broadcast(self.cast(self.random.choice(fitting), x.dtype), x.shape)
        shape = tuple(n if self.random.random() < 0.7 else 1 for n in x.shape)
        if roll < 0.8:
            return build.broadcast(build.constant(self.numbers.integers(0, 4, shape).astype(x.dtype)), x.shape)
        if roll < 0.85:
            return build.broadcast(build.cast(build.reshape(build.iota(math.prod(shape)), shape), x.dtype), x.shape)
        return build.broadcast(self.input(shape, x.dtype), x.shape)

    def region(self, shape):
        starts, steps, counts = [], [], []
        for n in shape:
            step = self.random.choice([1] * 6 + [-1, 2, 3, -2])
            low = self.random.choice([0, 0, min(1, n - 1), self.random.randrange(n)])
            high = self.random.choice([n - 1, n - 1, max(n - 2, low), self.random.randrange(low, n)])
            starts.append(low if step > 0 else high)
            steps.append(step)
            counts.append((high - low) // abs(step) + 1)
        return tuple(starts), tuple(steps), tuple(counts)

    def axis(self, x):
        return self.random.randrange(x.ndim)

    def cast(self, x, dtype=None):
        return build.cast(x, dtype or self.random.choice(DTYPES))

    def binary(self, x):
        ops = ["add", "add", "multiply", "minimum", "maximum", "less", "equal"]
        ops += ["subtract", "floor_divide", "remainder"] * (x.dtype.kind != "b")
        ops += ["bitwise_xor", "bitwise_and", "right_shift", "left_shift"] * (x.dtype.kind in "iu")
        operands = [x, self.like(x)]
        self.random.shuffle(operands)
        return build.apply(self.random.choice(ops), *operands)

    def unary(self, x):
        return build.apply(
            self.random.choice(["absolute", "floor"] + ["negative", "square"] * (x.dtype.kind != "b")), x
        )

    def where(self, x):
        return build.apply("where", build.apply("less", x, self.like(x)), x, self.like(x))

    def slice(self, x):
        return build.slice(x, *self.region(x.shape))

    def transpose(self, x):
        return build.transpose(x, self.random.sample(range(x.ndim), x.ndim))

    def reshape(self, x):
        shape = list(x.shape)
        axis = self.axis(x)
        factors = [k for k in (2, 3, 4, 5, 8) if shape[axis] % k == 0]
        if factors and x.ndim < 4 and self.random.random() < 0.5:
            k = self.random.choice(factors)
            shape[axis : axis + 1] = self.random.choice([(k, shape[axis] // k), (shape[axis] // k, k)])
        elif self.random.random() < 0.2:
            shape.reverse()
        else:
            shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
        return build.reshape(x, tuple(shape))

    def broadcast(self, x):
        axis = self.random.randrange(x.ndim + 1)
        x = build.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))
        return build.broadcast(x, build.replaced(x.shape, axis, self.random.choice([2, 3, 4, 20])))

    def window(self, x):
        axis = self.axis(x)
        x = build.window(x, axis, min(x.shape[axis], self.random.choice([2, 3, 5, 11, 19, 40])))
        return build.reshape(self.fold(x, [x.ndim - 1]), x.shape[:-1]) if self.random.random() < 0.8 else x

    def pad(self, x, axis=None, widths=None):
        mode = self.random.choice(MODES)
        fill = self.like(build.full((), 0, x.dtype)) if mode == "constant" else None
        widths = widths or [self.random.choice([0, 1, 1, 2, 3, 9, 25]) for _ in range(2)]
        return build.pad(x, self.axis(x) if axis is None else axis, *widths, mode, fill)

    def stencil(self, x):
        axes = self.random.sample(range(x.ndim), min(x.ndim, self.random.choice([1, 2, 2])))
        radius, padded = self.random.choice([1, 1, 2]), x
        for axis in sorted(axes, reverse=True):
            padded = self.pad(padded, axis, (radius, radius))
        total = x
        for _ in range(self.random.choice([2, 3, 4])):
            starts = tuple(self.random.randint(0, 2 * radius) * (axis in axes) for axis in range(x.ndim))
            tap = build.slice(padded, starts, (1,) * x.ndim, x.shape)
            total = build.apply(self.random.choice(["add", "add", "maximum"]), total, tap)
        return total

    def concat(self, x):
        axis = self.axis(x)
        parts = [x] + [self.like(x) for _ in range(self.random.choice([1, 1, 2, 10]))]
        parts = [build.slice_axis(p, axis, 0, self.random.choice([1, x.shape[axis]])) for p in parts]
        self.random.shuffle(parts)
        return build.concat(parts, axis)

    def update(self, x):
        for _ in range(self.random.choice([1, 1, 2, 3, 10])):
            starts, steps, shape = self.region(x.shape)
            value = self.like(build.slice(x, starts, steps, shape))
            if self.random.random() < 0.5:
                value = build.apply("add", value, build.slice(x, starts, steps, shape))
            x = build.update(x, value, starts, steps)
        return x

    def gather(self, x):
        shape = self.random.choice([(), (5,), (40,), (21, 2), (18, 35)])
        chosen = []
        for n in x.shape[: self.random.choice([1, 1, 2])]:
            reach = min(n, 127) + (self.random.random() < 0.03)
            if self.random.random() < 0.4:
                chosen.append(build.constant(self.numbers.integers(-min(n, 127), reach, shape)))
            else:
                dtype = self.random.choice(["u1", "i1", "i4", "i8", "u8"])
                chosen.append(self.input(shape, dtype, 0 if dtype[0] == "u" else -min(n, 127, 3), reach))
        return build.gather(x, chosen)

    def resample(self, x):
        if x.shape[0] < 4:
            return x
        scale, taps = self.random.choice([0.4, 1, 2, 3.3]), self.random.choice([2, 3, 12])
        rows = (np.arange(max(int(x.shape[0] / scale), 1)) * scale).astype(int)[:, None] + np.arange(taps) - 1
        picked = build.gather(self.stencil(x), [build.constant(np.abs(rows).clip(0, x.shape[0] - 1))])
        return build.reshape(self.fold(picked, [1]), picked.shape[:1] + picked.shape[2:])

    def lookup(self, x):
        table = self.numbers.integers(0, 9, (256, 3) if self.random.random() < 0.3 else 256)
        return build.gather(build.constant(table.astype(self.random.choice(DTYPES))), [self.cast(x, "u1")])

    def histogram(self, x):
        return build.histogram(build.cast(self.small(x), self.random.choice(["u1", "i8"])), self.random.choice([8, 20]))

    def fold(self, x, axes):
        op = self.random.choice(["add", "add", "minimum", "maximum", "argmin", "argmax", "multiply"])
        if x.dtype.kind == "f" and op in ("add", "multiply"):
            op, x = "add", self.small(x)
        return build.reduce(op, x, axes[:1] if op.startswith("arg") else axes)

    def small(self, x):
        return build.cast(build.apply("bitwise_and", build.cast(x, "i4"), build.full(x.shape, 7, "i4")), x.dtype)

    def reduce(self, x):
        reduced = self.fold(x, self.random.sample(range(x.ndim), self.random.randint(1, x.ndim)))
        if self.random.random() < 0.5:
            return build.apply("add", x, build.broadcast(build.cast(reduced, x.dtype), x.shape))
        return reduced

    def matmul(self, x):
        if x.ndim < 2:
            return x
        other = self.input((*x.shape[:-2], x.shape[-1], self.random.choice([1, 3, 20])), x.dtype)
        return build.matmul(self.small(x), other)

    def convolve(self, x):
        axis = self.axis(x)
        windows = build.window(self.small(self.cast(x, "f4")), axis, min(x.shape[axis], 5))
        depth = math.prod(windows.shape[-2:])
        weights = self.input((depth, self.random.choice([9, 32, 70])), "f4")
        return build.matmul(build.reshape(windows, (windows.size // depth, depth)), weights)

    def call(self, x):
        return build.call(flipped, [x], [(x.shape, x.dtype)])[0]

    def graph(self):
        self.made.append(self.input(self.shape(), self.random.choice(DTYPES)))
        anywhere = [self.binary] * 4 + [self.cast] * 3 + [self.unary, self.where, self.broadcast, self.lookup]
        with_axes = [self.stencil] * 4 + [self.slice, self.reduce] * 2 + [self.transpose, self.reshape, self.window]
        with_axes += [
            self.pad,
            self.concat,
            self.update,
            self.gather,
            self.matmul,
            self.call,
            self.histogram,
            self.resample,
            self.convolve,
        ]
        for _ in range(self.random.randint(1, 9)):
            x = self.made[-1] if self.random.random() < 0.85 else self.random.choice(self.made)
            y = self.random.choice(anywhere + with_axes * bool(x.ndim))(x)
            if y.size <= 4 * LARGEST and y.ndim <= 5:
                self.made.append(y)
        return [self.made[-1]] + self.random.sample(self.made, self.random.choice([0, 0, 0, 1, 1]))


def flipped(array):
    return (array[::-1],)


def check_addresses(seed):
    """Every address is in bounds by its own range. That covers the rings too, which no guard page can watch."""
    plan = compiler.plan(Generator(seed).graph(), compiler.Target(64))
    for kernel in [step for step in plan.steps if isinstance(step, compiler.Kernel)]:
        for nest in vectorise(kernel.group, plan.layouts, compiler.Target(64)).values():
            for buffer, flat, _ in nest.addresses.values():
                layout = layout_of(buffer, plan.layouts)
                lowest = sum((n - 1) * min(stride, 0) for n, stride in zip(buffer.shape, layout.strides))
                assert flat.within(lowest, layout.size), (flat.bounds, layout)


def check(seed):
    check_addresses(seed)
    generator = Generator(seed)
    outputs = generator.graph()
    try:
        expected = Planner("interpreter").prepare(generator.inputs, outputs).run(*generator.arrays)
    except RunFailed:
        expected = None
    with guard_pages(seed):
        compiled = Planner("compiled").prepare(generator.inputs, outputs)
    if expected is None:
        with contextlib.suppress(RunFailed):  # the bad index may be one that no result needs
            compiled.run(*generator.arrays)
        return
    for got, want in zip(compiled.run(*generator.arrays), expected, strict=True):
        assert got.flags.c_contiguous and got.flags.writeable
        np.testing.assert_array_equal(got, want, ir.show(outputs), strict=True)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failures = []
    for seed in range(first, first + count):
        print(seed, end="\r", flush=True)
        try:
            check(seed)
        except Exception:
            failures.append(seed)
            print(f"seed {seed}: {traceback.format_exc(-2)}")
    print(f"{count - len(failures)} passed, {len(failures)} failed", *failures)
