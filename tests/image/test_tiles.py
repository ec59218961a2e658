"""`map_tiles` gives the whole-array result exactly, or refuses."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import jitgraph
from jitgraph import image
from jitgraph.dask import NotTileable, map_tiles

TABLE = np.arange(256, dtype=np.uint8)[::-1].copy()
MASK = np.ones((50, 61, 1), np.uint8)


def interior(x):
    out = np.zeros_like(x)
    out[1:-1, 2:] = x[:-2, 2:] - x[2:, :-2]
    out[0] = out[3]
    out[:, -1] = x[:, -2]
    return out


def in_place(x):
    x[x > 100] = 7
    x[1:] += x[:-1]
    return x


TILEABLE = {
    "pointwise": lambda x: x * 0.5 + 1,
    "table": lambda x: TABLE[x],
    "blur": lambda x: image.gaussian_blur(x, (1.0, 2.0)),
    "halo wider than a chunk": lambda x: image.box_blur(x, 31),
    "halo wider than the image": lambda x: image.erode(x, 131),
    "chain": lambda x: image.sobel(image.median3x3(image.rgb_to_gray(x))),
    "channels first": lambda x: image.normalize(image.erode(x, 4), 0.5, 0.25),
    "transposed": lambda x: image.dilate(x.transpose(1, 0, 2), (1, 5)),
    "channels made": lambda x: np.stack([x[..., 0]] * 2, axis=0)[..., None],
    "shrinks": lambda x: x[3:, :-1] - x[:-3, 1:],
    "grows": lambda x: image.pad(x, ((2, 5), 1), "reflect"),
    "wraps": lambda x: np.roll(x, (1, -2), (0, 1)) + np.roll(x, -1, 0),
    "wraps one way": lambda x: image.erode(np.roll(x, 1, 1), (3, 1)),
    "borders joined on": lambda x: np.concatenate([x[1::-1], x[:-3] - x[3:], x[-1:]]),
    "borders written": interior,
    "in place": in_place,
    "gradient": lambda x: np.hypot(*np.gradient(x, axis=(0, 1))),
}
REFUSED = {
    "mean": (lambda x: x - x.mean(), "reduction"),
    "contrast": (lambda x: image.contrast(x, 2), "reduction"),
    "coordinates": (lambda x: x + np.arange(x.shape[1])[:, None], "absolute coordinates"),
    "mask": (lambda x: x * MASK, "other lengths"),
    "part of a mask": (lambda x: x * np.ones((99, 1, 1)).cumsum(0)[: len(x)], "absolute coordinates"),
    "resize": (lambda x: image.resize(x, (25, 30)), "resize"),
    "resize by a factor": (lambda x: image.resize(x, (x.shape[0] * 2, x.shape[1] * 2)), "resize"),
    "stride": (lambda x: x[::2], "cannot be tiled"),
    "rotate": (lambda x: image.rotate(x, 10), "cannot be tiled"),
    "flip": (image.flip_up_down, "reverses"),
    "size": (lambda x: x / x.shape[0], "size of the array"),
    "size in a branch": (lambda x: x + 1 if x.shape[0] > 30 else x - 1, "size of the array"),
    "first row": (lambda x: x - x[0], "one end"),
    "last row first": (lambda x: np.concatenate([x[-1:], x[1:] + 1]), "one end"),
    "wrap and border": (lambda x: image.erode(np.roll(x, 1, 0)), "wraps round"),
    "scan": (lambda x: np.cumsum(x, axis=0), "scan"),
    "flat": (lambda x: np.roll(x.ravel(), 1).reshape(x.shape), "merges"),
    "branch on data": (lambda x: x if x.max() > 1 else -x, "does not trace whole"),
}


def interpreted(fn):
    return jitgraph.function(fn, backend="interpreter")


@pytest.mark.parametrize("chunks", [(16, 20, 3), ((1, 30, 18, 1), 61, 3)], ids=str)
@pytest.mark.parametrize("name", TILEABLE)
def test_tiles_give_the_whole_result(noise, name, chunks):
    img, fn = noise(50, 61, 3), interpreted(TILEABLE[name])
    tiled, expected = map_tiles(fn, da.from_array(img, chunks)), fn(img.copy())
    assert (tiled.shape, tiled.dtype) == (expected.shape, expected.dtype)
    for _ in range(2):  # the second time would show a write to the chunks
        np.testing.assert_array_equal(tiled.compute(scheduler="sync"), expected)
    assert tiled.blocks[(0,) * tiled.ndim].compute(scheduler="sync").shape == tuple(c[0] for c in tiled.chunks)


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_tiled_is_refused_with_the_reason(name):
    fn, reason = REFUSED[name]
    with pytest.raises(NotTileable, match=reason):
        map_tiles(fn, da.zeros((50, 61, 3), np.uint8, chunks=(16, 20, 3)))


def test_a_huge_array_is_not_evaluated_to_find_that_out():
    huge = da.zeros((10**6, 10**6), chunks=10**5)
    with pytest.raises(NotTileable, match="a sort"):
        map_tiles(lambda x: np.sort(x, axis=0), huge)
    assert map_tiles(image.sobel, huge).shape == huge.shape


def test_later_changes_do_not_reach_the_tiles(noise):
    img, kernel, size = noise(50, 61), np.ones((3, 3)) / 9, 3
    fn = interpreted(lambda x: image.erode(image.convolve(x, kernel), size))
    tiled, expected = map_tiles(fn, da.from_array(img, 16)), fn(img)
    kernel[0], size = 0, 9
    np.testing.assert_array_equal(tiled.compute(), expected)


def test_anything_goes_along_an_axis_that_is_one_chunk(noise):
    batch = noise(6, 20, 30, 3)
    fn = interpreted(lambda x: image.resize(image.contrast(x, 2), (9, 11)))
    np.testing.assert_array_equal(map_tiles(fn, da.from_array(batch, (1, -1, -1, -1))).compute(), fn(batch))


def test_split_channels_are_joined_if_the_function_mixes_them(noise):
    img, fn = noise(50, 61, 3), interpreted(image.rgb_to_gray)
    np.testing.assert_array_equal(map_tiles(fn, da.from_array(img, (16, 20, 1))).compute(), fn(img))


def test_several_arrays(noise):
    top, bottom = noise(50, 61, 4), noise(50, 61, 3)
    fn = interpreted(lambda top, bottom: image.alpha_composite(image.box_blur(top), bottom))
    tiled = map_tiles(fn, da.from_array(top, (16, 20, 4)), da.from_array(bottom, (25, 61, 3)))
    np.testing.assert_array_equal(tiled.compute(), fn(top, bottom))


def test_a_variable_is_not_updated_once_a_tile():
    count = jitgraph.Variable(0)

    def counting(x):
        count.assign_add(1)
        return x + 1

    with pytest.raises(NotTileable, match="Variable"):
        map_tiles(counting, da.zeros((50, 61), chunks=20))


def written(x, place, value):
    x = x.copy()
    x[place] = value
    return x


STEPS = {
    "pad": lambda x, a, b: np.pad(x, [(a, b), (0, 0)], ["edge", "reflect", "symmetric", "constant"][(a + b) % 4]),
    "cut": lambda x, a, b: x[a : len(x) - b],
    "difference": lambda x, a, b: x[a:] - 3 * x[: len(x) - a],
    "roll": lambda x, a, b: x + np.roll(x, a - b, 0),
    "write inside": lambda x, a, b: written(x, slice(a, len(x) - b), x[a + b :] * 5),
    "write a line": lambda x, a, b: written(x, a - 2, x[b - 2] + 1),
    "join": lambda x, a, b: np.concatenate([x[a - 2][None], x, x[b - 2][None]]),
    "turn": lambda x, a, b: x.T,
    "flip": lambda x, a, b: x[::-1] if a == b else x,
}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(STEPS.values())), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=4
    ),
    st.tuples(st.integers(5, 30), st.integers(12, 30)),
)
def test_random_programs_are_right_or_refused(steps, chunks):
    @interpreted
    def program(x):
        for step, a, b in steps:
            x = step(x, a, b)
        return x

    x = np.random.default_rng(0).integers(0, 1000, (43, 31))
    try:
        tiled = map_tiles(program, da.from_array(x, chunks))
    except NotTileable:
        assert {step for step, _, _ in steps} & {STEPS[name] for name in ("roll", "write a line", "join", "flip")}
    else:
        np.testing.assert_array_equal(tiled.compute(scheduler="sync"), program(x))


def test_a_cluster_survives_losing_a_worker(noise, tmp_path):
    img, death = noise(600, 800, dtype=np.float32), tmp_path / "death"
    edges = jitgraph.function(lambda x: image.sobel(image.gaussian_blur(x, 1.5)), strict=True)

    def die_once(tile, block_id=None):
        """Takes the worker down as it finishes a middle tile, and with it the tiles that it holds."""
        if block_id == (1, 2) and not death.exists():
            death.touch()
            os._exit(1)
        return tile

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or its HTTP server takes a fixed port
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        tiled = map_tiles(edges, da.from_array(img, 200)).map_blocks(die_once, meta=img[:0, :0])
        np.testing.assert_array_equal(tiled.compute(), edges(img))
    assert death.exists()


def test_transforms_work_in_map_blocks_and_other_processes(noise):
    batch = noise(2, 33, 47, 3)
    expected = image.median3x3(batch)
    np.testing.assert_array_equal(da.from_array(batch, (1, -1, -1, -1)).map_blocks(image.median3x3), expected)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_array_equal(list(pool.map(image.median3x3, batch)), expected)
