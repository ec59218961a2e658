"""The examples of the decorator run, and give what they claim."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jitgraph import image

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(example, *arguments):
        command = [sys.executable, ROOT / "examples" / example, *arguments]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    monkeypatch.chdir(tmp_path)
    return run


def test_every_example_has_a_test():
    tests = Path(__file__).read_text("utf-8") + (ROOT / "tests" / "graph" / "test_manual.py").read_text("utf-8")
    assert [path.name for path in ROOT.glob("examples/*.py") if f'"{path.name}"' not in tests] == []


def test_background_subtraction(run):
    found = re.findall(
        r"frame (\d+): (\d+) pixels move, around row (\d+), column (\d+)", run("background_subtraction.py")
    )
    assert len(found) == 3
    for frame, pixels, row, column in [map(int, numbers) for numbers in found]:
        assert 40**2 <= pixels <= 42**2 and abs(row - 180) <= 1 and abs(column - 20 * frame - 20) <= 1


def test_photograph(run):
    assert "poster traces whole" in run("photograph.py")
    poster = image.read("poster.png")
    assert poster.shape == (512, 512, 3) and poster.std() > 50


def test_preprocessing(run, noise):
    assert re.match(r"float32 batch of shape \(\d+, 3, 224, 224\)", run("preprocessing.py"))
    image.write("white.png", noise(300, 400) | 255)
    assert "[2.25 2.43 2.64]" in run("preprocessing.py", "white.png")


def test_tiled_image(run):
    output = run("tiled_image.py")
    assert 0 < float(output.partition("%")[0]) < 50 and "a reduction over the whole of that axis" in output
