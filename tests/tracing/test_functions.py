"""Each NumPy function against NumPy, over dtypes and layouts. The graphs are interpreted: kernels are tested apart."""

# ruff: noqa: E501

import numpy as np
import pytest

from tests.tracing.support import assert_behaves, attempt, interpreted

# `x` and `y` have shape (4, 5, 3), `m` (4, 5), `v` (5,); `i` holds indices below 3 and has the shape of `m`.
FUSED = """
x.shape, x.ndim, x.size, x.itemsize, x.nbytes, x.strides, x.dtype, x.flags.c_contiguous, x.flags['F_CONTIGUOUS'], len(x)
np.shape(x), np.ndim([v, v]), np.size(x, 1), np.isscalar(x), np.isscalar(x.max()), np.iterable(x.max()), np.iscomplexobj(x)
np.result_type(x, 1.0), np.can_cast(x.dtype, int), np.issubdtype(x.dtype, np.floating), np.promote_types(x.dtype, 'i2')
x.astype('f8', copy=False), x.copy(), np.copy(x), np.astype(x, bool), x.astype(np.float32, order='F')
np.array(x, ndmin=5), np.array([m, m]), np.array([[v[0], 1], [2.5, v[1]]]), np.asarray([v, v], 'f4'), np.asanyarray(v)
np.ascontiguousarray(x.T), np.asfortranarray(m), np.ascontiguousarray(v[0])
np.float32(x), np.int64(i), np.uint8(i[0, 0]), np.float64([v[0], 2]), np.bool_(x)
np.zeros(3), np.ones((2, 3), x.dtype), np.full((2, 5), v), np.full(3, 2.7, int), np.full(2, x.max()), np.eye(3), np.eye(99, k=2)
np.zeros_like(x), np.ones_like(m, bool), np.full_like(x, 2.5), np.empty_like(x, shape=(2, 0)), np.zeros_like(v[0])
np.arange(5), np.arange(9, 2, -2, dtype='u1'), np.arange(0.1, 7, 0.3), np.arange(-3, 3, dtype='f4'), np.arange(0), np.arange(stop=3)
np.linspace(0, 1, 7), np.linspace(-3, 9, 11, False, dtype='f4'), np.linspace(9, -4, 6, dtype=int), np.linspace(2, 2, 3), np.linspace(0, 1, 1)
np.linspace(x.min(), x.max(), 9), np.linspace(np.float32(0.1), 3, 9), np.linspace(0, v[1], 4)
np.meshgrid(v, m[:, 0]), np.meshgrid(v, m, [1, 2], indexing='ij', sparse=True), np.indices((2, 3)), np.indices((2, 3), 'f4', True)
np.mgrid[:3, 1:9:2], np.mgrid[-1:1:5j], np.ogrid[:3, 0:1:0.25], np.mgrid[0:1:3j, :2], np.fromfunction(lambda a, b: a * b, (3, 4))
np.where(x > 2, x, 0.5), np.where(m, 1, 0), np.where(v[0] > 1, 1, v[1]), np.where(i, m, v)
np.clip(x, 1, 3), x.clip(min=2), np.clip(x, None, 2.5), np.clip(x, -1000, 1000), np.clip(m, v, 4), np.clip(x.max(), 0, 1)
np.select([x > 3, x > 1], [x, y], 7), np.select([m > 1], [2.5]), np.choose(i, [m, v, 3]), np.choose(i, [1, 2, 3])
np.piecewise(x, [x < 2, x > 3], [lambda t: t * 2, 1, lambda t: t + 1]), np.digitize(x, [1, 2.5, 4]), np.digitize(x, [2], True)
np.round(x * 1.37, 1), np.round(x, -1), x.round(), np.around(x / 3), np.fix(x / -2), np.round(x.max(), 2)
np.nan_to_num(x / y), np.nan_to_num(x / y, nan=1, posinf=2), np.nan_to_num(x), np.isposinf(x / y), np.isneginf(x / y)
np.isclose(x, y), np.isclose(x / y, 1, atol=0.3, equal_nan=True), np.isclose(2, x), np.sinc(x / 3), np.polyval([1, 2, 0.5], x)
x ** 2, x ** 0.5, x ** 1, x ** 0, 2 ** i, x ** 3, np.power(x, 2), (x + 1.0) ** -1, x.max() ** 2, np.power(x, 1.5)
divmod(x, 3), x // y, x % y, -(x + 0), +(x + 0), abs(x), 3 - x, 1 / x, x == 300, -1 < x
np.add(x, y, dtype='f4'), np.multiply(i, 2.5, dtype=int, casting='unsafe'), np.add.outer(v, m), np.maximum.reduce(x, 1), np.add.reduce([m, m])
np.exp(x), np.log1p(x), np.arctan2(x, y), np.hypot(x, 2), np.deg2rad(x), np.cbrt(x), np.logical_xor(x, 2), np.sign(x + 0)
np.bincount(x.astype('u1').ravel(), minlength=256)
x.sum(), x.sum((0, 2), keepdims=True), np.sum(x, 1, 'f8'), x.prod(-1), np.sum(x, where=y > 2), x.sum(initial=4), np.sum([m, m], 0)
x.max(), np.min(x, 0), np.amax(x, (1, 2)), x.max(1, initial=3), np.min(x, where=y > 2, initial=9), np.ptp(x + 0, -1)
x.any(), np.all(x, 1), np.any(x[:0]), np.all(x[:0], 0), np.count_nonzero(x, 0), x.argmax(), np.argmin(x, 1, keepdims=True), x.argmax(keepdims=True)
x.mean(), x.mean(0, 'f8'), x.var(1), np.std(x, ddof=1), np.mean(x, where=y > 1), x.std((0, 1), keepdims=True), np.average(x, 1, v + 1)
np.nanmean(x / y, 0), np.nansum(x / y % 5), np.nanmax(x / y, 2), np.nanmin(x), np.nanstd(x / y % 5, 2), np.nanvar(x, ddof=1), np.nanprod(x, 2)
np.linalg.norm(x), np.linalg.norm(x, axis=-1, keepdims=True), np.linalg.norm(v, 1), np.linalg.norm(m, np.inf, 0), np.linalg.norm(m, 'fro')
x[x > 2].sum(), x[m > 1].max(0), x[x > 1].mean(), x[m > 2].std(), (x[y > 1] * y[y > 1]).sum(), np.arange(3.0)[i[m > 1]].sum(), x[m > 9].any()
m @ v, v @ v, v @ m.T, x @ x[0].T, m @ x, v @ x, x[:, None] @ y.mT, np.dot(m, x), i.dot(2), np.inner(x, y), np.outer(m, v)
np.tensordot(x, y, ([0, 2], [0, 2])), np.tensordot(m, x[0], 1), np.vecdot(x, y), np.cross(x + 0.0, y)
np.einsum('ijk,lk->jil', x, x[0]), np.einsum('...k,...k', x, y), np.einsum('ij,j,ij->i', m, v, m), np.einsum('ijk->k', x), np.einsum('i,j', v, v)
x.reshape(-1, 3), x.reshape((5, 12), order='F'), x.ravel(), x.flatten('F'), x.T, x.transpose(1, 0, 2), np.swapaxes(x, 0, -1), x.flat[3:9]
np.moveaxis(x, [0, 1], [-1, 0]), np.rollaxis(x, 2), np.expand_dims(m, (0, -1)), x[:1, :, :1].squeeze(), np.squeeze(x[:1], 0)
np.atleast_1d(v[0]), np.atleast_2d(v, m), np.atleast_3d(v), np.atleast_3d(m), np.broadcast_to(v, (2, 5)), np.broadcast_arrays(m, v)
np.flip(x), np.flip(x, (0, 2)), np.fliplr(x), np.flipud(v), [np.rot90(x, k, (2, 1)) for k in range(-1, 4)], x.real, x.imag, x.conj()
np.split(x, 2), np.array_split(x, 3, 1), np.split(v, [1, 9]), np.hsplit(m, [2]), np.vsplit(m, 4), np.dsplit(x, 3), np.unstack(x, axis=2)
np.lib.stride_tricks.sliding_window_view(x, (2, 3), (0, 1)), np.lib.stride_tricks.sliding_window_view(m, (3, 3))
np.lib.stride_tricks.as_strided(m, (2, 2, 2, 2), (2 * m.strides[0], 2 * m.strides[1], *m.strides))
np.lib.stride_tricks.as_strided(m, (2, 3, 2, 3), (m.strides[0], m.strides[0], 2 * m.strides[1], m.strides[1]))
np.lib.stride_tricks.as_strided(v, (4, 1, 3), (0, 99, 2 * v.strides[0]))
np.concatenate([x, y * 0.5], 1), np.concatenate((m, v), None), np.concatenate(x), np.stack([m, i], -1), np.append(v, 3), np.concatenate([v, [1, 2]])
np.hstack([v, 1]), np.hstack([m, m]), np.vstack([m, v]), np.dstack([m, x]), np.column_stack([v, m.T])
np.pad(x, 1), np.pad(m, ((1, 2), (3, 0)), constant_values=((1, 2), (3, 4))), np.pad(m, (1, 2), constant_values=x.max()), np.pad(v, [9], 'wrap')
np.pad(m, 7, 'symmetric'), np.pad(m, [(0, 6), (2, 0)], 'reflect'), np.pad(x, [(1,), (2,), (0,)], mode='edge'), np.pad(v, 1, constant_values=2.7)
np.roll(x, 7), np.roll(x, (1, -2), (0, 1)), np.roll(x, 2, (0, 1)), np.roll(x, (1, 1), 0), np.tile(m, 2), np.tile(v, (2, 1, 3))
np.repeat(x, 2), x.repeat(3, 1), np.repeat(m, [1, 0, 2, 1], 0), np.repeat(v[0], 2), np.triu(x, 1), np.tril(m, -1), np.triu(v)
np.diff(x), np.diff(x, 2, 0), np.diff(m, prepend=0, append=m), np.gradient(x + 0), np.gradient(m + 0, 0.3, axis=1), np.gradient(m + 0, 2, 3)
x[1], x[-1, 2, 0], x[..., None, 1], x[::-2, 1:], x[1, ..., 2, 0], x[()], x[9:], x[np.int8(1)], x[i[0, 0]][0, 0], x[i[0, 0], 1, 2]
x[i], x[:, i], x[i, :, i], x[1, :, [2, 0]], x[:, [4, 0, 1]], x[..., [2, 1, 0]], x[[0, 3, 1, 1, 2]], x[[]], x[i, 1, ::2], x[None, i, i]
x[:, [True, False, True, True, False]], x[np.ix_([0, 2], [1, 3])], x[np.arange(4), i[:, 0]], x[np.s_[1:, 2]], x[range(2)]
np.take(x, i), np.take(x, i - 7, 1, mode='wrap'), x.take(1, 2), np.take([5, 6, 7], i), np.take_along_axis(x, i[..., None], 2), np.unravel_index(x.argmax(), x.shape)
"""

HANDED_OVER = """
np.sort(x, 1), x.argsort(kind='stable'), np.cumsum(x, 0), x.cumprod(2), np.median(x), np.percentile(x + 0, [10, 50], 1), np.add.accumulate(v), np.resize(m, (3, 9))
np.histogram(x + 0, 4, (0, 5)), np.bincount(i.ravel(), minlength=3), np.interp(x, [0, 5], [1, 2]), np.searchsorted([1, 3], x), np.isin(x, [1, 2])
np.linalg.inv(m[:, :4] + 99 * np.eye(4)), np.linalg.slogdet(m[:, :4] + 99 * np.eye(4)), np.cov(m), np.diag(v), np.trace(m), np.diagonal(m) + 1
np.fft.irfft(np.fft.rfft(m) * 2), (x * 1j + 1).real + 0, np.angle(x + 1j), np.convolve(v, v), np.modf(x / 3), np.ldexp(x / 2, i[..., None])
np.pad(m + 0, 2, 'mean'), np.einsum('ii', m[:, :4]), np.r_[v, 1, 0:2], np.c_[v, v], np.kron(m, m), x.astype('f2').mean(), x.astype('u4').view('f4') > 0
"""

BREAKING = """
np.nonzero(x), np.where(x > 2), np.argwhere(m), np.flatnonzero(x), x.nonzero()
x[np.nonzero(m > 1)[::-1][1]], x[np.where(m[:3] > 1)], np.transpose(np.nonzero(m)), len(x[m > 1]), x[m > 1].size, x[:, np.where(v > 1)[0]]
np.nanmax(x[m > 1], 0), np.nanmin(x[m > 1], 1), np.average(x[x > 1], weights=y[x > 1] + 1), x[m > 1].std(1), np.linalg.norm(x[m > 1], axis=1)
np.sort(x[x > 1]), np.diff(x[x > 1]), np.stack([x[x > 1], y[x > 1]]), np.zeros_like(x[m > 1]), x[m > 1] @ x[0, 0], x[x > 1].argmax(), np.take(v, i[m > 1])
np.unique(x, return_counts=True), len(np.unique(i)), np.bincount(i.ravel()), np.repeat(v, i[0])
x[x > 2], x[m > 1, 1:], x[:, v > 1], x[x > 2].shape, x[x > 2][:2] + x[y > 1][:2], x.compress(v > 1, 1)
x.tolist(), x.max().item(), float(x.sum()), int(i[0, 0]), round(x.mean()), f'{x.max():.1f}', 3 in x, np.zeros(i.max())
np.array_equal(x, y), np.allclose(x, x), np.min_scalar_type(i.max()), [10, 20, 30][i[0, 0]], [7] * i.max(), x[: i.max()]
"""

WRITES = """
x[1:, ::2] = y[:3, :3]; x[0] = v[:, None]; x[..., 0] = 2.7; x[3, 4, 2] = v[0]; x[2] = y[:1]; x[1, 1] = [1, v[0], 3]
x[x > 2] = 0; x[m > 1] = y[0, 0]; x[m > 2, 1] = m[m > 2]; x[:, v > 1] = 3; x[y > 1] += y[y > 1]; x[m < 2, :2] *= x[m < 2, 1:]
x[[0, 2]] = 1; x[:, [4, 0, 1]] = y[:, :3]; x[..., [1, 1]] = y[..., :2]; x[i[0, 0]] = 4; x[[0, 1, 3], [1, 2, 0]] = 2; x[0, :, [0, 1]] = m[:2]
x[y > 9] = v[:0]; x[y >= 0] = y.ravel(); m[np.arange(4), i[:, 0]] += v[:4]
np.add(x, y, out=x); np.multiply(m, v, m, where=i > 0); np.clip(y, y[0], y[1], out=y); np.maximum(m, m[0], out=(m,)); np.take(m[0], i[0], out=v)
np.copyto(x, y[0]); np.copyto(m, v, where=i > 1); np.putmask(y, x > 2, y[::-1]); v.fill(3); m.flat[::3] = 1; np.nan_to_num(x, copy=False)
np.add.at(v, i[0], v[::-1]); np.put(m, [0, 7], v[:2]); np.fill_diagonal(m, 4); x.sort(1); np.place(y, y > 2, v); np.put_along_axis(m, i[:, :1], 0, 1)
x.T[0] = m.T; np.flip(y, 1)[:, 0] = 1; x.reshape(-1)[::7] = 2; m.ravel()[0] = 3; np.split(y, 2)[1][...] = 0; np.asarray(v)[0] = 4; np.array(v)[1] = 0
x[np.where(x > 2)] = 0; r, c = np.nonzero(m > 1); y[r, c, 1] = m[r, c]; v[np.where(v > 1)[0]] += v[v > 1]; return r.min(), c.max()
counts = np.ones(4, 'u1'); np.add.at(counts, i - 2, 100); return counts
for row in m: row += v
"""


def arguments(dtype, order):
    rng = np.random.default_rng(0)
    shapes = {"x": (4, 5, 3), "y": (4, 5, 3), "m": (4, 5), "v": (5,)}
    arrays = [rng.integers(0, 6, shape).astype(dtype, order) for shape in shapes.values()]
    return (*arrays, rng.integers(0, 3, (4, 5)))


def define(body):
    namespace = {"np": np}
    exec(f"def function(x, y, m, v, i):\n    {body}", namespace)
    return namespace["function"]


def check(body, outcome):
    function = define(body)
    for dtype, order in [("f8", "C"), ("f4", "F"), ("u1", "C"), ("i4", "F"), ("?", "C")]:
        decorated = interpreted(function)
        assert_behaves(decorated, lambda: arguments(dtype, order), exact=False)  # noqa: B023
        is_error = isinstance(attempt(function, arguments(dtype, order)), Exception)
        assert not is_error or dtype == "?"
        explanation = attempt(decorated.explain, arguments(dtype, order))
        assert is_error or explanation.outcome == outcome, (dtype, explanation.reason)


def lines(table):
    return pytest.mark.parametrize("line", table.strip().splitlines(), ids=lambda line: line[:30])


@lines(FUSED + HANDED_OVER.lstrip())
def test_traces_whole(line):
    check(f"return {line}", "whole")


@lines(FUSED)
def test_is_not_handed_over(line):
    assert "= call" not in str(interpreted(define(f"return {line}")).explain(*arguments("f8", "C")))


@lines(BREAKING)
def test_breaks(line):
    check(f"return {line}", "broken")


@lines(WRITES)
def test_writes(line):
    check(line, "whole")
