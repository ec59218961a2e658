"""Small programs that pin down what TensorFlow 1 users expect. Each receives the library as `tf`.

`expected.json` holds what TensorFlow 2.22 (`compat.v1`) returns for each. Where that is a race or a known trap, it
holds jitgraph's answer instead, and `differs` gives the reason. To record the answers to new programs, run
`python -m tests.graph.programs` in an environment that has TensorFlow.
"""

from pathlib import Path

from . import idioms, lessons, operations, state, values

EXPECTED = Path(__file__).with_name("expected.json")
PROGRAMS = {
    name.removeprefix("case_"): program
    for module in (lessons, values, state, operations, idioms)
    for name, program in vars(module).items()
    if name.startswith("case_")
}
