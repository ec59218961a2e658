import concurrent.futures
import os

import pytest

from jitgraph.runtime import cache

SCRIPT = """
    import sys
    print(jitgraph.function(lambda x: x * 3 + 1, strict=True)(np.arange(100.0)).sum(), end=" ")
    print(jitgraph.stats()["compilations"], "numba" in sys.modules)
"""
COLD, WARM = "14950.0 1 True", "14950.0 0 False"
posix = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JITGRAPH_CACHE_DIR", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def test_processes_share_one_cache_and_a_warm_start_needs_no_numba(folder, run_python):
    with concurrent.futures.ThreadPoolExecutor(6) as threads:
        printed = list(threads.map(run_python, [SCRIPT + f"    # {n}" for n in range(6)]))
    assert COLD in printed and all(text.startswith("14950.0") for text in printed)
    assert run_python(SCRIPT) == WARM
    assert not list(folder.glob("draft*"))
    assert run_python(SCRIPT, NUMBA_CPU_NAME="generic") == COLD


def test_a_damaged_entry_is_a_miss(folder):
    key = "ab" * 20
    cache.write(key, b"machine code")
    (entry,) = cache.entries()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole[:20], whole.replace(b"code", b"c0de")):
        entry.write_bytes(damaged)
        assert cache.read(key) is None
    entry.write_bytes(whole)
    assert cache.read(key) == b"machine code"
    entry.rename(entry.with_stem("cd" * 20))
    assert cache.read("cd" * 20) is None


@posix
def test_the_cache_is_private(folder):
    cache.write("ab" * 20, b"machine code")
    (entry,) = cache.entries()
    assert folder.stat().st_mode & 0o077 == entry.stat().st_mode & 0o077 == 0
    entry.chmod(0o666)
    assert cache.read("ab" * 20) is None


def test_an_unusable_folder_only_costs_speed(tmp_path, run_python):
    (tmp_path / "file").touch()
    assert run_python(SCRIPT, JITGRAPH_CACHE_DIR=tmp_path / "file" / "kernels") == COLD


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    cache.write("ab" * 20, b"machine code")
    assert not list(folder.iterdir())


def test_the_cache_is_bounded_and_leaves_other_files_alone(folder, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT", 10_000)
    for number in range(65):
        cache.write(f"{number:04x}" + "0" * 36, bytes(968))
    (folder / "notes.txt").touch()
    assert len(cache.entries()) == 10
    cache.clear()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
