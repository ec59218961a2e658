"""The examples run, and the manual lists every name."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import jitgraph as tf
from jitgraph.graph import api, image_ops
from tests.graph.programs.common import picture

ROOT = Path(__file__).parents[2]
PHOTO = picture(41, 63)


def test_the_manual_lists_every_name():
    listed = set(
        re.findall(r"\w+", (ROOT / "docs" / "tensorflow.md").read_text("utf-8").split("## Supported names")[1])
    )
    modules = [tf.nn, tf.layers, tf.initializers, tf.train, tf.summary, tf.random, tf.linalg, tf.math, image_ops]
    names = {name for name in vars(api) if not name.startswith("_")}.union(*[module.__all__ for module in modules])
    assert not names - listed


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", [example, *arguments])
        runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    tf.image.write("photo.png", PHOTO)
    return run


def test_variables(run):
    assert re.findall(r": ([\d ]+)", run("variables.py")) == ["9 36 81", "9 36 36", "9 36 36", "25"]


@pytest.mark.parametrize(
    ("example", "pictures"),
    [
        ("placeholders.py", {"band": PHOTO[10:30], "bottom_right": PHOTO[20:, 31:], "grey_mean": PHOTO.sum(2) // 3}),
        ("flips.py", {"mirrored": PHOTO[:, ::-1], "clockwise": np.rot90(PHOTO, -1), "half_turn": np.rot90(PHOTO, 2)}),
    ],
)
def test_pictures(run, example, pictures):
    run(example, "photo.png")
    for name, want in pictures.items():
        np.testing.assert_array_equal(tf.image.read(f"{name}.png").reshape(want.shape), want)


def test_cifar10(run):
    images = np.stack([PHOTO[:32, :32], PHOTO[5:37, 9:41]])
    np.hstack([np.uint8([[3], [9]]), images.transpose(0, 3, 1, 2).reshape(2, -1)]).tofile("batch.bin")
    output = run("cifar10.py", "batch.bin")
    assert re.findall(r"labelled (\w+)", output) == ["cat", "truck"] and "untrained" in output
    np.testing.assert_array_equal(tf.image.read("cifar10.png"), np.hstack(images))
    with pytest.raises(SystemExit, match="binary format"):
        run("cifar10.py", "photo.png")
