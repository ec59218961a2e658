"""`image.apply`, and the command line above it."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

import jitgraph
from jitgraph import image
from jitgraph.cli import main

NAMES = ["a.png", "trip/B É.PNG", "trip/day 2/c.tif"]
SCRIPT = """
import jitgraph

@jitgraph.function(backend="interpreter")
def invert(img):
    img[...] = 255 - img
    return img

def wrong(img):
    raise KeyError("no such preset")
"""


@jitgraph.function(backend="interpreter")
def invert(img):
    return 255 - img


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, noise):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("steps.py").write_text(SCRIPT)
    Path("in/trip/day 2").mkdir(parents=True)
    for name in NAMES:
        image.write(Path("in", name), noise(12, 16, 3))


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def statuses(job):
    return {outcome.source.name: outcome.status for outcome in job}


def test_names_and_subfolders_are_kept(capsys):
    Path("in/notes.txt").write_text("not an image")
    Path("in/._a.png").write_text("macOS metadata")
    assert main(["apply", "steps.py:invert", "in", "-o", "out"]) == 0
    assert sorted(contents("out")) == NAMES
    for name in NAMES:
        np.testing.assert_array_equal(image.read(Path("out", name)), 255 - image.read(Path("in", name)))
    summary = capsys.readouterr().out
    assert "3 written" in summary and "images per second" in summary and "2 skipped" in summary


def test_several_inputs_keep_their_own_names():
    list(image.apply(invert, ["in/a.png", "in/trip", "./in/a.png"], "out", format="JPG"))
    assert sorted(contents("out")) == ["a.jpg", "trip/B É.jpg", "trip/day 2/c.jpg"]


def test_quality_profile_and_rgb_reach_the_files(noise):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image.write("clear.png", noise(32, 32, 4), profile=profile)
    for quality in "10", "95":
        options = ["--format", "jpg", "--quality", quality, "--rgb"]
        assert main(["apply", "steps.py:invert", "clear.png", "-o", quality, *options]) == 0
    assert os.path.getsize("10/clear.jpg") < os.path.getsize("95/clear.jpg")
    with Image.open("95/clear.jpg") as saved:
        assert saved.info["icc_profile"] == profile


def test_a_damaged_file_is_named_and_the_rest_carry_on(capsys):
    Path("in/broken\x7f.jpg").write_bytes(b"\xff\xd8\xff and no more")
    assert main(["apply", "steps.py:invert", "in", "-o", "out"]) == 1
    assert sorted(contents("out")) == NAMES
    printed = capsys.readouterr()
    assert r"broken\x7f.jpg: damaged" in printed.err and "1 failed" in printed.out


def test_an_error_in_the_function_gives_its_line(capsys):
    assert main(["apply", "steps.py:wrong", "in/a.png", "-o", "out"]) == 1
    assert "a.png: KeyError: 'no such preset' (steps.py, line 10)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["steps.py", "in", "-o", "out"], "FILE.py:FUNCTION"),
        (["absent.py:invert", "in", "-o", "out"], "absent.py does not exist"),
        (["steps.py:absent", "in", "-o", "out"], "no function named absent"),
        (["steps.py:invert", "in", "absent", "-o", "out"], "absent does not exist"),
        (["steps.py:invert", "in", "-o", "steps.py"], "must be a folder"),
        (["steps.py:invert", "in", "-o", "out", "--format", "gif"], "format must be"),
        (["steps.py:invert", "in", "-o", "out", "--quality", "0"], "quality must be"),
        (["steps.py:invert", "in", "-o", "in", "--overwrite"], "is an input"),
        (["steps.py:invert", "in", "-o", "new/../in", "--overwrite"], "is an input"),
    ],
)
def test_a_refused_job_touches_nothing(capsys, arguments, message):
    before = contents("in")
    assert main(["apply", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert contents("in") == before and not Path("out").exists()


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links():
    os.symlink("in", "alias")
    with pytest.raises(FileExistsError, match="is an input"):
        image.apply(invert, "in", "alias", existing="overwrite")
    os.symlink("..", "in/loop")
    os.symlink("absent", "in/dangling.png")
    result = statuses(image.apply(invert, "in", "out"))
    assert (len(result), result["loop"], result["dangling.png"]) == (5, "skipped", "failed")


@pytest.mark.parametrize("other", ["a.tif", "A.tif"])
def test_name_clashes_are_refused(noise, other):
    image.write(Path("in", other), noise(4, 4))
    with pytest.raises(FileExistsError, match="would both be saved as"):
        image.apply(invert, "in", "out", format="jpg")


def test_an_output_folder_inside_the_input_is_not_read():
    for _ in range(2):
        list(image.apply(invert, "in", "in/out", existing="overwrite"))
    assert sorted(contents("in/out")) == NAMES


def test_resume_does_only_what_is_missing_or_stale():
    list(image.apply(invert, "in", "out"))
    finished = contents("out")
    Path("out/a.png").rename("out/.jitgraph-0123.part")
    os.utime("out/trip/day 2/c.tif", (0, 0))
    with pytest.raises(FileExistsError, match="--resume"):
        image.apply(invert, "in", "out")
    resumed = statuses(image.apply(invert, "in", "out", existing="resume"))
    assert resumed == {"a.png": "written", "B É.PNG": "kept", "c.tif": "written"}
    assert contents("out") == finished


def test_a_killed_job_leaves_whole_files_and_resumes(noise):
    for number in range(40):
        image.write(f"in/{number:02}.png", noise(12, 16, 3))
    Path("dying.py").write_text(
        "import itertools, os, warnings\nwarnings.simplefilter('ignore')\ncalls = itertools.count()\n"
        "def invert(img):\n    return os._exit(9) if next(calls) == 20 else 255 - img\n"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(jitgraph.__file__).parents[1]), "JITGRAPH_NUM_THREADS": "2"}
    command = [sys.executable, "-m", "jitgraph", "apply", "dying.py:invert", "in", "-o", "out"]
    assert subprocess.run(command, env=environment, check=False).returncode == 9
    assert set(statuses(image.apply(invert, "in", "out", existing="resume")).values()) == {"kept", "written"}
    assert contents("out").keys() == contents("in").keys()
    for name in contents("in"):
        np.testing.assert_array_equal(image.read(Path("out", name)), 255 - image.read(Path("in", name)))


def test_leaving_the_loop_stops_the_job(noise):
    count = 10 * (jitgraph.get_num_threads() + 2)
    for number in range(count):
        image.write(f"in/{number:03}.png", noise(2, 2))
    for _ in image.apply(invert, "in", "out"):
        break
    assert 0 < len(contents("out")) < count
    assert not any(thread.name.startswith("jitgraph-apply") for thread in threading.enumerate())
