import ast
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "jitgraph"
LAYERS = ["ops", "ir", "interpreter", "compiler", "runtime", "drawing", "tracing", "graph", "image", "dask", "cli"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        above = LAYERS[LAYERS.index(layer) + 1 :] if not layer.startswith("_") else []
        upward += [
            (path.name, name) for name in imports(path) for other in above if name.startswith(f"jitgraph.{other}")
        ]
    assert upward == []


def test_only_one_package_imports_numba():
    users = {path.parent for path in PACKAGE.rglob("*.py") if any(name.startswith("numba") for name in imports(path))}
    assert users == {PACKAGE / "runtime" / "native"}
