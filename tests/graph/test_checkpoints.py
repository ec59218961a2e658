"""Saving and restoring: whole files, whole commits, and a format that stays readable."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import jitgraph as tf
from tests.graph.programs.common import started

VERSION_1 = Path(__file__).with_name("version_1")


def test_a_version_1_file_restores():
    with tf.variable_scope("layer"):
        weights = tf.get_variable("weights", [2, 3])
    variables = [weights, tf.train.get_or_create_global_step(), tf.Variable("", name="note")]
    with tf.Session() as session:
        tf.train.Saver().restore(session, VERSION_1)
        weights, step, note = session.run(variables)
    assert (weights.tolist(), step, note) == ([[0, 0.5, 1], [1.5, 2, 2.5]], 7, b"caf\xc3\xa9\x00")


def test_any_name_and_a_changed_shape_survive(tmp_path):
    variables = {
        "../x": tf.Variable([True]),
        "version": tf.Variable([1], validate_shape=False),
        "\x00": tf.Variable(1j),
    }
    with started(tf) as session:
        variables["version"].load([1, 2, 3])
        prefix = tf.train.Saver(variables).save(session, tmp_path / "new" / "model.ckpt")
    with tf.Session() as session:
        tf.train.Saver(variables).restore(session, prefix)
        assert session.run(variables["version"]).tolist() == [1, 2, 3]
    assert tf.train.load_variable(tmp_path / "new", "\x00") == 1j
    assert sorted(os.listdir(tmp_path / "new")) == ["checkpoints.json", "model.ckpt.npz"]


def test_the_variables_of_decorated_functions(tmp_path):
    total, step = tf.Variable([0.0, 0.0]), tf.Variable(0)
    add = tf.function(lambda x: (total.assign_add(x), step.assign_add(1)), strict=True, backend="interpreter")
    saver = tf.train.Saver({"total": total, "step": step})
    add(np.float32([1, 2]))
    assert saver.save(None, tmp_path / "m", step) == tf.train.latest_checkpoint(tmp_path) == str(tmp_path / "m-1")
    add(np.float32([1, 2]))
    saver.restore(None, tmp_path / "m-1")
    assert (total.numpy().tolist(), step.numpy()) == ([1, 2], 1)


def test_a_crash_while_saving_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    v = tf.Variable(1)
    saver = tf.train.Saver(max_to_keep=1)
    saver.save(None, tmp_path / "m")
    v.load(2)

    def write_half(file, **arrays):
        file.write(b"PK")
        raise OSError("the disk is full")

    monkeypatch.setattr(np, "savez", write_half)
    for name in ("m", "n"):
        with pytest.raises(OSError, match="full"):
            saver.save(None, tmp_path / name)
    saver.restore(None, tf.train.latest_checkpoint(tmp_path))
    assert v.numpy() == 1 and sorted(os.listdir(tmp_path)) == ["checkpoints.json", "m.npz"]


def archive(path, version=1, names=("a", "b"), second=None):
    second = np.int32([8, 9]) if second is None else second
    np.savez(path, version=version, names=json.dumps(names), value_0=np.int32(7), value_1=second)


def damaged(change):
    def write(path):
        archive(path)
        path.write_bytes(change(path.read_bytes()))

    return write


@pytest.mark.parametrize("uses_session", [True, False])
@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda path: archive(path, names=["a", "c"]), tf.errors.NotFoundError),
        (lambda path: archive(path, second=np.int32([8])), tf.errors.InvalidArgumentError),
        (lambda path: archive(path, second=np.float32([8, 9])), tf.errors.InvalidArgumentError),
        (lambda path: archive(path, second=np.array([8, 9], object)), tf.errors.DataLossError),
        (lambda path: archive(path, version=2), tf.errors.DataLossError),
        (lambda path: np.savez(path, a=1), tf.errors.DataLossError),
        (damaged(lambda data: data[:-40]), tf.errors.DataLossError),
        (damaged(lambda data: data.replace(np.int32([8, 9]).tobytes(), bytes(8))), tf.errors.DataLossError),
    ],
)
def test_a_failed_restore_changes_nothing(tmp_path, write, error, uses_session):
    a, _ = tf.Variable(1, name="a"), tf.Variable([2, 3], name="b")
    session = started(tf) if uses_session else None
    write(tmp_path / "m.npz")
    with pytest.raises(error):
        tf.train.Saver().restore(session, tmp_path / "m")
    assert (session.run(a) if session else a.numpy()) == 1


def test_a_folder_as_the_prefix_is_found_again_and_expires(tmp_path):
    saver = tf.train.Saver([tf.Variable(1)], max_to_keep=1)
    assert saver.save(None, f"{tmp_path}{os.sep}") == tf.train.latest_checkpoint(tmp_path)
    saver.save(None, tmp_path / "m")
    assert sorted(os.listdir(tmp_path)) == ["checkpoints.json", "m.npz"]


@pytest.mark.parametrize("content", [b'["m', b"3", b"[3]", b"\xff"])
def test_a_damaged_index_says_so(tmp_path, content):
    (tmp_path / "checkpoints.json").write_bytes(content)
    with pytest.raises(tf.errors.DataLossError, match="by its own path"):
        tf.train.latest_checkpoint(tmp_path)


@pytest.mark.parametrize("build", [tf.train.Saver, tf.train.ExponentialMovingAverage(0.9).apply, tf.summary.merge])
def test_one_variable_in_the_place_of_a_list_is_explained(build):
    with pytest.raises(TypeError, match="in brackets"):
        build(tf.Variable([1.0, 2.0]))


def test_settings_that_would_lose_a_checkpoint_are_refused(tmp_path):
    v = tf.Variable(1)
    with pytest.raises(ValueError, match="None keeps every checkpoint"):
        tf.train.Saver([v], max_to_keep=-1)
    with pytest.raises(ValueError, match="whole number"):
        tf.train.Saver([v]).save(None, tmp_path / "m", 0.25)
    assert tf.train.Saver([v]).save(None, tmp_path / "m", np.float32(2)) == str(tmp_path / "m-2")


@pytest.mark.parametrize("method", ["save", "restore"])
def test_a_path_in_the_place_of_the_session_is_explained(tmp_path, method):
    with pytest.raises(TypeError, match=f"{method} takes a session, or None, and then a path"):
        getattr(tf.train.Saver([tf.Variable(1)]), method)(tmp_path, tf.Session())
