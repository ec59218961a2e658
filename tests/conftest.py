import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

# The tests compile thousands of kernels that no one will want in their own cache.
os.environ.setdefault("JITGRAPH_CACHE_DIR", str(ROOT / ".pytest_cache" / "kernels"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a new process, with more environment variables, and return what it printed."""

    def run(script, **environment):
        path = tmp_path / f"script_{abs(hash(script))}.py"
        path.write_text("import numpy as np\nimport jitgraph\n" + textwrap.dedent(script))
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | {name: str(value) for name, value in environment.items()}
        done = subprocess.run([sys.executable, path], env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
