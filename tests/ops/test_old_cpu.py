"""The rules hold on a CPU without fused multiply-add, or any other recent instruction."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="other CPUs all have the instruction")
def test_float_rules_without_fused_multiply_add():
    folder = Path(__file__).parent
    tests = [folder / "test_transcendental.py", folder / "test_exact.py"]
    script = "from jitgraph.runtime import machine; assert not machine.has_fma(); import pytest; exit(pytest.main())"
    run = subprocess.run(
        [sys.executable, "-c", script, "-q", "-p", "no:cacheprovider", "-k", "float32 or float64", *tests],
        env=os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""},
        cwd=folder.parent.parent,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
