"""Random NumPy programs, to compare the compiled, interpreted and plain results of.

    python -m tests.random_programs --count 20000 [--first 0] [--backend interpreter]

A program is Python source, grown one statement at a time. Each statement is tried on real arrays, so the generator
needs no shape rules. Results must agree to the bit: only operations that NumPy defines exactly are drawn, and
float sums are taken of small whole numbers.
"""

import argparse
import math
import random
import sys
import warnings
from dataclasses import dataclass

import numpy as np

import jitgraph
from tests.compiler.random_graphs import guard_pages

INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
DTYPES = ["uint8"] * 3 + ["float32"] * 5 + ["float64"] * 2 + ["bool", *INTEGERS]
LAYOUTS = ["{}"] * 6 + ["fortran({})", "reversed_({})", "strided({})", "cropped({})", "unaligned({})", "frozen({})"]
PAD_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
OPERATORS = ["+", "+", "-", "-", "*", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", "<", "<=", "==", "!=", ">"]
UNARY = [
    "negative",
    "abs",
    "square",
    "sqrt",
    "floor",
    "ceil",
    "rint",
    "trunc",
    "sign",
    "invert",
    "isnan",
    "logical_not",
]
LARGEST = 60_000  # elements of any one value


def data(seed, shape, dtype):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        low, high = (limits.min, limits.max) if seed % 2 else (max(limits.min, -9), 9)
        return rng.integers(low, high, shape, dtype.newbyteorder("="), endpoint=True).astype(dtype)
    values = np.array(rng.normal(0, 40, shape), dtype)
    if seed % 4 == 0 and values.size:
        values.flat[rng.integers(0, values.size, 4)] = np.nan, np.inf, -np.inf, 0
    return values


def fortran(a):
    return a.copy("F")


def reversed_(a):
    return np.flip(np.flip(a).copy()) if a.ndim else a


def strided(a):
    return np.repeat(a, 2, -1)[..., ::2] if a.ndim else a


def cropped(a):
    return np.pad(a, 1)[(slice(1, -1),) * a.ndim] if a.ndim else a


def unaligned(a):
    moved = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    moved[...] = a
    return moved


def frozen(a):
    a.flags.writeable = False
    return a


def whole(x, dtype):
    """Small whole numbers, whose sums are exact in any order."""
    return (
        np.nan_to_num(np.clip(x, -50, 50)).astype(np.int8) if x.dtype.kind == "f" else x.astype(np.int8) >> 2
    ).astype(dtype)


HELPERS = {f.__name__: f for f in (data, fortran, reversed_, strided, cropped, unaligned, frozen, whole)} | {"np": np}


@dataclass
class Program:
    setup: list[str]
    """Statements that make the arguments."""
    body: list[str]
    results: list[str]

    @property
    def source(self):
        names = ", ".join(line.partition(" =")[0] for line in self.setup)
        lines = ["def arguments():", *self.setup, f"return {names},", "", f"def program({names}):", *self.body]
        lines.append(f"return {', '.join(self.results)},")
        return "\n".join(line if line.startswith("def") or not line else f"    {line}" for line in lines)

    def failure(self, backends):
        """How a backend disagrees with NumPy, if one does."""
        namespace = dict(HELPERS)
        exec(self.source, namespace)
        expected = outcome(namespace["program"], namespace["arguments"])
        for backend in backends:
            decorated = jitgraph.function(namespace["program"], backend=backend)
            for call in ("first", "second"):
                if problem := difference(outcome(decorated, namespace["arguments"]), expected):
                    return f"{backend}, {call} call: {problem}"
        return None

    def is_whole(self):
        namespace = dict(HELPERS)
        exec(self.source, namespace)
        decorated = jitgraph.function(namespace["program"], backend="interpreter")
        return decorated.explain(*namespace["arguments"]()).outcome == "whole"

    def shrunk(self, backends):
        """A program that fails too, with no statement or result to spare."""
        for field in ("results", "body", "setup"):
            lines = getattr(self, field)
            for position in range(len(lines)) if len(lines) > 1 else ():
                smaller = Program(**vars(self) | {field: lines[:position] + lines[position + 1 :]})
                try:
                    if smaller.failure(backends):
                        return smaller.shrunk(backends)
                except NameError:
                    continue
        return self


def outcome(function, make_arguments):
    """The results and then the arguments, or the exception."""
    arguments = make_arguments()
    with warnings.catch_warnings(action="ignore"):
        try:
            return [*function(*arguments), *arguments]
        except NameError:
            raise
        except Exception as error:
            return error


def difference(got, expected):
    if isinstance(got, Exception) or isinstance(expected, Exception):
        return None if type(got) is type(expected) else f"got {got!r}, expected {expected!r}"[:600]
    for position, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        kinds = [f"{type(x).__name__} {x.dtype}{x.shape}" for x in (ours, theirs)]
        if kinds[0] != kinds[1]:
            return f"value {position} is {kinds[0]}, expected {kinds[1]}"
        wrong = np.argwhere(np.atleast_1d((ours != theirs) & ((ours == ours) | (theirs == theirs))))
        if len(wrong):
            place = tuple(wrong[0].tolist())
            values = np.atleast_1d(ours)[place], np.atleast_1d(theirs)[place]
            return f"value {position} ({kinds[0]}) has {len(wrong)} wrong; at {place} {values[0]}, expected {values[1]}"
    return None


class Generator:
    """Each method that `RULES` names returns a statement, or an expression to assign, about the array `x`."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.values = {}
        self.setup, self.body = [], []

    def program(self):
        rng, shape = self.rng, self.shape()
        for position in range(rng.choice([1, 1, 2, 2, 3])):
            own = shape if rng.random() < 0.7 else shape[rng.randint(0, len(shape)) :]
            dtype = rng.choice(DTYPES if rng.random() < 0.96 else ["float16", ">u2", ">f4"])
            made = rng.choice(LAYOUTS).format(f"data({rng.randrange(1000)}, {own}, {dtype!r})")
            if position and rng.random() < 0.12:
                made = rng.choice(["a0", "a0[...]", "a0.T", "a0[::-1]" if shape else "a0"])
            self.attempt(f"a{position} = {made}", self.setup)
        rules, weights = zip(*RULES.items())
        emphasis = [weight * rng.choice([0.2, 1, 1, 4]) for weight in weights]
        length = rng.randint(1, 12)
        for _ in range(10 * length):
            name = self.pick()
            if len(self.body) < length and (line := rng.choices(rules, emphasis)[0](self, name, self.values[name])):
                self.attempt(line[1:] if line[0] == "!" else f"v{len(self.body)} = {line}", self.body)
        names = list(self.values)
        return Program(
            self.setup, self.body, list(dict.fromkeys([names[-1], *rng.choices(names, k=rng.randint(0, 2))]))
        )

    def attempt(self, line, lines):
        """Keep `line` if NumPy takes it."""
        values = dict(self.values)
        try:
            with warnings.catch_warnings(action="ignore"):
                exec(line, HELPERS | values, values)
        except Exception:
            return
        if all(isinstance(x, np.ndarray | np.generic) and x.size <= LARGEST and x.ndim < 7 for x in values.values()):
            self.values = values
            lines.append(line)

    def shape(self):
        rng = self.rng

        def length():
            return rng.choice([rng.randint(1, 5), rng.randint(1, 20), rng.randint(1, 70), rng.randint(60, 300)])

        while True:
            shape = [length() for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4]))]
            if len(shape) == 2 and rng.random() < 0.4:
                shape.append(rng.choice([1, 2, 3, 3, 3, 4]))
            if shape and rng.random() < 0.03:
                shape[rng.randrange(len(shape))] = 0
            if math.prod(shape) <= LARGEST // 2:
                return tuple(shape)

    def pick(self):
        names = list(self.values)
        return names[-1] if self.rng.random() < 0.65 else self.rng.choice(names)

    def number(self):
        return self.rng.choice(["0", "1", "2", "3", "7", "100", "255", "(-1)", "0.5", "2.25", "(-1.5)", "0.1", "True"])

    def operand(self):
        return self.rng.choice(list(self.values)) if self.rng.random() < 0.6 else self.number()

    def axis(self, x):
        return self.rng.randrange(-x.ndim, x.ndim) if x.ndim else 0

    def axes(self, x):
        return self.rng.choice(
            [None, self.axis(x), self.axis(x), tuple(self.rng.sample(range(x.ndim), x.ndim // 2 + bool(x.ndim)))]
        )

    def slice(self, length):
        rng = self.rng
        start, stop = sorted(rng.randint(0, length) for _ in range(2))
        step = rng.choice([2, 2, 3])
        return rng.choice(
            [":", ":", "1:", ":-1", "1:-1", "::-1", f"{start}:{stop}", f"{start % 3}::{step}", f"::-{step}"]
        )

    def key(self, x):
        rng = self.rng
        items = [str(rng.randrange(-n, n)) if n and rng.random() < 0.15 else self.slice(n) for n in x.shape]
        kept = rng.randint(0, len(items))
        return ", ".join(rng.choice([items, [*items[:kept], "..."], ["...", *items[kept:]]])) or "..."

    def mask(self, name, x):
        leading = name + "[..., 0]" * (x.ndim > 1 and self.rng.random() < 0.3)
        return f"{leading} {self.rng.choice(['<', '>', '!='])} {self.rng.choice(['0', '3', '100'])}"

    def indices(self, length):
        rng, source = self.rng, self.pick()
        if rng.random() < 0.5 or self.values[source].dtype.kind == "f":
            return str([rng.randrange(-length, length) for _ in range(rng.randint(1, 7))] if length else [])
        return f"({source} % {length}).astype({rng.choice(['int64', 'int32', 'uint16'])!r})"

    def binary(self, name, x):
        operands = [name, self.operand()]
        self.rng.shuffle(operands)
        return f" {self.rng.choice(OPERATORS)} ".join(operands)

    def unary(self, name, x):
        return f"np.{self.rng.choice(UNARY)}({name})" if self.rng.random() < 0.9 else f"{name} ** 2"

    def choose(self, name, x):
        # Adding 0 hides which of 0.0 and -0.0 was the larger, which NumPy leaves open.
        return self.rng.choice(
            [
                f"np.where({name} > {self.operand()}, {self.operand()}, {name})",
                f"np.{self.rng.choice(['minimum', 'maximum'])}({name}, {self.operand()}) + False",
                f"np.clip({name}, {self.rng.choice(['0, 255', '2, 9', '-3.5, 9', 'None, 255'])}) + False",
            ]
        )

    def cast(self, name, x):
        dtype = self.rng.choice(DTYPES)
        if x.dtype.kind == "f" and dtype in INTEGERS:  # NumPy leaves a float that does not fit undefined
            name = f"np.clip(np.nan_to_num({name}), 0, 127)"
        return f"{name}.astype({dtype!r})"

    def view(self, name, x):
        rng = self.rng
        return rng.choice(
            [
                *[f"{name}[{self.key(x)}]"] * 5,
                f"{name}.transpose({rng.sample(range(x.ndim), x.ndim)})",
                f"np.flip({name}, {self.axes(x)})",
                f"np.rot90({name}, {rng.randint(1, 3)})",
                f"np.expand_dims({name}, {self.axis(x)})",
                f"np.broadcast_to({name}, {(rng.randint(1, 3), *x.shape)})",
                f"np.lib.stride_tricks.sliding_window_view({name}, {rng.randint(1, 5)}, {self.axis(x)})",
            ]
        )

    def reshape(self, name, x):
        rng, cut = self.rng, self.rng.randint(0, x.ndim)
        shapes = [
            (-1,),
            (*x.shape[:cut], -1),
            (-1, *x.shape[cut:]),
            (*x.shape[:cut], -1, rng.randint(2, 4), *x.shape[cut + 1 :]),
        ]
        return rng.choice([f"{name}.reshape({rng.choice(shapes)})"] * 4 + [f"{name}.ravel()", f"{name}.copy()"])

    def pad(self, name, x):
        rng, mode = self.rng, self.rng.choice(PAD_MODES)
        widths = [(rng.randint(0, 4), rng.randint(0, 4)) if rng.random() < 0.7 else (0, 0) for _ in x.shape]
        return (
            f"np.pad({name}, {widths}, {mode!r}{', constant_values=3' * (mode == 'constant' and rng.random() < 0.5)})"
        )

    def stencil(self, name, x):
        rng = self.rng
        radii = [rng.choice([0, 1, 1, 2]) if axis < 2 or rng.random() < 0.2 else 0 for axis in range(x.ndim)]
        is_padded = rng.random() < 0.75
        source = f"np.pad({name}, {[(r, r) for r in radii]}, {rng.choice(PAD_MODES)!r})" if is_padded else name
        taps = []
        for _ in range(rng.randint(2, 5)):
            starts = [rng.randint(0, 2 * r) for r in radii]
            key = ", ".join(f"{start or ''}:{start - 2 * r or ''}" for start, r in zip(starts, radii))
            taps.append(rng.choice(["", "", "2 * "]) + f"p[{key}]")
        return f"(lambda p: {rng.choice([' + ', ' + ', ' - ']).join(taps)})({source})" if x.ndim else None

    def join(self, name, x):
        rng, axis = self.rng, self.axis(x)
        parts = ", ".join([name, *[rng.choice([f"{name} * 2", self.pick()]) for _ in range(rng.randint(1, 3))]])
        return rng.choice(
            [
                f"np.concatenate([{parts}], {axis})",
                f"np.stack([{parts}], {rng.choice([-1, -1, axis])})",
                f"np.roll({name}, {rng.choice([1, -1, 2, rng.randint(-40, 40)])}, {self.axes(x)})",
                f"np.repeat({name}, {rng.randint(1, 3)}, {axis})",
                f"np.tile({name}, {[rng.randint(1, 2) for _ in x.shape]})",
            ]
        )

    def gather(self, name, x):
        if not x.ndim:
            return f"np.arange(256)[::-1][{name}]"
        axis = self.rng.randrange(x.ndim)
        second = f", {self.indices(x.shape[axis + 1])}" if axis + 1 < x.ndim and self.rng.random() < 0.3 else ""
        return self.rng.choice(
            [f"{name}[{':, ' * axis}{self.indices(x.shape[axis])}{second}]"] * 3 + [f"(np.arange(256) * 0.5)[{name}]"]
        )

    def reduce(self, name, x):
        rng = self.rng
        kind = rng.choice(["sum", "sum", "sum", "mean", "prod", "min", "max", "max", "argmin", "argmax", "any", "all"])
        if kind == "prod" and x.dtype.kind == "f":
            name = f"np.sign({name})"
        elif kind == "mean" or (kind == "sum" and x.dtype.kind == "f"):
            name = f"whole({name}, {rng.choice(['float32', 'float64'])!r})"
        axis = self.axis(x) if kind.startswith("arg") and rng.random() < 0.8 else self.axes(x)
        reduced = f"np.{kind}({name}, {axis}, keepdims={rng.random() < 0.5})" + " + False" * (
            kind in ("min", "max", "sum", "mean")
        )
        return f"{name} - {reduced}" if rng.random() < 0.3 else reduced

    def matmul(self, name, x):
        rng, dtype = self.rng, self.rng.choice(["float32", "float64", "int32"])
        inner, columns = x.shape[-1] if x.ndim else 1, rng.choice([1, 3, 4, 20])
        other = rng.choice(
            [f"{self.pick()}.T", f"np.arange({inner * columns}).reshape({inner}, {columns})", f"np.arange({inner})"]
        )
        return f"whole({name}, {dtype!r}) @ whole({other}, {dtype!r}) + 0"

    def create(self, name, x):
        length, dtype = x.shape[-1] if x.ndim else 1, self.rng.choice(DTYPES)
        return self.rng.choice(
            [
                f"np.zeros({x.shape}, {dtype!r})",
                f"np.full_like({name}, 5)",
                f"{name} + np.arange({length}, dtype={dtype!r})",
                f"{name} * np.linspace(-1, 2, {length})",
                f"np.indices({x.shape})[{self.axis(x)}]",
                f"np.array({name})",
            ]
        )

    def hand_over(self, name, x):
        return self.rng.choice([f"np.sort({name} + False, {self.axis(x)})", f"np.cumsum({name}, {self.axis(x)})"])

    def storable(self, x):
        """An operand that converts to the dtype of `x` in a defined way."""
        name = self.pick()
        return name if x.dtype.kind not in "iu" or self.values[name].dtype.kind != "f" else "7"

    def write(self, name, x):
        rng, key, operator = self.rng, self.key(x), self.rng.choice(["+", "-", "*", "^"])
        value, length = self.storable(x), x.shape[-1] if x.ndim else 0
        return "!" + rng.choice(
            [
                f"{name}[{key}] = {rng.choice(['1', value, f'{value}[{key}]', f'np.flip({name}[{key}])'])}",
                f"{name}[{key}] {operator}= {rng.choice(['3', f'{value}[{key}]'])}",
                f"{name}[1:] {operator}= {name}[:-1]",
                f"{name} {operator}= {self.operand()}",
                f"np.add({name}, {self.operand()}, out={name}, where={name} > 2)",
                f"{name}[..., {rng.sample(range(length), min(length, rng.randint(1, 6)))}] += 1",
            ]
        )

    def masked(self, name, x):
        mask, value = self.mask(name, x), self.storable(x)
        return self.rng.choice(
            [
                f"!{name}[{mask}] = 4",
                f"!{name}[{mask}] *= 2",
                f"!{name}[np.where({mask})] += 1",
                f"!{name}[{mask}] = {value}[{mask}] + {value}[{mask}]",
                f"whole({name}, 'int64')[{mask}].sum()",
                f"({name}[{mask}] * 2).max() + False",
                f"{name}[{mask}]",
            ]
        )


RULES = {
    Generator.binary: 6,
    Generator.unary: 2,
    Generator.choose: 2,
    Generator.cast: 2,
    Generator.view: 5,
    Generator.reshape: 2,
    Generator.pad: 2,
    Generator.stencil: 4,
    Generator.join: 3,
    Generator.gather: 2,
    Generator.reduce: 3,
    Generator.matmul: 1,
    Generator.create: 1,
    Generator.hand_over: 0.3,
    Generator.write: 4,
    Generator.masked: 2,
}


def report(seed, backends):
    """The smallest failing form of the program for `seed`, or None if it passes."""
    program = Generator(seed).program()
    with guard_pages(seed):
        if not program.failure(backends):
            return None
        program = program.shrunk(backends)
        return f"seed {seed}: {program.failure(backends)}\n{program.source}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--backend", choices=["compiled", "interpreter"], help="both unless given")
    options = parser.parse_args()
    failures = 0
    for seed in range(options.first, options.first + options.count):
        if text := report(seed, [options.backend] if options.backend else ["interpreter", "compiled"]):
            failures += 1
            print(text, flush=True)
    print(f"{failures} of {options.count} programs failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
