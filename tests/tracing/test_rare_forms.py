"""Seldom used arguments, and wrong ones. Fused or not, a call must end as NumPy's does."""

import numpy as np
import pytest

from jitgraph import image
from tests.tracing.support import assert_behaves, assert_same, attempt, interpreted, whole
from tests.tracing.test_functions import arguments, define

ANSWERED = """
return list(np.ndindex(i.max(), 2)), list(np.ndindex((i.max(),))), np.size(x, i.max())
return (i % 2).choose(m, m + 1), i.choose(1, 2, 3, mode='clip'), np.choose(i, v.astype('>f4'))
return np.clip(m, 1, 2, out=m, where=i > 0)
return np.add.outer(v[:4], v, out=m, where=i > 0)
np.asarray(m, order='f')[0] = 9; np.asarray(x, order='c')[0] = 9
v[::2].astype(v.dtype, 'A', copy=False)[0] = 9
return np.pad(m + 0.0, 1, constant_values=None)
return np.triu(m, 1.5), np.tril(m, -0.5), np.triu(m, i.max())
return np.piecewise(m[:2, :2], i[:2, :2] > 0, [1, 2]), np.piecewise(m, (i > 0, i > 1), [1, 2])
return np.einsum('i,i', v, v, optimize=True), np.einsum('ij,k->i', m - 2.0, np.inf * (v + 1), optimize=True)
return np.signbit((m[:1] * -0.0).sum(0)), np.signbit((m * -0.0).mean(()))
return np.power((v - np.inf).astype('f2'), 0.5)
return (v - np.inf).astype('f2') ** 0.5, (v - np.inf) ** 0.5
return m.flat == 1
return np.array([v[:0], []]), np.dot(v[:0], []), np.stack([v[:0], []])
return np.dot(v * np.nan, 0), v[0] == None, v[0] != None, v == None
rows, columns = np.diag_indices(3); rows[0] = 2; return columns
return (m.T + 1).reshape(-1, order='A', copy=True)
m.reshape(-1, copy=True)[0] = 9; m.reshape(2, 2, 5, copy=False)[0] = 8; return m.reshape(5, 4, order='F', copy=True)
return np.take(v, i[0, 0], out=v[0, ...])
return 1j * m.astype('f8').sum() * v.astype('f4'), 2j / v.astype('f8').max(), v.astype('f8').max() * 1j
rows = x[m > 1].copy('F'); np.ascontiguousarray(rows)[0] = 9; return rows
return x[:, ::2][i[0, 0]].reshape(-1), x[:, ::2][i[0, 0]].flags.c_contiguous
flat = m.flat; return next(flat), list(flat), list(flat), flat[2], next(flat)
return np.moveaxis(v[0], [], []), np.mgrid[()], v.astype('f8').view(None), m.var(ddof=i[0, :1])
return np.broadcast_arrays(v, m[:1])[0].flags.writeable, np.average(m, [0])
"""

REFUSED = """
x[:0][[0, 1]]; m[:, :0][0, i]; np.broadcast_to(v[0], -1); x.argmax(()); x.sum(initial=v); m[:0].sum(initial=None)
np.add(m, 1.0, casting='equiv', dtype='f2'); np.less(i.astype('u1'), 300, dtype='f4'); np.add(m, m, out=(m, m))
np.add(m, m, m, out=m); np.negative.outer(v[0], v[0, ...]); np.dot(m, m.T, np.zeros((4, 4), m.dtype, 'F'))
x.sum([0]); x.mean(True); x.argmax(False); np.take(x, i, True); np.concatenate([m, m], ()); x[:1].squeeze([0])
np.zeros((2, True)); x.reshape(True, -1); np.indices(3); np.indices((3,), bool); np.arange(start=3); np.mgrid[3:0, :2]
x.astype('f4', 'Q'); np.zeros(2, order='K'); x.reshape(-1, order='K'); np.array(x, copy='no'); np.asarray(x, device='x')
np.pad(v, np.uint8(1)); np.pad(v, 1, 'edge', constant_values=None); np.roll(m, (1, 2), (0, 1, 0, 1)); np.triu(v[0])
np.diff(v, prepend=None); np.digitize(v, [1j, 2]); np.nan_to_num([v, v], copy=False); np.einsum('i,i- >', v, v)
np.select([i > 0], [1], i.astype('u1')); np.transpose(v[0], (1, 0)); v[0].squeeze(5); 1 in v[0]; m.flat[None]
(m.T + 1).reshape(-1, copy=False); m.__setitem__(0, [v]); np.lib.stride_tricks.sliding_window_view(v, (), ()).fill(1)
"""


@pytest.mark.parametrize("dtype, order", [("f8", "C"), ("i4", "F")])
@pytest.mark.parametrize("body", ANSWERED.strip().splitlines())
def test_the_answer_is_numpys(body, dtype, order):
    function = define(body)
    assert not isinstance(attempt(function, arguments(dtype, order)), Exception)
    assert_behaves(interpreted(function), lambda: arguments(dtype, order), exact=False)


@pytest.mark.parametrize("expression", REFUSED.strip().replace("\n", "; ").split("; "))
def test_the_error_is_numpys(expression):
    assert_behaves(interpreted(define(f"return {expression}")), lambda: arguments("f8", "C"))


def test_a_python_number_under_the_strictest_casting_rules():
    assert_behaves(interpreted(lambda x: np.add(x, 1.0, casting="equiv")), lambda: (np.ones(3, "f4"),))


def test_gamma_checks_an_exponent_that_is_data_without_a_break():
    picture, corrected = np.arange(12, dtype="u1").reshape(3, 4), whole(lambda x, e: image.gamma(x, e))
    for exponent in (0.45, 2.0):
        assert_same(corrected(picture, np.array(exponent)), image.gamma(picture, exponent), exact=False)
    for exponent in (-1.0, np.nan):
        with pytest.raises(ValueError, match="must not be negative"):
            corrected(picture, np.array(exponent))
