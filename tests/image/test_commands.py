"""`jitgraph demo` and `jitgraph cache`."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jitgraph
from jitgraph import image
from jitgraph.cli import main
from jitgraph.image import demo


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_demo_develops_the_sample_and_overwrites_nothing(capsys):
    Path("jitgraph-demo.jpg").write_text("mine")
    assert main(["demo"]) == 0
    assert Path("jitgraph-demo.jpg").read_text() == "mine"
    assert image.read("jitgraph-demo-1.jpg").shape == image.read(demo.sample_photograph()).shape
    assert "interpreter" in capsys.readouterr().out


def test_the_demo_takes_the_users_photograph(noise, assert_close, capsys):
    image.write("mine.png", noise(200, 300))
    assert main(["demo", "mine.png", "-o", "out.png"]) == 0
    expected = jitgraph.function(demo.develop, backend="interpreter")(image.read("mine.png", rgb=True))
    assert_close(image.read("out.png"), expected, levels=1)
    assert main(["demo", "mine.png", "-o", "mine.png"]) == 2
    assert "the photograph itself" in capsys.readouterr().err


def test_the_demo_names_the_missing_extra(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["demo"]) == 2
    assert "jitgraph[examples]" in capsys.readouterr().err


def test_apply_compiles_and_the_cache_shows_and_clears_it(tmp_path, noise):
    def run(*arguments):
        variables = {
            "JITGRAPH_CACHE_DIR": str(tmp_path / "kernels"),
            "PYTHONPATH": str(Path(jitgraph.__file__).parents[1]),
        }
        command = [sys.executable, "-m", "jitgraph", *arguments]
        return subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, text=True).stdout

    img = noise(200, 300, 3)
    image.write("photo.png", img)
    Path("steps.py").write_text("def invert(img):\n    return 255 - img\n")
    run("apply", "steps.py:invert", "photo.png", "-o", "out")
    np.testing.assert_array_equal(image.read("out/photo.png"), 255 - img)
    count = len(list((tmp_path / "kernels").iterdir()))
    assert count and f": {count} kernels" in run("cache", "info")
    assert f"removed {count} kernels" in run("cache", "clear")
    assert ": 0 kernels" in run("cache", "info")


def test_the_demo_refuses_measurements(noise, capsys):
    image.write("heights.tif", 900 * noise(20, 30, dtype=np.float32))
    assert main(["demo", "heights.tif"]) == 2
    assert "heights.tif holds float32" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("def step(img): return img\nraise SystemExit(0)", 2, "SystemExit: 0 (steps.py, line 2); move what"),
        ("def step(img): return {'img': img}", 1, "photo.png: the function must return one image, not dict"),
        ("def step(img): return img[0, 0]", 1, "photo.png: the result cannot be saved: an image must be HW"),
    ],
)
def test_apply_says_what_is_wrong_with_a_script(noise, capsys, monkeypatch, script, status, message):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    image.write("photo.png", noise(20, 30, 3))
    Path("steps.py").write_text(script)
    assert main(["apply", "steps.py:step", "photo.png", "-o", "out"]) == status
    assert message in capsys.readouterr().err


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"jitgraph {jitgraph.__version__}\n"


def test_a_script_as_windows_saves_it(noise, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    image.write("photo.png", img := noise(20, 30, 3))
    Path("My Steps (2).PY").write_text("def step(img):\n    return 255 - img\n", "utf-8-sig", newline="\r\n")
    assert main(["apply", "My Steps (2).PY:step", "photo.png", "-o", "out"]) == 0
    np.testing.assert_array_equal(image.read("out/photo.png"), 255 - img)
